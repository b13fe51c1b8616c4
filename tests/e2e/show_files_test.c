// `show` on files of snapshot lines, with no server.
#include <stdio.h>

#include "tests/support/cli.h"

static char *write_leak(const char *name)
{
    char *path = test_text("%s/%s", test_folder(), name);
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    for (int i = 1; i <= 40; i++)
        fprintf(file,
                "{\"time\": %d, \"stacks\": [{\"frames\": [\"keep\", \"serve\", \"main\"], "
                "\"live_bytes\": %d, \"live_count\": %d}]}\n",
                1790000000 + 600 * i, 10000000 * i, 100 * i);
    fclose(file);
    return path;
}

TEST(the_next_line_of_leaks_runs_as_printed)
{
    char *home = test_folder();
    struct child leaks = cli_run(home, WORDS("leaks", write_leak("it's a soak.jsonl")));
    const char *next = strstr(child_output(&leaks), "next: leakhound ");
    assert_non_null(next);
    struct child show = child_run(
        WORDS("sh", "-c", test_text("exec \"$0\"/%s", next + strlen("next: ")), test_built("bin")),
        (struct child_options){.environment = WORDS("LC_ALL=C")});
    assert_int_equal(show.status, 0);
    assert_contains(child_output(&show), "____....::::----====++++****####");
    assert_contains(child_output(&show), "Large blocks hold all of it");
    assert_contains(child_output(&show), "(it allocates directly)");
}

TEST(json_has_the_finding_of_leaks_and_a_wrong_id_is_told_the_right_one)
{
    char *home = test_folder(), *path = write_leak("soak.jsonl");
    json_t *finding = cli_at(cli_ask(home, WORDS("leaks", path)), "findings.0");
    const char *id = cli_text(finding, "id");
    json_t *shown = cli_ask(home, WORDS("show", test_text("%.2s", id), path));
    assert_true(json_equal(cli_at(shown, "finding"), finding));
    assert_string_equal(cli_text(shown, "callers.0.frame.function"), "serve");
    assert_int_equal(json_integer_value(cli_at(shown, "timeline.nodes.0.points.31.live_bytes")),
                     400000000);

    struct child unknown = cli_run(home, WORDS("show", *id == '0' ? "1" : "0", path));
    assert_int_equal(unknown.status, 1);
    assert_contains(child_errors(&unknown), test_text("there is only %s (leak in keep)", id));
    assert_int_equal(cli_run(home, WORDS("show", path)).status, 2);
    assert_int_equal(cli_run(home, WORDS("show")).status, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_next_line_of_leaks_runs_as_printed),
        cmocka_unit_test(json_has_the_finding_of_leaks_and_a_wrong_id_is_told_the_right_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
