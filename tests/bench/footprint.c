// What being watched costs a process besides CPU time: resident memory, and pauses for snapshots.
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "tests/bench/parts.h"
#include "tests/bench/runs.h"

#define FIXED_LIMIT_MIB 1.5
#define SHARE_OF_HEAP_LIMIT 0.0005

enum { SNAPSHOT_COUNT = 200, MANY_STACKS = 50000 };

static const struct side bare = {.environment = {GLIBC}}, probed = {{GLIBC}, DEFAULT_SAMPLE_BYTES};

static double read_from_proc(pid_t pid, const char *file, const char *label)
{
    struct lh_bytes text;
    assert_ok(lh_file_read(test_arena(), test_text("/proc/%d/%s", pid, file), LH_MIB, &text));
    return number_after((const char *)text.data, label);
}

static double resident_mib(const struct side *side, int64_t heap_mib, int thread_count)
{
    struct watched run = run_holder(side, heap_mib, thread_count);
    double kib = read_from_proc(run.child.pid, "smaps_rollup", "\nRss:");
    run_finish(&run, side);
    return kib / 1024;
}

/// The heap is from any of the stacks, and each of them also has a sample that is freed.
static double resident_mib_with_many_stacks(const struct side *side, int heap_mib)
{
    struct watched run =
        run_start(&(struct workload){.argv = {test_built("tests/paths_subject")}}, side);
    step(&run, test_text("fill %d %d", heap_mib, MANY_STACKS));
    step(&run, test_text("churn 0 %d", MANY_STACKS));
    double kib = read_from_proc(run.child.pid, "smaps_rollup", "\nRss:");
    if (side->sample_bytes)
        assert_estimates(heap_totals(take_ledger(&run)).bytes, heap_mib * LH_MIB,
                         side->sample_bytes);
    run_finish(&run, side);
    return kib / 1024;
}

static double peak_resident_mib(const struct workload *workload, const struct side *side)
{
    struct watched run = run_start(workload, side);
    return (double)run_finish(&run, side).peak_resident_bytes / LH_MIB;
}

static void expect_within_budget(const char *what, double added_mib, double heap_mib)
{
    expect_at_most(test_text("the MiB added to %s", what), added_mib,
                   FIXED_LIMIT_MIB + SHARE_OF_HEAP_LIMIT * heap_mib);
}

static void expect_peak_within_budget(const struct workload *workload)
{
    // A child's peak starts at the size of this process, which grows as it reads large ledgers.
    double floor_mib = peak_resident_mib(&(struct workload){.argv = {"true"}}, &bare);
    double bare_mib = peak_resident_mib(workload, &bare);
    assert_true(bare_mib > floor_mib + 1);
    expect_within_budget(test_text("the peak of %s", workload->name),
                         peak_resident_mib(workload, &probed) - bare_mib, bare_mib);
}

void memory_part(LH_UNUSED void **state)
{
    static const struct {
        int64_t mib;
        int threads;
    } heaps[] = {{8, 1}, {256, 1}, {256, 256}, {4096, 1}, {4096, 64}};
    for (size_t i = 0; i < REAL_PROGRAM_COUNT; i++)
        expect_peak_within_budget(&real_programs[i]);
    expect_peak_within_budget(
        &(struct workload){"python3 with many stacks", {"python3", "expressions.py"}});
    for (size_t i = 0; i < LH_COUNT(heaps); i++)
        expect_within_budget(test_text("a heap of %" PRId64 " MiB in %d thread%s", heaps[i].mib,
                                       heaps[i].threads, lh_plural((uint64_t)heaps[i].threads)),
                             resident_mib(&probed, heaps[i].mib, heaps[i].threads) -
                                 resident_mib(&bare, heaps[i].mib, heaps[i].threads),
                             (double)heaps[i].mib);
    static const int heaps_of_many_stacks_mib[] = {8, 256, 1024, 4096};
    for (size_t i = 0; i < LH_COUNT(heaps_of_many_stacks_mib); i++) {
        int mib = heaps_of_many_stacks_mib[i];
        expect_within_budget(test_text("a heap of %d MiB with many stacks", mib),
                             resident_mib_with_many_stacks(&probed, mib) -
                                 resident_mib_with_many_stacks(&bare, mib),
                             mib);
    }
    assert_targets_met();
}

/// A stop, a wait for a lock and a wait for a page each count as one.
static double times_paused(const struct watched *subject)
{
    return read_from_proc(subject->child.pid, "status", "\nvoluntary_ctxt_switches:");
}

void pause_part(LH_UNUSED void **state)
{
    struct watched subject = watch("process_subject", WORDS(EXACT));
    step(&subject, "branch 10 64");
    child_write(&subject.child, "churn 100000000000 1000\n");
    wait_until(allocated_in(subject.ledger, "churn").count == 1);
    double before = times_paused(&subject);
    for (int i = 0; i < SNAPSHOT_COUNT; i++)
        assert_true(snapshot_of(subject.ledger).row_count >= 1024);
    double after = times_paused(&subject);

    // The count must be able to show a pause.
    kill(subject.child.pid, SIGSTOP);
    wait_until(times_paused(&subject) > after);
    child_stop(&subject.child, SIGKILL);
    expect_at_most(test_text("the number of pauses in %d snapshots", SNAPSHOT_COUNT),
                   after - before, 0);
    assert_targets_met();
}
