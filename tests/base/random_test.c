#include <pthread.h>

#include "base/random.h"
#include "tests/support/check.h"

TEST(every_bit_is_set_about_half_of_the_time)
{
    int counts[64] = {0};
    for (int draw = 0; draw < 10000; draw++) {
        uint64_t value = lh_random();
        for (int bit = 0; bit < 64; bit++)
            counts[bit] += (int)(value >> bit & 1);
    }
    for (int bit = 0; bit < 64; bit++)
        assert_in_range(counts[bit], 4500, 5500);
}

static void *draw_into(void *value)
{
    *(uint64_t *)value = lh_random();
    return NULL;
}

TEST(each_thread_has_a_sequence_of_its_own)
{
    uint64_t firsts[2];
    for (size_t i = 0; i < LH_COUNT(firsts); i++) {
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, draw_into, &firsts[i]), 0);
        pthread_join(thread, NULL);
    }
    assert_int_not_equal(firsts[0], firsts[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_bit_is_set_about_half_of_the_time),
        cmocka_unit_test(each_thread_has_a_sequence_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
