// The probe on older releases of glibc, which ./dev puts in build/glibc, and where it cannot work.
#include <elf.h>
#include <unistd.h>

#include "base/file.h"
#include "base/vector.h"
#include "tests/agent/probe/watched.h"

/// Builds floor_subject.c by this command.
static const char *build_subject(const char *const *command)
{
    const char *program = test_text("%s/subject", test_folder());
    const char *const *rest =
        WORDS("-O1", "-std=gnu11", "-D_GNU_SOURCE", "-pthread", "-I", SOURCE_FOLDER, "-o", program,
              test_text("%s/tests/agent/probe/floor_subject.c", SOURCE_FOLDER));
    LH_VECTOR(const char *) argv = {0};
    while (*command)
        assert_true(LH_PUSH(test_arena(), &argv, *command++));
    do
        assert_true(LH_PUSH(test_arena(), &argv, *rest));
    while (*rest++);
    struct child compiler = child_run(argv.items, (struct child_options){0});
    if (compiler.status)
        fail_msg("%s", child_errors(&compiler));
    return program;
}

static const char *build_for_glibc(const char *release)
{
    const char *root =
        test_text("%s/build/glibc/%s/x86_64-conda-linux-gnu/sysroot", SOURCE_FOLDER, release);
    if (access(root, F_OK)) {
        print_message("skipped: './dev install' gets glibc %s where there is micromamba\n",
                      release);
        assert_null(getenv("CI"));
        skip();
    }
    return build_subject(
        WORDS("cc", "--sysroot", root, "-B", test_text("%s/usr/lib64", root), "-L",
              test_text("%s/usr/lib64", root), "-L", test_text("%s/lib64", root),
              test_text("-Wl,--dynamic-linker=%s/lib64/ld-linux-x86-64.so.2,-rpath=%s/lib64", root,
                        root)));
}

static struct watched run_to_end(const char *program)
{
    struct watched subject =
        watch_start(WORDS(program), (struct child_options){.environment = WORDS(EXACT)});
    assert_int_equal(child_wait(&subject.child), 0);
    assert_string_equal(child_output(&subject.child), "whole\n");
    return subject;
}

static void check_sampled(const char *program)
{
    struct watched subject = run_to_end(program);
    struct ledger_reader *parent = take_ledger(&subject);
    assert_holds(parent, "keep", 20, 100);
    assert_holds(parent, "map", 1, LH_MIB);
    struct totals in_thread = allocated_under(parent, "in_thread");
    assert_int_equal(in_thread.count, 10);
    assert_false(stack_of(parent, in_thread.row).truncated);
    assert_false(stack_of(parent, allocated_in(parent, "map").row).truncated);
    assert_holds(take_ledger(&subject), "keep", 30, 100);
    finish(&subject);
}

static void check_left_alone(const char *program)
{
    struct watched subject = run_to_end(program);
    assert_false(has_offer(&subject));
    finish(&subject);
}

TEST(it_samples_on_glibc_2_28)
{
    check_sampled(build_for_glibc("2.28"));
}

TEST(it_samples_on_glibc_2_17)
{
    check_sampled(build_for_glibc("2.17"));
}

TEST(on_glibc_2_12_it_only_passes_calls_on)
{
    check_left_alone(build_for_glibc("2.12"));
}

TEST(so_it_does_on_musl)
{
    check_left_alone(build_subject(WORDS("musl-gcc")));
}

TEST(a_static_program_runs_without_it)
{
    check_left_alone(build_subject(WORDS("cc", "-static")));
}

TEST(a_probe_for_another_processor_costs_only_a_line_from_the_loader)
{
    struct lh_bytes probe;
    assert_ok(lh_file_read(test_arena(), test_built("lib/libleakhound.so"), LH_GIB, &probe));
    ((Elf64_Ehdr *)probe.data)->e_machine = EM_AARCH64;
    const char *path = test_text("%s/libleakhound.so", test_folder());
    assert_ok(lh_file_replace(path, probe, 0755));
    struct child subject =
        child_run(WORDS(build_subject(WORDS("cc"))),
                  (struct child_options){.environment = WORDS(test_text("LD_PRELOAD=%s", path))});
    assert_contains(child_errors(&subject), "ignored");
    assert_string_equal(child_output(&subject), "whole\n");
    assert_int_equal(subject.status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_samples_on_glibc_2_28),
        cmocka_unit_test(it_samples_on_glibc_2_17),
        cmocka_unit_test(on_glibc_2_12_it_only_passes_calls_on),
        cmocka_unit_test(so_it_does_on_musl),
        cmocka_unit_test(a_static_program_runs_without_it),
        cmocka_unit_test(a_probe_for_another_processor_costs_only_a_line_from_the_loader),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
