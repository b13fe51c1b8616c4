// Keeps a job from writing once another server may have taken it over. A server that was frozen or
// cut off learns of that late, so the store checks each write.
#pragma once

#include "server/store/store.h"

struct session_lock {
    char name[32];
};

/// The lock that a server's line holds for as long as it holds any job's.
struct session_lock fence_lock_of(int64_t session);

/// From now on this thread's store_begin_write fails unless the session lives. 0 lifts that.
void fence_thread(int64_t session);

/// For store_begin_write, once it is the only writer.
LH_MUST_USE struct lh_error *fence_check(struct transaction *tx);
