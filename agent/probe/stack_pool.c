#include "agent/probe/stack_pool.h"

#include "agent/probe/rows.h"
#include "agent/probe/system.h"

enum {
    IDLE_BUDGET_BYTES = 96 << 10, // private memory and the ledger together
    LEAST_IDLE_ON_A_SHELF = 4,
    MOST_LOOKS = 256, // in one call, so that no allocation waits long
};

/// In words. Each fills a private record to a multiple of 8 bytes.
static const uint16_t capacities[] = {5,  9,  13, 17,  21,  25,  33,  41,
                                      53, 69, 93, 125, 165, 221, 297, LEDGER_MAX_STACK_WORDS + 1};

/// The stacks of one capacity that have been idle, in a ring, oldest first. One that is held again
/// leaves it only when its turn comes. The ring is whole after each store, as a fork needs.
static struct shelf {
    struct stack *newest;
    int32_t idle_count;
} shelves[LH_COUNT(capacities)];

/// Like the counts, it may be out by a stack after a fork.
static int64_t idle_bytes;

static uint8_t shelf_for(size_t word_count)
{
    uint8_t shelf = 0;
    while (capacities[shelf] < word_count)
        shelf++;
    return shelf;
}

size_t stack_pool_capacity(const struct stack *stack)
{
    return capacities[stack->shelf];
}

static size_t private_bytes(uint8_t shelf)
{
    return offsetof(struct stack, record) + ledger_stack_bytes(capacities[shelf]);
}

/// It does not change while the stack is idle.
static int64_t cost_bytes(const struct stack *stack)
{
    size_t bytes = private_bytes(stack->shelf) + ledger_stack_bytes(capacities[stack->shelf]);
    for (const struct row *row = stack->open_rows; row; row = row->next)
        bytes += sizeof(struct row) + sizeof(struct ledger_row);
    return (int64_t)bytes;
}

struct stack *stack_pool_make(size_t word_count, enum stack_lifetime lifetime)
{
    uint8_t shelf = shelf_for(word_count);
    struct stack *stack = system_keep(private_bytes(shelf));
    if (stack) {
        stack->shelf = shelf;
        stack->holders = 1;
        stack->is_permanent = lifetime == STACK_FOR_GOOD;
    }
    return stack;
}

PROBE_OUT_OF_LINE void stack_pool_note_held(struct stack *stack)
{
    shelves[stack->shelf].idle_count--;
    idle_bytes -= cost_bytes(stack);
}

PROBE_OUT_OF_LINE void stack_pool_note_idle(struct stack *stack)
{
    struct shelf *shelf = &shelves[stack->shelf];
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

bool stack_pool_is_over_budget(void)
{
    return idle_bytes > IDLE_BUDGET_BYTES;
}

struct stack *stack_pool_take_idle(size_t word_count)
{
    struct shelf *shelf = &shelves[shelf_for(word_count)];
    if (shelf->idle_count <= LEAST_IDLE_ON_A_SHELF)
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
