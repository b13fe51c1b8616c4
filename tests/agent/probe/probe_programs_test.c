// Real programs give the same output and exit status with no probe, sampled and exact.
#include <unistd.h>

#include "base/text.h"
#include "tests/agent/probe/watched.h"

enum { CHOSEN_STATUS = 3 }; // each script ends with it

struct program {
    const char *interpreter, *script;
    const char *command; // that of a process which must have been recorded
};

/// The sampled mean is small, so that the shortest of these programs is sure to be sampled.
static const char *const modes[] = {"LEAKHOUND_SAMPLE_BYTES=32K", EXACT};

/// Takes offers as they come, since a program may make more than a listener queues.
static bool has_ended_noting_ledgers(struct watched *run, const char *command, struct watched *kept,
                                     size_t *kept_count, size_t most)
{
    bool has_ended = child_has_ended(&run->child);
    while (has_offer(run)) {
        struct ledger_reader *ledger = take_ledger(run);
        if (lh_text_equal(ledger_identity(ledger)->command, command) && *kept_count < most)
            kept[(*kept_count)++] = *run;
        else
            ledger_reader_destroy(ledger);
    }
    return has_ended;
}

static void wait_and_expect_samples(struct watched *run, const char *command)
{
    struct watched kept[32];
    size_t kept_count = 0, recorded_count = 0;
    wait_until(has_ended_noting_ledgers(run, command, kept, &kept_count, LH_COUNT(kept)));
    for (size_t i = 0; i < kept_count; i++) {
        recorded_count += has_recorded(&kept[i]);
        assert_int_equal(status_of(kept[i].ledger).lost_samples, 0);
        ledger_reader_destroy(kept[i].ledger);
    }
    close(run->listener);
    if (!recorded_count)
        fail_msg("nothing was recorded of %s: %s", command, child_errors(&run->child));
}

static void compare_modes(struct program program)
{
    const char *script = test_text("%s/%s", SCRIPT_FOLDER, program.script);
    struct child bare =
        child_run(WORDS(program.interpreter, script, test_folder()), (struct child_options){0});
    if (bare.status != CHOSEN_STATUS)
        fail_msg("with no probe it ended with %d: %s", bare.status, child_errors(&bare));
    assert_string_not_equal(child_output(&bare), "");
    for (size_t i = 0; i < LH_COUNT(modes); i++) {
        struct watched run = watch_start(WORDS(program.interpreter, script, test_folder()),
                                         (struct child_options){.environment = WORDS(modes[i])});
        wait_and_expect_samples(&run, program.command);
        assert_string_equal(child_errors(&run.child), child_errors(&bare));
        assert_string_equal(child_output(&run.child), child_output(&bare));
        assert_int_equal(child_wait(&run.child), CHOSEN_STATUS);
    }
}

TEST(python_is_unchanged)
{
    compare_modes((struct program){"python3", "mixed.py", "python3"});
}

TEST(perl_is_unchanged)
{
    compare_modes((struct program){"perl", "mixed.pl", "perl"});
}

TEST(git_is_unchanged)
{
    compare_modes((struct program){"sh", "git.sh", "git"});
}

TEST(gcc_is_unchanged)
{
    compare_modes((struct program){"sh", "gcc.sh", "cc1"});
}

TEST(nginx_is_unchanged)
{
    compare_modes((struct program){"python3", "nginx.py", "nginx"});
}

TEST(a_jvm_is_unchanged)
{
    compare_modes((struct program){"java", "Main.java", "java"});
}

TEST(node_is_unchanged)
{
    compare_modes((struct program){"node", "mixed.cjs", "node"});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(python_is_unchanged), cmocka_unit_test(perl_is_unchanged),
        cmocka_unit_test(git_is_unchanged),    cmocka_unit_test(gcc_is_unchanged),
        cmocka_unit_test(nginx_is_unchanged),  cmocka_unit_test(a_jvm_is_unchanged),
        cmocka_unit_test(node_is_unchanged),
    };
    // The distribution's own builds come first: others may be launcher scripts.
    setenv("PATH", test_text("/usr/bin:/usr/sbin:%s", getenv("PATH") ? getenv("PATH") : ""), true);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
