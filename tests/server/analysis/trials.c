#include "tests/server/analysis/trials.h"

#include <math.h>

#include "base/hash.h"

enum { COPIES_OF_HEALTHY = 2, SCATTERED_PATHS = 30, MOST_SOURCES = 96 };

/// What a fleet must have for a leak to be there to find.
enum needs { SERIES = 1, CROWD = 2, COHORTS = 4, CANARIES = 8, ONE_LIFE = 16 };

/// Times are shares of a scale, which is about one process's uptime.
static const struct {
    const char *name;
    struct world world;
} fleets[TRIAL_FLEETS] = {
    {"one process", {1, 40, 0.97, 0.02, 0.03}},
    {"three nodes", {3, 20, 0.7, 0.2, 0.4}},
    {"staggered", {14, 15, 0.6, 0.05, 0.9}},
    {"no cohorts", {12, 30, 0.8, 0.1, 0.4, .no_cohorts = true}},
    {"one snapshot", {45, 1, 0, 0.5, 1.8}},
    {"a short look", {36, 4, 0.01, 0.6, 1.3}},
    {"restarts", {10, 40, 3, 0.05, 0.5, .life_s = 1}},
    {"canary", {32, 9, 0.5, 0.4, 0.7, .version = "old", .canaries = 2}},
    {"gaps and skew", {12, 40, 0.6, 0.3, 0.6, .skew_s = 0.05, .missing = 0.25}},
    {"uneven load", {18, 12, 0.6, 0.3, 0.6, .lopsided = 9}},
    {"attached", {6, 24, 0.97, 0.02, 0.03, .attached = true}},
};

/// Periods are drawn from a range, in shares of the scale.
static const struct {
    const char *name;
    enum behaviour behaviour;
    double shortest, longest;
} healthy[TRIAL_HEALTHY] = {
    {"start-up", START_UP, 1, 1},
    {"warm-up", WARMS_UP, 0.02, 0.12},
    {"filled cache", FILLS, 0.05, 0.35},
    {"queue", QUEUE, 0.03, 0.3},
    {"full cache", RANDOM_CACHE, 0.03, 0.15},
    {"load", FOLLOWS_LOAD, 0.2, 0.5},
    {"reload", RELOADS, 0.06, 0.25},
    {"flushed batch", FLUSHES, 0.04, 0.2},
    {"pool", POOL, 0.1, 0.35},
    {"one-off step", ONE_OFF, 0.05, 0.5},
    {"one huge block", ONE_BLOCK, 0.05, 0.5},
};

/// A leak's amount is the least that a process leaks in one scale, if it is one of many. What is
/// `beside` it shares its stack.
static const struct leak {
    const char *name;
    struct source source, beside;
    enum needs needs;
    int paths;
} leaks[TRIAL_LEAKS] = {
    {"steady", {.behaviour = LEAKS, 12}},
    {"with load", {.behaviour = LEAKS_WITH_LOAD, 12, 0.2}},
    {"bursty", {.behaviour = LEAKS_IN_BURSTS, 30, 0.035}},
    {"doubling", {.behaviour = DOUBLES, 100}, .needs = SERIES | CROWD | ONE_LIFE},
    {"late start", {.behaviour = LEAKS_FROM, 30, 0.2}, .needs = SERIES | ONE_LIFE},
    {"faint", {.behaviour = LEAKS, 1.5}, .needs = CROWD | COHORTS},
    {"scattered", {.behaviour = LEAKS, 0.2}, .needs = CROWD, .paths = SCATTERED_PATHS},
    {"in a busy stack", {.behaviour = LEAKS, 25}, {.behaviour = RANDOM_CACHE, 25, 0.02}},
    {"beside a huge block", {.behaviour = LEAKS, 12}, {.behaviour = ONE_BLOCK, 4000, -9}},
    {"some nodes", {.behaviour = LEAKS, 60, .only_nodes = 3}, .needs = CROWD},
    {"few nodes of a cache",
     {.behaviour = LEAKS, 150, .only_nodes = 2},
     {.behaviour = WARMS_UP, 50, 0.15},
     .needs = CROWD | COHORTS | ONE_LIFE},
    {"one version",
     {.behaviour = LEAKS, 80, .only_version = "next"},
     {.behaviour = QUEUE, 40, 0.3},
     .needs = CANARIES},
};

const char *trial_fleet_name(int fleet)
{
    return fleets[fleet].name;
}

const char *trial_leak_name(int leak)
{
    return leaks[leak].name;
}

const char *trial_healthy_name(int kind)
{
    return healthy[kind].name;
}

struct site {
    const char *function;
    bool leaks, found;
    int kind;
    double bytes_per_hour; // 0 where it has no one true rate
};

struct service_plan {
    uint64_t dice;
    double scale_s;
    struct world world;
    struct source sources[MOST_SOURCES];
    size_t source_count;
    struct site sites[TRIAL_LEAKS + COPIES_OF_HEALTHY * TRIAL_HEALTHY];
    size_t site_count;
};

/// Every order of magnitude is as likely.
static double between(struct service_plan *plan, double low, double high)
{
    return low * pow(high / low, simulator_uniform(&plan->dice));
}

static const char *any_name(struct service_plan *plan)
{
    return test_text("f%.0f", 1e12 * simulator_uniform(&plan->dice));
}

static const char *any_stack(struct service_plan *plan, const char *function)
{
    static const char *const wrappers[] = {"malloc", "calloc;grab", "malloc;grab;pool_get"};
    const char *frames =
        test_text("%s;%s", wrappers[lh_hash_text(0, function) % LH_COUNT(wrappers)], function);
    for (int depth = (int)between(plan, 1, 7); depth > 0; depth--)
        frames = test_text("%s;%s", frames, any_name(plan));
    return test_text("%s;serve;main", frames);
}

static struct site *add_site(struct service_plan *plan, bool is_leak, int kind)
{
    struct site *site = &plan->sites[plan->site_count++];
    *site = (struct site){.function = any_name(plan), .leaks = is_leak, .kind = kind};
    return site;
}

static void add_source(struct service_plan *plan, const char *frames, struct source source)
{
    source.frames = frames;
    source.period_s *= plan->scale_s;
    source.amount /= source.behaviour >= LEAKS ? plan->scale_s : 1;
    plan->sources[plan->source_count++] = source;
}

static void plant_healthy(struct service_plan *plan, int kind, double least, double most)
{
    add_source(
        plan, any_stack(plan, add_site(plan, false, kind)->function),
        (struct source){.behaviour = healthy[kind].behaviour,
                        .amount = between(plan, least, most),
                        .period_s = between(plan, healthy[kind].shortest, healthy[kind].longest)});
}

static void plant_leak(struct service_plan *plan, int kind)
{
    const struct leak *leak = &leaks[kind];
    const struct world *world = &plan->world;
    struct source source = leak->source;
    source.amount *= between(plan, 1, 4) * fmax(1, 5.0 / world->nodes);
    struct site *site = add_site(plan, true, kind);
    int paths = LH_MAX(leak->paths, 1);
    for (int i = 0; i < paths; i++) {
        const char *frames = any_stack(plan, site->function);
        add_source(plan, frames, source);
        if (leak->beside.amount > 0)
            add_source(plan, frames, leak->beside);
    }
    int nodes = source.only_nodes     ? (int)source.only_nodes
                : source.only_version ? world->canaries
                                      : world->nodes;
    if (nodes == world->nodes || world->lopsided == 0)
        site->bytes_per_hour =
            source.amount / plan->scale_s * paths * nodes * 3600 * SIMULATED_SAMPLE_BYTES;
}

static enum needs offers_of(const struct world *world)
{
    return (world->window_s >= 0.5 ? SERIES : 0) | (world->nodes >= 10 ? CROWD : 0) |
           (world->no_cohorts ? 0 : COHORTS) | (world->canaries ? CANARIES : 0) |
           (world->life_s > 0 ? 0 : ONE_LIFE);
}

static void score_finding(struct site *site, const Lh__Finding *finding, struct score *score)
{
    if (!site->leaks) {
        score->alarms[site->kind]++;
        return;
    }
    score->repeated += site->found;
    if (site->found)
        return;
    site->found = true;
    score->found[site->kind]++;
    if (site->bytes_per_hour == 0)
        return;
    double error = fabs((double)finding->fleet_bytes_per_hour / site->bytes_per_hour - 1);
    assert_true(LH_PUSH(test_arena(), &score->rate_errors, error));
    score->covered += (double)finding->fleet_bytes_per_hour_low <= site->bytes_per_hour &&
                      site->bytes_per_hour <= (double)finding->fleet_bytes_per_hour_high;
}

static struct site *site_of(struct service_plan *plan, const Lh__Finding *finding)
{
    for (size_t i = 0; i < finding->n_frames; i++)
        for (size_t j = 0; j < plan->site_count; j++)
            if (!strcmp(finding->frames[i]->function, plan->sites[j].function))
                return &plan->sites[j];
    fail();
    return NULL;
}

void trial_run(int fleet_number, uint64_t seed, struct score *score)
{
    struct service_plan plan = {.dice = lh_hash_add(seed, fleet_number),
                                .world = fleets[fleet_number].world};
    struct world *world = &plan.world;
    enum needs offers = offers_of(world);
    plan.scale_s = between(&plan, 120, 3e6);
    double *times[] = {&world->window_s, &world->youngest_s, &world->oldest_s, &world->life_s,
                       &world->skew_s};
    for (size_t i = 0; i < LH_COUNT(times); i++)
        *times[i] *= plan.scale_s;
    for (int i = 0; i < COPIES_OF_HEALTHY * TRIAL_HEALTHY; i++, score->healthy++)
        plant_healthy(&plan, i % TRIAL_HEALTHY, 3, 300);
    for (int kind = 0; kind < TRIAL_LEAKS && !world->attached; kind++)
        if (!(leaks[kind].needs & ~offers)) {
            plant_leak(&plan, kind);
            score->planted[kind]++;
        }
    AUTO_FLEET(fleet);
    simulate(&fleet, plan.dice, *world, plan.sources);
    Lh__LeaksReply *reply = judge(&fleet);
    for (size_t i = 0; i < count_verdicts(reply, LH__VERDICT__LEAK); i++)
        score_finding(site_of(&plan, reply->findings[i]), reply->findings[i], score);
}

bool trial_run_headline(int snapshots, uint64_t seed)
{
    enum { WEEK_S = 7 * 86400 };
    struct service_plan plan = {
        .dice = seed,
        .scale_s = WEEK_S,
        .world = {12, snapshots, snapshots > 1 ? 3600 : 0, 0.5 * WEEK_S, 1.5 * WEEK_S}};
    double each = 40e9 / SIMULATED_SAMPLE_BYTES / TRIAL_HEALTHY;
    for (int kind = 0; kind < TRIAL_HEALTHY; kind++)
        plant_healthy(&plan, kind, each, each);
    for (size_t i = 0; i < plan.source_count; i++) // steps come within the hour, or before it
        if (plan.sources[i].behaviour == ONE_OFF || plan.sources[i].behaviour == ONE_BLOCK)
            plan.sources[i].period_s = snapshots > 1 ? 1800 : -plan.sources[i].period_s;
    struct site *leak = add_site(&plan, true, 0);
    add_source(&plan, any_stack(&plan, leak->function),
               (struct source){.behaviour = LEAKS, .amount = 400e6 / SIMULATED_SAMPLE_BYTES});
    AUTO_FLEET(fleet);
    simulate(&fleet, seed, plan.world, plan.sources);
    Lh__LeaksReply *reply = judge(&fleet);
    return count_verdicts(reply, LH__VERDICT__LEAK) == 1 &&
           site_of(&plan, reply->findings[0]) == leak;
}

struct totals score_totals(struct score *score)
{
    struct totals totals = {.false_alarms = score->repeated};
    for (int i = 0; i < TRIAL_LEAKS; i++) {
        totals.planted += score->planted[i];
        totals.found += score->found[i];
    }
    for (int i = 0; i < TRIAL_HEALTHY; i++)
        totals.false_alarms += score->alarms[i];
    size_t rates = score->rate_errors.count;
    lh_sort_doubles(score->rate_errors.items, rates);
    totals.precision = (double)totals.found / LH_MAX(totals.found + totals.false_alarms, 1);
    totals.recall = (double)totals.found / LH_MAX(totals.planted, 1);
    totals.median_rate_error = rates ? score->rate_errors.items[rates / 2] : 0;
    totals.coverage = (double)score->covered / (double)LH_MAX(rates, 1);
    return totals;
}
