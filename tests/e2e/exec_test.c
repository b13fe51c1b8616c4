#include "base/file.h"
#include "tests/support/cli.h"

static char *shell_sees(const char *const *environment, const char *script)
{
    struct child child = child_run(WORDS(test_built("bin/leakhound"), "exec", "sh", "-c", script),
                                   (struct child_options){.environment = environment});
    assert_int_equal(child.status, 0);
    return child_output(&child);
}

TEST(it_becomes_the_program_and_needs_no_home)
{
    const char *script = "echo $$ $LEAKHOUND_SERVICE $LEAKHOUND_VERSION $LEAKHOUND_SAMPLE_BYTES;"
                         "grep -q libleakhound.so /proc/$$/maps && exit 7";
    struct child child =
        cli_run("/dev/null/home", WORDS("exec", "--service", "a b", "--version", "2",
                                        "--sample-bytes", "4K", "--", "sh", "-c", script));
    assert_string_equal(child_output(&child), test_text("%d a b 2 4096\n", child.pid));
    assert_int_equal(child.status, 7);
}

TEST(the_probe_comes_first_and_once)
{
    char *probe = test_built("lib/libleakhound.so");
    char *preload = test_text("LD_PRELOAD=libm.so.6 %s:libdl.so.2", probe);
    assert_string_equal(shell_sees(WORDS(preload), "echo $LD_PRELOAD"),
                        test_text("%s:libm.so.6:libdl.so.2\n", probe));
}

TEST(the_probe_can_be_kept_out_of_what_the_program_starts)
{
    const char *script = "grep -q libleakhound.so /proc/$$/maps && echo program;"
                         "grep -q libleakhound.so /proc/self/maps || echo not its child";
    struct child child =
        cli_run(test_folder(), WORDS("exec", "--no-follow-exec", "--", "sh", "-c", script));
    assert_string_equal(child_output(&child), "program\nnot its child\n");
}

TEST(a_program_with_address_sanitizer_runs_and_is_still_checked)
{
    char *home = test_folder(), *program = test_built("tests/asan_subject");
    struct child sound = cli_run(home, WORDS("run", "--exact", "--", program));
    assert_int_equal(sound.status, 0);
    assert_contains(child_errors(&sound), "keep_a_block");
    struct child faulty = cli_run(home, WORDS("exec", "--exact", "--", program, "free twice"));
    assert_int_equal(faulty.status, 1);
    assert_contains(child_errors(&faulty), "double-free");
}

TEST(a_relative_home_survives_a_change_of_directory)
{
    assert_string_equal(shell_sees(WORDS("LEAKHOUND_HOME=here"), "echo $LEAKHOUND_HOME"),
                        shell_sees(NULL, "echo $(pwd -P)/here"));
}

TEST(a_program_that_cannot_run_gives_a_shells_status)
{
    char *home = test_folder(), *data = test_text("%s/data", home);
    assert_ok(lh_file_replace(data, lh_bytes_of_text("text"), 0600));
    struct child missing = cli_run(home, WORDS("exec", "--", test_text("%s/missing", home)));
    assert_int_equal(missing.status, 127);
    assert_contains(child_errors(&missing), "missing: No such file");
    assert_int_equal(cli_run(home, WORDS("exec", "--", data)).status, 126);
}

TEST(a_probe_path_that_ld_preload_cannot_carry_is_named)
{
    char *program = test_text("%s/bin/leakhound", cli_install("my:tools"));
    struct child child = child_run(WORDS(program, "exec", "true"), (struct child_options){0});
    assert_int_equal(child.status, 1);
    assert_contains(child_errors(&child), "my:tools/lib/libleakhound.so");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_becomes_the_program_and_needs_no_home),
        cmocka_unit_test(the_probe_comes_first_and_once),
        cmocka_unit_test(the_probe_can_be_kept_out_of_what_the_program_starts),
        cmocka_unit_test(a_program_with_address_sanitizer_runs_and_is_still_checked),
        cmocka_unit_test(a_relative_home_survives_a_change_of_directory),
        cmocka_unit_test(a_program_that_cannot_run_gives_a_shells_status),
        cmocka_unit_test(a_probe_path_that_ld_preload_cannot_carry_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
