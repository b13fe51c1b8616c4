// The files that sampled stacks pass through. They are kept after a file is unloaded.
// Needs the lock.
#pragma once

#include "agent/probe/image.h"
#include "agent/probe/ledger.h"

struct module {
    uintptr_t bias;
    uint64_t base; // see ledger_base
    uint64_t mark; // for a file with no build-id
    struct ledger_module record;
    char path[];
};

/// Notes the program's path, which a later chroot could hide.
void modules_start(void);

/// The number of the module that holds `address`: 0 if none does, or if there is no room.
/// `segment` is set to addresses that have the same answer for as long as this one has.
uint16_t modules_number_at(uintptr_t address, struct address_range *segment);

uint16_t modules_count(void);
const struct module *modules_get(uint16_t number);
