// Bounds what one user can make the agent hold. Root and the agent's own user, who could stop the
// agent anyway, are held only to the limit on all processes together. Pure.
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/map.h"

enum {
    QUOTA_BURST = 2000, // new processes at once
    QUOTA_MS_A_PROCESS = 10,
    QUOTA_BYTES = 256 * LH_MIB,
};

/// Zeroed but for the first two fields, it is empty.
struct quota {
    uid_t own_uid;
    size_t most_processes; // a user may have half of them
    size_t process_count;
    struct lh_map accounts;
};

void quota_deinit(struct quota *quota);

/// Counts one more process, or gives LH_LIMIT.
LH_MUST_USE struct lh_error *quota_admit(struct quota *quota, uid_t uid, int64_t now_boot_ms);
void quota_release(struct quota *quota, uid_t uid);

/// Changes an admitted process's charge, `*charged_bytes`, to `bytes`, or gives LH_LIMIT.
LH_MUST_USE struct lh_error *quota_charge(struct quota *quota, uid_t uid, size_t bytes,
                                          size_t *charged_bytes);

/// Forgets the users who have held and asked for nothing lately.
void quota_tidy(struct quota *quota, int64_t now_boot_ms);
