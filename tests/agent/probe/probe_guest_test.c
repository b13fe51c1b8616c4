// The probe as a guest: it starts safely whenever it is first called, and its host cannot tell that
// it is there.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/probe/rendezvous.h"
#include "base/file.h"
#include "tests/agent/probe/watched.h"

enum { NO_GROUP = 65534 };

static char *output_of(const char *const *argv)
{
    struct child child = child_run(argv, (struct child_options){0});
    assert_int_equal(child.status, 0);
    return child_output(&child);
}

TEST(it_imports_nothing_that_allocates_prints_or_claims_a_signal)
{
    static const char *const forbidden[] = {
        " dlsym@", "atexit@", "__tls_get_addr", "printf",   " fputs@",    " fwrite@", " puts@",
        " fopen",  " syslog", " sigaction@",    " signal@", " localtime", " strerror"};
    const char *imports =
        output_of(WORDS("nm", "-D", "--undefined-only", test_built("lib/libleakhound.so")));
    assert_contains(imports, " pthread_self@");
    for (size_t i = 0; i < LH_COUNT(forbidden); i++)
        assert_lacks(imports, forbidden[i]);
}

TEST(calls_before_its_constructor_and_a_shim_that_uses_dlsym_are_served)
{
    const char *shim = test_text("LD_PRELOAD=%s", test_built("tests/libearly_library.so"));
    struct watched subject = watch("guest_subject", WORDS(EXACT, shim));
    step(&subject, "free_earliest_block");
    step(&subject, "branch 3 8");
    assert_holds(subject.ledger, "before_the_probe", 1, 72);
    assert_holds(subject.ledger, "before_libraries", 0, 0);
    assert_holds(subject.ledger, "branch", 8, 8);
    finish(&subject);
}

TEST(a_thread_is_recorded_up_to_the_last_of_its_destructors)
{
    struct watched subject = watch("guest_subject", WORDS(EXACT));
    step(&subject, "allocate_as_threads_end 50");
    assert_holds(subject.ledger, "on_thread_exit", 50 * 4, 72);
    finish(&subject);
}

TEST(failing_system_calls_leave_errno_and_stdio_alone)
{
    struct watched subject = watch("guest_subject", WORDS(EXACT));
    step(&subject, "forbid_files_to_grow 20000");
    step(&subject, "allocate_while_stdio_is_locked 10");
    assert_true(status_of(subject.ledger).lost_samples > 0);
    step(&subject, "close_all");
    step(&subject, "allocate_while_stdio_is_locked 12");
    finish(&subject);
}

static char *threads_and_signals_of(struct watched *subject)
{
    step(subject, "branch 10 8");
    char *lines = output_of(WORDS("grep", "-E", "^(Threads|SigBlk|SigIgn|SigCgt):",
                                  test_text("/proc/%d/status", subject->child.pid)));
    finish(subject);
    return lines;
}

TEST(it_starts_no_thread_and_touches_no_signal)
{
    emulator_cannot("hide its own thread and signal handlers");
    struct watched probed = watch("guest_subject", WORDS(EXACT));
    const char *seen = threads_and_signals_of(&probed);
    struct watched bare = {
        .child = child_start(WORDS(test_built("tests/guest_subject")), (struct child_options){0}),
        .listener = -1};
    assert_contains(seen, "Threads:\t1\n");
    assert_string_equal(seen, threads_and_signals_of(&bare));
}

static char *shell_prints(const char *script, const char *const *environment)
{
    struct watched shell = watch_command(WORDS("sh", "-c", script),
                                         (struct child_options){.environment = environment});
    finish(&shell);
    return child_output(&shell.child);
}

TEST(its_descriptor_does_not_outlive_an_exec)
{
    const char *listing = shell_prints("LD_PRELOAD= exec ls -l /proc/self/fd", NULL);
    assert_contains(listing, "stdout");
    assert_lacks(listing, RENDEZVOUS_LEDGER_NAME);
}

TEST(it_follows_an_exec_unless_told_not_to_and_leaves_other_libraries_preloaded)
{
    const char *script = "echo \"[$LD_PRELOAD]\"; cat /proc/self/maps";
    assert_contains(shell_prints(script, WORDS("LEAKHOUND_FOLLOW_EXEC")), RENDEZVOUS_LEDGER_NAME);
    assert_contains(shell_prints(script, WORDS("LEAKHOUND_FOLLOW_EXEC=1")), RENDEZVOUS_LEDGER_NAME);
    const char *alone = shell_prints(script, WORDS("LEAKHOUND_FOLLOW_EXEC=0"));
    assert_contains(alone, "[]\n");
    assert_lacks(alone, "libleakhound.so");
    const char *among_others = shell_prints(
        script, WORDS("LEAKHOUND_FOLLOW_EXEC=0", "LD_PRELOAD=libm.so.6:libjemalloc.so.2"));
    assert_contains(among_others, "[libm.so.6:libjemalloc.so.2]\n");
    assert_lacks(among_others, "libleakhound.so");
}

TEST(an_agent_that_takes_no_offers_holds_no_process_up)
{
    // Far more than the listener's backlog.
    assert_string_equal(shell_prints("for i in $(seq 60); do env true; done; echo done", NULL),
                        "done\n");
}

TEST(every_page_of_the_ledger_is_reserved_before_it_is_written)
{
    struct watched subject = watch("guest_subject", WORDS(EXACT));
    step(&subject, "branch 11 8");
    struct stat status;
    assert_int_equal(fstat(subject.ledger_fd, &status), 0);
    assert_true(status.st_size > 256 << 10);
    assert_true(status.st_blocks * 512 >= status.st_size);
    finish(&subject);
}

static const struct lh_module *identify_nothing(LH_UNUSED void *context, LH_UNUSED const char *path,
                                                LH_UNUSED struct lh_bytes build_id)
{
    return NULL;
}

static struct ledger_reader *ledger_through_proc(pid_t pid)
{
    char *path = output_of(WORDS("find", test_text("/proc/%d/fd", pid), "-lname",
                                 test_text("*%s*", RENDEZVOUS_LEDGER_NAME), "-printf", "%p"));
    struct ledger_reader *ledger;
    assert_ok(
        ledger_reader_create(open(path, O_RDWR | O_CLOEXEC), identify_nothing, NULL, &ledger));
    return ledger;
}

TEST(a_set_id_program_ignores_the_environment)
{
    emulator_cannot("run a program as set-id");
    // It would address the node's own agent, so it gets a network namespace to itself.
    if (geteuid() != 0 ||
        child_run(WORDS("unshare", "--net", "true"), (struct child_options){0}).status) {
        print_message("this needs root, and the right to make a network namespace\n");
        skip();
    }
    char *program = test_text("%s/privileged", test_folder());
    output_of(WORDS("cp", test_built("tests/linked_guest_subject"), program));
    assert_int_equal(chown(program, 0, NO_GROUP), 0);
    assert_int_equal(chmod(program, S_ISGID | 0755), 0);
    struct child_options options = {
        .environment = WORDS(EXACT, "LEAKHOUND_SERVICE=steered", "LEAKHOUND_AGENT=/steered")};
    struct watched subject = {.child = child_start(WORDS("unshare", "--net", program), options)};
    step(&subject, "say_if_privileged");
    if (!*child_errors(&subject.child)) {
        child_wait(&subject.child);
        print_message("set-id bits have no effect here\n");
        skip();
    }
    struct ledger_reader *ledger = ledger_through_proc(subject.child.pid);
    assert_string_equal(ledger_identity(ledger)->service, "");
    assert_int_equal(ledger_identity(ledger)->addressee, rendezvous_addressee(0, ""));
    assert_int_equal(status_of(ledger).sample_bytes, 512 * LH_KIB);
    assert_int_equal(child_wait(&subject.child), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_imports_nothing_that_allocates_prints_or_claims_a_signal),
        cmocka_unit_test(calls_before_its_constructor_and_a_shim_that_uses_dlsym_are_served),
        cmocka_unit_test(a_thread_is_recorded_up_to_the_last_of_its_destructors),
        cmocka_unit_test(failing_system_calls_leave_errno_and_stdio_alone),
        cmocka_unit_test(it_starts_no_thread_and_touches_no_signal),
        cmocka_unit_test(its_descriptor_does_not_outlive_an_exec),
        cmocka_unit_test(
            it_follows_an_exec_unless_told_not_to_and_leaves_other_libraries_preloaded),
        cmocka_unit_test(an_agent_that_takes_no_offers_holds_no_process_up),
        cmocka_unit_test(every_page_of_the_ledger_is_reserved_before_it_is_written),
        cmocka_unit_test(a_set_id_program_ignores_the_environment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
