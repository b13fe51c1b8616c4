#include "agent/limbo.h"

#include "agent/join.h"
#include "agent/redial.h"
#include "agent/settings.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/manager.h"
#include "base/random.h"
#include "base/signals.h"
#include "proto/token.h"

enum { LOOK_MS = 500 };

static struct lh_error *try_to_join(const struct agent_settings *given, const char *state_folder)
{
    // A server that does not answer must not hold up the machine's boot.
    if (given->token)
        lh_manager_ready();
    return lh_token_blot_error(
        join_fleet(&(struct join_request){state_folder, given->server, given->token, given->name}));
}

static bool is_worth_waiting(const struct lh_settings *settings, const struct lh_error *why)
{
    const struct agent_settings *flagged = settings->flagged, *given = settings->current;
    if (!given->token)
        return lh_manager_is_listening() && why->code == LH_NOT_FOUND;
    return lh_manager_is_listening() || (why->code == LH_UNAVAILABLE && !flagged->token);
}

/// Until then, or a reload, or until someone else has joined. True for the last.
static bool rest(struct lh_settings *settings, const char *state_folder, uint64_t mark,
                 int64_t due_boot_ms)
{
    for (int64_t left_ms; (left_ms = due_boot_ms - lh_now_boot_ms()) > 0;) {
        if (lh_signals_await(LH_MIN(left_ms, LOOK_MS)) == LH_REQUEST_RELOAD) {
            lh_settings_reload(settings, NULL, NULL);
            return false;
        }
        if (join_mark(state_folder) != mark && join_is_done(state_folder))
            return true;
    }
    return false;
}

struct lh_error *limbo_await_joining(struct lh_settings *settings, const char *state_folder)
{
    struct redial redial = {0};
    lh_manager_status("Starting");
    for (;;) {
        uint64_t mark = join_mark(state_folder);
        struct lh_error *why = try_to_join(settings->current, state_folder);
        if (!why || !is_worth_waiting(settings, why))
            return why;
        bool tries_again = why->code == LH_UNAVAILABLE;
        bool is_news = redial_failed(&redial, why->code, lh_now_boot_ms(), lh_random());
        lh_manager_status("Waiting: %s", why->message);
        lh_manager_ready();
        lh_log_error(is_news || !tries_again ? LH_LOG_WARNING : LH_LOG_DEBUG, why, "%s",
                     tries_again ? "will keep trying" : "waiting");
        if (rest(settings, state_folder, mark, tries_again ? redial.due_boot_ms : INT64_MAX))
            return NULL;
    }
}
