// The list of system calls in docs/probe.md is a promise to those who write seccomp filters.
#include <signal.h>

#include "base/file.h"
#include "base/text.h"
#include "base/vector.h"
#include "tests/agent/probe/watched.h"

struct call {
    const char *name, *number;
};

static LH_VECTOR(struct call) listed;

static int read_listed_calls(LH_UNUSED void **state)
{
    struct child compiler =
        child_run(WORDS("cc", "-E", "-dM", "-include", "sys/syscall.h", "-xc", "/dev/null"),
                  (struct child_options){0});
    const char *macros = child_output(&compiler);
    struct lh_bytes page;
    assert_ok(lh_file_read(test_arena(), SOURCE_FOLDER "/docs/probe.md", LH_MIB, &page));
    char *rest = strstr((char *)page.data, "\n## System calls\n");
    assert_non_null(rest);
    char *next_section = strstr(rest + 1, "\n## ");
    if (next_section)
        *next_section = '\0';
    for (const char *name; strsep(&rest, "`") && (name = strsep(&rest, "`"));) {
        const char *definition = test_text("#define __NR_%s ", name);
        const char *shared = test_text("#define __NR3264_%s ", name); // arm64's stands for this
        definition = strstr(macros, shared) ? shared : definition;
        const char *found = strstr(macros, definition);
        if (!found)
            continue;
        long number = strtol(found + strlen(definition), NULL, 10);
        assert_true(
            LH_PUSH(test_arena(), &listed, ((struct call){name, test_text("%ld", number)})));
    }
    return listed.count ? 0 : -1;
}

static struct watched start_in_sandbox(const char *mean, const char *failing_number,
                                       const char *left_out_name)
{
    LH_VECTOR(const char *) argv = {0};
    assert_true(LH_PUSH(test_arena(), &argv, test_built("tests/sandbox_subject")));
    assert_true(LH_PUSH(test_arena(), &argv, failing_number));
    for (size_t i = 0; i < listed.count; i++)
        if (!lh_text_equal(listed.items[i].name, left_out_name))
            assert_true(LH_PUSH(test_arena(), &argv, listed.items[i].number));
    assert_true(LH_PUSH(test_arena(), &argv, NULL));
    return watch_start(argv.items, (struct child_options){.environment = WORDS(mean)});
}

TEST(it_works_under_a_filter_that_kills_for_any_call_not_listed)
{
    struct watched exact = start_in_sandbox(EXACT, "-1", NULL);
    assert_int_equal(child_wait(&exact.child), 0);
    assert_holds(take_ledger(&exact), "branch", 1024, 100);
    finish(&exact);

    struct watched sampled = start_in_sandbox("LEAKHOUND_SAMPLE_BYTES=32K", "-1", NULL);
    assert_int_equal(child_wait(&sampled.child), 0);
    take_ledger(&sampled);
    assert_true(has_recorded(&sampled));
    finish(&sampled);
}

/// The filter alone would miss a call on a rare path, or one that the subject makes too.
TEST(every_call_in_the_probes_source_is_listed)
{
    struct child grep = child_run(WORDS("grep", "-rhoP", "--include=*.c", "SYSTEM_CALL\\(\\K\\w+",
                                        test_text("%s/agent/probe", SOURCE_FOLDER)),
                                  (struct child_options){0});
    assert_int_equal(grep.status, 0);
    char *rest = child_output(&grep);
    for (const char *name; (name = strsep(&rest, "\n")) && *name;) {
        size_t i = 0;
        while (i < listed.count && !lh_text_equal(listed.items[i].name, name))
            i++;
        if (i == listed.count)
            fail_msg("docs/probe.md does not list %s", name);
    }
}

TEST(the_filter_does_kill_for_a_call_of_the_probe_that_is_left_out)
{
    struct watched subject = start_in_sandbox(EXACT, "-1", "memfd_create");
    assert_int_equal(child_wait(&subject.child), 128 + SIGSYS);
}

TEST(the_program_is_unharmed_whichever_listed_call_fails)
{
    for (size_t i = 0; i < listed.count; i++) {
        struct watched subject = start_in_sandbox(EXACT, listed.items[i].number, NULL);
        if (child_wait(&subject.child))
            fail_msg("with %s failing, it ended with %d: %s", listed.items[i].name,
                     subject.child.status, child_errors(&subject.child));
        finish(&subject);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_works_under_a_filter_that_kills_for_any_call_not_listed),
        cmocka_unit_test(every_call_in_the_probes_source_is_listed),
        cmocka_unit_test(the_filter_does_kill_for_a_call_of_the_probe_that_is_left_out),
        cmocka_unit_test(the_program_is_unharmed_whichever_listed_call_fails),
    };
    return cmocka_run_group_tests(tests, read_listed_calls, NULL);
}
