// Real processes that grow in each way, with the probe and without.
#include <signal.h>

#include "base/text.h"
#include "tests/support/cli.h"

static const struct {
    const char *way;
    bool is_probed;
    const char *cause;
} subjects[] = {
    {"heap", true, "heap"},           {"mmap", true, "mmap"},
    {"threads", true, "threads"},     {"fragmentation", true, "fragmentation"},
    {"retention", true, "retention"}, {"none", true, "none"},
    {"heap", false, "heap"},          {"threads", false, "threads"},
    {"files", false, "files"},        {"none", false, "none"},
};

static struct child start_subject(const char *home, size_t index)
{
    const char *way = subjects[index].way, *program = test_built("tests/growing_subject");
    if (subjects[index].is_probed)
        return cli_start(
            home, WORDS("exec", "--service", way, "--sample-bytes", "16K", "--", program, way));
    return child_start(
        WORDS(program, way),
        (struct child_options){.environment = WORDS(test_text("LEAKHOUND_HOME=%s", home),
                                                    test_text("LEAKHOUND_SERVICE=plain-%s", way))});
}

static json_t *triage_of(const char *home, pid_t pid)
{
    return cli_at(cli_ask(home, WORDS("triage", "--pid", test_text("%d", pid))), "processes.0");
}

static void assert_parts_add_up(json_t *process)
{
    const char *name;
    json_t *part;
    int64_t sum = 0;
    json_object_foreach(cli_at(process, "bytes_by_cause"), name, part) sum +=
        json_integer_value(part);
    assert_int_equal(sum, json_integer_value(cli_at(process, "growth_bytes")));
}

/// It is run as a shell would run it.
static void assert_next_works(const char *home, json_t *process)
{
    const char *next = cli_text(process, "next");
    if (!*next || lh_text_starts_with(next, "leakhound attach")) // which takes rights
        return;
    struct child shell = child_run(
        WORDS("sh", "-c", test_text("\"$0\"%s", strchr(next, ' ')), test_built("bin/leakhound")),
        (struct child_options){.environment = WORDS(test_text("LEAKHOUND_HOME=%s", home))});
    assert_int_equal(shell.status, 0);
}

static void assert_fits_the_screen(const char *text)
{
    for (size_t columns = 0; *text; text++) {
        columns = *text == '\n' ? 0 : columns + ((*text & 0xc0) != 0x80);
        assert_in_range(columns, 0, 80);
    }
}

TEST(each_kind_of_growth_is_named)
{
    char *home = test_folder();
    struct child up = cli_up(home), children[LH_COUNT(subjects)];
    for (size_t i = 0; i < LH_COUNT(subjects); i++)
        children[i] = start_subject(home, i);
    struct child early;
    wait_until((early = cli_run(home, WORDS("triage", "--service", "heap", "--since", "4s")),
                strstr(child_output(&early), "Too early to tell for 1 process")));

    for (size_t i = 0; i < LH_COUNT(subjects); i++) {
        json_t *process;
        wait_until(lh_text_equal(cli_text(process = triage_of(home, children[i].pid), "cause"),
                                 subjects[i].cause));
        assert_parts_add_up(process);
        assert_next_works(home, process);
    }
    struct child fleet = cli_run(home, WORDS("triage"));
    assert_contains(child_output(&fleet), "FILES  plain-files");
    assert_contains(child_output(&fleet), "first limit: open files in");
    assert_contains(child_output(&fleet), "Piling up:");
    assert_contains(child_output(&fleet), "No growth in");
    assert_fits_the_screen(child_output(&fleet));

    for (size_t i = 0; i < LH_COUNT(subjects); i++)
        assert_int_equal(child_wait(&children[i]), 0);
    const char *ended;
    wait_until(*(ended = cli_text(cli_ask(home, WORDS("triage", "--service", "heap")),
                                  "processes.0.ended")));
    assert_string_equal(
        cli_text(cli_ask(home, WORDS("ps", "--service", "heap", "--all")), "processes.0.ended"),
        ended);
    assert_string_equal(
        cli_text(cli_ask(home, WORDS("counters", "--service", "heap", "--all")), "owners.0.ended"),
        ended);
    assert_string_equal(cli_text(triage_of(home, children[0].pid), "cause"), "heap");
    assert_int_equal(child_stop(&up, SIGTERM), 0);
}

TEST(a_file_needs_no_server)
{
    char *path = test_text("%s/soak test.jsonl", test_folder());
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    for (int i = 1; i <= 20; i++)
        fprintf(file,
                "{\"service\": \"shop\", \"time\": %d, \"stacks\": [{\"frames\": [\"main\"], "
                "\"live_bytes\": %d}]}\n",
                1790000000 + 3600 * i, i << 22);
    assert_int_equal(fclose(file), 0);
    char *home = test_folder();
    json_t *process = cli_at(cli_ask(home, WORDS("triage", path)), "processes.0");
    assert_string_equal(cli_text(process, "cause"), "heap");
    assert_int_equal(json_integer_value(cli_at(process, "bytes_per_hour")), 1 << 22);
    assert_next_works(home, process);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_growth_is_named),
        cmocka_unit_test(a_file_needs_no_server),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
