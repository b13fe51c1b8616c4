// Programs whose heap the probe cannot see: every command must say why.
#include <signal.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/support/cli.h"

enum { CANNOT_EXECUTE = 126, NOT_FOUND = 127, NOBODY = 65534 };

static const char *home;
static struct child up;

static int start_up(LH_UNUSED void **state)
{
    up = cli_up(home = test_folder());
    return 0;
}

static int stop_up(LH_UNUSED void **state)
{
    return child_stop(&up, SIGTERM);
}

static const char *dumped(json_t *value)
{
    char *text = json_dumps(value, 0), *kept = test_text("%s", text);
    free(text);
    return kept;
}

static void check_explained(struct child *subject, const char *coverage, const char *words)
{
    const char *pid = test_text("%d", subject->pid);
    json_t *process = cli_await_process(home, subject->pid, "coverage", coverage);
    assert_contains(cli_text(process, "reason"), words);
    assert_contains(dumped(cli_at(cli_ask(home, WORDS("status")), "problems")), words);
    assert_contains(dumped(cli_at(cli_ask(home, WORDS("top", "--pid", pid)), "notes")), words);
    assert_contains(dumped(cli_at(cli_ask(home, WORDS("leaks", "--pid", pid)), "notes")), words);
    struct child snapshot = cli_run(home, WORDS("snapshot", "--pid", pid, "--json"));
    assert_contains(child_output(&snapshot), words);
    struct child ps = cli_run(home, WORDS("ps", "--pid", pid));
    assert_contains(child_output(&ps), test_text("%s [1]", coverage));
    assert_int_equal(child_wait(subject), 0);
}

static void check_warned_and_explained(const char *program, const char *argument, const char *words)
{
    struct child subject = cli_start(home, WORDS("exec", "--", program, argument));
    wait_until(strstr(child_errors(&subject), "cannot see the heap of"));
    check_explained(&subject, "none", words);
}

static void require_program(const char *const *argv)
{
    int status = child_run(argv, (struct child_options){0}).status;
    if (status == CANNOT_EXECUTE || status == NOT_FOUND) {
        print_message("%s does not run here\n", argv[0]);
        skip();
    }
    assert_int_equal(status, 0);
}

TEST(a_static_program)
{
    check_warned_and_explained(test_built("tests/static_subject"), "serve", "statically linked");
}

TEST(a_program_that_defines_malloc)
{
    check_warned_and_explained(test_built("tests/own_malloc_subject"), "serve", "its own malloc");
    struct child old =
        cli_run(home, WORDS("exec", "--", test_built("tests/own_malloc_old_hash_subject"), "keep"));
    assert_contains(child_errors(&old), "cannot see the heap of");
}

TEST(a_32_bit_program)
{
    const char *program = test_built("tests/narrow_subject");
    require_program(WORDS(program));
    check_warned_and_explained(program, NULL, "32-bit");
}

TEST(a_go_program)
{
    require_program(WORDS("shfmt"));
    check_warned_and_explained("shfmt", NULL, "Go program");
}

TEST(a_musl_program)
{
    const char *folder = test_folder(), *source = test_text("%s/waiter.c", folder);
    const char *program = test_text("%s/waiter", folder);
    // Its loader does load the probe, so it must also come through the hooks unharmed.
    const char *text =
        "#include <pthread.h>\n#include <stdio.h>\n#include <stdlib.h>\n"
        "void *work(void *old) { return realloc(old, 1 << 22); }\n"
        "int main(void) { pthread_t t; void *block = 0;\n"
        "  if (pthread_create(&t, 0, work, calloc(9, 9)) || pthread_join(t, &block))\n"
        "    return 2;\n"
        "  free(block); return !block || !aligned_alloc(64, 64) || getchar() > 0; }\n";
    assert_ok(lh_file_replace(source, lh_bytes_of_text(text), 0600));
    require_program(WORDS("musl-gcc", source, "-o", program));
    check_warned_and_explained(program, NULL, "musl");
}

TEST(a_set_uid_program)
{
    const char *program = test_text("%s/privileged", test_folder());
    require_program(WORDS("cp", test_built("tests/errand_subject"), program));
    struct statvfs mount;
    if (geteuid() != 0 || statvfs(program, &mount) || mount.f_flag & ST_NOSUID) {
        print_message("it needs root, and a folder that honours set-uid\n");
        skip();
    }
    assert_int_equal(chown(program, NOBODY, NOBODY), 0);
    assert_int_equal(chmod(program, S_ISUID | 0755), 0);
    check_warned_and_explained(program, "serve", "set-uid");
}

static struct child start_preloading(const char *libraries)
{
    return child_start(
        WORDS(test_built("tests/errand_subject"), "serve"),
        (struct child_options){.environment = WORDS(test_text("LEAKHOUND_HOME=%s", home),
                                                    test_text("LD_PRELOAD=%s", libraries))});
}

TEST(an_allocator_is_a_gap_only_ahead_of_the_probe)
{
    const char *probe = test_built("lib/libleakhound.so");
    struct child behind = start_preloading(test_text("%s:libjemalloc.so.2", probe));
    struct child ahead = start_preloading(test_text("libjemalloc.so.2 %s", probe));
    check_explained(&ahead, "none", "preloaded ahead of the probe");
    cli_await_process(home, behind.pid, "coverage", "full");
    assert_int_equal(child_wait(&behind), 0);
}

TEST(a_probe_that_the_loader_cannot_open)
{
    struct child subject = start_preloading(test_text("%s/libleakhound.so", test_folder()));
    check_explained(&subject, "none", "could not open the probe");
}

TEST(an_allocator_with_names_of_its_own)
{
    const char *program = test_built("tests/elusive_subject");
    struct child pooled = cli_start(home, WORDS("exec", "--", program, "pooled"));
    struct child mapped = cli_start(home, WORDS("exec", "--", program, "mapped"));
    check_explained(&pooled, "partial", "statically linked allocator");
    check_explained(&mapped, "partial", "statically linked allocator");
}

TEST(a_script_is_judged_by_its_interpreter)
{
    const char *script = test_text("%s/script", test_folder());
    const char *line = test_text("#! %s keep\n", test_built("tests/static_subject"));
    assert_ok(lh_file_replace(script, lh_bytes_of_text(line), 0700));
    struct child run = cli_run(home, WORDS("run", "--json", "--report", "/dev/stdout", script));
    assert_contains(child_errors(&run), "cannot see the heap of static_subject");
    assert_contains(cli_text(cli_parse(child_output(&run)), "notes.0"), "statically linked");
}

TEST(an_ordinary_program_gets_no_warning_and_its_empty_heap_a_reason)
{
    struct child subject = cli_start(home, WORDS("exec", "--sample-bytes", "1G", "--",
                                                 test_built("tests/errand_subject"), "serve"));
    assert_true(
        json_is_null(cli_at(cli_await_process(home, subject.pid, "coverage", "full"), "reason")));
    assert_string_equal(child_errors(&subject), "");
    json_t *top = cli_ask(home, WORDS("top", "--pid", test_text("%d", subject.pid)));
    assert_contains(cli_text(top, "notes.0"), "Sampling misses");
    assert_int_equal(child_wait(&subject), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_static_program),
        cmocka_unit_test(a_program_that_defines_malloc),
        cmocka_unit_test(a_32_bit_program),
        cmocka_unit_test(a_go_program),
        cmocka_unit_test(a_musl_program),
        cmocka_unit_test(a_set_uid_program),
        cmocka_unit_test(an_allocator_is_a_gap_only_ahead_of_the_probe),
        cmocka_unit_test(a_probe_that_the_loader_cannot_open),
        cmocka_unit_test(an_allocator_with_names_of_its_own),
        cmocka_unit_test(a_script_is_judged_by_its_interpreter),
        cmocka_unit_test(an_ordinary_program_gets_no_warning_and_its_empty_heap_a_reason),
    };
    return cmocka_run_group_tests(tests, start_up, stop_up);
}
