#include "cli/text/evidence.h"
#include "cli/text/next_step.h"
#include "tests/cli/capture.h"
#include "tests/server/analysis/shown.h"

static char *text_of(const Lh__ShowReply *reply)
{
    struct capture capture;
    capture_begin(&capture)->has_utf8 = true;
    evidence_print(reply, &capture.screen);
    char *text = capture_end(&capture);
    assert_fits_the_screen(text);
    return text;
}

static const struct source leak[] = {
    {.frames = "malloc;keep;serve;main",
     .behaviour = LEAKS,
     .amount = 0.02,
     .only_version = "next"},
    {.frames = "malloc;load;main", .behaviour = START_UP, .amount = 900},
    {.frames = NULL}};

static Lh__ShowReply *canary_reply(const char *function)
{
    AUTO_FLEET(fleet);
    struct world world = afternoon_of(1000);
    world.snapshots = 4;
    world.version = "old";
    world.canaries = 50;
    simulate(&fleet, 1, world, leak);
    return show_through(&fleet, function, 10);
}

TEST(a_thousand_nodes_take_a_few_lines_with_both_sides_shown)
{
    char *text = text_of(canary_reply("keep"));
    assert_contains(text, "on 50 of 1,000 nodes");
    assert_contains(text, "95% interval");
    assert_contains(text, "in next; not in old");
    assert_contains(text, " 50 nodes grow; 7 of them, from fastest to slowest:\n");
    assert_contains(text, " 950 nodes do not grow; 3 of them:\n");
    assert_contains(text, "▇█");
    assert_contains(text, "▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁▁       0 B");
    assert_contains(text, "Callers of keep\n      100%");
    assert_contains(text, "Stack\n    malloc\n  > keep\n    serve\n    main\n");
    assert_lacks(text, "settle");
}

TEST(what_is_level_is_drawn_from_zero_and_has_no_rate)
{
    char *text = text_of(canary_reply("load"));
    assert_contains(text, "LEVEL ");
    assert_contains(text, "▇▇▇▇▇▇▇▇");
    assert_lacks(text, "/h");
}

TEST(suspect_restarts_long_names_and_large_blocks_are_set_out)
{
    Lh__ShowReply *reply = canary_reply("keep");
    reply->finding->verdict = LH__VERDICT__SUSPECT;
    assert_true(LH_PB_ADD(test_arena(), reply->finding, caveats, "Wait a day."));
    Lh__NodeGrowth *node = reply->timeline->nodes[9];
    node->node = "ip-10-0-12-34.eu-west-1.compute.internal\033[2J";
    Lh__Restart again = LH__RESTART__INIT, upgrade = LH__RESTART__INIT;
    again.time_unix_ms = node->points[2]->time_unix_ms;
    again.version = "old";
    upgrade.time_unix_ms = node->points[5]->time_unix_ms;
    upgrade.version = "next";
    node->restarts = (Lh__Restart *[]){&again, &upgrade};
    node->n_restarts = 2;
    reply->sizes[reply->n_sizes - 1]->large = reply->sizes[reply->n_sizes - 1]->has_from_bytes =
        true;
    bool old_is_first = strcmp(reply->timeline->versions[0]->version, "old") == 0;
    char *text = text_of(reply);
    assert_contains(text, "What would settle it\n  - Wait a day.\n");
    assert_contains(text, "compute.internal?[2J\n");
    assert_contains(text, old_is_first ? "A▁▁|▁▁B▁" : "B▁▁|▁▁A▁");
    assert_contains(text, " Large blocks hold all of it:\n");
}

TEST(every_rate_of_threads_is_in_threads)
{
    Lh__ShowReply *reply = canary_reply("keep");
    reply->finding->kind = LH__KIND__THREAD;
    reply->finding->block_bytes = 8 * LH_MIB;
    reply->finding->fleet_bytes_per_hour = 1600 * LH_MIB;
    reply->timeline->nodes[0]->live_bytes = 96 * LH_MIB;
    reply->timeline->nodes[0]->bytes_per_hour = 36 * LH_MIB;
    char *text = text_of(reply);
    assert_contains(text, "+4 threads/h a node");
    assert_contains(text, "+200 threads/h in all");
    assert_contains(text, "THREADS        RATE\n");
    assert_contains(text, " 12      +4.5/h\n");
    assert_lacks(text, "B/h");
}

static char *next_lines(struct next_step step, Lh__Kind kind)
{
    Lh__Finding finding = LH__FINDING__INIT;
    finding.id = "7f3a9c";
    finding.kind = kind;
    struct capture capture;
    next_step_print(&step, &finding, capture_begin(&capture));
    return capture_end(&capture);
}

static char *next_line(struct next_step step)
{
    return next_lines(step, LH__KIND__HEAP);
}

TEST(why_is_offered_only_for_the_heap_of_running_processes)
{
    Lh__Selection select = LH__SELECTION__INIT;
    select.node = "web-1";
    LH_PB_SET(&select, since_unix_ms, EPOCH_UNIX_MS);
    struct next_step step = {.select = &select};
    assert_contains(next_line(step), "Z\n        leakhound why 7f3a9c --node web-1\n");
    assert_lacks(next_lines(step, LH__KIND__MMAP), "why");
    LH_PB_SET(&select, until_unix_ms, EPOCH_UNIX_MS);
    assert_lacks(next_line(step), "why");
}

TEST(next_step_can_be_pasted)
{
    assert_string_equal(next_line((struct next_step){0}),
                        "  next: leakhound show 7f3a9c\n        leakhound why 7f3a9c\n");
    Lh__Selection select = LH__SELECTION__INIT;
    select.service = "shop";
    select.node = "web 1";
    LH_PB_SET(&select, since_unix_ms, EPOCH_UNIX_MS);
    char *files[9] = {"it's.jsonl", "-x", "-"};
    assert_string_equal(
        next_line((struct next_step){&select, files, .file_count = 3}),
        "  next: leakhound show 7f3a9c --node 'web 1' --since 2026-09-21T14:13:20Z \\\n"
        "    --service shop 'it'\\''s.jsonl' ./-x -\n");
    assert_string_equal(
        next_line((struct next_step){.symbols = {(char *[]){"my build"}, 1, 1}}),
        "  next: leakhound show 7f3a9c --symbols 'my build'\n        leakhound why 7f3a9c\n");
    assert_string_equal(next_line((struct next_step){NULL, files, .file_count = 9}),
                        "  next: leakhound show 7f3a9c FILE...\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thousand_nodes_take_a_few_lines_with_both_sides_shown),
        cmocka_unit_test(what_is_level_is_drawn_from_zero_and_has_no_rate),
        cmocka_unit_test(suspect_restarts_long_names_and_large_blocks_are_set_out),
        cmocka_unit_test(every_rate_of_threads_is_in_threads),
        cmocka_unit_test(why_is_offered_only_for_the_heap_of_running_processes),
        cmocka_unit_test(next_step_can_be_pasted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
