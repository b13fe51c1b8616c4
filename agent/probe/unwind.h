// Walks the calling thread's stack: by cached rules where they are enough, by whole rows of
// .eh_frame through signal frames and expressions, and by frame pointers through code with no
// table. Any thread, and safe to re-enter. It takes no lock, and reads only what is known to be
// readable.
#pragma once

#include <stddef.h>

#include "agent/probe/ledger.h"
#include "agent/probe/rules.h"

/// The `slot` of a frame pointer that was still in its register.
#define WALK_IN_REGISTER UINT32_MAX

/// A frame pointer that a walk relied on: where it was, and where it pointed.
struct walk_link {
    uint32_t slot, target;
};

/// A stack, and every word of memory that finding it depended on. Places are in bytes above the
/// first frame's stack pointer.
struct walk {
    uint32_t depth, link_count;
    uint32_t native_depth; // how many frames come before the first outside any file
    bool truncated;        // too deep, or there was no way to go on
    bool is_repeatable;    // the same words in the same places would give the same stack
    bool was_foreseen;     // every frame was where the walk before had one
    size_t span_bytes;     // all places are below this
    uintptr_t origin;      // the first frame's stack pointer
    struct libraries_met libraries;
    /// Return addresses, innermost first. For a frame that made no call, as when a signal came, it
    /// is one past the start of the instruction, so that the byte before is always the place.
    uintptr_t pcs[LEDGER_MAX_DEPTH];
    uint32_t slots[LEDGER_MAX_DEPTH]; // where each but the first was found
    struct walk_link links[LEDGER_MAX_DEPTH];
};

/// Call on the main thread, after image_start and before anything below.
void unwind_start(void);

/// Between samples, rules and outer frames leave the processor's caches, and a walk would wait for
/// each in turn. Most are those of the walk before, and this asks for them all at once.
void unwind_prefetch(const struct walk *earlier);

/// `first` must be a frame of the calling thread. `walk` is zeroed, or holds an earlier walk.
void unwind(const struct frame *first, struct walk *walk);
