// The CSV and TSV logs of PerfMon, typeperf and relog: a header of counters' paths, and then a row
// for each time.
#include <ctype.h>
#include <math.h>

#include "server/formats/read/perfmon_cells.h"
#include "server/formats/read/perfmon_log.h"
#include "server/formats/read/perfmon_times.h"

/// One header and its rows. Logs that were joined have several.
struct table {
    struct reading *reading;
    struct header header;
    struct row_times times;
    struct perfmon_log log;
    char decimal_mark;      // 0 while nothing has shown it
    bool has_warned;        // of a guess at that
    size_t first_text_line; // of those that are no rows, which may only follow the last
};

static void table_deinit(struct table *table)
{
    perfmon_log_deinit(&table->log);
}

static char find_header(struct lh_bytes *head)
{
    char delimiter = 0;
    for (struct lh_bytes line; !delimiter && head_next_line(head, &line);)
        delimiter = header_delimiter(line);
    return delimiter;
}

static bool recognises(struct lh_bytes head)
{
    return find_header(&head);
}

/// By the first number that can be read in only one way.
static char find_decimal_mark(struct lh_bytes head)
{
    bool may_be_cut = head.len > INPUT_HEAD_BYTES / 4;
    char delimiter = find_header(&head);
    for (struct lh_bytes line, cell; head_next_line(&head, &line) && (head.len || !may_be_cut);) {
        struct cells cells = {line, .delimiter = delimiter};
        cells_next(&cells, &cell);
        for (struct figure figure; cells_next(&cells, &cell);) {
            figure_read(cell, &figure);
            if (figure.kind == FIGURE_SURE && figure.decimal_mark)
                return figure.decimal_mark;
        }
    }
    return 0;
}

static const char *shown(struct table *table, struct lh_bytes cell)
{
    cell.len = LH_MIN(cell.len, (size_t)64);
    const char *text = input_text(table->reading->input, &table->reading->scratch, cell);
    return text ? text : "";
}

/// Sizes and counts are whole, so a mark in one stands between thousands.
static struct lh_error *guess_value(struct table *table, const struct figure *figure,
                                    struct lh_bytes cell, struct log_column *column)
{
    const struct meaning *meaning = column->heading.meaning;
    bool is_whole = meaning && (meaning->role == ROLE_LEVEL || meaning->role == ROLE_PID);
    char usual_mark = table->header.delimiter == ';' ? ',' : '.';
    column->value = figure_value(figure, usual_mark);
    if (is_whole && column->value != floor(column->value))
        column->value = figure_value(figure, 0);
    // PerfMon's own rows need no guess, nor do those where a comma could not be a decimal one.
    bool is_sure =
        is_whole ? column->value == figure_value(figure, 0)
                 : !table->times.is_resaved && figure->decimal_mark == '.' && usual_mark == '.';
    if (is_sure || table->has_warned)
        return NULL;
    table->has_warned = true;
    return reading_warn(table->reading,
                        "'%s' in line %zu is read as %.10g; --decimal point or --decimal comma "
                        "settles it",
                        shown(table, cell), input_line_number(table->reading->input),
                        column->value);
}

static struct lh_error *read_value(struct table *table, struct lh_bytes cell,
                                   struct log_column *column)
{
    column->value = NAN;
    if (!column->heading.text)
        return NULL;
    struct figure figure;
    figure_read(cell, &figure);
    if (figure.kind == FIGURE_SURE && !table->decimal_mark)
        table->decimal_mark = figure.decimal_mark;
    if (figure.kind == FIGURE_BLANK)
        return NULL;
    if (figure.kind == FIGURE_BAD)
        column->value = INFINITY;
    else if (!column->is_kept && !column->heading.meaning)
        column->value = *cell.data == '-' ? -1 : 0; // only that it is there matters
    else if (figure.kind == FIGURE_DOUBTFUL && !table->decimal_mark)
        LH_TRY(guess_value(table, &figure, cell, column));
    else
        column->value = figure_value(&figure, table->decimal_mark);
    if (fabs(column->value) < 1e100)
        return NULL;
    return lh_error_new(LH_MALFORMED, "'%s' is not a value for %s", shown(table, cell),
                        column->heading.text);
}

static struct lh_error *read_values(struct table *table, struct cells *cells, bool is_quoted)
{
    size_t count = 0, wanted = table->log.column_count;
    for (struct lh_bytes cell; cells_next(cells, &cell); count++) {
        if (count < wanted)
            LH_TRY(read_value(table, cell, &table->log.columns[count]));
        else if (cell.len && count >= table->header.cell_count)
            return lh_error_new(LH_MALFORMED, "the row has more cells than the header's %zu",
                                table->header.cell_count + 1);
    }
    if (cells->is_cut)
        return lh_error_new(LH_MALFORMED, "the row is cut short, inside its cell %zu", count + 1);
    // Empty cells at the end of a line of tabs are lost with its white space.
    if (count < wanted && (is_quoted || table->header.delimiter != '\t'))
        return lh_error_new(LH_MALFORMED, "the row is cut short: it has %zu cells of %zu",
                            count + 1, wanted + 1);
    for (; count < wanted; count++)
        table->log.columns[count].value = NAN;
    return NULL;
}

static bool has_figures(struct cells cells)
{
    struct figure figure = {.kind = FIGURE_BLANK};
    for (struct lh_bytes cell; figure.kind == FIGURE_BLANK && cells_next(&cells, &cell);)
        figure_read(cell, &figure);
    return figure.kind == FIGURE_SURE || figure.kind == FIGURE_DOUBTFUL;
}

static struct lh_error *read_row(struct table *table, struct lh_bytes line)
{
    struct cells cells = {line, .delimiter = table->header.delimiter};
    struct lh_bytes time;
    cells_next(&cells, &time);
    bool is_row = has_figures(cells) ||
                  (time.len && isdigit(*time.data) && (!cells.is_done || *line.data == '"'));
    if (!is_row) { // such as typeperf's last words, or a prompt
        if (time.len && !table->first_text_line)
            table->first_text_line = input_line_number(table->reading->input);
        return NULL;
    }
    if (table->first_text_line)
        return lh_error_new(LH_MALFORMED, "rows go on after line %zu, which is not one",
                            table->first_text_line);
    LH_TRY(row_times_add(&table->times, table->reading, time));
    LH_TRY(read_values(table, &cells, *line.data == '"'));
    return perfmon_log_add_row(&table->log);
}

static struct lh_error *begin_table(struct table *table, struct lh_bytes line)
{
    struct reading *reading = table->reading;
    LH_TRY(header_read(reading, line, &table->header));
    for (bool is_open = table->header.is_cut; is_open;) {
        LH_TRY(input_next_line(reading->input, &line));
        is_open = line.len && !memchr(line.data, '"', line.len);
    }
    table->times = (struct row_times){.has_bias = table->header.has_bias,
                                      .bias_minutes = table->header.bias_minutes};
    return perfmon_log_init(&table->log, reading, &table->header);
}

static struct lh_error *end_table(struct table *table)
{
    if (!table->log.row)
        return NULL;
    int64_t *unix_ms;
    LH_TRY(row_times_settle(&table->times, table->reading, &unix_ms));
    LH_TRY(perfmon_log_finish(&table->log, unix_ms));
    if (table->log.value_count)
        return NULL;
    return reading_warn(table->reading,
                        "it has no values of a memory counter that leakhound knows; 'leakhound "
                        "counters --all' lists its columns, and --counter NAME=HEADING names one");
}

/// From the header in `line` up to the next, which it leaves there.
static struct lh_error *read_table(struct reading *reading, char decimal_mark,
                                   struct lh_bytes *line, size_t *row_count)
{
    LH_AUTO(table_deinit) struct table table = {.reading = reading, .decimal_mark = decimal_mark};
    LH_TRY(begin_table(&table, *line));
    for (;;) {
        LH_TRY(input_next_line(reading->input, line));
        if (!line->len || (memchr(line->data, '\\', line->len) && header_delimiter(*line)))
            break;
        LH_TRY(read_row(&table, *line));
    }
    *row_count += table.log.row;
    return end_table(&table);
}

static struct lh_error *read_log(struct reading *reading)
{
    char decimal_mark = reading->hints->decimal_mark;
    if (!decimal_mark)
        decimal_mark = find_decimal_mark(input_head(reading->input));
    struct lh_bytes line;
    do
        LH_TRY(input_next_line(reading->input, &line));
    while (line.len && !header_delimiter(line));
    if (!line.len)
        return lh_error_new(LH_MALFORMED, "there is no header that names counters");
    size_t row_count = 0;
    while (line.len)
        LH_TRY(read_table(reading, decimal_mark, &line, &row_count));
    return row_count ? NULL : lh_error_new(LH_MALFORMED, "the log has a header and no rows");
}

const struct format perfmon_format = {
    .name = "perfmon", .recognises = recognises, .read = read_log};
