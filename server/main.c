// leakhound-server: from its command line to a running server, a restore or a check.
#include "base/daemon.h"
#include "base/file.h"
#include "base/manager.h"
#include "base/signals.h"
#include "proto/own_authority.h"
#include "proto/token.h"
#include "server/server.h"
#include "server/state.h"

/// Those that the settings name, but not the store: a check reaches no other machine.
static struct lh_error *check_files(const struct server_settings *given)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    const struct trust_settings *trust = &given->trust;
    if (trust->key_path)
        LH_TRY(lh_own_authority_load(&arena, trust->certificate_path, trust->key_path,
                                     lh_now_unix_ms(), &(struct lh_authority){0}));
    if (!given->web.key_path)
        return NULL;
    struct lh_bytes bytes;
    LH_TRY(lh_file_read(&arena, given->web.certificate_path, LH_MIB, &bytes));
    LH_TRY(lh_file_read(&arena, given->web.key_path, LH_MIB, &bytes));
    return lh_file_check_private(given->web.key_path);
}

static struct lh_error *check(const struct lh_settings *settings)
{
    struct lh_error *err = check_files(settings->current);
    if (!err)
        lh_settings_print_approval(settings);
    else if (err->code != LH_NO_MEMORY)
        err->code = LH_USAGE;
    return err;
}

static struct lh_error *run(int argc, char **argv)
{
    LH_AUTO(lh_settings_deinit) struct lh_settings settings = {.program = &server_program};
    bool is_done;
    LH_TRY(lh_settings_parse(&settings, argc, argv, &is_done));
    if (is_done)
        return NULL;
    const lh_texts *words = &settings.words.list;
    if (words->count && strstr(words->items[0], "://"))
        return lh_error_new(LH_USAGE, "unexpected URL; did you mean --database URL?");
    if (words->count)
        return lh_error_new(LH_USAGE, "unexpected '%s'; see --help", words->items[0]);
    lh_daemon_prepare();
    lh_manager_connect();
    LH_TRY(lh_settings_load(&settings));
    const struct server_settings *given = settings.current;
    if (given->common.checks_config)
        return check(&settings);
    if (given->restore)
        return state_restore(*given, given->restore);
    LH_TRY(lh_signals_catch());
    return server_run(&settings);
}

int main(int argc, char **argv)
{
    lh_signals_hold_reload();
    return lh_exit_status(server_program.name, lh_token_blot_error(run(argc, argv)));
}
