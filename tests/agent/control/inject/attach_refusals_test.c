// Processes that are hard to attach to, and those that are refused with the cause and left whole.
#include <dlfcn.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/control/inject/refusal.h"
#include "base/file.h"
#include "tests/agent/control/inject/attaching.h"

#define ALLOWING_FILTERS WORDS("--allow-seccomp-filter")

static void skip_unless(bool condition, const char *need)
{
    if (!condition) {
        print_message("skipped: it needs %s\n", need);
        skip();
    }
}

static void need_no_filter(void)
{
    skip_unless(strstr(proc_text(getpid(), "status"), "Seccomp:\t0"), "to run under no seccomp");
}

static char *copy_to(const char *folder, const char *path)
{
    assert_int_equal(child_run(WORDS("cp", path, folder), (struct child_options){0}).status, 0);
    assert_int_equal(chmod(folder, 0755), 0);
    return test_text("%s%s", folder, strrchr(path, '/'));
}

static void assert_refused_and_whole(struct watched *subject, const char *const *options,
                                     const char *cause)
{
    assert_refused(subject, options, cause);
    step(subject, "keep 10 10");
    assert_false(has_offer(subject));
    finish(subject);
}

static void assert_works(struct watched *subject)
{
    step(subject, "keep 10 24");
    assert_holds(subject->ledger, "keep", 10, 24);
    finish_attached(subject);
}

TEST(strict_seccomp_in_any_thread_is_refused)
{
    need_no_filter();
    struct watched subject = start_unprobed("confined_subject", NULL, "confine_a_thread");
    assert_refused_and_whole(&subject, ALLOWING_FILTERS, "strict seccomp");
}

TEST(a_seccomp_filter_is_refused_unless_allowed)
{
    need_no_filter();
    struct watched subject =
        start_unprobed("confined_subject", NULL, test_text("fail_call %d", SYS_acct));
    assert_refused(&subject, NULL, "seccomp filter");
    attach_to(&subject, ALLOWING_FILTERS);
    assert_works(&subject);
}

TEST(a_filter_that_fails_a_needed_call_ends_in_a_clean_refusal)
{
    struct watched subject =
        start_unprobed("confined_subject", NULL, test_text("fail_call %d", SYS_memfd_create));
    assert_refused_and_whole(&subject, ALLOWING_FILTERS, "cannot make the probe's ledger");
    subject = start_unprobed("confined_subject", NULL,
                             test_text("fail_call %d %d", SYS_mprotect, PROT_READ | PROT_WRITE));
    assert_refused_and_whole(&subject, ALLOWING_FILTERS, "tables writable");
    subject = start_unprobed("confined_subject", NULL, test_text("fail_call %d", SYS_mmap));
    assert_refused_and_whole(&subject, ALLOWING_FILTERS, "cannot map a stack");
}

TEST(a_traced_process_is_refused)
{
    struct watched subject = start_unprobed("confined_subject", NULL, "keep");
    skip_unless(ptrace(PTRACE_SEIZE, subject.child.pid, NULL, NULL) == 0, "ptrace");
    assert_refused_and_whole(&subject, NULL, test_text("already traced, by process %d", getpid()));
}

TEST(other_kinds_of_program_are_refused_by_name)
{
    static const char *const kinds[][2] = {{"static", "statically linked"},
                                           {"musl", "musl"},
                                           {"other", "another C library"},
                                           {"old", "older than 2.28"},
                                           {"go", "Go program"},
                                           {"own_malloc", "allocator is linked into the program"}};
    for (size_t i = 0; i < LH_COUNT(kinds); i++) {
        struct watched subject =
            start_unprobed(test_text("confined_%s_subject", kinds[i][0]), NULL, "keep");
        assert_refused(&subject, NULL, kinds[i][1]);
        assert_int_equal(child_stop(&subject.child, SIGTERM), 128 + SIGTERM);
    }
}

TEST(a_process_under_a_sanitizer_is_refused)
{
    const char *preload = test_text("LD_PRELOAD=%s", test_built("tests/libattach_sanitizer.so"));
    struct watched subject = start_unprobed("confined_subject", WORDS(preload), "keep");
    assert_refused_and_whole(&subject, NULL, "under a sanitizer");
}

TEST(a_32_bit_program_is_refused)
{
    struct watched subject = watch_unprobed(WORDS(test_built("tests/confined_32_bit_subject")),
                                            (struct child_options){0});
    wait_until(*child_output(&subject.child) || child_has_ended(&subject.child));
    skip_unless(!subject.child.has_ended, "a kernel that runs 32-bit programs");
    assert_refused(&subject, NULL, "32-bit");
    assert_int_equal(child_stop(&subject.child, SIGTERM), 128 + SIGTERM);
}

TEST(no_room_in_static_tls_is_a_clean_refusal)
{
    const char *plugin = test_text("PLUGIN=%s", test_built("tests/libattach_tls_plugin.so"));
    struct watched subject =
        start_unprobed("confined_subject", WORDS(plugin, test_text("FOLDER=%s", test_folder())),
                       "use_up_static_tls");
    assert_refused_and_whole(&subject, NULL, "no static TLS room");
}

TEST(an_attach_that_lacked_descriptors_can_be_repeated)
{
    struct watched subject = start_unprobed("confined_subject", NULL, "limit_descriptors 3");
    assert_refused(&subject, NULL, "Too many open files");
    step(&subject, "limit_descriptors 15");
    assert_refused(&subject, NULL, "no descriptor to spare");
    step(&subject, "limit_descriptors 256");
    attach_to(&subject, NULL);
    assert_works(&subject);
}

TEST(a_process_is_never_given_a_second_probe)
{
    struct watched subject = start_unprobed("confined_subject", NULL, "keep");
    attach_to(&subject, NULL);
    assert_refused(&subject, NULL, "already has the probe");
    assert_works(&subject);
    subject = watch("confined_subject", WORDS(EXACT));
    assert_refused(&subject, NULL, "already has the probe");
    assert_works(&subject);
}

TEST(a_missing_process_or_a_wrong_file_is_named)
{
    struct watched subject = start_unprobed("confined_subject", NULL, "keep");
    assert_refused(&subject, WORDS("--pid", "2147483647"), "no such process");
    assert_refused(&subject, WORDS("--probe", "/no/such/probe"), "/no/such/probe");
    assert_refused(&subject, WORDS("--probe", test_built("tests/libattach_plugin.so")),
                   "not this release's probe");
    assert_refused_and_whole(&subject, WORDS("--probe", test_built("CMakeCache.txt")),
                             "invalid ELF header");
}

TEST(a_denial_names_its_likeliest_cause)
{
    assert_fails(refusal_of_kernel((struct rights){3, true, true}), LH_DENIED, "Yama forbids");
    assert_fails(refusal_of_kernel((struct rights){1, false, true}), LH_DENIED, "scope is 1");
    assert_fails(refusal_of_kernel((struct rights){1, false, false}), LH_DENIED, "another user's");
    assert_fails(refusal_of_kernel((struct rights){2, true, false}), LH_DENIED, "security module");
    assert_fails(refusal_of_kernel((struct rights){0, false, true}), LH_DENIED, "not dumpable");
}

TEST(an_injector_without_rights_is_told_so)
{
    struct watched subject = start_unprobed("confined_subject", NULL, "forbid_dumps");
    const char *folder = test_folder();
    struct child injector =
        child_run(WORDS(copy_to(folder, test_built("libexec/leakhound/leakhound-attach")), "--pid",
                        test_text("%d", subject.child.pid), "--allow-seccomp-filter", "--probe",
                        copy_to(folder, test_built("lib/libleakhound.so"))),
                  (struct child_options){.as_nobody = true});
    skip_unless(injector.status != 127, "libraries that any user can load");
    assert_contains(child_errors(&injector), "root or CAP_SYS_PTRACE");
    assert_int_equal(injector.status, 1);
    finish(&subject);
}

static void need_root(void)
{
    skip_unless(geteuid() == 0 && refusal_read_rights(0).has_ptrace_capability,
                "root with CAP_SYS_PTRACE");
}

TEST(another_user_who_cannot_read_the_probe_gets_it_by_memfd)
{
    need_root();
    const char *hidden = test_folder(), *probe = copy_to(hidden, test_built("lib/libleakhound.so"));
    assert_int_equal(chmod(hidden, 0700), 0);
    struct watched subject =
        watch_unprobed(WORDS(copy_to(test_folder(), test_built("tests/confined_subject"))),
                       (struct child_options){.as_nobody = true});
    step(&subject, "forbid_dumps");
    attach_to(&subject, WORDS("--probe", probe));
    assert_contains(proc_text(subject.child.pid, "maps"), "/memfd:libleakhound.so");
    assert_works(&subject);
}

#define UNSHARE "unshare", "--mount", "--pid", "--kill-child"

TEST(a_process_in_other_namespaces_needs_only_its_own_proc)
{
    need_root();
    skip_unless(
        child_run(WORDS(UNSHARE, "--mount-proc", "true"), (struct child_options){0}).status == 0,
        "namespaces");
    for (int has_proc = 0; has_proc <= 1; has_proc++) {
        const char *root = test_folder();
        assert_int_equal(chmod(root, 0755), 0);
        struct watched subject = watch_unprobed(
            WORDS(UNSHARE, test_built("tests/confined_subject")),
            (struct child_options){.environment = WORDS(test_text("FOLDER=%s", root))});
        step(&subject, test_text("enter_empty_root %d 65534", has_proc));
        pid_t outer = subject.child.pid;
        char *inner = proc_text(outer, test_text("task/%d/children", outer));
        const char *const *options = WORDS("--pid", strsep(&inner, " "));
        if (!has_proc) {
            assert_refused_and_whole(&subject, options, "neither the probe's file nor /proc");
            continue;
        }
        attach_to(&subject, options);
        assert_int_equal(ledger_identity(subject.ledger)->pid, 1);
        assert_works(&subject);
    }
}

TEST(a_replaced_libc_does_not_matter)
{
    Dl_info libc;
    assert_true(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &libc));
    const char *folder = test_folder(), *copy = copy_to(folder, libc.dli_fname);
    struct watched subject =
        start_unprobed("confined_subject", WORDS(test_text("LD_LIBRARY_PATH=%s", folder)), "keep");
    assert_ok(lh_file_replace(copy, lh_bytes_of_text("a later release"), 0755));
    assert_contains(proc_text(subject.child.pid, "maps"), "libc.so.6 (deleted)");
    attach_to(&subject, NULL);
    assert_works(&subject);
}

TEST(a_program_that_was_started_through_its_loader_is_attached)
{
    struct watched subject =
        watch_unprobed(WORDS("/lib64/ld-linux-x86-64.so.2", test_built("tests/confined_subject")),
                       (struct child_options){0});
    step(&subject, "keep");
    attach_to(&subject, NULL);
    step(&subject, "keep 10 24");
    assert_int_equal(snapshot_of(subject.ledger).rows[0].live_bytes, 240);
    finish_attached(&subject);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(strict_seccomp_in_any_thread_is_refused),
        cmocka_unit_test(a_seccomp_filter_is_refused_unless_allowed),
        cmocka_unit_test(a_filter_that_fails_a_needed_call_ends_in_a_clean_refusal),
        cmocka_unit_test(a_traced_process_is_refused),
        cmocka_unit_test(other_kinds_of_program_are_refused_by_name),
        cmocka_unit_test(a_process_under_a_sanitizer_is_refused),
        cmocka_unit_test(a_32_bit_program_is_refused),
        cmocka_unit_test(no_room_in_static_tls_is_a_clean_refusal),
        cmocka_unit_test(an_attach_that_lacked_descriptors_can_be_repeated),
        cmocka_unit_test(a_process_is_never_given_a_second_probe),
        cmocka_unit_test(a_missing_process_or_a_wrong_file_is_named),
        cmocka_unit_test(a_denial_names_its_likeliest_cause),
        cmocka_unit_test(an_injector_without_rights_is_told_so),
        cmocka_unit_test(another_user_who_cannot_read_the_probe_gets_it_by_memfd),
        cmocka_unit_test(a_process_in_other_namespaces_needs_only_its_own_proc),
        cmocka_unit_test(a_replaced_libc_does_not_matter),
        cmocka_unit_test(a_program_that_was_started_through_its_loader_is_attached),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
