#include "cli/remote/hunt_follow.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/remote/farewell.h"
#include "cli/remote/remote.h"
#include "cli/text/hunt_progress.h"
#include "proto/question.h"

// By this long after a hunt's time is up, a server that is still away is not worth waiting for.
#define PATIENCE_MS (10 * LH_MINUTE_MS)

enum { RETRY_MICROSECONDS = 500000, PAUSE_MICROSECONDS = 200000 };

struct follower {
    struct hunt_progress progress;
    char *id;
    int64_t give_up_unix_ms; // 0 until the server has answered once
    bool is_settled, has_ended;
};

static struct lh_error *settle_on(struct invocation *call, struct follower *follower,
                                  const char *id)
{
    enum { MOST_ID_BYTES = 64 };
    follower->id = lh_text_clean_copy(&call->arena, id, MOST_ID_BYTES);
    LH_TRY_ALLOC(follower->id);
    farewell_set("\nThe hunt goes on without you.\n"
                 "  leakhound hunt watch %s    follows it again\n"
                 "  leakhound hunt stop %s     ends it, and puts its processes back\n",
                 follower->id, follower->id);
    follower->is_settled = true;
    return NULL;
}

static struct lh_error *ask_through_outage(struct invocation *call, struct follower *follower,
                                           struct lh_arena *arena, const Lh__Query *query,
                                           Lh__Answer **answer)
{
    for (bool is_lost = false;; is_lost = true) {
        struct lh_client *client;
        struct lh_error *err =
            remote_connect(call, &client) ?: lh_client_ask(client, arena, query, answer);
        int64_t now_unix_ms = lh_now_unix_ms();
        if (!err && is_lost)
            hunt_progress_warn(&follower->progress, "The server is back.", now_unix_ms);
        if (!err || err->code != LH_UNAVAILABLE || now_unix_ms > follower->give_up_unix_ms)
            return err;
        lh_error_free(err);
        remote_disconnect(call); // `up` comes back on another port
        if (!is_lost)
            hunt_progress_warn(&follower->progress,
                               "The server is away; waiting for it. If it stays away, each node "
                               "puts its processes back by itself.",
                               now_unix_ms);
        LH_TRY(screen_flush(follower->progress.screen));
        usleep(RETRY_MICROSECONDS);
    }
}

static struct lh_error *watch_once(struct invocation *call, struct follower *follower)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    Lh__HuntWatchQuery query = LH__HUNT_WATCH_QUERY__INIT;
    query.id = follower->id;
    query.after = follower->progress.last_number;
    Lh__Answer *answer;
    LH_TRY(ask_through_outage(call, follower, &arena, LH_QUERY(HUNT_WATCH, hunt_watch, &query),
                              &answer));
    const Lh__HuntWatchReply *reply = answer->hunt_watch;
    int64_t now_unix_ms = lh_now_unix_ms();
    if (!lh_text_equal(follower->id, reply->id) || !follower->is_settled)
        LH_TRY(settle_on(call, follower, reply->id));
    follower->give_up_unix_ms = LH_MAX(reply->hunt->until_unix_ms, now_unix_ms) + PATIENCE_MS;
    follower->has_ended = reply->hunt->state == LH__HUNT__STATE__ENDED;
    hunt_progress_show(&follower->progress, reply, now_unix_ms);
    return screen_flush(follower->progress.screen);
}

static struct lh_error *follow(struct invocation *call, struct follower *follower,
                               Lh__HuntReport **report)
{
    LH_TRY(watch_once(call, follower));
    while (!follower->has_ended) {
        usleep(PAUSE_MICROSECONDS);
        LH_TRY(watch_once(call, follower));
    }
    farewell_clear();
    Lh__HuntReportQuery query = LH__HUNT_REPORT_QUERY__INIT;
    query.id = follower->id;
    query.limit = call->shared.limit;
    Lh__Answer *answer;
    LH_TRY(ask_through_outage(call, follower, &call->arena,
                              LH_QUERY(HUNT_REPORT, hunt_report, &query), &answer));
    *report = answer->hunt_report;
    return NULL;
}

struct lh_error *hunt_follow(struct invocation *call, char *id, const Lh__Hunt *started,
                             struct screen *screen, Lh__HuntReport **report)
{
    struct follower follower = {.progress = hunt_progress_on(screen), .id = id};
    if (started) {
        LH_TRY(settle_on(call, &follower, id));
        follower.give_up_unix_ms = started->until_unix_ms + PATIENCE_MS;
    }
    struct lh_error *err = follow(call, &follower, report);
    farewell_clear();
    hunt_progress_clear(&follower.progress);
    return err;
}
