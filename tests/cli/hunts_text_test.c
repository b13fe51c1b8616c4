#include "cli/dispatch.h"
#include "cli/text/hunt_progress.h"
#include "cli/text/hunts.h"
#include "proto/pb.h"
#include "tests/cli/capture.h"

#define START_UNIX_MS INT64_C(1790000000000) // 14:13:20 in UTC

static Lh__Hunt *new_hunt(void)
{
    Lh__Hunt *hunt = lh_pb_new(test_arena(), &lh__hunt__descriptor);
    assert_non_null(hunt);
    hunt->id = "3f2a";
    hunt->service = "checkout";
    hunt->summary = "It is sampling.";
    hunt->started_by = "ada";
    hunt->state = LH__HUNT__STATE__SAMPLING;
    hunt->started_unix_ms = START_UNIX_MS;
    hunt->until_unix_ms = START_UNIX_MS + 6 * LH_HOUR_MS;
    hunt->nodes_sampled = 50;
    hunt->nodes_total = 1000;
    return hunt;
}

static void add_line(Lh__HuntWatchReply *reply, int64_t number, char *node, char *text,
                     bool is_problem)
{
    Lh__HuntProgress *line = lh_pb_new(test_arena(), &lh__hunt_progress__descriptor);
    assert_true(line && LH_PB_ADD(test_arena(), reply, progress, line));
    line->number = number;
    line->time_unix_ms = START_UNIX_MS;
    line->node = node;
    line->text = text;
    line->is_problem = is_problem;
}

static size_t count_lines(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == '\n';
    return count;
}

TEST(a_pipe_gets_each_line_once_and_the_status_now_and_then)
{
    struct capture out;
    struct hunt_progress progress = hunt_progress_on(capture_begin(&out));
    Lh__HuntWatchReply reply = {.hunt = new_hunt()}, quiet = {.hunt = reply.hunt};
    add_line(&reply, 1, "web-1", "Attached.", false);
    add_line(&reply, 2, "web-2", "Refused\033[2J.", true);
    hunt_progress_show(&progress, &reply, START_UNIX_MS);
    for (int64_t minute = 1; minute <= 20; minute++)
        hunt_progress_show(&progress, &quiet, START_UNIX_MS + minute * LH_MINUTE_MS);
    assert_string_equal(capture_end(&out),
                        "14:13:20   web-1: Attached.\n"
                        "14:13:20 ! web-2: Refused?[2J.\n"
                        "14:28:20   15 min of 6 h: sampling 50 of 1,000 nodes\n");
    assert_int_equal(progress.last_number, 2);
}

TEST(a_terminal_gets_a_status_line_that_is_redrawn_and_never_wraps)
{
    struct capture out;
    struct hunt_progress progress = {.screen = capture_begin(&out), .terminal_columns = 22};
    Lh__HuntWatchReply reply = {.hunt = new_hunt()};
    hunt_progress_show(&progress, &reply, START_UNIX_MS + 5 * LH_MINUTE_MS);
    add_line(&reply, 1, NULL, "Ended.", false);
    reply.hunt->state = LH__HUNT__STATE__ENDED;
    hunt_progress_show(&progress, &reply, START_UNIX_MS + 6 * LH_MINUTE_MS);
    assert_string_equal(capture_end(&out), "5 min of 6 h: samplin\r\033[K14:13:20   Ended.\n");
}

TEST(a_thousand_nodes_fit_on_a_screen_and_hide_neither_a_refusal_nor_the_verdict)
{
    struct capture out;
    struct hunt_progress progress = hunt_progress_on(capture_begin(&out));
    Lh__HuntWatchReply reply = {.hunt = new_hunt()};
    for (int64_t i = 1; i <= 1000; i++)
        add_line(&reply, 40 + i, test_text("web-%d", (int)i), "Answered.", i == 900);
    add_line(&reply, 1041, NULL, "The verdict is firm.", false);
    hunt_progress_show(&progress, &reply, START_UNIX_MS);
    const char *text = capture_end(&out);
    assert_contains(text, "no longer kept: 40.");
    assert_contains(text, "! web-900:");
    assert_contains(text, "987 more answers");
    assert_contains(text, "The verdict is firm.");
    assert_in_range(count_lines(text), 1, 24);
}

TEST(a_report_of_many_processes_lists_those_that_went_wrong_first)
{
    Lh__HuntReport report = LH__HUNT_REPORT__INIT;
    report.hunt = new_hunt();
    report.hunt->nodes_missing = 300;
    for (int i = 1; i <= 1000; i++) {
        Lh__HuntProcess *process = lh_pb_new(test_arena(), &lh__hunt_process__descriptor);
        assert_true(process && LH_PB_ADD(test_arena(), &report, processes, process));
        process->node = test_text("web-%d", i);
        process->state =
            i == 900 ? LH__HUNT_PROCESS__STATE__REFUSED : LH__HUNT_PROCESS__STATE__SAMPLING;
        process->reason =
            i == 900
                ? "the node does not allow attaching or changing a rate; set 'allow-attach = yes'"
                : NULL;
        LH_PB_SET(process, sample_bytes, 65536);
    }
    for (int i = 1; i <= 200; i++) {
        Lh__NodeFailure *node = lh_pb_new(test_arena(), &lh__node_failure__descriptor);
        assert_true(node && LH_PB_ADD(test_arena(), &report, missing, node));
        node->node = test_text("away-%d", i);
        node->reason = "it is offline";
    }
    struct capture out;
    assert_ok(hunts_print_report(test_arena(), &report, 20, capture_begin(&out)));
    const char *text = capture_end(&out);
    assert_contains(text, "No leak found yet in 999 processes on 50 nodes.");
    assert_contains(text, "STATE\nweb-900");
    assert_contains(text, "Showing 20 of 1,000 processes");
    assert_contains(text, "away-10 (it is offline) and 290 more");
    assert_fits_the_screen(text);
}

TEST(the_list_says_how_each_hunt_stands)
{
    Lh__Hunt *hunts[] = {new_hunt(), new_hunt()};
    hunts[1]->state = LH__HUNT__STATE__ENDED;
    LH_PB_SET(hunts[1], ending, LH__HUNT__ENDING__TIME_UP);
    LH_PB_SET(hunts[1], ended_unix_ms, hunts[1]->until_unix_ms);
    hunts[1]->suspects = 2;
    struct capture out;
    assert_ok(hunts_print_list(test_arena(), &(Lh__HuntListReply){.hunts = hunts, .n_hunts = 2},
                               capture_begin(&out)));
    assert_string_equal(capture_end(&out),
                        "ID    SERVICE   STARTED      TOOK    NODES  STATE     FOUND       BY\n"
                        "3f2a  checkout  09-21 14:13        50/1000  sampling              ada\n"
                        "3f2a  checkout  09-21 14:13   6 h  50/1000  time up   2 suspects  ada\n");
}

TEST(a_bad_number_of_nodes_is_refused_before_any_server_is_asked)
{
    char *bad[] = {"0", "0%", "101%", "2.5", "-1", "ten", "1e2", "0x10", "5%%", "", "nan%"};
    for (size_t i = 0; i < LH_COUNT(bad); i++) {
        struct capture out, err;
        char *argv[] = {"leakhound", "hunt", "start", "--nodes", bad[i], NULL};
        assert_int_equal(dispatch(5, argv, capture_begin(&out)->file, capture_begin(&err)->file),
                         2);
        assert_string_equal(capture_end(&out), "");
        assert_contains(capture_end(&err), "--nodes");
    }
}

static int set_up(LH_UNUSED void **state)
{
    return setenv("TZ", "UTC", true) || setenv("LEAKHOUND_HOME", test_folder(), true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pipe_gets_each_line_once_and_the_status_now_and_then),
        cmocka_unit_test(a_terminal_gets_a_status_line_that_is_redrawn_and_never_wraps),
        cmocka_unit_test(
            a_thousand_nodes_fit_on_a_screen_and_hide_neither_a_refusal_nor_the_verdict),
        cmocka_unit_test(a_report_of_many_processes_lists_those_that_went_wrong_first),
        cmocka_unit_test(the_list_says_how_each_hunt_stands),
        cmocka_unit_test(a_bad_number_of_nodes_is_refused_before_any_server_is_asked),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
