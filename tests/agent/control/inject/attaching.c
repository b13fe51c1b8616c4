#include "tests/agent/control/inject/attaching.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/file.h"
#include "base/vector.h"

struct watched start_unprobed(const char *subject, const char *const *environment,
                              const char *first_step)
{
    struct watched watched = watch_unprobed(WORDS(test_built(test_text("tests/%s", subject))),
                                            (struct child_options){.environment = environment});
    step(&watched, first_step);
    return watched;
}

const char *preload_test_allocator(void)
{
    return test_text("LD_PRELOAD=%s", test_built("tests/libattach_allocator.so"));
}

static void skip_on_arm64(void)
{
#if defined(__x86_64__)
    if (!emulator_is_in_use())
        return;
#endif
    print_message("skipped: attaching has not been ported to arm64\n");
    skip();
}

struct child start_injector(const struct watched *subject, const char *const *options)
{
    skip_on_arm64();
    LH_VECTOR(const char *) argv = {0};
    const char *const *usual =
        WORDS(test_built("libexec/leakhound/leakhound-attach"), "--pid",
              test_text("%d", subject->child.pid), "--probe", test_built("lib/libleakhound.so"),
              "--addressee", test_text("%016" PRIx64, subject->addressee), "--sample-bytes", "1",
              "--timeout", "30s");
    while (*usual)
        assert_true(LH_PUSH(test_arena(), &argv, *usual++));
    // The tests themselves may run in a container.
    if (!strstr(proc_text(getpid(), "status"), "Seccomp:\t0"))
        assert_true(LH_PUSH(test_arena(), &argv, "--allow-seccomp-filter"));
    while (options && *options)
        assert_true(LH_PUSH(test_arena(), &argv, *options++));
    assert_true(LH_PUSH(test_arena(), &argv, NULL));
    return child_start(argv.items, (struct child_options){0});
}

int wait_for_injector(struct child *injector)
{
    int status = child_wait(injector);
    if (strstr(child_errors(injector), "Yama")) {
        print_message("skipped: %s", child_errors(injector));
        skip();
    }
    return status;
}

void attach_to(struct watched *subject, const char *const *options)
{
    struct child injector = start_injector(subject, options);
    int status = wait_for_injector(&injector);
    assert_string_equal(child_errors(&injector), "");
    assert_int_equal(status, 0);
    assert_true(has_offer(subject));
    take_ledger(subject);
}

void assert_refused(struct watched *subject, const char *const *options, const char *cause)
{
    struct child injector = start_injector(subject, options);
    int status = wait_for_injector(&injector);
    const char *errors = child_errors(&injector);
    assert_contains(errors, cause);
    assert_ptr_equal(strchr(errors, '\n'), errors + strlen(errors) - 1);
    assert_int_equal(status, 1);
    assert_false(has_offer(subject));
}

char *proc_text(pid_t pid, const char *name)
{
    struct lh_bytes bytes;
    assert_ok(lh_file_read(test_arena(), test_text("/proc/%d/%s", pid, name), LH_MIB, &bytes));
    return (char *)bytes.data;
}

void finish_attached(struct watched *subject)
{
    finish(subject);
    ledger_reader_destroy(subject->ledger);
}
