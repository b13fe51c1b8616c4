// When to send to a receiver, and when to give up. Pure: time and chance are arguments.
//
// A receiver has one queue and one back-off, and the first event of the queue is the one tried.
// So events arrive in order, and a receiver that is down gets few requests however much it is owed.
//
// A server error may be the event's fault and not the receiver's. After many, each is followed at
// once by an attempt at the next event. If that is taken, those passed over are given up.
#pragma once

#include <stdbool.h>

#include "base/clock.h"
#include "proto/notify.pb-c.h"

#define RETRY_FIRST_MS (2 * LH_SECOND_MS)
#define RETRY_LONGEST_MS (15 * LH_MINUTE_MS)
#define RETRY_LONGEST_ASKED_MS (6 * LH_HOUR_MS) // of a Retry-After
#define RETRY_PATIENCE_MS (3 * LH_DAY_MS)
#define RETRY_REFRESH_MS LH_MINUTE_MS

enum { RETRY_MAX_PENDING = 1000, RETRY_FAILURES_TO_PASS_OVER = 12, RETRY_MOST_PASSED_OVER = 3 };

struct backlog {
    int64_t pending, first_queued_unix_ms;
    bool keeps_alerts; // the receiver forgets an alert that is not sent again and again
};

enum retry_action { RETRY_WAIT, RETRY_SEND, RETRY_DROP_FIRST, RETRY_REFRESH_ALERTS };

/// With RETRY_WAIT, `until_unix_ms` is when to ask again if nothing is queued meanwhile.
enum retry_action retry_decide(const Lh__ReceiverState *state, struct backlog backlog,
                               int64_t now_unix_ms, int64_t *until_unix_ms);

/// The place in the queue, from 0, of the event that RETRY_SEND means.
int64_t retry_place(const Lh__ReceiverState *state, int64_t pending, int64_t now_unix_ms);

/// How one request ended.
struct attempt {
    int status;             // 0 if no answer came
    int64_t retry_after_ms; // 0 unless the answer asked for a pause
    char error[200];        // empty on success; never holds a secret
};

bool attempt_succeeded(const struct attempt *attempt);

/// The attempt at a RETRY_SEND. Gives how many events now leave the head of the queue, delivered or
/// given up. This and the next two borrow the attempt's error.
int64_t retry_record_send(Lh__ReceiverState *state, const struct attempt *attempt, int64_t place,
                          int64_t pending, int64_t now_unix_ms, uint64_t random);
void retry_record_refresh(Lh__ReceiverState *state, const struct attempt *attempt,
                          int64_t now_unix_ms, uint64_t random);

/// A test that gets through ends the back-off. One that fails does not lengthen it.
void retry_record_test(Lh__ReceiverState *state, const struct attempt *attempt,
                       int64_t now_unix_ms);
void retry_record_drop(Lh__ReceiverState *state, int64_t now_unix_ms);

/// For a receiver whose settings have changed: it is untried again, and keeps its counts.
void retry_forget_health(Lh__ReceiverState *state);

Lh__Receiver__Health retry_health(const Lh__ReceiverState *state);
