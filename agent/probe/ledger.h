// The layout of the ledger: the memfd in which a probe mirrors what its process holds.
//
//   0                      struct ledger_header
//   LEDGER_CONTROL_OFFSET  struct ledger_control, the only part that the agent writes
//   LEDGER_RECORDS_OFFSET  modules, stacks and extents of lists, in the order of their first use
//
// The file only grows. Records and entries of lists are complete before anything names them.
// Modules and sites never change. A stack with no live samples may be overwritten by another; see
// `stack_check`. Numbers are in the machine's byte order.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/hash.h"
#include "base/macros.h"

#define LEDGER_MAGIC UINT64_C(0x72656764656c686c) // "lhledger"

enum {
    LEDGER_VERSION = 1,
    LEDGER_CONTROL_OFFSET = 4096,
    LEDGER_RECORDS_OFFSET = 8192,
    LEDGER_MAX_BYTES = 1 << 30,

    // The unused end of a list's last extent takes memory too, so extents grow slowly.
    LEDGER_FIRST_EXTENT_ENTRIES = 64,
    LEDGER_EXTENTS_OF_A_SIZE = 4, // the next are twice as large
    LEDGER_MAX_EXTENTS = 48,
    LEDGER_MAX_ROWS = LEDGER_FIRST_EXTENT_ENTRIES * LEDGER_EXTENTS_OF_A_SIZE *
                      ((1 << LEDGER_MAX_EXTENTS / LEDGER_EXTENTS_OF_A_SIZE) - 1),
    LEDGER_MAX_STACKS = 3 << 16,
    LEDGER_MAX_DEPTH = 128,
    LEDGER_MAX_MODULES = 4095,
    LEDGER_MAX_SITES = 8191,
    LEDGER_MAX_PATH_BYTES = 4095,
    LEDGER_MAX_BUILD_ID_BYTES = 32,
    LEDGER_MAX_COHORTS = 32,
    LEDGER_MAX_SAMPLE_BYTES = 1 << 30,

    LEDGER_COUNT_FRACTION_BITS = 16, // a sample stands for a fractional number of blocks
    LEDGER_FRAME_BITS = 48,
    LEDGER_FRAME_OFFSET_BITS = 35,
    LEDGER_MAX_GENERATED_SHIFT = 2,
    LEDGER_FRAME_WORDS = LEDGER_FRAME_BITS / 16,
    LEDGER_LONGEST_RUN = 8,
    LEDGER_MAX_STACK_WORDS =
        LEDGER_MAX_DEPTH * LEDGER_FRAME_WORDS + LEDGER_MAX_DEPTH / LEDGER_LONGEST_RUN,
};

enum ledger_kind { LEDGER_HEAP, LEDGER_MMAP, LEDGER_THREAD, LEDGER_KIND_COUNT };

struct ledger_names {
    char service[128], version[64], command[64];
};

/// An array that grows by extents, each named by its offset.
struct ledger_list {
    uint32_t count; // raised after the extent that it needs is listed
    uint32_t extents[LEDGER_MAX_EXTENTS];
};

struct ledger_header {
    uint64_t magic; // written last
    uint32_t layout_version;
    uint32_t generation;
    uint64_t instance;
    uint64_t addressee;
    int64_t pid;
    int64_t observed_since_unix_ms, observed_since_boot_ms;
    struct ledger_names names;
    uint64_t addressed_by_home; // and not by LEAKHOUND_AGENT; see rendezvous.h

    // The rest changes, a field at a time.
    uint64_t sample_bytes;
    int64_t deadline_boot_ms, fallback_sample_bytes; // in force, whoever set them
    int64_t resumed_boot_ms;                         // when sampling last went from off to on; or 0
    uint64_t lost_samples;
    uint32_t exited, superseded;
    struct ledger_list rows;
    /// Of uint64_t, and numbered from 1. A module's is its ledger_base plus its record's offset.
    struct ledger_list modules, sites;
    uint32_t attached;       // loaded into a running process, whose earlier blocks are unseen
    uint64_t tables_address; // in the process, of its struct probe_tables
    /// Likewise, of a byte that is 0 in a forked child for as long as this ledger is its parent's.
    uint64_t claimed_address;
    /// The low bits that a generated frame leaves out. It is 2 on arm64, whose instructions are
    /// aligned and whose addresses would not fit otherwise. It does not change.
    uint64_t generated_shift;
};

/// An order is whole when `sequence` is even and not zero; the agent makes it odd while it writes.
struct ledger_control {
    uint64_t sequence;
    int64_t sample_bytes;
    int64_t deadline_boot_ms;
    int64_t fallback_sample_bytes;
};

/// The `born_s` of blocks that a fork brought along.
#define LEDGER_INHERITED UINT32_MAX

/// The live blocks of one stack, kind and size class that were born in one slice of time. Several
/// rows may have the same key; a reader adds them up. A slice is as wide as a cohort was when it
/// began. Widths only double, so it lies within one cohort at any later age, and the probe never
/// has to fold them. A row with no samples may be used again for another key.
struct ledger_row {
    uint16_t sequence; // odd while the row is being written
    uint8_t kind, size_class;
    uint32_t stack;
    /// 0 if the stack's record never changes, and otherwise its ledger_stack_check. If a reader
    /// finds another there, the row's samples have been freed since it read the row.
    uint32_t stack_check;
    uint32_t born_s; // the start of the slice, in seconds of observation
    uint64_t bytes;
    uint64_t count; // see LEDGER_COUNT_FRACTION_BITS
    uint64_t samples;
    uint64_t freed_samples; // of the whole key; one of its rows has them
};

/// A stack is written as runs of frames, innermost first. Stacks share their call sites, and most
/// sites have one caller, so a run is one word, a ledger_run: a site, that site's caller, and so
/// on. A run with site 0 spells its frames out instead, in the words that follow, low bits first.
struct ledger_stack {
    uint16_t word_count : 15, truncated : 1;
    uint16_t words[LEDGER_MAX_STACK_WORDS]; // the record ends after `word_count` of them
};

static inline size_t ledger_stack_bytes(size_t word_count)
{
    return offsetof(struct ledger_stack, words) + word_count * sizeof(uint16_t);
}

/// Never 0.
static inline uint32_t ledger_stack_check(const struct ledger_stack *stack)
{
    uint64_t hash = (uint64_t)stack->word_count << 1 | stack->truncated;
    for (size_t i = 0; i < stack->word_count; i++)
        hash = lh_hash_add(hash, stack->words[i]);
    return LH_MAX((uint32_t)hash, 1U);
}

/// Adding 1 to it makes the run a frame longer.
static inline uint16_t ledger_run(uint32_t site, uint32_t frame_count)
{
    return (uint16_t)(site * LEDGER_LONGEST_RUN + frame_count - 1);
}

static inline uint32_t ledger_run_site(uint16_t run)
{
    return run / LEDGER_LONGEST_RUN;
}

static inline uint32_t ledger_run_frame_count(uint16_t run)
{
    return run % LEDGER_LONGEST_RUN + 1U;
}

/// A frame, and the number of the site that called it when it was first seen; 0 for none.
static inline uint64_t ledger_site(uint64_t frame, uint32_t caller)
{
    return (uint64_t)caller << LEDGER_FRAME_BITS | frame;
}

static inline uint64_t ledger_site_frame(uint64_t site)
{
    return site & ((UINT64_C(1) << LEDGER_FRAME_BITS) - 1);
}

static inline uint32_t ledger_site_caller(uint64_t site)
{
    return (uint32_t)(site >> LEDGER_FRAME_BITS);
}

/// Followed by the path, with no NUL.
struct ledger_module {
    uint32_t path_bytes, build_id_bytes;
    uint8_t build_id[LEDGER_MAX_BUILD_ID_BYTES];
};

#define LEDGER_FRAME_IN_MODULE (UINT64_C(1) << (LEDGER_FRAME_BITS - 1))

/// A frame is a module's number and an ELF address in it, less the module's base. One without
/// LEDGER_FRAME_IN_MODULE is the address in memory of code outside any file, less `generated_shift`
/// bits, or 0 if that is not known.
static inline uint64_t ledger_frame(uint32_t module, uint64_t offset)
{
    if (offset >> LEDGER_FRAME_OFFSET_BITS)
        return 0;
    return LEDGER_FRAME_IN_MODULE | (uint64_t)module << LEDGER_FRAME_OFFSET_BITS | offset;
}

static inline uint32_t ledger_frame_module(uint64_t frame)
{
    return (uint32_t)((frame - LEDGER_FRAME_IN_MODULE) >> LEDGER_FRAME_OFFSET_BITS);
}

static inline bool ledger_frame_is_generated(uint64_t frame)
{
    return frame < LEDGER_FRAME_IN_MODULE;
}

static inline uint64_t ledger_generated_frame(uint64_t address)
{
    return ledger_frame_is_generated(address) ? address : 0;
}

static inline uint64_t ledger_frame_offset(uint64_t frame)
{
    return frame & ((UINT64_C(1) << LEDGER_FRAME_OFFSET_BITS) - 1);
}

/// The high bits of an ELF address, which a frame has no room for. They are 0 in most files.
static inline uint64_t ledger_base(uint64_t address)
{
    return address - ledger_frame_offset(address);
}

static inline uint32_t ledger_extent_entries(uint32_t extent)
{
    return (uint32_t)LEDGER_FIRST_EXTENT_ENTRIES << extent / LEDGER_EXTENTS_OF_A_SIZE;
}

/// The least power of two at which the cohorts cover this age.
static inline int64_t ledger_cohort_seconds(int64_t age_ms)
{
    int64_t seconds = 1;
    while (age_ms / 1000 / LEDGER_MAX_COHORTS >= seconds)
        seconds *= 2;
    return seconds;
}
