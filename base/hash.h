// Fast hashes that are the same on every machine and in every release, since ids are made of them.
// They do not resist an adversary. Header only, so the probe may use it too.
#pragma once

#include "base/bytes.h"

/// Spreads every bit of `value` over the result; one-to-one.
static inline uint64_t lh_hash_mix(uint64_t value)
{
    value = (value ^ value >> 32) * 0xd6e8feb86659fd93U;
    value = (value ^ value >> 32) * 0xd6e8feb86659fd93U;
    return value ^ value >> 32;
}

/// Extends `hash` by one more value; order matters.
static inline uint64_t lh_hash_add(uint64_t hash, uint64_t value)
{
    return lh_hash_mix(hash * 0x9e3779b97f4a7c15U + value + 1);
}

static inline uint64_t lh_hash_bytes(uint64_t hash, struct lh_bytes bytes)
{
    uint64_t word = 0;
    for (size_t i = 0; i < bytes.len; i++) {
        word = word << 8 | bytes.data[i];
        if (i % 8 == 7) {
            hash = lh_hash_add(hash, word);
            word = 0;
        }
    }
    return lh_hash_add(lh_hash_add(hash, word), bytes.len);
}

/// NULL hashes as the empty string does.
static inline uint64_t lh_hash_text(uint64_t hash, const char *text)
{
    return lh_hash_bytes(hash, lh_bytes_of_text(text ? text : ""));
}
