#include "server/store/sampling.h"

#include "base/map.h"
#include "server/store/bundles.h"
#include "server/store/database.h"

/// A sample that may be a repeat, as it is not its process's latest.
struct straggler {
    struct waiting_sample sample;
    const struct sample_outline *outline;
};

struct sorting {
    struct transaction *tx;
    struct lh_arena *arena;
    const char *node;
    struct bundle bundle;
    // Busy processes are in every report, so the last bundle spares most look-ups. From a key to
    // the process's latest sample there, until this report brings another.
    struct lh_map recent;
    LH_VECTOR(struct straggler) stragglers;
    process_keys *unknown;
};

static void sorting_deinit(struct sorting *sorting)
{
    lh_map_deinit(&sorting->recent);
}

static struct lh_error *begin(struct sorting *sorting, const struct reported_samples *samples)
{
    waiting_samples before = {0};
    LH_TRY(
        store_follow_bundle(sorting->tx, sorting->arena, sorting->node, &sorting->bundle, &before));
    for (size_t i = 0; i < before.count; i++)
        LH_TRY_ALLOC(lh_map_put(&sorting->recent, before.items[i].key, &before.items[i]));
    for (size_t i = 0; i < samples->count; i++) {
        const Lh__CounterReport *report = samples->counters[i];
        if (report->has_process && !lh_map_find(&sorting->recent, report->process))
            LH_TRY(store_expect_gauge(sorting->tx, sorting->node, report->process));
    }
    return NULL;
}

static struct lh_error *find_gauge(struct sorting *sorting, uint64_t key, struct gauge *gauge)
{
    const struct waiting_sample *recent = lh_map_get(&sorting->recent, key);
    if (!recent)
        return store_find_gauge(sorting->tx, sorting->arena, sorting->node, key, gauge);
    *gauge = (struct gauge){recent->process, recent->time_unix_ms, NULL};
    lh_map_remove(&sorting->recent, key);
    return NULL;
}

static struct lh_error *add_to_node(const struct sorting *sorting, const Lh__CounterReport *report)
{
    if (report->time_unix_ms < sorting->bundle.thinned_unix_ms)
        return NULL;
    return database_run(sorting->tx->database,
                        "INSERT INTO node_sample VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
                        SQL_VALUES(sql_text(sorting->node), sql_number(report->time_unix_ms),
                                   sql_blob(lh_bytes_of_pb(report->body))));
}

static struct lh_error *add_to_process(struct sorting *sorting, const Lh__CounterReport *report,
                                       const struct sample_outline *outline)
{
    struct gauge gauge;
    LH_TRY(find_gauge(sorting, report->process, &gauge));
    if (!gauge.process) {
        LH_TRY_ALLOC(LH_PUSH(sorting->arena, sorting->unknown, report->process));
        return NULL;
    }
    struct waiting_sample sample = {gauge.process,         report->time_unix_ms,
                                    outline->is_in_depth,  lh_bytes_of_pb(report->body),
                                    sorting->bundle.place, report->process};
    bool may_wait = !gauge.service;
    if (sample.time_unix_ms <= gauge.last_sample_unix_ms || (may_wait && !sorting->bundle.node)) {
        LH_TRY_ALLOC(
            LH_PUSH(sorting->arena, &sorting->stragglers, (struct straggler){sample, outline}));
        return NULL;
    }
    LH_TRY(may_wait ? bundle_add(&sorting->bundle, sorting->arena, &sample)
                    : store_file_sample(sorting->tx, gauge.service, &sample));
    return store_move_gauge(sorting->tx, gauge.process, sample.time_unix_ms, outline,
                            (uint64_t)may_wait << sample.place);
}

static struct lh_error *add_straggler(struct transaction *tx, const struct straggler *straggler)
{
    const struct waiting_sample *sample = &straggler->sample;
    // The key has the service, which may have changed, so a conflict would not show every repeat.
    LH_TRY(database_run(tx->database,
                        "INSERT INTO sample (process, time_ms, body, in_depth, service)"
                        "  SELECT $1, $2, $3, $4, service FROM process WHERE id = $1"
                        "  AND hourly_ms <= $2 AND NOT EXISTS"
                        "  (SELECT 1 FROM sample WHERE process = $1 AND time_ms = $2)",
                        SQL_VALUES(sql_number(sample->process), sql_number(sample->time_unix_ms),
                                   sql_blob(sample->body), sql_number(sample->is_in_depth))));
    bool has_changed;
    LH_TRY(database_has_changed(tx->database, &has_changed));
    if (!has_changed)
        return NULL;
    return store_move_gauge(tx, sample->process, sample->time_unix_ms, straggler->outline, 0);
}

static struct lh_error *add_stragglers(const struct sorting *sorting)
{
    const struct straggler *list = sorting->stragglers.items;
    for (size_t i = 0; i < sorting->stragglers.count; i++) {
        if (!i || list[i].sample.process != list[i - 1].sample.process)
            LH_TRY(store_file_waiting(sorting->tx, list[i].sample.process));
        LH_TRY(add_straggler(sorting->tx, &list[i]));
    }
    return NULL;
}

struct lh_error *store_add_samples(struct transaction *tx, struct lh_arena *arena,
                                   const struct reported_samples *samples, process_keys *unknown)
{
    if (!samples->count)
        return NULL;
    LH_AUTO(sorting_deinit)
    struct sorting sorting = {.tx = tx, .arena = arena, .node = samples->node, .unknown = unknown};
    LH_TRY(begin(&sorting, samples));
    for (size_t i = 0; i < samples->count; i++) {
        const Lh__CounterReport *report = samples->counters[i];
        LH_TRY(report->has_process ? add_to_process(&sorting, report, &samples->outlines[i])
                                   : add_to_node(&sorting, report));
        if (!bundle_is_full(&sorting.bundle))
            continue;
        LH_TRY(store_add_bundle(tx, &sorting.bundle));
        LH_TRY(store_begin_bundle(tx, samples->node, &sorting.bundle));
    }
    LH_TRY(store_add_bundle(tx, &sorting.bundle));
    return add_stragglers(&sorting);
}
