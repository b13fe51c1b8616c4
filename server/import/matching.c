#include "server/import/matching.h"

#include "server/store/counters/samples.h"

static struct lh_error *read_ends(struct lh_arena *arena, const Lh__FileSamples *samples,
                                  struct lh_counters *ends)
{
    const size_t places[] = {0, samples->n_bodies - 1};
    for (size_t i = 0; i < LH_COUNT(places); i++) {
        struct lh_sample sample;
        LH_TRY(lh_sample_unpack(arena, lh_bytes_of_pb(samples->bodies[places[i]]), &sample));
        LH_TRY(lh_sample_append(arena, &sample, samples->times_unix_ms[places[i]], ends));
    }
    return NULL;
}

static bool shrinks_by_half(const struct lh_series *earlier, const struct lh_series *later)
{
    struct lh_point last = earlier->points.items[earlier->points.count - 1];
    struct lh_point first = later->points.items[0];
    return first.time_unix_ms > last.time_unix_ms && first.value < last.value / 2;
}

/// As among files: with no pid, a process that has shrunk by half between two logs is a new one.
static struct lh_error *is_restart(struct transaction *tx, const Lh__FileProcess *given, int64_t id,
                                   bool *is)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct lh_counters stored_ends = {0}, given_ends = {0};
    LH_TRY(store_load_samples(tx, (struct sample_owner){id, NULL},
                              (struct time_range){0, INT64_MAX}, 2, &scratch, &stored_ends));
    LH_TRY(read_ends(&scratch, given->samples, &given_ends));
    const struct lh_series *a = lh_counters_find(&stored_ends, LH_COUNTER_PRIVATE);
    const struct lh_series *b = lh_counters_find(&given_ends, LH_COUNTER_PRIVATE);
    *is = a && b && (shrinks_by_half(a, b) || shrinks_by_half(b, a));
    return NULL;
}

static struct lh_error *find_log(struct transaction *tx, const struct file_process *process,
                                 const struct lh_map *claimed, struct imported_process *stored)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    imported_ids ids = {0};
    LH_TRY(store_list_kindred_logs(tx, &scratch, process, &ids));
    for (size_t i = 0; i < ids.count && !stored->id; i++) {
        bool is_other = lh_map_find(claimed, (uint64_t)ids.items[i]);
        if (!is_other && !process->given->pid)
            LH_TRY(is_restart(tx, process->given, ids.items[i], &is_other));
        if (!is_other)
            *stored = (struct imported_process){ids.items[i], service_of(process->given), false};
    }
    return NULL;
}

struct lh_error *match_process(struct transaction *tx, struct lh_arena *arena,
                               const struct file_process *process, struct lh_map *claimed,
                               struct imported_process *stored)
{
    LH_TRY(store_find_imported(tx, arena, process, stored));
    if (!stored->id && is_counter_log(process->given))
        LH_TRY(find_log(tx, process, claimed, stored));
    if (!stored->id)
        LH_TRY(store_add_imported(tx, process, stored));
    return lh_map_insert(claimed, (uint64_t)stored->id) ? NULL : lh_error_no_memory();
}
