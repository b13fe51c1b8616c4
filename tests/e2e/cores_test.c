// Cores that gdb and the kernel wrote, read by the CLI with no server.
#include <glob.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "tests/support/cli.h"

enum { CRATES_BYTES = 100 * 1000 };

static const char no_home[] = "/dev/null/home";

static void run_tool(const char *const *argv)
{
    struct child tool = child_run(argv, (struct child_options){0});
    if (tool.status)
        fail_msg("%s: %s", argv[0], child_errors(&tool));
}

static char *order(struct child *subject, const char *byte)
{
    size_t said = strlen(child_output(subject));
    child_write(subject, byte);
    wait_until(strchr(child_output(subject) + said, '\n'));
    return child_output(subject) + said;
}

static struct child start_crates(const char *const *argv)
{
    const char *const *environment = WORDS(test_text("LEAKHOUND_AGENT=%s", test_folder()));
    struct child subject = child_start(argv, (struct child_options){.environment = environment});
    order(&subject, "k");
    return subject;
}

static struct child start_probed(const char *program)
{
    return start_crates(WORDS(test_built("bin/leakhound"), "exec", "--exact", "--service", "depot",
                              "--version", "3", "--", program));
}

static char *gcore(pid_t pid)
{
    char *path = test_text("%s/core", test_folder());
    run_tool(WORDS("gdb", "-nx", "-batch", "--readnever", "-iex", "set debuginfod enabled off",
                   "-p", test_text("%d", pid), "-ex", test_text("gcore %s", path)));
    return path;
}

static int64_t number_at(json_t *value, const char *path)
{
    assert_true(json_is_integer(cli_at(value, path)));
    return json_integer_value(cli_at(value, path));
}

static int64_t bytes_in(const char *function, const char *const *words)
{
    return cli_total(cli_at(cli_ask(no_home, words), "stacks"), function, "live_bytes");
}

/// Where lines break depends on the length of the paths in them.
static char *unwrapped(char *text)
{
    for (char *at = text; (at = strchr(at, '\n'));)
        *at = ' ';
    return text;
}

static void assert_refused(const char *const *words, const char *reason)
{
    struct child cli = cli_run(no_home, words);
    assert_int_equal(cli.status, 1);
    assert_contains(unwrapped(child_errors(&cli)), reason);
}

static char *text_of(const char *const *words)
{
    struct child cli = cli_run(no_home, words);
    assert_int_equal(cli.status, 0);
    return unwrapped(test_text("%s%s", child_output(&cli), child_errors(&cli)));
}

static off_t size_of(const char *path)
{
    struct stat file;
    assert_int_equal(stat(path, &file), 0);
    return file.st_size;
}

TEST(cores_from_gdb_serve_as_snapshots)
{
    char *program = test_built("tests/crate_subject");
    struct child subject = start_probed(program);
    char *first = gcore(subject.pid);
    order(&subject, "k");
    order(&subject, "k");
    char *second = gcore(subject.pid);
    char *of_child = gcore((pid_t)strtol(order(&subject, "f"), NULL, 10));
    assert_int_equal(child_wait(&subject), 0);

    json_t *top = cli_ask(no_home, WORDS("top", first));
    assert_int_equal(number_at(top, "stacks.0.live_bytes"), CRATES_BYTES);
    assert_string_equal(cli_text(top, "stacks.0.frames.0.function"), "make_crate");
    assert_true(json_is_true(cli_at(top, "stacks.0.frames.0.inlined")));
    assert_string_equal(cli_text(top, "stacks.0.frames.1.module"), "crate_subject");
    assert_contains(cli_text(top, "stacks.0.frames.1.file"), "crate_subject.c");
    assert_int_equal(bytes_in("keep_crates", WORDS("top", second, first)), 3 * CRATES_BYTES);
    json_t *diff = cli_ask(no_home, WORDS("diff", first, second));
    assert_int_equal(number_at(diff, "stacks.0.delta_bytes"), 2 * CRATES_BYTES);
    assert_true(json_is_array(cli_at(cli_ask(no_home, WORDS("leaks", first, second)), "findings")));

    json_t *status = cli_ask(no_home, WORDS("status", first));
    assert_int_equal(number_at(status, "pid"), subject.pid);
    assert_string_equal(lh_base_name(cli_text(status, "program")), lh_base_name(program));
    assert_int_equal(json_array_size(cli_at(status, "threads")), 2);
    assert_true(json_is_null(cli_at(status, "signal")));
    assert_true(json_is_false(cli_at(status, "cut")));
    assert_string_equal(cli_text(status, "mode"), "exact");
    assert_int_equal(number_at(status, "live_bytes"), number_at(top, "live_bytes"));
    assert_contains(text_of(WORDS("status", first)), "depot, version 3");

    assert_lacks(text_of(WORDS("top", first)), "touch -d");
    run_tool(WORDS("touch", "-d", "3 days", first));
    assert_contains(text_of(WORDS("top", first)), "3 days after its newest block");
    run_tool(WORDS("touch", "-d", "yesterday", first));
    assert_contains(text_of(WORDS("top", first)), "before the probe started");

    assert_refused(WORDS("top", of_child), test_text("still that of process %d", subject.pid));
    assert_int_equal(truncate(first, size_of(first) / 2), 0);
    assert_refused(WORDS("status", first), "has lost its threads");
}

TEST(a_core_with_no_probe_says_what_to_do)
{
    struct child subject = start_crates(WORDS(test_built("tests/other_crate_subject")));
    char *core = gcore(subject.pid);
    assert_int_equal(child_wait(&subject), 0);
    assert_refused(WORDS("top", core), "did not have the probe; 'leakhound why' can");
    json_t *status = cli_ask(no_home, WORDS("status", core));
    assert_true(json_is_false(cli_at(status, "probe_loaded")));
    assert_true(json_is_null(cli_at(status, "mode")));
    assert_contains(cli_text(status, "program"), "other_crate_subject");
    assert_contains(text_of(WORDS("status", core)), "leakhound attach");
}

TEST(names_come_only_from_files_of_the_same_build)
{
    char *built = test_built("tests/crate_subject"), *symbols = test_folder();
    char *program = test_text("%s/crates", test_folder());
    run_tool(WORDS("cp", built, program));
    struct child subject = start_probed(program);
    char *core = gcore(subject.pid);
    assert_int_equal(child_wait(&subject), 0);

    run_tool(WORDS("cp", test_built("tests/other_crate_subject"), program));
    run_tool(WORDS("cp", program, symbols));
    char *text = text_of(WORDS("top", core, "--symbols", symbols));
    assert_contains(text, "crates+0x");
    assert_contains(text, "another build");
    assert_lacks(text, "keep_crates");
    assert_int_equal(bytes_in("make_crate", WORDS("top", core, "--symbols", built)), CRATES_BYTES);

    char *debug = test_text("%s/deep/any name", symbols);
    assert_ok(lh_folder_make(test_text("%s/deep", symbols)));
    run_tool(WORDS("objcopy", "--only-keep-debug", built, debug));
    run_tool(WORDS("objcopy", "--strip-all", built, program));
    assert_int_equal(bytes_in("make_crate", WORDS("top", core)), 0);
    assert_int_equal(bytes_in("make_crate", WORDS("top", core, "--symbols", symbols)),
                     CRATES_BYTES);

    // dwz moves what the two have in common, such as the names of functions, to a third file.
    char *twin = test_text("%s/twin", test_folder()), *common = test_text("%s/common", symbols);
    run_tool(WORDS("cp", debug, twin));
    run_tool(WORDS("dwz", "-m", common, "-M", "/elsewhere/common", debug, twin));
    assert_int_equal(unlink(program), 0);
    assert_int_equal(bytes_in("make_crate", WORDS("top", core, "--symbols", debug)), 0);
    assert_int_equal(
        bytes_in("make_crate", WORDS("top", core, "--symbols", debug, "--symbols", common)),
        CRATES_BYTES);

    assert_contains(text_of(WORDS("top", core)), "not on this machine");
    run_tool(WORDS("cp", built, test_text("%.*scrates", (int)(lh_base_name(core) - core), core)));
    assert_int_equal(bytes_in("make_crate", WORDS("top", core)), CRATES_BYTES);
    assert_refused(WORDS("top", core, "--symbols", program), "No such file");
    assert_refused(WORDS("top", core, "--symbols", core), "not an ELF file with a build-id");
}

/// Skips the test unless the kernel, as it is set up, writes cores to the working directory.
static char *core_from_kernel(const char *filter)
{
    struct lh_bytes pattern;
    struct rlimit limit;
    assert_ok(lh_file_read(test_arena(), "/proc/sys/kernel/core_pattern", LH_KIB, &pattern));
    assert_int_equal(getrlimit(RLIMIT_CORE, &limit), 0);
    if (!lh_text_starts_with((const char *)pattern.data, "core") ||
        memchr(pattern.data, '/', pattern.len) || limit.rlim_max != RLIM_INFINITY) {
        print_message("core_pattern sends cores elsewhere, or their size is limited\n");
        skip();
    }
    char *folder = test_folder();
    const char *script = "cd \"$0\" && ulimit -c unlimited && echo $1 > /proc/self/coredump_filter"
                         " && exec \"$2\" exec --sample-bytes 1K \"$3\"";
    struct child subject =
        start_crates(WORDS("sh", "-c", script, folder, filter, test_built("bin/leakhound"),
                           test_built("tests/crate_subject")));
    child_write(&subject, "a");
    assert_int_equal(child_wait(&subject), 128 + SIGABRT);
    glob_t found;
    assert_int_equal(glob(test_text("%s/core*", folder), 0, NULL, &found), 0);
    char *path = test_text("%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

TEST(the_kernels_core_is_read_for_as_long_as_it_has_the_whole_ledger)
{
    char *core = core_from_kernel("0x33");
    json_t *status = cli_ask(no_home, WORDS("status", core));
    assert_string_equal(cli_text(status, "signal"), "SIGABRT");
    assert_string_equal(cli_text(status, "mode"), "sampled");
    assert_string_equal(cli_text(status, "service"), "crate_subject");
    assert_int_equal(number_at(status, "sample_bytes"), 1024);
    assert_int_equal(number_at(status, "missing_bytes"), 0);
    int64_t memory_bytes = number_at(status, "memory_bytes");
    int64_t bytes = bytes_in("keep_crates", WORDS("top", core));
    assert_in_range(bytes, CRATES_BYTES / 2, 2 * CRATES_BYTES);

    assert_int_equal(truncate(core, size_of(core) - 8), 0);
    assert_contains(text_of(WORDS("top", core)), "cut short, but");
    for (off_t len = size_of(core); len > 64 << 10; len = len * 2 / 3) {
        assert_int_equal(truncate(core, len), 0);
        status = cli_ask(no_home, WORDS("status", core));
        assert_true(json_is_true(cli_at(status, "cut")));
        assert_int_equal(number_at(status, "memory_bytes") + number_at(status, "missing_bytes"),
                         memory_bytes);
        if (json_is_null(cli_at(status, "reason")))
            assert_int_equal(bytes_in("keep_crates", WORDS("top", core)), bytes);
        else
            assert_refused(WORDS("top", core), "cut short before the end of the probe's ledger");
    }
    assert_non_null(json_string_value(cli_at(status, "reason")));
    assert_refused(WORDS("why", core), "which is cut short");
}

TEST(a_filter_that_leaves_out_the_ledger_is_named)
{
    assert_refused(WORDS("top", core_from_kernel("0x31")), "coredump_filter");
}

TEST(what_is_mistaken_for_a_core_is_named)
{
    char *program = test_built("tests/crate_subject"), *file = test_text("%s/a", test_folder());
    assert_refused(WORDS("top", program), "an executable or a library");
    assert_refused(WORDS("status", file), "No such file");
    assert_refused(WORDS("status", test_folder()), "a folder");
    assert_ok(lh_file_replace(file, lh_bytes_of_text(""), 0600));
    assert_refused(WORDS("status", file), "it is empty");
    assert_ok(lh_file_replace(file, lh_bytes_of_text("\177ELF"), 0600));
    run_tool(WORDS("gzip", file));
    assert_refused(WORDS("top", test_text("%s.gz", file)), "gzip -d");
    struct child cli = cli_start(no_home, WORDS("top", "-"));
    child_write(&cli, "\177ELF");
    assert_int_equal(child_wait(&cli), 1);
    assert_contains(child_errors(&cli), "name its file");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cores_from_gdb_serve_as_snapshots),
        cmocka_unit_test(a_core_with_no_probe_says_what_to_do),
        cmocka_unit_test(names_come_only_from_files_of_the_same_build),
        cmocka_unit_test(the_kernels_core_is_read_for_as_long_as_it_has_the_whole_ledger),
        cmocka_unit_test(a_filter_that_leaves_out_the_ledger_is_named),
        cmocka_unit_test(what_is_mistaken_for_a_core_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
