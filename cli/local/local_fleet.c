#include "cli/local/local_fleet.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "proto/identity.h"
#include "proto/question.h"

enum { JOIN_TOKEN_LIFETIME_MS = 5 * LH_MINUTE_MS };

struct lh_error *local_fleet_credentials(struct lh_arena *arena, const char *folder,
                                         struct lh_credentials *credentials)
{
    char *path = lh_arena_printf(arena, "%s/server/operator", folder);
    LH_TRY_ALLOC(path);
    return lh_credentials_load(arena, path, credentials);
}

struct lh_error *local_fleet_add_program(struct local_fleet *fleet,
                                         const struct background_plan *plan)
{
    LH_TRY_ALLOC(LH_PUSH(&fleet->arena, &fleet->processes, (struct background){0}));
    return background_start(&fleet->arena, plan,
                            &fleet->processes.items[fleet->processes.count - 1]);
}

static struct lh_error *make_temporary_folder(struct local_fleet *fleet)
{
    const char *parent = getenv("TMPDIR");
    if (!parent || *parent != '/')
        parent = "/tmp";
    LH_TRY_ALLOC(fleet->folder = lh_arena_printf(&fleet->arena, "%s/leakhound-XXXXXX", parent));
    if (!mkdtemp(fleet->folder))
        return lh_error_errno(errno, "cannot make a folder in %s (set TMPDIR to another)", parent);
    fleet->is_temporary = true;
    return NULL;
}

struct lh_error *local_fleet_start(struct local_fleet *fleet, const char *folder)
{
    if (folder)
        LH_TRY_ALLOC(fleet->folder = lh_arena_strdup(&fleet->arena, folder));
    else
        LH_TRY(make_temporary_folder(fleet));
    char *state = lh_arena_printf(&fleet->arena, "--state=%s/server", fleet->folder);
    LH_TRY_ALLOC(state);
    const char *usual[] = {state, "--listen=127.0.0.1:0", "--log-level=warning",
                           fleet->serves_web ? "--web-listen=127.0.0.1:0" : "--web-listen=off",
                           "--config=/dev/null"}; // the machine's file is for its fleet's server
    const lh_texts *urls = &fleet->debuginfod_urls;
    const char **arguments = LH_NEW(&fleet->arena, const char *, LH_COUNT(usual) + urls->count + 1);
    LH_TRY_ALLOC(arguments);
    memcpy(arguments, usual, sizeof usual);
    for (size_t i = 0; i < urls->count; i++)
        LH_TRY_ALLOC(arguments[LH_COUNT(usual) + i] =
                         lh_arena_printf(&fleet->arena, "--debuginfod=%s", urls->items[i]));
    struct background_plan plan = {.program = "bin/leakhound-server", .arguments = arguments};
    LH_TRY(local_fleet_add_program(fleet, &plan));
    LH_TRY(local_fleet_credentials(&fleet->arena, fleet->folder, &fleet->credentials));
    return lh_client_connect(&fleet->credentials, &fleet->client);
}

static const char *machine_name(char name[static HOST_NAME_MAX + 1])
{
    if (gethostname(name, HOST_NAME_MAX + 1))
        return "localhost";
    struct lh_error *unfit = lh_name_check(name);
    const char *fit = unfit ? "localhost" : name;
    lh_error_free(unfit);
    return fit;
}

/// It travels in the environment because every user can read a command line.
static struct lh_error *make_join_variable(struct local_fleet *fleet, const char *name,
                                           const char **variable)
{
    Lh__TokenQuery query = LH__TOKEN_QUERY__INIT;
    query.role = (char *)lh_role_name(LH_ROLE_AGENT);
    query.name = (char *)name;
    query.lifetime_ms = JOIN_TOKEN_LIFETIME_MS;
    LH_PB_SET(&query, uses, 1);
    Lh__Answer *answer;
    LH_TRY(lh_client_ask(fleet->client, &fleet->arena, LH_QUERY(TOKEN, token, &query), &answer));
    *variable = lh_arena_printf(&fleet->arena, "LEAKHOUND_JOIN_TOKEN=%s", answer->token->token);
    return *variable ? NULL : lh_error_no_memory();
}

struct lh_error *local_fleet_add_agent(struct local_fleet *fleet, const struct local_agent *agent)
{
    struct lh_arena *arena = &fleet->arena;
    char host[HOST_NAME_MAX + 1];
    const char *name = agent->name ? agent->name : machine_name(host);
    int64_t first_ms = agent->first_interval_ms ? agent->first_interval_ms : agent->interval_ms;
    const char *arguments[] = {
        lh_arena_printf(arena, "--state=%s/agent-%s", fleet->folder, name),
        lh_arena_printf(arena, "--server=%s", fleet->credentials.server),
        lh_arena_printf(arena, "--name=%s", name),
        lh_arena_printf(arena, "--address=%s", agent->address),
        lh_arena_printf(arena, "--interval=%" PRId64 "ms", agent->interval_ms),
        lh_arena_printf(arena, "--first-interval=%" PRId64 "ms", first_ms),
        "--log-level=warning",
        "--config=/dev/null", // the machine's file is for its fleet's agent
        "--dotnet-counters",
        "--allow-attach",
        "--allow-enable",
        "--allow-dump",
        "--allow-why",
        "--allow-heap-graph",
        "--allow-seccomp-filter",
        NULL, // room for the two below
        NULL,
        NULL,
    };
    size_t count = 0;
    while (count < LH_COUNT(arguments) - 3)
        LH_TRY_ALLOC(arguments[count++]);
    if (agent->takes_unaddressed)
        arguments[count++] = "--unaddressed";
    if (agent->brief_processes)
        LH_TRY_ALLOC(arguments[count] = lh_arena_printf(arena, "--brief-processes=%" PRId64,
                                                        agent->brief_processes));
    struct background_plan plan = {.program = "bin/leakhound-agent", .arguments = arguments};
    LH_TRY(make_join_variable(fleet, name, &plan.variable));
    return local_fleet_add_program(fleet, &plan);
}

struct lh_error *local_fleet_check(struct local_fleet *fleet)
{
    for (size_t i = 0; i < fleet->processes.count; i++)
        LH_TRY(background_check(&fleet->processes.items[i]));
    return NULL;
}

void local_fleet_stop(struct local_fleet *fleet)
{
    lh_client_destroy(fleet->client);
    while (fleet->processes.count)
        background_stop(&fleet->processes.items[--fleet->processes.count]);
    if (fleet->is_temporary)
        lh_log_error(LH_LOG_WARNING, lh_folder_remove(fleet->folder), "cleaning up");
    lh_arena_deinit(&fleet->arena);
    *fleet = (struct local_fleet){0};
}
