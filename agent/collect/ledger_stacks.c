#include "agent/collect/ledger_stacks.h"

#include <inttypes.h>
#include <stdlib.h>

#include "agent/collect/lasting.h"
#include "agent/probe/ledger.h"
#include "base/key_sort.h"
#include "base/random.h"

enum { MOST_GENERATED_FRAMES = 1 << 19, MOST_MERGED = 128, FEWEST_KNOWN = 8 };

/// The generated frames of one stack. A name is kept once given, as the address may be used again.
struct generated_frames {
    uint32_t count;
    bool is_new;     // the perf map has not been asked about it
    bool is_renamed; // its id may be out of date
    struct {
        uint64_t address;
        const struct lh_generated *function;
    } frames[];
};

void ledger_stacks_drop_copies(struct ledger_stacks *stacks)
{
    lh_map_deinit(&stacks->copies);
    lh_arena_deinit(&stacks->copy_arena);
    ledger_frames_drop_lists(&stacks->frames);
}

void ledger_stacks_deinit(struct ledger_stacks *stacks)
{
    ledger_stacks_drop_copies(stacks);
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&stacks->generated, &cursor));)
        free(entry->pointer);
    lh_map_deinit(&stacks->generated);
    ledger_frames_deinit(&stacks->frames);
    free(stacks->known.items);
}

/// `is_there` is false if the probe has put another stack in its place.
static struct lh_error *fetch(struct ledger_stacks *stacks, const struct known_stack *known,
                              struct ledger_stack *record, bool *is_there)
{
    const uint16_t *copy = lh_map_get(&stacks->copies, known->offset);
    if (copy) {
        memcpy(record, copy, ledger_stack_bytes(0));
        memcpy(record, copy, ledger_stack_bytes(record->word_count));
    } else {
        LH_TRY(ledger_frames_read_record(&stacks->frames, known->offset, record));
    }
    *is_there = !known->check || known->check == ledger_stack_check(record);
    return NULL;
}

/// As ledger_frames_decode, and with the names that generated frames have been given.
static struct lh_error *decode(struct ledger_stacks *stacks, uint64_t offset,
                               const struct ledger_stack *record,
                               struct lh_address addresses[LEDGER_MAX_DEPTH],
                               struct lh_raw_stack *stack)
{
    LH_TRY(ledger_frames_decode(&stacks->frames, record, addresses, stack));
    const struct generated_frames *named = lh_map_get(&stacks->generated, offset);
    for (size_t i = 0, next = 0; named && i < stack->depth && next < named->count; i++)
        if (!addresses[i].module && addresses[i].offset)
            addresses[i].generated = named->frames[next++].function;
    return NULL;
}

static uint64_t id_of(const void *known)
{
    return ((const struct known_stack *)known)->id;
}

static int by_id(const void *a, const void *b)
{
    return LH_COMPARE(id_of(a), id_of(b));
}

/// New stacks are few, so they are sorted apart and merged in.
static void sort_known(struct ledger_stacks *stacks)
{
    struct known_stack *all = stacks->known.items, few[MOST_MERGED];
    size_t count = stacks->known.count, old = stacks->sorted_count, left = count - old;
    stacks->sorted_count = count;
    if (left > MOST_MERGED) {
        lh_sort_by_key(all, count, sizeof *all, id_of, by_id);
    } else if (left) {
        lh_sort(memcpy(few, all + old, left * sizeof *few), left, sizeof *few, by_id);
        while (left)
            all[--count] = old && all[old - 1].id > few[left - 1].id ? all[--old] : few[--left];
    }
}

static bool resize_known(struct ledger_stacks *stacks, size_t capacity)
{
    struct known_stack *items = lasting_resize(
        stacks->known.items, stacks->known.count * sizeof *items, capacity * sizeof *items);
    if (!items)
        return false;
    stacks->known.items = items;
    stacks->known.capacity = capacity;
    return true;
}

static struct lh_error *add_known(struct ledger_stacks *stacks, struct known_stack known)
{
    size_t count = stacks->known.count;
    LH_TRY_ALLOC(count < stacks->known.capacity ||
                 resize_known(stacks, LH_MAX(2 * count, (size_t)FEWEST_KNOWN)));
    stacks->known.items[stacks->known.count++] = known;
    return NULL;
}

/// The array lasts as long as the process, so it keeps little room to grow.
static void fit_known(struct ledger_stacks *stacks)
{
    size_t count = stacks->known.count;
    if (stacks->known.capacity - count > count / 8 + FEWEST_KNOWN)
        resize_known(stacks, count + count / 16 + 1);
}

static struct lh_error *note_generated(struct ledger_stacks *stacks, uint64_t offset,
                                       const struct lh_raw_stack *stack)
{
    size_t count = 0;
    for (size_t i = 0; i < stack->depth; i++)
        count += !stack->addresses[i].module && stack->addresses[i].offset;
    if (!count || !stacks->perf_map || stacks->generated_frames + count > MOST_GENERATED_FRAMES)
        return NULL;
    struct generated_frames *noted = calloc(1, sizeof *noted + count * sizeof *noted->frames);
    if (!noted || !lh_map_put(&stacks->generated, offset, noted)) {
        free(noted);
        return lh_error_no_memory();
    }
    for (size_t i = 0; i < stack->depth; i++)
        if (!stack->addresses[i].module && stack->addresses[i].offset)
            noted->frames[noted->count++].address = stack->addresses[i].offset;
    noted->is_new = true;
    stacks->generated_frames += count;
    return NULL;
}

static void forget_generated(struct ledger_stacks *stacks, uint64_t offset)
{
    struct generated_frames *noted = lh_map_get(&stacks->generated, offset);
    if (!noted)
        return;
    stacks->generated_frames -= noted->count;
    lh_map_remove(&stacks->generated, offset);
    free(noted);
}

/// Takes the place of `earlier`, the stack that had this record before, if that is not NULL.
static struct lh_error *learn(struct ledger_stacks *stacks, struct known_stack known,
                              struct known_stack *earlier, bool *is_there)
{
    struct ledger_stack record = {0};
    LH_TRY(fetch(stacks, &known, &record, is_there));
    if (!*is_there)
        return NULL;
    if (!earlier && stacks->known.count == LEDGER_MAX_STACKS)
        return lh_error_new(LH_MALFORMED, "it has more than %d stacks", LEDGER_MAX_STACKS);
    forget_generated(stacks, known.offset);
    struct lh_address addresses[LEDGER_MAX_DEPTH];
    struct lh_raw_stack stack = {0};
    LH_TRY(decode(stacks, known.offset, &record, addresses, &stack));
    known.id = lh_raw_stack_id(&stack);
    if (known.check) {
        void *copy =
            lh_arena_copy(&stacks->copy_arena, &record, ledger_stack_bytes(record.word_count));
        LH_TRY_ALLOC(copy && lh_map_put(&stacks->copies, known.offset, copy));
    }
    if (earlier) {
        *earlier = known;
        stacks->sorted_count = 0;
    } else {
        LH_TRY(add_known(stacks, known));
    }
    return note_generated(stacks, known.offset, &stack);
}

/// Asks about new stacks and, if the map has changed, about frames that it lacked before.
static struct lh_error *ask_perf_map(struct ledger_stacks *stacks, bool has_changed)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_VECTOR(struct perf_map_query) queries = {0};
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&stacks->generated, &cursor));) {
        struct generated_frames *stack = entry->pointer;
        for (size_t i = 0; (stack->is_new || has_changed) && i < stack->count; i++) {
            if (stack->frames[i].function)
                continue;
            struct perf_map_query query = {stack->frames[i].address, &stack->frames[i].function};
            LH_TRY_ALLOC(LH_PUSH(&arena, &queries, query));
            stack->is_renamed = true;
        }
        stack->is_new = false;
    }
    return perf_map_look_up(stacks->perf_map, queries.items, queries.count);
}

static struct lh_error *name_generated(struct ledger_stacks *stacks)
{
    uint64_t stamp = stacks->generated.count ? perf_map_stamp(stacks->perf_map) : 0;
    if (!stamp)
        return NULL;
    LH_TRY(ask_perf_map(stacks, stamp != stacks->perf_map_stamp));
    stacks->perf_map_stamp = stamp;
    for (size_t i = 0; i < stacks->known.count; i++) {
        struct known_stack *known = &stacks->known.items[i];
        struct generated_frames *frames = lh_map_get(&stacks->generated, known->offset);
        if (!frames || !frames->is_renamed)
            continue;
        struct ledger_stack record = {0};
        bool is_there = false;
        LH_TRY(fetch(stacks, known, &record, &is_there));
        if (!is_there)
            continue;
        struct lh_address addresses[LEDGER_MAX_DEPTH];
        struct lh_raw_stack stack;
        LH_TRY(decode(stacks, known->offset, &record, addresses, &stack));
        known->id = lh_raw_stack_id(&stack);
        frames->is_renamed = false;
        stacks->sorted_count = 0;
    }
    return NULL;
}

/// Finds a known stack by its offset. It is made anew for each snapshot, which is quick, since to
/// keep it would nearly double the memory of the stacks.
struct finder {
    uint32_t *places; // 1 + an index in `known`, or 0
    size_t mask;
    uint64_t seed;
};

static inline uint32_t *slot_of(const struct finder *finder, const struct known_stack *known,
                                uint32_t offset)
{
    size_t slot = lh_hash_mix(offset ^ finder->seed) & finder->mask;
    while (finder->places[slot] && known[finder->places[slot] - 1].offset != offset)
        slot = (slot + 1) & finder->mask;
    return &finder->places[slot];
}

/// Gives the place of each row's record, whichever stack that was last known to have.
static struct lh_error *find_records(const struct ledger_stacks *stacks,
                                     const struct ledger_row *rows, size_t row_count,
                                     uint32_t *places)
{
    const struct known_stack *known = stacks->known.items;
    size_t slots = 1;
    while (slots < 3 * stacks->known.count)
        slots *= 2;
    struct finder finder = {calloc(slots, sizeof *finder.places), slots - 1, lh_random()};
    LH_TRY_ALLOC(finder.places);
    for (uint32_t i = 0; i < stacks->known.count; i++)
        *slot_of(&finder, known, known[i].offset) = i + 1;
    for (size_t i = 0; i < row_count; i++)
        places[i] = *slot_of(&finder, known, rows[i].stack);
    free(finder.places);
    return NULL;
}

static struct lh_error *learn_new(struct ledger_stacks *stacks, const struct ledger_row *rows,
                                  size_t row_count, const uint32_t *places)
{
    LH_AUTO(lh_map_deinit) struct lh_map learned = {0}; // by offset, so that each is learned once
    for (size_t i = 0; i < row_count; i++) {
        struct known_stack named = {.offset = rows[i].stack, .check = rows[i].stack_check};
        struct known_stack *known = places[i] ? &stacks->known.items[places[i] - 1] : NULL;
        if ((known && known->check == named.check) || !rows[i].samples ||
            lh_map_find(&learned, named.offset))
            continue;
        bool is_there = false;
        LH_TRY(learn(stacks, named, known, &is_there));
        LH_TRY_ALLOC(!is_there || lh_map_insert(&learned, named.offset));
    }
    return NULL;
}

struct lh_error *ledger_stacks_identify(struct ledger_stacks *stacks, const struct ledger_row *rows,
                                        size_t row_count, uint32_t *places)
{
    ledger_stacks_drop_copies(stacks);
    LH_TRY(find_records(stacks, rows, row_count, places));
    LH_TRY(learn_new(stacks, rows, row_count, places));
    fit_known(stacks);
    LH_TRY(name_generated(stacks));
    if (stacks->sorted_count < stacks->known.count) {
        sort_known(stacks);
        LH_TRY(find_records(stacks, rows, row_count, places));
    }
    for (size_t i = 0; i < row_count; i++)
        if (places[i] && stacks->known.items[places[i] - 1].check != rows[i].stack_check)
            places[i] = 0;
    return NULL;
}

size_t ledger_stacks_held_bytes(const struct ledger_stacks *stacks)
{
    return stacks->known.capacity * sizeof *stacks->known.items +
           stacks->generated_frames * sizeof *((struct generated_frames *)NULL)->frames;
}

/// Several records may have had this stack, and only some have it still.
static struct lh_error *fetch_by_id(struct ledger_stacks *stacks, uint64_t id,
                                    struct ledger_stack *record, uint32_t *offset)
{
    sort_known(stacks);
    const struct known_stack *all = stacks->known.items;
    size_t at = 0, count = stacks->known.count;
    for (size_t end = count; at < end;) {
        size_t middle = at + (end - at) / 2;
        if (all[middle].id < id)
            at = middle + 1;
        else
            end = middle;
    }
    if (at == count || all[at].id != id)
        return lh_error_new(LH_NOT_FOUND, "it has no stack %016" PRIx64, id);
    for (; at < count && all[at].id == id; at++) {
        bool is_there = false;
        LH_TRY(fetch(stacks, &all[at], record, &is_there));
        *offset = all[at].offset;
        if (is_there)
            return NULL;
    }
    return lh_error_new(LH_UNAVAILABLE, "stack %016" PRIx64 " has made way for another", id);
}

struct lh_error *ledger_stacks_read(struct ledger_stacks *stacks, struct lh_arena *arena,
                                    uint64_t id, struct lh_raw_stack *stack)
{
    struct ledger_stack record = {0};
    uint32_t offset = 0;
    LH_TRY(fetch_by_id(stacks, id, &record, &offset));
    struct lh_address addresses[LEDGER_MAX_DEPTH];
    LH_TRY(decode(stacks, offset, &record, addresses, stack));
    LH_TRY_ALLOC(stack->addresses =
                     lh_arena_copy(arena, addresses, stack->depth * sizeof *addresses));
    if (lh_raw_stack_id(stack) != id)
        return lh_error_new(LH_MALFORMED, "stack %016" PRIx64 " has been overwritten", id);
    return NULL;
}
