#include "cli/text/growth_chart.h"

#include <math.h>

#include "base/calendar.h"
#include "base/text.h"
#include "cli/text/findings.h"
#include "cli/text/sparkline.h"

enum {
    INDENT = 2,
    LEAST_NAME_COLUMNS = 12,
    MOST_NAME_COLUMNS = 21,
    MOST_STEPS = 32,
    FIGURE_COLUMNS = 10,
    MOST_VERSIONS = 8,
    MOST_RESTART_MARKS = MOST_STEPS / 4, // more would hide the line
    FEWEST_NODES_FOR_A_MEAN = 3,
};

struct chart {
    const Lh__Finding *finding;
    const Lh__Timeline *timeline;
    struct screen *screen;
    size_t steps;
    bool is_level;
    int name_columns;
    Lh__VersionGrowth *const *versions; // the latest, which have letters; none if there is one
    size_t version_count;
    double span_bytes; // of a line's full height
    bool has_restart_marks, has_hidden_restarts;
};

struct line {
    double values[MOST_STEPS];
    char marks[MOST_STEPS];
    char first_version;
    bool has_live_bytes, has_rate;
    int64_t live_bytes, bytes_per_hour;
};

static size_t step_at(const struct chart *chart, int64_t unix_ms)
{
    double since_ms = (double)chart->timeline->since_unix_ms, last = (double)chart->steps - 1;
    double share =
        ((double)unix_ms - since_ms) / fmax(1, (double)chart->timeline->until_unix_ms - since_ms);
    return (size_t)fmax(0, fmin(round(share * last), last));
}

static struct line line_of_points(const struct chart *chart, Lh__GrowthPoint *const *points,
                                  size_t count)
{
    struct line line = {.first_version = ' '};
    for (size_t i = 0; i < MOST_STEPS; i++)
        line.values[i] = NAN;
    for (size_t i = 0; i < count; i++)
        line.values[step_at(chart, points[i]->time_unix_ms)] = (double)points[i]->live_bytes;
    return line;
}

/// From the message for a node, a mean or a version, which name these fields alike.
#define LINE_OF(chart, message)                                                                    \
    ({                                                                                             \
        struct line line_ = line_of_points(chart, (message)->points, (message)->n_points);         \
        line_.has_live_bytes = (message)->has_live_bytes;                                          \
        line_.live_bytes = (message)->live_bytes;                                                  \
        line_.has_rate = (message)->has_bytes_per_hour;                                            \
        line_.bytes_per_hour = (message)->bytes_per_hour;                                          \
        line_;                                                                                     \
    })

/// What is level is drawn from zero, or its noise would fill the line.
static double floor_of(const struct chart *chart, const struct line *line)
{
    return chart->is_level ? 0 : sparkline_scale_of(line->values, chart->steps).low;
}

static void make_room_for(struct chart *chart, struct line line)
{
    chart->span_bytes = fmax(chart->span_bytes, sparkline_scale_of(line.values, chart->steps).high -
                                                    floor_of(chart, &line));
}

static char letter_of(const struct chart *chart, const char *version)
{
    for (size_t i = 0; i < chart->version_count; i++)
        if (lh_text_equal(chart->versions[i]->version, version))
            return (char)('A' + i);
    return chart->version_count ? '?' : ' ';
}

static struct line line_of_node(struct chart *chart, const Lh__NodeGrowth *node)
{
    struct line line = LINE_OF(chart, node);
    char version = line.first_version = letter_of(chart, node->first_version);
    bool marks_all = node->n_restarts <= MOST_RESTART_MARKS;
    chart->has_hidden_restarts |= !marks_all;
    for (size_t i = 0; i < node->n_restarts; i++) {
        char letter = letter_of(chart, node->restarts[i]->version);
        char *mark = &line.marks[step_at(chart, node->restarts[i]->time_unix_ms)];
        if (letter != version) {
            *mark = version = letter;
        } else if (marks_all && !*mark) {
            *mark = '|';
            chart->has_restart_marks = true;
        }
    }
    return line;
}

static int line_column(const struct chart *chart)
{
    return INDENT + chart->name_columns + 2;
}

static int figures_column(const struct chart *chart)
{
    return line_column(chart) + (chart->steps > 1 ? (int)chart->steps : 0);
}

/// A name that is too long gets a line of its own: cut short, it could not be pasted.
static void print_line(const struct chart *chart, const char *name, enum style style,
                       struct line line)
{
    struct screen *screen = chart->screen;
    screen_pad(screen, INDENT);
    screen_add(screen, style, "%s", name);
    if (screen->column > INDENT + chart->name_columns)
        screen_end_line(screen);
    screen_pad(screen, line_column(chart) - 1);
    screen_add(screen, STYLE_WARNING, "%c", line.first_version);
    struct sparkline_scale scale = {.low = floor_of(chart, &line)};
    scale.high = scale.low + chart->span_bytes;
    for (size_t i = 0; chart->steps > 1 && i < chart->steps; i++)
        if (line.marks[i])
            screen_add(screen, STYLE_WARNING, "%c", line.marks[i]);
        else
            screen_add(screen, STYLE_PLAIN, "%s",
                       sparkline_draw(screen, &line.values[i], 1, scale).text);
    screen_add(screen, STYLE_PLAIN, "%*s", FIGURE_COLUMNS,
               line.has_live_bytes ? findings_format_amount(chart->finding, line.live_bytes).text
                                   : "ended");
    if (line.has_rate)
        screen_add(screen, STYLE_PLAIN, "%*s/h", FIGURE_COLUMNS,
                   findings_format_change(chart->finding, line.bytes_per_hour).text);
    screen_end_line(screen);
}

static void print_heading(const struct chart *chart, const char *heading)
{
    screen_add(chart->screen, STYLE_STRONG, "%s", heading);
    screen_pad(chart->screen, figures_column(chart));
    screen_add(chart->screen, STYLE_STRONG, "%*s", FIGURE_COLUMNS,
               findings_counts_threads(chart->finding) ? "THREADS" : "LIVE");
    if (!chart->is_level)
        screen_add(chart->screen, STYLE_STRONG, "%*s", FIGURE_COLUMNS + (int)strlen("/h"), "RATE");
    screen_end_line(chart->screen);
}

static void print_axis(const struct chart *chart)
{
    if (chart->steps < 2)
        return;
    const Lh__Timeline *timeline = chart->timeline;
    struct lh_label span = lh_format_time_between(timeline->since_unix_ms, timeline->until_unix_ms);
    struct lh_label end = lh_format_local_time(timeline->until_unix_ms);
    screen_pad(chart->screen, line_column(chart));
    screen_add(chart->screen, STYLE_FAINT, "-%s ", span.text);
    screen_pad(chart->screen, figures_column(chart) - (int)strlen(end.text));
    screen_add(chart->screen, STYLE_FAINT, "%s", end.text);
    screen_end_line(chart->screen);
}

static void print_presence(const struct chart *chart, const Lh__NodesGrowth *mean, size_t listed)
{
    static const char *const phrases[][2] = {
        [LH__PRESENCE__GROWING] = {"grows", "grow"},
        [LH__PRESENCE__UNDECIDED] = {"shows too little to tell", "show too little to tell"},
        [LH__PRESENCE__CLEAR] = {"does not grow", "do not grow"},
    };
    bool is_plural = mean->nodes != 1, is_known = (size_t)mean->presence < LH_COUNT(phrases);
    screen_add(chart->screen, STYLE_FAINT, " %s node%s", lh_format_count(mean->nodes).text,
               is_plural ? "s" : "");
    if (!chart->is_level && is_known)
        screen_add(chart->screen, STYLE_FAINT, " %s", phrases[mean->presence][is_plural]);
    if (mean->presence != LH__PRESENCE__GROWING && !chart->is_level && listed &&
        (int64_t)listed < mean->nodes)
        screen_add(chart->screen, STYLE_FAINT, "; %zu of them", listed);
    else if (listed > 1 && (int64_t)listed < mean->nodes)
        screen_add(chart->screen, STYLE_FAINT, "; %zu of them, from %s", listed,
                   chart->is_level ? "largest to smallest" : "fastest to slowest");
    screen_add(chart->screen, STYLE_FAINT, ":");
    screen_end_line(chart->screen);
}

static const char *name_of_node(const Lh__NodeGrowth *node)
{
    return node->node ? node->node : "(unnamed)";
}

static void print_nodes(struct chart *chart)
{
    const Lh__Timeline *timeline = chart->timeline;
    for (size_t i = 0; i < timeline->n_nodes; i++)
        make_room_for(chart, LINE_OF(chart, timeline->nodes[i]));
    for (size_t i = 0; i < timeline->n_means; i++)
        make_room_for(chart, LINE_OF(chart, timeline->means[i]));
    for (size_t i = 0; i < chart->version_count; i++)
        make_room_for(chart, LINE_OF(chart, chart->versions[i]));
    print_heading(chart, "By node");
    for (size_t i = 0, from = 0, to = 0; i < timeline->n_means; i++, from = to) {
        const Lh__NodesGrowth *mean = timeline->means[i];
        while (to < timeline->n_nodes && timeline->nodes[to]->presence == mean->presence)
            to++;
        if (timeline->n_means > 1 || timeline->truncated)
            print_presence(chart, mean, to - from);
        if (mean->nodes >= FEWEST_NODES_FOR_A_MEAN || from == to)
            print_line(chart, "mean", STYLE_STRONG, LINE_OF(chart, mean));
        for (size_t j = from; j < to; j++)
            print_line(chart, name_of_node(timeline->nodes[j]), STYLE_PLAIN,
                       line_of_node(chart, timeline->nodes[j]));
    }
}

static void print_legend(const struct chart *chart)
{
    struct screen *screen = chart->screen;
    if (chart->steps < 2 && !chart->timeline->truncated)
        return;
    screen_pad(screen, INDENT - 1);
    if (chart->timeline->basis == LH__TIMELINE__BASIS__BIRTHS)
        screen_flow(screen, INDENT,
                    " The snapshots cover little of this time, so a line adds up the blocks that "
                    "are still live by when they were born.");
    if (chart->steps > 1 && chart->span_bytes > 0)
        screen_flow(
            screen, INDENT, " Full height is %s%s%s.",
            findings_format_amount(chart->finding, llround(fmin(chart->span_bytes, 0x1p62))).text,
            findings_counts_threads(chart->finding) ? " threads" : "",
            chart->is_level ? "" : " above a line's lowest");
    if (chart->steps > 1 && chart->has_restart_marks)
        screen_flow(screen, INDENT, " | is a restart.");
    if (chart->steps > 1 && chart->version_count)
        screen_flow(screen, INDENT, " A letter is the start of a version.");
    if (chart->version_count && chart->version_count < chart->timeline->n_versions)
        screen_flow(screen, INDENT, " ? is a version older than those listed.");
    if (chart->steps > 1 && chart->has_hidden_restarts)
        screen_flow(screen, INDENT, " Restarts are not marked where there are over %d.",
                    MOST_RESTART_MARKS);
    if (chart->timeline->truncated)
        screen_flow(screen, INDENT, " '--limit 0' lists every node.");
    screen_end_line(screen);
}

static void print_versions(struct chart *chart)
{
    if (!chart->version_count)
        return;
    print_heading(chart, chart->steps > 1 ? "By version, for the mean process" : "By version");
    for (size_t i = 0; i < chart->version_count; i++) {
        const char *version = chart->versions[i]->version;
        char name[SCREEN_COLUMNS - INDENT + 1];
        snprintf(name, sizeof name, "%c = %s", (char)('A' + i), version ? version : "(unknown)");
        print_line(chart, name, STYLE_PLAIN, LINE_OF(chart, chart->versions[i]));
    }
}

static void widen_for(struct chart *chart, const char *name, int more_columns)
{
    int width = screen_width(name, strlen(name)) + more_columns;
    if (width <= MOST_NAME_COLUMNS)
        chart->name_columns = LH_MAX(chart->name_columns, width);
}

void growth_chart_print(const Lh__ShowReply *reply, struct screen *screen)
{
    const Lh__Timeline *timeline = reply->timeline;
    struct chart chart = {.finding = reply->finding,
                          .timeline = timeline,
                          .screen = screen,
                          .steps = LH_MAX(1, LH_MIN(timeline->steps, MOST_STEPS)),
                          .is_level = reply->finding->verdict == LH__VERDICT__LEVEL,
                          .name_columns = LEAST_NAME_COLUMNS};
    if (timeline->n_versions > 1) {
        chart.version_count = LH_MIN(timeline->n_versions, MOST_VERSIONS);
        chart.versions = timeline->versions + timeline->n_versions - chart.version_count;
    }
    for (size_t i = 0; i < timeline->n_nodes; i++)
        widen_for(&chart, name_of_node(timeline->nodes[i]), 0);
    for (size_t i = 0; i < chart.version_count; i++)
        if (chart.versions[i]->version)
            widen_for(&chart, chart.versions[i]->version, (int)strlen("A = "));
    screen_end_line(screen);
    print_nodes(&chart);
    print_versions(&chart);
    print_axis(&chart);
    print_legend(&chart);
}
