#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/local/local_fleet.h"
#include "cli/local/signals.h"
#include "cli/remote/home.h"

struct settings {
    int64_t interval_ms;
    lh_texts debuginfod_urls;
};

static const struct settings defaults = {.interval_ms = LH_MINUTE_MS};

static const struct lh_option options[] = {
    {"interval", "DURATION", LH_OPTION_DURATION, offsetof(struct settings, interval_ms),
     "The time between snapshots (default: 60s)"},
    {"debuginfod", "URL", LH_OPTION_TEXTS, offsetof(struct settings, debuginfod_urls),
     "Ask it for debug files; repeatable (default: none)"},
};

static void print_ready(const struct local_fleet *fleet, const struct local_agent *agent,
                        struct screen *screen)
{
    screen_say(screen, "leakhound is ready on %s, taking snapshots every %s.",
               fleet->credentials.server, lh_format_duration(agent->interval_ms).text);
    screen_say(screen, "Ctrl-C stops it. In another terminal%s, try:",
               agent->takes_unaddressed ? "" : " with the same LEAKHOUND_HOME");
    screen_say(screen, "  leakhound exec -- PROGRAM");
    screen_say(screen, "  leakhound ps");
    screen_say(screen, "  leakhound leaks");
    screen_say(screen, "  leakhound web");
}

static struct lh_error *run_up(struct invocation *call)
{
    const struct settings *settings = call->settings;
    struct signals signals;
    signals_hold(&signals);
    struct home home;
    LH_TRY(home_find(&call->arena, &home));
    LH_AUTO(lh_close) int lock_fd = -1;
    LH_TRY(home_claim_up(&call->arena, &home, &lock_fd));

    LH_AUTO(local_fleet_stop)
    struct local_fleet fleet = {.debuginfod_urls = settings->debuginfod_urls, .serves_web = true};
    struct local_agent agent = {.address = home.folder,
                                .takes_unaddressed = !home.is_named,
                                .interval_ms = settings->interval_ms};
    LH_TRY(local_fleet_start(&fleet, home.up));
    LH_TRY(local_fleet_add_agent(&fleet, &agent));
    LH_TRY(home_announce_up(lock_fd));
    print_ready(&fleet, &agent, &call->out);
    LH_TRY(screen_flush(&call->out));

    while (!signals_asks_to_stop(signals_take(&signals, SIGNALS_FOREVER).si_signo))
        LH_TRY(local_fleet_check(&fleet));
    return NULL;
}

const struct command up_command = {
    .name = "up",
    .summary = "Run a server and an agent on this machine",
    .description = "They stay in the foreground and listen only on loopback. Their data is kept "
                   "under LEAKHOUND_HOME (default: ~/.local/state/leakhound), and other commands "
                   "with the same home ask this server while it runs.",
    .examples = {{"Start them", "leakhound up"},
                 {"For a short experiment, apart from your other data",
                  "LEAKHOUND_HOME=/tmp/trial leakhound up --interval 2s"}},
    OWN_OPTIONS(options, defaults),
    .run = run_up,
};
