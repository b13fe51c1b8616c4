#include "agent/collect/ledger_stacks.h"

#include <inttypes.h>
#include <stdlib.h>

#include "agent/probe/ledger.h"
#include "base/file.h"

_Static_assert((int)LEDGER_MAX_DEPTH <= LH_MAX_DEPTH, "the probe's stacks must fit the model");

void ledger_stacks_deinit(struct ledger_stacks *stacks)
{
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

/// The stack borrows `addresses`.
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
    for (size_t i = 0; i < record.depth; i++) {
        addresses[i] = (struct lh_address){0};
        if (ledger_frame_is_generated(frames[i]))
            continue;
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

static struct lh_error *learn(struct ledger_stacks *stacks, struct known_stack *known)
{
    if (stacks->known.count == LEDGER_MAX_STACKS)
        return lh_error_new(LH_MALFORMED, "it has more than %d stacks", LEDGER_MAX_STACKS);
    struct lh_address addresses[LEDGER_MAX_DEPTH];
    struct lh_raw_stack stack;
    LH_TRY(stack_at(stacks, known->offset, addresses, &stack));
    known->id = lh_raw_stack_id(&stack);
    LH_TRY_ALLOC(LH_PUSH(NULL, &stacks->known, *known));
    stacks->order = NULL;
    return NULL;
}

struct lh_error *ledger_stacks_identify(struct ledger_stacks *stacks, struct lh_row *rows,
                                        size_t row_count)
{
    sort_known(stacks, by_offset);
    size_t sorted_count = stacks->known.count, next = 0;
    struct known_stack current = {0};
    for (size_t i = 0; i < row_count; i++) {
        if (rows[i].stack != current.offset) {
            current.offset = rows[i].stack;
            while (next < sorted_count && stacks->known.items[next].offset < current.offset)
                next++;
            if (next < sorted_count && stacks->known.items[next].offset == current.offset)
                current = stacks->known.items[next];
            else
                LH_TRY(learn(stacks, &current));
        }
        rows[i].stack = current.id;
    }
    return NULL;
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
