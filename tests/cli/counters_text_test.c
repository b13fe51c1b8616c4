#include "base/file.h"
#include "cli/dispatch.h"
#include "tests/cli/capture.h"
#include "tests/support/child.h"

/// What `leakhound counters FILE [FLAG]` prints, notes included, for these snapshot lines.
static char *counters_of(const char *lines, const char *flag, int status)
{
    char *path = test_text("%s/lines.jsonl", test_folder());
    assert_ok(lh_file_replace(path, lh_bytes_of_text(lines), 0600));
    char *argv[] = {"leakhound", "counters", path, (char *)flag, NULL};
    struct capture out;
    FILE *file = capture_begin(&out)->file;
    assert_int_equal(dispatch(flag ? 4 : 3, argv, file, file), status);
    return capture_end(&out);
}

static char *line_of(int pid, int mebibytes_an_hour)
{
    char *samples = "";
    for (int hour = 0; hour <= 16; hour++)
        samples = test_text("%s%s{\"time\":%d,\"private_bytes\":%d,\"swapped_bytes\":0,\"new\":1,"
                            "\"open_pile:pipes\":9,\"open_files_limit\":1024}",
                            samples, hour ? "," : "", 1790000000 + 3600 * hour,
                            (100 + mebibytes_an_hour * hour) << 20);
    return test_text("{\"service\":\"shop\",\"node\":\"n1\",\"pid\":%d,\"time\":1790057600,"
                     "\"stacks\":[],\"counters\":[%s]}\n",
                     pid, samples);
}

TEST(one_process_is_drawn_in_full_without_what_is_always_zero)
{
    char *text = counters_of(line_of(7, 2), NULL, 0);
    assert_contains(text, "shop, pid 7 on n1, over the 16 h to ");
    assert_contains(text, "100 MiB  132 MiB  +2.0 MiB/h  private_bytes\n");
    assert_contains(text, "open: pipes\n");
    assert_contains(text, "Limits: 1,024 open files\n");
    assert_lacks(text, "swapped_bytes");
    assert_contains(counters_of(line_of(7, 2), "--all", 0), "swapped_bytes");
}

TEST(several_get_a_line_each_with_the_most_growth_first)
{
    char *text = counters_of(test_text("%s%s", line_of(7, -1), line_of(8, 3)), NULL, 0);
    assert_contains(text, "Private memory on n1");
    assert_contains(strstr(text, "+3.0 MiB/h"), "-1.0 MiB/h");
}

TEST(a_point_in_json_is_a_time_and_a_whole_number)
{
    char *json = counters_of(line_of(7, 2), "--json", 0), *end = json;
    for (const char *at = json; *at; at++)
        if (*at != ' ' && *at != '\n')
            *end++ = *at;
    *end = '\0';
    assert_contains(json, "\"points\":[[\"2026-09-21T14:13:20Z\",104857600],");
}

TEST(a_file_that_cannot_answer_says_why)
{
    assert_contains(counters_of("{\"time\":1,\"stacks\":[]}\n", NULL, 0), "no counters");
    assert_contains(counters_of(line_of(7, 2), "--now", 2), "leave out the file");
    assert_contains(counters_of("\n{\"time\":1,\"stacks\":[],\"counters\":[{\"time\":1,"
                                "\"threads\":\"many\"}]}\n",
                                NULL, 1),
                    "line 2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_process_is_drawn_in_full_without_what_is_always_zero),
        cmocka_unit_test(several_get_a_line_each_with_the_most_growth_first),
        cmocka_unit_test(a_point_in_json_is_a_time_and_a_whole_number),
        cmocka_unit_test(a_file_that_cannot_answer_says_why),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
