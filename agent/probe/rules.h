// The unwind rule for each return address, cached. Any thread, with no lock.
//
// The probe is never told that a library has been unloaded. So the rules of one that could be are
// kept under its mark as well as their address, and each walk reads the mark of what is there now.
#pragma once

#include "agent/probe/cfi.h"
#include "agent/probe/system.h"

enum { RULES_CACHE_BITS = 12, RULES_MOST_SEALS = 6 };

/// What one walk has learnt of the files that it passed through.
struct libraries_met {
    struct address_range segment; // the last that was looked up; empty after code in no file
    struct image image;
    struct image_seal seal; // zero if that image is permanent

    struct address_range mapping; // the last that was only glanced at
    struct image_seal glimpse;    // its seal, if it is the library that was there before; or zero

    // Of those that could be unloaded:
    uint64_t marks;
    bool lacks_seals;
    uint8_t seal_count;
    struct image_seal seals[RULES_MOST_SEALS];
};

static inline void rules_begin_walk(struct libraries_met *met)
{
    met->segment.bytes = met->mapping.bytes = met->marks = met->seal_count = met->lacks_seals = 0;
}

/// Threads share these. A pair that two of them wrote half each matches no key.
struct cached_rule {
    uint64_t key_xor_bits, bits;
};

extern __attribute__((visibility("hidden"))) struct cached_rule rules_cache[1 << RULES_CACHE_BITS];

/// Two entries to a set, so that two hot addresses cannot keep evicting each other.
static inline struct cached_rule *rules_set_of(uint64_t key)
{
    return &rules_cache[(key * 0x9e3779b97f4a7c15U >> (64 - RULES_CACHE_BITS)) & ~1U];
}

static inline bool rules_recall(uint64_t key, union cfi_rule *rule)
{
    struct cached_rule *set = rules_set_of(key);
    for (size_t way = 0; way < 2; way++) {
        // In any order, which lets a weakly ordered processor work on many frames at once.
        rule->bits = __atomic_load_n(&set[way].bits, ARCH_CHEAPEST_LOAD);
        if (LH_LIKELY((__atomic_load_n(&set[way].key_xor_bits, ARCH_CHEAPEST_LOAD) ^ rule->bits) ==
                      key))
            return true;
    }
    return false;
}

/// Makes `met->image` the one that holds `address`. False if none does.
bool rules_locate(struct libraries_met *met, uintptr_t address);

union cfi_rule rules_learn(struct libraries_met *met, uintptr_t pc);

static inline union cfi_rule rules_find(struct libraries_met *met, uintptr_t pc)
{
    union cfi_rule rule;
    return LH_LIKELY(rules_recall(pc, &rule)) ? rule : rules_learn(met, pc);
}
