#include "server/api/service_trend.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "server/store/counters/samples.h"
#include "server/store/history.h"

enum { STEPS = 24, MOST_PROCESSES_OF_A_NODE = 8 };

struct trending {
    struct transaction *tx;
    struct time_range range;
    Lh__ServiceSummary__Measure measure;
    double sums[STEPS], counts[STEPS];
    int64_t nodes;
};

int64_t member_started_unix_ms(const struct stored_process *process)
{
    int64_t started_unix_ms = process->shown.started_unix_ms;
    return started_unix_ms ? started_unix_ms : process->file.first_unix_ms;
}

static int64_t end_unix_ms_of(const struct stored_process *process)
{
    return process->shown.imported            ? process->file.last_unix_ms
           : process->shown.has_ended_unix_ms ? process->shown.ended_unix_ms
                                              : INT64_MAX;
}

/// It ends at the newest data. Files are shown whole, as they may have a snapshot a day.
static struct time_range range_of(const Lh__Selection *select, struct service_members members,
                                  const Lh__ServiceSummary *summary)
{
    int64_t first_unix_ms = INT64_MAX, last_unix_ms = 0;
    for (size_t i = 0; i < members.count; i++) {
        const struct stored_process *process = &members.items[i];
        int64_t seen_unix_ms = process->last_snapshot_unix_ms
                                   ? process->last_snapshot_unix_ms
                                   : LH_MIN(end_unix_ms_of(process), lh_now_unix_ms());
        first_unix_ms = LH_MIN(first_unix_ms, member_started_unix_ms(process));
        last_unix_ms = LH_MAX(last_unix_ms, LH_MAX(seen_unix_ms, process->file.last_unix_ms));
    }
    if (select->has_until_unix_ms)
        last_unix_ms = LH_MAX(LH_MIN(last_unix_ms, select->until_unix_ms), 0);
    int64_t since_unix_ms = select->has_since_unix_ms ? select->since_unix_ms
                            : summary->imported       ? 0
                                                      : last_unix_ms - LH_DAY_MS;
    since_unix_ms = LH_MAX(LH_MAX(since_unix_ms, first_unix_ms), 0);
    return (struct time_range){LH_MIN(since_unix_ms, last_unix_ms), last_unix_ms};
}

static int64_t step_unix_ms(struct time_range range, size_t step)
{
    int64_t span_ms = range.until_unix_ms - range.since_unix_ms;
    return range.until_unix_ms - span_ms / (STEPS - 1) * (int64_t)(STEPS - 1 - step);
}

static struct lh_error *read_live_bytes(const struct trending *trending, struct lh_arena *scratch,
                                        const struct stored_process *process,
                                        struct lh_series *series)
{
    struct history_plan plan = {trending->range, STEPS, .totals_only = true};
    struct lh_history history;
    LH_TRY(history_read(trending->tx, process, &plan, scratch, &history, &(int64_t){0}));
    for (size_t i = 0; i < history.snapshots.count; i++) {
        const struct lh_snapshot *snapshot = &history.snapshots.items[i];
        struct lh_point point = {snapshot->time_unix_ms,
                                 (double)lh_snapshot_live_bytes(snapshot, LH__KIND__HEAP)};
        LH_TRY_ALLOC(snapshot->final || LH_PUSH(scratch, &series->points, point));
    }
    return NULL;
}

/// Between two readings it lies on their line, and the last holds while the process lives.
static void add_series(struct trending *trending, const struct lh_series *series,
                       int64_t end_unix_ms)
{
    for (size_t step = 0; step < STEPS; step++) {
        int64_t time_unix_ms = step_unix_ms(trending->range, step);
        size_t before = lh_series_count_until(series, time_unix_ms);
        if (!before || time_unix_ms > end_unix_ms)
            continue;
        const struct lh_point *from = &series->points.items[before - 1], *to = from + 1;
        trending->sums[step] += from->value;
        trending->counts[step]++;
        if (before < series->points.count)
            trending->sums[step] += (to->value - from->value) *
                                    (double)(time_unix_ms - from->time_unix_ms) /
                                    (double)(to->time_unix_ms - from->time_unix_ms);
    }
}

static struct lh_error *add_process(struct trending *trending, const struct stored_process *process,
                                    bool *has_points)
{
    if (end_unix_ms_of(process) < trending->range.since_unix_ms)
        return NULL;
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct lh_counters counters = {0};
    struct lh_series live = {0};
    const struct lh_series *series = &live;
    if (trending->measure == LH__SERVICE_SUMMARY__MEASURE__LIVE_BYTES) {
        LH_TRY(read_live_bytes(trending, &scratch, process, &live));
    } else {
        LH_TRY(store_load_samples(trending->tx, (struct sample_owner){process->id, NULL},
                                  trending->range, STEPS, &scratch, &counters));
        series = lh_counters_find(&counters, LH_COUNTER_PRIVATE);
    }
    add_series(trending, series, end_unix_ms_of(process));
    *has_points |= series && series->points.count;
    return NULL;
}

/// The index after the processes that are on the node of the one at `first`.
static size_t end_of_node(struct service_members members, size_t first)
{
    size_t end = first + 1;
    while (end < members.count &&
           lh_text_equal(members.items[end].shown.node, members.items[first].shown.node))
        end++;
    return end;
}

/// The nodes are spread evenly over those that have a process in the range.
static struct lh_error *add_nodes(struct trending *trending, struct service_members members,
                                  size_t most_nodes)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    LH_VECTOR(size_t) firsts = {0};
    for (size_t i = 0; i < members.count; i = end_of_node(members, i))
        if (end_unix_ms_of(&members.items[i]) >= trending->range.since_unix_ms)
            LH_TRY_ALLOC(LH_PUSH(&scratch, &firsts, i));
    size_t count = LH_MIN(firsts.count, most_nodes);
    for (size_t i = 0; i < count; i++) {
        size_t first = firsts.items[i * firsts.count / count];
        size_t end = LH_MIN(end_of_node(members, first), first + MOST_PROCESSES_OF_A_NODE);
        bool has_points = false;
        for (size_t j = first; j < end; j++)
            LH_TRY(add_process(trending, &members.items[j], &has_points));
        trending->nodes += has_points;
    }
    return NULL;
}

struct lh_error *service_trend(struct transaction *tx, struct lh_arena *arena,
                               const Lh__Selection *select, struct service_members members,
                               size_t most_nodes, Lh__ServiceSummary *summary)
{
    struct trending trending = {.tx = tx, .range = range_of(select, members, summary)};
    LH_TRY(add_nodes(&trending, members, most_nodes));
    if (!trending.nodes) {
        trending.measure = LH__SERVICE_SUMMARY__MEASURE__LIVE_BYTES;
        LH_TRY(add_nodes(&trending, members, most_nodes));
    }
    summary->trend_nodes = trending.nodes;
    for (size_t step = 0; step < STEPS; step++) {
        int64_t time_unix_ms = step_unix_ms(trending.range, step);
        size_t count = summary->n_trend;
        if (!trending.counts[step] ||
            (count && summary->trend[count - 1]->time_unix_ms == time_unix_ms))
            continue;
        Lh__Point *point = lh_pb_new(arena, &lh__point__descriptor);
        LH_TRY_ALLOC(point && LH_PB_ADD(arena, summary, trend, point));
        point->time_unix_ms = time_unix_ms;
        point->value = round(trending.sums[step] / trending.counts[step]);
        LH_PB_SET(summary, trend_of, trending.measure);
    }
    return NULL;
}
