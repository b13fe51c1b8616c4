#include "server/api/gaps.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"

enum { MOST_GROUPS = 8 };

static bool share_a_reason(const Lh__Process *a, const Lh__Process *b)
{
    return a->gap == b->gap &&
           (a->gap == LH__GAP__LOST_SAMPLES || lh_text_equal(a->reason, b->reason));
}

struct lh_error *gaps_add(struct lh_arena *arena, const Lh__Process *process, gap_groups *groups)
{
    for (size_t i = 0; i < groups->count; i++) {
        if (share_a_reason(groups->items[i].example, process)) {
            groups->items[i].count++;
            return NULL;
        }
    }
    if (groups->count < MOST_GROUPS)
        LH_TRY_ALLOC(LH_PUSH(arena, groups, (struct gap_group){process, 1}));
    return NULL;
}

char *gaps_sentence(struct lh_arena *arena, struct gap_group group)
{
    const Lh__Process *example = group.example;
    const char *others = group.count == 1
                             ? ""
                             : lh_arena_printf(arena, ", like %s more,",
                                               lh_format_count((int64_t)group.count - 1).text);
    if (!others)
        return NULL;
    return lh_arena_printf(arena, "%s (pid %" PRId64 " on %s)%s is %s: %s", example->service,
                           example->pid, example->node, others,
                           example->coverage == LH__COVERAGE__NONE ? "not seen" : "not fully seen",
                           example->reason);
}

/// Analysis speaks for itself of lost samples and of a late start.
static bool needs_note(const struct stored_process *process, bool others_are_seen)
{
    const Lh__Process *shown = &process->shown;
    if (!shown->reason || shown->gap == LH__GAP__LOST_SAMPLES || shown->gap == LH__GAP__LATE_START)
        return false;
    return process->last_snapshot_unix_ms || !shown->has_ended_unix_ms || !others_are_seen;
}

struct lh_error *gaps_explain(struct lh_arena *arena, const stored_processes *chosen,
                              note_list *notes)
{
    bool some_are_seen = false;
    for (size_t i = 0; i < chosen->count; i++)
        some_are_seen |= chosen->items[i].last_snapshot_unix_ms != 0;
    gap_groups groups = {0};
    for (size_t i = 0; i < chosen->count; i++)
        if (needs_note(&chosen->items[i], some_are_seen))
            LH_TRY(gaps_add(arena, &chosen->items[i].shown, &groups));
    for (size_t i = 0; i < groups.count; i++) {
        char *sentence = gaps_sentence(arena, groups.items[i]);
        char *note = sentence ? lh_arena_printf(arena, "%s.", sentence) : NULL;
        LH_TRY_ALLOC(note && LH_PUSH(arena, notes, note));
    }
    return NULL;
}
