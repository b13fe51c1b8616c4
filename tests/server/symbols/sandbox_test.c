#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "server/symbols/helper/sandbox.h"
#include "tests/support/check.h"

static const char *folder;

static bool is_allowed(bool (*action)(void))
{
    folder = test_folder();
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid == 0)
        _exit(sandbox_enter(0) ? 2 : action());
    int status;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) < 2);
    return WEXITSTATUS(status);
}

static bool open_folder(void)
{
    return open(folder, O_RDONLY | O_CLOEXEC) >= 0;
}

static bool remove_folder(void)
{
    return rmdir(folder) == 0;
}

static bool reserve(size_t bytes)
{
    return mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}

static bool reserve_a_little(void)
{
    return reserve(64 * LH_MIB);
}

static bool reserve_too_much(void)
{
    return reserve(5 * LH_GIB);
}

TEST(nothing_can_be_opened)
{
    assert_false(is_allowed(open_folder));
}

TEST(memory_is_limited_and_other_system_calls_fail)
{
    if (LH_SANITIZED)
        skip();
    assert_true(is_allowed(reserve_a_little));
    assert_false(is_allowed(reserve_too_much));
    assert_false(is_allowed(remove_folder));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_can_be_opened),
        cmocka_unit_test(memory_is_limited_and_other_system_calls_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
