#include "server/api/loading.h"

#include <inttypes.h>
#include <malloc.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "server/api/no_match.h"
#include "server/api/reading.h"
#include "server/api/retention.h"
#include "server/store/stacks.h"

#define MAX_FLEET_BYTES (2 * LOAD_MOST_BYTES)

enum {
    NAMING_PATIENCE_MS = 30 * LH_SECOND_MS,
    LIGHT_ROWS = 100000, // a few MiB: so small a load needs no turn
};

/// A selection on its way into memory.
struct loading {
    const struct asking *asking;
    const struct load_plan *plan;
    stored_processes chosen;
    struct history_plan histories;
    size_t widest_stride, processes_read;
    struct reading_outcome outcome;
    const char *unnamed_module; // in the answer's arena
};

struct loaded loaded_init(void)
{
    return (struct loaded){.fleet.arena = lh_arena_with_limit(MAX_FLEET_BYTES)};
}

void loaded_deinit(struct loaded *loaded)
{
    bool was_large = loaded->fleet.arena.reserved_bytes > LOAD_MOST_BYTES / 16;
    lh_fleet_deinit(&loaded->fleet);
    // Otherwise the malloc arena of every thread that ever loaded a fleet could keep its size.
    if (was_large)
        malloc_trim(0);
    turn_end(&loaded->turn);
    runner_release_way(loaded->runner);
    loaded->runner = NULL;
}

static struct lh_error *add_note(const struct asking *asking, struct loaded *loaded, char *note)
{
    LH_TRY_ALLOC(note && LH_PUSH(asking->arena, &loaded->notes, note));
    return NULL;
}

/// Ends `tx`. Names lag a moment behind new stacks, so it waits once for those on their way.
static struct lh_error *name_stacks(struct loading *loading, struct transaction *tx,
                                    struct lh_fleet *fleet)
{
    const struct asking *asking = loading->asking;
    const char *unnamed;
    LH_TRY(store_load_stacks(tx, fleet, &unnamed));
    transaction_end(tx);
    if (!unnamed || loading->unnamed_module)
        return NULL;
    runner_settle(asking->api->runner, NAMING_JOB, NAMING_PATIENCE_MS, asking->is_cancelled);
    LH_TRY(store_begin_read(asking->api->store, tx));
    LH_TRY(store_load_stacks(tx, fleet, &unnamed));
    transaction_end(tx);
    LH_TRY_ALLOC(!unnamed || (loading->unnamed_module = lh_arena_strdup(asking->arena, unnamed)));
    return NULL;
}

static struct lh_error *explain_unnamed(const struct loading *loading, struct loaded *loaded)
{
    if (!loading->unnamed_module)
        return NULL;
    return add_note(loading->asking, loaded,
                    lh_arena_printf(loading->asking->arena,
                                    "Frames in %s have no names yet; see 'leakhound symbols "
                                    "missing'.",
                                    loading->unnamed_module));
}

static struct history_plan plan_histories(const struct load_plan *plan,
                                          const stored_processes *chosen)
{
    const Lh__Selection *select = plan->choice.select;
    struct history_plan histories = {
        .range = {select->has_since_unix_ms ? select->since_unix_ms : 0,
                  select->has_until_unix_ms ? select->until_unix_ms : INT64_MAX},
        .most_snapshots = plan->most_snapshots,
        .near_age_ms = plan->near_age_ms,
        .sampled_only = plan->sampled_only};
    int64_t newest_ms = 0;
    for (size_t i = 0; i < chosen->count; i++)
        newest_ms = LH_MAX(newest_ms, chosen->items[i].last_snapshot_unix_ms);
    // A node whose clock is far ahead must not push all the others out of the window.
    newest_ms =
        LH_MIN(LH_MIN(newest_ms, lh_now_unix_ms()), LH_MAX(histories.range.until_unix_ms, 0));
    // As on files, all that was imported counts.
    if (plan->default_window_ms && !select->has_since_unix_ms &&
        !stored_processes_are_imported(chosen))
        histories.range.since_unix_ms = newest_ms - plan->default_window_ms;
    return histories;
}

static int64_t count_last_rows(const struct stored_process *processes, size_t count)
{
    int64_t rows = 0;
    for (size_t i = 0; i < count; i++)
        rows += processes[i].last_row_count + 1;
    return rows;
}

/// Keeps a large fleet within the plan's rows. Gives n, where only every n-th process can have
/// more than its last snapshot.
static size_t thin_histories(const struct load_plan *plan, int64_t rows,
                             struct history_plan *histories)
{
    if (!plan->most_rows || !rows)
        return 1;
    histories->most_snapshots =
        LH_MIN(plan->most_snapshots, LH_MAX(plan->least_snapshots, plan->most_rows / rows));
    // Beyond the budget some processes are left out, and enough of the rest must have a series.
    rows = LH_MIN(rows, 2 * plan->most_rows);
    return (size_t)((histories->most_snapshots * rows + plan->most_rows - 1) / plan->most_rows);
}

static struct lh_error *explain_thinning(const struct loading *loading, struct loaded *loaded)
{
    struct lh_arena *arena = loading->asking->arena;
    loaded->processes_left_out = (int64_t)loading->outcome.left_out;
    if (loaded->processes_left_out)
        LH_TRY(add_note(loading->asking, loaded,
                        lh_arena_printf(arena,
                                        "%s of %s processes did not fit in memory, and no figure "
                                        "counts them. Select fewer to read all.",
                                        lh_format_count(loaded->processes_left_out).text,
                                        lh_format_count((int64_t)loading->chosen.count).text)));
    if (loading->widest_stride < 2)
        return NULL;
    return add_note(loading->asking, loaded,
                    lh_arena_printf(arena,
                                    "Of so many processes, 1 in %zu was read over time and the "
                                    "rest at their last snapshot. Select fewer to read all.",
                                    loading->widest_stride));
}

static struct lh_error *explain_gaps(const struct loading *loading, struct loaded *loaded)
{
    const struct asking *asking = loading->asking;
    const Lh__Selection *select = loading->plan->choice.select;
    const stored_processes *chosen = &loading->chosen;
    int64_t unreadable = loading->outcome.unreadable;
    LH_TRY(gaps_explain(asking->arena, chosen, &loaded->notes));
    bool could_have_snapshots = false;
    for (size_t i = 0; i < chosen->count; i++)
        could_have_snapshots |=
            chosen->items[i].last_snapshot_unix_ms || !chosen->items[i].shown.reason;
    if (unreadable)
        LH_TRY(add_note(asking, loaded,
                        lh_arena_printf(asking->arena,
                                        "Left out %" PRId64 " damaged snapshot%s of the store.",
                                        unreadable, lh_plural((uint64_t)unreadable))));
    else if (!loading->processes_read && could_have_snapshots)
        LH_TRY(add_note(asking, loaded,
                        select->has_since_unix_ms || select->has_until_unix_ms
                            ? "No snapshot lies in this time range; widen it."
                            : "There is no snapshot yet; 'leakhound snapshot' takes one now."));
    char *absent;
    LH_TRY(explain_absent_nodes(asking, chosen, &absent));
    return absent ? add_note(asking, loaded, absent) : NULL;
}

static struct lh_error *explain(const struct loading *loading, struct loaded *loaded)
{
    LH_TRY(explain_thinning(loading, loaded));
    LH_TRY(explain_gaps(loading, loaded));
    return loading->plan->explains_names_itself ? NULL : explain_unnamed(loading, loaded);
}

/// If none is chosen, a note says why.
static struct lh_error *choose(struct loading *loading, struct loaded *loaded)
{
    const struct asking *asking = loading->asking;
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    struct choice choice = loading->plan->choice;
    choice.prefers_watched = choice.with_types = true;
    LH_TRY(choose_processes(&tx, &loaded->fleet.arena, choice, &loading->chosen));
    bool has_matches = loading->chosen.count;
    if (has_matches)
        LH_TRY(side_keep(asking->arena, loading->plan->side, choice.select, &loading->chosen,
                         &loaded->notes));
    loading->histories = plan_histories(loading->plan, &loading->chosen);
    char *explanation;
    LH_TRY(explain_left_out(&tx, asking->arena, choice.select, &explanation));
    if (explanation)
        LH_TRY(add_note(asking, loaded, explanation));
    if (has_matches)
        return NULL;
    if (loading->plan->side == SIDE_MANAGED && !choice.select->service && !choice.select->has_pid)
        return side_keep(asking->arena, SIDE_MANAGED, choice.select, &loading->chosen,
                         &loaded->notes);
    LH_TRY(explain_no_process(asking, &tx, choice.select, &explanation));
    return add_note(asking, loaded, explanation);
}

struct lh_error *loaded_take_turn(const struct asking *asking, struct loaded *loaded)
{
    if (!loaded->runner)
        runner_claim_way(loaded->runner = asking->api->runner);
    return turn_take(asking->api->turns, asking->is_cancelled, &loaded->turn);
}

/// Loads `count` of the chosen. No transaction is open while it waits for its turn.
static struct lh_error *load_part(struct loading *loading, size_t first, size_t count,
                                  struct loaded *part)
{
    const struct asking *asking = loading->asking;
    const struct load_plan *plan = loading->plan;
    struct reading_plan reading = {.processes = loading->chosen.items + first,
                                   .count = count,
                                   .histories = loading->histories,
                                   .adds_up = plan->adds_up,
                                   .most_bytes =
                                       plan->most_bytes ? plan->most_bytes : LOAD_MOST_BYTES,
                                   .is_cancelled = asking->is_cancelled};
    int64_t rows = count_last_rows(reading.processes, count);
    reading.stride = thin_histories(plan, rows, &reading.histories);
    if (count > 1)
        loading->widest_stride = LH_MAX(loading->widest_stride, reading.stride);
    bool is_heavy = !plan->most_snapshots || rows * reading.histories.most_snapshots > LIGHT_ROWS;
    reading.uses_two_threads = is_heavy && !plan->is_background;
    if (reading.uses_two_threads)
        LH_TRY(loaded_take_turn(asking, part));
    part->fleet.may_use_two_threads = reading.uses_two_threads;

    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    LH_TRY(read_histories(&tx, &reading, &part->fleet, &loading->outcome));
    loading->processes_read += part->fleet.processes.count;
    if (!plan->adds_up)
        LH_TRY(history_load_nodes(&tx, reading.histories.range, &part->fleet));
    return name_stacks(loading, &tx, &part->fleet);
}

struct lh_error *load_selection(const struct asking *asking, const struct load_plan *plan,
                                struct loaded *loaded)
{
    struct loading loading = {.asking = asking, .plan = plan};
    LH_TRY(choose(&loading, loaded));
    if (!loading.chosen.count)
        return NULL;
    LH_TRY(load_part(&loading, 0, loading.chosen.count, loaded));
    return explain(&loading, loaded);
}

/// One service, and those after it for as long as none would be thinned for its company.
static size_t count_in_part(const struct loading *loading, size_t first)
{
    const struct stored_process *processes = loading->chosen.items + first;
    size_t left = loading->chosen.count - first, count = 0;
    for (int64_t rows = 0; count < left;) {
        size_t end = count + 1;
        while (end < left &&
               lh_text_equal(processes[end].shown.service, processes[count].shown.service))
            end++;
        rows += count_last_rows(processes + count, end - count);
        if (count && rows * loading->plan->most_snapshots > loading->plan->most_rows)
            break;
        count = end;
    }
    return count;
}

struct lh_error *load_in_parts(const struct asking *asking, const struct load_plan *plan,
                               part_visit_fn *visit, void *context, struct loaded *loaded)
{
    struct loading loading = {.asking = asking, .plan = plan};
    LH_TRY(choose(&loading, loaded));
    if (!loading.chosen.count)
        return NULL;
    for (size_t first = 0, count; first < loading.chosen.count; first += count) {
        count = count_in_part(&loading, first);
        LH_AUTO(loaded_deinit) struct loaded part = loaded_init();
        LH_TRY(load_part(&loading, first, count, &part));
        if (part.fleet.processes.count)
            LH_TRY(visit(context, &part.fleet));
    }
    loaded->processes_visited = loading.processes_read;
    return explain(&loading, loaded);
}

struct lh_error *load_snapshot(const struct asking *asking, const char *id, enum heap_side side,
                               struct loaded *loaded)
{
    int64_t number;
    LH_TRY(lh_error_wrap(lh_parse_count(id, &number), "a snapshot's id"));
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    struct snapshot_place place;
    LH_TRY(store_find_snapshot(&tx, number, &place));
    if (!place.id)
        return lh_error_new(LH_NOT_FOUND,
                            "there is no snapshot %s; 'leakhound snapshot' prints the ids", id);
    LH_TRY(lh_error_wrap(history_load_one(&tx, &place, &loaded->fleet), "snapshot %s", id));
    LH_TRY(side_check(side, loaded->fleet.processes.items, id));
    struct loading loading = {.asking = asking};
    LH_TRY(name_stacks(&loading, &tx, &loaded->fleet));
    return explain_unnamed(&loading, loaded);
}

struct lh_error *load_names(const struct asking *asking, struct loaded *loaded)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    struct loading loading = {.asking = asking};
    LH_TRY(name_stacks(&loading, &tx, &loaded->fleet));
    return explain_unnamed(&loading, loaded);
}

struct lh_error *loaded_add_notes(const struct loaded *loaded, struct lh_arena *arena,
                                  char ***notes, size_t *count)
{
    LH_VECTOR(char *) all = {0};
    bool has_processes = loaded->fleet.processes.count || loaded->processes_visited;
    for (size_t i = 0; has_processes && i < *count; i++)
        LH_TRY_ALLOC(LH_PUSH(arena, &all, (*notes)[i]));
    for (size_t i = 0; i < loaded->notes.count; i++)
        LH_TRY_ALLOC(LH_PUSH(arena, &all, loaded->notes.items[i]));
    *notes = all.items;
    *count = all.count;
    return NULL;
}
