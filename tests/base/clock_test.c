#include <sys/sysinfo.h>
#include <sys/time.h>

#include "base/clock.h"
#include "tests/support/check.h"

TEST(wall_time_is_in_milliseconds_since_1970)
{
    struct timeval between;
    int64_t before_ms = lh_now_unix_ms();
    gettimeofday(&between, NULL);
    assert_in_range(between.tv_sec * LH_SECOND_MS + between.tv_usec / 1000, before_ms,
                    lh_now_unix_ms());
}

TEST(boot_time_is_the_machines_uptime)
{
    struct sysinfo between;
    int64_t before_ms = lh_now_boot_ms();
    assert_int_equal(sysinfo(&between), 0);
    // The kernel rounds the uptime up.
    assert_in_range(between.uptime, before_ms / LH_SECOND_MS, lh_now_boot_ms() / LH_SECOND_MS + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wall_time_is_in_milliseconds_since_1970),
        cmocka_unit_test(boot_time_is_the_machines_uptime),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
