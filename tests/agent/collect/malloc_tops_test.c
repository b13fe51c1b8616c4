// Against glibc's own account of this process. A sanitizer would replace that malloc.
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/collect/counters/smaps.h"
#include "tests/support/check.h"

enum { BLOCK_BYTES = 8 * LH_MIB, SLACK_BYTES = LH_MIB };

static void *volatile kept;

static int64_t top_of(pid_t pid)
{
    struct lh_sample sample = {0};
    smaps_read(pid, true, &(struct skips){0}, &sample);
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

/// A thread's heap is aligned to its greatest size, and begins with the address of its arena.
static uintptr_t *arena_of_a_thread(void)
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, free_a_block, NULL), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    char *block = kept;
    return *(uintptr_t **)(void *)(block - (uintptr_t)block % (64 * LH_MIB));
}

TEST(a_damaged_ring_gives_nothing_and_brings_in_no_page)
{
    enum { NEXT_WORD = 270, PAGE_BYTES = 4096 };
    assert_true(mallopt(M_MMAP_MAX, 0));
    uintptr_t *arena = arena_of_a_thread(), sound = arena[NEXT_WORD];
    int rights = PROT_READ | PROT_WRITE;
    void *untouched = mmap(NULL, PAGE_BYTES, rights, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void *shared = mmap(NULL, PAGE_BYTES, rights, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(untouched != MAP_FAILED && shared != MAP_FAILED);
    memcpy(shared, arena, (NEXT_WORD + 1) * sizeof *arena);
    const uintptr_t links[] = {
        (uintptr_t)arena, (uintptr_t)untouched, (uintptr_t)shared, 0, UINTPTR_MAX - 7, sound + 1};
    for (size_t i = 0; i < LH_COUNT(links); i++) {
        arena[NEXT_WORD] = links[i];
        int64_t top = top_of(getpid());
        arena[NEXT_WORD] = sound;
        assert_int_equal(top, -1);
    }
    unsigned char is_resident;
    assert_int_equal(mincore(untouched, PAGE_BYTES, &is_resident), 0);
    assert_false(is_resident & 1);
    assert_true(top_of(getpid()) > 0);
}

TEST(a_process_that_is_not_there_gives_nothing)
{
    assert_int_equal(top_of(0), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_free_ends_of_the_heaps_count),
        cmocka_unit_test(a_damaged_ring_gives_nothing_and_brings_in_no_page),
        cmocka_unit_test(a_process_that_is_not_there_gives_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
