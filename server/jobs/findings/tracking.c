#include "server/jobs/findings/tracking.h"

#include "server/jobs/findings/announce.h"
#include "server/jobs/findings/mutes.h"
#include "server/jobs/notify/enqueue.h"
#include "server/jobs/runner.h"

struct lh_error *tracking_begin(struct store *store, struct lh_arena *arena, const char *user,
                                int64_t now_unix_ms, struct tracking *tracking)
{
    *tracking = (struct tracking){.arena = arena, .user = user, .now_unix_ms = now_unix_ms};
    LH_TRY(store_begin_write(store, &tracking->tx));
    return store_list_mutes(&tracking->tx, arena, now_unix_ms, &tracking->mutes);
}

void tracking_end(struct tracking *tracking)
{
    transaction_end(&tracking->tx);
}

struct lh_error *tracking_save(struct tracking *tracking, Lh__StoredFinding *stored)
{
    int64_t now_unix_ms = tracking->now_unix_ms;
    Lh__Mute *mute = mutes_find(tracking->mutes.items, tracking->mutes.count,
                                stored->shown->finding, now_unix_ms);
    LH_TRY(lifecycle_settle(tracking->arena, stored, mute, tracking->user, now_unix_ms));
    for (;;) {
        Lh__Event *event;
        LH_TRY(announce_next(tracking->arena, stored, now_unix_ms, &event));
        if (!event)
            break;
        LH_TRY(notify_enqueue(&tracking->tx, event));
        tracking->has_events = true;
    }
    if (lifecycle_is_forgotten(stored, now_unix_ms))
        return store_delete_tracked(&tracking->tx, stored->shown->finding->id);
    return store_put_tracked(&tracking->tx, stored, lifecycle_due_unix_ms(stored));
}

struct lh_error *tracking_commit(struct tracking *tracking, struct runner *runner)
{
    LH_TRY(transaction_commit(&tracking->tx));
    if (tracking->has_events)
        runner_wake(runner, NOTIFY_JOB);
    return NULL;
}
