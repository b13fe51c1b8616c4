#include "tests/bench/runs.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/text.h"
#include "base/vector.h"

const struct workload real_programs[REAL_PROGRAM_COUNT] = {
    {"python3", {"python3", "word_index.py"}},
    {"lua", {"lua5.4", "sessions.lua"}},
    {"sqlite3", {"sqlite3", "-bail", ":memory:", ".read orders.sql"}},
    {"jq", {"jq", "-n", "-f", "log_lines.jq"}},
};

static int missed_count;

struct workload hot_loop(void)
{
    return (struct workload){"hot loop", {test_built("tests/hot_loop")}};
}

struct watched run_start(const struct workload *workload, const struct side *side)
{
    const char *mean = test_text("LEAKHOUND_SAMPLE_BYTES=%" PRId64, side->sample_bytes);
    struct child_options options = {
        .environment =
            WORDS(mean, side->environment[0], side->environment[1], side->environment[2])};
    if (side->sample_bytes)
        return watch_start(workload->argv, options);
    return (struct watched){.child = child_start(workload->argv, options), .listener = -1};
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

struct usage run_finish(struct watched *run, const struct side *side)
{
    struct rusage used;
    lh_close(&run->child.input);
    assert_int_equal(wait4(run->child.pid, &run->child.status, 0, &used), run->child.pid);
    run->child.has_ended = true;
    const char *errors = child_errors(&run->child);
    if (run->child.status)
        fail_msg("a workload ended with wait status %d: %s", run->child.status, errors);
    assert_lacks(errors, "cannot be preloaded"); // which would read as no overhead
    if (side->sample_bytes) {
        while (!run->ledger || has_offer(run)) { // a launcher's ledger comes before the program's
            ledger_reader_destroy(run->ledger);
            take_ledger(run);
        }
        struct ledger_status status = status_of(run->ledger);
        assert_int_equal(status.sample_bytes, side->sample_bytes);
        assert_int_equal(status.lost_samples, 0);
        assert_true(has_recorded(run));
        ledger_reader_destroy(run->ledger);
        run->ledger = NULL;
    }
    lh_close(&run->listener);
    return (struct usage){seconds_of(used.ru_utime) + seconds_of(used.ru_stime),
                          used.ru_maxrss * LH_KIB};
}

struct watched run_holder(const struct side *side, int64_t mebibytes, int thread_count)
{
    struct watched run = run_start(&(struct workload){.argv = {test_built("tests/holder")}}, side);
    step(&run, test_text("hold %" PRId64 " %d", mebibytes, thread_count));
    if (side->sample_bytes)
        assert_estimates(heap_totals(take_ledger(&run)).bytes, mebibytes * LH_MIB,
                         side->sample_bytes);
    return run;
}

struct totals heap_totals(struct ledger_reader *ledger)
{
    struct lh_snapshot snapshot = snapshot_of(ledger);
    struct totals totals = {0};
    for (size_t i = 0; i < snapshot.row_count; i++) {
        if (snapshot.rows[i].kind != LH__KIND__HEAP)
            continue;
        totals.bytes += snapshot.rows[i].live_bytes;
        totals.samples += snapshot.rows[i].samples;
    }
    return totals;
}

double number_after(const char *text, const char *label)
{
    assert_contains(text, label);
    return strtod(strstr(text, label) + strlen(label), NULL);
}

double median(double *values, size_t count)
{
    lh_sort_doubles(values, count);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

void expect_at_most(const char *what, double figure, double limit)
{
    bool is_met = figure <= limit;
    printf("%s: %s is %.3f, limit %.3f\n", is_met ? "met" : "MISSED", what, figure, limit);
    missed_count += !is_met;
}

void assert_targets_met(void)
{
    int count = missed_count;
    missed_count = 0;
    if (count)
        fail_msg("%d target%s missed", count, lh_plural((uint64_t)count));
}

int run_named_parts(const struct CMUnitTest *parts, size_t count, int argc, char **argv)
{
    struct CMUnitTest *named = LH_NEW(test_arena(), struct CMUnitTest, count);
    size_t named_count = 0, known_words = 0;
    for (size_t i = 0; named && i < count; i++) {
        size_t known_before = known_words;
        for (int word = 1; word < argc; word++)
            known_words += strcmp(argv[word], parts[i].name) == 0;
        if (argc == 1 || known_words > known_before)
            named[named_count++] = parts[i];
    }
    if (known_words + 1 < (size_t)argc) {
        fprintf(stderr, "Usage: %s [PART...]\n\nParts (default: all):\n", argv[0]);
        for (size_t i = 0; i < count; i++)
            fprintf(stderr, "  %s\n", parts[i].name);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    return _cmocka_run_group_tests("parts", named, named_count, NULL, NULL) != 0;
}

int run_table_of_parts(const void *table, size_t count, size_t row_bytes, CMUnitTestFunction run,
                       int argc, char **argv)
{
    struct CMUnitTest *parts = LH_NEW(test_arena(), struct CMUnitTest, count);
    assert_non_null(parts);
    for (size_t i = 0; i < count; i++) {
        const void *row = (const char *)table + i * row_bytes;
        parts[i] = (struct CMUnitTest){
            .name = *(const char *const *)row, .test_func = run, .initial_state = (void *)row};
    }
    return run_named_parts(parts, count, argc, argv);
}
