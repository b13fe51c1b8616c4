// The name of a function that DWARF describes. gcc records no mangled name for a C++ function with
// internal linkage, so that is put together from scopes and types, in the demangler's spelling:
// a function should not change its name by being inlined.
#pragma once

#include <elfutils/libdw.h>

#include "base/arena.h"
#include "base/error.h"

/// The name that its symbol would have, as far as DWARF says; NULL if it has none.
const char *dwarf_symbol_name(Dwarf_Die *function);

/// As a person reads it. `*name` is NULL if it has none.
LH_MUST_USE struct lh_error *dwarf_function_name(struct lh_arena *arena, Dwarf_Die *function,
                                                 char **name);
