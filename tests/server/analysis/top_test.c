#include "proto/size_class.h"
#include "server/analysis/top.h"
#include "tests/server/analysis/fixtures.h"

static Lh__TopReply *top(const struct lh_fleet *fleet, uint32_t limit, Lh__Kind kind)
{
    Lh__TopQuery query = LH__TOP_QUERY__INIT;
    query.limit = limit;
    query.kind = kind;
    Lh__TopReply *reply;
    assert_ok(top_compute(test_arena(), fleet, &query, &reply));
    return reply;
}

TEST(last_snapshots_add_up_with_the_largest_first)
{
    AUTO_FLEET(fleet);
    fixture_process(&fleet, "a", 1);
    HOLD(&fleet, 1, {"gone;main", 9000, 9});
    HOLD(&fleet, 2, {"small;main", 300, 3}, {"large;main", 200, 2});
    fixture_process(&fleet, "b", 1);
    HOLD(&fleet, 3, {"large;main", 500, 5}, {"mapped;main", 4096, 1, LH__KIND__MMAP});
    Lh__TopReply *reply = top(&fleet, 0, LH__KIND__HEAP);
    assert_int_equal(top(&fleet, 0, LH__KIND__MMAP)->live_bytes, 4096);
    lh_fleet_deinit(&fleet); // the reply borrows nothing

    assert_int_equal(reply->live_bytes, 1000);
    assert_int_equal(reply->live_count, 10);
    assert_int_equal(reply->processes, 2);
    assert_int_equal(reply->time_unix_ms, EPOCH_UNIX_MS + 3000);
    assert_int_equal(reply->n_stacks, 2);
    assert_string_equal(reply->stacks[0]->frames[0]->function, "large");
    assert_int_equal(reply->stacks[0]->live_bytes, 700);
    assert_false(reply->truncated);
}

TEST(a_limit_cuts_the_list_but_not_the_totals)
{
    AUTO_FLEET(fleet);
    fixture_process(&fleet, "a", 1);
    HOLD(&fleet, 1, {"f", 1, 1}, {"g", 2, 1}, {"h", 3, 1});
    Lh__TopReply *reply = top(&fleet, 2, LH__KIND__HEAP);
    assert_true(reply->truncated);
    assert_int_equal(reply->n_stacks, 2);
    assert_int_equal(reply->stacks_total, 3);
    assert_int_equal(reply->live_bytes, 6);
    assert_false(top(&fleet, 3, LH__KIND__HEAP)->truncated);
}

TEST(lines_of_one_build_stay_apart)
{
    AUTO_FLEET(fleet);
    fixture_process(&fleet, "a", 1);
    HOLD(&fleet, 1, {"f#10@v1;main@v1", 1, 1}, {"f#20@v1;main@v1", 2, 1});
    Lh__TopReply *reply = top(&fleet, 0, LH__KIND__HEAP);
    assert_int_equal(reply->n_stacks, 2);
    assert_int_equal(reply->stacks[0]->frames[0]->line, 20);
}

TEST(releases_match_by_function_names)
{
    AUTO_FLEET(fleet);
    fixture_process(&fleet, "a", 1);
    HOLD(&fleet, 1, {"f#10@v1;main@v1", 1, 1});
    fixture_process(&fleet, "b", 1);
    HOLD(&fleet, 1, {"f#14@v2;main@v2", 2, 1});
    Lh__TopReply *reply = top(&fleet, 0, LH__KIND__HEAP);
    assert_int_equal(reply->n_stacks, 1);
    assert_int_equal(reply->stacks[0]->live_bytes, 3);
    assert_int_equal(reply->stacks[0]->frames[0]->line, 14);
}

TEST(unnamed_frames_match_by_module_and_function_start)
{
    AUTO_FLEET(fleet);
    fixture_process(&fleet, "a", 1);
    HOLD(&fleet, 1, {"?100+8@lib;main@v1", 10, 1}, {"?100+c@lib;main@v2", 20, 1},
         {"?200+8@lib;main@v1", 2, 1}, {"?100+8@other;main@v1", 1, 1});
    Lh__TopReply *reply = top(&fleet, 0, LH__KIND__HEAP);
    assert_int_equal(reply->n_stacks, 3);
    assert_int_equal(reply->stacks[0]->live_bytes, 30);
    assert_null(reply->stacks[0]->frames[0]->function);
    assert_string_equal(reply->stacks[0]->frames[0]->offset, "0x10c");
}

TEST(an_engine_is_passed_over_only_on_the_way_to_a_named_script)
{
    static const struct {
        const char *frames;
        uint32_t blame;
    } cases[] = {
        {"v8::Heap::Grow@node;Builtins_Construct@node;sell@[jit];main@node", 2},
        {"v8::Heap::Grow@node;Builtins_Construct@node;main@node", 0},
        {"v8::Heap::Grow@libnode.so.108;?10@libnode.so.108;sell@[jit];main@node", 2},
        {"Unsafe_Allocate@libjvm.so;java.nio.Buffer.<init>(int)@[jit];Shop.sell()@[jit]", 2},
        {"inflateInit@libz.so;Interpreter@[jit];Shop.sell()@[jit];main@java", 0},
    };
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        AUTO_FLEET(fleet);
        struct lh_row row = {.stack = fixture_stack(&fleet, cases[i].frames), .live_bytes = 64};
        fixture_snapshot(&fleet, fixture_process(&fleet, "a", 1), 1, &row, 1);
        assert_int_equal(top(&fleet, 0, LH__KIND__HEAP)->stacks[0]->blame, cases[i].blame);
    }
}

TEST(what_is_unknown_or_lost_is_said_to_be)
{
    AUTO_FLEET(fleet);
    struct lh_row unknown_stack = {.stack = 7, .live_bytes = 64};
    fixture_snapshot(&fleet, fixture_process(&fleet, "a", 1), 1, &unknown_stack, 1)->lost_samples =
        3;
    Lh__TopReply *reply = top(&fleet, 0, LH__KIND__HEAP);
    assert_false(reply->has_live_count);
    assert_int_equal(reply->stacks[0]->n_frames, 0);
    assert_true(reply->stacks[0]->cut);
    assert_contains(reply->notes[0], "1 process lost samples");
}

static Lh__TopReply *top_by(const struct lh_fleet *fleet, Lh__Grouping by)
{
    Lh__TopQuery query = LH__TOP_QUERY__INIT;
    query.by = by;
    Lh__TopReply *reply;
    assert_ok(top_compute(test_arena(), fleet, &query, &reply));
    return reply;
}

static void assert_entries(const Lh__TopReply *reply, const char *expected)
{
    const char *text = "";
    for (size_t i = 0; i < reply->n_stacks; i++)
        text = test_text("%s%s=%lld ", text, reply->stacks[i]->name ? reply->stacks[i]->name : "?",
                         (long long)reply->stacks[i]->live_bytes);
    assert_string_equal(text, expected);
}

TEST(a_module_answers_for_what_it_asks_of_any_allocator)
{
    AUTO_FLEET(fleet);
    fixture_process(&fleet, "a", 1);
    HOLD(&fleet, 1, {"strdup@libc.so.6;parse@libxml.so.2.9;a@app;main@app", 100, 1},
         {"strdup@libc.so.6;parse@libxml.so.2.9;b@app;main@app", 100, 1},
         {"strdup@libc.so.6;parse@libxml.so.2.10;c@app;main@app", 10, 1},
         {"operator new@libstdc++.so.6;d@app;main@app", 20, 1},
         {"g_malloc@libglib.so;e@app;main@app", 20, 1},
         {"pool_alloc@libpool.so;f@app;main@app", 20, 1},
         {"pool_alloc@libpool.so;g@app;main@app", 20, 1},
         {"pool_alloc@libpool.so;draw@libui.so;main@app", 5, 1}, {"bare", 2, 1}, {"", 1, 1});
    Lh__TopReply *reply = top_by(&fleet, LH__GROUPING__MODULE);
    assert_entries(reply, "libxml.so.2.9=210 app=80 libui.so=5 ?=3 ");
    assert_int_equal(reply->stacks[0]->n_frames, 1);
    assert_string_equal(reply->stacks[0]->frames[0]->module, "libxml.so.2.9");
    assert_null(reply->stacks[0]->frames[0]->function);
    assert_int_equal(reply->stacks_total, 4);
}

TEST(a_function_answers_for_all_its_lines_and_callers)
{
    AUTO_FLEET(fleet);
    fixture_process(&fleet, "a", 1);
    HOLD(&fleet, 1, {"xmalloc;load#3@v1;a;main", 10, 1}, {"xmalloc;load#9@v1;b;main", 30, 1},
         {"grab;c;main", 4, 1}, {"grab;d;main", 3, 1}, {"grab;e;main", 2, 1},
         {"?100+8@db;dbMalloc@db;query@db;main", 1, 1});
    Lh__TopReply *reply = top_by(&fleet, LH__GROUPING__FUNCTION);
    assert_entries(reply, "load=40 c=4 d=3 e=2 query=1 ");
    assert_int_equal(reply->stacks[0]->frames[0]->line, 9);
    assert_contains(top_by(&fleet, LH__GROUPING__MODULE)->stacks[0]->name, "v1");
}

TEST(large_blocks_are_set_apart_in_every_view)
{
    AUTO_FLEET(fleet);
    uint64_t stack = fixture_stack(&fleet, "f@app");
    static const int64_t sizes[] = {255, 84999, 85000, 4 << 20};
    struct lh_row rows[LH_COUNT(sizes) + 1] = {{.stack = stack, .live_bytes = 7}};
    for (size_t i = 0; i < LH_COUNT(sizes); i++)
        rows[i + 1] = (struct lh_row){.stack = stack,
                                      .size_class = lh_size_class_of((uint64_t)sizes[i]),
                                      .live_bytes = sizes[i],
                                      .live_count = 1};
    fixture_snapshot(&fleet, fixture_process(&fleet, "a", 1), 1, rows, LH_COUNT(rows));
    for (Lh__Grouping by = LH__GROUPING__STACK; by < LH__GROUPING__SIZE; by++) {
        Lh__TopReply *reply = top_by(&fleet, by);
        assert_int_equal(reply->large_bytes, 85000 + (4 << 20));
        assert_int_equal(reply->stacks[0]->large_bytes, reply->large_bytes);
        assert_int_equal(reply->stacks[0]->large_count, 2);
        assert_contains(reply->notes[0], "Block sizes are unknown for 7 B");
    }
    Lh__TopReply *reply = top_by(&fleet, LH__GROUPING__SIZE);
    assert_entries(reply, "?=7 tiny=255 medium=84999 large=85000 huge=4194304 ");
    assert_false(reply->stacks[0]->has_large_bytes);
    assert_int_equal(reply->stacks[2]->large_bytes, 0);
    assert_int_equal(reply->stacks[2]->block_sizes->below_bytes, 85000);
    assert_false(reply->stacks[4]->block_sizes->has_below_bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(last_snapshots_add_up_with_the_largest_first),
        cmocka_unit_test(a_limit_cuts_the_list_but_not_the_totals),
        cmocka_unit_test(lines_of_one_build_stay_apart),
        cmocka_unit_test(releases_match_by_function_names),
        cmocka_unit_test(unnamed_frames_match_by_module_and_function_start),
        cmocka_unit_test(an_engine_is_passed_over_only_on_the_way_to_a_named_script),
        cmocka_unit_test(what_is_unknown_or_lost_is_said_to_be),
        cmocka_unit_test(a_module_answers_for_what_it_asks_of_any_allocator),
        cmocka_unit_test(a_function_answers_for_all_its_lines_and_callers),
        cmocka_unit_test(large_blocks_are_set_apart_in_every_view),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
