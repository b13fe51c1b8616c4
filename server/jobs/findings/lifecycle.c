#include "server/jobs/findings/lifecycle.h"

#include "base/text.h"
#include "base/units.h"
#include "server/jobs/findings/mutes.h"

#define STAGE(name) LH__STORED_FINDING__STAGE__##name
#define STATE(name) LH__FINDING__STATE__##name

enum { LEAST_JUDGEMENTS = 3, LEAST_FATAL_JUDGEMENTS = 2, MOST_CHANGES = 50 };

#define LONGEST_PROBATION_MS LH_HOUR_MS
#define SAME_RELEASE_QUIET_MS LH_DAY_MS // a leak may follow the day's traffic
#define EASED_SECONDS (2 * SOON_FATAL_SECONDS)
#define EASING_MS LH_HOUR_MS
#define KEPT_MS (90 * LH_DAY_MS)

static void streak_add(Lh__Streak *streak, int64_t unix_ms)
{
    if (!streak->count++)
        streak->since_unix_ms = unix_ms;
}

static bool streak_lasts(const Lh__Streak *streak, uint32_t count, int64_t duration_ms,
                         int64_t unix_ms)
{
    return streak->count >= count && unix_ms - streak->since_unix_ms >= duration_ms;
}

static Lh__Finding__State state_of(const Lh__StoredFinding *stored)
{
    if (stored->stage == STAGE(FIXED))
        return STATE(FIXED);
    if (stored->stage == STAGE(LAPSED))
        return STATE(LAPSED);
    if (stored->shown->mute)
        return STATE(MUTED);
    if (stored->shown->acknowledged_by)
        return STATE(ACKNOWLEDGED);
    return stored->stage == STAGE(REOPENED) ? STATE(REOPENED) : STATE(OPEN);
}

/// `what` is NULL if there was no memory for it. The first change is always kept.
static struct lh_error *record(struct lh_arena *arena, Lh__StoredFinding *stored, const char *what,
                               const char *user, int64_t now_unix_ms)
{
    Lh__FindingChange *change = lh_pb_new(arena, &lh__finding_change__descriptor);
    Lh__FindingChange **changes = LH_NEW(arena, Lh__FindingChange *, stored->n_changes + 1);
    LH_TRY_ALLOC(what && change && changes);
    change->time_unix_ms = stored->shown->changed_unix_ms = now_unix_ms;
    change->state = state_of(stored);
    change->what = (char *)what;
    change->user = (char *)user;
    bool is_full = stored->n_changes >= MOST_CHANGES;
    size_t count = 0;
    for (size_t i = 0; i < stored->n_changes; i++)
        if (!is_full || i != 1)
            changes[count++] = stored->changes[i];
    changes[count++] = change;
    stored->changes_dropped |= is_full;
    stored->changes = changes;
    stored->n_changes = count;
    return NULL;
}

static void enter(Lh__StoredFinding *stored, Lh__StoredFinding__Stage stage)
{
    stored->stage = stage;
    lh__streak__init(stored->leaking);
    lh__streak__init(stored->clear);
    lh__streak__init(stored->turning);
    stored->known = stored->fixed_release = NULL;
    stored->shown->finding->fixed_version = stored->shown->acknowledged_by = NULL;
    stored->shown->soon_fatal = false;
    stored->shown->times_reopened += stage == STAGE(REOPENED);
}

/// A copy, as the observation's is shared, and without the longest of its lists.
static void take_finding(Lh__StoredFinding *stored, const struct observation *seen)
{
    *stored->shown->finding = *seen->finding;
    stored->shown->finding->n_nodes_without = 0;
    stored->profile = seen->profile;
}

struct lh_error *lifecycle_begin(struct lh_arena *arena, const struct observation *seen,
                                 int64_t now_unix_ms, Lh__StoredFinding **begun)
{
    Lh__StoredFinding *stored = *begun = lh_pb_new(arena, &lh__stored_finding__descriptor);
    LH_TRY_ALLOC(stored && (stored->shown = lh_pb_new(arena, &lh__tracked_finding__descriptor)) &&
                 (stored->shown->finding = lh_pb_new(arena, &lh__finding__descriptor)) &&
                 (stored->leaking = lh_pb_new(arena, &lh__streak__descriptor)) &&
                 (stored->clear = lh_pb_new(arena, &lh__streak__descriptor)) &&
                 (stored->turning = lh_pb_new(arena, &lh__streak__descriptor)));
    take_finding(stored, seen);
    stored->shown->last_seen_unix_ms = now_unix_ms;
    return NULL;
}

/// Verdicts on much the same snapshots are much the same, so they must span a good part of the
/// time that the proof took. But there is no waiting for a limit that is near.
static int64_t probation_ms(const struct observation *seen)
{
    int64_t duration_ms = LH_MIN(seen->profile->proof_ms / 4, LONGEST_PROBATION_MS);
    if (!seen->finding->has_seconds_to_limit || seen->finding->seconds_to_limit > EASED_SECONDS)
        return duration_ms;
    return LH_MIN(duration_ms, seen->finding->seconds_to_limit * LH_SECOND_MS / 4);
}

/// Whether the leak has now lasted long enough to be told.
static bool persists(Lh__StoredFinding *stored, const struct observation *seen, Lh__Verdict verdict,
                     bool is_new)
{
    Lh__Streak *streak = stored->leaking;
    if (verdict == LH__VERDICT__LEVEL ||
        (verdict == LH__VERDICT__SUSPECT && is_new && ++streak->doubts > streak->count))
        lh__streak__init(streak);
    if (verdict != LH__VERDICT__LEAK)
        return false;
    if (is_new)
        streak_add(streak, seen->until_unix_ms);
    // After a hunt no more will come, and its last verdict is one look, not the best of many.
    // The same goes for an import.
    return seen->recovery.sight == SIGHT_UNSAMPLED || seen->is_imported ||
           streak_lasts(streak, LEAST_JUDGEMENTS, probation_ms(seen), seen->until_unix_ms);
}

static struct lh_error *open_if_it_persists(struct lh_arena *arena, Lh__StoredFinding *stored,
                                            const struct observation *seen, bool is_new,
                                            int64_t now_unix_ms)
{
    bool is_first = lifecycle_is_candidate(stored);
    // The window still holds the leak that ended, so only what runs now can bring it back.
    Lh__Verdict verdict = is_first ? seen->verdict : seen->running_verdict;
    if (is_first && is_new && verdict == LH__VERDICT__LEAK) {
        take_finding(stored, seen);
        stored->shown->last_seen_unix_ms = now_unix_ms;
    }
    if (!persists(stored, seen, verdict, is_new))
        return NULL;
    enter(stored, is_first ? STAGE(OPEN) : STAGE(REOPENED));
    take_finding(stored, seen);
    stored->shown->last_seen_unix_ms = now_unix_ms;
    if (is_first)
        stored->shown->opened_unix_ms = now_unix_ms;
    return record(arena, stored, is_first ? "It was found to leak." : "It leaks again.", NULL,
                  now_unix_ms);
}

/// What is known of a live finding; "" if it plainly goes on, and NULL if there is no memory.
static const char *describe(struct lh_arena *arena, const struct observation *seen)
{
    const struct recovery *recovery = &seen->recovery;
    switch (recovery->sight) {
    case SIGHT_GONE:
        return "No process that had it is running, so whether it is fixed is not known.";
    case SIGHT_AWAY:
        return lh_arena_printf(arena, "Node %s is not connected, so it may still leak there.",
                               recovery->node);
    case SIGHT_UNSAMPLED:
        return "Sampling is off in processes that had it, so it may still leak there.";
    case SIGHT_CLEAR:
        if (seen->running_verdict != LH__VERDICT__LEVEL)
            return "It has slowed, but still grows.";
        return recovery->has_old_release
                   ? "It has stopped with no new version, and counts as fixed after a day of that."
                   : "It seems to have stopped.";
    case SIGHT_TOO_EARLY:
        if (!recovery->has_old_release && recovery->version)
            return lh_arena_printf(arena, "It is too early to tell whether version %s has it.",
                                   recovery->version);
        if (!recovery->has_old_release || seen->verdict != LH__VERDICT__LEAK)
            return "It is too early to tell whether the running processes have it.";
        break;
    case SIGHT_GROWING:
        break;
    }
    if (seen->merged_into)
        return lh_arena_printf(arena, "At present it is counted in finding %s.", seen->merged_into);
    return "";
}

static struct lh_error *watch_limit(struct lh_arena *arena, Lh__StoredFinding *stored,
                                    const struct observation *seen, bool is_new,
                                    int64_t now_unix_ms)
{
    Lh__TrackedFinding *shown = stored->shown;
    const Lh__Finding *finding = shown->finding;
    int64_t seconds = finding->has_seconds_to_limit ? finding->seconds_to_limit : INT64_MAX;
    bool is_near = seen->verdict == LH__VERDICT__LEAK && seconds < SOON_FATAL_SECONDS;
    if (shown->soon_fatal ? seconds <= EASED_SECONDS : !is_near) {
        lh__streak__init(stored->turning);
        return NULL;
    }
    // Time eases it even with no new snapshot, as when the service is gone.
    if (is_new || shown->soon_fatal)
        streak_add(stored->turning, now_unix_ms);
    bool is_last_word = !shown->soon_fatal && seen->recovery.sight == SIGHT_UNSAMPLED;
    if (!is_last_word && !streak_lasts(stored->turning, LEAST_FATAL_JUDGEMENTS,
                                       shown->soon_fatal ? EASING_MS : 0, now_unix_ms))
        return NULL;
    lh__streak__init(stored->turning);
    shown->soon_fatal = !shown->soon_fatal;
    return record(arena, stored,
                  shown->soon_fatal
                      ? lh_arena_printf(arena, "The memory limit is %s away.",
                                        lh_format_duration(seconds * LH_SECOND_MS).text)
                      : "The memory limit is no longer near.",
                  NULL, now_unix_ms);
}

static bool has_stopped(Lh__StoredFinding *stored, const struct observation *seen, bool is_new)
{
    enum leak_sight sight = seen->recovery.sight;
    bool is_clear = sight == SIGHT_CLEAR && seen->running_verdict == LH__VERDICT__LEVEL;
    // A restart or a dropped connection takes nothing from the quiet before it.
    if (!is_clear && sight != SIGHT_TOO_EARLY && sight != SIGHT_AWAY)
        lh__streak__init(stored->clear);
    if (is_clear && is_new)
        streak_add(stored->clear, seen->until_unix_ms);
    // An import brings a single judgement, however long a time its files cover.
    return is_clear && streak_lasts(stored->clear, seen->is_imported ? 1 : LEAST_JUDGEMENTS,
                                    seen->recovery.has_old_release ? SAME_RELEASE_QUIET_MS : 0,
                                    seen->until_unix_ms);
}

static struct lh_error *fix(struct lh_arena *arena, Lh__StoredFinding *stored,
                            const struct recovery *recovery, int64_t now_unix_ms)
{
    enter(stored, STAGE(FIXED));
    Lh__Finding *finding = stored->shown->finding;
    finding->has_seconds_to_limit = false;
    finding->limit_node = NULL;
    stored->known = "It stopped with no new version.";
    if (!recovery->has_old_release) {
        stored->fixed_release = (char *)recovery->release;
        finding->fixed_version = (char *)recovery->version;
        stored->known = recovery->version
                            ? lh_arena_printf(arena, "It stopped in version %s.", recovery->version)
                            : "It stopped in a new build.";
    }
    return record(arena, stored, stored->known, NULL, now_unix_ms);
}

static struct lh_error *follow(struct lh_arena *arena, Lh__StoredFinding *stored,
                               const struct observation *seen, bool is_new, int64_t now_unix_ms)
{
    if (has_stopped(stored, seen, is_new))
        return fix(arena, stored, &seen->recovery, now_unix_ms);
    enum leak_sight sight = seen->recovery.sight;
    bool is_leak = seen->verdict == LH__VERDICT__LEAK;
    // While a new release is on trial, the verdict is the old one's, and its figures mean little.
    bool is_on_trial =
        sight == SIGHT_CLEAR ||
        (sight == SIGHT_TOO_EARLY && seen->recovery.release && !seen->recovery.has_old_release);
    if (is_new && is_leak && !is_on_trial)
        take_finding(stored, seen);
    if (is_new && ((is_leak && !is_on_trial) || sight == SIGHT_GROWING))
        stored->shown->last_seen_unix_ms = now_unix_ms;
    Lh__Finding *finding = stored->shown->finding;
    if (!seen->finding || is_on_trial || sight == SIGHT_GONE) {
        finding->has_seconds_to_limit = false;
        finding->limit_node = NULL;
    } else if (seen->finding->has_seconds_to_limit) {
        LH_PB_SET(finding, seconds_to_limit, seen->finding->seconds_to_limit);
        finding->limit_node = seen->finding->limit_node;
    }
    stored->shown->merged_into = (char *)seen->merged_into;
    const char *known = describe(arena, seen);
    LH_TRY_ALLOC(known);
    stored->known = *known ? (char *)known : NULL;
    return watch_limit(arena, stored, seen, is_new, now_unix_ms);
}

struct lh_error *lifecycle_observe(struct lh_arena *arena, Lh__StoredFinding *stored,
                                   const struct observation *seen, int64_t now_unix_ms)
{
    // Not "later": the node whose clock ran ahead may have left the window.
    bool is_new = seen->until_unix_ms != stored->judged_until_unix_ms;
    stored->judged_until_unix_ms = seen->until_unix_ms;
    if (seen->renamed) {
        stored->shown->finding->frames = seen->renamed->frames;
        stored->shown->finding->n_frames = seen->renamed->n_frames;
        stored->shown->finding->blame = seen->renamed->blame;
    }
    if (!lifecycle_is_live(stored))
        LH_TRY(open_if_it_persists(arena, stored, seen, is_new, now_unix_ms));
    if (lifecycle_is_live(stored))
        return follow(arena, stored, seen, is_new, now_unix_ms);
    if (stored->stage == STAGE(LAPSED) && has_stopped(stored, seen, is_new))
        return fix(arena, stored, &seen->recovery, now_unix_ms);
    return NULL;
}

struct lh_error *lifecycle_acknowledge(struct lh_arena *arena, Lh__StoredFinding *stored,
                                       const char *user, int64_t now_unix_ms)
{
    if (!lifecycle_is_live(stored))
        return lh_error_new(LH_USAGE,
                            "finding %1$s is %2$s, so there is nothing to acknowledge; "
                            "'leakhound findings reopen %1$s' opens it again",
                            stored->shown->finding->id,
                            stored->stage == STAGE(FIXED) ? "fixed" : "lapsed");
    if (lh_text_equal(stored->shown->acknowledged_by, user))
        return NULL;
    stored->shown->acknowledged_by = (char *)user;
    return record(arena, stored, lh_arena_printf(arena, "Acknowledged by %s.", user), user,
                  now_unix_ms);
}

struct lh_error *lifecycle_reopen(struct lh_arena *arena, Lh__StoredFinding *stored,
                                  const char *user, int64_t now_unix_ms)
{
    const char *id = stored->shown->finding->id;
    if (lifecycle_is_live(stored) && !stored->shown->acknowledged_by)
        return stored->shown->mute
                   ? lh_error_new(LH_USAGE,
                                  "finding %1$s is muted; 'leakhound findings unmute %1$s' ends "
                                  "that",
                                  id)
                   : lh_error_new(LH_USAGE, "finding %s is open already", id);
    if (lifecycle_is_live(stored)) {
        stored->shown->acknowledged_by = NULL;
    } else {
        // Or the very snapshots that closed it would close it again.
        LH_TRY(profile_add_release(arena, stored->profile, stored->fixed_release));
        enter(stored, STAGE(REOPENED));
        stored->shown->last_seen_unix_ms = now_unix_ms;
    }
    return record(arena, stored, lh_arena_printf(arena, "Reopened by %s.", user), user,
                  now_unix_ms);
}

static struct lh_error *apply_mute(struct lh_arena *arena, Lh__StoredFinding *stored,
                                   Lh__Mute *mute, const char *user, int64_t now_unix_ms)
{
    const Lh__Mute *before = stored->shown->mute;
    stored->shown->mute = mute;
    if (!lifecycle_is_live(stored) || mutes_are_same(before, mute))
        return NULL;
    if (mute)
        return record(arena, stored, mute_describe(arena, mute), mute->user, now_unix_ms);
    if (before->until_unix_ms <= now_unix_ms || !user)
        return record(arena, stored, "Its mute ran out.", NULL, now_unix_ms);
    return record(arena, stored, lh_arena_printf(arena, "Unmuted by %s.", user), user, now_unix_ms);
}

static struct lh_error *write_state(struct lh_arena *arena, Lh__StoredFinding *stored)
{
    Lh__TrackedFinding *shown = stored->shown;
    Lh__Finding *finding = shown->finding;
    LH_PB_SET(finding, state, state_of(stored));
    finding->state_note = stored->known;
    const char *by = "";
    if (finding->state == STATE(MUTED))
        by = mute_describe(arena, shown->mute);
    else if (finding->state == STATE(ACKNOWLEDGED))
        by = lh_arena_printf(arena, "Acknowledged by %s.", shown->acknowledged_by);
    LH_TRY_ALLOC(by);
    if (*by)
        LH_TRY_ALLOC(finding->state_note =
                         lh_arena_printf(arena, "%s%s%s", by, stored->known ? " " : "",
                                         stored->known ? stored->known : ""));
    return NULL;
}

struct lh_error *lifecycle_settle(struct lh_arena *arena, Lh__StoredFinding *stored, Lh__Mute *mute,
                                  const char *user, int64_t now_unix_ms)
{
    if (lifecycle_is_candidate(stored))
        return NULL;
    if (lifecycle_is_live(stored) && now_unix_ms - stored->shown->last_seen_unix_ms >= LAPSE_MS) {
        const char *known = stored->known ? stored->known : "It is not known to be fixed.";
        enter(stored, STAGE(LAPSED));
        stored->shown->finding->has_seconds_to_limit = false;
        stored->known = lh_arena_printf(arena, "It was not seen to grow for %s. %s",
                                        lh_format_duration(LAPSE_MS).text, known);
        LH_TRY(record(arena, stored, stored->known, NULL, now_unix_ms));
    }
    LH_TRY(apply_mute(arena, stored, mute, user, now_unix_ms));
    return write_state(arena, stored);
}

int64_t lifecycle_due_unix_ms(const Lh__StoredFinding *stored)
{
    const Lh__TrackedFinding *shown = stored->shown;
    int64_t due_unix_ms = shown->last_seen_unix_ms + LAPSE_MS;
    if (!lifecycle_is_live(stored) && !lifecycle_is_candidate(stored))
        due_unix_ms = shown->changed_unix_ms + KEPT_MS;
    return shown->mute ? LH_MIN(due_unix_ms, shown->mute->until_unix_ms) : due_unix_ms;
}

bool lifecycle_is_forgotten(const Lh__StoredFinding *stored, int64_t now_unix_ms)
{
    if (lifecycle_is_candidate(stored) && !stored->leaking->count)
        return true;
    return !lifecycle_is_live(stored) && !stored->is_firing &&
           lifecycle_due_unix_ms(stored) <= now_unix_ms;
}
