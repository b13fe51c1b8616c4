#include "base/config/settings.h"

#include <errno.h>
#include <unistd.h>

#include "base/config/exposure.h"
#include "base/config/variables.h"
#include "base/daemon.h"
#include "base/log.h"
#include "base/manager.h"
#include "base/text.h"

struct reading {
    void *values;
    const char *path;
};

struct key_list {
    char text[1024];
};

void lh_settings_deinit(struct lh_settings *settings)
{
    lh_arena_deinit(&settings->lasting_arena);
    lh_arena_deinit(&settings->reload_arena);
}

struct lh_error *lh_settings_parse(struct lh_settings *settings, int argc, char **argv,
                                   bool *is_done)
{
    const struct lh_program *program = settings->program;
    struct lh_arena *arena = &settings->lasting_arena;
    settings->flagged = lh_arena_copy(arena, program->defaults, program->settings_bytes);
    LH_TRY_ALLOC(settings->flagged);
    LH_TRY(lh_options_parse(arena, program->syntax.options, argc, argv, settings->flagged,
                            &settings->words));
    const struct lh_common_settings *common = settings->flagged;
    if (settings->words.wants_help)
        lh_program_print_help(program);
    else if (common->wants_version)
        printf("%s %s\n", program->name, LH_VERSION);
    *is_done = settings->words.wants_help || common->wants_version;
    return lh_variables_copy(arena, &settings->variables);
}

bool lh_settings_has_other_flags(const struct lh_settings *settings, const char *const *names)
{
    const struct lh_command_line *table = settings->program->syntax.options;
    for (size_t i = 0; i < table->option_count; i++)
        if (lh_words_have(&settings->words, i) && !lh_config_lists(names, table->options[i].name))
            return true;
    return false;
}

/// A file that has vanished is a fault: the defaults might keep less history, for one.
static const char *choose_file(const struct lh_settings *settings, const char *given)
{
    const struct lh_program *program = settings->program;
    if (given || !lh_daemon_is_system(program->syntax.section))
        return given;
    bool is_absent = access(program->config_path, F_OK) && errno == ENOENT;
    return is_absent && !settings->path ? NULL : program->config_path;
}

static struct lh_error *read_all(const struct lh_settings *settings, struct lh_arena *arena,
                                 struct reading *reading)
{
    const struct lh_program *program = settings->program;
    struct lh_words words = settings->words;
    void *without_file = lh_arena_copy(arena, settings->flagged, program->settings_bytes);
    LH_TRY_ALLOC(without_file);
    LH_TRY(lh_variables_read(arena, program, &settings->variables, &words, without_file));
    struct lh_common_settings *common = reading->values =
        lh_arena_copy(arena, without_file, program->settings_bytes);
    LH_TRY_ALLOC(common);
    uint64_t secrets = 0;
    if ((reading->path = choose_file(settings, common->config)))
        LH_TRY(lh_config_read(arena, &program->syntax, reading->path, &words, common, &secrets));
    LH_TRY(program->complete(common, without_file, reading->path));
    for (; secrets; secrets &= secrets - 1)
        lh_warn_if_exposed(reading->path,
                           program->syntax.options->options[__builtin_ctzll(secrets)].name);
    return NULL;
}

static void adopt(struct lh_settings *settings, struct reading reading)
{
    settings->current = reading.values;
    settings->path = reading.path;
    const struct lh_common_settings *common = reading.values;
    enum lh_log_level level = LH_LOG_INFO;
    lh_error_free(lh_log_parse_level(common->log_level, &level));
    lh_log_init(settings->program->name, level);
}

struct lh_error *lh_settings_load(struct lh_settings *settings)
{
    lh_log_init(settings->program->name, LH_LOG_INFO);
    struct reading reading = {0};
    struct lh_error *err = read_all(settings, &settings->lasting_arena, &reading);
    if (!err)
        adopt(settings, reading);
    else if (err->code != LH_NO_MEMORY)
        err->code = LH_USAGE;
    return err;
}

void lh_settings_print_approval(const struct lh_settings *settings)
{
    if (settings->path)
        printf("%s is fine.\n", settings->path);
    else
        puts("The settings are fine. No config file was read; --config FILE names one.");
}

static size_t field_bytes(enum lh_option_type type)
{
    switch (type) {
    case LH_OPTION_FLAG:
        return sizeof(bool);
    case LH_OPTION_TEXT:
        return sizeof(char *);
    case LH_OPTION_TEXTS:
        return sizeof(lh_texts);
    default:
        return sizeof(int64_t);
    }
}

static bool is_same(enum lh_option_type type, const void *a, const void *b)
{
    if (type == LH_OPTION_TEXT)
        return lh_text_equal(*(char *const *)a, *(char *const *)b);
    return type == LH_OPTION_TEXTS ? lh_texts_equal(a, b) : memcmp(a, b, field_bytes(type)) == 0;
}

/// Gives the keys that need a restart their old values again, and lists the changes of each kind.
static void compare(const struct lh_program *program, const char *before, char *after,
                    struct key_list *changed, struct key_list *kept)
{
    const struct lh_command_line *table = program->syntax.options;
    for (size_t i = 0; i < table->option_count; i++) {
        const struct lh_option *option = &table->options[i];
        bool is_reloadable = lh_config_lists(program->reloadable, option->name);
        if (!is_same(option->type, before + option->offset, after + option->offset)) {
            struct key_list *list = is_reloadable ? changed : kept;
            size_t len = strlen(list->text);
            snprintf(list->text + len, sizeof list->text - len, "%s%s", len ? ", " : "",
                     option->name);
        }
        if (!is_reloadable)
            memcpy(after + option->offset, before + option->offset, field_bytes(option->type));
    }
}

static void conclude_reload(enum lh_log_level level, const char *trouble, const char *detail)
{
    char complaint[2 * sizeof(struct key_list)];
    snprintf(complaint, sizeof complaint, "%s: %s", trouble, detail);
    lh_log(level, "%s", complaint);
    lh_manager_reloaded(complaint);
}

void lh_settings_reload(struct lh_settings *settings, lh_settings_apply_fn *apply, void *owner)
{
    lh_manager_reloading();
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct reading reading = {0};
    struct lh_error *err = read_all(settings, &arena, &reading);
    if (err) {
        if (settings->program->censor)
            err = settings->program->censor(err);
        conclude_reload(LH_LOG_ERROR, "the reload failed, and nothing has changed", err->message);
        lh_error_free(err);
        return;
    }
    const void *before = settings->current;
    struct key_list changed = {""}, kept = {""};
    compare(settings->program, before, reading.values, &changed, &kept);
    adopt(settings, reading);
    if (apply)
        apply(owner, before, reading.values);
    struct lh_arena former = settings->reload_arena;
    settings->reload_arena = arena;
    arena = former;
    lh_log(LH_LOG_INFO, "reloaded %s; %s%s", reading.path ? reading.path : "with no config file",
           *changed.text ? "changed: " : "nothing has changed", changed.text);
    if (*kept.text)
        conclude_reload(LH_LOG_WARNING, "only a restart changes", kept.text);
    else
        lh_manager_reloaded(NULL);
}
