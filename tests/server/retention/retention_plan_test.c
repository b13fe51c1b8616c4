// The planner alone, with a fake clock.
#include "base/vector.h"
#include "server/jobs/retention/thinning.h"
#include "tests/support/check.h"

#define START_MS (20000 * LH_DAY_MS)

enum { YEAR_DAYS = 400, SEGMENT = 61 };

struct segment {
    struct moment moments[SEGMENT];
    size_t count;
    enum tier tier;
};

static struct moment *last_of(struct segment *segment)
{
    return &segment->moments[segment->count - 1];
}

/// Gives the last moment that is left, or else `before`.
static const struct moment *thin_model(struct segment *segment, enum tier tier,
                                       const struct moment *before, const struct moment *next)
{
    thin_segment(tier, (struct segment_view){segment->moments, segment->count, before, next});
    size_t kept = 0;
    for (size_t i = 0; i < segment->count; i++)
        if (segment->moments[i].stays)
            segment->moments[kept++] = segment->moments[i];
    segment->count = kept;
    segment->tier = tier;
    return kept ? last_of(segment) : before;
}

static size_t visit_model(struct segment *segments, size_t count, int64_t now_ms)
{
    const struct moment *before = NULL;
    for (size_t i = 0; i + 1 < count; i++) {
        struct segment *segment = &segments[i];
        enum tier tier = policy_tier(&RETENTION_USUAL, now_ms - last_of(segment)->time_unix_ms);
        before = tier == segment->tier ? last_of(segment)
                                       : thin_model(segment, tier, before, segment[1].moments);
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (segments[i].count && kept++ != i)
            segments[kept - 1] = segments[i];
    return kept;
}

/// Gives how many snapshots are left after more than a year of them.
static size_t live_a_year(int64_t interval_ms)
{
    struct segment *segments = LH_NEW(test_arena(), struct segment, 2000);
    struct life life = {.has_snapshots = true};
    size_t count = 0, total = 0;
    int64_t now_ms = START_MS, due_ms = now_ms;
    for (; now_ms < START_MS + YEAR_DAYS * LH_DAY_MS; now_ms += interval_ms) {
        if (!count || segments[count - 1].count == SEGMENT)
            segments[count++] = (struct segment){0};
        assert_true(count < 2000);
        struct segment *open = &segments[count - 1];
        open->moments[open->count++] = (struct moment){.time_unix_ms = now_ms, .is_sampled = true};
        if (now_ms < due_ms)
            continue;
        count = visit_model(segments, count, now_ms);
        due_ms = policy_next_visit_unix_ms(&RETENTION_USUAL, &life, 7, now_ms);
    }
    int64_t previous_ms = 0;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < segments[i].count; j++, total++) {
            int64_t time_ms = segments[i].moments[j].time_unix_ms;
            enum tier tier = policy_tier(&RETENTION_USUAL, now_ms - previous_ms);
            int64_t slot_ms = tier == TIER_HOURLY ? LH_HOUR_MS : LH_DAY_MS;
            if (!previous_ms)
                assert_in_range(now_ms - time_ms, 364 * LH_DAY_MS, 369 * LH_DAY_MS);
            else if (tier == TIER_ALL)
                assert_int_equal(time_ms - previous_ms, interval_ms);
            else // no hour or day is skipped
                assert_true(time_ms / slot_ms - previous_ms / slot_ms <= 1);
            previous_ms = time_ms;
        }
    }
    return total;
}

TEST(a_year_leaves_every_minute_of_a_day_every_hour_of_four_weeks_and_every_day)
{
    enum { COARSE = 27 * 24 + 337 };
    assert_in_range(live_a_year(LH_MINUTE_MS), 1440 + COARSE - 12, 1440 + COARSE + 11 * 60);
    assert_in_range(live_a_year(5 * LH_MINUTE_MS), 288 + COARSE - 12, 288 + COARSE + 15 * 12);
    assert_in_range(live_a_year(LH_HOUR_MS), 24 + COARSE - 12, 24 + COARSE + 4 * 24);
}

/// A letter for each snapshot, a minute apart: s is sampled, p paused, a asked and n named.
static const char *choose(enum tier tier, const char *letters, bool is_last)
{
    struct moment moments[SEGMENT], before = {.time_unix_ms = START_MS};
    struct moment next = {.time_unix_ms = START_MS + 59 * LH_MINUTE_MS, .is_sampled = true};
    size_t count = strlen(letters);
    for (size_t i = 0; i < count; i++)
        moments[i] = (struct moment){START_MS + (int64_t)(i + 1) * LH_MINUTE_MS, letters[i] != 'p',
                                     letters[i] == 'a', letters[i] == 'n', false};
    thin_segment(tier, (struct segment_view){moments, count, &before, is_last ? NULL : &next});
    char *result = test_text("%s", letters);
    for (size_t i = 0; i < count; i++)
        if (!moments[i].stays)
            result[i] = '.';
    return result;
}

TEST(snapshots_that_somebody_would_miss_stay)
{
    assert_string_equal(choose(TIER_HOURLY, "ssasnsspps", false), "..a.n.s...");
    assert_string_equal(choose(TIER_DAILY, "ssasnsspps", false), "....n.s...");
    assert_string_equal(choose(TIER_EXPIRED, "ssasnsspps", false), "....n.....");
    assert_string_equal(choose(TIER_DAILY, "ssss", true), "...s");
    assert_string_equal(choose(TIER_DAILY, "sssp", true), "..sp");
}

TEST(an_hour_keeps_its_first_sample_and_its_first_in_depth)
{
    struct sample_sieve sieve = {.tier = TIER_HOURLY,
                                 .last_unix_ms = START_MS + 130 * LH_MINUTE_MS};
    for (int64_t minute = 0; minute <= 130; minute++)
        assert_int_equal(sample_stays(&sieve, START_MS + minute * LH_MINUTE_MS, minute % 25 == 20),
                         minute % 60 == 0 || minute == 20 || minute == 70 || minute == 130);
}

TEST(spans_that_are_not_given_follow_those_that_are)
{
    struct retention_policy policy = {.daily_ms = 2 * LH_HOUR_MS};
    assert_ok(policy_complete(&policy));
    assert_true(policy.all_ms == 2 * LH_HOUR_MS && policy.hourly_ms == 2 * LH_HOUR_MS);
    policy = (struct retention_policy){.all_ms = 60 * LH_DAY_MS};
    assert_ok(policy_complete(&policy));
    assert_true(policy.hourly_ms == 60 * LH_DAY_MS && policy.daily_ms == 365 * LH_DAY_MS);
    policy = (struct retention_policy){.all_ms = 7 * LH_DAY_MS, .daily_ms = 2 * LH_DAY_MS};
    assert_fails(policy_complete(&policy), LH_USAGE, "keep-all (7 days) is longer than keep-daily");
}

static int64_t model_bytes(struct retention_policy policy)
{
    return policy.all_ms / LH_MINUTE_MS * 2 * LH_MIB +
           (policy.hourly_ms / LH_HOUR_MS + policy.daily_ms / LH_DAY_MS) * 20 * LH_MIB;
}

TEST(a_cap_takes_the_finest_most_and_stops_at_a_floor)
{
    const struct retention_policy wanted = RETENTION_USUAL;
    struct cap_facts facts = {.max_bytes = model_bytes(wanted) / 2, .since_change_ms = LH_DAY_MS};
    for (int i = 0; i < 100; i++) {
        facts.used_bytes = model_bytes(policy_cut(wanted, facts.cuts));
        facts.cuts = policy_judge_size(wanted, facts);
    }
    struct retention_policy policy = policy_cut(wanted, facts.cuts);
    assert_in_range(model_bytes(policy), facts.max_bytes * 7 / 10, facts.max_bytes * 9 / 10);
    assert_true(policy.all_ms < wanted.all_ms / 3 && policy.daily_ms > wanted.daily_ms / 2);

    facts.used_bytes = 2 * facts.max_bytes;
    for (int i = 0; i < 100; i++)
        facts.cuts = policy_judge_size(wanted, facts);
    assert_true(facts.cuts < 50 && policy_is_at_floor(wanted, facts.cuts));
    assert_int_equal(policy_cut(wanted, facts.cuts).daily_ms, 7 * LH_DAY_MS);

    facts.used_bytes = 0;
    assert_int_equal(policy_judge_size(wanted, facts), facts.cuts - 1);
    facts.since_change_ms = LH_MINUTE_MS;
    assert_int_equal(policy_judge_size(wanted, facts), facts.cuts);
}

TEST(an_ended_process_is_visited_ever_more_rarely_until_it_is_forgotten)
{
    struct life life = {START_MS - LH_HOUR_MS, START_MS, true, false, true, false, false};
    assert_int_equal(policy_forgetting_unix_ms(&RETENTION_USUAL, &life), START_MS + 28 * LH_DAY_MS);
    life.was_killed = policy_is_violent_end("likely OOM kill");
    int64_t now_ms = START_MS, end_ms = START_MS + 365 * LH_DAY_MS;
    for (int visits = 0; now_ms < end_ms; visits++) {
        now_ms = policy_next_visit_unix_ms(&RETENTION_USUAL, &life, 3, now_ms);
        assert_true(visits < 60);
    }
    assert_int_equal(now_ms, end_ms);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            a_year_leaves_every_minute_of_a_day_every_hour_of_four_weeks_and_every_day),
        cmocka_unit_test(snapshots_that_somebody_would_miss_stay),
        cmocka_unit_test(an_hour_keeps_its_first_sample_and_its_first_in_depth),
        cmocka_unit_test(spans_that_are_not_given_follow_those_that_are),
        cmocka_unit_test(a_cap_takes_the_finest_most_and_stops_at_a_floor),
        cmocka_unit_test(an_ended_process_is_visited_ever_more_rarely_until_it_is_forgotten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
