// Exact mode on each allocator: its slowdown beside heaptrack's, and its totals on a crowded heap.
#include <math.h>
#include <stdio.h>

#include "tests/bench/parts.h"
#include "tests/bench/runs.h"

#define SHARE_LIMIT 0.5

enum { BLOCK_COUNT = 10 * 1000 * 1000, BLOCK_BYTES = 24, FEWEST_ALLOCATIONS = 100000 };

static const struct allocator {
    const char *name, *preload;
} allocators[] = {{"glibc", GLIBC}, {"jemalloc", JEMALLOC}, {"tcmalloc", TCMALLOC}};

struct slowdowns {
    double ours, heaptrack;
};

static double cpu_seconds(const struct workload *workload, const struct side *side)
{
    struct watched run = run_start(workload, side);
    return run_finish(&run, side).cpu_s;
}

static double cpu_seconds_in_heaptrack(const struct workload *workload, const struct side *side)
{
    struct workload tracked = {.argv = {"heaptrack", "-o", test_text("%s/trace", test_folder())}};
    for (size_t i = 0; workload->argv[i]; i++)
        tracked.argv[3 + i] = workload->argv[i];
    struct watched run = run_start(&tracked, side);
    double cpu_s = run_finish(&run, side).cpu_s;
    assert_true(number_after(child_errors(&run.child), "\tallocations:") > FEWEST_ALLOCATIONS);
    return cpu_s;
}

/// The runs take turns, as they differ too much in length to share a processor fairly.
static struct slowdowns measure(const struct workload *workload, const char *preload)
{
    const struct side bare = {.environment = {preload}}, exact = {{preload}, 1};
    double ours[MOST_PAIRS], heaptrack[MOST_PAIRS];
    size_t count = (size_t)pairs_or(1);
    for (size_t i = 0; i < count; i++) {
        double probed_s = cpu_seconds(workload, &exact), bare_s = cpu_seconds(workload, &bare);
        ours[i] = probed_s / bare_s;
        heaptrack[i] = cpu_seconds_in_heaptrack(workload, &bare) / bare_s;
    }
    return (struct slowdowns){median(ours, count), median(heaptrack, count)};
}

void exact_part(LH_UNUSED void **state)
{
    for (const struct allocator *on = allocators; on < allocators + LH_COUNT(allocators); on++) {
        printf("%-20s%10s%10s\n", test_text("slowdown, %s", on->name), "leakhound", "heaptrack");
        struct slowdowns mean = {1, 1};
        for (size_t i = 0; i < REAL_PROGRAM_COUNT; i++) {
            struct slowdowns one = measure(&real_programs[i], on->preload);
            printf("%-20s%10.2f%10.2f\n", real_programs[i].name, one.ours, one.heaptrack);
            mean.ours *= pow(one.ours, 1.0 / REAL_PROGRAM_COUNT);
            mean.heaptrack *= pow(one.heaptrack, 1.0 / REAL_PROGRAM_COUNT);
        }
        printf("%-20s%10.2f%10.2f\n", "real", mean.ours, mean.heaptrack);
        expect_at_most(test_text("the share of heaptrack's slowdown on %s", on->name),
                       mean.ours / mean.heaptrack, SHARE_LIMIT);
    }
    assert_targets_met();
}

void blocks_part(LH_UNUSED void **state)
{
    for (size_t i = 0; i < LH_COUNT(allocators); i++) {
        struct watched subject = watch("heap_subject", WORDS(EXACT, allocators[i].preload));
        step(&subject, test_text("keep %d %d", BLOCK_COUNT, BLOCK_BYTES));
        assert_holds(subject.ledger, "keep", BLOCK_COUNT, BLOCK_BYTES);
        step(&subject, test_text("release %d", BLOCK_COUNT - 1));
        assert_holds(subject.ledger, "keep", 1, BLOCK_BYTES);
        assert_int_equal(status_of(subject.ledger).lost_samples, 0);
        finish(&subject);
        printf("met: %d live blocks on %s were counted and freed exactly\n", BLOCK_COUNT,
               allocators[i].name);
    }
}
