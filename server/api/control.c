#include "server/api/control.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/log.h"
#include "base/text.h"
#include "server/api/choice.h"
#include "server/api/no_match.h"
#include "server/jobs/fan_out.h"

enum { FIND_TIMEOUT_MS = 15 * LH_SECOND_MS, UNITS_TIMEOUT_MS = 3 * LH_SECOND_MS };

static struct lh_error *list_nodes(const struct asking *asking, const Lh__Selection *select,
                                   bool with_units_only, lh_texts *names)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    Lh__NodesReply chosen;
    LH_TRY(choose_nodes(asking, &tx, select, &chosen));
    for (size_t i = 0; i < chosen.n_nodes; i++)
        if (!with_units_only || roster_may_have_units(asking->api->roster, chosen.nodes[i]->node))
            LH_TRY_ALLOC(LH_PUSH(asking->arena, names, chosen.nodes[i]->node));
    return NULL;
}

struct lh_error *name_nodes(const struct asking *asking, const Lh__Selection *select,
                            lh_texts *names)
{
    LH_TRY(list_nodes(asking, select, false, names));
    if (!names->count)
        return improve_refusal(
            asking, select,
            lh_error_new(LH_NOT_FOUND, "no node matches; 'leakhound nodes' lists them"));
    return NULL;
}

struct lh_error *ask_for_units(const struct asking *asking, Lh__ControlReply *reply)
{
    struct fan_out plan = {.roster = asking->api->roster,
                           .timeout_ms = UNITS_TIMEOUT_MS,
                           .is_cancelled = asking->is_cancelled};
    LH_TRY(list_nodes(asking, &(Lh__Selection)LH__SELECTION__INIT, true, &plan.nodes));
    Lh__UnitsCommand units = LH__UNITS_COMMAND__INIT;
    lh__control_reply__init(reply);
    return fan_out(&plan, COMMAND(UNITS, units, &units), asking->arena, reply);
}

static struct lh_error *refuse_several(const Lh__ControlReply *found)
{
    enum { MOST_NAMED = 4 };
    LH_AUTO(lh_buffer_deinit) struct lh_buffer named = {0};
    for (size_t i = 0; i < found->n_processes && i < MOST_NAMED; i++)
        lh_buffer_printf(&named, "%s%.40s %" PRId64 " on %s", i ? ", " : "",
                         found->processes[i]->service, found->processes[i]->pid,
                         found->processes[i]->node);
    return lh_error_new(LH_USAGE, "%zu processes match; choose one with --pid and --node: %s%s",
                        found->n_processes, lh_buffer_text(&named),
                        found->n_processes > MOST_NAMED ? ", ..." : "");
}

struct lh_error *ask_for_one_process(const struct asking *asking, const Lh__Selection *select,
                                     const Lh__ProcessOutcome **process)
{
    if (!select->has_pid && !select->service && !select->version)
        return lh_error_new(LH_USAGE, "choose a process with --pid or --service");
    struct fan_out search = {.roster = asking->api->roster,
                             .timeout_ms = FIND_TIMEOUT_MS,
                             .is_cancelled = asking->is_cancelled};
    LH_TRY(name_nodes(asking, select, &search.nodes));
    Lh__ProcessMatch match = match_of_selection(select);
    Lh__ControlReply found = LH__CONTROL_REPLY__INIT;
    LH_TRY(fan_out(&search, COMMAND(FIND, find, &match), asking->arena, &found));
    if (found.n_processes > 1)
        return refuse_several(&found);
    if (found.n_processes) {
        *process = found.processes[0];
        return NULL;
    }
    if (!found.n_unanswered)
        return improve_refusal(
            asking, select,
            lh_error_new(LH_NOT_FOUND, "no running process matches; 'leakhound ps' lists them"));
    return lh_error_new(found.n_unanswered == search.nodes.count ? LH_UNAVAILABLE : LH_NOT_FOUND,
                        "no running process matches, but %zu node%s gave no answer (%s: %s)",
                        found.n_unanswered, lh_plural(found.n_unanswered),
                        found.unanswered[0]->node, found.unanswered[0]->reason);
}

/// The store knows only some processes, so the nodes are asked who has the pid before any acts.
static struct lh_error *narrow_to_host(const struct asking *asking, Lh__ProcessMatch *match,
                                       bool probed_only, struct fan_out *plan,
                                       Lh__ControlReply *reply)
{
    struct fan_out search = *plan;
    search.timeout_ms = FIND_TIMEOUT_MS;
    search.is_cancelled = asking->is_cancelled;
    LH_TRY(fan_out(&search, COMMAND(FIND, find, match), asking->arena, reply));
    plan->nodes.count = 0;
    for (size_t i = 0; i < reply->n_processes; i++) {
        char *node = reply->processes[i]->node;
        if (probed_only && !reply->processes[i]->has_sample_bytes)
            continue;
        if (plan->nodes.count && node != plan->nodes.items[0])
            return lh_error_new(LH_USAGE, "pid %" PRId64 " is on both %s and %s; add --node",
                                match->pid, plan->nodes.items[0], node);
        plan->nodes.items[0] = node;
        plan->nodes.count = 1;
    }
    reply->n_processes = 0;
    return NULL;
}

static struct lh_error *command_processes(const struct asking *asking,
                                          const Lh__ControlQuery *query, struct fan_out *plan,
                                          Lh__ControlReply *reply)
{
    bool is_detach = query->action == LH__CONTROL_QUERY__ACTION__DETACH;
    Lh__ProcessMatch match = match_of_selection(query->select);
    if (match.has_pid && plan->nodes.count > 1)
        LH_TRY(narrow_to_host(asking, &match, is_detach, plan, reply));
    if (*asking->is_cancelled)
        return lh_error_new(LH_FAILED, "the query was cancelled");
    Lh__AttachCommand attach = LH__ATTACH_COMMAND__INIT;
    attach.match = &match;
    attach.sampling = query->sampling;
    return fan_out(plan,
                   is_detach ? COMMAND(DETACH, detach, &match) : COMMAND(ATTACH, attach, &attach),
                   asking->arena, reply);
}

static struct lh_error *command_unit(const struct asking *asking, const Lh__ControlQuery *query,
                                     const struct fan_out *plan, Lh__ControlReply *reply)
{
    Lh__EnableCommand enable = LH__ENABLE_COMMAND__INIT;
    enable.unit = query->unit;
    enable.sampling = query->sampling;
    return fan_out(plan,
                   query->action == LH__CONTROL_QUERY__ACTION__ENABLE
                       ? COMMAND(ENABLE, enable, &enable)
                       : COMMAND(DISABLE, disable, query->unit),
                   asking->arena, reply);
}

/// Some node of a large fleet is always away. One that is offline counts against a command on
/// processes only if it was last seen to run a match.
static struct lh_error *misses_processes(const struct asking *asking, const Lh__Selection *select,
                                         const Lh__ControlReply *reply, bool *misses)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    Lh__Selection on_node = *select;
    for (size_t i = 0; i < reply->n_unanswered && !*misses; i++) {
        stored_processes running = {0};
        on_node.node = reply->unanswered[i]->node;
        LH_TRY(store_list_processes(&tx, asking->arena, &on_node, true, &running));
        stored_processes_keep(&running, false);
        *misses = running.count || roster_is_connected(asking->api->roster, on_node.node);
    }
    return NULL;
}

static struct lh_error *explain_no_match(const struct asking *asking, const Lh__ControlQuery *query,
                                         Lh__ControlReply *reply)
{
    const char *where = reply->n_unanswered ? " on the nodes that answered" : "";
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    char *imported;
    LH_TRY(explain_imported(asking, &tx, query->select, &imported));
    if (imported)
        LH_TRY_ALLOC(LH_PB_ADD(asking->arena, reply, notes, imported));
    else if (query->unit)
        LH_TRY_ALLOC(LH_PB_SAY(asking->arena, reply, notes, "No node%s has %s%s.",
                               reply->n_unanswered ? " that answered" : "", query->unit,
                               query->action == LH__CONTROL_QUERY__ACTION__DISABLE
                                   ? " enabled; 'leakhound status' lists the units that are"
                                   : " as a systemd unit"));
    else if (query->action == LH__CONTROL_QUERY__ACTION__DETACH)
        LH_TRY_ALLOC(LH_PB_SAY(asking->arena, reply, notes,
                               "No process with the probe matches%s; 'leakhound ps' lists them.",
                               where));
    else
        LH_TRY_ALLOC(
            LH_PB_SAY(asking->arena, reply, notes, "No running process matches%s.%s", where,
                      query->select->has_pid
                          ? ""
                          : " The service of one without the probe is its LEAKHOUND_SERVICE, or "
                            "else the name of its systemd unit or of its program. --pid also finds "
                            "one that has overwritten its environment."));
    return suggest_service(&tx, asking->arena, query->select, &reply->notes[reply->n_notes - 1]);
}

/// Before any node acts, so that an order which ends in an error has its line too.
static void log_order(const struct asking *asking, const Lh__ControlQuery *query)
{
    const Lh__Selection *select = query->select;
    const struct {
        const char *name, *value;
    } texts[] = {{"", query->unit},
                 {"--service ", select->service},
                 {"--version ", select->version},
                 {"--node ", select->node}};
    LH_AUTO(lh_buffer_deinit) struct lh_buffer words = {0};
    for (size_t i = 0; i < LH_COUNT(texts); i++)
        if (texts[i].value)
            lh_buffer_printf(&words, " %s%s", texts[i].name, texts[i].value);
    for (size_t i = 0; i < select->n_labels; i++)
        lh_buffer_printf(&words, " --label %s", select->labels[i]);
    if (select->has_pid)
        lh_buffer_printf(&words, " --pid %" PRId64, select->pid);
    if (query->sampling->has_sample_bytes)
        lh_buffer_printf(&words, " --sample-bytes %" PRId64, query->sampling->sample_bytes);
    if (query->sampling->has_for_ms)
        lh_buffer_printf(&words, " --for %" PRId64 "ms", query->sampling->for_ms);
    lh_log(LH_LOG_INFO, "%s orders %s%s", asking->caller->name,
           lh_pb_enum_name(&lh__control_query__action__descriptor, (int)query->action).text,
           lh_buffer_text(&words));
}

static struct lh_error *conclude(const struct asking *asking, const Lh__ControlQuery *query,
                                 bool is_about_unit, Lh__ControlReply *reply)
{
    size_t refused = 0, count = reply->n_processes + reply->n_units;
    for (size_t i = 0; i < reply->n_processes; i++)
        refused += reply->processes[i]->outcome == LH__OUTCOME__REFUSED;
    for (size_t i = 0; i < reply->n_units; i++)
        refused += reply->units[i]->outcome == LH__OUTCOME__REFUSED;
    bool misses = is_about_unit && reply->n_unanswered;
    if (!is_about_unit && reply->n_unanswered)
        LH_TRY(misses_processes(asking, query->select, reply, &misses));
    reply->complete = count && !refused && !misses;
    lh_log(LH_LOG_INFO, "%s ordered %s%s%s: %zu done, %zu refused, %zu nodes unanswered",
           asking->caller->name,
           lh_pb_enum_name(&lh__control_query__action__descriptor, (int)query->action).text,
           is_about_unit ? " " : "", is_about_unit ? query->unit : "", count - refused, refused,
           reply->n_unanswered);
    return count ? NULL : explain_no_match(asking, query, reply);
}

struct lh_error *answer_control(const struct asking *asking, const Lh__ControlQuery *query,
                                Lh__ControlReply **answer)
{
    LH_TRY(lh_control_query_check(asking->arena, query));
    struct fan_out plan = {.roster = asking->api->roster, .timeout_ms = LH_CONTROL_TIMEOUT_MS};
    LH_TRY(name_nodes(asking, query->select, &plan.nodes));
    Lh__ControlReply *reply = *answer = lh_pb_new(asking->arena, &lh__control_reply__descriptor);
    LH_TRY_ALLOC(reply);
    bool is_about_unit = query->action == LH__CONTROL_QUERY__ACTION__ENABLE ||
                         query->action == LH__CONTROL_QUERY__ACTION__DISABLE;
    log_order(asking, query);
    LH_TRY(is_about_unit ? command_unit(asking, query, &plan, reply)
                         : command_processes(asking, query, &plan, reply));
    return conclude(asking, query, is_about_unit, reply);
}
