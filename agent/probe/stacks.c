#include "agent/probe/stacks.h"

#include "agent/probe/stack_pool.h"
#include "agent/probe/system.h"
#include "base/hash.h"

_Static_assert(LEDGER_MAX_DEPTH <= UINT8_MAX, "a depth is kept in a byte");

enum {
    FIRST_STACKS = 1 << 9,
    BUCKET_COUNT = 1 << 13,
    MOST_HIDDEN_RANGES = 16,
    // Recursion can make stacks without end. Short ones are few, and still name the call site.
    MOST_WHOLE_STACKS = LEDGER_MAX_STACKS / 3 * 2,
    SHORT_DEPTH = 6,
    // A JIT compiler makes addresses without end too, and must leave room for native stacks.
    MOST_WHOLE_GENERATED_STACKS = 1 << 14,
    MOST_GENERATED_STACKS = 1 << 15,
    SHORT_GENERATED_DEPTH = 3,
};

/// Most programs have few stacks, and so touch one page of buckets and not all of them.
static PROBE_TABLE struct stack *first_buckets[FIRST_STACKS], *buckets[BUCKET_COUNT];
static uint32_t stack_count, generated_stack_count; // of records, idle ones included

static struct address_range hidden[MOST_HIDDEN_RANGES];
static size_t hidden_count;

void stacks_hide(struct address_range code)
{
    if (hidden_count < MOST_HIDDEN_RANGES)
        hidden[hidden_count++] = code;
}

static void number_modules(struct stack *stack)
{
    struct address_range segment = {0};
    uint16_t number = 0, *numbers = stack_module_numbers(stack);
    for (size_t i = 0; i < stack->depth; i++) {
        uintptr_t call = stack->pcs[i] - 1;
        if (!address_range_holds(segment, call))
            number = modules_number_at(call, &segment);
        numbers[i] = number;
        for (size_t j = 0; j < hidden_count; j++)
            if (address_range_holds(hidden[j], call))
                numbers[i] = STACK_HIDDEN_FRAME;
    }
}

static uint64_t hash_of(const struct walk *walk)
{
    // The marks tell apart the same addresses in libraries that took each other's place.
    uint64_t hash = walk->libraries.marks + walk->truncated;
    for (size_t i = 0; i < walk->depth; i++)
        hash = (hash << 7 | hash >> 57) + walk->pcs[i];
    return lh_hash_mix(hash);
}

static struct stack *find_from(struct stack *stack, const struct walk *walk, uint64_t hash)
{
    for (; stack; stack = stack->next_in_bucket)
        if (stack->hash == hash && stack->depth == walk->depth &&
            stack->truncated == walk->truncated &&
            memcmp(stack->pcs, walk->pcs, walk->depth * sizeof *walk->pcs) == 0)
            return stack;
    return NULL;
}

static struct stack *find(const struct walk *walk, uint64_t hash)
{
    struct stack *stack =
        stack_count >= FIRST_STACKS ? find_from(buckets[hash % BUCKET_COUNT], walk, hash) : NULL;
    return stack ? stack : find_from(first_buckets[hash % FIRST_STACKS], walk, hash);
}

static bool unlink_from(struct stack **link, const struct stack *stack)
{
    while (*link && *link != stack)
        link = &(*link)->next_in_bucket;
    if (!*link)
        return false;
    PROBE_STORE(*link, stack->next_in_bucket);
    return true;
}

/// An emptied record with room for this depth, if one is to be had.
static struct stack *take_record(uint32_t depth, void (*evict)(struct stack *))
{
    struct stack *stack = stack_pool_take_idle(depth);
    if (!stack)
        return NULL;
    if (!unlink_from(&first_buckets[stack->hash % FIRST_STACKS], stack))
        unlink_from(&buckets[stack->hash % BUCKET_COUNT], stack);
    evict(stack);
    generated_stack_count -= stack->is_generated;
    stack->is_stale = true;
    return stack;
}

static struct stack *make_record(uint32_t depth, enum stack_lifetime lifetime)
{
    struct stack *stack = stack_count < LEDGER_MAX_STACKS ? stack_pool_make(depth, lifetime) : NULL;
    stack_count += stack != NULL;
    return stack;
}

static struct stack *fill(struct stack *stack, const struct walk *walk)
{
    if (!stack)
        return NULL;
    stack->hash = hash_of(walk);
    struct stack **bucket = stack_count < FIRST_STACKS ? &first_buckets[stack->hash % FIRST_STACKS]
                                                       : &buckets[stack->hash % BUCKET_COUNT];
    stack->next_in_bucket = *bucket;
    stack->depth = (uint8_t)walk->depth;
    stack->truncated = walk->truncated;
    stack->is_generated = walk->native_depth < walk->depth;
    memcpy(stack->pcs, walk->pcs, walk->depth * sizeof *walk->pcs);
    number_modules(stack);
    generated_stack_count += stack->is_generated;
    PROBE_STORE(*bucket, stack);
    return stack;
}

static void cut(struct walk *walk, uint32_t depth)
{
    if (walk->depth <= depth)
        return;
    walk->depth = depth;
    walk->truncated = true;
    walk->is_repeatable = false;
}

/// Makes a new stack as short as the room that is left calls for.
static void economise(struct walk *walk)
{
    if (stack_count >= MOST_WHOLE_STACKS)
        cut(walk, SHORT_DEPTH);
    if (walk->native_depth >= walk->depth || generated_stack_count < MOST_WHOLE_GENERATED_STACKS)
        return;
    cut(walk, walk->native_depth + SHORT_GENERATED_DEPTH);
    if (generated_stack_count >= MOST_GENERATED_STACKS) {
        cut(walk, walk->native_depth + 1);
        walk->pcs[walk->native_depth] = 1; // as if at address 0, which stands for any
    }
}

static struct stack *find_or_reuse(const struct walk *walk, enum stack_lifetime lifetime,
                                   void (*evict)(struct stack *))
{
    struct stack *stack = find(walk, hash_of(walk));
    if (!stack)
        return lifetime == STACK_FOR_GOOD ? NULL : fill(take_record(walk->depth, evict), walk);
    stack_hold(stack);
    if (lifetime == STACK_FOR_GOOD)
        PROBE_STORE(stack->is_permanent, true);
    return stack;
}

struct stack *stacks_intern(struct walk *walk, enum stack_lifetime lifetime,
                            void (*evict)(struct stack *))
{
    struct stack *stack = find_or_reuse(walk, lifetime, evict);
    if (stack)
        return stack;
    economise(walk);
    stack = find_or_reuse(walk, lifetime, evict);
    return stack ? stack : fill(make_record(walk->depth, lifetime), walk);
}
