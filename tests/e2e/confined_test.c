// Processes whose files are not where the agent would look, or that it may not look into. Each gets
// a server of its own, which so has no names from another test.
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/cli.h"

enum { KEPT_BYTES = 100 * 1000 };

static void run_tool(const char *const *argv)
{
    assert_int_equal(child_run(argv, (struct child_options){0}).status, 0);
}

static int64_t bytes_kept_by(const char *home, const char *function)
{
    cli_ask(home, WORDS("snapshot", "--service", "confined"));
    json_t *top = cli_ask(home, WORDS("top", "--service", "confined", "--limit", "0"));
    return cli_total(cli_at(top, "stacks"), function, "live_bytes");
}

/// The script gets an empty folder, the subject and the probe, and runs in namespaces of its own.
static void check_in_namespaces(const char *script)
{
    const char *const *trial =
        WORDS("unshare", "-r", "--pid", "--fork", "--mount", "--net", "true");
    if (child_run(trial, (struct child_options){0}).status != 0) {
        print_message("this user may not make namespaces\n");
        skip();
    }
    char *home = test_folder();
    struct child up = cli_up(home);
    const char *const *environment =
        WORDS(test_text("LEAKHOUND_HOME=%s", home), "LEAKHOUND_SERVICE=confined",
              "LEAKHOUND_SAMPLE_BYTES=1", test_text("PATH=%s:/usr/sbin:/sbin", getenv("PATH")));
    struct child outer =
        child_start(WORDS("unshare", "-r", "--pid", "--kill-child", "--mount", "--net", "sh", "-ec",
                          script, "sh", test_folder(), test_built("tests/errand_subject"),
                          test_built("lib/libleakhound.so")),
                    (struct child_options){.environment = environment});
    cli_prompt(&outer);
    assert_int_equal(bytes_kept_by(home, "keep_blocks"), KEPT_BYTES);
    // It is pid 1 to itself.
    cli_await_process(home, cli_child_named(outer.pid, "inmate"), "coverage", "full");
    assert_int_equal(child_wait(&outer), 0);
    assert_int_equal(child_stop(&up, SIGTERM), 0);
}

#define FILL_FOLDER "mount -t tmpfs none \"$1\"; cd \"$1\"; cp \"$2\" inmate; cp \"$3\" .;"
#define FILL_ROOT                                                                                  \
    FILL_FOLDER "for f in usr lib lib64; do if [ -e /$f ]; then"                                   \
                "  mkdir $f; mount --rbind /$f $f; fi; done;"
#define START_IN_ROOT "/usr/bin/env LD_PRELOAD=/libleakhound.so /inmate serve"

TEST(a_program_in_its_own_pid_mount_and_network_namespaces)
{
    check_in_namespaces(FILL_FOLDER "mount -t proc proc /proc || true;"
                                    "LD_PRELOAD=$1/libleakhound.so exec ./inmate serve");
}

TEST(a_program_in_a_chroot_with_no_proc)
{
    check_in_namespaces(FILL_ROOT "exec chroot . " START_IN_ROOT);
}

TEST(a_program_after_pivot_root)
{
    check_in_namespaces(FILL_ROOT "mkdir old; pivot_root . old; exec " START_IN_ROOT);
}

static struct child start_subject(const char *home, const char *program, const char *how,
                                  const char *argument)
{
    struct child subject = cli_start(
        home, WORDS("exec", "--service", "confined", "--exact", "--", program, how, argument));
    cli_prompt(&subject);
    return subject;
}

static char *copy_of(const char *built)
{
    char *copy = test_text("%s/copy", test_folder());
    run_tool(WORDS("cp", test_built(built), copy));
    return copy;
}

/// With no successor, the file is only deleted.
static void replace(const char *path, const char *successor)
{
    assert_int_equal(unlink(path), 0);
    if (successor)
        run_tool(WORDS("cp", test_built(successor), path));
}

TEST(a_program_deleted_or_replaced_before_the_agent_came)
{
    const char *successors[] = {NULL, "tests/elusive_subject"};
    for (size_t i = 0; i < LH_COUNT(successors); i++) {
        char *home = test_folder(), *program = copy_of("tests/errand_subject");
        struct child subject = start_subject(home, program, "serve", NULL);
        replace(program, successors[i]);
        struct child up = cli_up(home);
        assert_int_equal(bytes_kept_by(home, "serve"), KEPT_BYTES);
        assert_int_equal(child_wait(&subject), 0);
        assert_int_equal(child_stop(&up, SIGTERM), 0);
    }
}

static void check_lost_library(const char *original, const char *successor)
{
    char *home = test_folder(), *library = copy_of(original), *link = test_text("%s.so", library);
    assert_int_equal(symlink(library, link), 0);
    struct child subject =
        start_subject(home, test_built("tests/elusive_subject"), "library", link);
    replace(library, successor);
    struct child up = cli_up(home);
    assert_int_equal(bytes_kept_by(home, "fill_second_shelf"), 0);
    // Only root may open a file through another process's mappings.
    if (geteuid() == 0)
        assert_int_equal(bytes_kept_by(home, "fill_first_shelf"), KEPT_BYTES);
    assert_int_equal(child_wait(&subject), 0);
    assert_int_equal(child_stop(&up, SIGTERM), 0);
}

TEST(a_library_deleted_or_replaced_before_the_agent_came)
{
    check_lost_library("tests/libshelf_first_sha1.so", NULL);
    check_lost_library("tests/libshelf_first_sha1.so", "tests/libshelf_second_sha1.so");
}

TEST(a_replaced_library_with_no_build_id_never_gets_its_successors_names)
{
    check_lost_library("tests/libshelf_first_none.so", "tests/libshelf_second_none.so");
}

/// As an ordinary user, whose agent then may read nothing of the process but the ledger it offered.
TEST(a_process_that_is_not_dumpable)
{
    char *prefix = cli_install("undumpable"), *cli = test_text("%s/bin/leakhound", prefix);
    char *program = test_text("%s/subject", prefix), *home = test_text("%s/home", prefix);
    run_tool(WORDS("cp", test_built("tests/elusive_subject"), program));
    run_tool(WORDS("mkdir", "-m", "777", home));
    struct child_options options = {.environment = WORDS(test_text("LEAKHOUND_HOME=%s", home)),
                                    .as_nobody = true};
    struct child up = child_start(WORDS(cli, "up", "--interval", "1s"), options);
    wait_until(strstr(child_output(&up), "ready"));
    struct child subject = child_start(
        WORDS(cli, "exec", "--service", "confined", "--exact", "--", program, "undumpable"),
        options);
    for (int64_t prompts = 1; prompts <= 2; prompts++) {
        cli_prompt(&subject);
        assert_int_equal(bytes_kept_by(home, "keep_blocks"), prompts * KEPT_BYTES);
    }
    struct stat memory;
    assert_int_equal(stat(test_text("/proc/%d/mem", subject.pid), &memory), 0);
    assert_int_equal(memory.st_uid, 0); // so it is still not dumpable
    cli_await_process(home, subject.pid, "coverage", "full");
    assert_int_equal(child_wait(&subject), 0);
    assert_int_equal(child_stop(&up, SIGTERM), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_program_in_its_own_pid_mount_and_network_namespaces),
        cmocka_unit_test(a_program_in_a_chroot_with_no_proc),
        cmocka_unit_test(a_program_after_pivot_root),
        cmocka_unit_test(a_program_deleted_or_replaced_before_the_agent_came),
        cmocka_unit_test(a_library_deleted_or_replaced_before_the_agent_came),
        cmocka_unit_test(a_replaced_library_with_no_build_id_never_gets_its_successors_names),
        cmocka_unit_test(a_process_that_is_not_dumpable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
