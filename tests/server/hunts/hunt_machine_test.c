#include "server/jobs/hunts/report.h"
#include "tests/server/hunts/rig.h"

enum { HUNT_RATE = 64 << 10, SPARSE = 512 << 10, DENSE = 4 << 10, FAST = 1 << 20 };

static struct rig *rig;
static struct rig_hunt *hunt;

/// Each node runs one shop. Those of the first `growing` nodes grow, the first the fastest.
static void set_up(size_t nodes, size_t growing)
{
    rig = rig_create(nodes);
    for (size_t i = 0; i < nodes; i++)
        model_start(&rig->nodes[i], "shop", i < growing ? (int64_t)(growing - i) * FAST : 0,
                    rig->now_unix_ms - LH_DAY_MS);
}

static int tear_down(LH_UNUSED void **state)
{
    rig_destroy(rig);
    return 0;
}

static struct model_process *shop(size_t node)
{
    return rig->nodes[node].processes;
}

static int64_t rate_of(const struct model_process *process)
{
    return model_in_force(process->order, rig->now_unix_ms).sample_bytes;
}

/// A letter a node: x if its first process has the hunt's rate.
static const char *picture(void)
{
    char *letters = test_text("%*s", (int)rig->node_count, "");
    for (size_t i = 0; i < rig->node_count; i++)
        letters[i] = rate_of(shop(i)) == HUNT_RATE ? 'x' : '.';
    return letters;
}

/// `nodes` 0 is the default.
static void start(const char *service, int64_t nodes, int64_t run_ms)
{
    Lh__HuntStartQuery *query = rig_query(service);
    query->has_nodes = nodes != 0;
    query->nodes = nodes;
    LH_PB_SET(query, for_ms, 2 * LH_HOUR_MS);
    LH_PB_SET(query, every_ms, 5 * LH_MINUTE_MS);
    hunt = rig_start(rig, query);
    rig_run(rig, hunt, run_ms);
}

static void run_minutes(int64_t minutes)
{
    rig_run(rig, hunt, minutes * LH_MINUTE_MS);
}

static const Lh__HuntReport *report(void)
{
    struct hunt loaded = {test_arena(), rig_record(hunt, test_arena()), rig->now_unix_ms, false};
    return report_make(&loaded, 0);
}

static void assert_ended(Lh__Hunt__Ending ending, const char *words)
{
    assert_int_equal(report()->hunt->state, HUNT_STATE(ENDED));
    assert_int_equal(report()->hunt->ending, ending);
    assert_contains(report()->hunt->summary, words);
    rig_check_all_is_back(rig);
}

static void stop(void)
{
    hunt->stopped_by = "bob";
    run_minutes(1);
    assert_ended(HUNT_ENDING(STOPPED), "Stopped by bob");
}

TEST(it_takes_the_fastest_nodes_a_few_at_a_time_and_level_ones_last)
{
    set_up(12, 9);
    start("shop", 8, 0);
    assert_string_equal(picture(), "x...........");
    rig_run(rig, hunt, 30 * LH_SECOND_MS);
    assert_string_equal(picture(), "xxxx........");
    run_minutes(2);
    assert_string_equal(picture(), "xxxxxx...xx.");
    assert_contains(report()->choice[0],
                    "Chose 8 of 12 nodes: 6 where counters grow most; 2 where");
    run_minutes(120);
    assert_ended(HUNT_ENDING(TIME_UP), "Found no leak");
    assert_int_equal(report()->hunt->rounds, 24);
    assert_int_equal(report()->n_notes, 0);
}

TEST(one_that_ends_with_only_a_suspect_asks_for_a_longer_hunt)
{
    set_up(1, 1);
    rig->findings = "S";
    start("shop", 0, 0);
    run_minutes(130);
    assert_ended(HUNT_ENDING(TIME_UP), "is a suspect");
    assert_int_equal(report()->n_notes, 1);
    assert_contains(report()->notes[0], "a longer --for");
}

TEST(the_number_of_nodes_suits_the_fleet)
{
    const struct {
        size_t total;
        double share;
        int wanted;
    } cases[] = {{1, 0, 1},   {3, 0, 3},   {20, 0, 5},    {95, 0, 10},
                 {5, 0.1, 1}, {5, 0.5, 3}, {100, 0.07, 7}};
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        if (i)
            rig_destroy(rig);
        set_up(cases[i].total, 1);
        Lh__HuntStartQuery *query = rig_query("shop");
        query->has_share_of_nodes = cases[i].share != 0;
        query->share_of_nodes = cases[i].share;
        hunt = rig_start(rig, query);
        run_minutes(3);
        assert_int_equal(report()->hunt->nodes_sampled, cases[i].wanted);
        assert_int_equal(rate_of(shop(0)), HUNT_RATE);
    }
}

TEST(it_waits_for_counters_only_if_it_must_choose)
{
    set_up(4, 0);
    for (size_t i = 0; i < 4; i++)
        shop(i)->bytes_per_hour = -1;
    start("shop", 1, LH_MINUTE_MS);
    assert_string_equal(picture(), "....");
    shop(2)->bytes_per_hour = FAST;
    run_minutes(1);
    assert_string_equal(picture(), "..x.");
    stop();
    start("shop", 4, 0);
    assert_int_equal(report()->hunt->nodes_sampled, 1);
}

TEST(nodes_that_refuse_or_are_away_are_reported_and_replaced)
{
    set_up(5, 5);
    rig->nodes[0].refuses = rig->nodes[1].is_away = true;
    start("shop", 2, 2 * LH_MINUTE_MS);
    assert_string_equal(picture(), "..xx.");
    assert_int_equal(report()->processes[0]->state, TARGET_STATE(REFUSED));
    assert_contains(report()->processes[0]->reason, "does not allow");
    assert_string_equal(report()->missing[0]->node, "n01");
    stop();
}

TEST(a_fleet_that_refuses_is_not_asked_node_by_node)
{
    set_up(100, 100);
    for (size_t i = 0; i < 100; i++)
        rig->nodes[i].refuses = true;
    start("shop", 2, LH_MINUTE_MS);
    assert_ended(HUNT_ENDING(NO_PROCESS), "n00 refused: the node does not allow");
    assert_int_equal(report()->hunt->nodes_refused, 14);
}

TEST(with_no_service_it_takes_the_one_that_grows_most_and_names_the_next)
{
    set_up(3, 1);
    model_start(&rig->nodes[1], "search", INT64_C(5) * FAST, 0);
    start(NULL, 0, LH_MINUTE_MS);
    assert_string_equal(report()->hunt->service, "search");
    assert_contains(report()->choice[0], "Chose search: its counters grow by 5.0 MiB/h");
    assert_contains(report()->choice[1], "shop also grows");
    assert_string_equal(picture(), "...");
}

TEST(with_no_service_it_goes_on_from_one_that_refuses_and_one_that_shows_nothing)
{
    set_up(3, 1);
    model_start(&rig->nodes[2], "static", INT64_C(9) * FAST, 0);
    const struct model_process *search =
        model_start(&rig->nodes[1], "search", INT64_C(5) * FAST, 0);
    rig->nodes[2].refuses = true;
    start(NULL, 0, 55 * LH_MINUTE_MS);
    assert_int_equal(rate_of(search), HUNT_RATE);
    assert_contains(report()->choice[4],
                    "Left static for search. No process could be sampled; n02");
    run_minutes(10);
    assert_int_equal(rate_of(search), 0);
    assert_string_equal(picture(), "xx.");
    rig->findings = "L";
    run_minutes(20);
    assert_ended(HUNT_ENDING(FIRM), "Found a leak");
    assert_string_equal(report()->hunt->service, "shop");
}

TEST(it_does_not_go_on_from_a_suspect_or_before_the_service_is_put_back)
{
    set_up(2, 1);
    const struct model_process *search =
        model_start(&rig->nodes[1], "search", INT64_C(5) * FAST, 0);
    rig->findings = "s";
    start(NULL, 0, 71 * LH_MINUTE_MS);
    assert_int_equal(rate_of(search), HUNT_RATE);
    rig->findings = "";
    while (!rig_record(hunt, test_arena())->is_moving_on) {
        rig->now_unix_ms += LH_MINUTE_MS;
        assert_int_not_equal(rig_turn(rig, hunt).deed, HUNT_REST);
    }
    rig->nodes[1].is_away = true;
    run_minutes(10);
    assert_string_equal(picture(), "..");
    assert_contains(report()->hunt->summary, "to go on to shop");
    rig->nodes[1].is_away = false;
    stop();
}

TEST(with_nothing_growing_it_says_so_once_counters_span_enough)
{
    set_up(3, 0);
    start(NULL, 0, 0);
    assert_ended(HUNT_ENDING(NO_GROWTH), "nothing was touched");
    rig->counters_span_ms = LH_MINUTE_MS;
    start(NULL, 0, 50 * LH_MINUTE_MS);
    assert_int_equal(report()->hunt->state, HUNT_STATE(CHOOSING));
    run_minutes(20);
    assert_ended(HUNT_ENDING(NO_GROWTH), "point at no service");
}

TEST(no_rate_is_lowered_and_each_comes_back_with_its_deadline)
{
    set_up(5, 5);
    int64_t tomorrow_ms = rig->now_unix_ms + LH_DAY_MS;
    rig->nodes[2].skew_ms = -LH_HOUR_MS;
    model_set_rate(shop(0), DENSE, 0);
    model_set_rate(shop(1), SPARSE, 0);
    model_set_rate(shop(2), SPARSE, tomorrow_ms);
    model_set_rate(shop(3), DENSE, rig->now_unix_ms + 10 * LH_MINUTE_MS);
    model_set_rate(shop(4), DENSE, 0);
    model_set_rate(shop(4), SPARSE, tomorrow_ms);
    start("shop", 0, 5 * LH_MINUTE_MS);
    assert_string_equal(picture(), ".xx..");
    run_minutes(6);
    assert_string_equal(picture(), ".xxx.");
    stop();
    assert_int_equal(shop(2)->order.deadline_unix_ms, tomorrow_ms);
}

TEST(what_a_person_orders_during_a_hunt_stands)
{
    set_up(1, 1);
    start("shop", 0, LH_MINUTE_MS);
    model_set_rate(shop(0), HUNT_RATE, rig->now_unix_ms + LH_DAY_MS);
    stop();
    assert_int_equal(report()->processes[0]->state, TARGET_STATE(TAKEN_OVER));
}

TEST(a_detach_during_a_hunt_is_not_taken_for_its_order_running_out)
{
    set_up(1, 1);
    model_set_rate(shop(0), SPARSE, rig->now_unix_ms + LH_DAY_MS);
    start("shop", 0, LH_MINUTE_MS);
    model_set_rate(shop(0), 0, 0);
    run_minutes(120);
    assert_ended(HUNT_ENDING(TIME_UP), "time was up");
}

TEST(each_child_goes_back_to_what_its_own_parent_had)
{
    set_up(1, 1);
    struct model_process *other = model_start(rig->nodes, "shop", FAST, 0);
    model_set_rate(other, SPARSE, rig->now_unix_ms + LH_DAY_MS);
    start("shop", 0, 2 * LH_MINUTE_MS);
    const struct model_process *children[] = {model_fork(rig->nodes, shop(0), rig->now_unix_ms),
                                              model_fork(rig->nodes, other, rig->now_unix_ms)};
    stop();
    assert_int_equal(rate_of(children[0]), 0);
    assert_int_equal(rate_of(children[1]), SPARSE);
}

TEST(forked_children_are_put_back_even_if_their_parent_has_gone)
{
    set_up(1, 1);
    start("shop", 0, LH_MINUTE_MS);
    for (int i = 0; i < 8; i++)
        model_fork(rig->nodes, shop(0), rig->now_unix_ms);
    model_end(shop(0), "exit", rig->now_unix_ms);
    run_minutes(10);
    stop();
    assert_int_equal(report()->n_processes, 9);
    assert_int_equal(report()->processes[8]->role, TARGET_ROLE(CHILD));
}

TEST(a_node_that_was_away_at_the_end_is_put_back_when_it_returns)
{
    set_up(1, 1);
    model_set_rate(shop(0), SPARSE, rig->now_unix_ms + LH_DAY_MS);
    start("shop", 0, LH_MINUTE_MS);
    rig->nodes[0].is_away = true;
    hunt->stopped_by = "bob";
    run_minutes(180);
    assert_int_equal(report()->hunt->state, HUNT_STATE(ENDED));
    assert_contains(report()->notes[0], "1 process is not put back yet");
    assert_int_equal(rate_of(shop(0)), 0);
    rig->nodes[0].is_away = false;
    run_minutes(2);
    assert_int_equal(rate_of(shop(0)), SPARSE);
    assert_int_equal(hunt->number, 0);
}

TEST(an_order_that_lands_after_the_stop_is_undone_too)
{
    set_up(1, 1);
    hunt = rig_start(rig, rig_query("shop"));
    assert_int_equal(rig_turn(rig, hunt).deed, HUNT_SURVEY);
    assert_int_equal(rig_turn(rig, hunt).deed, HUNT_LOOK);
    rig->fault = RIG_COMMAND_LATE;
    assert_int_equal(rig_turn(rig, hunt).deed, HUNT_RAISE);
    stop();
    rig_flush(rig);
    assert_true(shop(0)->has_probe);
    assert_string_equal(picture(), ".");
}

TEST(only_unexpected_deaths_halt_it)
{
    const struct {
        const char *reason;
        size_t node; // 0 grows, and 1 is level
        int64_t after_ms;
        bool halts;
    } cases[] = {{"exit", 0, 0, false},
                 {"exec", 0, 0, false},
                 {"killed by SIGTERM", 0, 0, false},
                 {"OOM kill", 0, 2 * LH_MINUTE_MS, false},
                 {"likely OOM kill", 0, 2 * LH_MINUTE_MS, false},
                 {"OOM kill", 0, 0, true},
                 {"OOM kill", 1, 2 * LH_MINUTE_MS, true},
                 {"killed by SIGSEGV", 0, 2 * LH_MINUTE_MS, true},
                 {"killed by SIGKILL", 0, 0, true},
                 {"exit status 1", 0, 0, true},
                 {NULL, 0, 0, true}};
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        if (i)
            rig_destroy(rig);
        set_up(2, 1);
        start("shop", 0, cases[i].after_ms);
        model_end(shop(cases[i].node), cases[i].reason, rig->now_unix_ms);
        struct model_process *next = model_start(rig->nodes, "shop", FAST, rig->now_unix_ms);
        run_minutes(6);
        assert_int_equal(rate_of(next), cases[i].halts ? 0 : HUNT_RATE);
        if (cases[i].halts)
            assert_ended(HUNT_ENDING(HALTED), cases[i].reason ? cases[i].reason : "cannot tell");
    }
}

TEST(the_crash_of_a_child_halts_it_but_not_that_of_a_stranger)
{
    set_up(2, 2);
    start("shop", 1, LH_MINUTE_MS);
    model_end(shop(1), "killed by SIGSEGV", rig->now_unix_ms);
    model_end(model_start(rig->nodes, "shop", 0, rig->now_unix_ms), "killed by SIGSEGV",
              rig->now_unix_ms);
    run_minutes(1);
    assert_false(report()->hunt->has_ending);
    model_end(model_fork(rig->nodes, shop(0), rig->now_unix_ms), "killed by SIGSEGV",
              rig->now_unix_ms);
    run_minutes(1);
    assert_ended(HUNT_ENDING(HALTED), "a child of");
}

TEST(a_leak_is_firm_after_three_rounds_in_a_row)
{
    set_up(2, 1);
    rig->findings = "Ls";
    start("shop", 0, 11 * LH_MINUTE_MS);
    rig->findings = "s";
    run_minutes(5);
    rig->findings = "Ls";
    run_minutes(10);
    assert_false(report()->hunt->has_ending);
    run_minutes(5);
    assert_ended(HUNT_ENDING(FIRM), "Found a leak");
}

TEST(after_an_attach_a_leak_with_a_rival_must_last_longer)
{
    static const char *const rivals[] = {"LL", "LS"};
    set_up(1, 1);
    for (size_t i = 0; i < LH_COUNT(rivals); i++) {
        rig->findings = "";
        start("shop", 0, 16 * LH_MINUTE_MS);
        rig->findings = rivals[i];
        run_minutes(40);
        assert_false(report()->hunt->has_ending);
        run_minutes(5);
        assert_ended(HUNT_ENDING(FIRM), "firm after");
    }
}

TEST(when_time_is_up_it_judges_before_it_puts_back)
{
    set_up(1, 1);
    start("shop", 0, 119 * LH_MINUTE_MS);
    rig->now_unix_ms += LH_MINUTE_MS;
    const enum hunt_deed deeds[] = {HUNT_SNAPSHOT, HUNT_JUDGE, HUNT_SWEEP,
                                    HUNT_PUT_BACK, HUNT_SWEEP, HUNT_REST};
    for (size_t i = 0; i < LH_COUNT(deeds); i++)
        assert_int_equal(rig_turn(rig, hunt).deed, deeds[i]);
}

TEST(a_second_hunt_takes_other_nodes_or_says_who_has_them)
{
    set_up(3, 3);
    start("shop", 2, LH_MINUTE_MS);
    start("shop", 2, LH_MINUTE_MS);
    assert_string_equal(report()->processes[0]->node, "n02");
    assert_int_equal(report()->n_processes, 1);
    start("shop", 2, 0);
    assert_ended(HUNT_ENDING(NO_PROCESS), "Another hunt has every node");
}

#define CASE(name) cmocka_unit_test_teardown(name, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(it_takes_the_fastest_nodes_a_few_at_a_time_and_level_ones_last),
        CASE(one_that_ends_with_only_a_suspect_asks_for_a_longer_hunt),
        CASE(the_number_of_nodes_suits_the_fleet),
        CASE(it_waits_for_counters_only_if_it_must_choose),
        CASE(nodes_that_refuse_or_are_away_are_reported_and_replaced),
        CASE(a_fleet_that_refuses_is_not_asked_node_by_node),
        CASE(with_no_service_it_takes_the_one_that_grows_most_and_names_the_next),
        CASE(with_no_service_it_goes_on_from_one_that_refuses_and_one_that_shows_nothing),
        CASE(it_does_not_go_on_from_a_suspect_or_before_the_service_is_put_back),
        CASE(with_nothing_growing_it_says_so_once_counters_span_enough),
        CASE(no_rate_is_lowered_and_each_comes_back_with_its_deadline),
        CASE(what_a_person_orders_during_a_hunt_stands),
        CASE(a_detach_during_a_hunt_is_not_taken_for_its_order_running_out),
        CASE(each_child_goes_back_to_what_its_own_parent_had),
        CASE(forked_children_are_put_back_even_if_their_parent_has_gone),
        CASE(a_node_that_was_away_at_the_end_is_put_back_when_it_returns),
        CASE(an_order_that_lands_after_the_stop_is_undone_too),
        CASE(only_unexpected_deaths_halt_it),
        CASE(the_crash_of_a_child_halts_it_but_not_that_of_a_stranger),
        CASE(a_leak_is_firm_after_three_rounds_in_a_row),
        CASE(after_an_attach_a_leak_with_a_rival_must_last_longer),
        CASE(when_time_is_up_it_judges_before_it_puts_back),
        CASE(a_second_hunt_takes_other_nodes_or_says_who_has_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
