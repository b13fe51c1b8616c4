// What the mapping calls do to the ranges. Any thread; call each after the kernel has succeeded.
//
// Every mapping is recorded, not a sample of them: they are few, and a range that was left out
// could not be told from an allocator's when mprotect opens it later.
#pragma once

#include "agent/probe/ranges.h"

/// Replaces whatever was at these addresses. Open ones are born now, on the caller's stack.
void mappings_note_map(struct address_range pages, enum range_state state);

/// By now another thread may have mapped these addresses again. So that its range is left alone,
/// `ticket` is from ranges_ticket before the system call.
void mappings_note_unmap(struct address_range pages, uint64_t ticket);

/// Opens the reserved ranges among these addresses, or closes the open ones.
void mappings_note_protect(struct address_range pages, enum range_state state);

/// Whether any of these addresses is in this state. False too if there is no telling.
bool mappings_include(struct address_range pages, enum range_state state);
