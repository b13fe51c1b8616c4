// Against glibc's own account of this process. A sanitizer would replace that malloc.
#include <malloc.h>
#include <pthread.h>
#include <unistd.h>

#include "agent/collect/counters/malloc_tops.h"
#include "tests/support/check.h"

enum { BLOCK_BYTES = 8 * LH_MIB, SLACK_BYTES = LH_MIB };

static void *volatile kept;

static int64_t top_of(pid_t pid)
{
    struct lh_sample sample = {0};
    malloc_tops_read(pid, &sample);
    assert_int_equal(lh_sample_get(&sample, LH_COUNTER_OTHER_MALLOC), -1);
    return lh_sample_get(&sample, LH_COUNTER_MALLOC_TOP);
}

static void *free_a_block(void *nothing)
{
    free(kept = malloc(BLOCK_BYTES));
    return nothing;
}

TEST(only_the_free_ends_of_the_heaps_count)
{
    assert_true(mallopt(M_MMAP_MAX, 0) && mallopt(M_TRIM_THRESHOLD, 1 << 30));
    void *hole = kept = malloc(BLOCK_BYTES), *pin = kept = malloc(SLACK_BYTES);
    free(hole);
    assert_in_range(top_of(getpid()), 1, SLACK_BYTES);
    free(pin);
    int64_t of_main = top_of(getpid());
    assert_in_range(of_main, BLOCK_BYTES, BLOCK_BYTES + 2 * SLACK_BYTES);

    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, free_a_block, NULL), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_in_range(top_of(getpid()) - of_main, BLOCK_BYTES - SLACK_BYTES,
                    BLOCK_BYTES + SLACK_BYTES);
}

TEST(a_process_that_is_not_there_gives_nothing)
{
    assert_int_equal(top_of(0), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_free_ends_of_the_heaps_count),
        cmocka_unit_test(a_process_that_is_not_there_gives_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
