// One finding over simulated weeks. It is packed and unpacked after every step, as by a crash.
#include <stdio.h>

#include "base/hash.h"
#include "server/jobs/findings/announce.h"
#include "server/jobs/findings/lifecycle.h"
#include "server/jobs/findings/mutes.h"
#include "tests/support/check.h"

#define STATE(name) LH__FINDING__STATE__##name
#define STEP_MS (10 * LH_MINUTE_MS)

static struct world {
    struct lh_arena arena;
    Lh__StoredFinding *stored;
    Lh__Mute *mute;
    int64_t now_ms, data_ms, seconds_to_limit, proof_ms;
    char told[1024]; // the kinds of the events, without "finding_"
    struct lh_map keys;
    bool is_firing, is_fatal; // as a receiver would have it
    bool is_imported;
} world;

static int reset(LH_UNUSED void **state)
{
    lh_arena_deinit(&world.arena);
    lh_map_deinit(&world.keys);
    world = (struct world){.now_ms = 20000 * LH_DAY_MS, .proof_ms = LH_HOUR_MS};
    return 0;
}

static void receive(const Lh__Event *event)
{
    uint64_t key = lh_hash_text(0, event->key);
    assert_null(lh_map_find(&world.keys, key));
    assert_non_null(lh_map_insert(&world.keys, key));
    bool opens = event->kind <= LH__EVENT__KIND__FINDING_REOPENED;
    bool is_fatal = event->kind == LH__EVENT__KIND__FINDING_SOON_FATAL;
    bool eases = event->kind == LH__EVENT__KIND__FINDING_EASED;
    assert_true(opens != world.is_firing);
    assert_true(!(is_fatal || eases) || is_fatal != world.is_fatal);
    if (is_fatal && !event->finding->has_seconds_to_limit)
        assert_lacks(event->title, "limit in");
    world.is_firing = opens || is_fatal || eases;
    world.is_fatal = is_fatal;
    size_t len = strlen(world.told);
    snprintf(world.told + len, sizeof world.told - len, "%s%s", len ? " " : "",
             lh_pb_enum_name(&lh__event__kind__descriptor, event->kind).text + strlen("finding_"));
}

static void save(void)
{
    if (!world.stored)
        return;
    Lh__Mute *mute =
        mutes_find(&world.mute, world.mute != NULL, world.stored->shown->finding, world.now_ms);
    assert_ok(lifecycle_settle(&world.arena, world.stored, mute, NULL, world.now_ms));
    for (Lh__Event *event = NULL;; receive(event)) {
        assert_ok(announce_next(&world.arena, world.stored, world.now_ms, &event));
        if (!event)
            break;
    }
    struct lh_arena next = {0};
    struct lh_bytes packed;
    assert_ok(lh_pb_pack(&world.arena, &world.stored->base, &packed));
    if (lifecycle_is_forgotten(world.stored, world.now_ms))
        world.stored = NULL;
    else
        assert_ok(lh_pb_unpack(&next, &lh__stored_finding__descriptor, packed, &world.stored));
    lh_arena_deinit(&world.arena);
    world.arena = next;
    assert_true(!world.stored || lifecycle_due_unix_ms(world.stored) > world.now_ms);
}

static Lh__Finding *finding_of(Lh__Verdict verdict)
{
    static Lh__Frame frame = LH__FRAME__INIT, *frames[] = {&frame};
    frame.function = "cart::keep(int)";
    frame.file = "src/cart.cc";
    frame.module = "libcart.so.2";
    static Lh__Finding finding;
    lh__finding__init(&finding);
    finding.id = "7f3a9c";
    finding.service = "shop";
    finding.verdict = verdict;
    finding.frames = frames;
    finding.n_frames = 1;
    if (world.seconds_to_limit)
        LH_PB_SET(&finding, seconds_to_limit, world.seconds_to_limit);
    return &finding;
}

struct scene {
    Lh__Verdict verdict, running_verdict;
    struct recovery recovery;
    bool is_silent; // no new snapshots come
    const char *merged_into;
};

#define SCENE(all, running, ...)                                                                   \
    {                                                                                              \
        LH__VERDICT__##all, LH__VERDICT__##running, __VA_ARGS__                                    \
    }

static const struct scene leaking = SCENE(LEAK, LEAK, .recovery = {SIGHT_GROWING, true}),
                          doubtful = SCENE(SUSPECT, SUSPECT, .recovery = {SIGHT_GROWING, true}),
                          restarted = SCENE(LEAK, LEVEL, .recovery = {SIGHT_TOO_EARLY, true}),
                          quiet = SCENE(LEVEL, LEVEL, .recovery = {SIGHT_CLEAR, true}),
                          released =
                              SCENE(LEAK, LEVEL, .recovery = {SIGHT_TOO_EARLY, false, "2", "2"}),
                          mended =
                              SCENE(SUSPECT, LEVEL, .recovery = {SIGHT_CLEAR, false, "2", "2"}),
                          slowed = SCENE(SUSPECT, LEAK, .recovery = {SIGHT_CLEAR, false, "2", "2"}),
                          gone = SCENE(LEAK, LEVEL, .recovery = {SIGHT_GONE}, .is_silent = true),
                          away = SCENE(LEVEL, LEVEL, .recovery = {SIGHT_AWAY, .node = "web-1"}),
                          hunted =
                              SCENE(LEAK, LEAK, .recovery = {SIGHT_UNSAMPLED}, .is_silent = true),
                          merged = SCENE(LEVEL, SUSPECT, .recovery = {SIGHT_GROWING, true},
                                         .merged_into = "00beef");

static void play(struct scene scene, int64_t duration_ms)
{
    for (int64_t end_ms = world.now_ms + duration_ms; world.now_ms < end_ms; save()) {
        world.now_ms += STEP_MS;
        world.data_ms += scene.is_silent ? 0 : STEP_MS;
        Lh__LeakProfile profile = LH__LEAK_PROFILE__INIT;
        profile.proof_ms = world.proof_ms;
        struct observation seen = {
            .id = "7f3a9c",
            .until_unix_ms = world.data_ms,
            .verdict = scene.verdict,
            .running_verdict = scene.running_verdict,
            .finding = scene.verdict == LH__VERDICT__LEVEL ? NULL : finding_of(scene.verdict),
            .profile = lh_arena_copy(&world.arena, &profile, sizeof profile),
            .merged_into = scene.merged_into,
            .recovery = scene.recovery,
            .is_imported = world.is_imported};
        if (!world.stored && scene.verdict == LH__VERDICT__LEAK)
            assert_ok(lifecycle_begin(&world.arena, &seen, world.now_ms, &world.stored));
        if (world.stored)
            assert_ok(lifecycle_observe(&world.arena, world.stored, &seen, world.now_ms));
    }
}

static void expect(const char *told, Lh__Finding__State state, const char *note)
{
    assert_string_equal(world.told, told);
    world.told[0] = '\0';
    assert_int_equal(world.stored->shown->finding->state, state);
    if (note)
        assert_contains(world.stored->shown->finding->state_note, note);
}

static void open_it(void)
{
    play(leaking, LH_HOUR_MS);
    expect("new", STATE(OPEN), NULL);
}

static void mute_for(char *frame, int64_t duration_ms)
{
    static Lh__Mute mute;
    lh__mute__init(&mute);
    mute.frame = frame;
    mute.reason = "known";
    mute.user = "ada";
    mute.since_unix_ms = world.now_ms;
    mute.until_unix_ms = world.now_ms + duration_ms;
    world.mute = &mute;
    save();
}

TEST(passing_verdicts_of_leak_open_nothing_in_a_month)
{
    for (int day = 0; day < 30; day++) {
        play(leaking, 2 * STEP_MS);
        play(day % 2 ? quiet : doubtful, LH_DAY_MS);
        assert_null(world.stored);
    }
    assert_string_equal(world.told, "");
}

TEST(the_same_snapshots_judged_again_open_nothing)
{
    play(leaking, STEP_MS);
    play(gone, LH_DAY_MS);
    assert_true(lifecycle_is_candidate(world.stored));
}

TEST(a_slow_proof_has_a_longer_probation_unless_the_limit_is_near)
{
    world.proof_ms = LH_DAY_MS;
    play(leaking, LH_HOUR_MS);
    assert_string_equal(world.told, "");
    world.seconds_to_limit = 1800;
    play(leaking, STEP_MS);
    assert_string_equal(world.told, "new");
}

TEST(the_last_verdict_of_a_hunt_opens_a_finding)
{
    play(leaking, STEP_MS);
    play(hunted, STEP_MS);
    expect("new", STATE(OPEN), "Sampling is off");
}

TEST(a_verdict_that_wavers_for_weeks_is_told_once)
{
    for (int i = 0; i < 21 * 72; i++) {
        play(leaking, STEP_MS);
        play(doubtful, STEP_MS);
    }
    play(merged, 14 * LH_DAY_MS);
    expect("new", STATE(OPEN), "counted in finding 00beef");
}

TEST(what_hides_a_leak_is_said_and_is_no_fix)
{
    open_it();
    const struct scene scenes[] = {restarted, away, hunted, gone, released, slowed};
    const char *notes[] = {NULL,         "web-1 is not connected", "Sampling is off",
                           "No process", "version 2 has it",       "still grows"};
    for (size_t i = 0; i < LH_COUNT(scenes); i++) {
        play(scenes[i], 6 * LH_DAY_MS);
        expect("", STATE(OPEN), notes[i]);
        play(leaking, STEP_MS);
    }
}

TEST(a_service_that_is_gone_lapses_and_is_forgotten_or_comes_back)
{
    open_it();
    play(gone, 8 * LH_DAY_MS);
    expect("lapsed", STATE(LAPSED), "whether it is fixed is not known");
    play(leaking, LH_HOUR_MS);
    expect("reopened", STATE(REOPENED), NULL);
    play(away, 98 * LH_DAY_MS);
    assert_null(world.stored);
}

TEST(a_release_fixes_it_though_the_window_still_says_leak_and_a_rollback_reopens_it)
{
    open_it();
    assert_ok(lifecycle_acknowledge(&world.arena, world.stored, "ada", world.now_ms));
    play(released, LH_HOUR_MS);
    expect("", STATE(ACKNOWLEDGED), "Acknowledged by ada. It is too early");
    play(mended, 3 * STEP_MS);
    expect("fixed", STATE(FIXED), "version 2");
    assert_string_equal(world.stored->shown->finding->fixed_version, "2");
    assert_fails(lifecycle_acknowledge(&world.arena, world.stored, "ada", 0), LH_USAGE, "fixed");
    play(released, 7 * LH_DAY_MS);
    expect("", STATE(FIXED), NULL);
    play(leaking, LH_HOUR_MS);
    expect("reopened", STATE(REOPENED), NULL);
    assert_null(world.stored->shown->finding->fixed_version);
    assert_int_equal(world.stored->shown->times_reopened, 1);
}

TEST(one_import_opens_a_finding_and_one_of_a_clear_release_fixes_it)
{
    world.is_imported = true;
    play(leaking, STEP_MS);
    expect("new", STATE(OPEN), NULL);
    play(quiet, STEP_MS);
    expect("", STATE(OPEN), "no new version");
    play(mended, STEP_MS);
    expect("fixed", STATE(FIXED), "version 2");
}

TEST(quiet_nights_are_no_fix_but_a_quiet_day_is)
{
    open_it();
    for (int day = 0; day < 14; day++) {
        play(quiet, 16 * LH_HOUR_MS);
        play(leaking, 8 * LH_HOUR_MS);
    }
    expect("", STATE(OPEN), NULL);
    play(quiet, 20 * LH_HOUR_MS);
    play(away, STEP_MS);
    play(quiet, 5 * LH_HOUR_MS);
    expect("fixed", STATE(FIXED), "no new version");
    assert_null(world.stored->shown->finding->fixed_version);
}

TEST(reopening_by_hand_distrusts_the_version_that_fixed_it)
{
    open_it();
    assert_fails(lifecycle_reopen(&world.arena, world.stored, "ada", 0), LH_USAGE, "open already");
    play(mended, LH_HOUR_MS);
    assert_ok(lifecycle_reopen(&world.arena, world.stored, "ada", world.now_ms));
    save();
    expect("fixed reopened", STATE(REOPENED), NULL);
    assert_string_equal(world.stored->profile->releases[0], "2");
}

TEST(soon_fatal_is_told_once_however_the_time_left_wavers)
{
    open_it();
    world.seconds_to_limit = 3600;
    play(leaking, STEP_MS);
    for (int i = 0; i < 100; i++) {
        world.seconds_to_limit = SOON_FATAL_SECONDS + 60;
        play(leaking, i ? 2 * LH_HOUR_MS : STEP_MS);
        if (!i)
            expect("", STATE(OPEN), NULL);
        world.seconds_to_limit = SOON_FATAL_SECONDS - 60;
        play(leaking, 2 * STEP_MS);
        world.seconds_to_limit = 10 * SOON_FATAL_SECONDS;
        play(leaking, 2 * STEP_MS);
    }
    expect("soon_fatal", STATE(OPEN), NULL);
    play(leaking, LH_HOUR_MS);
    expect("eased", STATE(OPEN), NULL);
}

TEST(a_mute_silences_everything_until_it_runs_out)
{
    mute_for("cart::*", 14 * LH_DAY_MS);
    world.seconds_to_limit = 3600;
    play(leaking, LH_DAY_MS);
    play(mended, LH_DAY_MS);
    play(leaking, 11 * LH_DAY_MS);
    expect("", STATE(MUTED), "Muted by ada");
    play(leaking, LH_DAY_MS);
    expect("new soon_fatal", STATE(REOPENED), NULL);
    mute_for("cart.cc", LH_DAY_MS);
    play(mended, 2 * LH_DAY_MS);
    expect("muted", STATE(FIXED), NULL);
}

TEST(a_mute_may_end_while_the_time_left_is_unknown)
{
    mute_for("cart::*", LH_DAY_MS + 2 * STEP_MS);
    world.seconds_to_limit = 3600;
    play(leaking, LH_DAY_MS);
    play(gone, 3 * STEP_MS);
    expect("new soon_fatal", STATE(OPEN), "No process");
    assert_false(world.stored->shown->finding->has_seconds_to_limit);
}

TEST(a_pattern_matches_a_whole_function_file_or_module)
{
    char *matching[] = {"cart::keep", "cart::keep(int)", "*keep*", "src/*", "cart.cc", "libcart*"};
    char *others[] = {"keep", "cart", "cart::kee", "[", "libcart.so"};
    Lh__Mute mute = LH__MUTE__INIT;
    const Lh__Finding *finding = finding_of(LH__VERDICT__LEAK);
    for (size_t i = 0; i < LH_COUNT(others); i++) {
        mute.frame = others[i];
        assert_false(mute_covers(&mute, finding));
    }
    for (size_t i = 0; i < LH_COUNT(matching); i++) {
        mute.frame = matching[i];
        assert_true(mute_covers(&mute, finding));
    }
    mute.service = "mail";
    assert_false(mute_covers(&mute, finding));
}

/// `receive` checks that each event follows from the last.
TEST(in_months_of_chance_a_receiver_always_agrees_with_the_state)
{
    const struct scene scenes[] = {leaking, doubtful, restarted, quiet,  released, mended,
                                   slowed,  gone,     away,      hunted, merged};
    open_it();
    uint64_t dice = 1;
    for (int64_t end_ms = world.now_ms + test_rounds(120, 365) * LH_DAY_MS;
         world.now_ms < end_ms;) {
        dice = lh_hash_add(dice, 1);
        world.seconds_to_limit = (int64_t)(dice >> 8 & 3) * SOON_FATAL_SECONDS * 3 / 4;
        if ((dice >> 16) % 20 == 0)
            mute_for("*", (int64_t)(dice >> 24 & 63) * LH_HOUR_MS);
        play(scenes[(dice >> 32) % LH_COUNT(scenes)], STEP_MS << (dice >> 48 & 7));
        Lh__Finding__State now = world.stored->shown->finding->state;
        assert_int_equal(world.is_firing, now == STATE(OPEN) || now == STATE(REOPENED));
    }
    assert_true(world.keys.count > 50);
    assert_true(world.stored->changes_dropped && world.stored->n_changes == 50);
    assert_string_equal(world.stored->changes[0]->what, "It was found to leak.");
}

#define FRESH(test) cmocka_unit_test_setup_teardown(test, reset, reset)

int main(void)
{
    const struct CMUnitTest tests[] = {
        FRESH(passing_verdicts_of_leak_open_nothing_in_a_month),
        FRESH(the_same_snapshots_judged_again_open_nothing),
        FRESH(a_slow_proof_has_a_longer_probation_unless_the_limit_is_near),
        FRESH(the_last_verdict_of_a_hunt_opens_a_finding),
        FRESH(a_verdict_that_wavers_for_weeks_is_told_once),
        FRESH(what_hides_a_leak_is_said_and_is_no_fix),
        FRESH(a_service_that_is_gone_lapses_and_is_forgotten_or_comes_back),
        FRESH(a_release_fixes_it_though_the_window_still_says_leak_and_a_rollback_reopens_it),
        FRESH(one_import_opens_a_finding_and_one_of_a_clear_release_fixes_it),
        FRESH(quiet_nights_are_no_fix_but_a_quiet_day_is),
        FRESH(reopening_by_hand_distrusts_the_version_that_fixed_it),
        FRESH(soon_fatal_is_told_once_however_the_time_left_wavers),
        FRESH(a_mute_may_end_while_the_time_left_is_unknown),
        FRESH(a_mute_silences_everything_until_it_runs_out),
        FRESH(a_pattern_matches_a_whole_function_file_or_module),
        FRESH(in_months_of_chance_a_receiver_always_agrees_with_the_state),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
