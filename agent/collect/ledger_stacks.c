#include "agent/collect/ledger_stacks.h"

#include <inttypes.h>
#include <stdlib.h>

#include "agent/probe/ledger.h"
#include "base/file.h"

_Static_assert((int)LEDGER_MAX_DEPTH <= LH_MAX_DEPTH, "the probe's stacks must fit the model");

enum { MOST_GENERATED_FRAMES = 1 << 19 };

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

void ledger_stacks_deinit(struct ledger_stacks *stacks)
{
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&stacks->generated, &cursor));)
        free(entry->pointer);
    lh_map_deinit(&stacks->generated);
    lh_map_deinit(&stacks->modules);
    free(stacks->known.items);
}

static struct lh_error *read_record(int fd, uint64_t offset, void *record, size_t len)
{
    if (offset < LEDGER_RECORDS_OFFSET)
        return lh_error_new(LH_MALFORMED, "a record lies inside the header");
    return lh_read_at(fd, offset, record, len);
}

static struct lh_error *module_at(struct ledger_stacks *stacks, uint32_t offset,
                                  const struct lh_module **module)
{
    *module = lh_map_get(&stacks->modules, offset);
    if (*module)
        return NULL;
    if (stacks->modules.count == LEDGER_MAX_MODULES)
        return lh_error_new(LH_MALFORMED, "it names more than %d modules", LEDGER_MAX_MODULES);
    struct ledger_module record = {0};
    LH_TRY(read_record(stacks->fd, offset, &record, sizeof record));
    if (record.path_bytes > LEDGER_MAX_PATH_BYTES || record.build_id_bytes > sizeof record.build_id)
        return lh_error_new(LH_MALFORMED, "a module's path or build-id is too long");
    char path[LEDGER_MAX_PATH_BYTES + 1] = "";
    LH_TRY(lh_read_at(stacks->fd, offset + sizeof record, path, record.path_bytes));
    *module = stacks->identify(stacks->context, path,
                               (struct lh_bytes){record.build_id, record.build_id_bytes});
    LH_TRY_ALLOC(*module && lh_map_put(&stacks->modules, offset, (void *)*module));
    return NULL;
}

/// The stack borrows `addresses`. Those of generated code are as they were in the process.
static struct lh_error *stack_at(struct ledger_stacks *stacks, uint64_t offset,
                                 struct lh_address addresses[LEDGER_MAX_DEPTH],
                                 struct lh_raw_stack *stack)
{
    struct ledger_stack record = {0};
    LH_TRY(read_record(stacks->fd, offset, &record, sizeof record));
    if (record.depth > LEDGER_MAX_DEPTH)
        return lh_error_new(LH_MALFORMED, "a stack has %" PRIu32 " frames; the limit is %d",
                            record.depth, LEDGER_MAX_DEPTH);
    uint64_t frames[LEDGER_MAX_DEPTH];
    LH_TRY(lh_read_at(stacks->fd, offset + sizeof record, frames, record.depth * sizeof *frames));
    const struct generated_frames *named = lh_map_get(&stacks->generated, offset);
    for (size_t i = 0, next = 0; i < record.depth; i++) {
        addresses[i] = (struct lh_address){.offset = frames[i]};
        if (ledger_frame_is_generated(frames[i])) {
            if (frames[i] && named && next < named->count)
                addresses[i].generated = named->frames[next++].function;
            continue;
        }
        LH_TRY(module_at(stacks, ledger_frame_module(frames[i]), &addresses[i].module));
        addresses[i].offset = ledger_frame_offset(frames[i]);
    }
    *stack = (struct lh_raw_stack){addresses, record.depth, record.truncated != 0};
    return NULL;
}

static int by_offset(const void *a, const void *b)
{
    return LH_COMPARE(((const struct known_stack *)a)->offset,
                      ((const struct known_stack *)b)->offset);
}

static int by_id(const void *a, const void *b)
{
    return LH_COMPARE(((const struct known_stack *)a)->id, ((const struct known_stack *)b)->id);
}

/// One array in two orders takes a quarter of the memory of two maps, and new stacks are rare.
static void sort_known(struct ledger_stacks *stacks, int (*order)(const void *, const void *))
{
    if (stacks->order != order)
        lh_sort(stacks->known.items, stacks->known.count, sizeof *stacks->known.items, order);
    stacks->order = order;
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

static struct lh_error *learn(struct ledger_stacks *stacks, uint64_t offset)
{
    if (stacks->known.count == LEDGER_MAX_STACKS)
        return lh_error_new(LH_MALFORMED, "it has more than %d stacks", LEDGER_MAX_STACKS);
    struct lh_address addresses[LEDGER_MAX_DEPTH];
    struct lh_raw_stack stack = {0};
    LH_TRY(stack_at(stacks, offset, addresses, &stack));
    struct known_stack known = {offset, lh_raw_stack_id(&stack)};
    LH_TRY_ALLOC(LH_PUSH(NULL, &stacks->known, known));
    stacks->order = NULL;
    return note_generated(stacks, offset, &stack);
}

/// Among the first `count`, which are in the order of their offsets.
static struct known_stack *known_at(struct ledger_stacks *stacks, size_t count, uint64_t offset)
{
    return count ? bsearch(&(struct known_stack){.offset = offset}, stacks->known.items, count,
                           sizeof *stacks->known.items, by_offset)
                 : NULL;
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
        struct lh_address addresses[LEDGER_MAX_DEPTH];
        struct lh_raw_stack stack;
        LH_TRY(stack_at(stacks, known->offset, addresses, &stack));
        known->id = lh_raw_stack_id(&stack);
        frames->is_renamed = false;
    }
    return NULL;
}

struct lh_error *ledger_stacks_identify(struct ledger_stacks *stacks, struct lh_row *rows,
                                        size_t row_count)
{
    sort_known(stacks, by_offset);
    size_t sorted_count = stacks->known.count;
    for (size_t i = 0; i < row_count; i++)
        if ((!i || rows[i].stack != rows[i - 1].stack) &&
            !known_at(stacks, sorted_count, rows[i].stack))
            LH_TRY(learn(stacks, rows[i].stack));
    sort_known(stacks, by_offset);
    LH_TRY(name_generated(stacks));
    const struct known_stack *known = stacks->known.items;
    for (size_t i = 0; i < row_count; i++) {
        while (known->offset < rows[i].stack)
            known++;
        rows[i].stack = known->id;
    }
    return NULL;
}

size_t ledger_stacks_generated_bytes(const struct ledger_stacks *stacks)
{
    return stacks->generated_frames * sizeof *((struct generated_frames *)NULL)->frames;
}

struct lh_error *ledger_stacks_read(struct ledger_stacks *stacks, struct lh_arena *arena,
                                    uint64_t id, struct lh_raw_stack *stack)
{
    sort_known(stacks, by_id);
    const struct known_stack *known =
        stacks->known.count ? bsearch(&(struct known_stack){.id = id}, stacks->known.items,
                                      stacks->known.count, sizeof *known, by_id)
                            : NULL;
    if (!known)
        return lh_error_new(LH_NOT_FOUND, "it has no stack %016" PRIx64, id);
    struct lh_address addresses[LEDGER_MAX_DEPTH];
    LH_TRY(stack_at(stacks, known->offset, addresses, stack));
    LH_TRY_ALLOC(stack->addresses =
                     lh_arena_copy(arena, addresses, stack->depth * sizeof *addresses));
    if (lh_raw_stack_id(stack) != id)
        return lh_error_new(LH_MALFORMED, "stack %016" PRIx64 " has been overwritten", id);
    return NULL;
}
