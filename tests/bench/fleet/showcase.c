#include "tests/bench/fleet/showcase.h"

#include "server/api/api.h"
#include "server/api/observing.h"
#include "server/store/nodes.h"
#include "tests/bench/fleet/fill.h"

enum { HOURS = 72, JUDGED_STEPS = 4, HEAPS = 4, MOST_STINTS = 3 };

/// From the end of the one before, or from the beginning.
struct stint {
    const char *version;
    int64_t until_hour;
    int64_t leak_mib_per_hour;
};

/// Nodes of one service that are restarted together.
static const struct group {
    const char *service;
    size_t first_node, nodes, stacks;
    struct stint stints[MOST_STINTS];
    int64_t room_mib;
    const char *node_prefix, *leaking_function;
    int64_t uptime_days; // when its history begins
} groups[] = {
    {"checkout", 200, 400, 400, {{"2.3.0", 30, 0}, {"2.4.0", HOURS, 12}}, .room_mib = 2048},
    {"checkout", 0, 60, 400, {{"2.3.0", HOURS, 0}}, .room_mib = 2048},
    {"checkout",
     60,
     140,
     400,
     {{"2.3.0", 20, 0}, {"2.4.0", 50, 12}, {"2.4.0", HOURS, 12}},
     .room_mib = 2048},
    // Old, since in a young synthetic heap hundreds of so many stacks still seem to fill.
    {"search", 2, 2, 20000, {{"7.2", HOURS, 1}}, .uptime_days = 170},
    {"search", 0, 2, 20000, {{"7.1", HOURS, 0}}, .uptime_days = 180},
    {"gateway", 0, 236, 300, {{"1.18.2", 60, 0}, {"1.19.0", HOURS, 0}}, .room_mib = 1024},
    {"payments", 0, 100, 300, {{"41", HOURS, 0}}, .room_mib = 1024},
    {"mailer", 0, 50, 200, {{"0.9", HOURS, 6}}, .room_mib = 512},
    {SHOWCASE_HOSTILE_SERVICE,
     0,
     10,
     100,
     {{"</script>&amp;", HOURS, 8}},
     .room_mib = 4096,
     .node_prefix = "odd",
     .leaking_function = "app::Cache<script>::put(\"</script><b>\\\")"},
};

/// The server's own job, so that findings are opened as they would have been.
struct judge {
    struct api api;
    struct findings_job job;
};

static void judge_deinit(struct judge *judge)
{
    findings_job_deinit(&judge->job);
    roster_destroy(judge->api.roster);
}

static struct lh_error *connect_nodes(struct judge *judge)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(judge->api.store, &tx));
    Lh__NodesReply list = LH__NODES_REPLY__INIT;
    LH_TRY(store_list_nodes(&tx, &arena, &(Lh__Selection)LH__SELECTION__INIT, &list));
    for (size_t i = 0; i < list.n_nodes; i++)
        LH_TRY(roster_join(judge->api.roster, list.nodes[i]->node, 1, false, &(uint64_t){0}));
    return NULL;
}

static struct lh_error *judge_what_is_due(void *watcher)
{
    struct judge *judge = watcher;
    LH_TRY(connect_nodes(judge));
    atomic_bool is_stopping = false;
    struct job_context context = {.own = &judge->job,
                                  .store = judge->api.store,
                                  .roster = judge->api.roster,
                                  .is_stopping = &is_stopping,
                                  .answerer = &judge->api};
    // Only the service that is being filled has news, and a new pace finds no other due.
    pace_deinit(&judge->job.pace);
    judge->job.pace = (struct pace){0};
    return findings_job_step(&context, lh_now_unix_ms(), &(int64_t){0});
}

static struct lh_error *fill_group(struct judge *judge, const struct group *group, size_t percent,
                                   int64_t now_unix_ms)
{
    // A judgement counts only if the service's newest snapshot is new.
    bool is_first = group == groups || strcmp(group[-1].service, group->service) != 0;
    for (int64_t run = 0, hour = 0; hour < HOURS; hour = group->stints[run++].until_hour) {
        const struct stint *stint = &group->stints[run];
        bool ends = stint->until_hour < HOURS;
        struct fill_plan plan = {
            .service = group->service,
            .processes = LH_MAX(group->nodes * percent / 100, 2),
            .snapshots = stint->until_hour - hour,
            .interval_ms = LH_HOUR_MS,
            .last_unix_ms = now_unix_ms - (HOURS - stint->until_hour) * LH_HOUR_MS,
            .first_age_ms = group->uptime_days * LH_DAY_MS,
            .stacks = group->stacks,
            .distinct_heaps = HEAPS,
            .leak_bytes_per_hour = stint->leak_mib_per_hour ? stint->leak_mib_per_hour << 20 : -1,
            .leaking_function = group->leaking_function,
            .version = stint->version,
            .node_prefix = group->node_prefix,
            .first_node = group->first_node,
            .run = (int)run,
            .ends = ends,
            .room_bytes = group->room_mib << 20,
            .watch = judge_what_is_due,
            .watcher = judge,
            .watched_steps = ends || !is_first ? 0 : JUDGED_STEPS};
        LH_TRY(lh_error_wrap(fill_store(judge->api.store, plan), "filling %s", group->service));
    }
    return NULL;
}

struct lh_error *showcase_fill(struct store *store, size_t percent)
{
    LH_AUTO(judge_deinit) struct judge judge = {.api.store = store, .job.observe = observe_service};
    LH_TRY(roster_create(NULL, &judge.api.roster));
    int64_t now_unix_ms = lh_now_unix_ms();
    for (size_t i = 0; i < LH_COUNT(groups); i++)
        LH_TRY(fill_group(&judge, &groups[i], percent, now_unix_ms));
    return NULL;
}
