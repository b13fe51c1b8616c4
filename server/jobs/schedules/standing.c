#include "server/jobs/schedules/standing.h"

#include "base/text.h"
#include "base/units.h"

#define STATUS(name) LH__REPORTED_LEAK__STATUS__##name
#define STATE(name) LH__FINDING__STATE__##name

// A leak that goes on would leave none of so many expected samples once in 20,000 times.
enum { SAMPLES_TO_MISS = 10 };

static bool is_listed(const char *name, char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (lh_text_equal(names[i], name))
            return true;
    return false;
}

static bool share_a_site(const Lh__Finding *a, const Lh__Finding *b)
{
    if (a->blame >= a->n_frames || b->blame >= b->n_frames)
        return false;
    const Lh__Frame *first = a->frames[a->blame], *second = b->frames[b->blame];
    return a->kind == b->kind && lh_text_equal(a->service, b->service) && first->function &&
           lh_text_equal(first->function, second->function) &&
           lh_text_equal(first->file, second->file) && first->line == second->line;
}

/// By its id; or by its site, since a release that changes the callers may give it another id.
static Lh__Finding *find_growing(const Lh__LeaksReply *leaks, const Lh__Finding *wanted)
{
    Lh__Finding *found = NULL;
    for (size_t i = 0; i < leaks->n_findings; i++) {
        Lh__Finding *finding = leaks->findings[i];
        bool is_same = lh_text_equal(finding->id, wanted->id);
        if (finding->verdict == LH__VERDICT__LEVEL || !(is_same || share_a_site(finding, wanted)))
            continue;
        if (!found || finding->verdict < found->verdict ||
            (is_same && finding->verdict == found->verdict))
            found = finding;
    }
    return found;
}

static Lh__ReportedLeak *find_reported(const Lh__ScheduleReport *report, const char *id)
{
    for (size_t i = 0; i < report->n_leaks; i++)
        if (lh_text_equal(report->leaks[i]->finding->id, id))
            return report->leaks[i];
    return NULL;
}

static Lh__Finding *find_tracked(const struct standing_facts *facts, const char *id)
{
    for (size_t i = 0; i < facts->tracked->n_findings; i++)
        if (lh_text_equal(facts->tracked->findings[i]->finding->id, id))
            return facts->tracked->findings[i]->finding;
    return NULL;
}

static bool is_in_state(const Lh__Finding *finding, Lh__Finding__State state)
{
    return finding && finding->has_state && finding->state == state;
}

/// How well this run saw the place of one leak.
struct view {
    size_t seen, seen_where_it_was;
    const char *unseen_node; // one where it was
    int64_t longest_watched_ms;
    const char *clear_version; // set if every version seen is known to be free of it
};

static struct view view_of(const struct standing_facts *facts, const Lh__ScheduleReport *report,
                           const Lh__Finding *then, const Lh__Finding *now)
{
    struct view view = {0};
    bool all_are_clear = now != NULL;
    for (size_t i = 0; i < facts->witness_count; i++) {
        const struct witness *witness = &facts->witnesses[i];
        if (!lh_text_equal(witness->service, then->service) ||
            witness->is_of_types != (then->kind == LH__KIND__MANAGED))
            continue;
        bool had_it =
            !then->n_nodes_with || is_listed(witness->node, then->nodes_with, then->n_nodes_with);
        if (!witness->is_seen) {
            view.unseen_node = had_it ? witness->node : view.unseen_node;
            continue;
        }
        view.seen++;
        view.seen_where_it_was += had_it;
        if (had_it)
            view.longest_watched_ms = LH_MAX(view.longest_watched_ms, witness->watched_ms);
        all_are_clear = all_are_clear && witness->version &&
                        is_listed(witness->version, now->versions_without, now->n_versions_without);
        view.clear_version = all_are_clear ? witness->version : NULL;
    }
    for (size_t i = 0; i < report->n_missing_nodes; i++)
        if (is_listed(report->missing_nodes[i]->node, then->nodes_with, then->n_nodes_with))
            view.unseen_node = report->missing_nodes[i]->node;
    return view;
}

#define CONCLUDE(new_status, ...)                                                                  \
    (leak->status = STATUS(new_status),                                                            \
     (leak->remark = lh_arena_printf(arena, __VA_ARGS__)) ? NULL : lh_error_no_memory())

/// For one that is no longer judged a leak. `suspect` is what is left of it, or NULL.
static struct lh_error *judge_absence(struct lh_arena *arena, const struct standing_facts *facts,
                                      const Lh__ScheduleReport *report, const Lh__Finding *suspect,
                                      Lh__ReportedLeak *leak)
{
    const Lh__Finding *then = leak->finding;
    struct view view = view_of(facts, report, then, suspect);
    if (view.clear_version)
        return CONCLUDE(FIXED, "Version %s is free of it.", view.clear_version);
    if (view.unseen_node)
        return CONCLUDE(UNCONFIRMED, "It was on %s, which this run could not watch.",
                        view.unseen_node);
    if (!view.seen_where_it_was)
        return CONCLUDE(UNCONFIRMED, "The service was not watched where it leaked.");
    struct second_look look = {0};
    LH_TRY(facts->look_again(facts->context, then->service, &look));
    if (find_growing(look.leaks, then)) {
        leak->last_confirmed_unix_ms = report->time_unix_ms;
        return CONCLUDE(CONTINUING, "It still grows, though less clearly.");
    }
    double node_bytes_per_ms =
        (double)then->fleet_bytes_per_hour / (double)LH_MAX(then->nodes_growing, 1) / LH_HOUR_MS;
    double expected_bytes = node_bytes_per_ms * (double)view.longest_watched_ms;
    double sample_bytes = (double)LH_MAX(look.sample_bytes, then->block_bytes);
    if (!look.leaks->processes || look.leaks->has_ask_again_seconds ||
        expected_bytes < SAMPLES_TO_MISS * sample_bytes)
        return CONCLUDE(UNCONFIRMED,
                        "The running processes have not been watched for long enough.");
    return CONCLUDE(FIXED, "The running processes no longer grow here.");
}

/// For one that is judged a leak, perhaps only by snapshots from before this run.
static struct lh_error *judge_presence(struct lh_arena *arena, const struct standing_facts *facts,
                                       const Lh__ScheduleReport *report, Lh__ReportedLeak *leak)
{
    if (view_of(facts, report, leak->finding, NULL).seen_where_it_was) {
        leak->last_confirmed_unix_ms = report->time_unix_ms;
        return NULL;
    }
    if (leak->status != STATUS(NEW))
        return CONCLUDE(UNCONFIRMED, "The service was not watched where it leaked.");
    return CONCLUDE(NEW, "It shows in earlier snapshots; this run could not watch it.");
}

/// `newest` is the latest that is known of it.
static struct lh_error *add_leak(struct lh_arena *arena, Lh__ReportedLeak leak,
                                 const Lh__Finding *newest, Lh__ScheduleReport *report)
{
    if (leak.status != STATUS(FIXED) && is_in_state(newest, STATE(MUTED))) {
        leak.status = STATUS(MUTED);
        leak.remark = newest->state_note;
    }
    Lh__ReportedLeak *kept = lh_arena_copy(arena, &leak, sizeof leak);
    LH_TRY_ALLOC(kept && LH_PB_ADD(arena, report, leaks, kept));
    return NULL;
}

static struct lh_error *add_fixed(struct lh_arena *arena, Lh__ReportedLeak leak,
                                  Lh__Finding *tracked, Lh__ScheduleReport *report)
{
    leak.status = STATUS(FIXED);
    leak.finding = tracked;
    leak.remark = tracked->state_note;
    return add_leak(arena, leak, tracked, report);
}

static struct lh_error *carry_over(struct lh_arena *arena, const struct standing_facts *facts,
                                   const Lh__ReportedLeak *before, Lh__ScheduleReport *report)
{
    Lh__Finding *now = find_growing(facts->leaks, before->finding);
    if (find_reported(report, (now ? now : before->finding)->id))
        return NULL; // two have merged
    Lh__ReportedLeak leak = *before;
    leak.status = STATUS(CONTINUING);
    leak.remark = NULL;
    leak.has_previous_live_bytes = false;
    Lh__Finding *tracked = find_tracked(facts, (now ? now : before->finding)->id);
    if (is_in_state(tracked, STATE(FIXED)))
        return add_fixed(arena, leak, tracked, report);
    bool is_leak = now && now->verdict == LH__VERDICT__LEAK;
    if (is_leak) {
        leak.finding = now;
        LH_PB_SET(&leak, previous_live_bytes, before->finding->live_bytes);
        LH_TRY(judge_presence(arena, facts, report, &leak));
    } else {
        LH_TRY(judge_absence(arena, facts, report, now, &leak));
    }
    if (tracked && leak.status == STATUS(FIXED)) {
        leak.status = STATUS(UNCONFIRMED);
        leak.remark = "It seems to have stopped.";
    }
    if (tracked && tracked->state_note && !view_of(facts, report, leak.finding, NULL).unseen_node)
        leak.remark = tracked->state_note;
    const Lh__Finding *newest = tracked ? tracked : leak.finding;
    bool has_lapsed = leak.status == STATUS(UNCONFIRMED) && !is_leak &&
                      report->time_unix_ms - leak.last_confirmed_unix_ms > STANDING_PATIENCE_MS;
    if (!has_lapsed)
        return add_leak(arena, leak, now ? now : newest, report);
    LH_TRY_ALLOC(LH_PB_SAY(arena, report, notes,
                           "Leak %s is no longer followed: no run could confirm it for %s.",
                           leak.finding->id, lh_format_duration(STANDING_PATIENCE_MS).text));
    return NULL;
}

static Lh__ReportedLeak new_leak(Lh__Finding *finding, const Lh__ScheduleReport *report)
{
    Lh__ReportedLeak leak = LH__REPORTED_LEAK__INIT;
    leak.status = STATUS(NEW);
    leak.finding = finding;
    leak.first_reported_unix_ms = leak.last_confirmed_unix_ms = report->time_unix_ms;
    return leak;
}

static struct lh_error *add_growing(struct lh_arena *arena, const struct standing_facts *facts,
                                    Lh__Finding *finding, Lh__ScheduleReport *report)
{
    const Lh__Finding *tracked = find_tracked(facts, finding->id);
    const Lh__ReportedLeak *known = find_reported(report, finding->id);
    // The verdict's window holds a leak for a week after its fix.
    if (is_in_state(tracked, STATE(FIXED)) || (known && known->status == STATUS(FIXED)))
        return NULL;
    bool is_open = tracked && !is_in_state(tracked, STATE(LAPSED));
    if (!known && (finding->verdict == LH__VERDICT__LEAK || is_open)) {
        Lh__ReportedLeak leak = new_leak(finding, report);
        LH_TRY(judge_presence(arena, facts, report, &leak));
        LH_TRY(add_leak(arena, leak, finding, report));
    }
    LH_TRY_ALLOC(is_in_state(finding, STATE(MUTED)) || LH_PB_ADD(arena, report, findings, finding));
    return NULL;
}

/// Those that both opened and were fixed since the previous run.
static struct lh_error *add_short_lived(struct lh_arena *arena, const struct standing_facts *facts,
                                        Lh__ScheduleReport *report)
{
    for (size_t i = 0; facts->previous && i < facts->tracked->n_findings; i++) {
        const Lh__TrackedFinding *tracked = facts->tracked->findings[i];
        Lh__Finding *finding = tracked->finding;
        if (is_in_state(finding, STATE(FIXED)) && !tracked->mute &&
            tracked->last_seen_unix_ms > facts->previous->time_unix_ms &&
            !find_reported(facts->previous, finding->id) && !find_reported(report, finding->id))
            LH_TRY(add_fixed(arena, new_leak(finding, report), finding, report));
    }
    return NULL;
}

static int by_status_and_rate(const void *left, const void *right)
{
    const Lh__ReportedLeak *a = *(Lh__ReportedLeak *const *)left;
    const Lh__ReportedLeak *b = *(Lh__ReportedLeak *const *)right;
    int order = LH_COMPARE(a->status, b->status);
    if (!order)
        order = LH_COMPARE(b->finding->fleet_bytes_per_hour, a->finding->fleet_bytes_per_hour);
    return order ? order : strcmp(a->finding->id, b->finding->id);
}

struct lh_error *standing_judge(struct lh_arena *arena, const struct standing_facts *facts,
                                Lh__ScheduleReport *report)
{
    for (size_t i = 0; facts->previous && i < facts->previous->n_leaks; i++)
        if (facts->previous->leaks[i]->status != STATUS(FIXED))
            LH_TRY(carry_over(arena, facts, facts->previous->leaks[i], report));
    for (size_t i = 0; i < facts->leaks->n_findings; i++)
        if (facts->leaks->findings[i]->verdict != LH__VERDICT__LEVEL)
            LH_TRY(add_growing(arena, facts, facts->leaks->findings[i], report));
    LH_TRY(add_short_lived(arena, facts, report));
    lh_sort(report->leaks, report->n_leaks, sizeof *report->leaks, by_status_and_rate);
    return NULL;
}
