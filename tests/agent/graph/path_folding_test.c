#include "agent/graph/arrays.h"
#include "agent/graph/fold.h"
#include "tests/agent/graph/sketch.h"
#include "tests/support/check.h"

/// A letter of `labels` for each block, and a digit of `groups` or a space for none.
static const char *folded_with(const char *labels, const char *groups, uint32_t skipped_before)
{
    uint32_t length = (uint32_t)strlen(labels);
    uint32_t *label_numbers = LH_NEW(test_arena(), uint32_t, length);
    uint32_t *group_numbers = array_of_nones(test_arena(), length);
    for (uint32_t i = 0; i < length; i++) {
        label_numbers[i] = labels[i] - 'A';
        if (groups && groups[i] != ' ')
            group_numbers[i] = groups[i] - '0';
    }
    Lh__Holdings__Span span = LH__HOLDINGS__SPAN__INIT;
    struct block_path path = {label_numbers, group_numbers, length, skipped_before};
    assert_ok(fold_path(test_arena(), path, &span));
    return steps_text(span.path, span.n_path);
}

static const char *folded(const char *labels)
{
    return folded_with(labels, NULL, 0);
}

TEST(a_run_of_one_label_is_one_step)
{
    assert_string_equal(folded("A"), "1A");
    assert_string_equal(folded("ABBBBBC"), "1A 5B 1C");
    assert_string_equal(folded("AABAA"), "2A 1B 2A");
}

TEST(a_pattern_that_repeats_is_given_once)
{
    assert_string_equal(folded("ABABAB"), "3A 3B");
    assert_string_equal(folded("XABCABCY"), "1X 2A 2B 2C 1Y");
    assert_string_equal(folded("ABCDABCDABCD"), "3A 3B 3C 3D");
    assert_string_equal(folded("AABAABAAB"), "6A 3B");
    assert_string_equal(folded("ABABBB"), "2A 4B");
}

TEST(a_path_ends_with_its_last_block)
{
    assert_string_equal(folded("ABABABA"), "3A 3B 1A");
    assert_string_equal(folded("ABCABCAB"), "2A 2B 2C 1A 1B");
}

TEST(a_long_path_loses_its_middle)
{
    assert_string_equal(folded("ABCDEFGHIJKL"), "1A 1B 1C 1D 1E 1F 1G 1H 1I 1J 1K 1L");
    assert_string_equal(folded("ABCDEFGGGHIJKLM"), "1A 1B 1C 1D 1E 1F (3) 1H 1I 1J 1K 1L 1M");
    assert_string_equal(folded("ABCDEFGHIJKLMNOPQRSTUVWXYZZ"),
                        "1A 1B 1C 1D 1E 1F (14) 1U 1V 1W 1X 1Y 2Z");
}

TEST(blocks_that_were_not_walked_are_skipped_ahead_of_the_first_step)
{
    assert_string_equal(folded_with("AAB", NULL, 70), "(70) 2A 1B");
}

TEST(a_step_has_the_commonest_group_of_its_blocks)
{
    assert_string_equal(folded_with("AAAAAAB", " 5 77  ", 0), "6A/7 1B");
    assert_string_equal(folded_with("ABABAB", "5 5748", 0), "3A/5 3B/7");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_of_one_label_is_one_step),
        cmocka_unit_test(a_pattern_that_repeats_is_given_once),
        cmocka_unit_test(a_path_ends_with_its_last_block),
        cmocka_unit_test(a_long_path_loses_its_middle),
        cmocka_unit_test(blocks_that_were_not_walked_are_skipped_ahead_of_the_first_step),
        cmocka_unit_test(a_step_has_the_commonest_group_of_its_blocks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
