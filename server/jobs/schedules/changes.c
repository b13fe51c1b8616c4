#include "server/jobs/schedules/changes.h"

#include <stdlib.h>

#include "base/text.h"
#include "proto/question.h"

enum { MOST_CHANGES = 10 };

static int largest_first(const void *left, const void *right)
{
    const Lh__DiffStack *a = *(Lh__DiffStack *const *)left, *b = *(Lh__DiffStack *const *)right;
    return LH_COMPARE(llabs(b->delta_bytes), llabs(a->delta_bytes));
}

static int largest_change_first(const void *left, const void *right)
{
    return largest_first(&(*(Lh__ReportedChange *const *)left)->stack,
                         &(*(Lh__ReportedChange *const *)right)->stack);
}

/// With sampling off, as after a hunt, frees are seen and new blocks are not, so a level cache
/// seems to drain.
static bool only_sees_frees(const struct survey *survey, const char *service)
{
    for (size_t i = 0; i < survey->processes.count; i++) {
        const Lh__Process *process = &survey->processes.items[i].shown;
        if (process->gap == LH__GAP__SAMPLING_OFF && lh_text_equal(process->service, service))
            return true;
    }
    return false;
}

static struct lh_error *add_service(const struct job_context *context, struct lh_arena *arena,
                                    Lh__DiffQuery diff, bool rises_only, Lh__ScheduleReport *report)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    Lh__Answer answer;
    LH_TRY(job_ask(context, &scratch, LH_QUERY(DIFF, diff, &diff), &answer));
    Lh__DiffStack **stacks = answer.diff->stacks;
    lh_sort(stacks, answer.diff->n_stacks, sizeof *stacks, largest_first);
    for (size_t i = 0, kept = 0; i < answer.diff->n_stacks; i++) {
        if (stacks[i]->within_noise || !stacks[i]->delta_bytes ||
            (rises_only && stacks[i]->delta_bytes < 0))
            continue;
        report->changes_total++;
        if (kept++ >= MOST_CHANGES)
            continue;
        Lh__ReportedChange *change = lh_pb_new(arena, &lh__reported_change__descriptor);
        LH_TRY_ALLOC(change && LH_PB_ADD(arena, report, changes, change));
        change->service = diff.select->service;
        change->has_managed = change->managed = diff.kind == LH__KIND__MANAGED;
        LH_TRY(lh_pb_copy(arena, &stacks[i]->base, &change->stack));
    }
    return NULL;
}

struct lh_error *changes_find(const struct job_context *context, struct lh_arena *arena,
                              const struct survey *survey, Lh__ScheduleReport *report)
{
    const Lh__ScheduleReport *previous = survey->previous;
    report->has_changes_total = true;
    for (size_t i = 0; i < report->n_services; i++) {
        Lh__Selection select = *report->select;
        select.service = report->services[i]->service;
        // Snapshots carry their nodes' times, which may differ from the server's.
        const Lh__ReportedService *before = survey_find_service(previous, select.service);
        LH_PB_SET(&select, since_unix_ms,
                  before && before->has_snapshot_time_unix_ms ? before->snapshot_time_unix_ms
                                                              : previous->time_unix_ms);
        bool rises_only = only_sees_frees(survey, select.service);
        Lh__DiffQuery diff = LH__DIFF_QUERY__INIT;
        diff.select = &select;
        diff.has_kind = !stored_processes_are_imported(&survey->processes);
        LH_TRY(lh_error_wrap(add_service(context, arena, diff, rises_only, report), "comparing %s",
                             select.service));
        if (!report->services[i]->has_managed_bytes || !before || !before->has_managed_time_unix_ms)
            continue;
        select.since_unix_ms = before->managed_time_unix_ms;
        LH_PB_SET(&diff, kind, LH__KIND__MANAGED);
        LH_TRY(lh_error_wrap(add_service(context, arena, diff, false, report),
                             "comparing the types of %s", select.service));
    }
    lh_sort(report->changes, report->n_changes, sizeof *report->changes, largest_change_first);
    report->n_changes = LH_MIN(report->n_changes, (size_t)MOST_CHANGES);
    return NULL;
}
