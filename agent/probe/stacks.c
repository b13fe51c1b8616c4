#include "agent/probe/stacks.h"

#include "agent/probe/sites.h"
#include "agent/probe/stack_pool.h"
#include "agent/probe/system.h"
#include "base/hash.h"

enum {
    FIRST_STACKS = 1 << 9,
    BUCKET_COUNT = 1 << 13,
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

/// Both halves of the product, so that every bit of each factor reaches every bit of the result.
static uint64_t fold(uint64_t a, uint64_t b)
{
    __uint128_t product = (__uint128_t)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static uint64_t hash_of(const struct walk *walk)
{
    const uint64_t no_address = 0x9e3779b97f4a7c15U; // so that a factor is never 0
    // The marks tell apart the same addresses in libraries that took each other's place.
    uint64_t hash = lh_hash_add(walk->libraries.marks, walk->depth << 1 | walk->truncated);
    const uintptr_t *pc = walk->pcs, *end = pc + walk->depth;
    if (walk->depth % 2)
        hash = fold(hash ^ *pc++, no_address);
    for (; pc < end; pc += 2)
        hash = fold(hash ^ pc[0], no_address ^ pc[1]);
    return hash;
}

static struct stack *find_from(struct stack *stack, uint64_t hash)
{
    while (stack && stack->hash != hash)
        stack = stack->next_in_bucket;
    return stack;
}

static struct stack *find(uint64_t hash)
{
    struct stack *stack =
        stack_count >= FIRST_STACKS ? find_from(buckets[hash % BUCKET_COUNT], hash) : NULL;
    return stack ? stack : find_from(first_buckets[hash % FIRST_STACKS], hash);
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

/// An emptied record with room for this many words, if one is to be had.
static struct stack *take_record(size_t word_count, void (*evict)(struct stack *))
{
    struct stack *stack = stack_pool_take_idle(word_count);
    if (!stack)
        return NULL;
    if (!unlink_from(&first_buckets[stack->hash % FIRST_STACKS], stack))
        unlink_from(&buckets[stack->hash % BUCKET_COUNT], stack);
    evict(stack);
    generated_stack_count -= stack->is_generated;
    stack->is_stale = true;
    return stack;
}

static struct stack *make_record(size_t word_count, enum stack_lifetime lifetime)
{
    struct stack *stack =
        stack_count < LEDGER_MAX_STACKS ? stack_pool_make(word_count, lifetime) : NULL;
    stack_count += stack != NULL;
    return stack;
}

static struct stack *add(const struct walk *walk, enum stack_lifetime lifetime,
                         void (*evict)(struct stack *), bool may_make_record)
{
    bool may_take_record = lifetime == STACK_WHILE_HELD && stack_pool_is_over_budget();
    if (!may_take_record && !may_make_record)
        return NULL;
    const struct ledger_stack *record = sites_encode(walk);
    struct stack *stack = may_take_record ? take_record(record->word_count, evict) : NULL;
    if (!stack && !(may_make_record && (stack = make_record(record->word_count, lifetime))))
        return NULL;
    stack->hash = hash_of(walk);
    struct stack **bucket = stack_count < FIRST_STACKS ? &first_buckets[stack->hash % FIRST_STACKS]
                                                       : &buckets[stack->hash % BUCKET_COUNT];
    stack->next_in_bucket = *bucket;
    stack->is_generated = walk->native_depth < walk->depth;
    memcpy(stack->record, record, ledger_stack_bytes(record->word_count));
    stack->check = lifetime == STACK_FOR_GOOD ? 0 : ledger_stack_check(record);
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

static bool lacks_room_for_generated(const struct walk *walk)
{
    return walk->native_depth < walk->depth && generated_stack_count >= MOST_WHOLE_GENERATED_STACKS;
}

/// Makes a new stack as short as the room that is left calls for.
static void economise(struct walk *walk)
{
    if (stack_count >= MOST_WHOLE_STACKS)
        cut(walk, SHORT_DEPTH);
    if (!lacks_room_for_generated(walk))
        return;
    cut(walk, walk->native_depth + SHORT_GENERATED_DEPTH);
    if (generated_stack_count >= MOST_GENERATED_STACKS) {
        cut(walk, walk->native_depth + 1);
        walk->pcs[walk->native_depth] = 1; // as if at address 0, which stands for any
    }
}

static inline struct stack *find_and_hold(const struct walk *walk, enum stack_lifetime lifetime)
{
    struct stack *stack = find(hash_of(walk));
    if (!stack)
        return NULL;
    stack_hold(stack);
    if (lifetime == STACK_FOR_GOOD)
        PROBE_STORE(stack->is_permanent, true);
    return stack;
}

static PROBE_OUT_OF_LINE struct stack *
add_whole_or_short(struct walk *walk, enum stack_lifetime lifetime, void (*evict)(struct stack *))
{
    bool has_room = stack_count < MOST_WHOLE_STACKS && !lacks_room_for_generated(walk);
    struct stack *stack = add(walk, lifetime, evict, has_room);
    if (stack || has_room)
        return stack;
    economise(walk);
    stack = find_and_hold(walk, lifetime);
    return stack ? stack : add(walk, lifetime, evict, true);
}

struct stack *stacks_intern(struct walk *walk, enum stack_lifetime lifetime,
                            void (*evict)(struct stack *))
{
    struct stack *stack = find_and_hold(walk, lifetime);
    return stack ? stack : add_whole_or_short(walk, lifetime, evict);
}
