#include <errno.h>

#include "base/error.h"
#include "tests/support/check.h"

TEST(wrapping_keeps_the_code_and_the_cause)
{
    struct lh_error *err = lh_error_wrap(lh_error_new(LH_LIMIT, "%d%%s", 100), "step %d", 2);
    assert_fails(lh_error_wrap(err, "job"), LH_LIMIT, "job: step 2: 100%s");
    assert_fails(lh_error_wrap(lh_error_no_memory(), "job"), LH_NO_MEMORY, "job: out of memory");
    assert_fails(lh_error_wrap(lh_error_new(LH_FAILED, "cause"), "%9000s", ""), LH_FAILED, "cause");
    assert_null(lh_error_wrap(NULL, "job"));
}

TEST(errno_chooses_the_code)
{
    assert_fails(lh_error_errno(ENOENT, "x"), LH_NOT_FOUND, "x: No such file");
    assert_fails(lh_error_errno(EACCES, "x"), LH_DENIED, "x: Permission denied");
    assert_fails(lh_error_errno(ECONNREFUSED, "x"), LH_UNAVAILABLE, "refused");
    assert_fails(lh_error_errno(99999, "x"), LH_FAILED, "99999");
}

static struct lh_error *steps(struct lh_error *first, const void *allocation)
{
    LH_TRY(first);
    LH_TRY_ALLOC(allocation);
    return NULL;
}

TEST(the_first_failure_is_returned)
{
    assert_fails(steps(lh_error_new(LH_USAGE, "first"), NULL), LH_USAGE, "first");
    assert_fails(steps(NULL, NULL), LH_NO_MEMORY, "out of memory");
    assert_ok(steps(NULL, ""));
}

TEST(only_no_error_is_a_success)
{
    assert_true(lh_succeeded(NULL));
    assert_false(lh_succeeded(lh_error_new(LH_FAILED, "no")));
    assert_false(lh_succeeded(lh_error_no_memory()));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wrapping_keeps_the_code_and_the_cause),
        cmocka_unit_test(errno_chooses_the_code),
        cmocka_unit_test(the_first_failure_is_returned),
        cmocka_unit_test(only_no_error_is_a_success),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
