#include "server/jobs/retention/sweep.h"

#include "server/store/collection.h"
#include "server/store/import_pieces.h"
#include "server/store/left_out.h"
#include "server/store/stack_use.h"
#include "server/store/symbol_files.h"

enum { MOST_ROWS = 512 };

#define LAPSED_MEMBER_KEPT_MS (90 * LH_DAY_MS)

/// How long what nobody uses may linger.
static int64_t patience_ms(const struct round *round)
{
    return LH_MIN(LH_MAX(round->policy.hourly_ms, LH_DAY_MS), 28 * LH_DAY_MS);
}

struct lh_error *sweep_vouch(struct round *round, bool *has_more)
{
    int64_t now_unix_ms = round->now_unix_ms, process;
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(round->store, &tx));
    LH_TRY(store_find_unvouched(&tx, now_unix_ms - patience_ms(round), &process));
    if (!(*has_more = process != 0))
        return NULL;
    stack_ids stale = {0};
    LH_TRY(store_list_stale_stacks(&tx, &arena, process, now_unix_ms, &stale));
    transaction_end(&tx);
    for (size_t done = 0; !*round->is_stopping;) {
        LH_TRY(store_begin_write(round->store, &tx));
        for (size_t end = LH_MIN(done + MOST_ROWS, stale.count); done < end; done++)
            LH_TRY(store_renew_stack(&tx, stale.items[done], now_unix_ms, false));
        if (done == stale.count) {
            LH_TRY(store_vouch(&tx, process, now_unix_ms));
            return transaction_commit(&tx);
        }
        LH_TRY(transaction_commit(&tx));
    }
    return NULL;
}

struct lh_error *sweep_collect(struct round *round, bool *has_more)
{
    int64_t now_unix_ms = round->now_unix_ms, vouched_unix_ms = now_unix_ms;
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(round->store, &tx));
    LH_TRY(store_earliest_vouching(&tx, &vouched_unix_ms));
    // A stack's date may lag by one grain, and a module's by one more. The rest is for clocks.
    int64_t unused_unix_ms = LH_MIN(vouched_unix_ms, now_unix_ms) - 4 * STACK_USE_GRAIN_MS;
    LH_TRY(store_collect_stacks(&tx, unused_unix_ms, MOST_ROWS, has_more));
    int64_t idle_ms = round->is_short_of_room ? LH_DAY_MS : patience_ms(round);
    if (!*has_more)
        LH_TRY(store_collect_files(&tx, now_unix_ms, now_unix_ms - idle_ms, has_more));
    if (!*has_more)
        LH_TRY(store_collect_module(&tx, unused_unix_ms - STACK_USE_GRAIN_MS, MOST_ROWS, has_more));
    if (!*has_more)
        LH_TRY(store_collect_import_pieces(&tx, now_unix_ms, has_more));
    if (!*has_more)
        LH_TRY(store_forget_left_out(&tx, now_unix_ms - patience_ms(round), MOST_ROWS, has_more));
    if (!*has_more)
        LH_TRY(
            store_collect_members(&tx, now_unix_ms - LAPSED_MEMBER_KEPT_MS, MOST_ROWS, has_more));
    return transaction_commit(&tx);
}
