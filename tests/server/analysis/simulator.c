#include "tests/server/analysis/simulator.h"

#include <math.h>

#include "base/hash.h"
#include "base/text.h"

enum { BLOCK_BYTES = 4096 };

struct block {
    double born_s, died_s;
    int64_t bytes;
};

/// One source in one process.
struct life {
    uint64_t dice;
    double start_s, end_s;
    int64_t sample_bytes;
    LH_VECTOR(struct block) blocks;
};

double simulator_uniform(uint64_t *dice)
{
    *dice = lh_hash_add(*dice, 0);
    return ((double)(*dice >> 11) + 0.5) / 0x1p53;
}

static double exponential(struct life *life, double mean)
{
    return -mean * log(simulator_uniform(&life->dice));
}

static void add_block(struct life *life, double born_s, double died_s)
{
    assert_true(LH_PUSH(NULL, &life->blocks, (struct block){born_s, died_s, life->sample_bytes}));
}

/// Poisson births between two times. Returns the index of the first; all are kept for ever.
static size_t arrive(struct life *life, double per_s, double from_s, double to_s)
{
    size_t first = life->blocks.count;
    double at_s = fmax(from_s, life->start_s) + exponential(life, 1 / per_s);
    while (at_s < to_s) {
        add_block(life, at_s, INFINITY);
        at_s += exponential(life, 1 / per_s);
    }
    return first;
}

static size_t burst(struct life *life, double samples, double at_s)
{
    at_s = fmax(at_s, life->start_s);
    return arrive(life, samples * 100, at_s, at_s + 0.01);
}

static void reload(struct life *life, const struct source *source, uint64_t fleet_dice)
{
    double period_s = source->period_s;
    for (int64_t n = -1; (double)n * period_s < life->end_s; n++) {
        uint64_t dice = lh_hash_add(fleet_dice, n);
        size_t first = burst(life, source->amount * (0.7 + 0.6 * simulator_uniform(&dice)),
                             (double)n * period_s);
        for (size_t i = first; i < life->blocks.count; i++)
            life->blocks.items[i].died_s = (double)(n + 1) * period_s + 0.01;
    }
}

static void follow_load(struct life *life, const struct source *source, uint64_t fleet_dice)
{
    double mean_life_s = source->period_s / 20, phase = simulator_uniform(&fleet_dice);
    arrive(life, 2 * source->amount / mean_life_s, -8 * mean_life_s, life->end_s);
    for (size_t i = 0; i < life->blocks.count; i++) {
        struct block *block = &life->blocks.items[i];
        double load = 0.5 + 0.3 * sin(2 * M_PI * (block->born_s / source->period_s + phase));
        block->died_s =
            block->born_s +
            (simulator_uniform(&life->dice) < load ? exponential(life, mean_life_s) : 0);
    }
}

static double load_at(double at_s, double period_s, uint64_t fleet_dice)
{
    return 1 + 0.6 * sin(2 * M_PI * (at_s / period_s + simulator_uniform(&fleet_dice)));
}

static void leak_with_load(struct life *life, const struct source *source, uint64_t fleet_dice)
{
    size_t kept = arrive(life, 2 * source->amount, life->start_s, life->end_s);
    for (size_t i = kept; i < life->blocks.count; i++)
        if (2 * simulator_uniform(&life->dice) <
            load_at(life->blocks.items[i].born_s, source->period_s, fleet_dice))
            life->blocks.items[kept++] = life->blocks.items[i];
    life->blocks.count = kept;
}

static void fill_pool(struct life *life, const struct source *source, uint64_t fleet_dice)
{
    enum { STEPS = 32 };
    double peak = 0;
    for (int step = 0; step <= STEPS; step++) {
        double at_s = life->start_s + source->period_s * step / STEPS;
        double load = load_at(at_s, source->period_s, fleet_dice);
        if (load > peak)
            burst(life, source->amount * (load - peak), at_s);
        peak = fmax(peak, load);
    }
}

static void flush(struct life *life, const struct source *source, uint64_t fleet_dice)
{
    double period_s = source->period_s, offset_s = period_s * simulator_uniform(&fleet_dice);
    arrive(life, source->amount / period_s, -period_s, life->end_s);
    for (size_t i = 0; i < life->blocks.count; i++) {
        struct block *block = &life->blocks.items[i];
        block->died_s = offset_s + period_s * ceil((block->born_s - offset_s) / period_s);
    }
}

static void double_up(struct life *life, double samples_per_s)
{
    double bytes_per_s =
        samples_per_s * (double)life->sample_bytes * (0.7 + 0.6 * simulator_uniform(&life->dice));
    double born_s = life->start_s;
    for (int64_t bytes = 4 * life->sample_bytes; born_s < life->end_s; bytes *= 2) {
        double full_s = life->start_s + (double)bytes / bytes_per_s;
        assert_true(LH_PUSH(NULL, &life->blocks, (struct block){born_s, full_s, bytes}));
        born_s = full_s;
    }
}

static void live(struct life *life, const struct source *source, uint64_t fleet_dice)
{
    double amount = source->amount, period_s = source->period_s, start_s = life->start_s;
    switch (source->behaviour) {
    case START_UP:
        burst(life, amount, start_s);
        break;
    case FILLS:
        arrive(life, amount / period_s, start_s, start_s + period_s);
        break;
    case WARMS_UP:
        for (size_t i = burst(life, amount, start_s); i < life->blocks.count; i++)
            life->blocks.items[i].born_s += exponential(life, period_s);
        break;
    case QUEUE:
        arrive(life, amount / period_s, -period_s, life->end_s);
        for (size_t i = 0; i < life->blocks.count; i++)
            life->blocks.items[i].died_s = life->blocks.items[i].born_s + period_s;
        break;
    case RANDOM_CACHE:
        burst(life, amount, start_s);
        arrive(life, amount / period_s, -10 * period_s, life->end_s);
        for (size_t i = 0; i < life->blocks.count; i++)
            life->blocks.items[i].died_s =
                life->blocks.items[i].born_s + exponential(life, period_s);
        break;
    case FOLLOWS_LOAD:
        follow_load(life, source, fleet_dice);
        break;
    case RELOADS:
        reload(life, source, fleet_dice);
        break;
    case ONE_OFF:
        burst(life, amount, period_s);
        break;
    case ONE_BLOCK:
        add_block(life, fmax(period_s, start_s), INFINITY);
        life->blocks.items[0].bytes *= llround(amount);
        break;
    case FLUSHES:
        flush(life, source, fleet_dice);
        break;
    case POOL:
        fill_pool(life, source, fleet_dice);
        break;
    case LEAKS_WITH_LOAD:
        leak_with_load(life, source, fleet_dice);
        break;
    case LEAKS:
        arrive(life, amount, start_s, life->end_s);
        break;
    case LEAKS_FROM:
        arrive(life, amount, period_s, life->end_s);
        break;
    case LEAKS_IN_BURSTS:
        while ((start_s += exponential(life, period_s)) < life->end_s)
            burst(life, amount * period_s, start_s);
        break;
    case DOUBLES:
        double_up(life, amount);
        break;
    }
}

static struct lh_row observe(struct lh_fleet *fleet, const struct life *life, double at_s,
                             int64_t cohort_seconds)
{
    struct lh_row row = {0};
    struct lh_cohort *cohorts = LH_NEW(&fleet->arena, struct lh_cohort, LH_MAX_COHORTS);
    assert_non_null(cohorts);
    for (size_t i = 0; i < life->blocks.count; i++) {
        const struct block *block = &life->blocks.items[i];
        if (block->born_s > at_s)
            continue;
        if (block->died_s <= at_s) {
            row.freed_samples++;
            continue;
        }
        row.live_bytes += block->bytes;
        row.live_count += block->bytes > life->sample_bytes ? 1 : block->bytes / BLOCK_BYTES;
        row.samples++;
        if (cohort_seconds) {
            int64_t cohort = (int64_t)(block->born_s - life->start_s) / cohort_seconds;
            cohorts[cohort].bytes += block->bytes;
            cohorts[cohort].samples++;
        }
    }
    row.cohorts = cohorts;
    row.cohort_count = LH_MAX_COHORTS;
    return row;
}

static bool is_off(struct world world, double at_s)
{
    return at_s >= world.off_from_s && at_s < world.off_until_s;
}

static void take_snapshot(struct lh_fleet *fleet, struct world world, const struct source *sources,
                          const struct life *lives, double at_s)
{
    double age_s = at_s - lives->start_s;
    int64_t cohort_seconds = !world.no_cohorts;
    while (cohort_seconds && age_s >= (double)(LH_MAX_COHORTS * cohort_seconds))
        cohort_seconds *= 2;
    LH_VECTOR(struct lh_row) rows = {0};
    for (size_t i = 0; sources[i].frames; i++) {
        struct lh_row row = observe(fleet, &lives[i], at_s, cohort_seconds);
        row.stack = fixture_stack(fleet, sources[i].frames);
        assert_true(LH_PUSH(&fleet->arena, &rows, row));
    }
    struct lh_snapshot *snapshot = fixture_snapshot(
        fleet, &fleet->processes.items[fleet->processes.count - 1], age_s, rows.items, rows.count);
    snapshot->cohort_seconds = cohort_seconds;
    snapshot->sample_bytes = world.exact ? 1 : SIMULATED_SAMPLE_BYTES;
    snapshot->attached = world.attached;
    snapshot->paused = is_off(world, at_s);
    if (snapshot->paused)
        snapshot->sample_bytes = 0;
    if (world.off_until_s > world.off_from_s && at_s >= world.off_until_s)
        snapshot->resumed_age_ms = llround(1000 * (world.off_until_s - lives->start_s));
}

static void drop_unsampled(struct life *life, struct world world)
{
    size_t kept = 0;
    for (size_t i = 0; i < life->blocks.count; i++)
        if (!is_off(world, life->blocks.items[i].born_s))
            life->blocks.items[kept++] = life->blocks.items[i];
    life->blocks.count = kept;
}

/// One node, and the process that it runs now.
struct host {
    const char *name, *version;
    int number;
    double skew_s, busyness;
    double start_s, end_s;
};

static struct life *live_all(struct lh_fleet *fleet, uint64_t seed, uint64_t dice,
                             struct world world, const struct source *sources, struct host host)
{
    size_t count = 0;
    while (sources[count].frames)
        count++;
    struct life *lives = LH_NEW(&fleet->arena, struct life, count + 1);
    assert_non_null(lives);
    for (size_t i = 0; i < count; i++) {
        struct source source = sources[i];
        source.amount *= host.busyness;
        lives[i] =
            (struct life){.dice = lh_hash_add(dice, i + 1),
                          .start_s = host.start_s,
                          .end_s = fmin(host.end_s, world.window_s),
                          .sample_bytes = world.exact ? BLOCK_BYTES : SIMULATED_SAMPLE_BYTES};
        if ((!source.only_nodes || host.number < source.only_nodes) &&
            (!source.only_version || lh_text_equal(source.only_version, host.version)))
            live(&lives[i], &source, lh_hash_add(~seed, i));
        drop_unsampled(&lives[i], world);
    }
    return lives;
}

static void run_process(struct lh_fleet *fleet, uint64_t seed, uint64_t *dice, struct world world,
                        const struct source *sources, struct host host)
{
    struct lh_history *process =
        fixture_process(fleet, host.name, (int64_t)fleet->processes.count + 100);
    process->version = host.version;
    process->counts_frees = true;
    process->started_unix_ms = process->observed_since_unix_ms +=
        llround(1000 * (host.start_s + host.skew_s));
    struct life *lives = live_all(fleet, seed, *dice, world, sources, host);
    for (int i = 0; i < world.snapshots; i++) {
        double at_s = world.window_s * i / LH_MAX(world.snapshots - 1, 1);
        bool is_missing = simulator_uniform(dice) < world.missing && i + 1 < world.snapshots;
        if (at_s > host.start_s && at_s < host.end_s && !is_missing)
            take_snapshot(fleet, world, sources, lives, at_s);
    }
    for (size_t i = 0; sources[i].frames; i++)
        free(lives[i].blocks.items);
    fleet->processes.count -= !process->snapshots.count;
}

void simulate(struct lh_fleet *fleet, uint64_t seed, struct world world,
              const struct source *sources)
{
    for (int node = 0; node < world.nodes; node++) {
        size_t number = fleet->processes.count;
        uint64_t dice = lh_hash_add(seed, number), quirks = ~dice;
        double rank = world.nodes > 1 ? (double)node / (world.nodes - 1) : 0.5;
        struct host host = {.name = lh_arena_printf(&fleet->arena, "node-%zu", number),
                            .version = node < world.nodes - world.canaries ? world.version : "next",
                            .number = node,
                            .skew_s = world.skew_s * (2 * simulator_uniform(&quirks) - 1),
                            .busyness = (1 + world.lopsided * rank) / (1 + world.lopsided / 2),
                            .end_s = -world.youngest_s - (world.oldest_s - world.youngest_s) *
                                                             simulator_uniform(&dice)};
        while (host.end_s <= world.window_s) {
            host.start_s = host.end_s;
            host.end_s = world.life_s > 0
                             ? host.start_s + world.life_s * (0.5 + simulator_uniform(&quirks))
                             : INFINITY;
            run_process(fleet, seed, &dice, world, sources, host);
        }
    }
}

Lh__LeaksReply *judge(const struct lh_fleet *fleet)
{
    Lh__LeaksQuery query = LH__LEAKS_QUERY__INIT;
    Lh__LeaksReply *reply;
    assert_ok(leaks_judge(test_arena(), fleet, &query, &reply));
    return reply;
}

size_t count_verdicts(const Lh__LeaksReply *reply, Lh__Verdict verdict)
{
    size_t count = 0;
    for (size_t i = 0; i < reply->n_findings; i++)
        count += reply->findings[i]->verdict == verdict;
    return count;
}

const Lh__Finding *finding_through(const Lh__LeaksReply *reply, const char *function)
{
    for (size_t i = 0; i < reply->n_findings; i++)
        for (size_t j = 0; j < reply->findings[i]->n_frames; j++)
            if (lh_text_equal(reply->findings[i]->frames[j]->function, function))
                return reply->findings[i];
    return NULL;
}

bool has_verdict(const Lh__LeaksReply *reply, const char *function, Lh__Verdict verdict)
{
    const Lh__Finding *finding = finding_through(reply, function);
    return finding && finding->verdict == verdict;
}
