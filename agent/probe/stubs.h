// Rows for code that the kernel and the linker supply with no unwind table, or with a wrong one:
// on arm64, the trampoline that signal handlers return to, and the PLT. Any thread.
#pragma once

#include "agent/probe/cfi.h"

/// False unless the instruction at `pc` is in such code.
#if defined(__aarch64__)
bool stubs_row_at(uintptr_t pc, bool is_interrupted, struct cfi_row *row);
#else
static inline bool stubs_row_at(LH_UNUSED uintptr_t pc, LH_UNUSED bool is_interrupted,
                                LH_UNUSED struct cfi_row *row)
{
    return false;
}
#endif
