// The timetable under a fake clock.
#include "base/hash.h"
#include "tests/server/schedules/times.h"

struct clockwork {
    struct timetable timetable;
    struct timetable_state state;
    int64_t now_ms;
    int runs, late_runs;
};

static struct clockwork clockwork_of(const char *cron, const char *zone, const char *start)
{
    return (struct clockwork){
        timetable_of(cron, zone), {.seen_unix_ms = at(start)}, at(start), 0, 0};
}

/// As the job does, it keeps the state only when told to.
static struct timetable_step step_by(struct clockwork *clock, int64_t ms)
{
    clock->now_ms += ms;
    struct timetable_state state = clock->state;
    struct timetable_step step = timetable_advance(&clock->timetable, &state, clock->now_ms);
    if (step.is_changed)
        clock->state = state;
    clock->runs += step.starts_run;
    clock->late_runs += step.is_late;
    assert_true(timetable_next(&clock->timetable, &clock->state) > clock->now_ms);
    return step;
}

/// Gives the number of runs.
static int live_for(struct clockwork *clock, int64_t ms)
{
    int before = clock->runs;
    for (; ms > 0; ms -= 5 * LH_MINUTE_MS)
        step_by(clock, 5 * LH_MINUTE_MS);
    return clock->runs - before;
}

TEST(each_day_of_many_years_has_one_run_in_awkward_zones)
{
    int days = test_rounds(6, 20) * 365;
    static const char *const zones[] = {
        "Europe/Berlin",    "Europe/Dublin",      "America/Havana",  "America/Santiago",
        "America/Nuuk",     "Asia/Gaza",          "Pacific/Chatham", "Africa/Casablanca",
        "Antarctica/Troll", "Australia/Lord_Howe"};
    static const char *const crons[] = {"0 0 * * *", "30 1 * * *", "15 2 * * *", "0 3 * * *",
                                        "30 23 * * *"};
    for (size_t i = 0; i < LH_COUNT(zones) * LH_COUNT(crons); i++) {
        struct clockwork clock = clockwork_of(crons[i % LH_COUNT(crons)],
                                              zones[i / LH_COUNT(crons)], "2024-01-01T09:00:00Z");
        int64_t previous_wall_s = 0;
        for (int day = 0, gaps = 0; day < days; day++) {
            int64_t due_ms = timetable_next(&clock.timetable, &clock.state);
            assert_true(step_by(&clock, due_ms - clock.now_ms).starts_run);
            int64_t due_s = due_ms / LH_SECOND_MS;
            int64_t wall_s = due_s + lh_zone_at(&clock.timetable.zone, due_s).offset_s;
            if (!day || wall_s == previous_wall_s + LH_DAY_S) {
                previous_wall_s = wall_s;
                continue;
            }
            // Only a change that skips the time may move it, and only to the change itself.
            previous_wall_s += LH_DAY_S;
            int64_t before_s = due_s + lh_zone_at(&clock.timetable.zone, due_s - 1).offset_s;
            assert_true(before_s <= previous_wall_s && previous_wall_s < wall_s && ++gaps < 50);
        }
        assert_int_equal(clock.late_runs, 0);
    }
}

TEST(runs_missed_while_down_are_made_up_once)
{
    struct clockwork clock = clockwork_of("0 3 * * *", "UTC", "2026-03-01T12:00:00Z");
    assert_int_equal(live_for(&clock, 7 * LH_DAY_MS), 7);
    struct timetable_step step = step_by(&clock, 5 * LH_DAY_MS);
    assert_true(step.starts_run && step.is_late);
    assert_int_equal(step.due_unix_ms, at("2026-03-13T03:00:00Z"));
    assert_int_equal(live_for(&clock, 14 * LH_HOUR_MS), 0);
    assert_int_equal(live_for(&clock, 2 * LH_HOUR_MS), 1);
    assert_int_equal(clock.late_runs, 1);
}

TEST(a_clock_set_back_doubles_nothing)
{
    static const int64_t steps_ms[] = {LH_SECOND_MS, 10 * LH_HOUR_MS, 9 * LH_DAY_MS};
    for (size_t i = 0; i < LH_COUNT(steps_ms); i++) {
        struct clockwork clock = clockwork_of("0 3 * * *", "UTC", "2026-03-01T03:00:00Z");
        assert_int_equal(live_for(&clock, 14 * LH_DAY_MS), 14);
        assert_false(step_by(&clock, -steps_ms[i]).starts_run);
        assert_int_equal(timetable_next(&clock.timetable, &clock.state),
                         at("2026-03-16T03:00:00Z"));
        assert_int_equal(live_for(&clock, steps_ms[i]), 0);
        assert_int_equal(live_for(&clock, LH_DAY_MS), 1);
    }
}

TEST(a_clock_that_was_years_wrong_does_not_silence_the_schedule)
{
    struct clockwork clock = clockwork_of("*/5 * * * *", "Asia/Kathmandu", "2026-03-01T12:00:00Z");
    assert_int_equal(live_for(&clock, LH_HOUR_MS), 12);
    assert_true(step_by(&clock, 9000 * LH_DAY_MS).is_late);
    assert_false(step_by(&clock, -9000 * LH_DAY_MS).starts_run);
    assert_int_equal(live_for(&clock, LH_HOUR_MS), 12);
    assert_false(step_by(&clock, -9000 * LH_DAY_MS).starts_run);
    assert_int_equal(live_for(&clock, LH_HOUR_MS), 12);
    assert_false(step_by(&clock, 9000 * LH_DAY_MS - LH_HOUR_MS).starts_run);
    assert_int_equal(live_for(&clock, LH_HOUR_MS), 12);
}

TEST(weeks_of_a_jumping_clock_give_each_slot_one_run)
{
    enum { DAYS = 56 };
    for (int seed = 0; seed < test_rounds(20, 1000); seed++) {
        struct clockwork clock = clockwork_of("0 3 * * *", "UTC", "2026-03-01T12:00:00Z");
        int64_t first_ms = at("2026-03-02T03:00:00Z");
        int runs[DAYS + 2] = {0};
        for (uint64_t dice = (uint64_t)seed; clock.now_ms < first_ms + DAYS * LH_DAY_MS;) {
            dice = lh_hash_add(dice, 1);
            int64_t jump_ms = (int64_t)(dice >> 8) % (40 * LH_HOUR_MS) - 20 * LH_HOUR_MS;
            bool jumps = dice % 32 == 0 && clock.now_ms + jump_ms > first_ms;
            struct timetable_step step = step_by(&clock, jumps ? jump_ms : 17 * LH_MINUTE_MS);
            if (step.starts_run)
                runs[(step.due_unix_ms - first_ms) / LH_DAY_MS]++;
        }
        for (int day = 0; day < DAYS; day++)
            assert_int_equal(runs[day], 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_day_of_many_years_has_one_run_in_awkward_zones),
        cmocka_unit_test(runs_missed_while_down_are_made_up_once),
        cmocka_unit_test(a_clock_set_back_doubles_nothing),
        cmocka_unit_test(a_clock_that_was_years_wrong_does_not_silence_the_schedule),
        cmocka_unit_test(weeks_of_a_jumping_clock_give_each_slot_one_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
