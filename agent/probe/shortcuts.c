#include "agent/probe/shortcuts.h"

#include <string.h>

#include "agent/probe/readable.h"

enum { TABLE_BITS = 16, MOST_GUESSES = 8, LATE_HITS_PER_PROMOTION = 1024 };

_Static_assert(LEDGER_MAX_DEPTH <= UINT8_MAX, "a depth is kept in a byte");

/// What a repeatable walk read. It never changes once it is in the table.
struct shortcut {
    struct stack *stack;
    uint32_t span_bytes;
    uint8_t depth, seal_count;
    uint16_t link_count;
    uintptr_t pcs[]; // followed by a slot for each, the links and the seals
};

static PROBE_TABLE struct shortcut *table[1 << TABLE_BITS];
static PROBE_THREAD_LOCAL uint32_t late_hits;

static uint64_t extend_key(uint64_t key, uint64_t word)
{
    return (key + word) * 0x9e3779b97f4a7c15U;
}

static uintptr_t word_at(const struct frame *caller, uint32_t slot)
{
    return *(const uintptr_t *)(caller->sp + slot);
}

/// Innermost first: each library that is still there proves that the next one's frame is real.
static PROBE_OUT_OF_LINE bool seals_hold(const char *seals, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct image_seal seal;
        memcpy(&seal, seals + i * sizeof seal, sizeof seal);
        if (!image_seal_holds(&seal))
            return false;
    }
    return true;
}

/// 0 if the guess is right, and otherwise a number that stands for how it is wrong.
static inline uint64_t difference(const struct shortcut *guess, const struct frame *caller,
                                  size_t room_bytes)
{
    if (guess->pcs[0] != caller->pc || guess->span_bytes > room_bytes)
        return 1;
    size_t depth = guess->depth;
    const uint32_t *slots = (const uint32_t *)(guess->pcs + depth);
#pragma GCC unroll 4
    for (size_t i = 1; i < depth; i++) {
        uintptr_t word = arch_return_address(word_at(caller, slots[i]));
        if (LH_UNLIKELY(word != guess->pcs[i]))
            return word << 8 | i;
    }
    const struct walk_link *links = (const struct walk_link *)(slots + depth);
    for (size_t i = 0; i < guess->link_count; i++) {
        uint32_t slot = links[i].slot;
        if ((slot == WALK_IN_REGISTER ? caller->fp : word_at(caller, slot)) !=
            caller->sp + links[i].target)
            return 1;
    }
    return LH_UNLIKELY(guess->seal_count) &&
           !seals_hold((const char *)(links + guess->link_count), guess->seal_count);
}

struct stack *shortcuts_find(const struct frame *caller, uint32_t *place)
{
    size_t room_bytes = readable_room_above(caller->sp);
    uint64_t key = extend_key(caller->pc, (uint64_t)room_bytes << 32);
    *place = (uint32_t)(key >> (64 - TABLE_BITS));
    for (int guesses = 0; guesses < MOST_GUESSES; guesses++) {
        uint32_t index = (uint32_t)(key >> (64 - TABLE_BITS));
        struct shortcut *guess = PROBE_LOAD(table[index]);
        if (!guess) {
            *place = index;
            break;
        }
        uint64_t wrong = difference(guess, caller, room_bytes);
        if (!wrong) {
            // Or the stacks of start-up, which came first, would be tried first for ever.
            if (guesses && ++late_hits % LATE_HITS_PER_PROMOTION == 0)
                PROBE_STORE(table[*place], guess);
            return guess->stack;
        }
        key = extend_key(key, wrong);
    }
    return NULL;
}

void shortcuts_add(uint32_t place, struct stack *stack, const struct walk *walk)
{
    if (!walk->is_repeatable)
        return;
    if (!stack->shortcut) {
        size_t pc_bytes = walk->depth * sizeof *walk->pcs;
        size_t slot_bytes = walk->depth * sizeof *walk->slots;
        size_t link_bytes = walk->link_count * sizeof *walk->links;
        size_t seal_bytes = walk->libraries.seal_count * sizeof *walk->libraries.seals;
        struct shortcut *shortcut =
            system_keep(sizeof *shortcut + pc_bytes + slot_bytes + link_bytes + seal_bytes);
        if (!shortcut)
            return;
        shortcut->stack = stack;
        shortcut->span_bytes = (uint32_t)walk->span_bytes;
        shortcut->link_count = (uint16_t)walk->link_count;
        shortcut->seal_count = walk->libraries.seal_count;
        shortcut->depth = (uint8_t)walk->depth;
        char *slots = (char *)shortcut->pcs + pc_bytes;
        memcpy(shortcut->pcs, walk->pcs, pc_bytes);
        memcpy(slots, walk->slots, slot_bytes);
        memcpy(slots + slot_bytes, walk->links, link_bytes);
        memcpy(slots + slot_bytes + link_bytes, walk->libraries.seals, seal_bytes);
        PROBE_STORE(stack->shortcut, shortcut);
    }
    PROBE_STORE(table[place], stack->shortcut);
}
