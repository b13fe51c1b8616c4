#include "agent/probe/stacks.h"

#include "agent/probe/system.h"
#include "base/hash.h"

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
static uint32_t stack_count, generated_stack_count;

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
        stack_count > FIRST_STACKS ? find_from(buckets[hash % BUCKET_COUNT], walk, hash) : NULL;
    return stack ? stack : find_from(first_buckets[hash % FIRST_STACKS], walk, hash);
}

static struct stack *add(const struct walk *walk, uint64_t hash)
{
    if (stack_count == LEDGER_MAX_STACKS)
        return NULL;
    struct stack *stack =
        system_keep(sizeof *stack + walk->depth * (sizeof *stack->pcs + sizeof(uint16_t)));
    if (!stack)
        return NULL;
    struct stack **bucket = stack_count < FIRST_STACKS ? &first_buckets[hash % FIRST_STACKS]
                                                       : &buckets[hash % BUCKET_COUNT];
    stack->next_in_bucket = *bucket;
    stack->hash = hash;
    stack->depth = (uint16_t)walk->depth;
    stack->truncated = walk->truncated;
    memcpy(stack->pcs, walk->pcs, walk->depth * sizeof *walk->pcs);
    number_modules(stack);
    stack_count++;
    generated_stack_count += walk->native_depth < walk->depth;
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

struct stack *stacks_intern(struct walk *walk)
{
    struct stack *stack = find(walk, hash_of(walk));
    if (stack)
        return stack;
    economise(walk);
    uint64_t hash = hash_of(walk);
    stack = find(walk, hash);
    return stack ? stack : add(walk, hash);
}
