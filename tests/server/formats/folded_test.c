#include "base/hash.h"
#include "server/formats/read/heap_builder.h"
#include "tests/support/check.h"
#include "tests/support/format_text.h"

static struct lh_fleet fleet;
static const char *warnings;

static struct lh_error *read_as(const char *format, const char *text)
{
    lh_fleet_deinit(&fleet);
    return read_text(text, (struct hints){.format = format}, &fleet, &warnings);
}

static const struct lh_snapshot *snapshot(void)
{
    assert_int_equal(fleet.processes.count, 1);
    return fleet.processes.items->snapshots.items;
}

static int64_t total_of(const char *text)
{
    assert_ok(read_as(NULL, text));
    return lh_snapshot_live_bytes(snapshot(), LH__KIND__HEAP);
}

TEST(frames_are_turned_round_and_equal_stacks_added)
{
    assert_int_equal(total_of("main;put(int, char) const 5\nmain;idle 0\n"
                              "main;put(int, char) const\t7"),
                     12);
    assert_int_equal(snapshot()->row_count, 1);
    assert_int_equal(snapshot()->rows->live_count, 0);
    const struct lh_stack *stack = lh_fleet_stack(&fleet, snapshot()->rows->stack);
    assert_int_equal(stack->depth, 2);
    assert_string_equal(stack->frames[0].function, "put(int, char) const");
    assert_string_equal(stack->frames[1].function, "main");
    assert_string_equal(warnings,
                        "folded stacks have no unit, so values are taken as live bytes\n");
}

TEST(values_may_be_written_as_people_write_them)
{
    static const struct {
        const char *text;
        int64_t value;
    } cases[] = {
        {"1,234,567", 1234567}, {"1.234.567", 1234567},    {"1'234", 1234},   {"1,234", 1234},
        {"1.234", 1},           {"1,234.6", 1235},         {"1.234,6", 1235}, {"2,75", 3},
        {"1.5e3", 1500},        {"5000000000", 5000000000}};
    for (size_t i = 0; i < LH_COUNT(cases); i++)
        assert_int_equal(total_of(test_text("a;b %s", cases[i].text)), cases[i].value);
    assert_int_equal(total_of("a;b 0.4\na;b 0.4\na;b 0.4\na;b 0.4"), 2);
}

TEST(titles_and_prompts_are_not_stacks_even_if_they_end_in_a_number)
{
    assert_int_equal(total_of("Heap\n# pid 7\nmain 1\nmain;f 2\n"), 3);
    assert_lacks(warnings, "line");
    assert_int_equal(total_of("$ cd out; head -n 50\nHeap of March 2026\nmain;f 2\n"), 2);
    assert_contains(warnings, "line 1 is taken as a title");
    assert_ok(read_as("folded", "operator new 40\nmain;f 2\n"));
    assert_int_equal(lh_snapshot_live_bytes(snapshot(), LH__KIND__HEAP), 42);
    assert_int_equal(total_of("Map<int, string> 4\nSystem.String 5\n"), 9);
}

TEST(lines_with_no_value_are_left_out_aloud)
{
    assert_int_equal(total_of("a;b 1\n\na;c\na;d 2\n"), 3);
    assert_contains(warnings, "left out 1 line with no value, from line 3");
}

TEST(of_a_comparison_the_second_values_are_used)
{
    assert_int_equal(total_of("a 1 10\na;b 2 20\n"), 30);
    assert_contains(warnings, "two values");
    assert_int_equal(total_of("main;worker 1 10\nmain;idle 20\n"), 30);
    assert_lacks(warnings, "two values");
}

TEST(impossible_figures_are_refused_by_line)
{
    assert_fails(read_as(NULL, "a;b 1\na;c -1\n"), LH_MALFORMED, "line 2: a size or a count is");
    assert_fails(read_as(NULL, "a;b 1e15\na;b 1e15\n"), LH_LIMIT, "line 2");
    assert_fails(read_as(NULL, "a;b 1e15\na;c 1e15\n"), LH_LIMIT, "1 PiB");
    assert_fails(read_as("folded", "nothing here\n"), LH_MALFORMED, "no line is a stack");
}

TEST(stacks_have_limits_in_depth_and_number)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer text = {0};
    for (int i = 0; i <= 4096; i++)
        lh_buffer_append_text(&text, "f;");
    assert_int_equal(total_of(test_text("%s 1", lh_buffer_text(&text) + 2)), 1);
    assert_fails(read_as(NULL, test_text("%s 1", lh_buffer_text(&text))), LH_LIMIT, "4096");

    LH_AUTO(heap_builder_deinit) struct heap_builder heap = {0};
    for (uint64_t i = 1; i <= LH_MAX_ROWS; i++)
        assert_ok(
            heap_builder_add(&heap, (struct heap_record){.stack = lh_hash_mix(i), .bytes = 1}));
    assert_fails(heap_builder_add(&heap, (struct heap_record){.bytes = 1}), LH_LIMIT, "262,144");
}

TEST(other_text_is_not_taken_for_stacks)
{
    const char *others[] = {"Notes of 3 March\nWe restarted it at 5\n", "a,b,c\n1,2,3\n",
                            "int a;\nint b = 5\nreturn a;\n", "retries 5\nuse the cache\n"};
    for (size_t i = 0; i < LH_COUNT(others); i++)
        assert_fails(read_as(NULL, others[i]), LH_UNSUPPORTED, "format is not recognised");
    assert_fails(read_as(NULL, "PK\3\4"), LH_UNSUPPORTED, "zip archive");
}

static int release(LH_UNUSED void **state)
{
    lh_fleet_deinit(&fleet);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(frames_are_turned_round_and_equal_stacks_added, release),
        cmocka_unit_test_teardown(values_may_be_written_as_people_write_them, release),
        cmocka_unit_test_teardown(titles_and_prompts_are_not_stacks_even_if_they_end_in_a_number,
                                  release),
        cmocka_unit_test_teardown(lines_with_no_value_are_left_out_aloud, release),
        cmocka_unit_test_teardown(of_a_comparison_the_second_values_are_used, release),
        cmocka_unit_test_teardown(impossible_figures_are_refused_by_line, release),
        cmocka_unit_test_teardown(stacks_have_limits_in_depth_and_number, release),
        cmocka_unit_test_teardown(other_text_is_not_taken_for_stacks, release),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
