// Rows of text in aligned columns. A column whose cells are all empty is left out.
#pragma once

#include "base/vector.h"
#include "cli/text/screen.h"

enum column_kind {
    COLUMN_TEXT,
    COLUMN_NUMBER, // aligned to the right
    COLUMN_EXTRA,  // text that is left out, the last first, of a table too wide for a terminal
};

struct column {
    const char *heading; // NULL in every column of a table that has no headings
    enum column_kind kind;
};

struct table {
    struct lh_arena *arena;
    const struct column *columns;
    size_t column_count;
    LH_VECTOR(char *) cells;
    bool failed;
};

#define TABLE_OF(in_arena, column_array)                                                           \
    ((struct table){                                                                               \
        .arena = (in_arena), .columns = (column_array), .column_count = LH_COUNT(column_array)})

/// Fills the next cell, row by row, with a copy of `text`. NULL is empty.
void table_add(struct table *table, const char *text);
LH_PRINTF(2, 3) void table_printf(struct table *table, const char *format, ...);

/// Prints nothing if there are no rows. To fit a terminal the last column is broken between words,
/// and a row goes on in the next line after a long name: one that was cut short could not be pasted
/// into the next command.
LH_MUST_USE struct lh_error *table_print(const struct table *table, struct screen *screen);
