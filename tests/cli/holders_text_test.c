#include "cli/text/holders.h"
#include "tests/cli/capture.h"
#include "tests/server/analysis/scans.h"

static char *text_of(const Lh__WhyReply *reply, bool shows_all)
{
    struct capture capture;
    holders_print(reply, (struct holders_view){5, shows_all}, capture_begin(&capture));
    char *text = capture_end(&capture);
    assert_fits_the_screen(text);
    return text;
}

static struct made_scan shop_scan(void)
{
    struct made_scan made = scan_make();
    Lh__Holdings__Group *pages = scan_group(&made, "malloc;keep_pages#12;main#50", NULL, 409600, 0);
    Lh__Holdings__Span *span = scan_span(0, 0, 409600);
    scan_global(&made, "page_cache", 8, 8);
    SCAN_ADD(
        span, path,
        scan_step(scan_label(&made, scan_stack(&made, "add_shelf#7"), "vtable for Shelf"), 30));
    scan_hold(&made, pages, span);
    Lh__Holdings__Group *sessions =
        scan_group(&made, "open_session#20;main#51", "vtable for Session", 20480, 20480);
    scan_pair(&made, sessions, scan_group(&made, "listen#30;main#52", NULL, 200, 200));
    scan_group(&made, "read_config#3;main#49", NULL, 100, 0);
    return made;
}

TEST(screen_has_the_holders_then_what_is_lost_then_what_is_held)
{
    struct made_scan made = shop_scan();
    Lh__WhyReply *reply = scan_answer(&made, (struct why_wish){0});
    reply->node = "web-1";
    LH_PB_SET(reply, pause_us, 11200);
    assert_string_equal(text_of(reply, false),
                        "shop  pid 4211 on web-1, paused for 12 ms\n"
                        "The heap has 420 KiB in 4,303 blocks: 400 KiB held, 20 KiB lost\n"
                        "\n"
                        "     HOLDS     ALONE  LARGEST HOLDERS\n"
                        "   400 KiB   400 KiB  page_cache -> 30 x Shelf -> block from keep_pages\n"
                        "\n"
                        "LOST  20 KiB in 204 blocks of Session\n"
                        "  > open_session    shop.c:20\n"
                        "    main            shop.c:51\n"
                        "  in 204 cycles, made of\n"
                        "    204 x Session         from open_session shop.c:20\n"
                        "    2 blocks from listen  shop.c:30\n"
                        "\n"
                        "HELD  400 KiB in 4,096 blocks\n"
                        "  > keep_pages      shop.c:12\n"
                        "    main            shop.c:50\n"
                        "  held by page_cache\n"
                        "    -> 30 x Shelf             from add_shelf shop.c:7\n"
                        "    -> block from keep_pages  shop.c:12\n"
                        "\n"
                        "Showing 2 of 4 stacks; --limit 0 shows all.\n");
    assert_contains(text_of(reply, true), "read_config");
}

TEST(finding_has_its_sum_and_only_its_stacks)
{
    struct made_scan made = shop_scan();
    Lh__WhyReply *reply = scan_answer(&made, (struct why_wish){.type = "Session"});
    reply->finding_id = "7f3a9c";
    char *text = text_of(reply, false);
    assert_contains(text, "\nFinding 7f3a9c has 20 KiB in 204 blocks: nothing held, 20 KiB lost\n");
    assert_lacks(text, "page_cache");
}

TEST(missing_memory_is_never_shown_as_lost)
{
    struct made_scan made = shop_scan();
    made.scan->losses_unsure = made.scan->partial = true;
    made.scan->mode = LH__MODE__SAMPLED;
    char *text = text_of(scan_answer(&made, (struct why_wish){0}), false);
    assert_lacks(text, "LOST");
    assert_lacks(text, "cycle");
    assert_contains(text, "400 KiB held, 20 KiB unknown\nPartial: ");
    assert_contains(text, "UNKNOWN  20 KiB in 204 blocks of Session\n");
    assert_contains(text, "estimated from samples");
}

TEST(without_stacks_there_are_still_sizes_and_cycles)
{
    struct made_scan made = shop_scan();
    made.scan->holdings->n_groups = 0;
    made.scan->labels[0]->has_stack = false;
    LH_PB_SET(made.scan->labels[0], block_bytes, 65536);
    assert_contains(text_of(scan_answer(&made, (struct why_wish){0}), false),
                    "-> block of 64 KiB+\n");
    assert_contains(text_of(scan_answer(&made, (struct why_wish){0}), false),
                    "LOST  20 KiB in 204 cycles, made of\n    204 x Session ");
}

TEST(selection_is_shown_only_the_cycle_that_keeps_its_blocks)
{
    struct made_scan made = shop_scan();
    Lh__Holdings__Group *buffers = scan_group(&made, "read#9", "vtable for Buffer", 9000, 9000);
    buffers->direct_bytes = 0;
    buffers->owner = scan_step(made.scan->holdings->groups[1]->label, 7);
    char *text = text_of(scan_answer(&made, (struct why_wish){.type = "Buffer"}), false);
    assert_contains(text, "in 204 cycles");
    assert_contains(text, "other lost blocks, mostly\n    Session  from open_session shop.c:20\n");
    buffers->owner->label = made.scan->holdings->groups[0]->label;
    assert_lacks(text_of(scan_answer(&made, (struct why_wish){.type = "Buffer"}), false), "cycle");
}

TEST(stacks_of_a_finding_that_look_alike_are_shown_by_the_one_that_keeps_most)
{
    struct made_scan made = scan_make();
    scan_global(&made, "db", 8, 8);
    const char *stacks[] = {"malloc;query#4", "calloc;query#4", "malloc;update#9"};
    for (size_t i = 0; i < LH_COUNT(stacks); i++)
        scan_hold(&made, scan_group(&made, stacks[i], "vtable for Row", 9000 - 100 * i, 0),
                  scan_span(0, 0, 9000 - 100 * i));
    made.scan->holdings->groups[1]->retained_bytes = 17900;
    Lh__WhyReply *reply = scan_answer(&made, (struct why_wish){.type = "Row"});
    reply->finding_id = "7f3a9c";
    char *text = text_of(reply, false);
    assert_contains(text, "in 89 blocks of Row, which keep");
    assert_contains(text, "Showing 2 of 3 stacks");
}

TEST(block_is_singled_out_only_if_it_keeps_most_of_what_its_root_holds)
{
    struct made_scan made = shop_scan();
    Lh__Holdings__Retainer retainer = LH__HOLDINGS__RETAINER__INIT;
    retainer.retained_count = 2000;
    retainer.span = scan_span(0, 0, 204800);
    SCAN_ADD(retainer.span, path, scan_step(0, 2));
    SCAN_ADD(made.scan->holdings, retainers, &retainer);
    assert_lacks(text_of(scan_answer(&made, (struct why_wish){0}), false), "BEHIND");
    retainer.span->bytes = 307200;
    assert_contains(text_of(scan_answer(&made, (struct why_wish){0}), false),
                    "ALONE  BEHIND ONE BLOCK\n             300 KiB  page_cache -> 2 blocks from");
}

TEST(a_root_that_is_described_in_words_is_never_cut_like_a_name)
{
    struct made_scan made = scan_make();
    uint32_t root = scan_root(&made, LH__HEAP_ROOT__KIND__MAPPING);
    LH_PB_SET(made.scan->roots[root], stack, scan_stack(&made, "mmap;os::commit_memory_or_exit"));
    scan_hold(&made, scan_group(&made, "fill", NULL, 1000000, 0), scan_span(root, root, 999999));
    assert_contains(text_of(scan_answer(&made, (struct why_wish){0}), false),
                    "\n  held by a mapping from os::commit_memory_or_exit that");
}

TEST(a_slight_loss_takes_only_one_stack_of_the_screen)
{
    struct made_scan made = scan_make();
    scan_group(&made, "fill", NULL, 1000000, 0);
    scan_group(&made, "read_options", NULL, 300, 300);
    scan_group(&made, "set_title", NULL, 200, 200);
    char *text = text_of(scan_answer(&made, (struct why_wish){0}), false);
    assert_contains(text, "read_options");
    assert_lacks(text, "set_title");
    scan_group(&made, "drip", NULL, 5000, 5000);
    assert_contains(text_of(scan_answer(&made, (struct why_wish){0}), false), "set_title");
}

TEST(long_and_hostile_names_stay_on_the_screen)
{
    struct made_scan made = scan_make();
    const char *type = "vtable for company::storage::detail::ShardedCache<std::basic_string<char, "
                       "std::char_traits<char> >, company::Entry>";
    Lh__Holdings__Group *group = scan_group(
        &made, "company::storage::detail::insert_entry_if_absent\033[2J#123456", type, 100000, 0);
    Lh__Holdings__Span *span = scan_span(0, 0, 100000);
    scan_global(&made,
                test_text("company::storage::detail::Registry<%090d>::instance()::the_registry", 0),
                8, 8);
    for (int i = 0; i < 6; i++) {
        SCAN_ADD(span, path, scan_step(group->label, 1234567));
        LH_PB_SET(span->path[i], skipped_before, 9);
    }
    scan_hold(&made, group, span);
    char *text = text_of(scan_answer(&made, (struct why_wish){0}), false);
    assert_lacks(text, "\033");
    assert_contains(text, "::ShardedCache");
    assert_contains(text, "::the_registry");
    assert_contains(text, "-> (9 more blocks)\n");
    assert_contains(text, "-> (2,469,161 more blocks)\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(screen_has_the_holders_then_what_is_lost_then_what_is_held),
        cmocka_unit_test(finding_has_its_sum_and_only_its_stacks),
        cmocka_unit_test(missing_memory_is_never_shown_as_lost),
        cmocka_unit_test(without_stacks_there_are_still_sizes_and_cycles),
        cmocka_unit_test(selection_is_shown_only_the_cycle_that_keeps_its_blocks),
        cmocka_unit_test(stacks_of_a_finding_that_look_alike_are_shown_by_the_one_that_keeps_most),
        cmocka_unit_test(block_is_singled_out_only_if_it_keeps_most_of_what_its_root_holds),
        cmocka_unit_test(a_root_that_is_described_in_words_is_never_cut_like_a_name),
        cmocka_unit_test(a_slight_loss_takes_only_one_stack_of_the_screen),
        cmocka_unit_test(long_and_hostile_names_stay_on_the_screen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
