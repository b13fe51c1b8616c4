// Runs the commands that the README and the guides show, from the Markdown itself. Each block must
// succeed, and each leakhound in it must answer, unless excuses.c says why it cannot be run.
#include "base/text.h"
#include "tests/docs/excuses.h"
#include "tests/docs/shell.h"
#include "tests/docs/stage.h"

/// Nothing else is ever run, since it could change this machine or reach another.
static const char *const harmless[] = {
    "leakhound", "leakhound-server",  "$", ":", "await", "cat", "curl", "go", "jq",
    "./shop",    "./replay-requests",
};

static bool is_harmless(const char *program)
{
    for (size_t i = 0; i < LH_COUNT(harmless); i++)
        if (lh_text_equal(program, harmless[i]))
            return true;
    return false;
}

static bool is_out_of_bounds(const char *word)
{
    const char *host = strstr(word, "://");
    return host ? !lh_text_starts_with(host, "://127.0.0.1:") : strstr(word, ".example") != NULL;
}

/// The word that keeps an adapted example from being run; NULL if there is none.
static const char *obstacle_in(const char *script)
{
    shell_commands commands = shell_split(script);
    for (const lh_texts *words = commands.items; words < commands.items + commands.count; words++) {
        if (!is_harmless(words->items[0]))
            return words->items[0];
        for (size_t i = 1; i < words->count; i++)
            if (is_out_of_bounds(words->items[i]))
                return words->items[i];
    }
    return strstr(script, "/etc/") ? "/etc/" : strstr(script, "/var/") ? "/var/" : NULL;
}

static void perform(const struct passage *example)
{
    const char *script = stage_adapt(example->text), *obstacle = obstacle_in(script);
    if (obstacle) {
        passage_fault(example, "'%s' has no counterpart in stage.c and no excuse in excuses.c",
                      obstacle);
        return;
    }
    struct child bash = stage_perform(script);
    if (bash.status)
        passage_fault(example, "exit status %d from\n%s%s", bash.status, script,
                      child_errors(&bash));
}

static int set_stage(LH_UNUSED void **state)
{
    stage_set();
    return 0;
}

TEST(block_that_could_reach_beyond_the_test_is_not_run)
{
    assert_string_equal(obstacle_in("leakhound ps && sudo true"), "sudo");
    assert_string_equal(obstacle_in("curl https://a.invalid/"), "https://a.invalid/");
    assert_string_equal(obstacle_in("leakhound ps > /etc/x"), "/etc/");
    assert_null(obstacle_in("$(leakhound token) | jq ."));
}

TEST(failure_or_silence_anywhere_in_a_block_fails_it)
{
    assert_int_equal(stage_perform("leakhound ps\nleakhound nodes").status, 0);
    assert_int_equal(stage_perform("leakhound show ffffff | cat\nleakhound ps").status, 1);
    struct child silent = stage_perform("leakhound top --service nobody");
    assert_contains(child_errors(&silent), "no answer");
    assert_int_equal(silent.status, 1);
}

TEST(every_example_works_or_is_excused)
{
    page_list pages = pages_read();
    passages later = {0};
    size_t run_count = 0, excused_count = 0;
    for (const struct page *page = pages.items; page < pages.items + pages.count; page++) {
        for (size_t i = 0; i < page->scripts.count; i++) {
            const struct passage *example = &page->scripts.items[i];
            const char *excuse = excuse_for(example);
            *(excuse ? &excused_count : &run_count) += 1;
            if (excuse)
                print_message("%s:%d is not run: %s\n", example->page, example->line, excuse);
            else if (stage_needs_finding(example->text))
                assert_true(LH_PUSH(test_arena(), &later, *example));
            else
                perform(example);
        }
    }
    stage_await_finding();
    for (size_t i = 0; i < later.count; i++)
        perform(&later.items[i]);
    print_message("%zu blocks were run, and %zu excused\n", run_count, excused_count);
    excuses_report_unused();
    assert_no_faults();
    assert_in_range(run_count, 30, SIZE_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(block_that_could_reach_beyond_the_test_is_not_run),
        cmocka_unit_test(failure_or_silence_anywhere_in_a_block_fails_it),
        cmocka_unit_test(every_example_works_or_is_excused),
    };
    return cmocka_run_group_tests(tests, set_stage, NULL);
}
