// Works out the DWARF expressions of unwind tables, in a bounded number of steps. Any thread.
#pragma once

#include "agent/probe/readable.h"
#include "agent/probe/registers.h"
#include "base/bytes.h"

/// `first`, unless NULL, is on the stack at the start. False if the expression makes no sense,
/// or needs a register that is not known or memory that cannot be read.
bool expression_evaluate(struct lh_bytes code, const uintptr_t *first,
                         const struct registers *registers, struct readable *memory,
                         uintptr_t *result);
