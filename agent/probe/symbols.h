// Looks up dynamic symbols in the loaded modules' own tables. Unlike dlsym, this neither allocates
// nor changes what dlerror reports, so it works inside the first malloc, and it needs no libdl.
// It does not guard against a dlclose in another thread, so it is for start-up, not for sampling.
#pragma once

#include <link.h>
#include <stddef.h>
#include <stdint.h>

/// All zero if there is none.
struct symbol {
    uintptr_t address;
    size_t bytes;
    const struct link_map *module;
};

/// The definition that the program uses, which may be the probe's.
struct symbol symbols_find_first(const char *name);

/// The definition that the probe's hides.
struct symbol symbols_find_next(const char *name);

const struct link_map *symbols_own_module(void);
