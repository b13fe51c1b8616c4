#include "base/vector.h"
#include "tests/support/check.h"

typedef LH_VECTOR(int) numbers;

static int ascending(const void *a, const void *b)
{
    return LH_COMPARE(*(const int *)a, *(const int *)b);
}

static void fill_and_sort(struct lh_arena *arena, numbers *vector)
{
    lh_sort(vector->items, vector->count, sizeof(int), ascending);
    for (int value = 999; value >= 0; value--)
        assert_true(LH_PUSH(arena, vector, value));
    lh_sort(vector->items, vector->count, sizeof(int), ascending);
    assert_int_equal(vector->count, 1000);
    for (int i = 0; i < 1000; i++)
        assert_int_equal(vector->items[i], i);
}

TEST(items_survive_growth_in_an_arena_and_on_the_heap)
{
    numbers in_arena = {0}, on_heap = {0};
    fill_and_sort(test_arena(), &in_arena);
    fill_and_sort(NULL, &on_heap);
    free(on_heap.items);
}

TEST(a_refusal_leaves_the_vector_as_it_was)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = lh_arena_with_limit(LH_KIB);
    numbers vector = {0};
    assert_true(LH_PUSH(&arena, &vector, 7));
    size_t capacity = vector.capacity;
    assert_false(LH_RESERVE(&arena, &vector, LH_KIB));
    assert_false(LH_RESERVE(&arena, &vector, SIZE_MAX));
    assert_true(vector.count == 1 && vector.capacity == capacity && vector.items[0] == 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_survive_growth_in_an_arena_and_on_the_heap),
        cmocka_unit_test(a_refusal_leaves_the_vector_as_it_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
