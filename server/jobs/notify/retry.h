// When to send to a receiver, and when to give up. Pure: time and chance are arguments.
//
// A receiver has one queue and one back-off, and only the first event of the queue is ever tried.
// So events arrive in order, and a receiver that is down gets one request at each retry however
// much it is owed.
#pragma once

#include <stdbool.h>

#include "base/clock.h"
#include "proto/notify.pb-c.h"

#define RETRY_FIRST_MS (2 * LH_SECOND_MS)
#define RETRY_LONGEST_MS (15 * LH_MINUTE_MS)
#define RETRY_LONGEST_ASKED_MS (6 * LH_HOUR_MS) // of a Retry-After
#define RETRY_PATIENCE_MS (3 * LH_DAY_MS)
#define RETRY_REFRESH_MS LH_MINUTE_MS

enum { RETRY_MAX_PENDING = 1000 };

struct backlog {
    int64_t pending, first_queued_unix_ms;
    bool keeps_alerts; // the receiver forgets an alert that is not sent again and again
};

enum retry_action { RETRY_WAIT, RETRY_SEND_FIRST, RETRY_DROP_FIRST, RETRY_REFRESH_ALERTS };

/// With RETRY_WAIT, `until_unix_ms` is when to ask again if nothing is queued meanwhile.
enum retry_action retry_decide(const Lh__ReceiverState *state, struct backlog backlog,
                               int64_t now_unix_ms, int64_t *until_unix_ms);

/// How one request ended.
struct attempt {
    int status;             // 0 if no answer came
    int64_t retry_after_ms; // 0 unless the answer asked for a pause
    char error[200];        // empty on success; never holds a secret
};

bool attempt_succeeded(const struct attempt *attempt);

/// The attempt at a RETRY_SEND_FIRST. True if the event now leaves the queue, delivered or refused
/// for good. This and the next two borrow the attempt's error.
bool retry_record_send(Lh__ReceiverState *state, const struct attempt *attempt, int64_t now_unix_ms,
                       uint64_t random);
void retry_record_refresh(Lh__ReceiverState *state, const struct attempt *attempt,
                          int64_t now_unix_ms, uint64_t random);

/// A test that gets through ends the back-off. One that fails does not lengthen it.
void retry_record_test(Lh__ReceiverState *state, const struct attempt *attempt,
                       int64_t now_unix_ms);
void retry_record_drop(Lh__ReceiverState *state, int64_t now_unix_ms);

/// For a receiver whose settings have changed: it is untried again, and keeps its counts.
void retry_forget_health(Lh__ReceiverState *state);

Lh__Receiver__Health retry_health(const Lh__ReceiverState *state);
