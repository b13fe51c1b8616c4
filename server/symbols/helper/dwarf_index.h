// Finds the unit and the function that DWARF has for an address. libdw's own search depends on
// .debug_aranges, which clang leaves out, and walks a whole unit for every address.
#pragma once

#include <elfutils/libdw.h>

#include "base/error.h"
#include "server/symbols/helper/range_index.h"

/// Zeroed but for `arena`, it is closed and finds nothing.
struct dwarf_index {
    struct lh_arena *arena;
    Dwarf *dwarf, *shared;
    range_index code, units;
    const char *problem;        // the first reason why some answers are poorer than they could be
    const char *shared_problem; // why the dwz file that it refers to is not used
    bool is_split;
};

struct dwarf_place {
    Dwarf_Die *unit, *function; // either may be NULL
};

/// `shared` is the dwz file, or NULL. If `elf` has no DWARF, the index stays closed.
LH_MUST_USE struct lh_error *dwarf_index_open(struct dwarf_index *index, Elf *elf, Elf *shared);
void dwarf_index_close(struct dwarf_index *index);

/// Fails only for lack of memory; damage is noted in `problem`.
LH_MUST_USE struct lh_error *dwarf_index_find(struct dwarf_index *index, uint64_t address,
                                              struct dwarf_place *place);

/// Notes that libdw's last call failed.
void dwarf_index_note_damage(struct dwarf_index *index);
