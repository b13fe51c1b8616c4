// A leak of one sample a minute in version 1, and what may or may not pass for its end.
#include "base/clock.h"
#include "server/analysis/frames.h"
#include "server/analysis/identity/exposure.h"
#include "tests/support/check.h"

enum { SAMPLE = 512 * 1024, LEAKING = 1, MOVED, NAMELESS, RIVAL, REBUILT, STACK_COUNT };

#define FRAME(name, build)                                                                         \
    {                                                                                              \
        .function = (name), .module = "shop", .module_id = (build)                                 \
    }

static const struct lh_frame frames[STACK_COUNT][2] = {
    [LEAKING] = {FRAME("keep(int)", "aa"), FRAME("main", "aa")},
    [MOVED] = {FRAME("helper", "aa"), FRAME("keep(long)", "aa")},
    [NAMELESS] = {FRAME(NULL, "bb"), FRAME(NULL, "bb")},
    [RIVAL] = {FRAME("other", "aa"), FRAME("keep(int)", "aa")},
    [REBUILT] = {FRAME("keep(int)", "bb"), FRAME("main", "bb")},
};

static struct lh_fleet fleet;
static bool is_away[8];
static Lh__Finding *finding, *rival;
static Lh__LeakProfile *profile;

struct run {
    const char *node, *version;
    int from, minutes;
    int stack, samples_an_hour, sample_bytes;
    bool ended, paused, lossy, away;
};

static void add(struct run run)
{
    struct lh_history process = {.node = run.node, .version = run.version, .ended = run.ended};
    int64_t sample_bytes = run.sample_bytes ? run.sample_bytes : SAMPLE;
    for (int minute = 1; minute <= run.minutes; minute++) {
        int64_t samples = 1 + (int64_t)minute * run.samples_an_hour / 60;
        struct lh_row row = {.stack = run.stack ? (uint64_t)run.stack : LEAKING,
                             .live_bytes = samples * sample_bytes,
                             .samples = samples};
        struct lh_snapshot snapshot = {.time_unix_ms = (run.from + minute) * LH_MINUTE_MS,
                                       .age_ms = minute * LH_MINUTE_MS,
                                       .sample_bytes = sample_bytes,
                                       .lost_samples = run.lossy,
                                       .paused = run.paused && minute == run.minutes,
                                       .rows = lh_arena_copy(test_arena(), &row, sizeof row),
                                       .row_count = 1};
        assert_true(LH_PUSH(test_arena(), &process.snapshots, snapshot));
    }
    is_away[fleet.processes.count] = run.away;
    assert_true(LH_PUSH(test_arena(), &fleet.processes, process));
}

static Lh__Finding *finding_of(const struct lh_stack *stack)
{
    Lh__Finding *made = lh_pb_new(test_arena(), &lh__finding__descriptor);
    assert_non_null(made);
    assert_ok(frames_export(test_arena(), stack, &made->frames, &made->n_frames));
    return made;
}

static struct leak_search search(void)
{
    static struct stack_index index;
    stack_index_deinit(&index); // the fleet may have changed
    index = (struct stack_index){0};
    return (struct leak_search){&fleet, is_away, finding, (const Lh__Finding *const *)&rival,
                                1,      &index};
}

/// An hour of the leak on node a.
static void begin(struct run first)
{
    static struct lh_stack stacks[STACK_COUNT];
    lh_fleet_deinit(&fleet);
    fleet = (struct lh_fleet){0};
    for (uint64_t id = LEAKING; id < STACK_COUNT; id++) {
        stacks[id] = (struct lh_stack){frames[id], 2, false};
        assert_true(lh_map_put(&fleet.stacks, id, &stacks[id]));
    }
    finding = finding_of(&stacks[LEAKING]);
    rival = finding_of(&stacks[RIVAL]);
    first.node = "a";
    first.minutes = first.samples_an_hour = 60;
    add(first);
    struct leak_search leak = search();
    assert_ok(recovery_learn(test_arena(), &leak, SAMPLE, NULL, &profile));
}

static struct recovery judge(void)
{
    struct leak_search leak = search();
    struct recovery recovery;
    assert_ok(recovery_judge(test_arena(), &leak, profile, &recovery));
    return recovery;
}

#define OLD(...) ((struct run){.version = "1", __VA_ARGS__})
#define NEW(...) ((struct run){.version = "2", .node = "b", .from = 60, __VA_ARGS__})

static enum leak_sight sight_after(struct run first, struct run second)
{
    begin(first);
    add(second);
    return judge().sight;
}

TEST(alone_the_old_version_is_growing_or_out_of_sight)
{
    const struct run runs[] = {OLD(), OLD(.ended = true), OLD(.away = true), OLD(.paused = true)};
    const enum leak_sight sights[] = {SIGHT_GROWING, SIGHT_GONE, SIGHT_AWAY, SIGHT_UNSAMPLED};
    for (size_t i = 0; i < LH_COUNT(runs); i++) {
        begin(runs[i]);
        assert_int_equal(judge().sight, sights[i]);
    }
}

TEST(a_new_version_is_clear_once_the_leak_would_have_shown)
{
    struct run ended = OLD(.ended = true);
    assert_int_equal(sight_after(ended, NEW(.minutes = 59)), SIGHT_TOO_EARLY);
    assert_int_equal(sight_after(ended, NEW(.minutes = 60)), SIGHT_CLEAR);
    assert_string_equal(judge().version, "2");
    assert_false(judge().has_old_release);
    assert_int_equal(sight_after(ended, NEW(.minutes = 600, .lossy = true)), SIGHT_TOO_EARLY);
    assert_int_equal(sight_after(ended, NEW(.minutes = 60, .sample_bytes = 8 * SAMPLE)),
                     SIGHT_TOO_EARLY);
    assert_int_equal(sight_after(ended, NEW(.minutes = 600, .sample_bytes = 8 * SAMPLE)),
                     SIGHT_CLEAR);
    assert_int_equal(sight_after(ended, NEW(.minutes = 600, .samples_an_hour = 15)), SIGHT_GROWING);
}

TEST(while_the_old_version_may_run_unseen_nothing_is_clear)
{
    assert_int_equal(sight_after(OLD(), NEW(.minutes = 600)), SIGHT_GROWING);
    assert_int_equal(sight_after(OLD(.paused = true), NEW(.minutes = 3000)), SIGHT_UNSAMPLED);
    assert_int_equal(sight_after(OLD(.away = true), NEW(.minutes = 600)), SIGHT_AWAY);
    assert_string_equal(judge().node, "a");
    assert_int_equal(sight_after(OLD(.away = true), NEW(.minutes = 1500)), SIGHT_CLEAR);
}

TEST(a_canary_that_has_just_ended_may_be_restarting)
{
    struct run steady = {.node = "b", .version = "0", .from = -500, .minutes = 565};
    assert_int_equal(sight_after(OLD(.ended = true), steady), SIGHT_TOO_EARLY);
}

TEST(the_leak_is_followed_to_other_callers_and_into_a_stripped_build)
{
    const int stacks[] = {MOVED, NAMELESS, RIVAL};
    for (size_t i = 0; i < LH_COUNT(stacks); i++)
        assert_int_equal(sight_after(OLD(.ended = true),
                                     NEW(.minutes = 90, .stack = stacks[i], .samples_an_hour = 60)),
                         stacks[i] == RIVAL ? SIGHT_CLEAR : SIGHT_GROWING);
}

TEST(nodes_that_never_had_it_are_no_witnesses)
{
    assert_int_equal(sight_after(OLD(.ended = true), NEW(.minutes = 600)), SIGHT_CLEAR);
    finding->nodes_clear = 1;
    assert_true(LH_PB_ADD(test_arena(), finding, nodes_with, "a"));
    assert_int_equal(judge().sight, SIGHT_GONE);
    add((struct run){.node = "a", .version = "2", .from = 500, .minutes = 160});
    assert_int_equal(judge().sight, SIGHT_CLEAR);
}

TEST(without_versions_a_restart_is_told_from_a_new_build)
{
    struct run first = {.ended = true}, second = {.node = "a", .from = 60, .minutes = 90};
    assert_int_equal(sight_after(first, second), SIGHT_CLEAR);
    assert_true(judge().has_old_release);
    second.stack = REBUILT;
    assert_int_equal(sight_after(first, second), SIGHT_CLEAR);
    assert_false(judge().has_old_release);
    assert_null(judge().version);
}

TEST(a_young_version_that_warms_up_is_not_learnt_as_leaking)
{
    for (int minutes = 10; minutes <= 60; minutes += 50) {
        begin(OLD());
        add(NEW(.minutes = minutes, .samples_an_hour = minutes == 10 ? 300 : 50));
        struct leak_search leak = search();
        assert_ok(recovery_learn(test_arena(), &leak, SAMPLE, profile, &profile));
        assert_int_equal(profile->n_releases, minutes == 10 ? 1 : 2);
    }
}

TEST(a_profile_borrows_nothing_from_the_fleet)
{
    char version[] = "1";
    begin((struct run){.version = version});
    version[0] = '?';
    assert_string_equal(profile->releases[0], "1");
    begin((struct run){0});
    assert_string_equal(profile->releases[0], "aa");
    assert_ptr_not_equal(profile->releases[0], frames[LEAKING][0].module_id);
}

TEST(searches_that_share_an_index_each_find_their_own_rows_among_many)
{
    enum { STACKS = 1000, FIRST = 100, SIZES = 2, SEARCHES = 7 };
    begin(OLD());
    struct lh_row *rows = LH_NEW(test_arena(), struct lh_row, (size_t)STACKS * SIZES);
    Lh__Finding *findings[SEARCHES];
    double held[SEARCHES] = {0};
    for (int i = 0; i < STACKS; i++) {
        int owner =
            i < SEARCHES ? i : i * i / 3 % SEARCHES; // in runs and with gaps of several lengths
        struct lh_frame frame = FRAME(test_text("f%d", owner), "aa");
        struct lh_stack stack = {lh_arena_copy(test_arena(), &frame, sizeof frame), 1, false};
        assert_true(lh_map_put(&fleet.stacks, FIRST + i,
                               lh_arena_copy(test_arena(), &stack, sizeof stack)));
        findings[owner] = finding_of(&stack);
        for (int size = 0; size < SIZES; size++)
            rows[i * SIZES + size] =
                (struct lh_row){.stack = FIRST + i, .size_class = size, .live_bytes = i + 1};
        held[owner] += SIZES * (i + 1);
    }
    struct lh_snapshot *only = fleet.processes.items[0].snapshots.items;
    fleet.processes.items[0].snapshots.count = 1;
    only->rows = rows;
    only->row_count = (size_t)STACKS * SIZES;
    struct leak_search leak = search();
    for (int i = 0; i < SEARCHES; i++) {
        leak.finding = findings[i];
        struct exposure *exposures;
        assert_ok(exposures_measure(test_arena(), &leak, &exposures));
        assert_int_equal(exposures->gained_bytes, held[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(alone_the_old_version_is_growing_or_out_of_sight),
        cmocka_unit_test(a_new_version_is_clear_once_the_leak_would_have_shown),
        cmocka_unit_test(while_the_old_version_may_run_unseen_nothing_is_clear),
        cmocka_unit_test(a_canary_that_has_just_ended_may_be_restarting),
        cmocka_unit_test(the_leak_is_followed_to_other_callers_and_into_a_stripped_build),
        cmocka_unit_test(nodes_that_never_had_it_are_no_witnesses),
        cmocka_unit_test(without_versions_a_restart_is_told_from_a_new_build),
        cmocka_unit_test(a_young_version_that_warms_up_is_not_learnt_as_leaking),
        cmocka_unit_test(a_profile_borrows_nothing_from_the_fleet),
        cmocka_unit_test(searches_that_share_an_index_each_find_their_own_rows_among_many),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    lh_fleet_deinit(&fleet);
    return failures;
}
