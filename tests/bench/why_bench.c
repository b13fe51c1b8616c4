// What a scan costs at 1 and 10 million blocks. Exits with 1 if a target is missed.
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "agent/control/inspect/stopwatch.h"
#include "base/file.h"
#include "base/text.h"
#include "proto/pb.h"
#include "tests/bench/runs.h"
#include "tests/bench/why_subject.h"

enum { RUNS = 3, MILLION = 1000000, STRAY_BLOCKS = 100 };

#define MOST_COPIES_A_PAUSE 3.0
#define MOST_GROWTH 1.5

/// Each is the median of its runs.
enum figure { COPIED_BYTES, MEMCPY_US, EXPECTED_US, PAUSE_US, WHOLE_US, PEAK_BYTES, FIGURE_COUNT };

struct figures {
    double of[FIGURE_COUNT];
};

/// Into memory that has been touched, and like a heap's is in pages of the usual size.
static double time_memcpy(size_t bytes)
{
    char *from = mmap(NULL, 2 * bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(from != MAP_FAILED);
    memset(from + bytes, 1, bytes);
    memset(from, 2, bytes);
    int64_t began_us = stopwatch_us();
    memcpy(from + bytes, from, bytes);
    int64_t took_us = stopwatch_us() - began_us;
    assert_int_equal(from[2 * bytes - 1], 2);
    munmap(from, 2 * bytes);
    return (double)took_us;
}

static struct figures scan_once(pid_t pid, int64_t blocks, int64_t lost_blocks)
{
    double memcpy_us = time_memcpy((size_t)blocks * CHUNK_BYTES);
    int64_t began_us = stopwatch_us();
    struct child inspector = child_start(
        WORDS(test_built("libexec/leakhound/leakhound-inspect"), test_text("--pid=%d", pid)),
        (struct child_options){0});
    struct rusage used;
    assert_int_equal(wait4(inspector.pid, &inspector.status, 0, &used), inspector.pid);
    int64_t took_us = stopwatch_us() - began_us;
    assert_string_equal(child_errors(&inspector), "");
    assert_int_equal(inspector.status, 0);
    struct lh_bytes packed;
    Lh__Inspection *inspection;
    assert_ok(lh_file_read(test_arena(), inspector.output, LH_GIB, &packed));
    assert_ok(lh_pb_unpack(test_arena(), &lh__inspection__descriptor, packed, &inspection));
    const Lh__Holdings *holdings = inspection->scan->holdings;
    assert_false(inspection->scan->partial);
    assert_in_range(holdings->live_count, blocks, blocks + STRAY_BLOCKS);
    assert_in_range(holdings->lost_count, LH_MAX(lost_blocks - STRAY_BLOCKS, 0), lost_blocks);
    return (struct figures){{[COPIED_BYTES] = (double)inspection->plan->bytes,
                             [MEMCPY_US] = memcpy_us,
                             [EXPECTED_US] = (double)inspection->plan->pause_us,
                             [PAUSE_US] = (double)inspection->pause_us,
                             [WHOLE_US] = (double)took_us,
                             [PEAK_BYTES] = (double)used.ru_maxrss * LH_KIB}};
}

static struct figures measure(const char *shape, int64_t sample_bytes, int64_t blocks)
{
    const struct workload workload = {shape, {test_built("tests/why_subject")}};
    const struct side side = {{GLIBC}, sample_bytes};
    struct watched subject = run_start(&workload, &side);
    step(&subject, test_text("%s %" PRId64, shape, blocks));
    double values[FIGURE_COUNT][RUNS];
    for (int run = 0; run < RUNS; run++) {
        struct figures one = scan_once(subject.child.pid, blocks,
                                       lh_text_equal(shape, "tree") ? blocks / LOST_DIVISOR : 0);
        for (int figure = 0; figure < FIGURE_COUNT; figure++)
            values[figure][run] = one.of[figure];
    }
    finish(&subject);
    struct figures medians;
    for (int figure = 0; figure < FIGURE_COUNT; figure++)
        medians.of[figure] = median(values[figure], RUNS);
    const double *of = medians.of;
    printf("%2" PRId64
           " million blocks: heap %.0f MiB, copied %.0f MiB, memcpy %.1f ms, pause %.1f "
           "ms (expected %.1f), whole scan %.2f s, peak %.0f MiB\n",
           blocks / MILLION, (double)blocks * CHUNK_BYTES / LH_MIB, of[COPIED_BYTES] / LH_MIB,
           of[MEMCPY_US] / MILLISECOND_US, of[PAUSE_US] / MILLISECOND_US,
           of[EXPECTED_US] / MILLISECOND_US, of[WHOLE_US] / SECOND_US, of[PEAK_BYTES] / LH_MIB);
    printf("the pause is %.3f times a memcpy of all that is copied\n",
           of[PAUSE_US] / of[COPIED_BYTES] / (of[MEMCPY_US] / (double)blocks / CHUNK_BYTES));
    expect_at_most("the pause, in copies of the heap,", of[PAUSE_US] / of[MEMCPY_US],
                   MOST_COPIES_A_PAUSE);
    return medians;
}

static const struct part {
    const char *name, *shape;
    int64_t sample_bytes;
} parts[] = {
    {"list-sampled", "list", DEFAULT_SAMPLE_BYTES},
    {"tree-sampled", "tree", DEFAULT_SAMPLE_BYTES},
    {"list-exact", "list", 1},
    {"tree-exact", "tree", 1},
};

static void run_part(void **state)
{
    enum { SCALE = 10 };
    const struct part *part = *state;
    struct figures small = measure(part->shape, part->sample_bytes, MILLION);
    struct figures large = measure(part->shape, part->sample_bytes, SCALE * MILLION);
    expect_at_most("the growth of time a block", large.of[WHOLE_US] / small.of[WHOLE_US] / SCALE,
                   MOST_GROWTH);
    expect_at_most("the growth of memory a block",
                   large.of[PEAK_BYTES] / small.of[PEAK_BYTES] / SCALE, MOST_GROWTH);
    assert_targets_met();
}

int main(int argc, char **argv)
{
    return run_table_of_parts(parts, LH_COUNT(parts), sizeof *parts, run_part, argc, argv);
}
