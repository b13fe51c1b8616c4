#include "server/jobs/schedules/run.h"

#include <inttypes.h>

#include "base/text.h"
#include "proto/question.h"
#include "server/jobs/schedules/changes.h"
#include "server/jobs/schedules/event.h"
#include "server/jobs/schedules/survey.h"

enum { MOST_NOTES = 20 };

struct run {
    const struct job_context *context;
    struct lh_arena *arena;
    Lh__ScheduleReport *report;
    struct survey survey;
    const char *looked_at; // the service of `look`
    struct second_look look;
};

/// Asks the query that takes only a selection, as in ASK(run, TOP, top, Top, select, &answer).
#define ASK(run, MEMBER, member, Type, selection, answer)                                          \
    job_ask(                                                                                       \
        (run)->context, (run)->arena,                                                              \
        LH_QUERY(MEMBER, member,                                                                   \
                 (&(Lh__##Type##Query){PROTOBUF_C_MESSAGE_INIT(&lh__##member##_query__descriptor), \
                                       .select = (selection)})),                                   \
        answer)

static struct lh_error *list_processes(struct run *run)
{
    const Lh__ScheduleReport *previous = run->survey.previous;
    Lh__Selection select = *run->report->select;
    if (previous)
        LH_PB_SET(&select, since_unix_ms, previous->time_unix_ms);
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(run->context->store, &tx));
    return store_list_histories(&tx, run->arena, &select, !previous,
                                !select.service && !select.has_pid, &run->survey.processes);
}

/// The usual window of a week still holds the processes that had the leak.
static struct lh_error *look_again(void *context, const char *service, struct second_look *look)
{
    struct run *run = context;
    if (!run->looked_at || !lh_text_equal(run->looked_at, service)) {
        Lh__Selection select = *run->report->select;
        select.service = (char *)service;
        Lh__Answer answer;
        LH_TRY(ASK(run, TOP, top, Top, &select, &answer));
        run->look.sample_bytes = answer.top->sample_bytes;
        LH_PB_SET(&select, since_unix_ms, run->survey.previous->time_unix_ms);
        for (size_t i = 0; i < run->survey.processes.count; i++) {
            const Lh__Process *process = &run->survey.processes.items[i].shown;
            if (process->has_ended_unix_ms && lh_text_equal(process->service, service))
                select.since_unix_ms = LH_MAX(select.since_unix_ms, process->ended_unix_ms + 1);
        }
        LH_TRY(ASK(run, LEAKS, leaks, Leaks, &select, &answer));
        run->look.leaks = answer.leaks;
        run->looked_at = service;
    }
    *look = run->look;
    return NULL;
}

static struct lh_error *add_notes(struct run *run, char *const *notes, size_t count)
{
    Lh__ScheduleReport *report = run->report;
    for (size_t i = 0; i < count && report->n_notes <= MOST_NOTES; i++) {
        bool is_said = false;
        for (size_t j = 0; j < report->n_notes; j++)
            is_said |= lh_text_equal(report->notes[j], notes[i]);
        char *note = report->n_notes < MOST_NOTES ? notes[i] : "'leakhound leaks' has more notes.";
        LH_TRY_ALLOC(is_said || LH_PB_ADD(run->arena, report, notes, note));
    }
    return NULL;
}

static struct lh_error *judge_leaks(struct run *run, const Lh__LeaksReply *leaks)
{
    Lh__FindingsListQuery list = LH__FINDINGS_LIST_QUERY__INIT;
    list.select = run->report->select;
    LH_PB_SET(&list, all, true);
    Lh__Answer tracked;
    LH_TRY(
        job_ask(run->context, run->arena, LH_QUERY(FINDINGS_LIST, findings_list, &list), &tracked));
    struct standing_facts facts = {.previous = run->survey.previous,
                                   .leaks = leaks,
                                   .tracked = tracked.findings_list,
                                   .witnesses = run->survey.witnesses.items,
                                   .witness_count = run->survey.witnesses.count,
                                   .look_again = look_again,
                                   .context = run};
    return standing_judge(run->arena, &facts, run->report);
}

static struct lh_error *take_types(struct run *run, const Lh__Schedule *schedule)
{
    Lh__SnapshotQuery snapshot = LH__SNAPSHOT_QUERY__INIT;
    snapshot.select = run->report->select;
    LH_PB_SET(&snapshot, kind, LH__KIND__MANAGED);
    snapshot.has_max_pause_ms = schedule->has_max_pause_ms;
    snapshot.max_pause_ms = schedule->max_pause_ms;
    Lh__Answer answer;
    LH_TRY(job_ask(run->context, run->arena, LH_QUERY(SNAPSHOT, snapshot, &snapshot), &answer));
    run->survey.types = answer.snapshot;
    for (size_t i = 0; i < answer.snapshot->n_refused; i++) {
        const Lh__ProcessOutcome *refusal = answer.snapshot->refused[i];
        char *note =
            lh_arena_printf(run->arena, "%s (pid %" PRId64 " on %s) gave no managed snapshot: %s.",
                            refusal->service, refusal->pid, refusal->node, refusal->reason);
        LH_TRY_ALLOC(note);
        LH_TRY(add_notes(run, &note, 1));
    }
    return add_notes(run, answer.snapshot->notes, answer.snapshot->n_notes);
}

struct lh_error *run_make_report(const struct job_context *context, struct lh_arena *arena,
                                 const Lh__Schedule *schedule, const Lh__ScheduleReport *previous,
                                 Lh__ScheduleReport *report)
{
    struct run run = {
        .context = context, .arena = arena, .report = report, .survey.previous = previous};
    Lh__Answer taken, nodes, judged;
    LH_TRY(lh_error_wrap(ASK(&run, SNAPSHOT, snapshot, Snapshot, report->select, &taken),
                         "taking snapshots"));
    if (schedule->managed)
        LH_TRY(lh_error_wrap(take_types(&run, schedule), "taking managed snapshots"));
    LH_TRY(ASK(&run, NODES, nodes, Nodes, report->select, &nodes));
    run.survey.snapshots = taken.snapshot;
    run.survey.nodes = nodes.nodes;
    LH_TRY(list_processes(&run));
    LH_TRY(survey_take(arena, &run.survey, report));
    LH_TRY(lh_error_wrap(ASK(&run, LEAKS, leaks, Leaks, report->select, &judged), "judging leaks"));
    LH_TRY(judge_leaks(&run, judged.leaks));
    if (previous) {
        report->previous_report_id = previous->id;
        LH_PB_SET(report, previous_time_unix_ms, previous->time_unix_ms);
        LH_TRY(changes_find(context, arena, &run.survey, report));
    }
    LH_TRY(add_notes(&run, taken.snapshot->notes, taken.snapshot->n_notes));
    LH_TRY(add_notes(&run, judged.leaks->notes, judged.leaks->n_notes));
    report->state = LH__SCHEDULE_REPORT__STATE__DONE;
    LH_TRY_ALLOC(report->headline =
                     schedule_headline(arena, report, judged.leaks->has_ask_again_seconds));
    return NULL;
}
