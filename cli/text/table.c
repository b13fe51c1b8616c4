#include "cli/text/table.h"

#include <assert.h>
#include <limits.h>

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

/// That of its widest cell under `bound`, or of its heading.
static int width_under(const struct table *table, size_t column, int bound)
{
    int width = screen_text_width(table->columns[column].heading);
    for (size_t i = column; i < table->cells.count; i += table->column_count) {
        int own = screen_text_width(table->cells.items[i]);
        width = own < bound ? LH_MAX(width, own) : width;
    }
    return width;
}

static bool is_empty(const struct table *table, size_t column)
{
    for (size_t i = column; i < table->cells.count; i += table->column_count)
        if (*table->cells.items[i])
            return false;
    return true;
}

static int total_width(const struct table *table, const int *widths)
{
    int total = -GAP_COLUMNS;
    for (size_t i = 0; i < table->column_count; i++)
        total += widths[i] ? widths[i] + GAP_COLUMNS : 0;
    return total;
}

static size_t count_as_wide(const struct table *table, size_t column, int width)
{
    size_t count = 0;
    for (size_t i = column; i < table->cells.count; i += table->column_count)
        count += screen_text_width(table->cells.items[i]) == width;
    return count;
}

/// Narrows to its next widest cell the column of text that gains most for each row that it breaks.
static bool narrow_one(const struct table *table, int *widths)
{
    int *best = NULL, narrowed = 0;
    double best_gain = 0;
    for (size_t i = 0; i + 1 < table->column_count; i++) {
        if (table->columns[i].kind != COLUMN_TEXT)
            continue;
        int next = LH_MAX(width_under(table, i, widths[i]), 1);
        double gain = (widths[i] - next) / (double)LH_MAX(count_as_wide(table, i, widths[i]), 1);
        if (gain > best_gain) {
            best = &widths[i];
            best_gain = gain;
            narrowed = next;
        }
    }
    if (best)
        *best = narrowed;
    return best != NULL;
}

/// A column that is left out gets 0.
static void measure(const struct table *table, int room, int *widths)
{
    for (size_t i = 0; i < table->column_count; i++)
        widths[i] = is_empty(table, i) ? 0 : width_under(table, i, INT_MAX);
    if (!room)
        return;
    for (size_t i = table->column_count; i-- && total_width(table, widths) > room;)
        if (table->columns[i].kind == COLUMN_EXTRA)
            widths[i] = 0;
    size_t last = table->column_count - 1;
    if (table->columns[last].kind == COLUMN_TEXT)
        widths[last] = LH_MIN(widths[last], LEAST_FLOWING_COLUMNS);
    while (total_width(table, widths) > room && narrow_one(table, widths))
        continue;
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
        int width = screen_text_width(text);
        int column = start + (table->columns[i].kind == COLUMN_NUMBER ? widths[i] - width : 0);
        bool flows =
            i + 1 == table->column_count && screen->width && column + width > screen->width;
        if (*text)
            screen_move_for(screen, flows ? (int)strcspn(text, " ") : width, column);
        if (flows)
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
    measure(table, screen->width, widths);
    if (table->cells.count && table->columns[0].heading)
        print_row(table, widths, NULL, screen);
    for (size_t i = 0; i < table->cells.count; i += table->column_count)
        print_row(table, widths, &table->cells.items[i], screen);
    return NULL;
}
