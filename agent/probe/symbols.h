// Looks up dynamic symbols in the loaded modules' own tables. Unlike dlsym, this neither allocates
// nor changes what dlerror reports, so it works inside the first malloc, and it needs no libdl.
// It does not guard against a dlclose in another thread, so it is for start-up, not for sampling.
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A program that uses musl inherits LD_PRELOAD too, and a symbol that its loader could not find
// would keep it from starting. There the probe only passes calls on.
#pragma weak _r_debug

bool symbols_are_glibcs(void);

/// All zero if there is none.
struct symbol {
    uintptr_t address;
    size_t bytes;
    const struct link_map *module;
};

/// The definition that the program uses, which may be the probe's.
struct symbol symbols_find_first(const char *name);

/// The definition that the probe's hides, as it was before any symbols_repoint. For a probe that
/// was loaded late, it is the first in any library, which is where a preloaded one would look.
struct symbol symbols_find_next(const char *name);

/// A definition that takes the program's calls before they can reach the probe's, if there is one.
struct symbol symbols_find_ahead(const char *name);

/// glibc's own, whoever stands in front of it.
struct symbol symbols_find_in_libc(const char *name);

const struct link_map *symbols_own_module(void);

/// Whether the probe comes after libc, as it does when it is loaded by dlopen.
bool symbols_is_loaded_late(void);

struct symbol_export {
    const char *name;
    uintptr_t address;
};

/// Goes through the probe's own functions. Start with `*at` zero.
bool symbols_next_export(uint32_t *at, struct symbol_export *export);

/// Goes through a module's definitions of a name, old versions too. Start with `after` NULL.
const Elf64_Sym *symbols_next_version(const struct link_map *module, const char *name,
                                      const Elf64_Sym *after);

/// Changes an entry, which must be writable. False if there is no room to remember its old value.
bool symbols_repoint(const Elf64_Sym *entry, Elf64_Addr value);

/// A walk over the aligned words that the loader fills in with a symbol's value.
struct symbol_references {
    uintptr_t *slot; // the current one
    const Elf64_Sym *symbol, *symbols;
    const char *names;
    uintptr_t bias;
    struct {
        const Elf64_Rela *items;
        size_t at, count;
    } lists[2];
};

struct symbol_references symbols_references_of(const struct link_map *module);
bool symbols_next_reference(struct symbol_references *references);

static inline const char *symbols_reference_name(const struct symbol_references *references)
{
    return references->names + references->symbol->st_name;
}
