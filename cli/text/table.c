#include "cli/text/table.h"

#include <assert.h>

#include "base/text.h"

enum { GAP_COLUMNS = 2, LEAST_FLOWING_COLUMNS = 24 };

void table_printf(struct table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *cell = lh_arena_vprintf(table->arena, format, arguments);
    va_end(arguments);
    // Now, since cleaning can change the width.
    lh_text_clean(cell);
    table->failed |= !cell || !LH_PUSH(table->arena, &table->cells, cell);
}

void table_add(struct table *table, const char *text)
{
    table_printf(table, "%s", text ? text : "");
}

static int column_width(const struct table *table, size_t column)
{
    int width = 0;
    for (size_t i = column; i < table->cells.count; i += table->column_count)
        width = LH_MAX(width, screen_text_width(table->cells.items[i]));
    return width ? LH_MAX(width, screen_text_width(table->columns[column].heading)) : 0;
}

/// A column that is left out gets 0.
static void measure(const struct table *table, int *widths)
{
    int total = -GAP_COLUMNS;
    for (size_t i = 0; i < table->column_count; i++) {
        widths[i] = column_width(table, i);
        total += widths[i] ? widths[i] + GAP_COLUMNS : 0;
    }
    for (size_t i = 0; total > SCREEN_COLUMNS && i < table->column_count; i++)
        if (table->columns[i].kind == COLUMN_EXTRA)
            widths[i] = 0;
}

/// `cells` is NULL for the headings.
static void print_row(const struct table *table, const int *widths, char *const *cells,
                      struct screen *screen)
{
    int start = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        if (!widths[i])
            continue;
        const char *text = cells ? cells[i] : table->columns[i].heading;
        bool is_number = table->columns[i].kind == COLUMN_NUMBER;
        if (*text)
            screen_pad(screen, start + (is_number ? widths[i] - screen_text_width(text) : 0));
        if (cells && i + 1 == table->column_count &&
            start + LEAST_FLOWING_COLUMNS <= SCREEN_COLUMNS)
            screen_flow(screen, start, "%s", text);
        else
            screen_add(screen, cells ? STYLE_PLAIN : STYLE_STRONG, "%s", text);
        start += widths[i] + GAP_COLUMNS;
    }
    screen_end_line(screen);
}

struct lh_error *table_print(const struct table *table, struct screen *screen)
{
    int *widths = LH_NEW(table->arena, int, table->column_count);
    if (!widths || table->failed)
        return lh_error_no_memory();
    assert(table->column_count && table->cells.count % table->column_count == 0);
    measure(table, widths);
    if (table->cells.count && table->columns[0].heading)
        print_row(table, widths, NULL, screen);
    for (size_t i = 0; i < table->cells.count; i += table->column_count)
        print_row(table, widths, &table->cells.items[i], screen);
    return NULL;
}
