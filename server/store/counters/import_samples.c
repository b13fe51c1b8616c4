#include "server/store/counters/import_samples.h"

#include "base/text.h"
#include "server/store/counters/gauges.h"
#include "server/store/counters/sql_owner.h"

struct importing {
    struct transaction *tx;
    struct sample_owner owner;
    struct lh_arena arena;
    struct lh_map stored; // from a time to a struct lh_bytes
    stored_samples changed;
    struct sample_outline outline; // of the latest that was written, with the highest peak
    int64_t latest_unix_ms;
    struct sample_tally *tally;
};

static void importing_deinit(struct importing *importing)
{
    lh_arena_deinit(&importing->arena);
    lh_map_deinit(&importing->stored);
}

static struct lh_error *read_stored(struct importing *importing, const Lh__FileSamples *samples)
{
    struct time_range range = {samples->times_unix_ms[0],
                               samples->times_unix_ms[samples->n_bodies - 1]};
    stored_samples list = {0};
    LH_TRY(store_list_filed(importing->tx, &importing->arena, importing->owner, range, INT64_MAX,
                            &list));
    for (size_t i = 0; i < list.count; i++)
        LH_TRY_ALLOC(lh_map_put(&importing->stored, (uint64_t)list.items[i].time_unix_ms,
                                &list.items[i].body));
    return NULL;
}

/// Whether any reading has another value in `merged`.
static bool merge(const struct lh_sample *given, struct lh_sample *merged)
{
    bool differs = false;
    for (size_t i = 0; i < given->count; i++) {
        const struct lh_reading *reading = &given->readings[i], *twin = NULL;
        for (size_t j = 0; !twin && j < merged->count; j++)
            if (merged->readings[j].counter == reading->counter &&
                lh_text_equal(merged->readings[j].detail, reading->detail))
                twin = &merged->readings[j];
        if (twin)
            differs |= twin->value != reading->value;
        else
            lh_sample_add_detail(merged, reading->counter, reading->detail, reading->value);
    }
    return differs;
}

static struct lh_error *import_sample(struct importing *importing, int64_t time_unix_ms,
                                      struct lh_bytes body)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct lh_sample given, merged;
    LH_TRY(lh_sample_unpack(&scratch, body, &given));
    const struct lh_bytes *stored = lh_map_get(&importing->stored, (uint64_t)time_unix_ms);
    if (stored) {
        LH_TRY(lh_sample_unpack(&scratch, *stored, &merged));
        size_t count_before = merged.count;
        importing->tally->differing += merge(&given, &merged);
        if (merged.count == count_before) {
            importing->tally->known++;
            return NULL;
        }
        LH_TRY(lh_sample_pack(&importing->arena, &merged, &body));
        // Merged details could pass the size that a reader takes.
        LH_TRY(lh_sample_unpack(&scratch, body, &given));
    }
    int64_t peak_bytes = importing->outline.peak_bytes;
    importing->outline = sample_outline_of(&given);
    importing->outline.peak_bytes = LH_MAX(importing->outline.peak_bytes, peak_bytes);
    importing->latest_unix_ms = time_unix_ms;
    importing->tally->added++;
    struct stored_sample sample = {
        .time_unix_ms = time_unix_ms, .is_in_depth = importing->outline.is_in_depth, .body = body};
    return LH_PUSH(&importing->arena, &importing->changed, sample) ? NULL : lh_error_no_memory();
}

/// An older file may raise the peak, but the sizes stay those of the latest sample.
static struct lh_error *move_gauge(const struct importing *importing)
{
    struct sample_outline outline = importing->outline;
    int64_t last_unix_ms = -1;
    LH_TRY(database_number(importing->tx->database,
                           "SELECT last_sample_ms FROM gauge WHERE process = $1",
                           SQL_VALUES(sql_owner(importing->owner)), &last_unix_ms));
    if (importing->latest_unix_ms >= last_unix_ms)
        return store_move_gauge(importing->tx, importing->owner.process, importing->latest_unix_ms,
                                &outline, 0);
    return database_run(importing->tx->database,
                        "UPDATE gauge SET peak_bytes = $2"
                        "  WHERE process = $1 AND coalesce(peak_bytes, -1) < $2",
                        SQL_VALUES(sql_owner(importing->owner), sql_number(outline.peak_bytes)));
}

/// An agent may join under the node's name, and must not have its samples wait behind these.
static struct lh_error *raise_sampled_time(const struct importing *importing)
{
    return database_run(
        importing->tx->database,
        "UPDATE node SET sampled_ms = $2 WHERE name = $1 AND sampled_ms < $2",
        SQL_VALUES(sql_owner(importing->owner), sql_number(importing->latest_unix_ms)));
}

struct lh_error *store_import_samples(struct transaction *tx, struct sample_owner owner,
                                      const char *service, const Lh__FileSamples *samples,
                                      struct sample_tally *tally)
{
    *tally = (struct sample_tally){0};
    LH_AUTO(importing_deinit)
    struct importing importing = {
        .tx = tx, .owner = owner, .outline.peak_bytes = -1, .tally = tally};
    LH_TRY(read_stored(&importing, samples));
    for (size_t i = 0; i < samples->n_bodies; i++)
        LH_TRY(import_sample(&importing, samples->times_unix_ms[i],
                             lh_bytes_of_pb(samples->bodies[i])));
    if (!tally->added)
        return NULL;
    LH_TRY(store_merge_filed(
        tx,
        &(struct samples_to_file){owner, service, importing.changed.items, importing.changed.count},
        REPLACE_FILED_TWINS, NULL));
    return owner.node ? raise_sampled_time(&importing) : move_gauge(&importing);
}
