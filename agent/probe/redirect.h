// Leads to the hooks those calls that the loader's order of search does not. The hooks are whatever
// the probe exports. Pages get their protection back. Call image_start first.
#pragma once

#include "agent/probe/symbols.h"

struct route {
    const char *name;
    const struct link_map *module;
    uintptr_t from, to;
};

struct routes {
    struct route *items;
    size_t count;
};

/// Makes the symbol tables of the libraries behind the hooks name the hooks, so that every later
/// look-up finds those: lazy binding, dlsym, and libraries loaded later, even with RTLD_DEEPBIND.
/// False if some table cannot be written.
bool redirect_lookups(void);

/// For a late start: also replaces the functions' addresses wherever the libraries' own data holds
/// them. Needs the loader's lock. On failure, it puts everything back.
bool redirect_all(void);

/// For hooks that are not exported: leads to them every call from outside the one library that
/// defines their names, as far as its tables can be written. For start-up, early or late.
void redirect_unexported(struct routes routes);

/// Leads the probe's own calls to memcmp and its kin past a sanitizer's. ThreadSanitizer does not
/// see the probe's lock, and would report races in its tables.
void redirect_own_string_calls(void);
