// The instructions that sampling adds to a malloc and a free, slow paths included, by callgrind.
#include <stdio.h>

#include "tests/bench/parts.h"
#include "tests/bench/runs.h"

enum { START_PAIRS = 100000, PAIRS = 2000000, ADDED_LIMIT = 15 };

static double count_instructions(const struct side *side, int pairs)
{
    struct workload counted = {.argv = {"valgrind", "--tool=callgrind",
                                        test_text("--callgrind-out-file=%s/counts", test_folder()),
                                        hot_loop().argv[0], test_text("%d", pairs)}};
    struct watched run = run_start(&counted, side);
    run_finish(&run, side);
    return number_after(child_errors(&run.child), "Collected :");
}

/// The difference of two lengths of run leaves start-up out.
static double instructions_per_pair(const struct side *side)
{
    return (count_instructions(side, START_PAIRS + PAIRS) - count_instructions(side, START_PAIRS)) /
           PAIRS;
}

void instructions_part(LH_UNUSED void **state)
{
    double bare = instructions_per_pair(&(struct side){.environment = {GLIBC}});
    double probed = instructions_per_pair(&(struct side){{GLIBC}, DEFAULT_SAMPLE_BYTES});
    printf("instructions in a turn of the hot loop: %.1f bare, %.1f sampled\n", bare, probed);
    assert_true(probed > bare + 1); // or callgrind has not run the probe
    expect_at_most("the number added to a malloc and a free", probed - bare, ADDED_LIMIT);
    assert_targets_met();
}
