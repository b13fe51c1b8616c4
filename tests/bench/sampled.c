// What sampling at the default mean costs in CPU time, beside the samplers built into allocators.
//
// The two runs of a pair share one processor at the same time, so that whatever else the machine
// does slows both alike. A figure is the median of the pairs' ratios.
#include <math.h>
#include <sched.h>
#include <stdio.h>

#include "base/file.h"
#include "tests/bench/parts.h"
#include "tests/bench/runs.h"

#define REAL_LIMIT 1.02
#define HOT_LOOP_LIMIT 1.15
#define CROWDED_LIMIT 1.01

enum { PROBE_RUNS = 3, CROWD_SAMPLES = 100000, PROOF_MIB = 256 };

struct contest {
    const char *name;
    struct side sides[2]; // without and with what is measured
    double (*measure_pair)(const struct contest *contest, struct watched runs[2]);
};

struct figures {
    double real, hot_loop;
};

static void start_on_one_processor(const struct contest *contest, const struct workload *workload,
                                   int first, struct watched runs[2])
{
    cpu_set_t allowed, one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    runs[first] = run_start(workload, &contest->sides[first]);
    runs[!first] = run_start(workload, &contest->sides[!first]);
    assert_int_equal(sched_setaffinity(0, sizeof allowed, &allowed), 0);
}

static double ratio_of_whole_runs(const struct contest *contest, struct watched runs[2])
{
    double base_s = run_finish(&runs[0], &contest->sides[0]).cpu_s;
    return run_finish(&runs[1], &contest->sides[1]).cpu_s / base_s;
}

static double measure(const struct contest *contest, const struct workload *workload, int pairs)
{
    double ratios[MOST_PAIRS];
    for (int pair = 0; pair < pairs; pair++) {
        struct watched runs[2];
        start_on_one_processor(contest, workload, pair % 2, runs);
        ratios[pair] = contest->measure_pair(contest, runs);
    }
    return median(ratios, (size_t)pairs);
}

static void print_heading(void)
{
    printf("%-20s", "CPU time ratio");
    for (size_t i = 0; i < REAL_PROGRAM_COUNT; i++)
        printf("%9s", real_programs[i].name);
    printf("%9s%9s\n", "real", "hot loop");
}

static struct figures measure_row(const struct contest *contest, int pairs)
{
    printf("%-20s", contest->name);
    double product = 1;
    for (size_t i = 0; i < REAL_PROGRAM_COUNT; i++) {
        double ratio = measure(contest, &real_programs[i], pairs);
        printf("%9.3f", ratio);
        product *= ratio;
    }
    struct workload loop = hot_loop();
    struct figures figures = {pow(product, 1.0 / REAL_PROGRAM_COUNT),
                              measure(contest, &loop, pairs)};
    printf("%9.3f%9.3f\n", figures.real, figures.hot_loop);
    return figures;
}

/// With these settings, a peer must hold about one sample for each 512 KiB of a known heap.
static void prove_peer(const struct side *side, const char *print_step, const char *count_label)
{
    struct watched run = run_holder(side, PROOF_MIB, 1);
    step(&run, print_step);
    int64_t samples = (int64_t)number_after(child_errors(&run.child), count_label);
    assert_estimates(samples * DEFAULT_SAMPLE_BYTES, PROOF_MIB * LH_MIB, DEFAULT_SAMPLE_BYTES);
    run_finish(&run, side);
}

void sampled_part(LH_UNUSED void **state)
{
    const struct side bare = {.environment = {GLIBC}}, probed = {{GLIBC}, DEFAULT_SAMPLE_BYTES},
                      profiled = {.environment = {JEMALLOC, "MALLOC_CONF=prof:true"}},
                      sampling = {.environment = {TCMALLOC, "TCMALLOC_SAMPLE_PARAMETER=524288"}},
                      interposed = {.environment = {test_text(
                                        "LD_PRELOAD=%s", test_built("tests/libinterposer.so"))}};
    prove_peer(&profiled, "print_jemalloc_profile", "t*:");
    prove_peer(&sampling, "print_tcmalloc_profile", "heap profile:");
    struct watched proof = run_holder(&probed, PROOF_MIB, 1);
    run_finish(&proof, &probed);

    print_heading();
    const struct contest ours = {"leakhound", {bare, probed}, ratio_of_whole_runs};
    double real[PROBE_RUNS], loop[PROBE_RUNS];
    for (size_t i = 0; i < PROBE_RUNS; i++) {
        struct figures figures = measure_row(&ours, pairs_or(5));
        real[i] = figures.real;
        loop[i] = figures.hot_loop;
    }
    const struct contest others[] = {
        {"bare interposition", {bare, interposed}, ratio_of_whole_runs},
        {"jemalloc's profiler", {{.environment = {JEMALLOC}}, profiled}, ratio_of_whole_runs},
        {"tcmalloc's sampler", {{.environment = {TCMALLOC}}, sampling}, ratio_of_whole_runs},
    };
    for (size_t i = 0; i < LH_COUNT(others); i++)
        measure_row(&others[i], pairs_or(3));
    expect_at_most("the median run on real programs", median(real, PROBE_RUNS), REAL_LIMIT);
    expect_at_most("the median run in the hot loop", median(loop, PROBE_RUNS), HOT_LOOP_LIMIT);
    assert_targets_met();
}

static bool has_spoken(struct watched *run)
{
    return *child_errors(&run->child) || child_has_ended(&run->child);
}

static double ratio_under_ballast(const struct contest *contest, struct watched runs[2])
{
    for (size_t i = 0; i < 2; i++) {
        wait_until(has_spoken(&runs[i]));
        assert_contains(child_errors(&runs[i].child), "ballast loaded");
    }
    assert_in_range(heap_totals(take_ledger(&runs[0])).samples, 1, 100);
    assert_true(heap_totals(take_ledger(&runs[1])).samples >= CROWD_SAMPLES);
    lh_close(&runs[0].child.input);
    lh_close(&runs[1].child.input);
    double seconds[2];
    for (size_t i = 0; i < 2; i++) {
        run_finish(&runs[i], &contest->sides[i]);
        seconds[i] = number_after(child_errors(&runs[i].child), "seconds under ballast:");
    }
    return seconds[1] / seconds[0];
}

/// Both sides have the probe and the same heap, so the ratio is the cost of the samples alone.
void crowded_part(LH_UNUSED void **state)
{
    const char *ballast = test_text("LD_PRELOAD=%s", test_built("tests/libballast.so"));
    const struct contest contest = {
        "100,000 live samples",
        {{{ballast, "BALLAST_UNSEEN=1"}, DEFAULT_SAMPLE_BYTES}, {{ballast}, DEFAULT_SAMPLE_BYTES}},
        ratio_under_ballast};
    print_heading();
    expect_at_most("the ratio to no live samples on real programs",
                   measure_row(&contest, pairs_or(3)).real, CROWDED_LIMIT);
    assert_targets_met();
}
