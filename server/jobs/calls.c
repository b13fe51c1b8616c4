#include "server/jobs/calls.h"

#include "base/clock.h"

enum { ABANDON_TIMEOUT_MS = 2 * LH_SECOND_MS };

void agent_calls_deinit(agent_calls *calls)
{
    for (size_t i = 0; i < calls->count; i++)
        agent_call_deinit(&calls->items[i]);
}

struct lh_error *agent_calls_add(struct lh_arena *arena, agent_calls *calls, const char *node,
                                 const Lh__Command *own)
{
    LH_TRY_ALLOC(!own || (own = lh_arena_copy(arena, own, sizeof *own)));
    LH_TRY_ALLOC(LH_PUSH(arena, calls, (struct agent_call){.node = node, .command = own}));
    return NULL;
}

struct lh_error *agent_calls_make(struct roster *roster, const Lh__Command *command,
                                  int64_t timeout_ms, const atomic_bool *is_cancelled,
                                  agent_calls *calls)
{
    roster_call(roster, command, timeout_ms, is_cancelled, calls->items, calls->count);
    return is_cancelled && *is_cancelled ? lh_error_new(LH_FAILED, "the query was cancelled")
                                         : NULL;
}

struct lh_error *abandon_unanswered(struct roster *roster, uint64_t ticket,
                                    const struct agent_call *calls, size_t count)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    LH_AUTO(agent_calls_deinit) agent_calls endings = {0};
    for (size_t i = 0; i < count; i++)
        if (calls[i].error && calls[i].error->code == LH_UNAVAILABLE)
            LH_TRY(agent_calls_add(&scratch, &endings, calls[i].node, NULL));
    roster_call(roster, COMMAND(ABANDON, abandon, ticket), ABANDON_TIMEOUT_MS, NULL, endings.items,
                endings.count);
    return NULL;
}

Lh__ProcessMatch match_of_selection(const Lh__Selection *select)
{
    Lh__ProcessMatch match = LH__PROCESS_MATCH__INIT;
    match.has_pid = select->has_pid;
    match.pid = select->pid;
    match.service = select->service;
    match.version = select->version;
    return match;
}

Lh__SnapshotCommand snapshot_of_selection(const Lh__Selection *select, bool wants_counters)
{
    Lh__SnapshotCommand request = LH__SNAPSHOT_COMMAND__INIT;
    request.has_pid = select->has_pid;
    request.pid = select->pid;
    request.service = select->service;
    request.version = select->version;
    request.has_counters = request.counters = wants_counters;
    return request;
}
