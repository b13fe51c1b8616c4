#include "server/jobs/hunts/recordings.h"

#include <inttypes.h>

#include "base/text.h"

enum {
    MOST_IN_A_ROUND = 6,
    SHORTEST_RECORDING_MS = 500,
    /// Besides those that grow, since they may yet.
    OTHER_TYPES_KEPT = 30,
};

/// So that a month of them cannot overflow.
#define MOST_BELIEVED (INT64_C(1) << 60)

const char *recordings_find_unseen(const Lh__HuntRecord *record)
{
    for (size_t i = 0; record->verdict && i < record->verdict->n_findings; i++) {
        const Lh__Finding *finding = record->verdict->findings[i];
        const char *type = lh_finding_type(finding);
        // A lesser suspect may be too light ever to get a tick.
        bool matters = finding->verdict == LH__VERDICT__LEAK ||
                       (!i && finding->verdict == LH__VERDICT__SUSPECT);
        if (type && matters && !lh_allocations_find(record->allocations, type))
            return type;
    }
    return NULL;
}

void recordings_allow(struct hunt *hunt)
{
    LH_PB_SET(hunt->record, recordings_left, MOST_IN_A_ROUND);
}

static bool is_promising(const Lh__HuntTarget *target)
{
    return target_is_watched(target) && target->shown->role != TARGET_ROLE(COMPARISON);
}

bool recordings_plan(struct hunt *hunt, struct hunt_action *action)
{
    Lh__HuntRecord *record = hunt->record;
    int64_t free_ms =
        LH_MIN(record->next_round_unix_ms, record->hunt->until_unix_ms) - hunt->now_unix_ms;
    bool is_first = record->recordings_left == MOST_IN_A_ROUND;
    if (!is_first && (free_ms < SHORTEST_RECORDING_MS || !recordings_find_unseen(record)))
        record->recordings_left = 0;
    if (!record->recordings_left)
        return false;
    record->recordings_left--;
    int64_t for_ms = LH_MAX(LH_MIN(free_ms, LH_LONGEST_RECORDING_MS), SHORTEST_RECORDING_MS);
    bool (*is_fit)(const Lh__HuntTarget *) =
        hunt_count_nodes(record, is_promising) ? is_promising : target_is_watched;
    for (size_t i = 0; i < record->n_targets && action->errands.count < HUNT_NODES_AT_ONCE; i++) {
        Lh__HuntTarget *target =
            record->targets[((size_t)record->recordings + i) % record->n_targets];
        if (is_fit(target) && !errand_goes_to(action, target->shown->node) &&
            !hunt_is_missing(hunt, target->shown->node))
            errand_add_recording(hunt, action, target, for_ms);
    }
    LH_PB_SET(record, recordings, record->recordings + 1);
    return action->errands.count;
}

static void add_amount(int64_t *sum, int64_t told)
{
    *sum = LH_MIN(*sum + LH_MAX(LH_MIN(told, MOST_BELIEVED), 0), MOST_BELIEVED);
}

static char *clean(struct hunt *hunt, const char *told)
{
    char *text =
        told ? lh_text_clean_copy(hunt->arena, told, LH_ALLOCATIONS_MOST_NAME_BYTES) : NULL;
    hunt->lacks_memory |= told && !text;
    return text;
}

/// A copy of what can be believed, with no amounts. NULL if it makes no sense.
static Lh__Allocator *adopt_stack(struct hunt *hunt, const Lh__Allocator *told)
{
    if (told->blame >= told->n_frames || told->n_frames > LH_ALLOCATIONS_MOST_FRAMES)
        return NULL;
    Lh__Allocator *stack = hunt_new(hunt, &lh__allocator__descriptor);
    for (size_t i = 0; stack && i < told->n_frames; i++) {
        Lh__Frame *frame = hunt_new(hunt, &lh__frame__descriptor);
        if (!frame)
            return NULL;
        frame->function = clean(hunt, told->frames[i]->function);
        frame->offset = clean(hunt, told->frames[i]->offset);
        HUNT_ADD(hunt, stack, frames, frame);
        stack->blame = told->blame;
        stack->cut = told->cut;
    }
    return stack;
}

static void add_allocator(struct hunt *hunt, Lh__TypeAllocations *type, const Lh__Allocator *told)
{
    Lh__Allocator *sum = adopt_stack(hunt, told);
    if (!sum)
        return;
    size_t at = 0;
    while (at < type->n_allocators &&
           !lh_text_equal(lh_allocator_method(type->allocators[at]), lh_allocator_method(sum)))
        at++;
    if (at < type->n_allocators)
        sum = type->allocators[at];
    else
        HUNT_ADD(hunt, type, allocators, sum);
    add_amount(&sum->allocated_bytes, LH_MIN(told->allocated_bytes, type->allocated_bytes));
    add_amount(&sum->ticks, told->ticks);
}

static void add_type(struct hunt *hunt, Lh__Allocations *all, const Lh__TypeAllocations *told)
{
    char *name = clean(hunt, told->type);
    Lh__TypeAllocations *type = lh_allocations_find(all, name);
    if (!type) {
        if (!name || !(type = hunt_new(hunt, &lh__type_allocations__descriptor)))
            return;
        type->type = name;
        HUNT_ADD(hunt, all, types, type);
    }
    add_amount(&type->allocated_bytes, told->allocated_bytes);
    for (size_t i = 0; i < told->n_allocators && i < LH_ALLOCATIONS_MOST_METHODS; i++)
        add_allocator(hunt, type, told->allocators[i]);
}

static bool grows(const Lh__HuntRecord *record, const char *type)
{
    for (size_t i = 0; record->verdict && i < record->verdict->n_findings; i++)
        if (record->verdict->findings[i]->verdict != LH__VERDICT__LEVEL &&
            lh_text_equal(lh_finding_type(record->verdict->findings[i]), type))
            return true;
    return false;
}

/// The record is written at every turn, so it stays small.
static void forget_light_types(Lh__HuntRecord *record)
{
    Lh__Allocations *all = record->allocations;
    lh_allocations_rank(all, SIZE_MAX);
    size_t kept = 0;
    for (size_t i = 0; i < all->n_types; i++)
        if (i < OTHER_TYPES_KEPT || grows(record, all->types[i]->type))
            all->types[kept++] = all->types[i];
    all->n_types = kept;
}

void recordings_take_answer(struct hunt *hunt, const struct errand *errand)
{
    Lh__HuntRecord *record = hunt->record;
    const char *failure = errand->failure ? errand->failure : errand->refusal;
    if (failure || !errand->result->allocations) {
        failure = failure ? failure : "its agent sent nothing";
        if (!lh_text_equal(record->recording_failure, failure))
            hunt_warn(hunt, errand->node, "No allocations of pid %" PRId64 ": %s.",
                      errand->target->shown->pid, failure);
        record->recording_failure = hunt_text(hunt, "%s", failure);
        record->recordings_left = 0;
        return;
    }
    if (!record->allocations &&
        !(record->allocations = hunt_new(hunt, &lh__allocations__descriptor)))
        return;
    const Lh__Allocations *told = errand->result->allocations;
    add_amount(&record->allocations->recorded_ms, LH_MIN(told->recorded_ms, LH_MINUTE_MS));
    add_amount(&record->allocations->lost_events, told->lost_events);
    for (size_t i = 0; i < told->n_types && i < LH_ALLOCATIONS_MOST_TYPES; i++)
        add_type(hunt, record->allocations, told->types[i]);
    forget_light_types(record);
}
