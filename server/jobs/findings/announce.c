#include "server/jobs/findings/announce.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"

#define KIND(name) LH__EVENT__KIND__FINDING_##name

enum { MOST_NAME_BYTES = 120, FURTHEST_LIMIT_SECONDS = 1000 * 24 * 3600 };

static bool choose_kind(Lh__StoredFinding *stored, Lh__Event__Kind *kind)
{
    bool fires = lifecycle_is_live(stored) && !stored->shown->mute;
    bool is_fatal = fires && stored->shown->soon_fatal;
    if (fires && !stored->is_firing) {
        *kind = stored->events ? KIND(REOPENED) : KIND(NEW);
        stored->is_firing = true;
    } else if (!fires && stored->is_firing) {
        *kind = stored->stage == LH__STORED_FINDING__STAGE__FIXED    ? KIND(FIXED)
                : stored->stage == LH__STORED_FINDING__STAGE__LAPSED ? KIND(LAPSED)
                                                                     : KIND(MUTED);
        stored->is_firing = stored->is_firing_fatal = false;
    } else if (is_fatal != (bool)stored->is_firing_fatal) {
        *kind = is_fatal ? KIND(SOON_FATAL) : KIND(EASED);
        stored->is_firing_fatal = is_fatal;
    } else {
        return false;
    }
    return true;
}

static const char *name_of(struct lh_arena *arena, const Lh__Finding *finding)
{
    if (finding->blame >= finding->n_frames)
        return "an unknown stack";
    const Lh__Frame *frame = finding->frames[finding->blame];
    if (frame->function)
        return lh_text_clean_copy(arena, frame->function, MOST_NAME_BYTES);
    return lh_arena_printf(arena, "%s+%s", frame->module ? frame->module : "?",
                           frame->offset ? frame->offset : "?");
}

static char *title_of(struct lh_arena *arena, Lh__Event__Kind kind, const Lh__Finding *finding,
                      const char *name)
{
    const char *service = finding->service;
    switch (kind) {
    case KIND(NEW):
        return lh_arena_printf(arena, "New leak in %s: %s", service, name);
    case KIND(REOPENED):
        return lh_arena_printf(arena, "Leak in %s is open again: %s", service, name);
    case KIND(SOON_FATAL):
        // A mute may end while the time left is unknown, before the finding has eased.
        if (!finding->has_seconds_to_limit)
            return lh_arena_printf(arena, "Leak in %s was last seen near the memory limit: %s",
                                   service, name);
        return lh_arena_printf(arena, "Leak in %s reaches the memory limit in %s: %s", service,
                               lh_format_duration(finding->seconds_to_limit * LH_SECOND_MS).text,
                               name);
    case KIND(EASED):
        return lh_arena_printf(arena, "Leak in %s is no longer near the limit: %s", service, name);
    case KIND(FIXED):
        if (finding->fixed_version)
            return lh_arena_printf(arena, "Leak in %s is fixed in version %s: %s", service,
                                   finding->fixed_version, name);
        return lh_arena_printf(arena, "Leak in %s has stopped: %s", service, name);
    case KIND(MUTED):
        return lh_arena_printf(arena, "Leak in %s is muted: %s", service, name);
    default:
        return lh_arena_printf(arena, "Leak in %s is out of sight: %s", service, name);
    }
}

#define SAY(...) LH_TRY_ALLOC(LH_PB_SAY(arena, event, summary, __VA_ARGS__))

static struct lh_error *say_growth(struct lh_arena *arena, Lh__Event *event)
{
    const Lh__Finding *finding = event->finding;
    SAY("It grows by %s an hour in all, on %s of %s node%s%s%s.",
        lh_format_size(finding->fleet_bytes_per_hour).text,
        lh_format_count(finding->nodes_growing).text, lh_format_count(finding->nodes_total).text,
        lh_plural((uint64_t)finding->nodes_total), finding->since_version ? ", since version " : "",
        finding->since_version ? finding->since_version : "");
    if (finding->has_seconds_to_limit && finding->seconds_to_limit < FURTHEST_LIMIT_SECONDS)
        SAY("The memory limit is %s away%s%s.",
            lh_format_duration(finding->seconds_to_limit * LH_SECOND_MS).text,
            finding->limit_node ? " on " : "", finding->limit_node ? finding->limit_node : "");
    return NULL;
}

static struct lh_error *summarize(struct lh_arena *arena, const Lh__StoredFinding *stored,
                                  Lh__Event *event)
{
    const Lh__Finding *finding = event->finding;
    if (event->kind == KIND(REOPENED) && stored->n_changes)
        SAY("%s", stored->changes[stored->n_changes - 1]->what);
    const Lh__Frame *frame =
        finding->blame < finding->n_frames ? finding->frames[finding->blame] : NULL;
    if (frame && frame->file && frame->has_line)
        SAY("The line is %s:%" PRIu32 ".", lh_base_name(frame->file), frame->line);
    if (stored->is_firing)
        LH_TRY(say_growth(arena, event));
    if (finding->state_note)
        SAY("%s", finding->state_note);
    return NULL;
}

struct lh_error *announce_next(struct lh_arena *arena, Lh__StoredFinding *stored,
                               int64_t now_unix_ms, Lh__Event **next)
{
    Lh__Event__Kind kind;
    *next = NULL;
    if (!choose_kind(stored, &kind))
        return NULL;
    Lh__Finding *finding = stored->shown->finding;
    Lh__Event *event = *next = lh_pb_new(arena, &lh__event__descriptor);
    const char *name = name_of(arena, finding);
    LH_TRY_ALLOC(event && name);
    event->kind = kind;
    event->time_unix_ms = now_unix_ms;
    event->service = finding->service;
    event->subject = finding->id;
    event->finding = finding;
    // With the time, since an id that was forgotten may be tracked anew.
    event->key = lh_arena_printf(arena, "finding/%s/%" PRId64 "/%" PRIu32, finding->id,
                                 stored->shown->opened_unix_ms, ++stored->events);
    event->title = title_of(arena, kind, finding, name);
    event->next = lh_arena_printf(arena, "leakhound %s %s",
                                  stored->is_firing ? "show" : "findings history", finding->id);
    LH_TRY_ALLOC(event->key && event->title && event->next);
    return summarize(arena, stored, event);
}
