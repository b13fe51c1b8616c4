#include "cli/text/counters.h"

#include <inttypes.h>
#include <math.h>

#include "base/calendar.h"
#include "base/text.h"
#include "cli/text/sparkline.h"
#include "cli/text/table.h"
#include "proto/counters.h"

enum {
    FULL_COLUMNS = 16,
    BRIEF_COLUMNS = 12,
    MOST_DETAILS = 4,
    LEAST_SCALE_DIVISOR = 256, // so that a wobble in a large value is not drawn as a cliff
};

struct span {
    int64_t from_unix_ms, to_unix_ms;
};

/// An owner with its series.
struct group {
    const Lh__CounterOwner *owner;
    Lh__Series *const *series;
    size_t count;
};

typedef LH_VECTOR(struct group) groups;

struct page {
    struct lh_arena *arena;
    struct screen *screen;
    bool shows_all;
    bool has_begun;
};

static const Lh__Point *last_of(const Lh__Series *series)
{
    return series->points[series->n_points - 1];
}

static enum lh_counter counter_of(const Lh__Series *series)
{
    const char *detail;
    return series->counter ? lh_counter_parse(series->counter, &detail) : LH_COUNTER_OTHER;
}

static const Lh__Series *find(const struct group *group, enum lh_counter counter)
{
    for (size_t i = 0; i < group->count; i++)
        if (group->series[i]->n_points && counter_of(group->series[i]) == counter)
            return group->series[i];
    return NULL;
}

static struct span span_of(const struct group *list, size_t count)
{
    struct span span = {LH_LATEST_UNIX_MS, 0};
    for (const struct group *group = list; group < list + count; group++) {
        for (size_t i = 0; i < group->count; i++) {
            const Lh__Series *series = group->series[i];
            if (series->n_points)
                span = (struct span){LH_MIN(span.from_unix_ms, series->points[0]->time_unix_ms),
                                     LH_MAX(span.to_unix_ms, last_of(series)->time_unix_ms)};
        }
    }
    return span;
}

static struct lh_label format_value(const Lh__Series *series, double value)
{
    const double largest_whole = 1e18, smallest_rounded = 100;
    struct lh_label label;
    bool fits = fabs(value) < largest_whole;
    if (fits && lh_text_equal(series->unit, "bytes"))
        return lh_format_size(llround(value));
    if (fits && value > 0 && lh_text_equal(series->unit, "ms"))
        return lh_format_duration(llround(value));
    if (fits && (value == rint(value) || fabs(value) >= smallest_rounded))
        return lh_format_count(llround(value));
    snprintf(label.text, sizeof label.text, "%.3g", value);
    return label;
}

/// A total is drawn as its pace, or it would always be a ramp.
static size_t drawn_points(const Lh__Series *series, struct sparkline_point *points)
{
    for (size_t i = 0; i < series->n_points; i++) {
        points[i] =
            (struct sparkline_point){series->points[i]->time_unix_ms, series->points[i]->value};
        if (!series->cumulative || series->n_points < 2)
            continue;
        const Lh__Point *from = series->points[i ? i - 1 : 0], *to = series->points[i ? i : 1];
        points[i].value = fmax(0, to->value - from->value) /
                          fmax(1, (double)to->time_unix_ms - (double)from->time_unix_ms);
    }
    return series->n_points;
}

/// Fills four cells: the history, the first value, the last and the rate.
static void add_figures(const struct page *page, struct table *table, const Lh__Series *series,
                        struct span span, size_t columns)
{
    struct sparkline_point *points = LH_NEW(page->arena, struct sparkline_point, series->n_points);
    table->failed |= !points;
    bool has_history = points && span.to_unix_ms > span.from_unix_ms;
    struct sparkline line = {""};
    if (has_history) {
        double values[FULL_COLUMNS];
        sparkline_resample(points, drawn_points(series, points), span.from_unix_ms, span.to_unix_ms,
                           values, columns);
        struct sparkline_scale scale = sparkline_scale_of(values, columns);
        scale.high = fmax(scale.high, scale.low + fabs(scale.low) / LEAST_SCALE_DIVISOR);
        line = sparkline_draw(page->screen, values, columns, scale);
    }
    table_add(table, line.text);
    table_add(table,
              series->n_points > 1 ? format_value(series, series->points[0]->value).text : "");
    table_add(table, format_value(series, last_of(series)->value).text);
    if (series->per_hour != 0)
        table_printf(table, "%s%s/h", series->per_hour > 0 ? "+" : "-",
                     format_value(series, fabs(series->per_hour)).text);
    else
        table_add(table, NULL);
}

static void begin_part(struct page *page)
{
    if (page->has_begun)
        screen_end_line(page->screen);
    page->has_begun = true;
}

static void end_title(const struct page *page, struct span span)
{
    if (span.to_unix_ms > span.from_unix_ms)
        screen_flow(page->screen, 2, ", over the %s to %s",
                    lh_format_time_between(span.from_unix_ms, span.to_unix_ms).text,
                    lh_format_local_time(span.to_unix_ms).text);
    else
        screen_flow(page->screen, 2, ", at %s", lh_format_local_time(span.to_unix_ms).text);
    screen_end_line(page->screen);
}

static void print_title(const struct page *page, const Lh__CounterOwner *owner, struct span span)
{
    struct screen *screen = page->screen;
    if (owner->is_node) {
        screen_add(screen, STYLE_STRONG, "Node%s%s", owner->node ? " " : "",
                   owner->node ? owner->node : "");
    } else {
        screen_add(screen, STYLE_STRONG, "%s", owner->service ? owner->service : "Process");
        if (owner->has_pid)
            screen_flow(screen, 2, ", pid %" PRId64, owner->pid);
        if (owner->node)
            screen_flow(screen, 2, " on %s", owner->node);
        if (owner->has_ended_unix_ms)
            screen_flow(screen, 2, " (ended)");
    }
    end_title(page, span);
}

/// Those that are said in a line under the table, with the counter that each holds in.
static const struct {
    enum lh_counter limit, use;
    const char *words;
} limits[] = {
    {LH_COUNTER_CGROUP_LIMIT, LH_COUNTER_CGROUP_USED, "in its cgroup"},
    {LH_COUNTER_VIRTUAL_LIMIT, LH_COUNTER_VIRTUAL, "of address space"},
    {LH_COUNTER_MAPPINGS_LIMIT, LH_COUNTER_MAPPINGS, "mappings"},
    {LH_COUNTER_OPEN_FILES_LIMIT, LH_COUNTER_OPEN_FILES, "open files"},
    {LH_COUNTER_NODE_TOTAL, LH_COUNTER_NODE_AVAILABLE, "of memory"},
    {LH_COUNTER_NODE_SWAP_TOTAL, LH_COUNTER_NODE_SWAP_USED, "of swap"},
    {LH_COUNTER_NODE_COMMIT_LIMIT, LH_COUNTER_NODE_COMMITTED, "committed"},
};

static void print_limits(const struct page *page, const struct group *group)
{
    const Lh__Series *is_strict = find(group, LH_COUNTER_NODE_COMMIT_IS_STRICT);
    size_t said = 0;
    for (size_t i = 0; i < LH_COUNT(limits); i++) {
        const Lh__Series *limit = find(group, limits[i].limit), *use = find(group, limits[i].use);
        if (!limit || last_of(limit)->value == 0 ||
            (use && last_of(use)->time_unix_ms > last_of(limit)->time_unix_ms))
            continue;
        bool is_lax = limits[i].limit == LH_COUNTER_NODE_COMMIT_LIMIT && is_strict &&
                      last_of(is_strict)->value == 0;
        screen_flow(page->screen, 2, "%s %s %s%s",
                    said++ ? "," : "Limits:", format_value(limit, last_of(limit)->value).text,
                    limits[i].words, is_lax ? " (not enforced)" : "");
    }
    if (said)
        screen_end_line(page->screen);
}

static bool is_worth_a_row(const Lh__Series *series)
{
    enum lh_counter counter = counter_of(series);
    bool is_told_elsewhere = counter == LH_COUNTER_NODE_COMMIT_IS_STRICT ||
                             counter == LH_COUNTER_NODE_VANISHED ||
                             counter == LH_COUNTER_NODE_UNREADABLE;
    for (size_t i = 0; i < LH_COUNT(limits); i++)
        is_told_elsewhere |= counter == limits[i].limit;
    for (size_t i = 0; !is_told_elsewhere && i < series->n_points; i++)
        if (series->points[i]->value != 0)
            return true;
    return false;
}

/// The title has said what the start of a heading says. A total's heading may name a rate.
static void add_name(const struct page *page, struct table *table, const Lh__Series *series)
{
    const char *last = page->shows_all ? NULL : strrchr(series->name, '\\');
    table_printf(table, "%s%s", last ? last + 1 : series->name,
                 last && series->cumulative ? ", in total" : "");
}

static struct lh_error *print_in_full(struct page *page, const struct group *group)
{
    static const struct column columns[] = {{"HISTORY", COLUMN_TEXT},
                                            {"FIRST", COLUMN_NUMBER},
                                            {"LAST", COLUMN_NUMBER},
                                            {"RATE", COLUMN_NUMBER},
                                            {"COUNTER", COLUMN_TEXT}};
    struct table table = TABLE_OF(page->arena, columns);
    struct span span = span_of(group, 1);
    for (size_t i = 0, details = 0; i < group->count; i++) {
        const Lh__Series *series = group->series[i];
        details = series->detail ? details + 1 : 0;
        if (!series->n_points ||
            !(page->shows_all || (is_worth_a_row(series) && details <= MOST_DETAILS)))
            continue;
        add_figures(page, &table, series, span, FULL_COLUMNS);
        if (series->detail)
            table_printf(&table, "%s: %s",
                         counter_of(series) == LH_COUNTER_OPEN_PILE ? "open" : "slab",
                         series->detail);
        else
            add_name(page, &table, series);
    }
    begin_part(page);
    print_title(page, group->owner, span);
    LH_TRY(table_print(&table, page->screen));
    if (!page->shows_all)
        print_limits(page, group);
    return NULL;
}

/// A brief table draws the first of these that it has: a log may lack the usual one.
static const struct measure {
    enum lh_counter counter;
    const char *title;
} measures[] = {
    {LH_COUNTER_PRIVATE, "Private memory"},
    {LH_COUNTER_RESIDENT, "Resident memory"},
    {LH_COUNTER_MANAGED_AT_GC, "Managed heap"},
    {LH_COUNTER_VIRTUAL, "Virtual memory"},
    {LH_COUNTER_OPEN_FILES, "Open files or handles"},
    {LH_COUNTER_THREADS, "Threads"},
    {LH_COUNTER_NODE_AVAILABLE, "Available memory"},
    {LH_COUNTER_NODE_COMMITTED, "Committed memory"},
};

static struct measure measure_of(const groups *list)
{
    for (size_t i = 0; i < LH_COUNT(measures); i++)
        for (size_t j = 0; j < list->count; j++)
            if (find(&list->items[j], measures[i].counter))
                return measures[i];
    return list->items[0].owner->is_node
               ? (struct measure){LH_COUNTER_NODE_AVAILABLE, "Available memory"}
               : measures[0];
}

static void add_brief_row(const struct page *page, struct table *table, const struct group *group,
                          enum lh_counter counter, struct span span, bool names_node)
{
    const Lh__CounterOwner *owner = group->owner;
    table_add(table, names_node ? owner->node : NULL);
    table_add(table, owner->has_pid ? lh_arena_printf(page->arena, "%" PRId64, owner->pid) : NULL);
    table_add(table, owner->service);
    const Lh__Series *series = find(group, counter);
    if (series)
        add_figures(page, table, series, span, BRIEF_COLUMNS);
    while (!series && !table->failed && (table->cells.count + 1) % table->column_count)
        table_add(table, NULL);
    const Lh__Series *files = find(group, LH_COUNTER_OPEN_FILES);
    table_add(table, files ? format_value(files, last_of(files)->value).text : NULL);
}

static struct lh_error *print_briefly(struct page *page, const groups *list)
{
    static const struct column columns[] = {{"NODE", COLUMN_TEXT},    {"PID", COLUMN_NUMBER},
                                            {"SERVICE", COLUMN_TEXT}, {"HISTORY", COLUMN_TEXT},
                                            {"FIRST", COLUMN_NUMBER}, {"LAST", COLUMN_NUMBER},
                                            {"RATE", COLUMN_NUMBER},  {"FILES", COLUMN_EXTRA}};
    const Lh__CounterOwner *first = list->items[0].owner;
    bool names_nodes = first->is_node || !first->node;
    for (size_t i = 1; i < list->count; i++)
        names_nodes |= !lh_text_equal(list->items[i].owner->node, first->node);
    struct table table = TABLE_OF(page->arena, columns);
    struct span span = span_of(list->items, list->count);
    struct measure measure = measure_of(list);
    for (size_t i = 0; i < list->count; i++)
        add_brief_row(page, &table, &list->items[i], measure.counter, span, names_nodes);
    begin_part(page);
    screen_add(page->screen, STYLE_STRONG, "%s", measure.title);
    if (!names_nodes)
        screen_flow(page->screen, 2, " on %s", first->node);
    end_title(page, span);
    return table_print(&table, page->screen);
}

static struct lh_error *print_groups(struct page *page, const groups *list, bool in_full,
                                     int64_t total, const char *things)
{
    for (size_t i = 0; in_full && i < list->count; i++)
        LH_TRY(print_in_full(page, &list->items[i]));
    if (!in_full && list->count)
        LH_TRY(print_briefly(page, list));
    if (total > (int64_t)list->count && list->count)
        screen_truncated(page->screen, list->count, total, things);
    return NULL;
}

struct lh_error *counters_print(struct lh_arena *arena, const Lh__CountersQuery *query,
                                const Lh__CountersReply *reply, struct screen *screen)
{
    groups processes = {0}, nodes = {0};
    for (size_t owner = 0, next = 0; owner < reply->n_owners && next < reply->n_series; owner++) {
        struct group group = {reply->owners[owner], reply->series + next, 0};
        for (; next < reply->n_series && reply->series[next]->owner == owner; next++)
            group.count++;
        groups *list = group.owner->is_node ? &nodes : &processes;
        LH_TRY_ALLOC(!group.count || LH_PUSH(arena, list, group));
    }
    struct page page = {.arena = arena, .screen = screen, .shows_all = query->all};
    const Lh__Selection *select = query->select;
    bool is_about_nodes = !select->has_pid && !select->service && !select->version;
    LH_TRY(print_groups(&page, &processes, query->all || processes.count == 1,
                        reply->processes_total, "processes"));
    return print_groups(&page, &nodes, query->all || (is_about_nodes && nodes.count == 1),
                        reply->nodes_total, "nodes");
}
