// Steps out of a frame by its whole row of the unwind table, keeping every register. It is many
// times slower than a cached rule, and is for the frames that no rule describes. Any thread.
#pragma once

#include "agent/probe/cfi.h"

struct registers {
    uintptr_t values[ARCH_DWARF_REGISTERS];
    arch_register_set known;
    bool is_interrupted; // the pc is that of the next instruction to run, and no return address
};

static inline arch_register_set registers_bit(int number)
{
    return (arch_register_set)1 << number;
}

static inline bool registers_know(const struct registers *registers, uint64_t number)
{
    return number < ARCH_DWARF_REGISTERS && registers->known >> number & 1;
}

/// Makes them the caller's. False, leaving them as they were, if there is no row for their pc or
/// the caller's pc and stack pointer cannot be worked out.
bool registers_step_out(struct registers *registers);

/// Makes them those of the calling thread's frame at `sp`, with all that calls preserve. They must
/// be zeroed, or else from an earlier call for a frame further in.
bool registers_catch_up(struct registers *registers, uintptr_t sp);
