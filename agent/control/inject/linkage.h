// What the target's own loader has loaded, read from its memory alone. So it does not matter
// whether the files are deleted, replaced or in another mount namespace. Every byte is distrusted.
#pragma once

#include <elf.h>

#include "agent/control/inject/memory.h"

struct library {
    char name[128]; // without its folder; "" for the program
    uint64_t bias;
    struct span extent;
    struct span spare_code; // between the end of its code and the end of that page
    uint64_t symbols, names, gnu_hash, old_hash;
    uint64_t unwind_index, call_relocations, call_relocation_bytes;
    bool defines_malloc;
};

struct linkage {
    LH_VECTOR(struct library) libraries; // the program first, in the loader's order
    const struct library *libc;
    struct library loader;
    uint64_t loader_state; // the address of r_debug.r_state
    struct span loader_data;
};

/// LH_UNSUPPORTED, with the cause, unless the program runs on glibc 2.28 or later.
/// LH_UNAVAILABLE while its loader is changing the list.
LH_MUST_USE struct lh_error *linkage_read(struct lh_arena *arena, const struct memory *memory,
                                          struct linkage *linkage);

/// Where a definition lies; empty at 0 if there is none. For a thread-local one, subtract the bias.
struct span library_symbol(const struct memory *memory, const struct library *library,
                           const char *name);

/// Whether `pc` is in a function that the library chose to suit the processor. In libc, those are
/// memcpy, memset, strlen and their kin, which take no lock and call nothing.
bool library_has_chosen_code_at(const struct memory *memory, const struct library *library,
                                uint64_t pc);

/// NULL for code in no library, such as a JIT's.
const struct library *linkage_library_at(const struct linkage *linkage, uint64_t address);

/// Whether any thread is in dlopen, dlclose, dlsym or dl_iterate_phdr, or in what those call.
bool linkage_loader_is_busy(const struct memory *memory, const struct linkage *linkage);
