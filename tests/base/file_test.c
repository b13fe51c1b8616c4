#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/support/check.h"

static char *file_holding(const char *folder, const char *text)
{
    char *path = test_text("%s/file", folder);
    assert_ok(lh_file_replace(path, lh_bytes_of_text(text), 0640));
    return path;
}

static mode_t mode_of(const char *path)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return status.st_mode & 0777;
}

static size_t entries_in(const char *folder)
{
    glob_t found = {0};
    glob(test_text("%s/*", folder), 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

TEST(a_file_is_replaced_whole_and_read_up_to_a_limit)
{
    char *folder = test_folder(), *text = test_text("%20000d", 7);
    file_holding(folder, "old");
    char *path = file_holding(folder, text);
    assert_int_equal(mode_of(path), 0640);
    assert_int_equal(entries_in(folder), 1);
    struct lh_bytes bytes;
    assert_ok(lh_file_read(test_arena(), path, 20000, &bytes));
    assert_string_equal(bytes.data, text);
    assert_fails(lh_file_read(test_arena(), path, 19999, &bytes), LH_LIMIT, path);
    assert_ok(lh_file_read(test_arena(), file_holding(folder, ""), 0, &bytes));
    assert_string_equal(bytes.data, "");
}

TEST(failures_name_the_path_and_leave_no_draft)
{
    char *folder = test_folder(), *inner = test_text("%s/inner", folder);
    struct lh_bytes bytes = lh_bytes_of_text("x");
    assert_fails(lh_file_read(test_arena(), inner, 1, &bytes), LH_NOT_FOUND, inner);
    assert_fails(lh_file_read(test_arena(), folder, 1, &bytes), LH_FAILED, folder);
    assert_ok(lh_folder_make(inner));
    assert_fails(lh_file_replace(inner, bytes, 0600), LH_FAILED, inner);
    assert_int_equal(entries_in(folder), 1);
}

TEST(reading_at_an_offset_is_exact)
{
    LH_AUTO(lh_close) int fd = open(file_holding(test_folder(), "abcdef"), O_RDONLY | O_CLOEXEC);
    char got[4] = "";
    assert_ok(lh_read_at(fd, 3, got, 3));
    assert_string_equal(got, "def");
    assert_fails(lh_read_at(fd, 4, got, 3), LH_MALFORMED, "cut short");
    assert_fails(lh_read_at(fd, UINT64_MAX, got, 3), LH_MALFORMED, "no file has");
}

TEST(folders_are_made_with_their_parents_for_the_owner)
{
    char *parent = test_text("%s/a", test_folder()), *path = test_text("%s//b/", parent);
    assert_ok(lh_folder_make(path));
    assert_ok(lh_folder_make(path));
    assert_int_equal(mode_of(parent), 0700);
    assert_int_equal(mode_of(path), 0700);
}

TEST(a_file_does_not_pass_for_a_folder)
{
    assert_fails(lh_folder_make(file_holding(test_folder(), "")), LH_FAILED, "Not a directory");
    assert_fails(lh_folder_make(""), LH_NOT_FOUND, "cannot make");
}

TEST(removing_a_folder_follows_no_link)
{
    char *doomed = test_folder(), *spared = test_folder();
    file_holding(doomed, "");
    file_holding(spared, "");
    assert_int_equal(symlink(spared, test_text("%s/link", doomed)), 0);
    assert_ok(lh_folder_remove(doomed));
    assert_int_equal(access(doomed, F_OK), -1);
    assert_int_equal(entries_in(spared), 1);
    assert_ok(lh_folder_remove(doomed));
}

TEST(the_users_folder_follows_xdg)
{
    char *path;
    setenv("HOME", "/home/ann", true);
    setenv("XDG_STATE_HOME", "/state", true);
    assert_ok(lh_user_folder(test_arena(), &path));
    assert_string_equal(path, "/state/leakhound");
    setenv("XDG_STATE_HOME", "relative", true);
    assert_ok(lh_user_folder(test_arena(), &path));
    assert_string_equal(path, "/home/ann/.local/state/leakhound");
    unsetenv("HOME");
    assert_fails(lh_user_folder(test_arena(), &path), LH_NOT_FOUND, "HOME");
}

TEST(installed_files_are_found_beside_the_program)
{
    char *path;
    assert_ok(lh_installed_path(test_arena(), "tests/file_test", &path));
    assert_int_equal(access(path, X_OK), 0);
    assert_fails(lh_installed_path(test_arena(), "lib/absent", &path), LH_NOT_FOUND, "lib/absent");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_is_replaced_whole_and_read_up_to_a_limit),
        cmocka_unit_test(failures_name_the_path_and_leave_no_draft),
        cmocka_unit_test(reading_at_an_offset_is_exact),
        cmocka_unit_test(folders_are_made_with_their_parents_for_the_owner),
        cmocka_unit_test(a_file_does_not_pass_for_a_folder),
        cmocka_unit_test(removing_a_folder_follows_no_link),
        cmocka_unit_test(the_users_folder_follows_xdg),
        cmocka_unit_test(installed_files_are_found_beside_the_program),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
