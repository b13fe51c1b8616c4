#include "server/jobs/hunts/verdict.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/text.h"
#include "base/units.h"
#include "server/jobs/hunts/recordings.h"
#include "server/jobs/hunts/survey.h"

enum {
    FIRM_ROUNDS = 3,
    /// A contested verdict must last until the hunt is this many times as old as when it came.
    CONTESTED_PATIENCE = 3,
};

static bool is_leak(const Lh__Finding *finding)
{
    return finding->verdict == LH__VERDICT__LEAK;
}

static bool was_switched_on(const Lh__HuntTarget *target)
{
    return target->has_order_until_unix_ms && target->shown->previous_sample_bytes == 0;
}

/// After an attach, one of several leaks may yet prove a cache, and a suspect that outgrows the
/// leak may yet prove the real one, unless private bytes have left it no share of the growth.
static bool is_contested(const Lh__HuntRecord *record)
{
    const Lh__LeaksReply *verdict = record->verdict;
    bool has_rival = record->hunt->leaks > 1;
    for (size_t i = 1; i < verdict->n_findings; i++)
        has_rival |=
            verdict->findings[i]->verdict == LH__VERDICT__SUSPECT &&
            verdict->findings[i]->has_share_of_growth &&
            verdict->findings[i]->fleet_bytes_per_hour > verdict->findings[0]->fleet_bytes_per_hour;
    return has_rival && hunt_count_nodes(record, was_switched_on);
}

const char *verdict_name(struct hunt *hunt, const Lh__Finding *finding)
{
    if (finding->blame >= finding->n_frames)
        return finding->id;
    const Lh__Frame *frame = finding->frames[finding->blame];
    if (!frame->function)
        return frame->module && frame->offset
                   ? hunt_text(hunt, "%s+%s", frame->module, frame->offset)
                   : finding->id;
    if (!frame->file || !frame->has_line)
        return frame->function;
    return hunt_text(hunt, "%s (%s:%" PRIu32 ")", frame->function, lh_base_name(frame->file),
                     frame->line);
}

/// Returns a mark of which leaks there are, in whatever order.
static uint64_t count_findings(Lh__Hunt *shown, const Lh__LeaksReply *reply)
{
    uint64_t mark = 0;
    shown->leaks = shown->suspects = 0;
    for (size_t i = 0; i < reply->n_findings; i++) {
        const Lh__Finding *finding = reply->findings[i];
        shown->leaks += is_leak(finding);
        shown->suspects += finding->verdict == LH__VERDICT__SUSPECT;
        mark += is_leak(finding) ? lh_hash_text(0, finding->id) : 0;
    }
    return mark;
}

static bool is_too_early(const Lh__LeaksReply *reply)
{
    return reply->has_ask_again_seconds && !(reply->n_findings && is_leak(reply->findings[0]));
}

static bool says_the_same(const Lh__LeaksReply *a, const Lh__LeaksReply *b)
{
    if (is_too_early(a) || is_too_early(b))
        return is_too_early(a) && is_too_early(b);
    for (size_t i = 0;; i++) {
        bool a_grows = i < a->n_findings && a->findings[i]->verdict != LH__VERDICT__LEVEL;
        bool b_grows = i < b->n_findings && b->findings[i]->verdict != LH__VERDICT__LEVEL;
        if (!a_grows || !b_grows)
            return a_grows == b_grows;
        if (a->findings[i]->verdict != b->findings[i]->verdict ||
            !lh_text_equal(a->findings[i]->id, b->findings[i]->id))
            return false;
    }
}

static void log_round(struct hunt *hunt, const Lh__LeaksReply *reply)
{
    const Lh__Hunt *shown = hunt->record->hunt;
    const char *found = is_too_early(reply) ? "too early to tell" : "nothing grows so far";
    if ((shown->leaks || shown->suspects) && !is_too_early(reply))
        found =
            hunt_text(hunt, "%" PRId64 " leak%s, %" PRId64 " suspect%s; first %s, %s/h",
                      shown->leaks, lh_plural((uint64_t)shown->leaks), shown->suspects,
                      lh_plural((uint64_t)shown->suspects), verdict_name(hunt, reply->findings[0]),
                      lh_format_size_change(reply->findings[0]->fleet_bytes_per_hour).text);
    if (shown->has_ending)
        hunt_log(hunt, NULL, "Last verdict: %s.", found);
    else
        hunt_log(hunt, NULL, "Round %" PRId64 ": %s.", shown->rounds, found);
}

static bool is_watched_or_waiting(const Lh__HuntTarget *target)
{
    return target_is_watched(target) || target->shown->state == TARGET_STATE(CHOSEN);
}

static bool is_firm(const struct hunt *hunt)
{
    const Lh__HuntRecord *record = hunt->record;
    // By nodes, as recycled workers always leave some process waiting.
    bool has_all_nodes = hunt_count_nodes(record, target_is_watched) ==
                         hunt_count_nodes(record, is_watched_or_waiting);
    int64_t came_after_ms = record->streak_since_unix_ms - record->sampling_since_unix_ms;
    bool has_lasted =
        hunt->now_unix_ms - record->sampling_since_unix_ms >= CONTESTED_PATIENCE * came_after_ms;
    bool awaits_allocator = hunt_is_managed(record->hunt) && recordings_find_unseen(record);
    return record->streak_rounds >= (awaits_allocator ? 2 * FIRM_ROUNDS : FIRM_ROUNDS) &&
           has_all_nodes && (has_lasted || !is_contested(record));
}

/// A service in which nothing grows gets half of the time that was left, if another waits.
static void move_on_if_fruitless(struct hunt *hunt)
{
    const Lh__HuntRecord *record = hunt->record;
    int64_t spent_ms = hunt->now_unix_ms - record->sampling_since_unix_ms;
    if (!record->hunt->suspects && !is_too_early(record->verdict) &&
        spent_ms >= record->hunt->until_unix_ms - hunt->now_unix_ms)
        survey_move_on(hunt, hunt_text(hunt, "No %s of it grew in %s.",
                                       hunt_is_managed(record->hunt) ? "type" : "stack",
                                       lh_format_duration(spent_ms).text));
}

/// A process may have the probe too, whose findings must not end a hunt for types.
static void keep_types(Lh__LeaksReply *leaks)
{
    size_t kept = 0;
    for (size_t i = 0; i < leaks->n_findings; i++)
        if (leaks->findings[i]->kind == LH__KIND__MANAGED)
            leaks->findings[kept++] = leaks->findings[i];
    leaks->findings_total -= (int64_t)(leaks->n_findings - kept);
    leaks->n_findings = kept;
}

void verdict_take(struct hunt *hunt, Lh__LeaksReply *leaks)
{
    Lh__HuntRecord *record = hunt->record;
    if (hunt_is_managed(record->hunt))
        keep_types(leaks);
    bool is_news = !record->verdict || !says_the_same(record->verdict, leaks);
    record->verdict = leaks;
    uint64_t mark = count_findings(record->hunt, leaks);
    if (is_news)
        log_round(hunt, leaks);
    if (!record->hunt->leaks) {
        record->streak_rounds = 0;
        move_on_if_fruitless(hunt);
        return;
    }
    if (!record->streak_rounds || mark != record->streak_mark) {
        record->streak_mark = mark;
        record->streak_rounds = 0;
        record->streak_since_unix_ms = hunt->now_unix_ms;
    }
    record->streak_rounds++;
    if (!record->had_last_round && is_firm(hunt))
        hunt_begin_ending(
            hunt, HUNT_ENDING(FIRM),
            hunt_text(hunt, "The verdict was firm after %s.",
                      lh_format_duration(hunt->now_unix_ms - record->hunt->started_unix_ms).text));
}
