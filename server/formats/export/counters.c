// Counters as CSV: a row for each sample of a process or node, and a column for each counter.
#include <inttypes.h>

#include "base/calendar.h"
#include "server/formats/export/csv_cell.h"
#include "server/formats/export/series_walk.h"
#include "server/formats/export/writer.h"

struct table {
    struct writing *writing;
    LH_VECTOR(struct lh_series) columns; // with the points of one owner that are yet to be written
    struct lh_buffer cell, owner;
};

static void table_deinit(struct table *table)
{
    lh_buffer_deinit(&table->cell);
    lh_buffer_deinit(&table->owner);
}

static struct lh_series *find_column(const struct table *table, const struct lh_series *series)
{
    for (size_t i = 0; i < table->columns.count; i++)
        if (!series_compare(&table->columns.items[i], series))
            return &table->columns.items[i];
    return NULL;
}

static struct lh_error *add_columns(struct table *table, const struct lh_counters *counters)
{
    for (size_t i = 0; i < counters->series.count; i++) {
        const struct lh_series *series = &counters->series.items[i];
        if (series->counter == LH_COUNTER_OTHER || find_column(table, series))
            continue;
        if (table->columns.count == LH_MOST_SERIES)
            return lh_error_new(LH_LIMIT, "there are over %d columns; select fewer processes",
                                LH_MOST_SERIES);
        // A log's heading names one process, and the column is of all.
        struct lh_series column = {.counter = series->counter,
                                   .detail = series->detail,
                                   .name = series->detail ? series->name
                                                          : lh_counter_name(series->counter)};
        LH_TRY_ALLOC(LH_PUSH(&table->writing->scratch, &table->columns, column));
    }
    return NULL;
}

static void put_text(struct table *table, struct lh_buffer *out, const char *text)
{
    append_clean(&table->cell, text ? text : "");
    put_cell(out, &table->cell);
}

/// Spreadsheets take RFC 3339's letters for text.
static void put_time(struct lh_buffer *out, int64_t unix_ms)
{
    struct lh_label time = lh_format_rfc3339(unix_ms);
    *strchr(time.text, 'T') = ' ';
    lh_buffer_append(out, time.text, strcspn(time.text, "Z"));
}

static void put_row(struct table *table, int64_t time_unix_ms)
{
    struct lh_buffer *out = &table->writing->out;
    put_time(out, time_unix_ms);
    lh_buffer_append_text(out, lh_buffer_text(&table->owner));
    for (size_t i = 0; i < table->columns.count; i++) {
        struct lh_point point;
        lh_buffer_append_text(out, ",");
        if (series_take(&table->columns.items[i], time_unix_ms, &point))
            lh_buffer_printf(out, "%.16g", point.value);
    }
    lh_buffer_append_text(out, "\r\n");
}

/// A node is given as a process with no service and no pid.
static struct lh_error *put_rows(struct table *table, const struct lh_history *owner)
{
    lh_buffer_truncate(&table->owner, 0);
    put_text(table, &table->owner, owner->node);
    put_text(table, &table->owner, owner->service);
    lh_buffer_append_text(&table->owner, ",");
    if (owner->pid)
        lh_buffer_printf(&table->owner, "%" PRId64, owner->pid);
    for (size_t i = 0; i < owner->counters.series.count; i++) {
        struct lh_series *column = find_column(table, &owner->counters.series.items[i]);
        if (column)
            column->points = owner->counters.series.items[i].points;
    }
    for (int64_t at;
         (at = series_first_time(table->columns.items, table->columns.count)) < INT64_MAX;) {
        put_row(table, at);
        // Empty cells can make the text far larger than the samples.
        size_t most_bytes = table->writing->scratch.limit_bytes;
        if (most_bytes && table->writing->out.len > most_bytes)
            return lh_error_no_memory();
    }
    return lh_buffer_error(&table->owner);
}

struct lh_error *write_counters(struct writing *writing)
{
    const struct lh_fleet *fleet = &writing->weighing->excerpts[0];
    LH_AUTO(table_deinit) struct table table = {.writing = writing};
    for (size_t i = 0; i < fleet->processes.count; i++)
        LH_TRY(add_columns(&table, &fleet->processes.items[i].counters));
    for (size_t i = 0; i < fleet->nodes.count; i++)
        LH_TRY(add_columns(&table, &fleet->nodes.items[i].counters));
    if (!table.columns.count)
        return NULL;
    lh_sort(table.columns.items, table.columns.count, sizeof *table.columns.items, series_compare);
    lh_buffer_append_text(&writing->out, "time_utc,node,service,pid");
    for (size_t i = 0; i < table.columns.count; i++)
        put_text(&table, &writing->out, table.columns.items[i].name);
    lh_buffer_append_text(&writing->out, "\r\n");
    for (size_t i = 0; i < fleet->processes.count; i++)
        LH_TRY(put_rows(&table, &fleet->processes.items[i]));
    for (size_t i = 0; i < fleet->nodes.count; i++)
        LH_TRY(put_rows(&table, &(struct lh_history){.node = fleet->nodes.items[i].name,
                                                     .counters = fleet->nodes.items[i].counters}));
    return NULL;
}
