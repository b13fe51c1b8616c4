#include "base/file.h"
#include "tests/cli/outcome.h"

enum { ROWS = 240 }; // a minute apart

#define MIB 1048576.0
#define PRIVATE "Process(shop)\\Private Bytes"
#define HEAP ".NET CLR Memory(shop)\\# Bytes in all Heaps"

/// A line from `start` by `gain`, with a sawtooth on it. From `until` on it stays, or is `then`.
struct drawn {
    const char *path;
    double start, gain, tooth;
    int period, until;
    const char *then;
};

static char *write_log(const struct drawn *columns)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer text = {0};
    lh_buffer_printf(&text, "\"(PDH-CSV 4.0) (UTC)(0)\"");
    for (const struct drawn *column = columns; column->path; column++)
        lh_buffer_printf(&text, ",\"\\\\WEB\\%s\"", column->path);
    for (int row = 0; row < ROWS; row++) {
        lh_buffer_printf(&text, "\r\n\"03/21/2026 %02d:%02d:00.000\"", row / 60, row % 60);
        for (const struct drawn *column = columns; column->path; column++) {
            int at = column->until ? LH_MIN(row, column->until) : row;
            double tooth = column->period ? column->tooth * (at % column->period) : 0;
            if (column->then && row >= column->until)
                lh_buffer_printf(&text, ",\"%s\"", column->then);
            else
                lh_buffer_printf(&text, ",\"%.0f\"",
                                 column->start + column->gain * at / ROWS + tooth);
        }
    }
    char *path = test_text("%s/perf.csv", test_folder());
    assert_ok(lh_file_replace(path, lh_buffer_bytes(&text), 0600));
    return path;
}

#define LOG(...) write_log((const struct drawn[]){__VA_ARGS__, {0}})

static const char *output_of(const char *const *words)
{
    struct outcome outcome = run(words);
    if (outcome.status)
        fail_msg("%s", outcome.err);
    return outcome.out;
}

static const char *triage(const char *path)
{
    return output_of(WORDS("triage", path));
}

static const struct drawn growing = {PRIVATE, 500 * MIB, .gain = 400 * MIB};
static const struct drawn level = {PRIVATE, .start = 500 * MIB};

TEST(the_leaking_process_is_named_with_no_pid)
{
    char *path = LOG(level, {"Process(shop#1)\\Private Bytes", 50 * MIB, .gain = 400 * MIB},
                     {"Memory\\Committed Bytes", 4000 * MIB, .gain = 400 * MIB},
                     {"Memory\\Commit Limit", .start = 5400 * MIB});
    const char *out = output_of(WORDS("triage", path, "--dates", "mdy"));
    assert_contains(out, "UNEXPLAINED  shop#1  on WEB\n  private_bytes ");
    assert_contains(out, "+100 MiB/h");
    assert_contains(out, "memory in 10 h");
    assert_contains(out, "gflags /i shop.exe +ust");
    assert_contains(out, "the fastest is shop#1.");
    assert_contains(out, test_text("leakhound counters %s --service 'shop#1' --dates mdy\n", path));
    assert_contains(out, "No growth in 1 process");
}

TEST(a_sawtooth_heap_is_judged_by_its_floor)
{
    const char *out = triage(LOG(growing, {HEAP, 100 * MIB, 380 * MIB, 8 * MIB, .period = 17}));
    assert_contains(out, "MANAGED  shop");
    assert_contains(out, "!dumpheap");
    assert_lacks(out, "ative");
    out = triage(LOG(growing, {HEAP, 100 * MIB, 0, 8 * MIB, .period = 17}));
    assert_contains(out, "HEAP  shop");
    assert_contains(out, "The growth is native");
    for (int period = 7; period < 2 * ROWS; period += period / 3)
        assert_lacks(triage(LOG(level, {HEAP, 50 * MIB, 0, 400 * MIB / period, .period = period})),
                     "RETENTION");
}

TEST(a_heap_size_from_an_old_collection_fakes_no_native_leak)
{
    const struct drawn heap = {HEAP, .start = 100 * MIB};
    struct drawn collections = {".NET CLR Memory(shop)\\# Gen 0 Collections", .start = 9};
    const char *out = triage(LOG(growing, heap, collections));
    assert_contains(out, "UNEXPLAINED  shop");
    assert_contains(out, "dates from the last collection");
    assert_lacks(out, "The growth is native:");
    assert_contains(triage(LOG(growing, {HEAP, 100 * MIB, 400 * MIB, .until = 3 * ROWS / 5})),
                    "managed 398 MiB");
    collections.gain = 30;
    assert_contains(triage(LOG(growing, heap, collections)), "The growth is native");
}

TEST(a_heap_that_fell_while_private_bytes_stayed_is_retention)
{
    const struct drawn heap = {HEAP, 400 * MIB, .until = ROWS / 2, .then = "52428800"};
    const char *out = triage(LOG(level, heap));
    assert_contains(out, "RETENTION  shop");
    assert_contains(out, "fell by 350 MiB, to 50 MiB");
    out = triage(LOG({PRIVATE, 500 * MIB, .until = ROWS / 2, .then = "314572800"}, heap));
    assert_contains(out, "RETENTION  shop");
    assert_contains(out, "private memory fell only to");
    assert_contains(triage(LOG({PRIVATE, 500 * MIB, .until = ROWS / 2, .then = "157286400"}, heap)),
                    "No growth in 1 process");
}

TEST(handles_and_kernel_pools_are_found)
{
    const char *out = triage(LOG(level, {"Process(shop)\\Handle Count", 300, .gain = 4000},
                                 {"Memory\\Pool Nonpaged Bytes", 90 * MIB, .gain = 200 * MIB}));
    assert_contains(out, "FILES  shop  on WEB\n  handles ");
    assert_contains(out, "+1,000/h");
    assert_contains(out, "KERNEL  node WEB\n  node_nonpaged_pool_bytes");
    assert_contains(out, "poolmon");
    assert_contains(triage(LOG(growing, {"Memory\\Committed Bytes", 4000 * MIB, .gain = 450 * MIB},
                               {"Memory\\Pool Nonpaged Bytes", 90 * MIB, .gain = 50 * MIB})),
                    "KERNEL  node WEB");
    assert_contains(triage(LOG({"Process(shop)\\Pool Paged Bytes", MIB, .gain = 9 * MIB})),
                    "KERNEL  shop");
}

TEST(a_process_that_died_near_the_end_is_still_judged)
{
    char *path = LOG({PRIVATE, 500 * MIB, 400 * MIB, .until = ROWS - 5, .then = " "},
                     {"Memory\\Available Bytes", .start = 900 * MIB});
    assert_contains(triage(path), "shop  on WEB (ended)");
    assert_lacks(output_of(WORDS("triage", path, "--until", "2026-03-21T02:00:00Z")), "(ended)");
}

TEST(counters_shows_other_columns_only_with_all_and_then_as_written)
{
    char *path = LOG({"Memory\\Available MBytes", .start = 2048},
                     {"Processor(0)\\% Processor Time", .start = 7});
    const char *out = output_of(WORDS("counters", path));
    assert_contains(out, "2.0 GiB  Available MBytes");
    assert_lacks(out, "Processor");
    out = output_of(WORDS("counters", path, "--all"));
    assert_contains(out, "2,048  \\\\WEB\\Memory\\Available MBytes");
    assert_contains(out, "7  \\\\WEB\\Processor(0)\\% Processor Time");
    assert_contains(run(WORDS("counters", path, "--node", "DB")).err, "Nothing in");
}

TEST(commands_that_need_stacks_point_to_triage)
{
    assert_refused(WORDS("leaks", LOG(growing)), 1, "counters and no stacks");
    assert_refused(WORDS("top", LOG(growing)), 1, "'leakhound triage'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_leaking_process_is_named_with_no_pid),
        cmocka_unit_test(a_sawtooth_heap_is_judged_by_its_floor),
        cmocka_unit_test(a_heap_size_from_an_old_collection_fakes_no_native_leak),
        cmocka_unit_test(a_heap_that_fell_while_private_bytes_stayed_is_retention),
        cmocka_unit_test(handles_and_kernel_pools_are_found),
        cmocka_unit_test(a_process_that_died_near_the_end_is_still_judged),
        cmocka_unit_test(counters_shows_other_columns_only_with_all_and_then_as_written),
        cmocka_unit_test(commands_that_need_stacks_point_to_triage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
