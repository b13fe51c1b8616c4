// write_manual, which only the build runs:
//
//   write_manual share FOLDER complete.bash    man pages and completions, laid out as installed
//   write_manual reference FILE                docs/commands.md
#include "base/daemon.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/manual/completion.h"
#include "cli/manual/gather.h"
#include "cli/manual/man.h"
#include "cli/manual/reference.h"

/// Empties `text`.
static struct lh_error *save(const char *path, struct lh_buffer *text)
{
    LH_TRY_ALLOC(path);
    LH_TRY(lh_buffer_error(text));
    LH_TRY(lh_file_replace(path, lh_buffer_bytes(text), 0644));
    lh_buffer_truncate(text, 0);
    return NULL;
}

static struct lh_error *write_page(struct lh_arena *arena, const struct manual *manual,
                                   const struct topic *topic, int section, const char *share)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer text = {0};
    man_write(manual, topic, section, &text);
    return save(lh_arena_printf(arena, "%s/man/man%d/%s.%d", share, section,
                                man_name_of(topic).text, section),
                &text);
}

static struct lh_error *write_completions(struct lh_arena *arena, const struct topic *program,
                                          const char *engine, const char *share)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer text = {0};
    completion_write_bash(program, engine, &text);
    LH_TRY(save(lh_arena_printf(arena, "%s/bash-completion/completions/%s", share, program->name),
                &text));
    completion_write_zsh(program, &text);
    return save(lh_arena_printf(arena, "%s/zsh/site-functions/_%s", share, program->name), &text);
}

static struct lh_error *write_share(struct lh_arena *arena, const struct manual *manual,
                                    const char *share, const char *engine_path)
{
    struct lh_bytes engine;
    LH_TRY(lh_file_read(arena, engine_path, LH_MIB, &engine));
    LH_TRY(write_page(arena, manual, &manual->cli, MAN_COMMANDS, share));
    LH_TRY(write_completions(arena, &manual->cli, (const char *)engine.data, share));
    for (size_t i = 0; i < manual->cli.children.count; i++)
        LH_TRY(write_page(arena, manual, &manual->cli.children.items[i], MAN_COMMANDS, share));
    for (size_t i = 0; i < manual->daemons.count; i++) {
        LH_TRY(write_page(arena, manual, &manual->daemons.items[i], MAN_DAEMONS, share));
        LH_TRY(
            write_completions(arena, &manual->daemons.items[i], (const char *)engine.data, share));
    }
    return NULL;
}

static struct lh_error *run(int argc, char **argv)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct manual manual;
    LH_TRY(gather_manual(&arena, &manual));
    if (argc == 4 && lh_text_equal(argv[1], "share"))
        return write_share(&arena, &manual, argv[2], argv[3]);
    if (argc != 3 || !lh_text_equal(argv[1], "reference"))
        return lh_error_new(LH_USAGE, "expected 'share FOLDER complete.bash' or 'reference FILE'");
    LH_AUTO(lh_buffer_deinit) struct lh_buffer text = {0};
    LH_TRY(reference_write(&arena, &manual.cli, &text));
    return save(argv[2], &text);
}

int main(int argc, char **argv)
{
    return lh_exit_status("write_manual", run(argc, argv));
}
