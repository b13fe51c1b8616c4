#include "server/store/history.h"

#include "base/hash.h"
#include "proto/rows.h"
#include "proto/size_class.h"
#include "server/store/counters/samples.h"
#include "server/store/database/database.h"

enum { NO_AGE = -1, AT_ONCE = 32 };

struct reading {
    struct transaction *tx;
    struct lh_arena *arena;
    struct lh_history history;
    struct lh_replay *replay;
    int64_t replay_age_ms; // NO_AGE while the replay holds nothing
    int64_t tried_age_ms;
    int64_t owner_id;       // which has the counters
    int64_t origin_unix_ms; // see struct process_file
    // Chosen, and not read yet: together they cost two round trips to PostgreSQL.
    struct snapshot_place waiting[AT_ONCE];
    size_t waiting_count;
    int64_t counted_until_unix_ms;
    int64_t unreadable;
    bool totals_only;
};

static void reading_deinit(struct reading *reading)
{
    lh_replay_destroy(reading->replay);
}

struct lh_history history_begin(const struct stored_process *process, int64_t until_unix_ms)
{
    const Lh__Process *shown = &process->shown;
    unsigned facts = shown->imported ? process->file.facts : ~0U;
    return (struct lh_history){
        .node = shown->node,
        .boot = process->boot,
        .service = shown->service,
        .version = shown->version,
        .labels = process->labels,
        .label_count = process->label_count,
        .pid = shown->pid,
        .started_unix_ms = shown->started_unix_ms,
        .observed_since_unix_ms = process->observed_since_unix_ms,
        .counts_frees = facts & FILE_COUNTS_FREES && !process->is_of_types,
        .end_is_reported = facts & FILE_REPORTS_END,
        .is_imported = shown->imported,
        .is_of_types = process->is_of_types,
        .ended = facts & FILE_SAYS_ENDED && shown->has_ended_unix_ms &&
                 shown->ended_unix_ms <= until_unix_ms,
        .ended_unix_ms = shown->ended_unix_ms,
    };
}

static struct lh_error *reading_init(struct reading *reading, struct transaction *tx,
                                     const struct stored_process *process, int64_t until_unix_ms,
                                     struct lh_arena *arena)
{
    *reading = (struct reading){
        .tx = tx,
        .arena = arena,
        .history = history_begin(process, until_unix_ms),
        .replay = lh_replay_create(),
        .replay_age_ms = NO_AGE,
        .tried_age_ms = NO_AGE,
        .owner_id = process->owner_id,
        .origin_unix_ms = process->file.origin_unix_ms,
    };
    return reading->replay ? NULL : lh_error_no_memory();
}

/// Each snapshot from `first` on gets the last sample up to its time, unless an earlier one had
/// that.
static struct lh_error *add_counters(struct reading *reading, size_t first)
{
    struct time_range slots[AT_ONCE];
    size_t count = reading->history.snapshots.count - first;
    for (size_t i = 0; i < count; i++) {
        int64_t time_unix_ms = reading->history.snapshots.items[first + i].time_unix_ms;
        slots[i] = (struct time_range){reading->counted_until_unix_ms + 1, time_unix_ms};
        reading->counted_until_unix_ms = LH_MAX(reading->counted_until_unix_ms, time_unix_ms);
    }
    return store_load_sample_of_each(reading->tx, reading->owner_id, slots, count, reading->arena,
                                     &reading->history.counters);
}

static struct lh_error *take_totals(struct reading *reading, struct lh_snapshot *snapshot)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    LH_TRY(lh_replay_current_packed(reading->replay, &scratch, snapshot));
    struct lh_row totals[LH_KIND_COUNT * LH_SIZE_CLASS_COUNT] = {0};
    LH_EACH_ROW (at, snapshot) {
        struct lh_row *total = &totals[at.row.kind * LH_SIZE_CLASS_COUNT + at.row.size_class];
        total->kind = at.row.kind;
        total->size_class = at.row.size_class;
        total->live_bytes += at.row.live_bytes;
        total->live_count += at.row.live_count;
        total->samples += at.row.samples;
    }
    snapshot->packed_rows = NULL;
    snapshot->rows = totals;
    snapshot->row_count = LH_COUNT(totals);
    LH_TRY(lh_rows_normalize(&scratch, totals, &snapshot->row_count));
    return lh_snapshot_pack(reading->arena, snapshot, snapshot);
}

static int64_t first_to_replay(int64_t replay_age_ms, const struct snapshot_place *place)
{
    return replay_age_ms >= place->keyframe_age_ms ? replay_age_ms + 1 : place->keyframe_age_ms;
}

static struct lh_error *add_snapshot(struct reading *reading, const struct snapshot_place *place)
{
    int64_t from_age_ms = first_to_replay(reading->replay_age_ms, place);
    reading->replay_age_ms = NO_AGE;
    LH_TRY(store_replay(reading->tx, from_age_ms, place, reading->replay));
    reading->replay_age_ms = place->age_ms;
    struct lh_snapshot snapshot;
    LH_TRY(reading->totals_only
               ? take_totals(reading, &snapshot)
               : lh_replay_current_packed(reading->replay, reading->arena, &snapshot));
    snapshot.age_ms -= reading->origin_unix_ms;
    LH_TRY_ALLOC(LH_PUSH(reading->arena, &reading->history.snapshots, snapshot));
    return NULL;
}

/// Ingest cannot check a delta against its base, so a faulty agent's can be found only here.
static struct lh_error *pass_over_damage(struct reading *reading, struct lh_error *err)
{
    if (!err || err->code == LH_FAILED || err->code == LH_UNAVAILABLE || err->code == LH_NO_MEMORY)
        return err;
    lh_error_free(err);
    reading->unreadable++;
    return NULL;
}

static struct lh_error *read_waiting(struct reading *reading)
{
    const struct lh_history *history = &reading->history;
    const struct snapshot_place *places = reading->waiting;
    size_t count = reading->waiting_count, first = history->snapshots.count;
    reading->waiting_count = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t replay_age_ms = i ? places[i - 1].age_ms : reading->replay_age_ms;
        LH_TRY(store_expect_replay(reading->tx, first_to_replay(replay_age_ms, &places[i]),
                                   &places[i]));
    }
    for (size_t i = 0; i < count; i++)
        LH_TRY(pass_over_damage(reading, add_snapshot(reading, &places[i])));
    return pass_over_damage(reading, add_counters(reading, first));
}

static struct lh_error *try_snapshot(struct reading *reading, const struct snapshot_place *place)
{
    if (!place->id || place->age_ms <= reading->tried_age_ms)
        return NULL;
    reading->tried_age_ms = place->age_ms;
    reading->waiting[reading->waiting_count++] = *place;
    return reading->waiting_count == AT_ONCE ? read_waiting(reading) : NULL;
}

static struct lh_error *expect_places(struct reading *reading, const struct snapshot_place *last,
                                      int64_t age_ms, int64_t spacing_ms, int64_t *until_age_ms)
{
    for (size_t i = 0; i < AT_ONCE && age_ms <= last->age_ms; i++, age_ms += spacing_ms) {
        LH_TRY(store_expect_snapshot_from(reading->tx, last->process, age_ms));
        *until_age_ms = age_ms;
    }
    return NULL;
}

/// Those from `first` to just before `last`, `spacing_ms` apart.
static struct lh_error *try_spread(struct reading *reading, struct snapshot_place first,
                                   const struct snapshot_place *last, int64_t spacing_ms)
{
    int64_t due_age_ms = first.age_ms, expected_age_ms = NO_AGE;
    for (struct snapshot_place place = first; place.id && place.age_ms < last->age_ms;) {
        LH_TRY(try_snapshot(reading, &place));
        bool is_on_pace = due_age_ms + spacing_ms > place.age_ms;
        due_age_ms = is_on_pace ? due_age_ms + spacing_ms : place.age_ms + 1;
        // Where snapshots lie closer than the spacing, the next look-ups can be foreseen.
        if (!is_on_pace)
            expected_age_ms = NO_AGE;
        else if (due_age_ms > expected_age_ms && place.id != first.id)
            LH_TRY(expect_places(reading, last, due_age_ms, spacing_ms, &expected_age_ms));
        LH_TRY(store_find_snapshot_from(reading->tx, last->process, due_age_ms, &place));
        // A keyframe nearby serves as well, and needs no deltas replayed.
        if (place.age_ms < last->age_ms && place.keyframe_age_ms > reading->tried_age_ms &&
            place.age_ms - place.keyframe_age_ms < spacing_ms)
            place.age_ms = place.keyframe_age_ms;
    }
    return NULL;
}

/// Those on either side of an age that lie from `first` to just before `last`.
static struct lh_error *try_near(struct reading *reading, const struct snapshot_place *first,
                                 const struct snapshot_place *last, int64_t age_ms)
{
    struct snapshot_place near[2];
    age_ms = LH_MAX(age_ms, first->age_ms);
    LH_TRY(store_find_snapshot_below(reading->tx, last->process, age_ms, &near[0]));
    LH_TRY(store_find_snapshot_from(reading->tx, last->process, age_ms, &near[1]));
    for (size_t i = 0; i < LH_COUNT(near); i++)
        if (near[i].age_ms >= first->age_ms && near[i].age_ms < last->age_ms)
            LH_TRY(try_snapshot(reading, &near[i]));
    return NULL;
}

static struct lh_error *try_before_last(struct reading *reading, const struct history_plan *plan,
                                        struct snapshot_place last)
{
    int64_t process = last.process;
    struct snapshot_place first;
    LH_TRY(store_find_first_snapshot(reading->tx, process, plan->range, &first));
    if (last.final && plan->most_snapshots)
        LH_TRY(store_find_last_snapshot(reading->tx, process, plan->range, false, &last));
    if (plan->sampled_only && last.paused)
        LH_TRY(store_find_last_sampled(reading->tx, process, plan->range, &last));
    if (plan->sampled_only && last.resumed_age_ms > first.age_ms)
        LH_TRY(store_find_snapshot_from(reading->tx, process, last.resumed_age_ms, &first));
    int64_t gaps = plan->most_snapshots - 1, span_ms = last.age_ms - first.age_ms;
    if (plan->near_age_ms)
        LH_TRY(try_near(reading, &first, &last,
                        LH_MIN(plan->near_age_ms, LH_MAX_QUANTITY) + reading->origin_unix_ms));
    else
        LH_TRY(try_spread(reading, first, &last, gaps > 0 ? (span_ms + gaps - 1) / gaps : 0));
    return try_snapshot(reading, &last);
}

struct lh_error *history_read(struct transaction *tx, const struct stored_process *process,
                              const struct history_plan *plan, struct lh_arena *arena,
                              struct lh_history *history, int64_t *unreadable)
{
    *history = history_begin(process, plan->range.until_unix_ms);
    struct snapshot_place last;
    LH_TRY(store_find_last_snapshot(tx, process->id, plan->range, true, &last));
    if (!last.id)
        return NULL;
    LH_AUTO(reading_deinit) struct reading reading = {0};
    LH_TRY(reading_init(&reading, tx, process, plan->range.until_unix_ms, arena));
    reading.totals_only = plan->totals_only;
    if (plan->most_snapshots != 1)
        LH_TRY(try_before_last(&reading, plan, last));
    LH_TRY(try_snapshot(&reading, &last));
    LH_TRY(read_waiting(&reading));
    LH_TRY(database_drop_ahead(tx->database));
    *unreadable += reading.unreadable;
    *history = reading.history;
    return NULL;
}

struct lh_error *history_load(struct transaction *tx, const struct stored_process *process,
                              const struct history_plan *plan, struct lh_fleet *fleet,
                              int64_t *unreadable)
{
    struct lh_history history;
    LH_TRY(history_read(tx, process, plan, &fleet->arena, &history, unreadable));
    LH_TRY_ALLOC(!history.snapshots.count || LH_PUSH(&fleet->arena, &fleet->processes, history));
    return NULL;
}

struct lh_error *history_load_one(struct transaction *tx, const struct snapshot_place *place,
                                  struct lh_fleet *fleet)
{
    stored_processes processes = {0};
    LH_TRY(store_get_process(tx, &fleet->arena, place->process, &processes));
    LH_AUTO(reading_deinit) struct reading reading = {0};
    LH_TRY(reading_init(&reading, tx, &processes.items[0], INT64_MAX, &fleet->arena));
    LH_TRY(add_snapshot(&reading, place));
    LH_TRY(add_counters(&reading, 0));
    LH_TRY_ALLOC(LH_PUSH(&fleet->arena, &fleet->processes, reading.history));
    return NULL;
}

struct lh_error *history_load_nodes(struct transaction *tx, struct time_range range,
                                    struct lh_fleet *fleet)
{
    LH_AUTO(lh_map_deinit) struct lh_map seen = {0};
    for (size_t i = 0; i < fleet->processes.count; i++) {
        struct lh_node_history node = {.name = fleet->processes.items[i].node};
        struct lh_map_entry *entry = lh_map_insert(&seen, lh_hash_text(0, node.name));
        LH_TRY_ALLOC(entry);
        if (entry->number++)
            continue;
        LH_TRY(store_load_samples(tx, (struct sample_owner){0, node.name}, range, 1, &fleet->arena,
                                  &node.counters));
        LH_TRY_ALLOC(!node.counters.series.count || LH_PUSH(&fleet->arena, &fleet->nodes, node));
    }
    return NULL;
}
