#include "server/api/loading.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "server/store/history.h"
#include "server/store/stacks.h"

#define MAX_FLEET_BYTES (2 * LH_GIB)

enum { NAMING_PATIENCE_MS = 30 * LH_SECOND_MS };

struct loaded loaded_init(void)
{
    return (struct loaded){.fleet.arena = lh_arena_with_limit(MAX_FLEET_BYTES)};
}

void loaded_deinit(struct loaded *loaded)
{
    lh_fleet_deinit(&loaded->fleet);
}

static struct lh_error *add_note(const struct asking *asking, struct loaded *loaded, char *note)
{
    LH_TRY_ALLOC(note && LH_PUSH(asking->arena, &loaded->notes, note));
    return NULL;
}

/// Ends `tx`. Names lag a moment behind new stacks, so it waits for those that are on their way.
static struct lh_error *name_stacks(const struct asking *asking, struct transaction *tx,
                                    struct loaded *loaded)
{
    const char *unnamed;
    LH_TRY(store_load_stacks(tx, &loaded->fleet, &unnamed));
    transaction_end(tx);
    if (!unnamed)
        return NULL;
    naming_settle(asking->api->naming, NAMING_PATIENCE_MS);
    LH_TRY(store_begin_read(asking->api->store, tx));
    LH_TRY(store_load_stacks(tx, &loaded->fleet, &unnamed));
    transaction_end(tx);
    if (!unnamed)
        return NULL;
    return add_note(asking, loaded,
                    lh_arena_printf(asking->arena,
                                    "Frames in %s have no names yet; see 'leakhound status'.",
                                    unnamed));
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
    if (plan->default_window_ms && !select->has_since_unix_ms)
        histories.range.since_unix_ms = newest_ms - plan->default_window_ms;
    return histories;
}

/// Keeps a large fleet within the plan's rows. Gives n, where only every n-th process can have
/// more than its last snapshot.
static size_t thin_histories(const struct load_plan *plan, const stored_processes *chosen,
                             struct history_plan *histories)
{
    int64_t rows = 0;
    for (size_t i = 0; i < chosen->count; i++)
        rows += chosen->items[i].last_row_count + 1;
    if (!plan->most_rows || !rows)
        return 1;
    histories->most_snapshots =
        LH_MIN(plan->most_snapshots, LH_MAX(plan->least_snapshots, plan->most_rows / rows));
    return (size_t)((histories->most_snapshots * rows + plan->most_rows - 1) / plan->most_rows);
}

static struct lh_error *explain_gaps(const struct asking *asking, const Lh__Selection *select,
                                     const stored_processes *chosen, int64_t unreadable,
                                     struct loaded *loaded)
{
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
    else if (!loaded->fleet.processes.count && could_have_snapshots)
        LH_TRY(add_note(asking, loaded,
                        select->has_since_unix_ms || select->has_until_unix_ms
                            ? "No snapshot lies in this time range; widen it."
                            : "There is no snapshot yet; 'leakhound snapshot' takes one now."));
    char *absent;
    LH_TRY(explain_absent_nodes(asking, chosen, &absent));
    return absent ? add_note(asking, loaded, absent) : NULL;
}

struct lh_error *load_selection(const struct asking *asking, const struct load_plan *plan,
                                struct loaded *loaded)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    stored_processes chosen = {0};
    struct choice choice = plan->choice;
    choice.prefers_watched = true;
    LH_TRY(choose_processes(&tx, &loaded->fleet.arena, choice, &chosen));
    if (!chosen.count) {
        char *explanation;
        LH_TRY(explain_no_process(asking, &tx, plan->choice.select, &explanation));
        return add_note(asking, loaded, explanation);
    }
    struct history_plan histories = plan_histories(plan, &chosen);
    size_t stride = thin_histories(plan, &chosen, &histories);
    int64_t unreadable = 0;
    for (size_t i = 0, first_of_service = 0; i < chosen.count; i++) {
        if (*asking->is_cancelled)
            return lh_error_new(LH_FAILED, "the query was cancelled");
        // Counted within each service, or a small one could be passed over altogether.
        if (strcmp(chosen.items[i].shown.service, chosen.items[first_of_service].shown.service) !=
            0)
            first_of_service = i;
        struct history_plan own = histories;
        if ((i - first_of_service) % stride)
            own.most_snapshots = 1;
        LH_TRY(history_load(&tx, &chosen.items[i], &own, &loaded->fleet, &unreadable));
    }
    if (stride > 1 && chosen.count > 1)
        LH_TRY(add_note(asking, loaded,
                        lh_arena_printf(asking->arena,
                                        "Of so many processes, 1 in %zu was read over time and the "
                                        "rest at their last snapshot. Select fewer to read all.",
                                        stride)));
    LH_TRY(history_load_nodes(&tx, histories.range, &loaded->fleet));
    LH_TRY(explain_gaps(asking, plan->choice.select, &chosen, unreadable, loaded));
    return name_stacks(asking, &tx, loaded);
}

struct lh_error *load_snapshot(const struct asking *asking, const char *id, struct loaded *loaded)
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
    return name_stacks(asking, &tx, loaded);
}

struct lh_error *loaded_add_notes(const struct loaded *loaded, struct lh_arena *arena,
                                  char ***notes, size_t *count)
{
    LH_VECTOR(char *) all = {0};
    for (size_t i = 0; loaded->fleet.processes.count && i < *count; i++)
        LH_TRY_ALLOC(LH_PUSH(arena, &all, (*notes)[i]));
    for (size_t i = 0; i < loaded->notes.count; i++)
        LH_TRY_ALLOC(LH_PUSH(arena, &all, loaded->notes.items[i]));
    *notes = all.items;
    *count = all.count;
    return NULL;
}
