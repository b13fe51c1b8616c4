// Profiles that jemalloc wrote, named from the binaries on this machine.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "proto/module_id.h"
#include "tests/support/cli.h"

enum { LEAKED_BYTES = 12 * 100 * 1024 };

static const char no_home[] = "/dev/null/home";

struct run {
    char *program, *folder, *last_profile;
};

static char *copy_program(const char *built, const char *folder)
{
    char *path = test_text("%s/shop", folder);
    struct child copy = child_run(WORDS("cp", test_built(built), path), (struct child_options){0});
    assert_int_equal(copy.status, 0);
    return path;
}

static struct run run_profiled(const char *built, int sample_bits)
{
    struct run run = {.program = copy_program(built, test_folder()), .folder = test_folder()};
    const char *settings = test_text("MALLOC_CONF=prof:true,lg_prof_sample:%d,prof_prefix:%s/p",
                                     sample_bits, run.folder);
    struct child subject = child_run(
        WORDS(run.program),
        (struct child_options){.environment = WORDS("LD_PRELOAD=libjemalloc.so.2", settings)});
    assert_int_equal(subject.status, 0);
    run.last_profile = test_text("%s/p.%d.11.m11.heap", run.folder, subject.pid);
    return run;
}

/// The bytes that `top` puts down to the leak by name. `words` must be among its warnings.
static int64_t leaked_in(const char *const *command, const char *words)
{
    struct child top = cli_run(no_home, command);
    assert_int_equal(top.status, 0);
    if (words)
        assert_contains(child_errors(&top), words);
    else
        assert_lacks(child_errors(&top), "shop");
    return cli_total(cli_at(cli_parse(child_output(&top)), "stacks"), "open_session", "live_bytes");
}

#define TOP(...) WORDS("top", "--json", __VA_ARGS__)

TEST(a_series_shows_the_leak_and_not_the_allocator)
{
    struct run run = run_profiled("tests/profiled_subject", 10);
    json_t *finding =
        cli_at(cli_ask(no_home, WORDS("leaks", run.folder, "--every", "1h")), "findings.0");
    assert_string_equal(cli_text(finding, "verdict"), "leak");
    assert_string_equal(cli_text(finding, "service"), "shop");
    json_t *blamed = json_array_get(cli_at(finding, "frames"),
                                    (size_t)json_integer_value(cli_at(finding, "blame")));
    assert_string_equal(cli_text(blamed, "function"), "open_session");
    assert_contains(cli_text(blamed, "file"), "profiled_subject.c");
}

TEST(a_program_with_fixed_addresses_and_no_build_id_is_named)
{
    struct run run = run_profiled("tests/fixed_profiled_subject", 0);
    assert_int_equal(leaked_in(TOP(run.last_profile), NULL), LEAKED_BYTES);
    assert_int_equal(unlink(run.program), 0);
    assert_int_equal(
        leaked_in(TOP(run.last_profile, "--symbols", test_built("tests/fixed_profiled_subject")),
                  "may still"),
        LEAKED_BYTES);
}

TEST(two_runs_do_not_differ_even_with_no_binary)
{
    struct run first = run_profiled("tests/profiled_subject", 0);
    struct run second = run_profiled("tests/profiled_subject", 0);
    assert_int_equal(unlink(first.program) | unlink(second.program), 0);
    json_t *diff = cli_ask(no_home, WORDS("diff", first.last_profile, second.last_profile));
    assert_true(json_is_array(cli_at(diff, "stacks")));
    assert_int_equal(json_array_size(cli_at(diff, "stacks")), 0);
}

TEST(only_a_binary_that_fits_gives_names)
{
    struct run run = run_profiled("tests/profiled_subject", 0);
    const char *profile = run.last_profile;
    assert_int_equal(leaked_in(TOP(profile), NULL), LEAKED_BYTES);

    const struct timespec long_ago[] = {{1000, 0}, {1000, 0}};
    assert_int_equal(utimensat(AT_FDCWD, profile, long_ago, 0), 0);
    assert_int_equal(leaked_in(TOP(profile), "newer than the profile"), 0);
    assert_int_equal(leaked_in(TOP(profile, "--symbols", run.program), "may still"), LEAKED_BYTES);

    assert_int_equal(unlink(run.program), 0);
    assert_int_equal(leaked_in(TOP(profile), "not on this machine"), 0);
    copy_program("tests/edited_profiled_subject", run.folder);
    assert_int_equal(leaked_in(TOP(profile), "no calls where"), 0);
    copy_program("bin/leakhound-agent", run.folder);
    assert_int_equal(leaked_in(TOP(profile), "another size"), 0);
    copy_program("tests/profiled_subject", run.folder);
    assert_int_equal(leaked_in(TOP(profile), "may still"), LEAKED_BYTES);
}

TEST(calls_on_one_line_of_go_stay_apart_and_match_across_runs)
{
    char *paths[2];
    for (int run = 0; run < 2; run++) {
        const char *text = test_text("heap profile: 2: 30 [2: 30] @ heap/2\n"
                                     "1: 10 [1: 10] @ 0x%1$d11\n#\t0x%1$d10\tmain.f+0x10\tf.go:5\n"
                                     "1: 20 [1: 20] @ 0x%1$d21\n#\t0x%1$d20\tmain.f+0x20\tf.go:5\n",
                                     run + 1);
        paths[run] = test_text("%s/heap.txt", test_folder());
        assert_ok(lh_file_replace(paths[run], lh_bytes_of_text(text), 0600));
    }
    json_t *top = cli_ask(no_home, WORDS("top", paths[0]));
    json_t *diff = cli_ask(no_home, WORDS("diff", paths[0], paths[1]));
    assert_int_equal(json_array_size(cli_at(top, "stacks")), 2);
    assert_int_equal(json_array_size(cli_at(diff, "stacks")), 0);
}

TEST(mapped_code_that_is_no_elf_file_only_lacks_names)
{
    char *code = test_text("%s/shop", test_folder()), *path = test_text("%s/a.heap", test_folder());
    struct stat status;
    assert_ok(lh_file_replace(code, lh_bytes_of_text("MZ"), 0600));
    assert_int_equal(stat(code, &status), 0);
    const char *text = test_text("heap_v2/1\n@ 0x1100\n t*: 1: 8 [0: 0]\nMAPPED_LIBRARIES:\n"
                                 "1000-2000 r-xp 0 fe:00 %lu %s\n",
                                 status.st_ino, code);
    assert_ok(lh_file_replace(path, lh_bytes_of_text(text), 0600));
    assert_int_equal(leaked_in(TOP(path), "ARM64"), 0);
}

TEST(a_profile_that_was_exported_without_names_gains_them_later)
{
    struct run run = run_profiled("tests/profiled_subject", 0);
    char *exported = test_text("%s/shop.pb.gz", test_folder());
    assert_int_equal(unlink(run.program), 0);
    assert_int_equal(
        cli_run(no_home, WORDS("export", run.last_profile, "--output", exported)).status, 0);
    char *edited = copy_program("tests/edited_profiled_subject", test_folder());
    assert_int_equal(leaked_in(TOP(exported, "--symbols", edited), "no calls where"), 0);
    assert_int_equal(
        leaked_in(TOP(exported, "--symbols", test_built("tests/profiled_subject")), "may still"),
        LEAKED_BYTES);
}

/// The run's profile with a map that lists only the program's code, by build-id, as pprof's does.
static char *with_build_id(struct run run)
{
    struct lh_bytes bytes;
    assert_ok(lh_file_read(test_arena(), run.last_profile, LH_MIB, &bytes));
    char *map = strstr((char *)bytes.data, "MAPPED_LIBRARIES:"), *rights = strstr(map, " r-xp ");
    *map = *rights = '\0';
    LH_AUTO(lh_close) int fd = open(run.program, O_RDONLY | O_CLOEXEC);
    struct lh_module_id id;
    assert_true(lh_build_id_of_file(fd, &id));
    char *text = test_text("%s--- Memory map: ---%s: /gone/shop (@%.8s) %s\n", bytes.data,
                           strrchr(map + 1, '\n'), rights + strlen(" r-xp "), id.text);
    char *path = test_text("%s/brief.heap", test_folder());
    assert_ok(lh_file_replace(path, lh_bytes_of_text(text), 0600));
    return path;
}

TEST(with_a_build_id_a_debug_file_is_enough)
{
    struct run run = run_profiled("tests/profiled_subject", 0);
    char *profile = with_build_id(run), *debug = test_text("%s/other.debug", test_folder());
    assert_int_equal(leaked_in(TOP(profile), "not on this machine"), 0);
    assert_int_equal(leaked_in(TOP(profile, "--symbols", run.program), NULL), LEAKED_BYTES);
    struct child split = child_run(WORDS("objcopy", "--only-keep-debug", run.program, debug),
                                   (struct child_options){0});
    assert_int_equal(split.status, 0);
    assert_int_equal(leaked_in(TOP(profile, "--symbols", debug), NULL), LEAKED_BYTES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_series_shows_the_leak_and_not_the_allocator),
        cmocka_unit_test(a_program_with_fixed_addresses_and_no_build_id_is_named),
        cmocka_unit_test(two_runs_do_not_differ_even_with_no_binary),
        cmocka_unit_test(only_a_binary_that_fits_gives_names),
        cmocka_unit_test(calls_on_one_line_of_go_stay_apart_and_match_across_runs),
        cmocka_unit_test(mapped_code_that_is_no_elf_file_only_lacks_names),
        cmocka_unit_test(a_profile_that_was_exported_without_names_gains_them_later),
        cmocka_unit_test(with_a_build_id_a_debug_file_is_enough),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
