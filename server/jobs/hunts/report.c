#include "server/jobs/hunts/report.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"
#include "server/analysis/blind_spots.h"
#include "server/jobs/hunts/recordings.h"
#include "server/jobs/hunts/verdict.h"

enum { MOST_LEAKS_TOLD = 5 };

static bool was_sampled(const Lh__HuntTarget *target)
{
    return target->shown->has_sample_bytes || target->shown->graphs;
}

/// One that had a rate of its own is watched in spite of the refusal.
static bool was_refused(const Lh__HuntTarget *target)
{
    return target->shown->state == TARGET_STATE(REFUSED) ||
           (target->shown->state == TARGET_STATE(UNCHANGED) && target->has_changed_unix_ms);
}

static const char *describe_findings(struct hunt *hunt)
{
    const Lh__Hunt *shown = hunt->record->hunt;
    if (!hunt->record->verdict)
        return "";
    if (!shown->leaks && !shown->suspects)
        return hunt->record->verdict->has_ask_again_seconds ? "Too early to tell. "
                                                            : "Found no leak. ";
    const char *first = verdict_name(hunt, hunt->record->verdict->findings[0]);
    if (!shown->leaks && shown->suspects > 1)
        return hunt_text(hunt,
                         "No leak is proven, but there are %" PRId64 " suspects, the first in %s. ",
                         shown->suspects, first);
    if (!shown->leaks)
        return hunt_text(hunt, "No leak is proven, but %s is a suspect. ", first);
    if (shown->leaks == 1)
        return hunt_text(hunt, "Found a leak in %s. ", first);
    return hunt_text(hunt, "Found %" PRId64 " leaks, the first in %s. ", shown->leaks, first);
}

static char *summarize(struct hunt *hunt)
{
    const Lh__HuntRecord *record = hunt->record;
    const Lh__Hunt *shown = record->hunt;
    if (record->is_moving_on && !shown->has_ending)
        return hunt_text(hunt, "Putting processes back, to go on to %s.", record->next_services[0]);
    if (shown->state == HUNT_STATE(CHOOSING))
        return shown->service ? "Choosing nodes." : "Reading counters, to find a service.";
    if (shown->state == HUNT_STATE(SAMPLING))
        return hunt_text(hunt, "Sampling on %" PRId64 " of %" PRId64 " node%s.",
                         hunt_count_nodes(record, target_is_watched), shown->nodes_total,
                         lh_plural((uint64_t)shown->nodes_total));
    if (shown->state == HUNT_STATE(ENDING) && !hunt_is_managed(shown))
        return hunt_text(hunt, "%s Putting processes back.", record->why_ended);
    if (shown->ending == HUNT_ENDING(HALTED))
        return record->why_ended;
    return hunt_text(hunt, "%s%s", describe_findings(hunt), record->why_ended);
}

void report_refresh(struct hunt *hunt)
{
    const Lh__HuntRecord *record = hunt->record;
    Lh__Hunt *shown = record->hunt;
    shown->nodes_sampled = hunt_count_nodes(record, was_sampled);
    shown->nodes_refused = hunt_count_nodes(record, was_refused);
    shown->nodes_missing = (int64_t)record->n_missing + record->missing_unnamed;
    shown->processes_to_put_back = 0;
    FOR_TARGETS (target, record)
        shown->processes_to_put_back += target->shown->state == TARGET_STATE(PUTTING_BACK) ||
                                        target->shown->state == TARGET_STATE(SAMPLING) ||
                                        target->shown->state == TARGET_STATE(CHANGING);
    shown->summary = summarize(hunt);
}

static char *describe_debt(struct hunt *hunt)
{
    int64_t count = hunt->record->hunt->processes_to_put_back;
    return hunt_text(hunt,
                     "%" PRId64 " process%s not put back yet. The server keeps trying, and the "
                     "hunt's rate ends on the node by itself when the hunt's time is up.",
                     count, count == 1 ? " is" : "es are");
}

/// The hunt chose what to attach to, was refused, or turned sampling off again, and says which.
static bool advises_attaching(const char *note)
{
    return strstr(note, ATTACH_ADVICE);
}

/// The verdict then says to wait, as if sampling went on.
static bool ran_out_too_soon(const Lh__HuntRecord *record)
{
    const Lh__Hunt *shown = record->hunt;
    return record->verdict && shown->has_ending && shown->ending == HUNT_ENDING(TIME_UP) &&
           !shown->leaks && (shown->suspects || record->verdict->has_ask_again_seconds);
}

static void add_allocations(struct hunt *hunt, Lh__HuntReport *report)
{
    const Lh__HuntRecord *record = hunt->record;
    if (record->allocations)
        hunt->lacks_memory |=
            !(report->allocations = lh_allocations_of(hunt->arena, record->allocations,
                                                      report->findings, report->n_findings));
    const char *unseen = recordings_find_unseen(record);
    if (unseen && record->allocations)
        HUNT_ADD(hunt, report, notes,
                 hunt_text(hunt, "In %s of recording, no method was seen to allocate %s.",
                           lh_format_duration(record->allocations->recorded_ms).text, unseen));
    else if (unseen && record->recording_failure)
        HUNT_ADD(hunt, report, notes,
                 hunt_text(hunt, "Who allocates is unknown: %s.", record->recording_failure));
}

Lh__HuntReport *report_make(struct hunt *hunt, uint32_t limit)
{
    const Lh__HuntRecord *record = hunt->record;
    Lh__HuntReport *report = hunt_new(hunt, &lh__hunt_report__descriptor);
    if (!report || !(report->processes = LH_NEW(hunt->arena, Lh__HuntProcess *, record->n_targets)))
        return NULL;
    report->id = record->hunt->id;
    report->hunt = record->hunt;
    report->choice = record->choice;
    report->n_choice = record->n_choice;
    report->missing = record->missing;
    report->n_missing = record->n_missing;
    FOR_TARGETS (target, record)
        report->processes[report->n_processes++] = target->shown;
    const Lh__LeaksReply *verdict = record->verdict;
    if (verdict) {
        report->findings = verdict->findings;
        report->n_findings = limit ? LH_MIN(verdict->n_findings, limit) : verdict->n_findings;
        report->findings_total = verdict->findings_total;
        report->truncated = (int64_t)report->n_findings < verdict->findings_total;
        for (size_t i = 0; i < verdict->n_notes; i++)
            if (!advises_attaching(verdict->notes[i]))
                HUNT_ADD(hunt, report, notes, verdict->notes[i]);
    }
    add_allocations(hunt, report);
    if (ran_out_too_soon(record))
        HUNT_ADD(hunt, report, notes,
                 "The hunt samples no more. To give it more time, start one with a longer --for.");
    if (record->hunt->state == HUNT_STATE(ENDED) && record->hunt->processes_to_put_back)
        HUNT_ADD(hunt, report, notes, describe_debt(hunt));
    return hunt->lacks_memory ? NULL : report;
}

Lh__Event *report_event(struct hunt *hunt, const Lh__HuntReport *report)
{
    const Lh__Hunt *shown = report->hunt;
    Lh__Event *event = hunt_new(hunt, &lh__event__descriptor);
    if (!event)
        return NULL;
    event->key = hunt_text(hunt, "hunt/%s/ended", shown->id);
    event->kind = LH__EVENT__KIND__HUNT_ENDED;
    event->time_unix_ms = shown->ended_unix_ms;
    event->service = shown->service;
    event->subject = shown->id;
    event->title = hunt_text(hunt, "Hunt %s%s%s: %s", shown->id, shown->service ? " of " : "",
                             shown->service ? shown->service : "", shown->summary);
    event->next = hunt_text(hunt, "leakhound hunt report %s", shown->id);
    for (size_t i = 0; i < report->n_findings && i < MOST_LEAKS_TOLD; i++) {
        const Lh__Finding *finding = report->findings[i];
        if (finding->verdict == LH__VERDICT__LEAK)
            HUNT_ADD(hunt, event, summary,
                     hunt_text(hunt, "Leak %s in %s: %s/h on %" PRId64 " of %" PRId64 " node%s.",
                               finding->id, verdict_name(hunt, finding),
                               lh_format_size_change(finding->fleet_bytes_per_hour).text,
                               finding->nodes_growing, finding->nodes_total,
                               lh_plural((uint64_t)finding->nodes_total)));
    }
    HUNT_ADD(hunt, event, summary,
             hunt_text(hunt,
                       "Nodes: %" PRId64 " sampled, %" PRId64 " refused, %" PRId64 " missing.",
                       shown->nodes_sampled, shown->nodes_refused, shown->nodes_missing));
    if (shown->processes_to_put_back)
        HUNT_ADD(hunt, event, summary, describe_debt(hunt));
    return hunt->lacks_memory ? NULL : event;
}
