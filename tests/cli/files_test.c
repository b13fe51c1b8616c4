#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/shared_options.h"
#include "tests/cli/outcome.h"
#include "tests/support/packing.h"

enum { NOON_UNIX_S = 1790000000, SERIES_FILES = 12 };

static char *put_bytes(const char *folder, const char *name, struct lh_bytes bytes, int after_s)
{
    char *path = test_text("%s/%s", folder, name);
    assert_ok(lh_file_replace(path, bytes, 0600));
    struct timespec date = {.tv_sec = NOON_UNIX_S + after_s};
    assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){date, date}, 0), 0);
    return path;
}

static char *put(const char *folder, const char *name, const char *text, int after_s)
{
    return put_bytes(folder, name, lh_bytes_of_text(text), after_s);
}

/// Each file holds 10 MiB more than the one before.
static char *series(int apart_s)
{
    char *folder = test_folder();
    for (int i = 1; i <= SERIES_FILES; i++)
        put(folder, test_text("shop-%d.txt", i),
            test_text("main;leak %d\nmain;index 999\n", i * (10 << 20)), i * apart_s);
    return folder;
}

/// Notes are broken to fit the screen.
static struct outcome succeed(const char *const *words)
{
    struct outcome outcome = run(words);
    char *to = outcome.err;
    for (const char *from = outcome.err; *from; from++)
        if (!strchr(" \n", *from) || !strchr(" \n", from[1]))
            *to++ = (char)(*from == '\n' ? ' ' : *from);
    *to = '\0';
    if (outcome.status)
        fail_msg("%s", outcome.err);
    return outcome;
}

TEST(dates_of_files_time_a_series_and_the_user_is_told)
{
    struct outcome outcome = succeed(WORDS("leaks", series(3600)));
    assert_contains(outcome.out, "  shop  +10 MiB/h");
    assert_contains(outcome.err, "dates are used, which span 11 h");
    assert_contains(outcome.err, "shop-1.txt and 11 more files: folded stacks have no unit");
    assert_lacks(strstr(outcome.err, "no unit") + 1, "no unit");
}

TEST(copied_files_give_no_rate_until_the_user_gives_their_spacing)
{
    char *folder = series(0);
    assert_refused(WORDS("leaks", folder), 1, "as after copying; --every DURATION");
    assert_refused(WORDS("leaks", series(3600), "--time", "2026-03-01"), 1, "all one time");
    struct outcome outcome = succeed(WORDS("leaks", folder, "--every", "30m", "--service", "till"));
    assert_contains(outcome.out, "  till  +20 MiB/h");
    assert_contains(outcome.out, "--every 1800s");
    assert_contains(outcome.out, "--service till");
    assert_lacks(outcome.err, "dates");
}

TEST(copied_files_keep_the_order_of_their_numbers)
{
    char *folder = series(0);
    // Copied first, and in another second.
    put(folder, "shop-013.txt", "main;leak 136314880\n", -1);
    struct outcome outcome = succeed(WORDS("diff", folder));
    assert_contains(outcome.out, "+120 MiB");
    assert_contains(outcome.err, "They keep their order");
    outcome = succeed(WORDS("top", folder));
    assert_contains(outcome.out, "130 MiB live");
    assert_contains(outcome.err, "shop-013.txt, is used");
    assert_lacks(outcome.err, "--every");
}

TEST(an_order_that_a_shell_made_is_pointed_out_where_it_counts)
{
    char *folder = series(3600), *tenth = test_text("%s/shop-10.txt", folder);
    char *ninth = test_text("%s/shop-9.txt", folder);
    assert_contains(succeed(WORDS("top", tenth, ninth, "--every", "1h")).err, "10.txt before");
    assert_lacks(succeed(WORDS("top", ninth, tenth, "--every", "1h")).err, "before");
    assert_lacks(succeed(WORDS("top", tenth, ninth)).err, "before");
    assert_contains(succeed(WORDS("top", tenth, "--every", "1h")).err, "--every has no effect");
}

TEST(diff_of_two_files_follows_their_order_and_not_their_dates)
{
    char *folder = test_folder();
    char *a = put(folder, "a", "main;f 1024\n", 60), *b = put(folder, "b", "main;f 3072\n", 0);
    struct outcome outcome = succeed(WORDS("diff", a, b));
    assert_contains(outcome.out, "+2.0 KiB");
    assert_contains(outcome.err, "a and 1 more file: folded stacks have no unit");
    assert_contains(outcome.err, "dated before the first");
    assert_lacks(succeed(WORDS("diff", a, b, "--every", "1h")).err, "dated before");
    assert_contains(succeed(WORDS("top", a, b)).out, "1.0 KiB live");
    assert_lacks(succeed(WORDS("top", a, a)).err, "snapshots");
    assert_contains(succeed(WORDS("top", a, "--time", "2026-03-01T10:00:00Z", "--json")).out,
                    "2026-03-01T10:00:00Z");
}

TEST(a_folder_is_read_without_loops_and_strangers_in_it_are_named)
{
    char *folder = test_folder(), *inner = test_text("%s/inner", folder);
    assert_ok(lh_folder_make(inner));
    put_bytes(inner, "a.gz", pack_gzip(lh_bytes_of_text("main;f 77\n")), 0);
    put(folder, ".hidden", "main;f 5\n", 99);
    char *notes = put(folder, "notes", "Taken on the old node.\n", 0);
    put(folder, "program", "\177ELF\2\1\1.........\3\1", 0);
    assert_int_equal(symlink(folder, test_text("%s/loop", inner)), 0);
    assert_int_equal(mkfifo(test_text("%s/pipe", folder), 0600), 0);
    struct outcome outcome = succeed(WORDS("top", folder));
    assert_contains(outcome.out, "77 B live");
    assert_contains(outcome.err, "Passed over 2 files");
    assert_contains(outcome.err, notes);
    assert_refused(WORDS("top", notes), 1, "not recognised (it begins 'Taken on the old node.')");

    char *bad = put(folder, "bad", "main;f 1\nmain;g -1\n", 0);
    assert_refused(WORDS("top", folder), 1, test_text("%s: line 2: ", bad));
    assert_refused(WORDS("top", test_folder()), 1, "there is no snapshot in");
    assert_ok(lh_folder_make(test_text("%s/1/2/3/4/5/6/7/8/9", inner)));
    assert_refused(WORDS("top", inner), 1, "more than 8 folders deep");
}

TEST(a_packed_core_is_explained)
{
    char *core = put_bytes(test_folder(), "core", pack_zstd(lh_bytes_of_text("\177ELF\2\1\1")), 0);
    assert_refused(WORDS("top", core), 1, "zstd -d");
}

TEST(files_of_managed_types_need_no_kind)
{
    char *file = put(test_folder(), "types",
                     "PS C:\\> type types\n{\"time\":9,\"stacks\":[{\"kind\":\"managed\","
                     "\"frames\":[\"Order\"],\"live_bytes\":64}]}",
                     0);
    assert_contains(succeed(WORDS("top", file)).out, "64 B live");
    assert_contains(succeed(WORDS("top", file, "--kind", "heap")).out, "0 B live");
    assert_contains(succeed(WORDS("diff", file, file, "--json")).out, "\"managed\"");
    char *native = put(test_folder(), "native", "main;f 9\n", 0);
    assert_refused(WORDS("diff", native, file), 2, "types has only managed types");
    assert_refused(WORDS("diff", file, native), 2, "native has a native heap");
    assert_contains(succeed(WORDS("diff", native, file, "--kind", "managed")).out, "+64 B");
}

TEST(wrong_hints_are_bad_usage)
{
    const char *cases[][3] = {{"--input-format", "csv", "folded"},
                              {"--encoding", "x", "iconv -l"},
                              {"--radix", "8", "not one of 10, 16"},
                              {"--dates", "ymd", "not one of mdy, dmy"},
                              {"--zone", "+5", "+05:30"},
                              {"--every", "0s", "more than 0"}};
    for (size_t i = 0; i < LH_COUNT(cases); i++)
        assert_refused(WORDS("top", "absent.txt", cases[i][0], cases[i][1]), 2, cases[i][2]);
    assert_refused(WORDS("leaks", "--every", "1h"), 2, "--every is about files");
}

static int64_t half_hours_ahead(const struct lh_zone *zone, int64_t local_s)
{
    struct reading reading = {.hints = &(struct hints){.zone = zone}};
    int64_t unix_ms;
    assert_ok(reading_local_time(&reading, local_s * 1000, &unix_ms));
    return (local_s * 1000 - unix_ms) / (30 * LH_MINUTE_MS);
}

TEST(a_zone_turns_local_times_into_true_ones)
{
    struct shared_values values = shared_values_default();
    struct shared_options options;
    values.zone = "+05:30";
    assert_ok(shared_options_check(test_arena(), &values, &options));
    assert_int_equal(half_hours_ahead(options.hints.zone, NOON_UNIX_S), 11);

    // At 03:00 the clocks go back to 02:00.
    struct lh_zone_change change = {NOON_UNIX_S, LH_HOUR_S};
    struct lh_zone zone = {.first_offset_s = 2 * LH_HOUR_S, .changes = &change, .change_count = 1};
    assert_int_equal(half_hours_ahead(&zone, NOON_UNIX_S + 2 * LH_HOUR_S - 1), 4);
    assert_int_equal(half_hours_ahead(&zone, NOON_UNIX_S + 2 * LH_HOUR_S), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dates_of_files_time_a_series_and_the_user_is_told),
        cmocka_unit_test(copied_files_give_no_rate_until_the_user_gives_their_spacing),
        cmocka_unit_test(copied_files_keep_the_order_of_their_numbers),
        cmocka_unit_test(an_order_that_a_shell_made_is_pointed_out_where_it_counts),
        cmocka_unit_test(diff_of_two_files_follows_their_order_and_not_their_dates),
        cmocka_unit_test(a_folder_is_read_without_loops_and_strangers_in_it_are_named),
        cmocka_unit_test(a_packed_core_is_explained),
        cmocka_unit_test(files_of_managed_types_need_no_kind),
        cmocka_unit_test(wrong_hints_are_bad_usage),
        cmocka_unit_test(a_zone_turns_local_times_into_true_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
