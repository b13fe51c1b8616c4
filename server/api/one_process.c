#include "server/api/one_process.h"

#include <inttypes.h>

#include "base/random.h"
#include "base/text.h"
#include "proto/why.h"
#include "server/api/choice.h"
#include "server/api/control.h"
#include "server/jobs/calls.h"

enum { MOST_REASON_BYTES = 1024 };

static int64_t size_of(const Lh__Process *process)
{
    return LH_MAX(process->private_bytes, process->live_bytes);
}

/// Leaves `chosen` alone if the store knows of none on a connected node.
static struct lh_error *choose_largest_running(const struct asking *asking,
                                               const Lh__Selection *select,
                                               struct one_process *chosen)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    stored_processes running = {0};
    struct choice choice = {.select = select, .running_only = true, .needs_agent = true};
    LH_TRY(choose_processes(&tx, asking->arena, choice, &running));
    const Lh__Process *largest = NULL;
    size_t count = 0;
    for (size_t i = 0; i < running.count; i++) {
        const Lh__Process *process = &running.items[i].shown;
        if (!roster_is_connected(asking->api->roster, process->node))
            continue;
        count++;
        if (!largest || size_of(process) > size_of(largest))
            largest = process;
    }
    if (!largest)
        return NULL;
    *chosen = (struct one_process){.node = largest->node, .pid = largest->pid};
    if (count > 1)
        LH_TRY_ALLOC(chosen->note = lh_arena_printf(asking->arena,
                                                    "This is the largest of %zu processes that "
                                                    "match; --node or --pid picks another.",
                                                    count));
    return NULL;
}

struct lh_error *choose_one_process(const struct asking *asking, const Lh__Selection *select,
                                    struct one_process *chosen)
{
    *chosen = (struct one_process){0};
    if (select->service && !select->has_pid)
        LH_TRY(choose_largest_running(asking, select, chosen));
    if (chosen->node)
        return NULL;
    const Lh__ProcessOutcome *found;
    LH_TRY(ask_for_one_process(asking, select, &found));
    *chosen = (struct one_process){.node = found->node, .pid = found->pid};
    return NULL;
}

struct lh_error *permit_pause(struct planned_pause plan, int64_t max_pause_ms)
{
    if (plan.pause_us <= max_pause_ms * 1000)
        return NULL;
    return lh_error_new(LH_LIMIT,
                        "copying the %s of %s (pid %" PRId64 " on %s) would pause it for about %s, "
                        "and --max-pause is %s; drain the node and raise it",
                        lh_format_size(plan.bytes).text, plan.service, plan.pid, plan.node,
                        lh_format_pause(plan.pause_us).text, lh_format_duration(max_pause_ms).text);
}

struct lh_error *call_until_cancelled(const struct asking *asking, Lh__Command command,
                                      int64_t timeout_ms, struct agent_call *call)
{
    if (*asking->is_cancelled)
        return lh_error_new(LH_FAILED, "the query was cancelled");
    LH_PB_SET(&command, ticket, lh_random());
    roster_call(asking->api->roster, &command, timeout_ms, asking->is_cancelled, call, 1);
    if (!call->error)
        return NULL;
    LH_TRY(abandon_unanswered(asking->api->roster, command.ticket, call, 1));
    if (*asking->is_cancelled)
        return lh_error_new(LH_FAILED, "the query was cancelled");
    char *reason = lh_text_clean_copy(asking->arena, call->error->message, MOST_REASON_BYTES);
    LH_TRY_ALLOC(reason);
    return lh_error_new(call->error->code, "%s: %s", call->node, reason);
}
