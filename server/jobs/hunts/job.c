#include "server/jobs/hunts/job.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/log.h"
#include "proto/control.h"
#include "server/jobs/audit.h"
#include "server/jobs/fan_out.h"
#include "server/jobs/hunts/reading.h"
#include "server/jobs/hunts/report.h"
#include "server/jobs/notify/enqueue.h"
#include "server/store/hunts.h"

enum { LOOK_TIMEOUT_MS = 15 * LH_SECOND_MS, FINDINGS_IN_EVENT = 20 };

struct turn {
    const struct job_context *context;
    struct stored_hunt *stored;
    struct hunt hunt;
    bool had_ended;
    int64_t lines_logged;
};

const char *hunts_job(uint32_t lane)
{
    static const char *const names[HUNT_LANES] = {"hunts-1", "hunts-2", "hunts-3", "hunts-4"};
    return names[lane % HUNT_LANES];
}

static int64_t last_line(const Lh__HuntRecord *record)
{
    return record->n_progress ? record->progress[record->n_progress - 1]->number : 0;
}

/// What a hunt does on a node belongs in the server's log, like any other order.
static void log_new_lines(struct turn *turn)
{
    const Lh__HuntRecord *record = turn->hunt.record;
    for (size_t i = 0; i < record->n_progress; i++) {
        const Lh__HuntProgress *line = record->progress[i];
        if (line->number > turn->lines_logged && (line->node || line->is_problem))
            lh_log(LH_LOG_INFO, "hunt %s: %s%s%s", record->hunt->id, line->node ? line->node : "",
                   line->node ? ": " : "", line->text);
    }
    turn->lines_logged = last_line(record);
}

static struct lh_error *announce_end(struct transaction *tx, struct hunt *hunt)
{
    const Lh__HuntReport *report = report_make(hunt, FINDINGS_IN_EVENT);
    Lh__Event *event = report ? report_event(hunt, report) : NULL;
    LH_TRY_ALLOC(event);
    LH_TRY(notify_attach(hunt->arena, event, &report->base));
    return notify_enqueue(tx, event);
}

static struct lh_error *pack(const struct hunt *hunt, struct lh_bytes *body)
{
    LH_TRY_ALLOC(!hunt->lacks_memory);
    return lh_pb_pack(hunt->arena, &hunt->record->base, body);
}

static struct lh_error *commit(struct turn *turn, struct transaction *tx, struct lh_bytes body,
                               bool is_at_rest)
{
    struct hunt *hunt = &turn->hunt;
    bool ends = !turn->had_ended && hunt->record->hunt->state == HUNT_STATE(ENDED);
    LH_TRY(store_update_hunt(tx, turn->stored->id, body, is_at_rest));
    if (ends)
        LH_TRY(announce_end(tx, hunt));
    LH_TRY(transaction_commit(tx));
    turn->stored->body = body;
    log_new_lines(turn);
    if (ends) {
        turn->had_ended = true;
        lh_log(LH_LOG_INFO, "hunt %s ended: %s", hunt->record->hunt->id,
               hunt->record->hunt->summary);
        runner_wake(turn->context->runner, NOTIFY_JOB);
    }
    return NULL;
}

static struct lh_error *save(struct turn *turn, bool is_at_rest)
{
    struct lh_bytes body = {0};
    LH_TRY(pack(&turn->hunt, &body));
    if (!is_at_rest && body.len && body.len == turn->stored->body.len &&
        memcmp(body.data, turn->stored->body.data, body.len) == 0)
        return NULL;
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(turn->context->store, &tx));
    return commit(turn, &tx, body, is_at_rest);
}

/// One write reads what the other hunts hold and stores the choice, so no two take the same node.
static struct lh_error *choose(struct turn *turn, struct hunt_survey survey)
{
    struct hunt *hunt = &turn->hunt;
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(turn->context->store, &tx));
    stored_hunts busy = {0};
    LH_TRY(store_list_busy_hunts(&tx, hunt->arena, &busy));
    hunt_records records = {0};
    for (size_t i = 0; i < busy.count; i++)
        LH_TRY_ALLOC(LH_PUSH(hunt->arena, &records, busy.items[i].record));
    survey.hunts = &records;
    hunt_take_survey(hunt, &survey);
    struct lh_bytes body = {0};
    LH_TRY(pack(hunt, &body));
    return commit(turn, &tx, body, false);
}

static void audit_errands(const struct turn *turn, const struct hunt_action *action)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer details = {0};
    lh_buffer_printf(&details, "hunt=%s", turn->hunt.record->hunt->id);
    struct audited_order order = {.job = "hunts",
                                  .action = action->deed == HUNT_RAISE   ? "hunt raise"
                                            : action->deed == HUNT_GRAPH ? "hunt graph"
                                                                         : "hunt restore",
                                  .orders = action->errands.count};
    for (size_t i = 0; i < action->errands.count; i++) {
        const struct errand *errand = &action->errands.items[i];
        const char *failure = errand->failure ? errand->failure : errand->refusal;
        lh_buffer_printf(&details, " node=%s", errand->node);
        if (action->deed == HUNT_GRAPH && !errand->process_count)
            lh_buffer_printf(&details, " pid=%" PRId64, errand->target->shown->pid);
        for (size_t j = 0; j < errand->process_count; j++) {
            lh_buffer_printf(&details, " pid=%" PRId64, errand->processes[j]->pid);
            if (errand->processes[j]->outcome == LH__OUTCOME__REFUSED)
                failure = errand->processes[j]->reason ? errand->processes[j]->reason : "refused";
        }
        if (failure && !order.failures++)
            order.example = failure;
    }
    order.details = lh_buffer_text(&details);
    audit_order(turn->context->store, order);
}

static int64_t timeout_ms(const struct hunt *hunt, enum hunt_deed deed)
{
    // An incomplete graph is taken twice.
    if (deed == HUNT_GRAPH)
        return LH_CONTROL_TIMEOUT_MS + 2 * hunt->record->hunt->max_pause_ms;
    return deed == HUNT_RAISE || deed == HUNT_PUT_BACK || deed == HUNT_RECORD
               ? LH_CONTROL_TIMEOUT_MS
               : LOOK_TIMEOUT_MS;
}

/// A node that says why it will not inspect a process is not missing.
static void keep_inspection(struct lh_arena *arena, struct agent_call *call, struct errand *errand)
{
    if (!call->error) {
        errand->result = call->result;
        agent_call_hand_over(call, arena);
    } else if (agent_call_was_answered(call)) {
        errand->refusal = errand->failure;
        errand->failure = NULL;
    }
}

static struct lh_error *send_errands(const struct turn *turn, struct hunt_action *action)
{
    struct lh_arena *arena = turn->hunt.arena;
    size_t count = action->errands.count;
    struct agent_call *calls = LH_NEW(arena, struct agent_call, count);
    LH_TRY_ALLOC(calls);
    bool inspects = action->deed == HUNT_GRAPH || action->deed == HUNT_RECORD;
    for (size_t i = 0; i < count; i++) {
        calls[i].node = action->errands.items[i].node;
        calls[i].command = action->errands.items[i].command;
    }
    bool changes = action->deed == HUNT_RAISE || action->deed == HUNT_PUT_BACK;
    roster_call(turn->context->roster, NULL, timeout_ms(&turn->hunt, action->deed),
                inspects ? turn->context->is_stopping : NULL, calls, count);
    struct lh_error *err = NULL;
    for (size_t i = 0; i < count; i++) {
        struct errand *errand = &action->errands.items[i];
        Lh__ControlReply reply = LH__CONTROL_REPLY__INIT;
        err = err ? err : fan_out_gather(arena, &calls[i], &reply);
        errand->failure = reply.n_unanswered ? reply.unanswered[0]->reason : NULL;
        errand->processes = reply.processes;
        errand->process_count = reply.n_processes;
        if (inspects)
            keep_inspection(arena, &calls[i], errand);
        agent_call_deinit(&calls[i]);
    }
    if ((changes || action->deed == HUNT_GRAPH) && !err)
        audit_errands(turn, action);
    return err;
}

static struct lh_error *act(struct turn *turn, struct hunt_action *action)
{
    struct hunt *hunt = &turn->hunt;
    struct hunt_survey survey = {0};
    Lh__LeaksReply *verdict = NULL;
    struct lh_error *failure = NULL;
    if (action->deed == HUNT_SURVEY)
        failure = read_survey(turn->context, hunt, &survey);
    else if (action->deed == HUNT_JUDGE)
        failure = read_verdict(turn->context, hunt, &verdict);
    else
        LH_TRY(send_errands(turn, action));
    // What fails because the server stops says nothing of the nodes.
    if (*turn->context->is_stopping) {
        lh_error_free(failure);
        return NULL;
    }
    hunt->now_unix_ms = lh_now_unix_ms();
    if (failure)
        hunt_take_failure(hunt, action, failure->message);
    else if (action->deed == HUNT_SURVEY)
        return choose(turn, survey);
    else if (action->deed == HUNT_JUDGE)
        hunt_take_verdict(hunt, verdict);
    else
        hunt_take_answers(hunt, action);
    lh_error_free(failure);
    return save(turn, false);
}

static struct lh_error *take_turn(struct turn *turn, int64_t *next_unix_ms)
{
    struct hunt *hunt = &turn->hunt;
    struct hunt_news news = {.stopped_by = turn->stored->stopped_by};
    if (!hunt->record->hunt->has_ending)
        LH_TRY(read_lives(turn->context, hunt, &news.lives));
    struct hunt_action action = hunt_plan(hunt, &news);
    LH_TRY(save(turn, action.deed == HUNT_REST));
    if (action.deed == HUNT_WAIT)
        *next_unix_ms = LH_MIN(*next_unix_ms, action.due_unix_ms);
    if (action.deed == HUNT_WAIT || action.deed == HUNT_REST)
        return NULL;
    *next_unix_ms = LH_MIN(*next_unix_ms, hunt->now_unix_ms);
    return act(turn, &action);
}

static struct lh_error *load(struct store *store, struct lh_arena *arena, stored_hunts *hunts)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(store, &tx));
    return store_list_busy_hunts(&tx, arena, hunts);
}

/// One action for each hunt of the lane. All but one have ended, and wait to put a node back.
struct lh_error *hunts_step(const struct job_context *context, LH_UNUSED int64_t now_unix_ms,
                            int64_t *next_unix_ms)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    stored_hunts hunts = {0};
    LH_TRY(load(context->store, &arena, &hunts));
    struct lh_error *first_error = NULL;
    for (size_t i = 0; i < hunts.count && !*context->is_stopping; i++) {
        Lh__HuntRecord *record = hunts.items[i].record;
        if (strcmp(hunts_job(record->lane), context->name) != 0)
            continue;
        struct turn turn = {.context = context,
                            .stored = &hunts.items[i],
                            .hunt = {&arena, record, lh_now_unix_ms(), false},
                            .had_ended = record->hunt->state == HUNT_STATE(ENDED),
                            .lines_logged = last_line(record)};
        struct lh_error *err =
            lh_error_wrap(take_turn(&turn, next_unix_ms), "hunt %s", record->hunt->id);
        if (first_error)
            lh_error_free(err);
        else
            first_error = err;
    }
    return first_error;
}
