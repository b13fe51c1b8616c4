#include "server/api/why.h"

#include <inttypes.h>

#include "base/text.h"
#include "proto/control.h"
#include "proto/why.h"
#include "server/analysis/lead.h"
#include "server/analysis/why/check.h"
#include "server/analysis/why/why.h"
#include "server/api/findings.h"
#include "server/api/loading.h"
#include "server/api/one_process.h"
#include "server/api/show.h"
#include "server/jobs/calls.h"
#include "server/store/last_why.h"
#include "server/store/stacks.h"

enum {
    SCAN_TIMEOUT_MS = 2 * LH_HOUR_MS,
    MOST_SCANNED_STACKS = 1 << 18,
    MOST_KEPT_BYTES = LH_MIB,
};

/// How much of a finding one running process has.
struct share {
    const struct lh_history *process;
    const struct lh_snapshot *last;
    int64_t bytes;
};

struct finding_search {
    const struct asking *asking;
    Lh__WhyPlanReply *reply;
};

static struct share share_of(const struct lead *lead, const struct subject *subject)
{
    struct share share = {subject->process, subject->last, 0};
    LH_EACH_ROW (at, subject->last)
        if (lead_path_of_row(lead, &at.row))
            share.bytes += at.row.live_bytes;
    return share;
}

static struct lh_error *list_stacks(struct lh_arena *arena, const struct lead *lead,
                                    const struct lh_snapshot *snapshot, Lh__WhyTarget *target)
{
    LH_EACH_ROW (at, snapshot) {
        bool is_new = !target->n_stacks || target->stacks[target->n_stacks - 1] != at.row.stack;
        if (is_new && target->n_stacks < LH_WHY_MOST_STACKS && lead_path_of_row(lead, &at.row))
            LH_TRY_ALLOC(LH_PB_ADD(arena, target, stacks, at.row.stack));
    }
    return NULL;
}

static struct lh_error *list_types(struct lh_arena *arena, const struct lead *lead,
                                   Lh__WhyTarget *target)
{
    for (size_t i = 0; i < lead->bug->paths.count && i < LH_WHY_MOST_STACKS; i++) {
        const struct lh_stack *stack = lead_path(lead, i)->stack;
        if (stack->depth && stack->frames->function)
            LH_TRY_ALLOC(LH_PB_SAY(arena, target, types, "%s", stack->frames->function));
    }
    return NULL;
}

static struct lh_error *refuse_kind(const Lh__Finding *finding)
{
    const char *things = finding->kind == LH__KIND__MMAP ? "mappings" : "threads";
    return lh_error_new(LH_UNSUPPORTED,
                        "finding %1$s is of %2$s, and 'why' covers heap blocks; 'leakhound show "
                        "%1$s' has the stack that makes them",
                        finding->id, things);
}

static struct lh_error *aim_at_most(void *context, const struct lead *lead)
{
    const struct finding_search *search = context;
    struct lh_arena *arena = search->asking->arena;
    const struct service *service = lead->inquiry->service;
    struct share most = {0};
    size_t count = 0;
    for (size_t i = 0; i < service->subjects.count; i++) {
        const struct lh_history *process = service->subjects.items[i].process;
        if (process->ended || process->is_imported ||
            !roster_is_connected(search->asking->api->roster, process->node))
            continue;
        struct share share = share_of(lead, &service->subjects.items[i]);
        count += share.bytes > 0;
        if (share.bytes > most.bytes)
            most = share;
    }
    if (!most.process)
        return NULL;
    Lh__WhyTarget *target = search->reply->target;
    target->pid = most.process->pid;
    const struct call_path *heaviest = lead_path(lead, 0);
    if (lead->finding->blame < heaviest->stack->depth)
        LH_PB_SET(target, blamed_function, heaviest->functions[lead->finding->blame]);
    LH_TRY_ALLOC(target->node = lh_arena_strdup(arena, most.process->node));
    if (count > 1)
        LH_TRY_ALLOC(LH_PB_SAY(arena, search->reply, notes,
                               "Of %zu processes with this finding, this one has the most; --node "
                               "or --pid picks another.",
                               count));
    return lead->finding->kind == LH__KIND__MANAGED ? list_types(arena, lead, target)
                                                    : list_stacks(arena, lead, most.last, target);
}

static bool is_scannable(Lh__Kind kind)
{
    return kind == LH__KIND__HEAP || kind == LH__KIND__MANAGED;
}

static struct lh_error *aim_at_finding(const struct asking *asking, const Lh__WhyPlanQuery *query,
                                       Lh__WhyPlanReply *reply)
{
    struct leaks_observer observer = {aim_at_most, &(struct finding_search){asking, reply}};
    Lh__Finding *finding;
    LH_TRY(visit_finding(asking, query->select, query->id, observer, &finding));
    if (!is_scannable(finding->kind))
        return refuse_kind(finding);
    if (query->has_kind && query->kind != finding->kind)
        return lh_error_new(LH_USAGE, "finding %s is of kind %s; leave out --kind", finding->id,
                            lh_pb_enum_name(&lh__kind__descriptor, finding->kind).text);
    LH_PB_SET(reply->target, kind, finding->kind);
    if (!reply->target->node)
        return lh_error_new(LH_NOT_FOUND,
                            "no running process on a connected node has any of finding %s; see "
                            "'leakhound ps' and 'leakhound nodes'",
                            finding->id);
    reply->target->id = finding->id;
    return NULL;
}

static struct lh_error *aim_at_selection(const struct asking *asking, const Lh__Selection *select,
                                         Lh__WhyPlanReply *reply)
{
    if (!select->has_pid && !select->service)
        return lh_error_new(LH_USAGE, "why needs a finding's id, --pid or --service");
    struct one_process chosen;
    LH_TRY(choose_one_process(asking, select, &chosen));
    reply->target->node = (char *)chosen.node;
    reply->target->pid = chosen.pid;
    LH_TRY_ALLOC(!chosen.note || LH_PB_ADD(asking->arena, reply, notes, chosen.note));
    return NULL;
}

static struct lh_error *ask_agent(const struct asking *asking, Lh__WhyCommand *command,
                                  struct agent_call *call)
{
    bool scans = command->has_start_ticks;
    int64_t timeout_ms = scans ? command->max_pause_ms + SCAN_TIMEOUT_MS : LH_CONTROL_TIMEOUT_MS;
    LH_TRY(call_until_cancelled(asking, *COMMAND(WHY, why, command), timeout_ms, call));
    const Lh__WhyResult *result = call->result->why;
    if (!result || (scans && !result->inspection->scan))
        return lh_error_new(LH_MALFORMED, "the answer of %s lacks what was asked", call->node);
    return NULL;
}

static int64_t within_reason(int64_t figure)
{
    return LH_MIN(LH_MAX(figure, 0), LH_MAX_QUANTITY);
}

static struct lh_error *permit_graph(const struct asking *asking, int64_t max_pause_ms,
                                     Lh__WhyPlanReply *reply)
{
    const Lh__WhyTarget *target = reply->target;
    if (reply->plan->pause_us > max_pause_ms * 1000)
        return lh_error_new(LH_LIMIT,
                            "the heap graph of %s (pid %" PRId64 " on %s) would pause it for about "
                            "%s, and --max-pause is %s; drain the node and raise it",
                            target->service, target->pid, target->node,
                            lh_format_pause(reply->plan->pause_us).text,
                            lh_format_duration(max_pause_ms).text);
    if (reply->plan->guessed)
        LH_TRY_ALLOC(LH_PB_SAY(asking->arena, reply, notes,
                               "The agent may not read this process's memory, so the pause and the "
                               "buffer are guessed from its size."));
    return NULL;
}

struct lh_error *answer_why_plan(const struct asking *asking, const Lh__WhyPlanQuery *query,
                                 Lh__WhyPlanReply **answer)
{
    LH_TRY(lh_max_pause_check(query->max_pause_ms));
    if (query->has_kind && !is_scannable(query->kind))
        return lh_error_new(LH_USAGE, "why covers --kind heap and --kind managed");
    struct lh_arena *arena = asking->arena;
    Lh__WhyPlanReply *reply = *answer = lh_pb_new(arena, &lh__why_plan_reply__descriptor);
    LH_TRY_ALLOC(reply && (reply->target = lh_pb_new(arena, &lh__why_target__descriptor)) &&
                 (reply->plan = lh_pb_new(arena, &lh__copy_plan__descriptor)));
    LH_TRY(query->id ? aim_at_finding(asking, query, reply)
                     : aim_at_selection(asking, query->select, reply));
    Lh__WhyTarget *target = reply->target;
    Lh__WhyCommand command = LH__WHY_COMMAND__INIT;
    command.pid = target->pid;
    command.has_kind = target->has_kind || query->has_kind;
    command.kind = target->has_kind ? target->kind : query->kind;
    LH_AUTO(agent_call_deinit) struct agent_call call = {.node = target->node};
    LH_TRY(ask_agent(asking, &command, &call));
    const Lh__WhyResult *result = call.result->why;
    target->start_ticks = result->start_ticks;
    reply->plan->bytes = within_reason(result->inspection->plan->bytes);
    reply->plan->threads = within_reason(result->inspection->plan->threads);
    reply->plan->pause_us = within_reason(result->inspection->plan->pause_us);
    LH_TRY_ALLOC(target->service =
                     lh_text_clean_copy(arena, result->service, LH_MAX_SERVICE_BYTES));
    bool is_managed = result->kind == LH__KIND__MANAGED;
    LH_PB_SET(target, kind, is_managed ? LH__KIND__MANAGED : LH__KIND__HEAP);
    if (is_managed) {
        LH_PB_SET(reply->plan, guessed, result->inspection->plan->guessed);
        return permit_graph(asking, query->max_pause_ms, reply);
    }
    return permit_pause((struct planned_pause){target->node, target->service, target->pid,
                                               reply->plan->bytes, reply->plan->pause_us},
                        query->max_pause_ms);
}

static struct lh_error *store_stacks(const struct asking *asking, const char *node,
                                     const Lh__StackTable *table, const struct lh_raw_stack *raw)
{
    LH_AUTO(lh_map_deinit) struct lh_map known = {0};
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(asking->api->store, &tx));
    LH_TRY(store_add_stacks(&tx, node, table, raw, lh_now_unix_ms(), &known));
    return transaction_commit(&tx);
}

/// The store names stacks for a fleet's rows, so each stack is made a row.
static struct lh_error *name_scan(const struct asking *asking, const Lh__WhyTarget *target,
                                  struct loaded *loaded, struct named_scan *named)
{
    struct lh_arena *arena = &loaded->fleet.arena;
    const Lh__StackTable *table = named->scan->stacks;
    if (scan_stack_count(named->scan) > MOST_SCANNED_STACKS)
        return lh_error_new(LH_LIMIT, "a scan may have %d stacks, not %zu", MOST_SCANNED_STACKS,
                            scan_stack_count(named->scan));
    if (scan_is_managed(named->scan))
        return why_name_types(arena, target->id ? target : NULL, named);
    for (size_t i = 0; i < table->n_modules; i++)
        lh_text_clean(table->modules[i]->path);
    struct lh_raw_stack *raw;
    LH_TRY(lh_stack_table_read(arena, table, &raw));
    LH_TRY(store_stacks(asking, target->node, table, raw));

    struct lh_row *rows = LH_NEW(arena, struct lh_row, table->n_stacks);
    struct lh_stack *stacks = LH_NEW(arena, struct lh_stack, table->n_stacks);
    bool *is_wanted = LH_NEW(arena, bool, table->n_stacks);
    struct lh_history history = {0};
    LH_TRY_ALLOC(rows && stacks && is_wanted &&
                 LH_PUSH(arena, &history.snapshots,
                         (struct lh_snapshot){.rows = rows, .row_count = table->n_stacks}) &&
                 LH_PUSH(arena, &loaded->fleet.processes, history));
    for (size_t i = 0; i < table->n_stacks; i++)
        rows[i].stack = lh_raw_stack_id(&raw[i]);
    LH_TRY(load_names(asking, loaded));
    LH_AUTO(lh_map_deinit) struct lh_map wanted = {0};
    for (size_t i = 0; i < target->n_stacks; i++)
        LH_TRY_ALLOC(lh_map_insert(&wanted, target->stacks[i]));
    for (size_t i = 0; i < table->n_stacks; i++) {
        stacks[i] = *lh_fleet_stack(&loaded->fleet, rows[i].stack);
        is_wanted[i] = lh_map_find(&wanted, rows[i].stack);
    }
    named->stacks = stacks;
    named->blamed_function = target->blamed_function;
    named->is_of_finding = target->id ? is_wanted : NULL;
    return NULL;
}

static struct lh_error *keep(const struct asking *asking, Lh__WhyReply *reply)
{
    Lh__WhyLastReply last = LH__WHY_LAST_REPLY__INIT;
    last.why = reply;
    LH_PB_SET(&last, time_unix_ms, lh_now_unix_ms());
    last.user = (char *)asking->caller->name;
    if (protobuf_c_message_get_packed_size(&last.base) > MOST_KEPT_BYTES)
        return lh_error_new(LH_LIMIT, "it is too large; ask with a smaller --limit");
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(asking->api->store, &tx));
    struct named_finding named = {0};
    LH_TRY(findings_resolve(&tx, asking->arena, reply->finding_id, false, &named));
    LH_TRY(store_put_last_why(&tx, named.id, &last));
    return transaction_commit(&tx);
}

/// The answer cost a pause, so it is given even if it cannot be kept.
static struct lh_error *try_keeping(const struct asking *asking, Lh__WhyReply *reply)
{
    struct lh_error *err = keep(asking, reply);
    bool is_told = !err || LH_PB_SAY(asking->arena, reply, notes,
                                     "This answer is not kept for --last: %s.", err->message);
    lh_error_free(err);
    return is_told ? NULL : lh_error_no_memory();
}

/// The runtime's pause cannot be broken off, so the least is to own up to it.
static struct lh_error *explain_graph(struct lh_arena *arena, const Lh__Inspection *inspection,
                                      int64_t max_pause_ms, Lh__WhyReply *reply)
{
    if (inspection->loss)
        LH_TRY_ALLOC(LH_PB_SAY(arena, reply, notes,
                               "A first graph was incomplete and was discarded, so the process "
                               "was paused twice. The pause is their sum."));
    if (reply->pause_us > max_pause_ms * 1000)
        LH_TRY_ALLOC(LH_PB_SAY(arena, reply, notes,
                               "The pause was longer than --max-pause: once a runtime has begun "
                               "its graph, nothing can break that off."));
    return NULL;
}

struct lh_error *answer_why(const struct asking *asking, const Lh__WhyQuery *query,
                            Lh__WhyReply **answer)
{
    const Lh__WhyTarget *target = query->target;
    LH_TRY(lh_max_pause_check(query->max_pause_ms));
    Lh__WhyCommand command = LH__WHY_COMMAND__INIT;
    command.pid = target->pid;
    LH_PB_SET(&command, start_ticks, target->start_ticks);
    LH_PB_SET(&command, max_pause_ms, query->max_pause_ms);
    LH_PB_SET(&command, kind, target->kind);
    LH_AUTO(agent_call_deinit) struct agent_call call = {.node = target->node};
    LH_TRY(ask_agent(asking, &command, &call));

    const Lh__Inspection *inspection = call.result->why->inspection;
    struct named_scan named = {.scan = inspection->scan};
    LH_AUTO(loaded_deinit) struct loaded loaded = loaded_init();
    LH_TRY(lh_error_wrap(scan_check(named.scan), "the scan from %s", target->node));
    LH_TRY(lh_error_wrap(name_scan(asking, target, &loaded, &named), "the scan from %s",
                         target->node));
    LH_TRY(
        why_compute(asking->arena, &named, (struct why_wish){query->limit, query->type}, answer));
    Lh__WhyReply *reply = *answer;
    reply->node = target->node;
    reply->pid = target->pid;
    reply->service = target->service;
    reply->finding_id = target->id;
    LH_PB_SET(reply, pause_us, within_reason(inspection->pause_us));
    if (reply->kind == LH__KIND__MANAGED)
        LH_TRY(explain_graph(asking->arena, inspection, query->max_pause_ms, reply));
    else
        LH_TRY(loaded_add_notes(&loaded, asking->arena, &reply->notes, &reply->n_notes));
    return target->id && !query->type ? try_keeping(asking, reply) : NULL;
}

struct lh_error *answer_why_last(const struct asking *asking, const Lh__FindingIdQuery *query,
                                 Lh__WhyLastReply **reply)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    struct named_finding named = {0};
    LH_TRY(findings_resolve(&tx, asking->arena, query->id, false, &named));
    return store_get_last_why(&tx, asking->arena, named.id, reply);
}
