// leakhound-agent: from its command line to a running agent, or to a node that has joined.
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/agent.h"
#include "agent/handover.h"
#include "agent/limbo.h"
#include "agent/settings.h"
#include "base/daemon.h"
#include "base/file.h"
#include "base/manager.h"
#include "base/signals.h"
#include "proto/token.h"

/// Any user can read a command line, children inherit the environment, and a token may be good for
/// more nodes.
static struct lh_error *hide_token(struct lh_arena *arena, struct agent_settings *flagged)
{
    char *shown[] = {flagged->token, getenv(AGENT_TOKEN_VARIABLE)};
    if (flagged->token)
        LH_TRY_ALLOC(flagged->token = lh_arena_strdup(arena, flagged->token));
    for (size_t i = 0; i < LH_COUNT(shown); i++)
        if (shown[i])
            memset(shown[i], 'x', strlen(shown[i]));
    return NULL;
}

/// For refusals, whose reader is on another machine and knows nothing of our working folder.
static struct lh_error *name_config(struct lh_arena *arena, const char *given, const char **path)
{
    char folder[PATH_MAX];
    *path = given || !lh_daemon_is_system("agent") ? given : AGENT_CONFIG_PATH;
    if (given && *given != '/' && getcwd(folder, sizeof folder))
        LH_TRY_ALLOC(*path = lh_arena_printf(arena, "%s/%s", folder[1] ? folder : "", given));
    return NULL;
}

/// Fails only if another agent has the folder. Other trouble is the outbox's to tell of.
static struct lh_error *claim_spool(struct lh_arena *arena, const char *folder, int *lock)
{
    char *path = lh_arena_printf(arena, "%s/spool.lock", folder);
    LH_TRY_ALLOC(path);
    lh_error_free(lh_folder_make(folder));
    struct lh_error *err = lh_file_lock(path, lock);
    if (err && err->code == LH_UNAVAILABLE)
        return lh_error_wrap(err, "each agent needs a --spool-folder of its own");
    lh_error_free(err);
    return NULL;
}

static struct lh_error *serve(struct lh_arena *arena, struct lh_settings *settings,
                              const char *state)
{
    const struct agent_settings *given = settings->current;
    struct agent_plan plan = {.settings = settings,
                              .state_folder = state,
                              .spool_folder = given->spool_folder,
                              .dump_folder = given->dumps.folder,
                              .ready_fd = (int)given->ready_fd};
    if (!plan.spool_folder)
        LH_TRY_ALLOC(plan.spool_folder = lh_arena_printf(arena, "%s/spool", state));
    if (!plan.dump_folder)
        LH_TRY_ALLOC(plan.dump_folder = lh_arena_printf(arena, "%s/dumps", state));
    LH_TRY(name_config(arena, given->common.config, &plan.config_name));
    LH_AUTO(lh_close) int spool_lock = -1;
    LH_TRY(claim_spool(arena, plan.spool_folder, &spool_lock));
    signal(SIGXFSZ, SIG_IGN); // a limit on the size of files is one more full disk
    LH_TRY(lh_signals_catch());
    LH_TRY(limbo_await_joining(settings, state));
    for (bool begins_anew = true; begins_anew;)
        LH_TRY(agent_run(&plan, &begins_anew));
    return NULL;
}

static struct lh_error *start(struct lh_arena *arena, struct lh_settings *settings)
{
    const struct agent_settings *given = settings->current;
    bool is_for_service;
    LH_TRY(handover_choose_service(settings, &is_for_service));
    char *state = given->state;
    LH_AUTO(lh_close) int lock = -1;
    struct lh_error *err = lh_daemon_claim_state(arena, "agent", &state, &lock);
    bool is_taken = err && err->code == LH_UNAVAILABLE;
    const struct agent_settings *flagged = settings->flagged;
    if (is_taken && (given->join_only || (flagged->token && !lh_manager_is_listening()))) {
        lh_error_free(err);
        return handover_to_running(settings, state);
    }
    LH_TRY(err);
    if (!given->join_only && !is_for_service)
        return serve(arena, settings, state);
    LH_TRY(handover_join(settings, state));
    lh_close(&lock);
    return is_for_service ? handover_to_service(&given->systemd) : NULL;
}

static struct lh_error *run(int argc, char **argv)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_AUTO(lh_settings_deinit) struct lh_settings settings = {.program = &agent_program};
    bool is_done;
    LH_TRY(lh_settings_parse(&settings, argc, argv, &is_done));
    if (is_done)
        return NULL;
    if (settings.words.list.count)
        return lh_error_new(LH_USAGE, "it takes only options; see --help");
    LH_TRY(hide_token(&arena, settings.flagged));
    lh_daemon_prepare();
    lh_manager_connect();
    LH_TRY(lh_settings_load(&settings));
    const struct agent_settings *given = settings.current;
    if (!given->common.checks_config)
        return start(&arena, &settings);
    lh_settings_print_approval(&settings);
    return NULL;
}

int main(int argc, char **argv)
{
    lh_signals_hold_reload();
    return lh_exit_status(agent_program.name, lh_token_blot_error(run(argc, argv)));
}
