// Writes a stack in the ledger's short form, and keeps the table of call sites that this refers to.
// A site is never forgotten or changed; once the table is full, other frames are spelt out.
// Needs the lock.
#pragma once

#include "agent/probe/unwind.h"

/// Leaves frames in this code out of stacks. For start-up.
void sites_hide(struct address_range code);

/// The result lasts until the next call.
const struct ledger_stack *sites_encode(const struct walk *walk);

/// Sites are numbered from 1, and each is a ledger_site.
uint32_t sites_count(void);
uint64_t sites_get(uint32_t number);
