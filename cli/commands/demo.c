#include "base/clock.h"
#include "base/hash.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/local/local_fleet.h"
#include "cli/local/signals.h"
#include "cli/remote/web_link.h"
#include "cli/text/findings.h"
#include "proto/question.h"

enum {
    NODES = 4,
    SAMPLE_BYTES = 4 * LH_KIB, // denser than in production, since seconds stand in for days
    POLL_MS = 2 * LH_SECOND_MS,
    SHORTEST_HUNT_MS = 20 * LH_SECOND_MS,
    LONGEST_HUNT_MS = 50 * LH_SECOND_MS,
    POLLS_TO_AGREE = 4,
};

struct settings {
    bool wants_web;
};

static const struct settings defaults = {0};

static const struct lh_option options[] = {
    {"web", NULL, LH_OPTION_FLAG, offsetof(struct settings, wants_web),
     "Open its web page, and keep it running until Ctrl-C"},
};

static struct lh_error *add_node(struct local_fleet *fleet, int number)
{
    struct local_agent agent = {.interval_ms = LH_SECOND_MS};
    LH_TRY_ALLOC(agent.name = lh_arena_printf(&fleet->arena, "node-%d", number));
    LH_TRY_ALLOC(agent.address =
                     lh_arena_printf(&fleet->arena, "%s/%s", fleet->folder, agent.name));
    LH_TRY(local_fleet_add_agent(fleet, &agent));
    struct probe_settings probe = {
        .service = "shop", .agent = agent.address, .sample_bytes = SAMPLE_BYTES};
    return local_fleet_add_program(
        fleet, &(struct background_plan){.program = "libexec/leakhound/shop", .probe = &probe});
}

static struct lh_error *start_fleet(struct local_fleet *fleet, struct screen *progress)
{
    screen_say(progress,
               "Starting a server and %d nodes on this machine. Each runs a shop that has a large "
               "cache, busy requests and, somewhere, a slow leak.",
               NODES);
    screen_end_line(progress);
    LH_TRY(local_fleet_start(fleet, NULL));
    for (int number = 1; number <= NODES; number++)
        LH_TRY(add_node(fleet, number));
    return NULL;
}

/// The same for two replies that name the same leaks and suspects; 0 if there is no leak.
static uint64_t verdict_fingerprint(const Lh__LeaksReply *reply)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < reply->n_findings; i++)
        if (reply->findings[i]->verdict != LH__VERDICT__LEVEL)
            sum += lh_hash_text(reply->findings[i]->verdict, reply->findings[i]->id);
    return findings_count(reply, LH__VERDICT__LEAK) ? sum : 0;
}

static struct lh_error *poll_fleet(struct invocation *call, struct lh_client *client,
                                   int64_t elapsed_ms, Lh__LeaksReply **reply)
{
    Lh__Answer *answer;
    Lh__TopQuery top = LH__TOP_QUERY__INIT;
    top.select = &call->shared.select;
    top.limit = 1;
    LH_TRY(lh_client_ask(client, &call->arena, LH_QUERY(TOP, top, &top), &answer));
    int64_t live_bytes = answer->top->live_bytes;
    Lh__LeaksQuery leaks = LH__LEAKS_QUERY__INIT;
    leaks.select = &call->shared.select;
    leaks.limit = call->shared.limit;
    LH_TRY(lh_client_ask(client, &call->arena, LH_QUERY(LEAKS, leaks, &leaks), &answer));
    *reply = answer->leaks;
    screen_say(&call->err, "%6s  %8s live in the fleet; %zu leaking, %zu suspect, %zu level",
               lh_format_duration(elapsed_ms).text, lh_format_size(live_bytes).text,
               findings_count(*reply, LH__VERDICT__LEAK),
               findings_count(*reply, LH__VERDICT__SUSPECT),
               findings_count(*reply, LH__VERDICT__LEVEL));
    return NULL;
}

/// Polls until the verdict has settled or the time is up. A signal to stop sets the status.
static struct lh_error *hunt(struct invocation *call, Lh__LeaksReply **reply)
{
    struct signals signals;
    signals_hold(&signals);
    LH_AUTO(local_fleet_stop) struct local_fleet fleet = {0};
    LH_TRY(start_fleet(&fleet, &call->err));
    int64_t began_ms = lh_now_boot_ms(), elapsed_ms = 0;
    uint64_t verdict = 0;
    for (int agreeing = 0; elapsed_ms < LONGEST_HUNT_MS &&
                           (elapsed_ms < SHORTEST_HUNT_MS || agreeing < POLLS_TO_AGREE);) {
        int stop_signal =
            signals_await_stop(&signals, POLL_MS - (lh_now_boot_ms() - began_ms) % POLL_MS);
        if (stop_signal) {
            call->status = signals_exit_status(stop_signal);
            return NULL;
        }
        LH_TRY(local_fleet_check(&fleet));
        elapsed_ms = lh_now_boot_ms() - began_ms;
        LH_TRY(poll_fleet(call, fleet.client, elapsed_ms, reply));
        uint64_t latest = verdict_fingerprint(*reply);
        agreeing = latest && latest == verdict ? agreeing + 1 : latest != 0;
        verdict = latest;
    }
    return NULL;
}

/// The link comes at once, so that the leak can be watched as it shows itself.
static struct lh_error *serve(struct invocation *call)
{
    struct signals signals;
    signals_hold(&signals);
    LH_AUTO(local_fleet_stop) struct local_fleet fleet = {.serves_web = true};
    LH_TRY(start_fleet(&fleet, &call->err));
    Lh__WebLinkReply *link;
    LH_TRY(web_link_ask(&call->arena, fleet.client, NULL, &link));
    screen_say(&call->err, "The leak shows within a minute, and Ctrl-C ends the demo. For another "
                           "link, or any other command:");
    screen_add(&call->err, STYLE_PLAIN, "  LEAKHOUND_HOME=%s/server/operator leakhound web",
               fleet.folder);
    screen_end_line(&call->err);
    screen_end_line(&call->err);
    LH_TRY(web_link_present(call, link, true));
    while (!signals_asks_to_stop(signals_take(&signals, SIGNALS_FOREVER).si_signo))
        LH_TRY(local_fleet_check(&fleet));
    return NULL;
}

static struct lh_error *run_demo(struct invocation *call)
{
    if (((const struct settings *)call->settings)->wants_web)
        return serve(call);
    Lh__LeaksReply *reply = NULL;
    LH_TRY(hunt(call, &reply));
    if (call->status || !reply)
        return NULL;
    screen_end_line(&call->err);
    if (call->shared.json) {
        LH_TRY(screen_json(&call->out, &reply->base));
    } else {
        screen_add(&call->err, STYLE_FAINT, "$ leakhound leaks");
        screen_end_line(&call->err);
        findings_print(reply, NULL, &call->out);
    }
    if (!findings_count(reply, LH__VERDICT__LEAK))
        return lh_error_new(LH_FAILED, "the demo did not find its leak");
    return NULL;
}

const struct command demo_command = {
    .name = "demo",
    .summary = "Hunt a leak in a small fleet on this machine",
    .description = "It starts a real server, agents and processes on loopback, reports within a "
                   "minute, and leaves nothing behind.",
    .examples = {{"See what leakhound does", "leakhound demo"},
                 {"Watch the same in a browser", "leakhound demo --web"}},
    .takes = TAKES_JSON,
    OWN_OPTIONS(options, defaults),
    .run = run_demo,
};
