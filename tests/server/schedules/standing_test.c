#include "server/jobs/schedules/event.h"
#include "server/jobs/schedules/standing.h"
#include "tests/support/check.h"

/// One schedule, run daily. A test changes what the next run will see.
struct world {
    Lh__ScheduleReport *report;
    Lh__Finding *finding;   // by the week's snapshots; NULL for none
    Lh__LeaksReply running; // by the running processes alone
    Lh__FindingsListReply tracked;
    struct witness witnesses[2];
    size_t witness_count;
};

static Lh__Finding *finding_of(char *id, Lh__Verdict verdict)
{
    struct lh_arena *arena = test_arena();
    Lh__Finding *finding = lh_pb_new(arena, &lh__finding__descriptor);
    Lh__Frame *frame = lh_pb_new(arena, &lh__frame__descriptor);
    assert_true(finding && frame);
    assert_true(LH_PB_ADD(arena, finding, frames, frame) &&
                LH_PB_ADD(arena, finding, nodes_with, "web-1"));
    frame->function = "open_session";
    finding->id = id;
    finding->service = "shop";
    finding->verdict = verdict;
    finding->nodes_growing = 1;
    finding->fleet_bytes_per_hour = LH_MIB;
    return finding;
}

static struct lh_error *look_again(void *world, const char *service, struct second_look *look)
{
    assert_string_equal(service, "shop");
    *look = (struct second_look){&((struct world *)world)->running, 512 * LH_KIB};
    return NULL;
}

/// Gives the status of the only leak, or "none".
static char *run(struct world *world)
{
    Lh__LeaksReply *leaks = lh_pb_new(test_arena(), &lh__leaks_reply__descriptor);
    Lh__ScheduleReport *report = lh_pb_new(test_arena(), &lh__schedule_report__descriptor);
    assert_true(leaks && report);
    assert_true(!world->finding || LH_PB_ADD(test_arena(), leaks, findings, world->finding));
    report->time_unix_ms = (world->report ? world->report->time_unix_ms : 0) + LH_DAY_MS;
    struct standing_facts facts = {
        world->report, leaks, &world->tracked, world->witnesses, world->witness_count,
        look_again,    world};
    assert_ok(standing_judge(test_arena(), &facts, report));
    world->report = report;
    assert_true(report->n_leaks <= 1);
    if (!report->n_leaks)
        return "none";
    return test_text(
        "%s",
        lh_pb_enum_name(&lh__reported_leak__status__descriptor, report->leaks[0]->status).text);
}

static struct world quiet_world(void)
{
    return (struct world){.running.processes = 2,
                          .witnesses = {{"shop", "web-1", "1", true, LH_DAY_MS},
                                        {"shop", "web-2", "1", true, LH_DAY_MS}},
                          .witness_count = 2};
}

static struct world leaking_world(void)
{
    struct world world = quiet_world();
    world.finding = finding_of("aaaaaa", LH__VERDICT__LEAK);
    assert_string_equal(run(&world), "new");
    return world;
}

TEST(a_leak_is_new_once_and_fixed_once_and_may_return)
{
    struct world world = leaking_world();
    for (int day = 0; day < 60; day++)
        assert_string_equal(run(&world), "continuing");
    assert_int_equal(world.report->leaks[0]->first_reported_unix_ms, LH_DAY_MS);
    world.finding = NULL;
    assert_string_equal(run(&world), "fixed");
    assert_string_equal(run(&world), "none");
    world.finding = finding_of("aaaaaa", LH__VERDICT__SUSPECT);
    assert_string_equal(run(&world), "none");
    assert_int_equal(world.report->n_findings, 1);
    world.finding = finding_of("aaaaaa", LH__VERDICT__LEAK);
    assert_string_equal(run(&world), "new");
}

TEST(what_was_not_watched_is_not_fixed)
{
    for (int blind = 0; blind < 5; blind++) {
        struct world world = leaking_world();
        world.finding = NULL;
        world.witnesses[0].is_seen = blind != 0;
        world.witness_count = blind == 1 ? 0 : 2;
        world.witnesses[0].node = blind == 2 ? "web-3" : "web-1";
        world.witnesses[0].watched_ms = blind == 3 ? LH_HOUR_MS : LH_DAY_MS;
        world.running.has_ask_again_seconds = blind == 4;
        for (int day = 0; day < 14; day++)
            assert_string_equal(run(&world), "unconfirmed");
        struct world again = quiet_world();
        again.report = world.report;
        again.finding = finding_of("aaaaaa", LH__VERDICT__LEAK);
        assert_string_equal(run(&again), "continuing");
    }
}

TEST(old_snapshots_do_not_confirm_a_leak_and_in_the_end_it_lapses)
{
    struct world world = leaking_world();
    world.witness_count = 0;
    for (int day = 0; day < 30; day++) {
        world.finding = day < 7 ? world.finding : NULL;
        assert_string_equal(run(&world), "unconfirmed");
    }
    assert_string_equal(run(&world), "none");
    assert_contains(world.report->notes[0], "aaaaaa is no longer followed");
}

TEST(a_release_fixes_a_leak_only_once_it_is_everywhere)
{
    struct world world = leaking_world();
    world.finding = finding_of("aaaaaa", LH__VERDICT__SUSPECT);
    assert_true(LH_PB_ADD(test_arena(), world.finding, versions_without, "2"));
    assert_true(LH_PB_ADD(test_arena(), &world.running, findings, world.finding));
    world.witnesses[1].version = "2";
    assert_string_equal(run(&world), "continuing");
    world.witnesses[0].version = "2";
    assert_string_equal(run(&world), "fixed");
    assert_contains(world.report->leaks[0]->remark, "Version 2");
    assert_int_equal(world.report->n_findings, 0);
}

TEST(a_new_id_at_the_same_site_is_the_same_leak)
{
    struct world world = leaking_world();
    world.finding = finding_of("bbbbbb", LH__VERDICT__LEAK);
    assert_string_equal(run(&world), "continuing");
}

TEST(a_muted_leak_is_never_announced)
{
    struct world world = quiet_world();
    world.finding = finding_of("aaaaaa", LH__VERDICT__LEAK);
    LH_PB_SET(world.finding, state, LH__FINDING__STATE__MUTED);
    assert_string_equal(run(&world), "muted");
    assert_int_equal(world.report->n_findings, 0);
    world.report->id = world.report->schedule = "x";
    world.report->headline = schedule_headline(test_arena(), world.report, false);
    Lh__Event *event;
    assert_ok(schedule_event(test_arena(), world.report, &event));
    assert_contains(event->title, "1 muted leak");
    assert_int_equal(event->n_summary, 0);
    world.finding = finding_of("aaaaaa", LH__VERDICT__LEAK);
    assert_string_equal(run(&world), "continuing");
}

static Lh__TrackedFinding *track(struct world *world, Lh__Finding__State state)
{
    Lh__TrackedFinding *tracked = lh_pb_new(test_arena(), &lh__tracked_finding__descriptor);
    world->tracked.n_findings = 0;
    assert_true(tracked && LH_PB_ADD(test_arena(), &world->tracked, findings, tracked));
    tracked->finding = finding_of("aaaaaa", LH__VERDICT__LEAK);
    LH_PB_SET(tracked->finding, state, state);
    return tracked;
}

TEST(a_fixed_finding_is_fixed_once_though_the_window_still_holds_it)
{
    struct world world = leaking_world();
    track(&world, LH__FINDING__STATE__FIXED)->finding->state_note = "It stopped in version 2.";
    assert_string_equal(run(&world), "fixed");
    assert_string_equal(world.report->leaks[0]->remark, "It stopped in version 2.");
    assert_string_equal(run(&world), "none");
    assert_int_equal(world.report->n_findings, 0);
    track(&world, LH__FINDING__STATE__REOPENED);
    world.finding->verdict = LH__VERDICT__SUSPECT;
    assert_string_equal(run(&world), "new");
}

TEST(a_leak_is_not_fixed_before_its_finding)
{
    struct world world = leaking_world();
    world.finding = NULL;
    track(&world, LH__FINDING__STATE__MUTED);
    assert_string_equal(run(&world), "muted");
    track(&world, LH__FINDING__STATE__OPEN);
    assert_string_equal(run(&world), "unconfirmed");
    track(&world, LH__FINDING__STATE__FIXED);
    assert_string_equal(run(&world), "fixed");
}

TEST(a_leak_that_came_and_went_between_runs_is_reported_once)
{
    struct world world = quiet_world();
    assert_string_equal(run(&world), "none");
    track(&world, LH__FINDING__STATE__FIXED)->last_seen_unix_ms = world.report->time_unix_ms + 1;
    assert_string_equal(run(&world), "fixed");
    assert_string_equal(run(&world), "none");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_leak_is_new_once_and_fixed_once_and_may_return),
        cmocka_unit_test(what_was_not_watched_is_not_fixed),
        cmocka_unit_test(old_snapshots_do_not_confirm_a_leak_and_in_the_end_it_lapses),
        cmocka_unit_test(a_release_fixes_a_leak_only_once_it_is_everywhere),
        cmocka_unit_test(a_new_id_at_the_same_site_is_the_same_leak),
        cmocka_unit_test(a_muted_leak_is_never_announced),
        cmocka_unit_test(a_fixed_finding_is_fixed_once_though_the_window_still_holds_it),
        cmocka_unit_test(a_leak_is_not_fixed_before_its_finding),
        cmocka_unit_test(a_leak_that_came_and_went_between_runs_is_reported_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
