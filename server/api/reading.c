#include "server/api/reading.h"

#include "base/hash.h"
#include "base/pair.h"
#include "base/text.h"
#include "proto/rows.h"

struct errand {
    size_t index;
    uint64_t rank;
    bool is_over_time;
};

/// What the threads share. Each errand is taken once, and writes only its own history.
struct job {
    const struct reading_plan *plan;
    struct store *store;
    bool has_two_lanes;
    struct errand *errands;
    struct lh_history *histories;
    atomic_size_t taken, used_bytes;
    atomic_bool has_failed;
};

struct lane {
    struct job *job;
    struct transaction *tx; // NULL in the second, which begins its own
    struct lh_arena arena;
    struct lh_map sum_numbers; // from 1, by a hash of the row's key
    LH_VECTOR(struct lh_row) sums;
    int64_t unreadable;
};

static int by_rank(const void *left, const void *right)
{
    return LH_COMPARE(((const struct errand *)left)->rank, ((const struct errand *)right)->rank);
}

/// Ranks are hashes, so the next query that cannot read all leaves out much the same processes.
static void plan_errands(const struct reading_plan *plan, struct errand *errands)
{
    size_t seen[2] = {0}; // native histories, and those of types
    for (size_t i = 0; i < plan->count; i++) {
        const struct stored_process *process = &plan->processes[i];
        // Counted within each service, or a small one could be passed over altogether.
        if (i && !lh_text_equal(process->shown.service, process[-1].shown.service))
            seen[0] = seen[1] = 0;
        uint64_t has_ended = process->shown.has_ended_unix_ms != 0;
        errands[i] =
            (struct errand){.index = i,
                            .rank = has_ended << 63 | lh_hash_mix((uint64_t)process->id) >> 1,
                            .is_over_time = seen[process->is_of_types]++ % plan->stride == 0};
    }
    lh_sort(errands, plan->count, sizeof *errands, by_rank);
}

static struct lh_error *add_to_sums(struct lane *lane, const struct lh_snapshot *snapshot)
{
    LH_EACH_ROW (at, snapshot) {
        const struct lh_row *row = &at.row;
        struct lh_row key = {.stack = row->stack, .kind = row->kind, .size_class = row->size_class};
        struct lh_map_entry *entry = lh_map_insert(
            &lane->sum_numbers, lh_hash_add(row->stack, row->kind << 8 | row->size_class));
        LH_TRY_ALLOC(entry && (entry->number || LH_PUSH(&lane->arena, &lane->sums, key)));
        if (!entry->number)
            entry->number = lane->sums.count;
        struct lh_row *sum = &lane->sums.items[entry->number - 1];
        sum->live_bytes += row->live_bytes;
        sum->live_count += row->live_count;
        sum->samples += row->samples;
        if (LH_MAX(sum->live_bytes, LH_MAX(sum->live_count, sum->samples)) > LH_MAX_QUANTITY)
            return lh_error_new(LH_LIMIT, "one stack holds more than 1 PiB");
    }
    return NULL;
}

static struct lh_error *read_into_sums(struct lane *lane, struct transaction *tx,
                                       const struct stored_process *process,
                                       struct lh_history *history)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    const struct history_plan *plan = &lane->job->plan->histories;
    struct lh_history whole;
    LH_TRY(history_read(tx, process, plan, &scratch, &whole, &lane->unreadable));
    if (!whole.snapshots.count)
        return NULL;
    struct lh_snapshot heading = whole.snapshots.items[0];
    LH_TRY(add_to_sums(lane, &heading));
    heading.rows = NULL;
    heading.packed_rows = NULL;
    heading.row_count = 0;
    *history = history_begin(process, plan->range.until_unix_ms);
    LH_TRY_ALLOC(LH_PUSH(&lane->arena, &history->snapshots, heading));
    return NULL;
}

static struct lh_error *run_errands(struct lane *lane, struct transaction *tx)
{
    struct job *job = lane->job;
    const struct reading_plan *plan = job->plan;
    while (job->used_bytes < plan->most_bytes && !job->has_failed) {
        if (*plan->is_cancelled)
            return lh_error_new(LH_FAILED, "the query was cancelled");
        size_t next = job->taken++, bytes_before = lane->arena.reserved_bytes;
        if (next >= plan->count)
            break;
        const struct errand *errand = &job->errands[next];
        const struct stored_process *process = &plan->processes[errand->index];
        struct lh_history *history = &job->histories[errand->index];
        struct history_plan own = plan->histories;
        if (!errand->is_over_time)
            own.most_snapshots = 1;
        LH_TRY(plan->adds_up
                   ? read_into_sums(lane, tx, process, history)
                   : history_read(tx, process, &own, &lane->arena, history, &lane->unreadable));
        job->used_bytes += lane->arena.reserved_bytes - bytes_before;
    }
    return NULL;
}

static struct lh_error *run_lane(void *argument)
{
    struct lane *lane = argument;
    struct job *job = lane->job;
    LH_AUTO(transaction_end) struct transaction own = {0};
    // Without a second transaction, the first lane does all the work.
    if (!lane->tx && !(job->has_two_lanes && lh_succeeded(store_begin_read(job->store, &own))))
        return NULL;
    struct lh_error *err = run_errands(lane, lane->tx ? lane->tx : &own);
    if (err)
        job->has_failed = true;
    lh_map_deinit(&lane->sum_numbers);
    return err;
}

static struct lh_error *join_sums(struct lane lanes[2], struct lh_arena *arena,
                                  struct lh_snapshot *snapshot)
{
    for (size_t i = 0; i < lanes[1].sums.count; i++)
        LH_TRY_ALLOC(LH_PUSH(arena, &lanes->sums, lanes[1].sums.items[i]));
    snapshot->rows = lanes->sums.items;
    snapshot->row_count = lanes->sums.count;
    return lh_rows_normalize(arena, lanes->sums.items, &snapshot->row_count);
}

struct lh_error *read_histories(struct transaction *tx, const struct reading_plan *plan,
                                struct lh_fleet *fleet, struct reading_outcome *outcome)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct job job = {.plan = plan,
                      .store = tx->store,
                      .has_two_lanes = plan->uses_two_threads && plan->count > 1,
                      .errands = LH_NEW(&scratch, struct errand, plan->count),
                      .histories = LH_NEW(&scratch, struct lh_history, plan->count)};
    LH_TRY_ALLOC(job.errands && job.histories);
    plan_errands(plan, job.errands);

    // The budget is looked at between processes, so one huge process needs a limit of its own.
    struct lh_arena arena = {.limit_bytes = fleet->arena.limit_bytes, .wants_huge_pages = true};
    struct lane lanes[2] = {{&job, tx, .arena = arena}, {&job, .arena = arena}};
    struct lh_error *err = lh_run_pair(run_lane, &lanes[0], &lanes[1], job.has_two_lanes);
    for (size_t i = 0; i < LH_COUNT(lanes); i++) {
        lh_arena_absorb(&fleet->arena, &lanes[i].arena);
        outcome->unreadable += lanes[i].unreadable;
    }
    LH_TRY(err);

    outcome->left_out += plan->count - LH_MIN((size_t)job.taken, plan->count);
    for (size_t i = 0; i < plan->count; i++)
        if (job.histories[i].snapshots.count)
            LH_TRY_ALLOC(LH_PUSH(&fleet->arena, &fleet->processes, job.histories[i]));
    if (!plan->adds_up || !fleet->processes.count)
        return NULL;
    return join_sums(lanes, &fleet->arena, fleet->processes.items->snapshots.items);
}
