#include "cli/text/findings.h"
#include "cli/text/stack.h"
#include "proto/pb.h"
#include "tests/cli/capture.h"

static void add_frame(Lh__Finding *finding, const char *function, const char *file, uint32_t line)
{
    Lh__Frame *frame = lh_pb_new(test_arena(), &lh__frame__descriptor);
    assert_non_null(frame);
    frame->function = (char *)function;
    frame->file = (char *)file;
    LH_PB_SET(frame, line, line);
    assert_true(LH_PB_ADD(test_arena(), finding, frames, frame));
}

static Lh__Finding *add_finding(Lh__LeaksReply *reply, Lh__Verdict verdict, int64_t live_bytes)
{
    Lh__Finding *finding = lh_pb_new(test_arena(), &lh__finding__descriptor);
    assert_non_null(finding);
    finding->id = "7f3a9c";
    finding->service = "checkout";
    finding->verdict = verdict;
    finding->live_bytes = live_bytes;
    finding->stacks = finding->nodes_growing = finding->nodes_total = 1;
    assert_true(LH_PB_ADD(test_arena(), reply, findings, finding));
    return finding;
}

static Lh__Finding *add_leak(Lh__LeaksReply *reply)
{
    Lh__Finding *leak = add_finding(reply, LH__VERDICT__LEAK, 30 * LH_GIB);
    add_frame(leak, "xmalloc", "src/util.c", 7);
    add_frame(leak, "open_session(User const&)", "src/session.cpp", 88);
    add_frame(leak, "handle_login", "src/http/login.cpp", 41);
    add_frame(leak, "main", "src/main.cpp", 12);
    add_frame(leak, "__libc_start_main", NULL, 0);
    leak->blame = 1;
    leak->fleet_bytes_per_hour = 97 * 2355 * LH_KIB;
    return leak;
}

static char *print(const Lh__LeaksReply *reply)
{
    struct capture capture;
    findings_print(reply, NULL, capture_begin(&capture));
    return capture_end(&capture);
}

static char *print_stack(struct stack_text stack, size_t most_frames)
{
    struct capture capture;
    stack_print(stack, most_frames, capture_begin(&capture));
    return capture_end(&capture);
}

TEST(a_fleets_leak_is_one_screen)
{
    Lh__LeaksReply reply = LH__LEAKS_REPLY__INIT;
    LH_PB_SET(&reply, until_unix_ms, 7 * LH_DAY_MS);
    Lh__Finding *leak = add_leak(&reply);
    leak->nodes_growing = 97;
    leak->nodes_total = 100;
    leak->since_version = "2.4.0";
    leak->stacks = 6;
    LH_PB_SET(leak, since_unix_ms, LH_DAY_MS);
    LH_PB_SET(leak, share_of_growth, 0.94);
    LH_PB_SET(leak, seconds_to_limit, 11 * 86400);
    LH_PB_SET(leak, block_bytes, 14 * LH_KIB);
    LH_PB_SET(leak, share_freed, 0);
    add_frame(add_finding(&reply, LH__VERDICT__LEVEL, 31 * LH_GIB), "search_index", NULL, 0);
    add_frame(add_finding(&reply, LH__VERDICT__LEVEL, 6350 * LH_MIB), "price_cache", NULL, 0);
    assert_string_equal(
        print(&reply), "LEAK 7f3a9c  checkout  +2.3 MiB/h a node, on 97 of 100 nodes, since 2.4.0\n"
                       "  > open_session    src/session.cpp:88\n"
                       "    handle_login    src/http/login.cpp:41\n"
                       "    main            src/main.cpp:12\n"
                       "  94% of the service's growth; 30 GiB live; memory limit in 11 days\n"
                       "  6 stacks merged, 14 KiB a block, none freed in 6 days\n"
                       "\n"
                       "Large but level: search_index (31 GiB), price_cache (6.2 GiB)\n");
}

TEST(what_is_unknown_is_left_out_and_doubts_are_shown)
{
    Lh__LeaksReply reply = LH__LEAKS_REPLY__INIT;
    Lh__Finding *suspect = add_finding(&reply, LH__VERDICT__SUSPECT, LH_MIB);
    suspect->service = NULL;
    suspect->kind = LH__KIND__MMAP;
    suspect->fleet_bytes_per_hour = 512;
    suspect->blame = 9;
    LH_PB_SET(suspect, share_freed, 0.9999);
    assert_true(LH_PB_SAY(test_arena(), suspect, caveats, "Samples were lost."));
    reply.truncated = true;
    reply.findings_total = 3;
    assert_string_equal(print(&reply), "SUSPECT 7f3a9c  +512 B/h\n"
                                       "    (no stack was recorded)\n"
                                       "  1.0 MiB mapped\n"
                                       "  under 1% of its mappings still live\n"
                                       "  caveat: Samples were lost.\n"
                                       "\n"
                                       "Showing 1 of 3 findings; --limit 0 shows all.\n");
}

TEST(threads_are_counted_and_not_only_weighed)
{
    Lh__LeaksReply reply = LH__LEAKS_REPLY__INIT;
    Lh__Finding *leak = add_finding(&reply, LH__VERDICT__LEAK, 8 * LH_GIB);
    add_frame(leak, "start_job", NULL, 0);
    leak->kind = LH__KIND__THREAD;
    leak->fleet_bytes_per_hour = 240 * LH_MIB;
    LH_PB_SET(leak, block_bytes, 8 * LH_MIB);
    LH_PB_SET(leak, share_of_growth, 1);
    LH_PB_SET(leak, share_freed, 0);
    assert_string_equal(
        print(&reply),
        "LEAK 7f3a9c  checkout  +30 threads/h\n"
        "  > start_job\n"
        "  1,024 threads neither joined nor detached; 8.0 GiB mapped for thread stacks\n"
        "  8.0 MiB a thread, none joined\n");
    leak->fleet_bytes_per_hour = 4 * LH_MIB;
    LH_PB_SET(leak, fleet_bytes_per_hour_low, 2 * LH_MIB);
    LH_PB_SET(leak, fleet_bytes_per_hour_high, 12 * LH_MIB);
    assert_contains(print(&reply), "  +0.5 threads/h\n");
    assert_contains(print(&reply), "  between 0.25 and 1.5 threads/h (95%)\n");
}

TEST(with_no_leak_the_notes_are_the_answer)
{
    Lh__LeaksReply reply = LH__LEAKS_REPLY__INIT;
    assert_true(LH_PB_SAY(test_arena(), &reply, notes, "Too early to tell."));
    assert_string_equal(print(&reply), "Too early to tell.\n");
    reply.processes = 6;
    reply.nodes = 3;
    LH_PB_SET(&reply, since_unix_ms, 0);
    LH_PB_SET(&reply, until_unix_ms, 5 * LH_MINUTE_MS);
    assert_string_equal(print(&reply), "No leak found in 6 processes on 3 nodes, over 5 min.\n"
                                       "Too early to tell.\n");
}

TEST(long_names_and_lists_fit_the_screen)
{
    Lh__LeaksReply reply = LH__LEAKS_REPLY__INIT;
    Lh__Finding *leak = add_leak(&reply);
    leak->service = "a-service-whose-name-takes-up-half-of-the-line";
    leak->nodes_total = 1000;
    leak->frames[1]->function = test_text("%090d::%030d<int>(int)", 1, 2);
    leak->frames[1]->file = test_text("%030d/%030d/session.cpp", 1, 2);
    for (int i = 0; i < 9; i++)
        add_frame(add_finding(&reply, LH__VERDICT__LEVEL, LH_GIB), "load_a_table", NULL, 0);
    char *text = print(&reply);
    assert_fits_the_screen(text);
    assert_contains(text, "session.cpp:88\n");
    assert_contains(text, "load_a_table (1.0 GiB in checkout),\n  load_a_table");
}

TEST(a_whole_stack_has_the_frames_on_both_sides_and_admits_to_being_cut)
{
    Lh__LeaksReply reply = LH__LEAKS_REPLY__INIT;
    Lh__Finding *leak = add_leak(&reply);
    assert_string_equal(print_stack(STACK_TEXT_OF(leak), 1),
                        "  > open_session    src/session.cpp:88\n");
    leak->cut = true;
    assert_contains(print(&reply), "(cut after 5 frames");
    assert_string_equal(print_stack(STACK_TEXT_OF(leak), 0),
                        "    xmalloc            src/util.c:7\n"
                        "  > open_session       src/session.cpp:88\n"
                        "    handle_login       src/http/login.cpp:41\n"
                        "    main               src/main.cpp:12\n"
                        "    __libc_start_main\n"
                        "    (cut after 5 frames: the outer callers were not recorded)\n");
}

TEST(a_frame_with_no_name_is_shown_with_what_it_calls)
{
    Lh__LeaksReply reply = LH__LEAKS_REPLY__INIT;
    const Lh__Finding *leak = add_leak(&reply);
    Lh__Frame *stripped = leak->frames[leak->blame];
    stripped->function = stripped->file = NULL;
    stripped->module = "shop";
    stripped->offset = "0x4785";
    assert_string_equal(print_stack(STACK_TEXT_OF(leak), 1), "    xmalloc         src/util.c:7\n"
                                                             "  > shop+0x4785\n");
}

TEST(the_interval_and_where_it_does_not_occur_are_shown)
{
    Lh__LeaksReply reply = LH__LEAKS_REPLY__INIT;
    Lh__Finding *leak = add_leak(&reply);
    char *names[] = {"a", "b", "c", "d", "e"}, *versions[] = {"2.3", "2.4"};
    leak->nodes_total = 2000;
    leak->nodes_with = names;
    leak->n_nodes_with = leak->nodes_growing = 1;
    leak->nodes_without = names + 1;
    leak->n_nodes_without = 4;
    leak->nodes_clear = 1999;
    leak->versions_without = versions;
    leak->versions_with = versions + 1;
    leak->n_versions_with = leak->n_versions_without = 1;
    leak->limit_node = "a";
    LH_PB_SET(leak, seconds_to_limit, 5 * 3600);
    LH_PB_SET(leak, fleet_bytes_per_hour_low, 200 * LH_MIB);
    LH_PB_SET(leak, fleet_bytes_per_hour_high, 250 * LH_MIB);
    assert_contains(print(&reply),
                    "memory limit in 5 h on a\n"
                    "  between 200 MiB and 250 MiB/h a node (95%); in version 2.4; not in 2.3\n"
                    "  on a; not on b, c, d and 1,996 more\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fleets_leak_is_one_screen),
        cmocka_unit_test(what_is_unknown_is_left_out_and_doubts_are_shown),
        cmocka_unit_test(threads_are_counted_and_not_only_weighed),
        cmocka_unit_test(with_no_leak_the_notes_are_the_answer),
        cmocka_unit_test(long_names_and_lists_fit_the_screen),
        cmocka_unit_test(a_whole_stack_has_the_frames_on_both_sides_and_admits_to_being_cut),
        cmocka_unit_test(a_frame_with_no_name_is_shown_with_what_it_calls),
        cmocka_unit_test(the_interval_and_where_it_does_not_occur_are_shown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
