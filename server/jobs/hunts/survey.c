#include "server/jobs/hunts/survey.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"

#define CAUSE(name) LH__BYTES_BY_CAUSE__CAUSE__##name

enum {
    QUICK_SURVEYS = 9, // triage needs eight samples
    LONGEST_QUICK_GAP_MS = 15 * LH_SECOND_MS,
    MOST_NEXT_SERVICES = 3,
};

bool survey_is_huntable(const struct hunt *hunt, const Lh__ProcessTriage *process)
{
    if (process->has_ended_unix_ms || process->bytes_per_hour <= 0)
        return false;
    bool may_be_native = process->cause == CAUSE(HEAP) || process->cause == CAUSE(MMAP) ||
                         process->cause == CAUSE(THREADS) || process->cause == CAUSE(UNEXPLAINED);
    const Lh__Hunt *shown = hunt->record->hunt;
    if (!hunt_is_managed(shown))
        return may_be_native;
    // Without the runtime's counters managed growth looks native, so that still ranks nodes.
    return process->cause == CAUSE(MANAGED) || (may_be_native && shown->service);
}

void survey_point_to_managed(struct hunt *hunt, const struct hunt_survey *survey)
{
    bool is_dotnet = false, is_managed = false;
    for (size_t i = 0; i < survey->candidates.count; i++)
        is_dotnet |= survey->candidates.items[i].shown->runtime != NULL;
    for (size_t i = 0; i < survey->triage->n_processes; i++)
        is_managed |= survey->triage->processes[i]->cause == CAUSE(MANAGED);
    if (hunt_is_managed(hunt->record->hunt) || !(is_dotnet || is_managed))
        return;
    char *advice = hunt_text(hunt,
                             "%s, and this hunt sees only native memory. For its types, use "
                             "'leakhound hunt start --kind managed'.",
                             is_managed ? "Its managed heap grows" : "It runs on .NET");
    HUNT_ADD(hunt, hunt->record, choice, advice);
    (is_managed ? hunt_warn : hunt_log)(hunt, NULL, "%s", advice);
}

bool survey_may_wait(const struct hunt *hunt)
{
    const Lh__Hunt *shown = hunt->record->hunt;
    return hunt->record->surveys < QUICK_SURVEYS &&
           hunt->now_unix_ms - shown->started_unix_ms < hunt_duration_ms(shown) / 4;
}

void survey_again(struct hunt *hunt)
{
    Lh__HuntRecord *record = hunt->record;
    int64_t gap_ms = record->hunt->every_ms;
    if (survey_may_wait(hunt)) {
        gap_ms = LH_MIN(gap_ms, LONGEST_QUICK_GAP_MS);
        gap_ms = LH_MIN(gap_ms, hunt_duration_ms(record->hunt) / 4 / QUICK_SURVEYS);
    }
    record->wants_survey = true;
    record->next_survey_unix_ms = hunt->now_unix_ms + gap_ms;
}

void survey_explain(struct hunt *hunt, char *sentence)
{
    HUNT_ADD(hunt, hunt->record, choice, sentence);
    hunt_log(hunt, NULL, "%s", sentence);
}

struct service {
    const char *name;
    int64_t processes, bytes_per_hour, seconds_to_limit;
    bool is_steady; // in some process: a warm-up slows in all
};

typedef LH_VECTOR(struct service) services;

static void list_growing(struct hunt *hunt, const Lh__TriageReply *triage, services *list)
{
    for (size_t i = 0; i < triage->n_processes; i++) {
        const Lh__ProcessTriage *process = triage->processes[i];
        if (!process->service || !survey_is_huntable(hunt, process))
            continue;
        size_t at = 0;
        while (at < list->count && !lh_text_equal(list->items[at].name, process->service))
            at++;
        struct service first = {.name = process->service, .seconds_to_limit = INT64_MAX};
        if (at == list->count && !LH_PUSH(hunt->arena, list, first)) {
            hunt->lacks_memory = true;
            return;
        }
        struct service *service = &list->items[at];
        service->processes++;
        service->bytes_per_hour += LH_MIN(process->bytes_per_hour, INT64_MAX / 65536);
        service->is_steady |= !process->n_rises || !process->rises[0]->slowing;
        if (process->first_limit)
            service->seconds_to_limit =
                LH_MIN(service->seconds_to_limit, process->first_limit->seconds_to_limit);
    }
}

static int most_urgent_first(const void *left, const void *right)
{
    const struct service *a = left, *b = right;
    int order = LH_COMPARE(b->is_steady, a->is_steady);
    order = order ? order : LH_COMPARE(a->seconds_to_limit, b->seconds_to_limit);
    order = order ? order : LH_COMPARE(b->bytes_per_hour, a->bytes_per_hour);
    return order ? order : strcmp(a->name, b->name);
}

static const char *describe(struct hunt *hunt, const struct service *service)
{
    const char *outlook = service->is_steady ? "" : ", but ever more slowly";
    if (service->is_steady && service->seconds_to_limit < INT64_MAX / LH_SECOND_MS)
        outlook = hunt_text(hunt, ", and would hit a limit in %s",
                            lh_format_duration(service->seconds_to_limit * LH_SECOND_MS).text);
    return hunt_text(hunt, "%s/h in %" PRId64 " process%s%s",
                     lh_format_size(service->bytes_per_hour).text, service->processes,
                     service->processes == 1 ? "" : "es", outlook);
}

static void choose(struct hunt *hunt, services *growing)
{
    lh_sort(growing->items, growing->count, sizeof *growing->items, most_urgent_first);
    hunt->record->hunt->service = hunt_text(hunt, "%s", growing->items[0].name);
    hunt->record->next_survey_unix_ms = 0;
    survey_explain(hunt, hunt_text(hunt, "Chose %s: its counters grow by %s.",
                                   growing->items[0].name, describe(hunt, growing->items)));
    for (size_t i = 1; i < growing->count && i <= MOST_NEXT_SERVICES; i++) {
        HUNT_ADD(hunt, hunt->record, next_services, hunt_text(hunt, "%s", growing->items[i].name));
        survey_explain(hunt, hunt_text(hunt, "%s also grows, by %s.", growing->items[i].name,
                                       describe(hunt, &growing->items[i])));
    }
}

bool survey_move_on(struct hunt *hunt, const char *why)
{
    Lh__HuntRecord *record = hunt->record;
    if (!record->n_next_services || record->hunt->has_ending || record->had_last_round)
        return false;
    survey_explain(hunt, hunt_text(hunt, "Left %s for %s. %s", record->hunt->service,
                                   record->next_services[0], why));
    LH_PB_SET(record, is_moving_on, true);
    hunt_release_targets(hunt);
    return true;
}

void survey_take_up_next(struct hunt *hunt)
{
    Lh__HuntRecord *record = hunt->record;
    Lh__Hunt *shown = record->hunt;
    shown->service = record->next_services[0];
    hunt_remove((void *)record->next_services, &record->n_next_services, 0);
    shown->state = HUNT_STATE(CHOOSING);
    shown->nodes_total = shown->nodes_wanted = shown->leaks = shown->suspects = 0;
    record->n_targets = record->n_missing = 0;
    record->missing_unnamed = record->next_survey_unix_ms = record->streak_rounds = 0;
    record->verdict = NULL;
    record->allocations = NULL;
    record->recording_failure = NULL;
    record->is_moving_on = record->has_sampling_since_unix_ms = record->wants_verdict = false;
    record->wants_survey = true;
}

static void give_up(struct hunt *hunt, const Lh__TriageReply *triage, int64_t span_ms)
{
    const Lh__TriageTotals *totals = triage->process_totals;
    survey_explain(hunt,
                   hunt_text(hunt,
                             "In %s of counters, processes that are level: %" PRId64
                             "; too new to tell: %" PRId64 ".",
                             lh_format_duration(span_ms).text, totals->level, totals->unknown));
    // Triage lists what grows first.
    if (totals->growing && triage->n_processes && triage->processes[0]->service)
        survey_explain(
            hunt,
            hunt_text(hunt,
                      "%s grows, but its cause (%s) is not one that %s traces; see "
                      "'leakhound %s'.",
                      triage->processes[0]->service,
                      lh_pb_enum_name(&lh__bytes_by_cause__cause__descriptor,
                                      (int)triage->processes[0]->cause)
                          .text,
                      hunt_is_managed(hunt->record->hunt) ? "a managed hunt" : "sampling",
                      triage->processes[0]->cause == CAUSE(MANAGED) ? "hunt start --kind managed"
                                                                    : "triage"));
    hunt_begin_ending(hunt, HUNT_ENDING(NO_GROWTH),
                      "The counters point at no service, so nothing was touched; --service hunts "
                      "one regardless.");
}

void survey_choose_service(struct hunt *hunt, const Lh__TriageReply *triage)
{
    const Lh__Hunt *shown = hunt->record->hunt;
    services growing = {0};
    list_growing(hunt, triage, &growing);
    int64_t span_ms = triage->until_unix_ms - triage->since_unix_ms;
    bool is_early =
        (triage->process_totals->unknown || !triage->n_processes) && survey_may_wait(hunt);
    // Counters that span as long as the hunt would have are proof enough that nothing grows.
    bool has_seen_enough =
        span_ms >= hunt_duration_ms(shown) ||
        hunt->now_unix_ms - shown->started_unix_ms >= hunt_duration_ms(shown) / 2;
    if (is_early || (!growing.count && !has_seen_enough)) {
        if (hunt->record->surveys == 1)
            hunt_log(hunt, NULL, "Reading counters until a service is seen to grow.");
        survey_again(hunt);
    } else if (growing.count) {
        choose(hunt, &growing);
    } else {
        give_up(hunt, triage, span_ms);
    }
}
