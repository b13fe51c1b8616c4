#include "agent/handover.h"

#include "agent/join.h"
#include "base/config/variables.h"
#include "base/daemon.h"
#include "base/file.h"
#include "base/log.h"
#include "base/manager.h"
#include "base/text.h"

#define JOINING_OPTIONS "server", "join", "name", "log-level", "systemctl"

/// It has --join, and no flag that the other agent would miss.
static bool is_printed_command(const struct lh_settings *settings)
{
    static const char *const flags[] = {JOINING_OPTIONS, "state", "config", NULL};
    const struct agent_settings *flagged = settings->flagged;
    return flagged->token && !lh_manager_is_listening() &&
           !lh_settings_has_other_flags(settings, flags);
}

/// The service reads the machine's file, but gets neither our flags nor our variables.
static bool has_own_settings(const struct lh_settings *settings)
{
    static const char *const options[] = {JOINING_OPTIONS, NULL};
    return lh_settings_has_other_flags(settings, options) ||
           lh_variables_have_others(settings->program, &settings->variables, options);
}

/// Someone may have put the command into the unit itself.
static bool is_the_service(struct lh_arena *arena)
{
    struct lh_bytes cgroups;
    struct lh_error *err = lh_file_read(arena, "/proc/self/cgroup", LH_MIB, &cgroups);
    bool is_inside = !err && strstr((const char *)cgroups.data, "/" HANDOVER_UNIT "\n");
    lh_error_free(err);
    return is_inside;
}

static bool is_installed(struct lh_arena *arena, const struct systemd *systemd)
{
    struct unit_facts facts;
    struct lh_error *err = systemd_show(systemd, arena, HANDOVER_UNIT, &facts);
    bool is_loaded = !err && strcmp(facts.load_state, "loaded") == 0;
    lh_log_error(LH_LOG_DEBUG, err, "looking for " HANDOVER_UNIT);
    return is_loaded;
}

struct lh_error *handover_choose_service(const struct lh_settings *settings, bool *is_for_service)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    const struct agent_settings *given = settings->current;
    *is_for_service = is_printed_command(settings) && !has_own_settings(settings) &&
                      !is_the_service(&arena) && is_installed(&arena, &given->systemd);
    if (*is_for_service && !lh_daemon_is_system("agent"))
        return lh_error_new(LH_DENIED,
                            "this node has " HANDOVER_UNIT ", so run the same command with sudo; "
                            "or add --state DIR for an agent of your own processes");
    return NULL;
}

/// Our flag overrides the file's key, but the agent that takes over has no such flag.
static void warn_of_other_server(const struct lh_settings *settings)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    const struct agent_settings *given = settings->current;
    struct agent_settings filed = {0};
    if (settings->path &&
        lh_succeeded(lh_config_read(&arena, &agent_program.syntax, settings->path,
                                    &(struct lh_words){0}, &filed, NULL)) &&
        filed.server && !lh_text_equal(filed.server, given->server))
        lh_log(LH_LOG_WARNING,
               "the agent dials %s, as %s says; for %s, take 'server' and 'join' out of that "
               "file and reload the agent",
               filed.server, settings->path, given->server);
}

struct lh_error *handover_join(const struct lh_settings *settings, const char *state_folder)
{
    const struct agent_settings *given = settings->current;
    LH_TRY(
        join_fleet(&(struct join_request){state_folder, given->server, given->token, given->name}));
    warn_of_other_server(settings);
    return NULL;
}

struct lh_error *handover_to_running(const struct lh_settings *settings, const char *state_folder)
{
    const struct agent_settings *given = settings->current;
    if (!given->join_only && !is_printed_command(settings))
        return lh_error_new(
            LH_UNAVAILABLE,
            "an agent already runs here; join it with only --server, --join and "
            "--name, and put other settings into %s; a second agent needs a --state of its own",
            settings->path ? settings->path : "its config file");
    LH_TRY(handover_join(settings, state_folder));
    lh_log(LH_LOG_INFO, "an agent already runs here, and takes up the credentials");
    return NULL;
}

struct lh_error *handover_to_service(const struct systemd *systemd)
{
    LH_TRY(lh_error_wrap(systemd_start(systemd, HANDOVER_UNIT),
                         "the node has joined, but its agent is not running"));
    lh_log(LH_LOG_INFO, "started " HANDOVER_UNIT ", which also starts at boot");
    return NULL;
}
