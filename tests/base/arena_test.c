#include <stdalign.h>

#include "base/arena.h"
#include "tests/support/check.h"

TEST(memory_is_zeroed_aligned_and_never_shared)
{
    enum { COUNT = 300 };
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    static const uint8_t zeros[COUNT * 37];
    uint8_t *blocks[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        blocks[i] = LH_NEW(&arena, uint8_t, i * 37);
        assert_non_null(blocks[i]);
        assert_int_equal((uintptr_t)blocks[i] % alignof(max_align_t), 0);
        assert_memory_equal(blocks[i], zeros, i * 37);
        memset(blocks[i], (uint8_t)i, i * 37);
    }
    for (size_t i = 1; i < COUNT; i++)
        assert_true(blocks[i][0] == (uint8_t)i && blocks[i][i * 37 - 1] == (uint8_t)i);
}

TEST(a_limit_holds_and_outlives_the_contents)
{
    struct lh_arena arena = lh_arena_with_limit(10000);
    for (int round = 0; round < 2; round++) {
        size_t count = 0;
        while (count < 1000 && lh_arena_alloc(&arena, 1, 96))
            count++;
        assert_in_range(count, 95, 10000 / 96);
        assert_null(lh_arena_printf(&arena, "%200s", ""));
        lh_arena_deinit(&arena);
    }
}

TEST(sizes_that_overflow_are_refused)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    assert_null(lh_arena_alloc(&arena, SIZE_MAX / 2 + 2, 2));
    assert_null(lh_arena_alloc(&arena, 1, SIZE_MAX));
    assert_null(lh_arena_copy(&arena, "", SIZE_MAX));
}

TEST(copies_are_strings)
{
    assert_string_equal(lh_arena_copy(test_arena(), "abcdef", 3), "abc");
    assert_string_equal(lh_arena_copy(test_arena(), NULL, 0), "");
    assert_string_equal(lh_arena_strdup(test_arena(), "xyz"), "xyz");
    assert_int_equal(strlen(lh_arena_printf(test_arena(), "%5000d", 1)), 5000);
}

TEST(huge_pages_hold_what_is_put_in_them_within_the_limit)
{
    enum { PIECE = 100 * LH_KIB, LIMIT = 9 * LH_MIB };
    LH_AUTO(lh_arena_deinit) struct lh_arena owner = {0};
    struct lh_arena arena = {.limit_bytes = LIMIT, .wants_huge_pages = true};
    uint8_t *pieces[LIMIT / PIECE + 1];
    size_t count = 0;
    for (; count < LH_COUNT(pieces) && (pieces[count] = LH_NEW_UNSET(&arena, uint8_t, PIECE));
         count++)
        memset(pieces[count], (int)count, PIECE);
    assert_in_range(count, LIMIT / PIECE * 9 / 10, LIMIT / PIECE);
    lh_arena_absorb(&owner, &arena);
    for (size_t i = 0; i < count; i++)
        assert_true(pieces[i][0] == i && pieces[i][PIECE - 1] == i);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_is_zeroed_aligned_and_never_shared),
        cmocka_unit_test(a_limit_holds_and_outlives_the_contents),
        cmocka_unit_test(sizes_that_overflow_are_refused),
        cmocka_unit_test(copies_are_strings),
        cmocka_unit_test(huge_pages_hold_what_is_put_in_them_within_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
