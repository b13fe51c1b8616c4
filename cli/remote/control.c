#include "cli/remote/control.h"

#include "base/text.h"
#include "cli/remote/remote.h"
#include "cli/text/outcomes.h"
#include "proto/control.h"
#include "proto/question.h"

static struct lh_error *explain_shortfall(const Lh__ControlReply *reply)
{
    size_t refused = 0, count = reply->n_processes + reply->n_units;
    for (size_t i = 0; i < reply->n_processes; i++)
        refused += reply->processes[i]->outcome == LH__OUTCOME__REFUSED;
    for (size_t i = 0; i < reply->n_units; i++)
        refused += reply->units[i]->outcome == LH__OUTCOME__REFUSED;
    if (refused)
        return lh_error_new(LH_DENIED, "%zu of %zu %s refused", refused, count,
                            refused == 1 ? "was" : "were");
    if (reply->n_unanswered)
        return lh_error_new(LH_UNAVAILABLE, "%zu node%s gave no answer", reply->n_unanswered,
                            lh_plural(reply->n_unanswered));
    return lh_error_new(LH_NOT_FOUND, "nothing was changed");
}

struct lh_error *control_order(struct invocation *call, Lh__ControlQuery__Action action)
{
    Lh__ControlQuery query = LH__CONTROL_QUERY__INIT;
    query.action = action;
    query.select = &call->shared.select;
    query.sampling = &call->shared.sampling;
    query.unit = call->words.items[0];
    LH_TRY(lh_control_query_check(&call->arena, &query));
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(CONTROL, control, &query), &answer));
    const Lh__ControlReply *reply = answer->control;
    if (call->shared.json) {
        LH_TRY(screen_json(&call->out, &reply->base));
        if (reply->complete)
            return NULL;
    } else {
        LH_TRY(outcomes_print_processes(&call->arena, reply, &call->out));
        LH_TRY(outcomes_print_units(&call->arena, reply->units, reply->n_units, &call->out));
    }
    lh_texts notes = {0};
    LH_TRY(outcomes_explain(&call->arena, &query, reply, &notes));
    command_notes(call, notes.items, notes.count);
    return reply->complete ? NULL : explain_shortfall(reply);
}
