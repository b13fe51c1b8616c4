#include "agent/probe/stack_pool.h"

#include "agent/probe/rows.h"
#include "agent/probe/system.h"

enum {
    IDLE_BUDGET_BYTES = 256 << 10, // private memory and the ledger together
    SHELF_FRAMES = 8,
    SHELF_COUNT = LEDGER_MAX_DEPTH / SHELF_FRAMES,
    LEAST_IDLE_ON_A_SHELF = 4,
    MOST_LOOKS = 256, // in one call, so that no allocation waits long
};

/// The stacks of one capacity that have been idle, in a ring, oldest first. One that is held again
/// leaves it only when its turn comes. The ring is whole after each store, as a fork needs.
static struct shelf {
    struct stack *newest;
    int32_t idle_count;
} shelves[SHELF_COUNT];

/// Like the counts, it may be out by a stack after a fork.
static int64_t idle_bytes;

static uint32_t shelf_number(uint32_t depth)
{
    return depth ? (depth - 1) / SHELF_FRAMES : 0;
}

static size_t private_bytes(uint32_t capacity)
{
    return sizeof(struct stack) + capacity * (sizeof(uintptr_t) + sizeof(uint16_t));
}

/// It does not change while the stack is idle.
static int64_t cost_bytes(const struct stack *stack)
{
    size_t bytes = private_bytes(stack->capacity) + sizeof(struct ledger_stack) +
                   stack->capacity * sizeof(uint64_t);
    for (size_t i = 0; i < LH_COUNT(stack->open_rows); i++)
        if (stack->open_rows[i])
            bytes += sizeof(struct row) + sizeof(struct ledger_row);
    return (int64_t)bytes;
}

struct stack *stack_pool_make(uint32_t depth, enum stack_lifetime lifetime)
{
    uint32_t capacity =
        lifetime == STACK_FOR_GOOD ? depth : (shelf_number(depth) + 1) * SHELF_FRAMES;
    struct stack *stack = system_keep(private_bytes(capacity));
    if (stack) {
        stack->capacity = (uint8_t)capacity;
        stack->holders = 1;
        stack->is_permanent = lifetime == STACK_FOR_GOOD;
    }
    return stack;
}

PROBE_OUT_OF_LINE void stack_pool_note_held(struct stack *stack)
{
    shelves[shelf_number(stack->capacity)].idle_count--;
    idle_bytes -= cost_bytes(stack);
}

PROBE_OUT_OF_LINE void stack_pool_note_idle(struct stack *stack)
{
    struct shelf *shelf = &shelves[shelf_number(stack->capacity)];
    shelf->idle_count++;
    idle_bytes += cost_bytes(stack);
    if (stack->next_on_shelf)
        return;
    stack->next_on_shelf = shelf->newest ? shelf->newest->next_on_shelf : stack;
    if (shelf->newest)
        PROBE_STORE(shelf->newest->next_on_shelf, stack);
    PROBE_STORE(shelf->newest, stack);
}

static struct stack *take_oldest(struct shelf *shelf)
{
    struct stack *oldest = shelf->newest->next_on_shelf;
    if (oldest == shelf->newest)
        PROBE_STORE(shelf->newest, NULL);
    else
        PROBE_STORE(shelf->newest->next_on_shelf, oldest->next_on_shelf);
    PROBE_STORE(oldest->next_on_shelf, NULL);
    return oldest;
}

struct stack *stack_pool_take_idle(uint32_t depth)
{
    struct shelf *shelf = &shelves[shelf_number(depth)];
    if (idle_bytes <= IDLE_BUDGET_BYTES || shelf->idle_count <= LEAST_IDLE_ON_A_SHELF)
        return NULL;
    for (int looks = 0; looks < MOST_LOOKS && shelf->newest; looks++) {
        struct stack *stack = take_oldest(shelf);
        if (!stack->holders) {
            stack_hold(stack);
            return stack;
        }
    }
    return NULL;
}
