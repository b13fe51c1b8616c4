#include "server/api/retention.h"

#include "base/calendar.h"
#include "base/clock.h"
#include "server/api/status.h"
#include "server/store/left_out.h"
#include "server/store/retention.h"
#include "server/store/space.h"

enum { LATE_IS_NEWS_MS = 6 * LH_HOUR_MS };

static struct lh_error *check_cap(struct transaction *tx, struct lh_arena *arena,
                                  const struct retention_state *state, Lh__StatusReply *reply)
{
    struct lh_label cap = lh_format_size(state->max_bytes);
    int64_t binary_bytes = 0;
    if (state->is_over)
        LH_TRY(store_measure_binaries(tx, &binary_bytes));
    if (retention_uncounted_bytes(binary_bytes, state->max_bytes))
        LH_TRY(add_problem(
            arena, reply,
            lh_arena_printf(arena, "The store is over its cap of %s, and binaries in use take %s",
                            cap.text, lh_format_size(binary_bytes).text),
            "Cutting history would not free them, so they count for at most half of the cap. Raise "
            "max-store-size in the server's configuration."));
    if (state->is_over && state->is_at_floor)
        return add_problem(
            arena, reply,
            lh_arena_printf(arena,
                            "The store is over its cap of %s, and history is cut to the "
                            "least that is always kept",
                            cap.text),
            "The store goes on growing. Raise max-store-size in the server's configuration, or "
            "give the agents a longer interval.");
    if (!state->cuts)
        return NULL;
    return add_problem(
        arena, reply,
        lh_arena_printf(arena, "The store's cap of %s is cutting history short", cap.text),
        "Less is kept than configured; see Keeping, above. Raise max-store-size in the server's "
        "configuration, or shorten keep-all, keep-hourly or keep-daily.");
}

/// On PostgreSQL the cap goes by the live rows, but it is the files that fill the disk.
static struct lh_error *check_files(struct transaction *tx, struct lh_arena *arena,
                                    const struct retention_state *state, Lh__StatusReply *reply)
{
    if (!store_is_shared(tx->store) || !state->max_bytes || state->is_over ||
        reply->store_bytes <= state->max_bytes)
        return NULL;
    return add_problem(
        arena, reply,
        lh_arena_printf(arena, "PostgreSQL's files take %s, more than the cap of %s",
                        lh_format_size(reply->store_bytes).text,
                        lh_format_size(state->max_bytes).text),
        "The cap counts only live rows, and files shrink only when a past partition is rewritten "
        "or dropped. Check that the disk has room and that autovacuum runs.");
}

static struct lh_error *check_pace(struct transaction *tx, struct lh_arena *arena,
                                   const struct retention_state *state, Lh__StatusReply *reply)
{
    int64_t due_unix_ms = state->clock_unix_ms, now_unix_ms = lh_now_unix_ms();
    LH_TRY(store_find_earliest_due(tx, &due_unix_ms));
    int64_t late_ms = now_unix_ms - LH_MIN(due_unix_ms, state->clock_unix_ms);
    if (late_ms < LATE_IS_NEWS_MS)
        return NULL;
    return add_problem(
        arena, reply,
        lh_arena_printf(arena, "The thinning of history is %s behind",
                        lh_format_duration(late_ms).text),
        "After a long stop or a leap of the server's clock it catches up by a day each hour: "
        "check that the clock is right. Otherwise see the server's log.");
}

struct lh_error *describe_history(struct transaction *tx, struct lh_arena *arena,
                                  Lh__StatusReply *reply)
{
    struct retention_state state;
    LH_TRY(store_load_retention(tx, &state));
    if (!state.turn)
        return NULL;
    Lh__History *history = reply->history = lh_pb_new(arena, &lh__history__descriptor);
    LH_TRY_ALLOC(history);
    history->keep_all_ms = state.in_force.all_ms;
    history->keep_hourly_ms = state.in_force.hourly_ms;
    history->keep_daily_ms = state.in_force.daily_ms;
    history->has_max_store_bytes = state.max_bytes != 0;
    history->max_store_bytes = state.max_bytes;
    history->cut_by_cap = state.cuts != 0;
    int64_t oldest_unix_ms = -1;
    LH_TRY(store_find_oldest_snapshot(tx, &oldest_unix_ms));
    if (oldest_unix_ms >= 0)
        LH_PB_SET(history, oldest_snapshot_unix_ms, oldest_unix_ms);
    struct left_out_sum left_out;
    LH_TRY(store_sum_left_out(tx, arena, &(Lh__Selection)LH__SELECTION__INIT,
                              lh_now_unix_ms() - LH_DAY_MS, &left_out));
    history->processes_left_out = left_out.processes;
    LH_TRY(check_cap(tx, arena, &state, reply));
    LH_TRY(check_files(tx, arena, &state, reply));
    return check_pace(tx, arena, &state, reply);
}

struct lh_error *explain_left_out(struct transaction *tx, struct lh_arena *arena,
                                  const Lh__Selection *select, char **note)
{
    *note = NULL;
    if (select->has_pid)
        return NULL;
    int64_t end_unix_ms = select->has_until_unix_ms ? select->until_unix_ms : lh_now_unix_ms();
    int64_t after_unix_ms =
        select->has_since_unix_ms ? select->since_unix_ms : LH_MAX(end_unix_ms, 0) - LH_DAY_MS;
    struct left_out_sum sum;
    LH_TRY(store_sum_left_out(tx, arena, select, after_unix_ms, &sum));
    if (!sum.processes)
        return NULL;
    const char *failures = sum.failures ? lh_arena_printf(arena, "; %s of them failed",
                                                          lh_format_count(sum.failures).text)
                                        : "";
    LH_TRY_ALLOC(failures);
    LH_TRY_ALLOC(*note = lh_arena_printf(
                     arena,
                     "Agents left out %s short-lived process%s of %s%s since %s%s. An agent's "
                     "brief-processes sets how many it reports.",
                     lh_format_count(sum.processes).text, sum.processes == 1 ? "" : "es",
                     sum.service, sum.has_other_services ? " and other services" : "",
                     lh_format_rfc3339(sum.since_unix_ms - sum.since_unix_ms % LH_SECOND_MS).text,
                     failures));
    return NULL;
}
