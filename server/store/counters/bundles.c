#include "server/store/counters/bundles.h"

#include "base/log.h"
#include "base/reader.h"
#include "proto/pb_columns.h"
#include "server/store/counters/gauges.h"
#include "server/store/database/database.h"

enum { MOST_BUNDLE_BYTES = 64 * LH_KIB, BYTES_BESIDE_BODY = 32, ANY_OWNER = -1 };

_Static_assert(UINT64_C(1) << BUNDLE_PLACES <= GAUGE_TOP_BIT, "each place has a bit");

/// A node's bundles are neighbours, so that filing reads and frees whole pages.
static struct sql_value sql_bundle(int64_t node, int place)
{
    return sql_number(node * BUNDLE_PLACES + place);
}

bool bundle_is_full(const struct bundle *bundle)
{
    return bundle->bodies.count + bundle->samples.n_sizes * BYTES_BESIDE_BODY >= MOST_BUNDLE_BYTES;
}

struct lh_error *bundle_add(struct bundle *bundle, struct lh_arena *arena,
                            const struct stored_sample *sample)
{
    Lh__SampleBundle *samples = &bundle->samples;
    LH_TRY_ALLOC(
        LH_PB_ADD(arena, samples, processes, sample->process) &&
        LH_PB_ADD(arena, samples, time_steps_ms, sample->time_unix_ms - bundle->last_unix_ms) &&
        LH_PB_ADD(arena, samples, keys, sample->key) &&
        LH_PB_ADD(arena, samples, sizes, 2 * (uint32_t)sample->body.len + sample->is_in_depth) &&
        LH_RESERVE(arena, &bundle->bodies, sample->body.len));
    if (sample->body.len)
        memcpy(bundle->bodies.items + bundle->bodies.count, sample->body.data, sample->body.len);
    bundle->bodies.count += sample->body.len;
    bundle->last_unix_ms = sample->time_unix_ms;
    bundle->times.since_unix_ms = LH_MIN(bundle->times.since_unix_ms, sample->time_unix_ms);
    bundle->times.until_unix_ms = LH_MAX(bundle->times.until_unix_ms, sample->time_unix_ms);
    return NULL;
}

/// Which samples to take from a bundle.
struct picking {
    struct lh_arena *arena;
    int64_t process;
    struct time_range range;
    stored_samples *list;
};

static struct lh_error *unpack(const struct picking *picking, int place, struct lh_bytes head,
                               struct lh_bytes all_bodies)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    Lh__SampleBundle *samples;
    LH_TRY(lh_pb_unpack_columns(&scratch, &lh__sample_bundle__descriptor, head, &samples));
    size_t count = samples->n_sizes;
    if (samples->n_processes != count || samples->n_time_steps_ms != count ||
        samples->n_keys != count)
        return lh_error_new(LH_MALFORMED, "its columns differ in length");
    bool takes_all = picking->process == ANY_OWNER;
    if (takes_all)
        LH_TRY_ALLOC(all_bodies.data =
                         lh_arena_copy(picking->arena, all_bodies.data, all_bodies.len));
    struct lh_reader bodies = lh_reader_of(all_bodies);
    int64_t time_unix_ms = 0;
    for (size_t i = 0; i < count; i++) {
        if (__builtin_add_overflow(time_unix_ms, samples->time_steps_ms[i], &time_unix_ms))
            return lh_error_new(LH_MALFORMED, "a time is out of range");
        struct lh_bytes body = lh_read_bytes(&bodies, samples->sizes[i] / 2);
        if (bodies.failed || (!takes_all && samples->processes[i] != picking->process) ||
            !time_range_has(picking->range, time_unix_ms))
            continue;
        LH_TRY_ALLOC(takes_all || (body.data = lh_arena_copy(picking->arena, body.data, body.len)));
        LH_TRY_ALLOC(
            LH_PUSH(picking->arena, picking->list,
                    (struct stored_sample){samples->processes[i], time_unix_ms,
                                           samples->sizes[i] % 2, body, place, samples->keys[i]}));
    }
    return lh_reader_error(&bodies);
}

struct lh_error *bundle_unpack(struct lh_arena *arena, int place, struct lh_bytes head,
                               struct lh_bytes bodies, stored_samples *list)
{
    return unpack(&(struct picking){arena, ANY_OWNER, {0, INT64_MAX}, list}, place, head, bodies);
}

/// Damage costs only that bundle: a failure here would stop the reports of all nodes.
static struct lh_error *pass_over_damage(struct lh_error *err)
{
    if (!err || err->code != LH_MALFORMED)
        return err;
    lh_log_error(LH_LOG_WARNING, err, "passing over a damaged bundle of counters");
    return NULL;
}

#define SELECT_NEXT                                                                                \
    "SELECT number, hourly_ms, sampled_ms, unposted, directory_stamp, (number + bundles) % $2"

struct lh_error *store_follow_bundle(struct transaction *tx, struct lh_arena *arena,
                                     const char *node, struct bundle *bundle,
                                     stored_samples *before)
{
    static const char alone[] = SELECT_NEXT " FROM node WHERE name = $1";
    static const char and_last[] = SELECT_NEXT
        ", head, body FROM node"
        "  LEFT JOIN bundle ON id = number * $2 + (number + bundles - 1) % $2 WHERE name = $1";
    *bundle = (struct bundle){.samples = LH__SAMPLE_BUNDLE__INIT, .times = {INT64_MAX, 0}};
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(tx->database, before ? and_last : alone,
                                      SQL_VALUES(sql_text(node), sql_number(BUNDLE_PLACES)));
    if (rows_next(&rows)) {
        bundle->node = rows_number(&rows);
        bundle->thinned_unix_ms = rows_number(&rows);
        bundle->sampled_unix_ms = rows_number(&rows);
        bundle->unposted = (uint64_t)rows_number(&rows);
        bundle->directory_stamp = rows_number(&rows);
        bundle->place = (int)rows_number(&rows);
        if (before && rows_has_value(&rows)) {
            struct lh_bytes head = rows_blob(&rows), bodies = rows_blob(&rows);
            LH_TRY(pass_over_damage(bundle_unpack(arena, bundle->place - 1, head, bodies, before)));
        }
    }
    return rows_finish(&rows);
}

struct lh_error *store_begin_bundle(struct transaction *tx, const char *node, struct bundle *bundle)
{
    return store_follow_bundle(tx, NULL, node, bundle, NULL);
}

#define SELECT_BUNDLES                                                                             \
    "SELECT id % $1, head, body FROM bundle WHERE id BETWEEN $2 AND $3"                            \
    "  AND ($4 >> CAST(id % $1 AS INT)) & 1 = 1 AND until_ms >= $5 AND since_ms <= $6"

/// Reads the bundles in `*places` that overlap the range, or for an end the outermost of them.
/// It leaves in `*places` those that may still be worth reading.
static struct lh_error *pick_from_places(struct transaction *tx, const struct picking *picking,
                                         int64_t node, enum waiting_part part, uint64_t *places)
{
    static const char *const selections[] = {
        [WAITING_ALL] = SELECT_BUNDLES,
        [WAITING_FIRST] = SELECT_BUNDLES " ORDER BY id LIMIT 1",
        [WAITING_LAST] = SELECT_BUNDLES " ORDER BY id DESC LIMIT 1",
    };
    uint64_t asked = *places;
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(
        tx->database, selections[part],
        SQL_VALUES(sql_number(BUNDLE_PLACES), sql_bundle(node, __builtin_ctzll(asked)),
                   sql_bundle(node, 63 - __builtin_clzll(asked)), sql_bits(asked),
                   sql_number(picking->range.since_unix_ms),
                   sql_number(picking->range.until_unix_ms)));
    *places = 0;
    while (rows_next(&rows)) {
        int place = (int)rows_number(&rows);
        if (part != WAITING_ALL)
            *places = asked & ~(UINT64_C(1) << place);
        struct lh_bytes head = rows_blob(&rows), bodies = rows_blob(&rows);
        LH_TRY(pass_over_damage(unpack(picking, place, head, bodies)));
    }
    return rows_finish(&rows);
}

static int compare_samples(const void *left, const void *right)
{
    const struct stored_sample *a = left, *b = right;
    return a->process != b->process ? LH_COMPARE(a->process, b->process)
                                    : LH_COMPARE(a->time_unix_ms, b->time_unix_ms);
}

static void sort_samples(stored_samples *list)
{
    lh_sort(list->items, list->count, sizeof *list->items, compare_samples);
}

struct lh_error *store_list_bundled(struct transaction *tx, struct lh_arena *arena, int64_t node,
                                    uint64_t places, stored_samples *list)
{
    if (!places)
        return NULL;
    LH_TRY(pick_from_places(tx, &(struct picking){arena, ANY_OWNER, {0, INT64_MAX}, list}, node,
                            WAITING_ALL, &places));
    sort_samples(list);
    return NULL;
}

static struct lh_error *insert_bundle(struct transaction *tx, const struct bundle *bundle)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_bytes packed;
    LH_TRY(lh_pb_pack(&arena, &bundle->samples.base, &packed));
    return database_run(
        tx->database,
        "INSERT INTO bundle (id, since_ms, until_ms, head, body) VALUES ($1, $2, $3, $4, $5)",
        SQL_VALUES(sql_bundle(bundle->node, bundle->place), sql_number(bundle->times.since_unix_ms),
                   sql_number(bundle->times.until_unix_ms), sql_blob(packed),
                   sql_blob((struct lh_bytes){bundle->bodies.items, bundle->bodies.count})));
}

struct lh_error *store_add_bundle(struct transaction *tx, const struct bundle *bundle)
{
    bool is_stored = bundle->samples.n_sizes != 0;
    if (is_stored)
        LH_TRY(insert_bundle(tx, bundle));
    return database_run(
        tx->database,
        "UPDATE node SET bundles = bundles + $2, unposted = unposted | $3,"
        "  sampled_ms = $4 WHERE number = $1",
        SQL_VALUES(sql_number(bundle->node), sql_number(is_stored),
                   sql_bits((uint64_t)(is_stored && bundle->is_unposted) << bundle->place),
                   sql_number(bundle->sampled_unix_ms)));
}

/// The columns are the node's number, `sampled_ms` and `unposted`, then a gauge's places and time.
static struct lh_error *read_waiting(struct rows *rows, int64_t process, struct waiting *waiting)
{
    *waiting = (struct waiting){.process = process};
    if (rows_next(rows)) {
        waiting->node = rows_number(rows);
        int64_t sampled_unix_ms = rows_number(rows);
        waiting->unposted = (uint64_t)rows_number(rows);
        waiting->places = waiting->unposted | ((uint64_t)rows_number(rows) & ALL_PLACES);
        waiting->last_unix_ms = waiting->unposted ? sampled_unix_ms : rows_number(rows);
    }
    return rows_finish(rows);
}

struct lh_error *store_find_waiting(struct transaction *tx, int64_t process,
                                    struct waiting *waiting)
{
    struct rows rows =
        database_query(tx->database,
                       "SELECT number, sampled_ms, unposted, places, last_sample_ms"
                       "  FROM process JOIN node ON name = node" AND_GAUGE "WHERE id = $1",
                       SQL_VALUES(sql_number(process)));
    return read_waiting(&rows, process, waiting);
}

struct lh_error *store_find_waiting_of_node(struct transaction *tx, const char *node,
                                            struct waiting *waiting)
{
    struct rows rows = database_query(
        tx->database, "SELECT number, sampled_ms, unposted, 0, 0 FROM node WHERE name = $1",
        SQL_VALUES(sql_text(node)));
    return read_waiting(&rows, OWNER_IS_NODE, waiting);
}

struct lh_error *store_list_waiting(struct transaction *tx, struct lh_arena *arena,
                                    const struct waiting *waiting, struct time_range range,
                                    enum waiting_part part, stored_samples *list)
{
    struct picking picking = {arena, waiting->process, range, list};
    uint64_t places = range.since_unix_ms <= waiting->last_unix_ms ? waiting->places : 0;
    // A bundle may overlap the range by the samples of other processes alone.
    for (size_t count = list->count; places && list->count == count;)
        LH_TRY(pick_from_places(tx, &picking, waiting->node, part, &places));
    sort_samples(list);
    return NULL;
}

struct lh_error *store_drop_bundles(struct transaction *tx, int64_t node)
{
    return database_run(tx->database, "DELETE FROM bundle WHERE id BETWEEN $1 AND $2",
                        SQL_VALUES(sql_bundle(node, 0), sql_bundle(node, BUNDLE_PLACES - 1)));
}
