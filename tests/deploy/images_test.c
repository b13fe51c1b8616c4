// The Dockerfile's lists, against ./dev's and against what the programs link.
#include "tests/deploy/images.h"

/// Sorted, with a newline after each.
static char *sorted(const char *words)
{
    return shell_output("printf '%s\\n' $0 | sort -u", words);
}

static char *packages_of(const char *stage)
{
    const char *list = strstr(image_instructions(stage, "RUN"), "--no-install-recommends ");
    assert_non_null(list);
    list = strchr(list, ' ');
    return test_text("%.*s", (int)strcspn(list, "&\n"), list);
}

TEST(the_build_stage_has_the_packages_of_dev_but_for_those_of_the_tests)
{
    const char *wanted =
        shell_output("sed -n '/^build_packages=(/,/^)/s/^  //p' \"$0\"", SOURCE "/dev");
    assert_string_equal(sorted(test_text("%s libcmocka-dev openssl", packages_of("build"))),
                        sorted(wanted));
}

static char *linked_packages(const char *files)
{
    return shell_output("libraries=$(find \"$0\" -type f -exec readelf -d {} + 2>/dev/null | "
                        "  sed -n 's|.*NEEDED.*\\[\\(.*\\)\\]|*-linux-gnu/\\1|p' | sort -u);"
                        "set -f; dpkg-query -S $libraries | sed 's/:.*//' | grep -v '^libc6'",
                        files);
}

TEST(each_image_installs_just_the_libraries_that_its_programs_link)
{
    if (!strstr(shell_output("cat \"$0\"", "/etc/os-release"), "CODENAME=bookworm")) {
        print_message("the images are of Debian 12, whose packages have other names\n");
        skip();
    }
    static const char *const images[][2] = {
        {"agent", ""}, {"cli", "tzdata"}, {"server", "ca-certificates tzdata"}};
    for (size_t i = 0; i < LH_COUNT(images); i++) {
        const char *linked = linked_packages(image_files(images[i][0]));
        assert_string_equal(sorted(packages_of(images[i][0])),
                            sorted(test_text("%s %s", linked, images[i][1])));
    }
}

TEST(each_entry_point_runs_and_only_the_agents_as_root)
{
    static const char *const images[][3] = {{"agent", "leakhound-agent", ""},
                                            {"cli", "leakhound", "7421:7421\n"},
                                            {"server", "leakhound-server", "7421:7421\n"}};
    for (size_t i = 0; i < LH_COUNT(images); i++) {
        const char *stage = images[i][0], *program = images[i][1];
        assert_string_equal(image_instructions(stage, "ENTRYPOINT"),
                            test_text("[\"%s\"]\n", program));
        assert_string_equal(image_instructions(stage, "USER"), images[i][2]);
        assert_contains(shell_output(test_text("\"$0\"/usr/local/bin/%s --version", program),
                                     image_files(stage)),
                        LH_VERSION);
    }
}

TEST(the_product_configures_from_what_dockerignore_lets_in)
{
    const char *step = strstr(image_instructions("build", "RUN"), "cmake -B");
    assert_non_null(step);
    shell_output(test_text("cd '%s'; for name in $(sed -n 's/^!//p' \"$0/.dockerignore\"); do "
                           "ln -s \"$0/$name\"; test -e $name; done; %.*s; ninja -C build -n",
                           test_folder(), (int)strcspn(step, "&"), step),
                 SOURCE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_build_stage_has_the_packages_of_dev_but_for_those_of_the_tests),
        cmocka_unit_test(each_image_installs_just_the_libraries_that_its_programs_link),
        cmocka_unit_test(each_entry_point_runs_and_only_the_agents_as_root),
        cmocka_unit_test(the_product_configures_from_what_dockerignore_lets_in),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
