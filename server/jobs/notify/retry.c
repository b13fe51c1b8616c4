#include "server/jobs/notify/retry.h"

#include "base/macros.h"

// Any later, and an event that is taken may only mean that the receiver is back.
#define PASSING_OVER_MS (5 * LH_SECOND_MS)

/// A time further off than any wait can be was set before the clock stepped back.
static bool has_come(int64_t due_unix_ms, int64_t longest_wait_ms, int64_t now_unix_ms)
{
    return due_unix_ms <= now_unix_ms || due_unix_ms - now_unix_ms > longest_wait_ms;
}

int64_t retry_place(const Lh__ReceiverState *state, int64_t pending, int64_t now_unix_ms)
{
    int64_t since_ms = now_unix_ms - state->last_error_unix_ms;
    bool is_fresh = state->failures && since_ms >= 0 && since_ms <= PASSING_OVER_MS;
    return is_fresh && state->passed_over < pending ? state->passed_over : 0;
}

enum retry_action retry_decide(const Lh__ReceiverState *state, struct backlog backlog,
                               int64_t now_unix_ms, int64_t *until_unix_ms)
{
    *until_unix_ms = INT64_MAX;
    // Age alone is no reason: it may be this server that was away.
    bool is_hopeless = backlog.pending && state->failures &&
                       state->last_error_unix_ms - backlog.first_queued_unix_ms > RETRY_PATIENCE_MS;
    if (backlog.pending > RETRY_MAX_PENDING || is_hopeless)
        return RETRY_DROP_FIRST;
    if (retry_place(state, backlog.pending, now_unix_ms))
        return RETRY_SEND;
    if (!has_come(state->retry_unix_ms, RETRY_LONGEST_ASKED_MS, now_unix_ms)) {
        *until_unix_ms = state->retry_unix_ms;
        return RETRY_WAIT;
    }
    if (backlog.pending)
        return RETRY_SEND;
    if (!backlog.keeps_alerts)
        return RETRY_WAIT;
    *until_unix_ms = state->refreshed_unix_ms + RETRY_REFRESH_MS;
    return has_come(*until_unix_ms, RETRY_REFRESH_MS, now_unix_ms) ? RETRY_REFRESH_ALERTS
                                                                   : RETRY_WAIT;
}

bool attempt_succeeded(const struct attempt *attempt)
{
    return attempt->status >= 200 && attempt->status < 300;
}

/// Whether the same request would only get the same answer.
static bool is_final(int status)
{
    enum { TIMED_OUT = 408, TOO_EARLY = 425, TOO_MANY = 429, NOT_IMPLEMENTED = 501 };
    if (status == TIMED_OUT || status == TOO_EARLY || status == TOO_MANY)
        return false;
    return (status >= 300 && status < 500) || status == NOT_IMPLEMENTED;
}

/// 503 and a Retry-After speak of the receiver as a whole.
static bool may_be_the_events_fault(const struct attempt *attempt)
{
    enum { UNAVAILABLE = 503 };
    return attempt->status >= 500 && attempt->status != UNAVAILABLE && !attempt->retry_after_ms;
}

static void record(Lh__ReceiverState *state, const struct attempt *attempt, int64_t now_unix_ms)
{
    state->has_passed_over = state->passed_over = 0;
    if (attempt_succeeded(attempt)) {
        state->failures = state->retry_unix_ms = 0;
        state->last_success_unix_ms = now_unix_ms;
    } else {
        state->failures++;
        state->last_error = (char *)attempt->error;
        state->last_error_unix_ms = now_unix_ms;
    }
}

static void back_off(Lh__ReceiverState *state, const struct attempt *attempt, int64_t now_unix_ms,
                     uint64_t random)
{
    int64_t longest_ms = RETRY_FIRST_MS;
    for (int64_t i = 1; i < state->failures && longest_ms < RETRY_LONGEST_MS; i++)
        longest_ms = LH_MIN(2 * longest_ms, RETRY_LONGEST_MS);
    int64_t wait_ms = longest_ms - (int64_t)(random % (uint64_t)(longest_ms / 2));
    int64_t asked_ms = LH_MIN(attempt->retry_after_ms, RETRY_LONGEST_ASKED_MS);
    state->retry_unix_ms = now_unix_ms + LH_MAX(wait_ms, asked_ms);
}

int64_t retry_record_send(Lh__ReceiverState *state, const struct attempt *attempt, int64_t place,
                          int64_t pending, int64_t now_unix_ms, uint64_t random)
{
    record(state, attempt, now_unix_ms);
    if (attempt_succeeded(attempt)) {
        state->delivered++;
        for (int64_t i = 0; i < place; i++)
            retry_record_drop(state, now_unix_ms);
        return place + 1;
    }
    // After a refusal too: a receiver that is briefly misconfigured then loses a few events, and
    // not its whole queue.
    back_off(state, attempt, now_unix_ms, random);
    if (is_final(attempt->status) && !place) {
        retry_record_drop(state, now_unix_ms);
        return 1;
    }
    if (may_be_the_events_fault(attempt) && state->failures >= RETRY_FAILURES_TO_PASS_OVER &&
        place < RETRY_MOST_PASSED_OVER && place + 1 < pending) {
        state->has_passed_over = true;
        state->passed_over = place + 1;
    }
    return 0;
}

void retry_record_refresh(Lh__ReceiverState *state, const struct attempt *attempt,
                          int64_t now_unix_ms, uint64_t random)
{
    record(state, attempt, now_unix_ms);
    if (attempt_succeeded(attempt))
        state->refreshed_unix_ms = now_unix_ms;
    else
        back_off(state, attempt, now_unix_ms, random);
}

void retry_record_test(Lh__ReceiverState *state, const struct attempt *attempt, int64_t now_unix_ms)
{
    int64_t failures = state->failures;
    record(state, attempt, now_unix_ms);
    if (failures && state->failures)
        state->failures = failures;
}

void retry_record_drop(Lh__ReceiverState *state, int64_t now_unix_ms)
{
    state->has_passed_over = state->passed_over = 0;
    state->given_up++;
    state->last_given_up_unix_ms = now_unix_ms;
}

void retry_forget_health(Lh__ReceiverState *state)
{
    state->failures = state->retry_unix_ms = state->refreshed_unix_ms = 0;
    state->last_success_unix_ms = state->last_error_unix_ms = 0;
    state->last_error = NULL;
}

Lh__Receiver__Health retry_health(const Lh__ReceiverState *state)
{
    if (state->failures)
        return LH__RECEIVER__HEALTH__FAILING;
    return state->last_success_unix_ms ? LH__RECEIVER__HEALTH__OK : LH__RECEIVER__HEALTH__UNTRIED;
}
