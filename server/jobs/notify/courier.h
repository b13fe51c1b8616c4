// Posts messages over HTTP(S), several at once, on the thread that calls it. It follows no
// redirect, reads little of an answer, and connects to no address that url.h refuses.
#pragma once

#include "server/jobs/notify/message.h"
#include "server/jobs/notify/retry.h"

#define COURIER_TIMEOUT_MS (10 * LH_SECOND_MS)

/// Zeroed, it is idle.
struct courier {
    void *multi;
    struct post *posts;
};

/// Abandons what is under way, without waiting.
void courier_deinit(struct courier *courier);

/// Copies what it needs. `tag` is the caller's name for this post.
LH_MUST_USE struct lh_error *courier_start(struct courier *courier,
                                           const Lh__ReceiverSettings *receiver,
                                           const struct message *message, size_t tag);

static inline bool courier_is_busy(const struct courier *courier)
{
    return courier->posts != NULL;
}

/// Works for at most `wait_ms`. True if a post has ended.
bool courier_collect(struct courier *courier, int wait_ms, size_t *tag, struct attempt *attempt);
