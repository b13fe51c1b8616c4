#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/deploy/installed.h"
#include "tests/support/cli.h"

TEST(each_component_has_its_own_files_and_none_outside_the_prefix)
{
    static const char *const owners[][2] = {
        {"agent", "bin/leakhound-agent"},
        {"agent", "lib/libleakhound.so"},
        {"agent", "lib/systemd/system/leakhound-agent.service"},
        {"agent", "share/leakhound/agent.conf"},
        {"server", "bin/leakhound-server"},
        {"server cli", "libexec/leakhound/leakhound-symbolize"},
        {"server", "lib/systemd/system/leakhound-server.service"},
        {"server", "lib/sysusers.d/leakhound-server.conf"},
        {"server", "share/leakhound/server.conf"},
        {"cli", "bin/leakhound"},
        {"cli", "libexec/leakhound/shop"},
    };
    for (const char *const *component = WORDS("agent", "server", "cli"); *component; component++) {
        char *destination = test_folder(), *tree = installed_tree(*component, destination, "/usr");
        assert_string_equal(child_succeed(WORDS("ls", "-A", destination)), "usr\n");
        for (size_t i = 0; i < LH_COUNT(owners); i++)
            assert_int_equal(access(test_text("%s/%s", tree, owners[i][1]), F_OK) == 0,
                             strstr(owners[i][0], *component) != NULL);
    }
}

TEST(no_file_is_outside_the_three_components)
{
    char *in_parts = test_folder(), *whole = test_folder();
    for (const char *const *component = WORDS("agent", "server", "cli"); *component; component++)
        installed_tree(*component, in_parts, "/usr");
    installed_tree(NULL, whole, "/usr");
    assert_string_equal(child_succeed(WORDS("diff", "-r", in_parts, whole)), "");
}

TEST(the_agent_needs_no_library_of_the_servers)
{
    char *tree = installed_tree("agent", "", test_folder());
    char *files = child_succeed(WORDS("find", tree, "-type", "f", "-printf", "%P\\n"));
    const char *needed = "";
    for (const char *file; *(file = strsep(&files, "\n"));) {
        struct child ldd =
            child_run(WORDS("ldd", test_text("%s/%s", tree, file)), (struct child_options){0});
        needed = test_text("%s%s", needed, child_output(&ldd));
    }
    assert_contains(needed, "libssl.so");
    for (const char *const *name = WORDS("libpq", "libsqlite", "libcurl", "libevent", "libdw");
         *name; name++)
        assert_lacks(needed, *name);
}

TEST(a_tree_that_is_moved_to_a_path_with_a_space_names_a_programs_lines)
{
    char *moved = test_text("%s/my tools", test_folder());
    assert_int_equal(rename(installed_tree(NULL, test_folder(), "/opt/leak hound"), moved), 0);
    const char *cli = test_text("%s/bin/leakhound", moved);
    struct child run =
        child_run(WORDS(cli, "run", "--exact", test_built("tests/errand_subject"), "keep"),
                  (struct child_options){0});
    assert_contains(child_errors(&run), "keep_blocks");
    assert_contains(child_errors(&run), "errand_subject.c:");
    assert_int_equal(run.status, 0);

    struct child exec =
        child_run(WORDS(cli, "exec", "printenv", "LD_LIBRARY_PATH"),
                  (struct child_options){.environment = WORDS("LD_LIBRARY_PATH=/own")});
    assert_string_equal(child_output(&exec), test_text("/own:%s/lib\n", moved));
}

/// To write into it would crash every process that has it mapped.
TEST(installing_again_leaves_the_file_of_a_probe_in_use_alone)
{
    char *tree = installed_tree("agent", "", test_folder());
    char *probe = test_text("%s/lib/libleakhound.so", tree);
    LH_AUTO(lh_close) int in_use = open(probe, O_RDONLY | O_CLOEXEC);
    assert_int_equal(futimens(in_use, (struct timespec[2]){0}), 0); // or it would be up to date
    installed_tree("agent", "", tree);
    struct stat status;
    assert_int_equal(fstat(in_use, &status), 0);
    assert_int_equal(status.st_nlink, 0);
    assert_int_equal(access(probe, R_OK), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_component_has_its_own_files_and_none_outside_the_prefix),
        cmocka_unit_test(no_file_is_outside_the_three_components),
        cmocka_unit_test(the_agent_needs_no_library_of_the_servers),
        cmocka_unit_test(a_tree_that_is_moved_to_a_path_with_a_space_names_a_programs_lines),
        cmocka_unit_test(installing_again_leaves_the_file_of_a_probe_in_use_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
