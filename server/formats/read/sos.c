// The tables of SOS's `dumpheap -stat` in a debugger's log. Each becomes a snapshot of the managed
// heap, in which a type is a stack of one frame.
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "base/calendar.h"
#include "base/text.h"
#include "server/formats/read/heap_builder.h"
#include "server/formats/read/scan.h"
#include "server/formats/read/sos_row.h"

enum { MOST_TABLES = 4096 };

/// What a table is of, by the command above it; the most useful first.
enum scope { SCOPE_HEAP, SCOPE_SOME_OBJECTS, SCOPE_OTHER_COMMAND };

struct table {
    struct heap_builder heap;
    enum scope scope;
    int64_t time_unix_ms;
    double objects, free_gaps, stated_objects;
    size_t last_line;
};

struct session {
    struct reading *reading;
    LH_VECTOR(struct table) tables;
    struct table *open;
    enum scope scope;     // of the next table
    int64_t time_unix_ms; // likewise
    bool needs_heading;   // as lists of objects, and what follows a table, can look like rows
    size_t count_column;
};

static void session_deinit(struct session *session)
{
    for (size_t i = 0; i < session->tables.count; i++)
        heap_builder_deinit(&session->tables.items[i].heap);
    free(session->tables.items);
}

static bool is_list_heading(struct lh_bytes line)
{
    return scan_text(&line, "Address") && scan_text(&line, "MT") && scan_text(&line, "Size");
}

static bool recognises(struct lh_bytes head)
{
    enum { CONVINCING_ROWS = 3 };
    size_t rows = 0, column;
    struct sos_row row;
    int64_t objects;
    for (struct lh_bytes line; head_next_line(&head, &line);) {
        if (sos_parse_heading(line, &column) || is_list_heading(line) ||
            (rows && sos_parse_total(line, &objects)))
            return true;
        rows = sos_parse_row(line, 0, &row) == SOS_NO_ROW ? 0 : rows + 1;
        if (rows == CONVINCING_ROWS)
            return true;
    }
    return false;
}

static struct lh_error *open_table(struct session *session)
{
    if (session->tables.count == MOST_TABLES)
        return lh_error_new(LH_LIMIT, "there are more than %d tables", MOST_TABLES);
    struct table table = {.heap = {.reading = session->reading, .kind = LH__KIND__MANAGED},
                          .scope = session->scope,
                          .time_unix_ms = session->time_unix_ms};
    LH_TRY_ALLOC(LH_PUSH(NULL, &session->tables, table));
    session->open = &session->tables.items[session->tables.count - 1];
    session->scope = SCOPE_HEAP;
    session->needs_heading = true;
    return NULL;
}

static struct lh_error *add_row(struct session *session, const struct sos_row *row)
{
    struct table *table = session->open;
    session->count_column = row->count_column;
    if (row->name.len == strlen("Free") && lh_bytes_start_with(row->name, "Free")) {
        table->free_gaps += (double)row->count;
        return NULL;
    }
    table->objects += (double)row->count;
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_frame type = {.function = input_text(session->reading->input, &arena, row->name)};
    LH_TRY_ALLOC(type.function);
    struct heap_record record = {
        .bytes = (double)row->bytes, .count = (double)row->count, .samples = row->count};
    LH_TRY(fleet_builder_add_stack(session->reading->builder,
                                   &(struct lh_stack){.frames = &type, .depth = 1}, &record.stack));
    return heap_builder_add(&table->heap, record);
}

static struct lh_error *read_in_table(struct session *session, struct lh_bytes line)
{
    struct sos_row row;
    enum sos_parse parse = sos_parse_row(line, session->count_column, &row);
    if (parse == SOS_ROW)
        return add_row(session, &row);
    if (parse == SOS_AMBIGUOUS_ROW)
        return lh_error_new(LH_MALFORMED, "spaces group the digits, and nothing shows where the "
                                          "count ends; put a second space before the size");
    int64_t objects;
    if (!sos_parse_total(line, &objects)) {
        bool marks_omission = scan_has(line, "...") || scan_has(line, "\u2026");
        return marks_omission ? NULL
                              : lh_error_new(LH_MALFORMED, "expected a row of MT, count, size and "
                                                           "type, or \"Total N objects\"");
    }
    struct table *table = session->open;
    table->stated_objects = (double)objects;
    table->last_line = input_line_number(session->reading->input);
    session->open = NULL;
    if (table->objects > table->stated_objects)
        return lh_error_new(LH_MALFORMED,
                            "the rows have %.0f objects, which is more than the total",
                            table->objects);
    return NULL;
}

static bool has_in_any_case(struct lh_bytes line, const char *word)
{
    for (size_t len = strlen(word); line.len >= len; scan_take(&line, 1))
        if (strncasecmp((const char *)line.data, word, len) == 0)
            return true;
    return false;
}

static void read_prompt(struct session *session, struct lh_bytes line)
{
    static const char *const others[] = {"gchandles", "finalizequeue", "!fq", "objsize"};
    static const char *const filters[] = {" -type", " -mt",   " -min",     " -max",
                                          " -gen",  " -dead", " -segment", " -heap"};
    if (has_in_any_case(line, "dumpheap")) {
        session->needs_heading = false;
        session->scope = SCOPE_HEAP;
        for (size_t i = 0; i < LH_COUNT(filters); i++)
            if (has_in_any_case(line, filters[i]))
                session->scope = SCOPE_SOME_OBJECTS;
        return;
    }
    for (size_t i = 0; i < LH_COUNT(others); i++)
        if (has_in_any_case(line, others[i])) {
            session->needs_heading = true;
            session->scope = SCOPE_OTHER_COMMAND;
        }
}

/// "Mon Apr 30 12:09:11.000 2012 (UTC + 2:00)", as WinDbg prints for a dump and for `.time`.
static struct lh_error *read_time(struct session *session, struct lh_bytes line)
{
    static const char *const months[] = {"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                         "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};
    scan_word(&line);
    size_t month = 0;
    while (month < LH_COUNT(months) && !scan_text(&line, months[month]))
        month++;
    uint64_t day, year = 0, hours = 0, minutes = 0;
    bool is_time = scan_number(&line, 10, &day);
    struct lh_bytes clock = scan_word(&line);
    is_time &=
        scan_number(&line, 10, &year) && (scan_text(&line, "(UTC") || scan_text(&line, "(GMT"));
    bool is_west = scan_text(&line, "-");
    if ((is_west || scan_text(&line, "+")) && scan_number(&line, 10, &hours) &&
        scan_text(&line, ":"))
        is_time &= scan_number(&line, 10, &minutes);
    char text[160];
    snprintf(text, sizeof text, "%04" PRIu64 "-%02zu-%02" PRIu64 "T%.*s%c%02" PRIu64 ":%02" PRIu64,
             year, month + 1, day, (int)LH_MIN(clock.len, 32), clock.data, is_west ? '-' : '+',
             hours, minutes);
    is_time &= lh_succeeded(lh_parse_rfc3339(text, &session->time_unix_ms));
    return is_time ? NULL
                   : lh_error_new(LH_MALFORMED, "the time must be like \"Sun Mar  1 14:00:00.000 "
                                                "2026 (UTC + 1:00)\"");
}

static struct lh_error *read_between_tables(struct session *session, struct lh_bytes line)
{
    struct sos_row row;
    if (sos_parse_heading(line, &session->count_column))
        return open_table(session);
    if (!session->needs_heading && sos_parse_row(line, 0, &row) != SOS_NO_ROW) {
        LH_TRY(open_table(session));
        return read_in_table(session, line);
    }
    if (scan_text(&line, "Debug session time:"))
        return read_time(session, line);
    session->needs_heading |= is_list_heading(line);
    if (lh_bytes_start_with(line, "!") || scan_past(&line, ">"))
        read_prompt(session, line);
    return NULL;
}

/// Keeps only the tables of the most useful scope, so that a closer look at one type, which often
/// follows, is not taken for the heap at a later time.
static struct lh_error *choose_tables(struct session *session)
{
    enum scope best = SCOPE_OTHER_COMMAND;
    struct table *tables = session->tables.items;
    size_t count = session->tables.count, kept = 0;
    for (size_t i = 0; i < count; i++)
        best = LH_MIN(best, tables[i].scope);
    if (best == SCOPE_OTHER_COMMAND)
        return lh_error_new(LH_MALFORMED, "the log ends with no table from dumpheap");
    for (size_t i = 0; i < count; i++) {
        if (tables[i].scope == best)
            tables[kept++] = tables[i];
        else
            heap_builder_deinit(&tables[i].heap);
    }
    session->tables.count = kept;
    if (kept < count)
        LH_TRY(reading_warn(session->reading, "left out %zu table%s that %s not of the whole heap",
                            count - kept, lh_plural(count - kept),
                            count - kept == 1 ? "is" : "are"));
    if (best == SCOPE_SOME_OBJECTS)
        LH_TRY(reading_warn(session->reading,
                            "dumpheap was given a filter, so this is not the whole heap"));
    return NULL;
}

static struct lh_error *add_snapshots(struct session *session)
{
    struct reading *reading = session->reading;
    struct table *tables = session->tables.items;
    size_t count = session->tables.count;
    bool have_times = true;
    for (size_t i = 0; i < count; i++)
        have_times &=
            tables[i].time_unix_ms && (!i || tables[i].time_unix_ms != tables[i - 1].time_unix_ms);
    for (size_t i = 0; i < count; i++) {
        struct table *table = &tables[i];
        if (table->objects + table->free_gaps < table->stated_objects)
            LH_TRY(reading_warn(
                reading, "the table that ends on line %zu is partial: it has %s of %s objects",
                table->last_line,
                lh_format_count((int64_t)(table->objects + table->free_gaps)).text,
                lh_format_count((int64_t)table->stated_objects).text));
        struct heap_origin origin = {.sample_bytes = 1};
        if (have_times)
            origin.time_unix_ms = table->time_unix_ms;
        else
            origin.earlier_ms = (int64_t)(count - 1 - i);
        LH_TRY(heap_builder_finish(&table->heap, origin));
    }
    return NULL;
}

static struct lh_error *read_sos(struct reading *reading)
{
    LH_AUTO(session_deinit) struct session session = {.reading = reading};
    for (;;) {
        struct lh_bytes line;
        LH_TRY(input_next_line(reading->input, &line));
        if (!line.len)
            break;
        LH_TRY(session.open ? read_in_table(&session, line) : read_between_tables(&session, line));
    }
    if (session.open)
        return lh_error_new(LH_MALFORMED, "the table is cut short: it has no \"Total N objects\"");
    LH_TRY(choose_tables(&session));
    return add_snapshots(&session);
}

const struct format sos_format = {.name = "sos", .recognises = recognises, .read = read_sos};
