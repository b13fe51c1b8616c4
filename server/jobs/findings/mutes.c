#include "server/jobs/findings/mutes.h"

#include <fnmatch.h>
#include <stdio.h>

#include "base/calendar.h"
#include "base/text.h"
#include "server/analysis/frames.h"

/// A name matches itself, even one such as "operator[]" that is not a pattern for itself.
static bool matches(const char *pattern, const char *text)
{
    return text && (strcmp(pattern, text) == 0 || fnmatch(pattern, text, 0) == 0);
}

static bool matches_without_parameters(const char *pattern, const char *function)
{
    char name[1024];
    if (!function)
        return false;
    snprintf(name, sizeof name, "%.*s", (int)function_len_without_parameters(function), function);
    return matches(pattern, name);
}

static bool frame_matches(const char *pattern, const Lh__Frame *frame)
{
    return matches(pattern, frame->function) ||
           matches_without_parameters(pattern, frame->function) ||
           matches(pattern, frame->module) || matches(pattern, frame->file) ||
           (frame->file && matches(pattern, lh_base_name(frame->file)));
}

bool mute_covers(const Lh__Mute *mute, const Lh__Finding *finding)
{
    if (!mute->frame)
        return lh_text_equal(mute->finding_id, finding->id);
    if (mute->service && !lh_text_equal(mute->service, finding->service))
        return false;
    for (size_t i = 0; i < finding->n_frames; i++)
        if (frame_matches(mute->frame, finding->frames[i]))
            return true;
    return false;
}

Lh__Mute *mutes_find(Lh__Mute *const *mutes, size_t count, const Lh__Finding *finding,
                     int64_t now_unix_ms)
{
    Lh__Mute *longest = NULL;
    for (size_t i = 0; i < count; i++)
        if (mutes[i]->until_unix_ms > (longest ? longest->until_unix_ms : now_unix_ms) &&
            mute_covers(mutes[i], finding))
            longest = mutes[i];
    return longest;
}

bool mutes_are_same(const Lh__Mute *a, const Lh__Mute *b)
{
    if (!a || !b)
        return a == b;
    return a->since_unix_ms == b->since_unix_ms && a->until_unix_ms == b->until_unix_ms &&
           lh_text_equal(a->frame, b->frame) && lh_text_equal(a->reason, b->reason);
}

char *mute_describe(struct lh_arena *arena, const Lh__Mute *mute)
{
    return lh_arena_printf(arena, "Muted by %s until %s%s%s: \"%s\".", mute->user,
                           lh_format_rfc3339(mute->until_unix_ms / 1000 * 1000).text,
                           mute->frame ? ", with all in " : "", mute->frame ? mute->frame : "",
                           mute->reason);
}
