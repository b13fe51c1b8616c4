#include "server/store/fence.h"

#include <inttypes.h>
#include <stdio.h>

#include "server/store/line.h"

// Of the thread, since a job also writes through the queries that it asks.
static _Thread_local int64_t fenced_session;

struct session_lock fence_lock_of(int64_t session)
{
    struct session_lock lock;
    snprintf(lock.name, sizeof lock.name, "session %" PRIx64, session);
    return lock;
}

void fence_thread(int64_t session)
{
    fenced_session = session;
}

struct lh_error *fence_check(struct transaction *tx)
{
    bool lives = true;
    if (fenced_session)
        LH_TRY(store_is_locked(tx, fence_lock_of(fenced_session).name, &lives));
    return lives ? NULL : lh_error_new(LH_UNAVAILABLE, "this server has lost the job's lock");
}
