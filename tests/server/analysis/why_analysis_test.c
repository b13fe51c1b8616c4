#include "server/analysis/frames.h"
#include "server/analysis/why/check.h"
#include "server/analysis/why/types.h"
#include "tests/server/analysis/scans.h"

#define ALL ((struct why_wish){0})
#define SHARED(type)                                                                               \
    "vtable for std::_Sp_counted_ptr_inplace<" type                                                \
    ", std::allocator<void>, (__gnu_cxx::_Lock_policy)2>"

static const char *blamed(const Lh__WhyStack *stack)
{
    return stack->frames[stack->blame]->function;
}

TEST(words_of_one_variable_are_one_holder_that_retains_the_spans_within_it)
{
    struct made_scan made = scan_make();
    Lh__Holdings__Group *pages = scan_group(&made, "malloc;keep_pages;main", NULL, 1000, 0);
    uint32_t first = scan_global(&made, "page_cache", 0x4000, 0x4000);
    uint32_t middle = scan_global(&made, "page_cache", 0x4000, 0x4800);
    uint32_t last = scan_global(&made, "page_cache", 0x4000, 0x4ff8);
    uint32_t namesake = scan_global(&made, "page_cache", 0x5000, 0x5000);
    scan_hold(&made, pages, scan_span(namesake, namesake, 400));
    scan_hold(&made, pages, scan_span(first, middle, 300));
    scan_hold(&made, pages, scan_span(last, last, 300));
    // The blocks of the last word are also reached from the other variable.
    made.scan->holdings->retained[2]->last_root = namesake;

    Lh__WhyReply *reply = scan_answer(&made, ALL);
    assert_int_equal(reply->n_holders, 2);
    assert_string_equal(reply->holders[0]->root, "page_cache");
    assert_int_equal(reply->holders[0]->kind, LH__WHY_HOLDER__KIND__VARIABLE);
    assert_string_equal(reply->holders[0]->module, "shop");
    assert_int_equal(reply->holders[0]->bytes, 600);
    assert_int_equal(reply->holders[0]->retained_bytes, 300);
    assert_int_equal(reply->holders[1]->retained_bytes, 400);
    assert_int_equal(reply->stacks[0]->held_by[0]->bytes, 600);
    assert_string_equal(reply->stacks[0]->held_by[0]->path[0]->frame->function, "keep_pages");
}

TEST(every_kind_of_root_has_a_plain_name)
{
    struct made_scan made = scan_make();
    Lh__Holdings__Group *group = scan_group(&made, "fill", NULL, 100000, 0);
    uint32_t alpha = scan_global(&made, "alpha", 0x10, 0x10);
    uint32_t beta = scan_global(&made, "beta", 0x18, 0x18);
    uint32_t word = scan_global(&made, NULL, 0, 0x100), near = scan_global(&made, NULL, 0, 0x110);
    uint32_t far = scan_global(&made, NULL, 0, 0x900), farther = scan_global(&made, NULL, 0, 0xa00);
    scan_hold(&made, group, scan_span(alpha, beta, 900));
    scan_hold(&made, group, scan_span(word, word, 400));
    scan_hold(&made, group, scan_span(near, near, 400));
    scan_hold(&made, group, scan_span(far, farther, 700));
    for (int kind = LH__HEAP_ROOT__KIND__THREAD_LOCAL; kind <= LH__HEAP_ROOT__KIND__UNKNOWN;
         kind++) {
        uint32_t root = scan_root(&made, kind);
        LH_PB_SET(made.scan->roots[root], thread, 7);
        LH_PB_SET(made.scan->roots[root], stack, scan_stack(&made, "mmap;grow_pool(int);main"));
        made.scan->roots[root]->thread_name = "io\n1";
        scan_hold(&made, group, scan_span(root, root, (uint64_t)(100 - kind)));
    }
    const char *names[] = {"variables from alpha to beta",
                           "shop+0x100",
                           "shop+0x900 to +0xa00",
                           "thread-locals of thread 7 (io?1)",
                           "stack of thread 7 (io?1)",
                           "finished threads",
                           "the kernel's epoll sets",
                           "a mapping from grow_pool that could not be interpreted",
                           "memory that could not be interpreted"};
    Lh__WhyReply *reply = scan_answer(&made, ALL);
    assert_int_equal(reply->n_holders, LH_COUNT(names));
    for (size_t i = 0; i < LH_COUNT(names); i++)
        assert_string_equal(reply->holders[i]->root, names[i]);
    assert_int_equal(reply->holders[0]->kind, LH__WHY_HOLDER__KIND__VARIABLES);
    assert_int_equal(reply->holders[1]->bytes, 800);
    assert_int_equal(reply->holders[8]->kind, LH__WHY_HOLDER__KIND__UNINTERPRETED);
}

TEST(like_threads_are_one_holder_but_for_one_that_outweighs_the_rest)
{
    struct made_scan made = scan_make();
    Lh__Holdings__Group *group = scan_group(&made, "fill", NULL, 100000, 0);
    const struct {
        char *name;
        uint64_t bytes;
    } threads[] = {{"io-1", 300}, {"io-2", 5000}, {"io-3", 300}, {"timer", 400}, {"io-10", 200}};
    for (size_t i = 0; i < LH_COUNT(threads); i++) {
        uint32_t root = scan_root(&made, LH__HEAP_ROOT__KIND__STACK);
        LH_PB_SET(made.scan->roots[root], thread, (int64_t)i + 1);
        made.scan->roots[root]->thread_name = threads[i].name;
        scan_hold(&made, group, scan_span(root, root, threads[i].bytes));
    }
    made.scan->holdings->retained[2]->bytes = 100;
    Lh__WhyReply *reply = scan_answer(&made, ALL);
    assert_int_equal(reply->n_holders, 3);
    assert_string_equal(reply->holders[0]->root, "stack of thread 2 (io-2)");
    assert_string_equal(reply->holders[1]->root, "stacks of 3 threads (io)");
    assert_int_equal(reply->holders[1]->bytes, 800);
    assert_int_equal(reply->holders[1]->retained_bytes, 600);
    assert_string_equal(reply->holders[2]->root, "stack of thread 4 (timer)");
    assert_string_equal(reply->stacks[0]->held_by[1]->root, "stacks of 3 threads (io)");
}

TEST(only_a_vtable_gives_a_type)
{
    const struct {
        const char *symbol, *type;
        bool is_shared;
    } cases[] = {
        {"vtable for shop::Cart<int, long>", "shop::Cart<int, long>"},
        {"vtable for (anonymous namespace)::Till", "Till"},
        {SHARED("std::pair<int, void (*)(int, int)>"), "std::pair<int, void (*)(int, int)>", true},
        {"vtable for std::__1::__shared_ptr_emplace<Till, std::__1::allocator<Till> >", "Till",
         true},
        {"vtable for std::_Sp_counted_ptr_inplace<Cut<", "Cut<", true},
        {"typeinfo for Till", ""},
        {"file_operations", ""},
        {NULL, ""}};
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        struct block_type type;
        assert_ok(block_type_of(test_arena(), cases[i].symbol, &type));
        assert_string_equal(type.name ? type.name : "", cases[i].type);
        assert_int_equal(type.is_shared, cases[i].is_shared);
    }
}

TEST(type_keeps_its_stacks_and_one_that_is_absent_is_told_the_others)
{
    struct made_scan made = scan_make();
    scan_group(&made, "a", "vtable for shop::Cart<ns::Item>", 300, 0);
    scan_group(&made, "b", SHARED("shop::CartItem"), 200, 0);
    scan_group(&made, "c", NULL, 100, 0);
    const char *ways[] = {"Cart", "shop::Cart", "shop::Cart<ns::Item>"};
    for (size_t i = 0; i < LH_COUNT(ways); i++) {
        Lh__WhyReply *reply = scan_answer(&made, (struct why_wish){.type = ways[i]});
        assert_int_equal(reply->stacks_total, 1);
        assert_string_equal(blamed(reply->stacks[0]), "a");
        assert_int_equal(reply->live_bytes, 600);
    }
    Lh__WhyReply *reply = scan_answer(&made, (struct why_wish){.type = "Item"});
    assert_int_equal(reply->n_stacks, 0);
    assert_contains(reply->notes[0], "The heap has shop::Cart<ns::Item>, shop::CartItem.");
}

TEST(steps_that_names_do_not_tell_apart_are_folded)
{
    struct made_scan made = scan_make();
    Lh__Holdings__Group *leaves = scan_group(&made, "xmalloc;add_leaf#5;main", NULL, 100, 0);
    Lh__Holdings__Span *span = scan_span(0, 0, 100);
    scan_global(&made, "tree", 8, 8);
    // A first word may point at any of a module's strings or tables.
    uint32_t one = scan_label(&made, scan_stack(&made, "xmalloc;add_node#9;load"), "names");
    uint32_t other = scan_label(&made, scan_stack(&made, "xmalloc;add_node#9;reload"), NULL);
    SCAN_ADD(span, path, scan_step(one, 2));
    SCAN_ADD(span, path, scan_step(other, 3));
    SCAN_ADD(span, path, scan_step(other, 1));
    LH_PB_SET(span->path[2], skipped_before, 40);
    scan_hold(&made, leaves, span);
    uint32_t sized = scan_label(&made, 0, NULL);
    made.scan->labels[sized]->has_stack = false;
    LH_PB_SET(made.scan->labels[sized], block_bytes, 48);
    SCAN_ADD(span, path, scan_step(sized, 1));

    const Lh__WhyHolder *holder = scan_answer(&made, ALL)->holders[0];
    assert_int_equal(holder->n_path, 4);
    assert_int_equal(holder->path[0]->count, 5);
    assert_null(holder->path[0]->type);
    assert_int_equal(holder->path[0]->frame->line, 9);
    assert_int_equal(holder->path[1]->skipped_before, 40);
    assert_string_equal(holder->path[2]->frame->function, "add_leaf");
    assert_null(holder->path[3]->frame);
    assert_int_equal(holder->path[3]->block_bytes, 48);
}

TEST(stripped_code_is_shown_by_its_named_caller_and_stripped_data_gets_advice)
{
    struct made_scan made = scan_make();
    Lh__Holdings__Group *group =
        scan_group(&made, "malloc;?10+4@libdb.so;open_db;main", NULL, LH_MIB, 0);
    scan_global(&made, NULL, 0, 0x4070);
    scan_hold(&made, group, scan_span(0, 0, LH_MIB));
    Lh__WhyReply *reply = scan_answer(&made, ALL);
    assert_null(blamed(reply->stacks[0]));
    assert_string_equal(reply->holders[0]->path[0]->frame->function, "open_db");
    assert_contains(reply->notes[0], "shop+0x4070 is a variable with no symbol");
}

TEST(stripped_code_is_not_shown_by_the_library_that_calls_it_back)
{
    struct made_scan made = scan_make();
    const char *frames = "malloc;?10+4@cache;event_loop@libevent.so;?90+4@cache";
    scan_global(&made, "slabs", 8, 8);
    scan_hold(&made, scan_group(&made, frames, NULL, 100, 0), scan_span(0, 0, 100));
    const Lh__Frame *frame = scan_answer(&made, ALL)->holders[0]->path[0]->frame;
    assert_null(frame->function);
    assert_string_equal(frame->module, "cache");
}

TEST(a_librarys_constructor_is_blamed_and_not_the_loader_that_runs_it)
{
    struct made_scan made = scan_make();
    scan_group(&made, "make_pool@libstdc++.so.6;_dl_init@ld-linux.so;begin@ld-linux.so", NULL, 200,
               0);
    scan_group(&made, "add_scope@ld-linux.so;begin@ld-linux.so", NULL, 100, 0);
    Lh__WhyReply *reply = scan_answer(&made, ALL);
    assert_string_equal(blamed(reply->stacks[0]), "make_pool");
    assert_string_equal(blamed(reply->stacks[1]), "begin");

    made = scan_make();
    scan_global(&made, "pool", 8, 8);
    scan_hold(&made, scan_group(&made, "?10+4@libstdc++.so.6;_dl_init@ld-linux.so", NULL, 100, 0),
              scan_span(0, 0, 100));
    assert_string_equal(scan_answer(&made, ALL)->holders[0]->path[0]->frame->module,
                        "libstdc++.so.6");
}

TEST(stacks_are_merged_as_top_merges_them)
{
    struct made_scan made = scan_make();
    scan_group(&made, "malloc;fill#3;main#8", NULL, 300, 100);
    scan_group(&made, "malloc;fill#3;main#8", NULL, 200, 200);
    scan_group(&made, "malloc;fill#4;main#8", NULL, 100, 0);
    Lh__WhyReply *reply = scan_answer(&made, ALL);
    assert_int_equal(reply->n_stacks, 2);
    assert_int_equal(reply->stacks[0]->live_bytes, 500);
    assert_int_equal(reply->stacks[0]->lost_bytes, 300);
    assert_int_equal(reply->stacks[0]->held_bytes, 200);
}

TEST(cycle_names_its_members_and_needs_a_tenth_of_the_lost_bytes)
{
    struct made_scan made = scan_make();
    Lh__Holdings__Group *sessions = scan_group(&made, "open;main", SHARED("Session"), 2000, 2000);
    Lh__Holdings__Group *callbacks = scan_group(&made, "listen;main", NULL, 1000, 1000);
    Lh__Holdings__Group *buffers = scan_group(&made, "read;main", NULL, 900, 900);
    scan_pair(&made, sessions, callbacks);
    buffers->direct_bytes = 0;
    buffers->owner = scan_step(sessions->label, 20);
    sessions->cycle_bytes = 200;
    callbacks->cycle_bytes = 99;

    Lh__WhyReply *reply = scan_answer(&made, ALL);
    assert_true(reply->stacks[0]->in_cycle && reply->stacks[0]->shared);
    Lh__WhyMember **members = reply->stacks[0]->cycle->members;
    assert_string_equal(members[0]->blocks->type, "Session");
    assert_string_equal(members[1]->frames[members[1]->blame]->function, "listen");
    assert_false(reply->stacks[1]->in_cycle || reply->stacks[1]->cycle);
    assert_false(reply->stacks[2]->in_cycle);
    assert_string_equal(reply->stacks[2]->lost_owner->type, "Session");
    assert_int_equal(reply->n_cycles, 1);

    made.scan->losses_unsure = true;
    reply = scan_answer(&made, ALL);
    assert_int_equal(reply->unknown_bytes, 3900);
    assert_false(reply->lost_bytes || reply->lost_count || reply->n_cycles);
    for (size_t i = 0; i < reply->n_stacks; i++) {
        const Lh__WhyStack *stack = reply->stacks[i];
        assert_int_equal(stack->unknown_bytes, stack->live_bytes);
        assert_false(stack->lost_bytes || stack->lost_count || stack->held_bytes ||
                     stack->in_cycle || stack->cycle || stack->lost_owner);
    }
}

TEST(limit_keeps_the_worst_loss_and_the_largest_holder)
{
    struct made_scan made = scan_make();
    scan_group(&made, "index", NULL, 9000000, 0);
    scan_group(&made, "cache", NULL, 1000000, 0);
    scan_group(&made, "drip", NULL, 9000, 9000);
    scan_group(&made, "speck", NULL, 100, 100);
    made.scan->holdings->groups_total = 5000;
    Lh__WhyReply *reply = scan_answer(&made, (struct why_wish){.limit = 2});
    assert_true(reply->truncated);
    assert_int_equal(reply->stacks_total, 4);
    assert_string_equal(blamed(reply->stacks[0]), "drip");
    assert_string_equal(blamed(reply->stacks[1]), "index");
    assert_contains(reply->notes[0], "heaviest 4 of 5,000 stacks");
}

TEST(finding_keeps_its_stacks_and_its_blame)
{
    struct made_scan made = scan_make();
    const char *stacks[] = {"note;get;main", "note;put;main", "note;list;main", "cache;main"};
    for (size_t i = 0; i < LH_COUNT(stacks); i++)
        scan_group(&made, stacks[i], NULL, 100, 50 * (i % 2));
    bool is_of_finding[] = {true, true, true, false};
    Lh__WhyReply *reply;
    struct named_scan named = {made.scan, made.stacks.items, is_of_finding,
                               frame_function_key(&(struct lh_frame){.function = "note"})};
    assert_ok(why_compute(test_arena(), &named, (struct why_wish){.limit = 1}, &reply));
    assert_int_equal(reply->stacks_total, 3);
    assert_int_equal(reply->selected->held_bytes, 250);
    assert_int_equal(reply->selected->lost_bytes, 50);
    assert_string_equal(blamed(reply->stacks[0]), "note");
}

TEST(every_index_and_figure_from_a_node_is_checked)
{
    struct made_scan made = scan_make();
    Lh__HeapScan *scan = made.scan;
    Lh__Holdings *all = scan->holdings;
    Lh__Holdings__Group *group = scan_group(&made, "a", "vtable for A", 300, 100);
    scan_pair(&made, group, scan_group(&made, "b", NULL, 100, 100));
    scan_global(&made, "v", 8, 8);
    LH_PB_SET(scan->roots[0], stack, 0);
    SCAN_ADD(group, held_by, scan_span(0, 0, 200));
    SCAN_ADD(all, held, scan_span(0, 0, 200));
    SCAN_ADD(all, retained, scan_span(0, 0, 200));
    SCAN_ADD(all->held[0], path, scan_step(0, 1));
    Lh__Holdings__Step *step = all->held[0]->path[0];
    LH_PB_SET(step, group, 0);
    group->owner = scan_step(0, 1);
    Lh__Holdings__Retainer retainer = LH__HOLDINGS__RETAINER__INIT;
    retainer.span = scan_span(0, 0, 200);
    SCAN_ADD(all, retainers, &retainer);
    assert_int_equal(scan_answer(&made, ALL)->n_retainers, 1);

    uint32_t stacks = (uint32_t)made.stacks.count;
    const struct {
        uint32_t *field, count;
    } indexes[] = {{&scan->labels[0]->stack, stacks},
                   {&scan->labels[0]->vtable, stacks},
                   {&scan->roots[0]->address, stacks},
                   {&scan->roots[0]->stack, stacks},
                   {&group->group, stacks},
                   {&step->group, stacks},
                   {&group->label, 2},
                   {&step->label, 2},
                   {&group->owner->label, 2},
                   {&all->cycles[0]->members[1]->label, 2},
                   {&group->cycle, 1},
                   {&group->held_by[0]->first_root, 1},
                   {&all->held[0]->last_root, 1},
                   {&all->retained[0]->first_root, 1},
                   {&retainer.span->last_root, 1},
                   {(uint32_t *)&scan->mode, 3},
                   {(uint32_t *)&scan->roots[0]->kind, 7}};
    for (size_t i = 0; i < LH_COUNT(indexes); i++) {
        uint32_t sound = *indexes[i].field;
        *indexes[i].field = indexes[i].count;
        assert_fails(scan_check(scan), LH_MALFORMED, "it refers to");
        *indexes[i].field = sound;
    }
    uint64_t *figures[] = {&all->live_bytes,     &all->lost_bytes,       &group->live_bytes,
                           &group->lost_bytes,   &group->cycle_bytes,    &step->count,
                           &all->held[0]->bytes, &all->cycles[0]->bytes, &retainer.retained_count};
    for (size_t i = 0; i < LH_COUNT(figures); i++) {
        uint64_t sound = *figures[i];
        *figures[i] = UINT64_MAX;
        assert_fails(scan_check(scan), LH_MALFORMED, "it has");
        *figures[i] = sound;
    }
}

TEST(sums_of_very_many_large_figures_do_not_overflow)
{
    struct made_scan made = scan_make();
    Lh__Holdings__Group *group = scan_group(&made, "a", NULL, 100, 0);
    scan_global(&made, "v", 8, 8);
    for (int i = 0; i < 10000; i++)
        scan_hold(&made, group, scan_span(0, 0, LH_MAX_QUANTITY));
    assert_int_equal(scan_answer(&made, ALL)->holders[0]->retained_bytes, LH_MAX_QUANTITY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_of_one_variable_are_one_holder_that_retains_the_spans_within_it),
        cmocka_unit_test(every_kind_of_root_has_a_plain_name),
        cmocka_unit_test(like_threads_are_one_holder_but_for_one_that_outweighs_the_rest),
        cmocka_unit_test(only_a_vtable_gives_a_type),
        cmocka_unit_test(type_keeps_its_stacks_and_one_that_is_absent_is_told_the_others),
        cmocka_unit_test(steps_that_names_do_not_tell_apart_are_folded),
        cmocka_unit_test(stripped_code_is_shown_by_its_named_caller_and_stripped_data_gets_advice),
        cmocka_unit_test(stripped_code_is_not_shown_by_the_library_that_calls_it_back),
        cmocka_unit_test(a_librarys_constructor_is_blamed_and_not_the_loader_that_runs_it),
        cmocka_unit_test(stacks_are_merged_as_top_merges_them),
        cmocka_unit_test(cycle_names_its_members_and_needs_a_tenth_of_the_lost_bytes),
        cmocka_unit_test(limit_keeps_the_worst_loss_and_the_largest_holder),
        cmocka_unit_test(finding_keeps_its_stacks_and_its_blame),
        cmocka_unit_test(every_index_and_figure_from_a_node_is_checked),
        cmocka_unit_test(sums_of_very_many_large_figures_do_not_overflow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
