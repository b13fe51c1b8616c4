#include "server/store/counters/sampling.h"

#include "base/map.h"
#include "server/store/counters/filing.h"
#include "server/store/database/database.h"
#include "server/store/nodes.h"

/// A sample that may be a repeat, as it is not its process's latest.
struct straggler {
    struct stored_sample sample;
    const struct sample_outline *outline;
};

struct sorting {
    struct transaction *tx;
    struct lh_arena *arena;
    const char *node;
    struct bundle bundle;
    int64_t node_sampled_unix_ms; // none of the node's own samples is later
    // Busy processes are in every report, so the last bundle spares most look-ups. From a key to
    // the process's latest sample there, until this report brings another.
    struct lh_map recent;
    struct directory *directory; // in its place, for a bundle that stays unposted
    LH_VECTOR(struct straggler) stragglers;
    process_keys *unknown;
};

static void sorting_deinit(struct sorting *sorting)
{
    lh_map_deinit(&sorting->recent);
}

/// Whether none of the samples can be a repeat, by what the node's row alone tells.
static struct lh_error *are_all_new(const struct bundle *bundle,
                                    const struct reported_samples *samples, bool *are_new)
{
    LH_AUTO(lh_map_deinit) struct lh_map owners = {0};
    *are_new = true;
    for (size_t i = 0; i < samples->count; i++) {
        const Lh__CounterReport *report = samples->counters[i];
        LH_TRY_ALLOC(lh_map_insert(&owners, report->has_process ? report->process : 0));
        *are_new &= report->time_unix_ms > LH_MAX(bundle->sampled_unix_ms, bundle->thinned_unix_ms);
    }
    *are_new &= owners.count == samples->count;
    return NULL;
}

static struct stamped_node node_of(const struct bundle *bundle, const char *name)
{
    return (struct stamped_node){bundle->node, name, bundle->directory_stamp};
}

struct lh_error *store_prepare_samples(struct transaction *tx, struct directories *directories,
                                       const char *node)
{
    struct bundle next;
    LH_TRY(store_begin_bundle(tx, node, &next));
    return next.node ? store_open_directory(tx, directories, node_of(&next, node),
                                            &(struct directory *){NULL})
                     : NULL;
}

static struct lh_error *begin(struct sorting *sorting, const struct reported_samples *samples)
{
    struct bundle *bundle = &sorting->bundle;
    stored_samples before = {0};
    LH_TRY(store_follow_bundle(sorting->tx, sorting->arena, sorting->node, bundle,
                               samples->directories ? NULL : &before));
    // It was retired while connected. Only its row can tell that a later sample is a repeat.
    if (!bundle->node) {
        LH_TRY(store_add_node(sorting->tx, sorting->node, &(bool){false}));
        LH_TRY(store_begin_bundle(sorting->tx, sorting->node, bundle));
    }
    sorting->node_sampled_unix_ms = bundle->sampled_unix_ms;
    if (samples->directories)
        LH_TRY(are_all_new(bundle, samples, &sorting->bundle.is_unposted));
    if (sorting->bundle.is_unposted) {
        LH_TRY(store_open_directory(sorting->tx, samples->directories,
                                    node_of(bundle, sorting->node), &sorting->directory));
    } else {
        LH_TRY(store_post_bundles(sorting->tx, bundle->node, bundle->unposted));
        bundle->unposted = 0;
    }
    for (size_t i = 0; i < before.count; i++)
        if (before.items[i].process != OWNER_IS_NODE)
            LH_TRY_ALLOC(lh_map_put(&sorting->recent, before.items[i].key, &before.items[i]));
    for (size_t i = 0; i < samples->count; i++) {
        const Lh__CounterReport *report = samples->counters[i];
        bundle->sampled_unix_ms = LH_MAX(bundle->sampled_unix_ms, report->time_unix_ms);
        if (report->has_process && !lh_map_find(&sorting->recent, report->process) &&
            !directory_find(sorting->directory, report->process))
            LH_TRY(store_expect_gauge(sorting->tx, sorting->node, report->process,
                                      sorting->bundle.is_unposted));
    }
    return NULL;
}

static struct lh_error *find_gauge(struct sorting *sorting, uint64_t key, struct gauge *gauge)
{
    *gauge = (struct gauge){directory_find(sorting->directory, key), -1, NULL};
    if (gauge->process)
        return NULL;
    const struct stored_sample *recent = lh_map_get(&sorting->recent, key);
    if (recent) {
        *gauge = (struct gauge){recent->process, recent->time_unix_ms, NULL};
        lh_map_remove(&sorting->recent, key);
        return NULL;
    }
    LH_TRY(store_find_gauge(sorting->tx, sorting->arena, sorting->node, key,
                            sorting->bundle.is_unposted, gauge));
    if (gauge->process)
        directory_note_gap(sorting->directory);
    return NULL;
}

static struct lh_error *add_to_node(struct sorting *sorting, const Lh__CounterReport *report)
{
    struct stored_sample sample = {.process = OWNER_IS_NODE,
                                   .time_unix_ms = report->time_unix_ms,
                                   .body = lh_bytes_of_pb(report->body)};
    if (sorting->bundle.is_unposted)
        return bundle_add(&sorting->bundle, sorting->arena, &sample);
    if (sample.time_unix_ms < sorting->bundle.thinned_unix_ms)
        return NULL;
    struct samples_to_file one = {{0, sorting->node}, NULL, &sample, 1};
    if (sample.time_unix_ms <= sorting->node_sampled_unix_ms)
        return store_merge_filed(sorting->tx, &one, KEEP_FILED_TWINS, NULL);
    sorting->node_sampled_unix_ms = sample.time_unix_ms;
    return store_append_filed(sorting->tx, &one);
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
    struct stored_sample sample = {gauge.process,         report->time_unix_ms,
                                   outline->is_in_depth,  lh_bytes_of_pb(report->body),
                                   sorting->bundle.place, report->process};
    if (sorting->bundle.is_unposted)
        return bundle_add(&sorting->bundle, sorting->arena, &sample);
    bool may_wait = !gauge.service;
    if (sample.time_unix_ms <= gauge.last_sample_unix_ms) {
        LH_TRY_ALLOC(
            LH_PUSH(sorting->arena, &sorting->stragglers, (struct straggler){sample, outline}));
        return NULL;
    }
    struct samples_to_file one = {{gauge.process, NULL}, gauge.service, &sample, 1};
    LH_TRY(may_wait ? bundle_add(&sorting->bundle, sorting->arena, &sample)
                    : store_append_filed(sorting->tx, &one));
    return store_move_gauge(sorting->tx, gauge.process, sample.time_unix_ms, outline,
                            (uint64_t)may_wait << sample.place);
}

static struct lh_error *add_straggler(const struct sorting *sorting,
                                      const struct straggler *straggler)
{
    struct transaction *tx = sorting->tx;
    const struct stored_sample *sample = &straggler->sample;
    struct rows rows = database_query(
        tx->database, "SELECT service FROM process WHERE id = $1 AND hourly_ms <= $2",
        SQL_VALUES(sql_number(sample->process), sql_number(sample->time_unix_ms)));
    const char *service = rows_next(&rows) ? rows_text(&rows, sorting->arena) : NULL;
    LH_TRY(rows_finish(&rows));
    bool has_changed = false;
    if (service)
        LH_TRY(store_merge_filed(
            tx, &(struct samples_to_file){{sample->process, NULL}, service, sample, 1},
            KEEP_FILED_TWINS, &has_changed));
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
        LH_TRY(add_straggler(sorting, &list[i]));
    }
    return NULL;
}

static struct lh_error *close_bundle(struct sorting *sorting)
{
    LH_TRY(store_add_bundle(sorting->tx, &sorting->bundle));
    return store_settle_bundles(sorting->tx, &sorting->bundle);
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
        LH_TRY(close_bundle(&sorting));
        bool is_unposted = sorting.bundle.is_unposted;
        LH_TRY(store_begin_bundle(tx, samples->node, &sorting.bundle));
        sorting.bundle.is_unposted = is_unposted;
    }
    LH_TRY(close_bundle(&sorting));
    return add_stragglers(&sorting);
}
