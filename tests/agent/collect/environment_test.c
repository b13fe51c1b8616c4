#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/collect/maps.h"
#include "agent/collect/proc/environment.h"
#include "base/file.h"
#include "tests/support/check.h"

#define PARSE(text) environment_parse((struct lh_bytes){(const uint8_t *)(text), sizeof(text) - 1})

TEST(the_first_setting_of_a_whole_name_counts)
{
    struct environment set = PARSE("MY_LEAKHOUND_HOME=/a\0LEAKHOUND_SERVICE=a=b\0"
                                   "LEAKHOUND_SERVICE=c\0LD_PRELOAD=x.so");
    assert_true(set.is_intact);
    assert_string_equal(set.home, "");
    assert_string_equal(set.service, "a=b");
    assert_string_equal(set.preload, "x.so");
}

TEST(an_overwritten_environment_is_not_taken_for_one_that_sets_nothing)
{
    assert_false(PARSE("").is_intact);
    assert_false(PARSE("\0\0\0\0").is_intact);
    struct environment partly = PARSE("worker process\0LEAKHOUND_AGENT=a\0");
    assert_false(partly.is_intact);
    assert_string_equal(partly.agent, "a");
}

struct lines {
    int cut, strays, stacks;
};

static bool count_line(void *context, char *line, bool is_whole)
{
    struct lines *lines = context;
    lines->cut += !is_whole;
    lines->strays += line[strspn(line, "0123456789abcdef")] != '-';
    lines->stacks += strstr(line, "[stack]") != NULL;
    return false;
}

TEST(a_line_too_long_for_a_path_is_cut_and_hides_no_other_mapping)
{
    char name[NAME_MAX] = "";
    memset(name, '\n', sizeof name - 1); // each is shown as four bytes
    const char *path = test_folder();
    for (int depth = 0; depth < 10; depth++)
        assert_int_equal(mkdir(path = test_text("%s/%s", path, name), 0700), 0);
    LH_AUTO(lh_close) int fd = open(test_text("%s/file", path), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    void *mapping = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
    struct lines lines = {0};
    assert_int_equal(maps_read_lines(getpid(), "maps", count_line, &lines), 0);
    munmap(mapping, 1);
    assert_true(lines.cut == 1 && lines.strays == 0 && lines.stacks == 1);
    assert_int_equal(maps_read_lines(-1, "maps", count_line, &lines), ENOENT);
}

TEST(a_mapping_keeps_the_spaces_of_its_path)
{
    struct mapping mapping;
    char line[] = "7f00-8f00 r-xp 00001000 fe:00 42      /opt/my lib.so (deleted)\n";
    assert_true(maps_parse_line(line, &mapping));
    assert_string_equal(mapping.path, "/opt/my lib.so");
    assert_true(mapping.is_code && mapping.is_deleted);
    assert_int_equal(mapping.end - mapping.start, 0x1000);
    assert_int_equal(mapping.inode, 42);
    assert_false(maps_parse_line(test_text("1-2 rw-p 0 00:00 0 [heap]\n"), &mapping));
    assert_false(maps_parse_line(test_text("1-2 rw-p 0 00:00 0\n"), &mapping));
    assert_false(maps_parse_line(test_text("1-2"), &mapping));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_setting_of_a_whole_name_counts),
        cmocka_unit_test(an_overwritten_environment_is_not_taken_for_one_that_sets_nothing),
        cmocka_unit_test(a_line_too_long_for_a_path_is_cut_and_hides_no_other_mapping),
        cmocka_unit_test(a_mapping_keeps_the_spaces_of_its_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
