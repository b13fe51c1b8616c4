// The functions and variables of .symtab and .dynsym, by the addresses that they span.
#pragma once

#include <gelf.h>

#include "base/error.h"
#include "server/symbols/helper/range_index.h"

struct symbol {
    const char *name; // as the file has it
    uint64_t start;
    bool is_local;
};

struct symbol_tables {
    range_index functions;
    range_index variables; // and constants, such as vtables; none lies among code
};

/// Adds the file's symbols, which borrow from it. After an error those that were sound are in.
LH_MUST_USE struct lh_error *symbol_table_add(struct lh_arena *arena, struct symbol_tables *tables,
                                              Elf *elf);

/// The symbol whose extent holds `address`, or NULL. Among aliases it is the most public one, and
/// between equals the one called `hint`, which may be NULL.
const struct symbol *symbol_table_find(const range_index *table, uint64_t address,
                                       const char *hint);
