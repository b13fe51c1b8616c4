#include "server/store/counters/filing.h"

#include "base/log.h"
#include "server/store/counters/gauges.h"
#include "server/store/database/database.h"

/// The samples of one owner, out of a list by owner and time.
struct run {
    const struct stored_sample *first, *last;
};

static bool next_run(const stored_samples *list, struct run *run)
{
    size_t first = run->last ? (size_t)(run->last - list->items) + 1 : 0, last = first;
    if (first == list->count)
        return false;
    while (last + 1 < list->count && list->items[last + 1].process == list->items[first].process)
        last++;
    *run = (struct run){&list->items[first], &list->items[last]};
    return true;
}

/// The last sample's sizes and the highest peak. A damaged sample has no sizes.
static struct sample_outline outline_of_run(struct run run)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct sample_outline outline = {.peak_bytes = -1};
    for (const struct stored_sample *waiting = run.first; waiting <= run.last; waiting++) {
        struct lh_sample sample;
        struct lh_error *err = lh_sample_unpack(&scratch, waiting->body, &sample);
        sample.count = err ? 0 : sample.count;
        lh_log_error(LH_LOG_WARNING, err, "passing over a damaged sample of counters");
        int64_t peak_bytes = outline.peak_bytes;
        outline = sample_outline_of(&sample);
        outline.peak_bytes = LH_MAX(outline.peak_bytes, peak_bytes);
    }
    return outline;
}

/// One node's bundles, being emptied.
struct emptying {
    struct transaction *tx;
    struct lh_arena arena;
    int64_t node;
    uint64_t unposted;
    stored_samples list;
};

static void emptying_deinit(struct emptying *emptying)
{
    lh_arena_deinit(&emptying->arena);
}

/// Its end, which may be empty: an owner's unposted samples are its latest.
static struct run unposted_part(const struct emptying *emptying, struct run run)
{
    while (run.first <= run.last && !(emptying->unposted >> run.first->place & 1))
        run.first++;
    return run;
}

static struct lh_error *read_text(struct emptying *emptying, const char *sql, int64_t key,
                                  const char **text)
{
    struct rows rows = database_query(emptying->tx->database, sql, SQL_VALUES(sql_number(key)));
    *text = rows_next(&rows) ? rows_text(&rows, &emptying->arena) : NULL;
    return rows_finish(&rows);
}

static struct lh_error *append_run(struct transaction *tx, struct sample_owner owner,
                                   const char *service, struct run run)
{
    return store_append_filed(tx, &(struct samples_to_file){owner, service, run.first,
                                                            (size_t)(run.last + 1 - run.first)});
}

static struct lh_error *post_node_run(struct emptying *emptying, struct run run)
{
    const char *name;
    LH_TRY(read_text(emptying, "SELECT name FROM node WHERE number = $1", emptying->node, &name));
    return append_run(emptying->tx, (struct sample_owner){0, name}, NULL, run);
}

static struct lh_error *move_gauge(struct transaction *tx, struct run run, uint64_t places)
{
    struct sample_outline outline = outline_of_run(run);
    return store_move_gauge(tx, run.last->process, run.last->time_unix_ms, &outline, places);
}

static struct lh_error *post_run(struct emptying *emptying, struct run run)
{
    if (run.last->process == OWNER_IS_NODE)
        return post_node_run(emptying, run);
    uint64_t places = 0;
    for (const struct stored_sample *sample = run.first; sample <= run.last; sample++)
        places |= UINT64_C(1) << sample->place;
    return move_gauge(emptying->tx, run, places);
}

static struct lh_error *mark_posted(const struct emptying *emptying)
{
    return database_run(emptying->tx->database, "UPDATE node SET unposted = 0 WHERE number = $1",
                        SQL_VALUES(sql_number(emptying->node)));
}

struct lh_error *store_post_bundles(struct transaction *tx, int64_t node, uint64_t unposted)
{
    if (!unposted)
        return NULL;
    LH_AUTO(emptying_deinit)
    struct emptying emptying = {.tx = tx, .node = node, .unposted = unposted};
    LH_TRY(store_list_bundled(tx, &emptying.arena, node, unposted, &emptying.list));
    for (struct run run = {0}; next_run(&emptying.list, &run);)
        LH_TRY(post_run(&emptying, run));
    return mark_posted(&emptying);
}

static const char select_service[] = "SELECT service FROM process WHERE id = $1";

static struct lh_error *file_run(struct emptying *emptying, struct run run)
{
    struct run unposted = unposted_part(emptying, run);
    if (run.first->process == OWNER_IS_NODE)
        return post_node_run(emptying, unposted);
    const char *service;
    LH_TRY(read_text(emptying, select_service, run.first->process, &service));
    if (service)
        LH_TRY(append_run(emptying->tx, (struct sample_owner){run.first->process, NULL}, service,
                          run));
    return unposted.first <= unposted.last ? move_gauge(emptying->tx, unposted, 0)
                                           : store_clear_places(emptying->tx, run.first->process);
}

static struct lh_error *file_node(struct transaction *tx, int64_t node, uint64_t unposted)
{
    LH_AUTO(emptying_deinit)
    struct emptying emptying = {.tx = tx, .node = node, .unposted = unposted};
    LH_TRY(store_list_bundled(tx, &emptying.arena, node, ALL_PLACES, &emptying.list));
    for (struct run run = {0}; next_run(&emptying.list, &run);)
        if (run.first->process != OWNER_IS_NODE)
            LH_TRY(database_read_ahead(tx->database, select_service,
                                       SQL_VALUES(sql_number(run.first->process))));
    for (struct run run = {0}; next_run(&emptying.list, &run);)
        LH_TRY(file_run(&emptying, run));
    LH_TRY(mark_posted(&emptying));
    return store_drop_bundles(tx, node);
}

struct lh_error *store_settle_bundles(struct transaction *tx, const struct bundle *added)
{
    if (!added->samples.n_sizes)
        return NULL;
    uint64_t unposted = added->unposted | (uint64_t)added->is_unposted << added->place;
    if (added->place == BUNDLE_PLACES - 1)
        return file_node(tx, added->node, unposted);
    if (__builtin_popcountll(unposted) < MOST_UNPOSTED)
        return NULL;
    return store_post_bundles(tx, added->node, unposted);
}

struct lh_error *store_file_waiting(struct transaction *tx, int64_t process)
{
    struct waiting waiting;
    LH_TRY(store_find_waiting(tx, process, &waiting));
    bool waits = waiting.places != waiting.unposted;
    if (!waits) {
        LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
        stored_samples last = {0};
        LH_TRY(store_list_waiting(tx, &scratch, &waiting, (struct time_range){0, INT64_MAX},
                                  WAITING_LAST, &last));
        waits = last.count != 0;
    }
    return waits ? file_node(tx, waiting.node, waiting.unposted) : NULL;
}

static void show_sizes(struct sample_outline outline, Lh__Process *shown)
{
    shown->has_private_bytes = outline.private_bytes >= 0;
    shown->private_bytes = LH_MAX(outline.private_bytes, 0);
    shown->has_resident_bytes = outline.resident_bytes >= 0;
    shown->resident_bytes = LH_MAX(outline.resident_bytes, 0);
    shown->has_virtual_bytes = outline.virtual_bytes >= 0;
    shown->virtual_bytes = LH_MAX(outline.virtual_bytes, 0);
    shown->has_peak_bytes |= outline.peak_bytes >= 0;
    shown->peak_bytes = LH_MAX(outline.peak_bytes, shown->peak_bytes);
}

static struct lh_error *refresh_node(struct transaction *tx, int64_t node, uint64_t unposted,
                                     const struct lh_map *shown_by_id)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    stored_samples list = {0};
    LH_TRY(store_list_bundled(tx, &arena, node, unposted, &list));
    for (struct run run = {0}; next_run(&list, &run);) {
        Lh__Process *shown = lh_map_get(shown_by_id, (uint64_t)run.first->process);
        if (shown)
            show_sizes(outline_of_run(run), shown);
    }
    return NULL;
}

struct lh_error *store_refresh_sizes(struct transaction *tx, const stored_processes *list)
{
    LH_AUTO(lh_map_deinit) struct lh_map shown_by_id = {0};
    LH_AUTO(lh_map_deinit) struct lh_map unposted_by_node = {0};
    for (size_t i = 0; i < list->count; i++) {
        struct stored_process *process = &list->items[i];
        if (!process->unposted)
            continue;
        struct lh_map_entry *node =
            lh_map_insert(&unposted_by_node, (uint64_t)process->node_number);
        LH_TRY_ALLOC(node && lh_map_put(&shown_by_id, (uint64_t)process->id, &process->shown));
        node->number = process->unposted;
    }
    size_t cursor = 0;
    for (struct lh_map_entry *node; (node = lh_map_next(&unposted_by_node, &cursor));)
        LH_TRY(refresh_node(tx, (int64_t)node->key, node->number, &shown_by_id));
    return NULL;
}
