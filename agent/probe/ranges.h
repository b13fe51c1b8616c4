// The program's private mappings, as disjoint ranges that later calls may split. A range is open,
// and then counts in a row, or only reserved. An allocator's are noted too, so that a scan of the
// heap can tell them from the rest. Needs the lock unless it says otherwise.
#pragma once

#include "agent/probe/rows.h"

enum range_state { RANGE_RESERVED, RANGE_OPEN, RANGE_OF_ALLOCATOR };

#define RANGES_OF_ANY_AGE UINT64_MAX

/// Stands for the ranges that have been added so far; 0 if none has. Any thread.
uint64_t ranges_ticket(void);

/// The addresses must be vacant. `row` has had them added, and is NULL unless they are open. False
/// if there is no room.
bool ranges_add(struct address_range addresses, enum range_state state, struct row *row);

/// Cuts these addresses out of the ranges that `ticket` stands for, and out of their rows.
void ranges_remove(struct address_range addresses, uint64_t ticket);

/// The first unbroken run of addresses in this state; empty if there is none.
struct address_range ranges_find_run(struct address_range within, enum range_state state);
