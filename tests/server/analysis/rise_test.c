// Seeded curves of each shape, over any time scale, with noise, a sawtooth and outages.
#include <math.h>

#include "server/analysis/triage/rise.h"
#include "tests/server/analysis/simulator.h"
#include "tests/support/check.h"

enum { MOST_MARKS = 256 };

#define LEAST 1.0

/// From the share of the window that has passed, and a number between 0 and 1 that varies the
/// shape.
typedef double shape_fn(double x, double variety);

static double flat(LH_UNUSED double x, LH_UNUSED double variety)
{
    return 0;
}

static double filled(double x, double variety)
{
    return 100 * fmin(x / (0.1 + 0.65 * variety), 1);
}

static double warmed_up(double x, double variety)
{
    return 100 * (1 - exp(-x / (0.02 + 0.15 * variety)));
}

static double one_step(double x, double variety)
{
    return x > variety ? 100 : 0;
}

static double daily(double x, double variety)
{
    return 50 * sin(2 * M_PI * (x * (1.5 + 6 * variety) + 97 * variety));
}

static double collected(double x, double variety)
{
    return 100 * fmod(x * (2.2 + 20 * variety), 1);
}

static double given_back(double x, double variety)
{
    return x < 0.5 + 0.42 * variety ? 100 * x : 0;
}

/// Load with no one rhythm, whose slowest waves are the highest.
static double wandering(double x, double variety)
{
    uint64_t dice = (uint64_t)(variety * 0x1p50);
    double sum = 0;
    for (int wave = 1; wave <= 12; wave++) {
        double cycles = wave + simulator_uniform(&dice), phase = simulator_uniform(&dice);
        sum += 30 / cycles * sin(2 * M_PI * (cycles * x + phase));
    }
    return sum;
}

static double steady(double x, LH_UNUSED double variety)
{
    return 100 * x;
}

static double after_start_up(double x, double variety)
{
    return 100 * x + 500 * fmin(x / (0.01 + 0.2 * variety), 1);
}

static double late(double x, double variety)
{
    return 100 * fmax(0, x - 0.2 - 0.35 * variety);
}

static double stepped(double x, double variety)
{
    double steps = 6 + 20 * variety;
    return 100 * floor(x * steps) / steps;
}

static double under_daily_load(double x, double variety)
{
    return 100 * x + 25 * sin(2 * M_PI * (x * (7 + 20 * variety) + 97 * variety));
}

static double under_a_collector(double x, double variety)
{
    return 100 * x + 60 * fmod(x * (8 + 8 * variety), 1);
}

static double with_a_spike(double x, double variety)
{
    return 100 * x + (fabs(x - 0.2 - 0.6 * variety) < 0.011 ? 2000 : 0);
}

static struct curve draw(shape_fn *shape, uint64_t seed, size_t fewest, struct mark *marks)
{
    uint64_t dice = seed;
    double variety = simulator_uniform(&dice);
    double window_s = 30 * pow(1e5, simulator_uniform(&dice));
    size_t planned = fewest + (size_t)(simulator_uniform(&dice) * (double)(MOST_MARKS - fewest));
    double noise = 4 * simulator_uniform(&dice);
    double outage = seed % 3 ? 2 : 0.1 + 0.6 * simulator_uniform(&dice);
    size_t count = 0;
    for (size_t i = 0; i < planned; i++) {
        double x = ((double)i + 0.3 * simulator_uniform(&dice)) / (double)planned;
        double value = 1000 + shape(x, variety) + noise * (simulator_uniform(&dice) - 0.5);
        if (x < outage || x > outage + 0.1)
            marks[count++] = (struct mark){1.79e9 + x * window_s, value};
    }
    return (struct curve){marks, count};
}

/// Fails unless 97 in 100 are judged rightly; for a rise, that includes its rate to within 25%.
static void check(const char *name, shape_fn *shape, size_t fewest, bool rises)
{
    int rounds = test_rounds(1000, 20000), right = 0;
    for (int seed = 0; seed < rounds; seed++) {
        struct mark marks[MOST_MARKS];
        struct curve curve = draw(shape, (uint64_t)seed, fewest, marks);
        struct rise rise = rise_of(curve, LEAST);
        right += rises ? rise.course == RISE_STEADY &&
                             fabs(rise.rate * curve_duration_s(curve) - 100) < 25
                       : rise.course == RISE_LEVEL || rise.course == RISE_ENDED;
    }
    print_message("%s: %d of %d\n", name, right, rounds);
    assert_true(right >= 0.97 * rounds);
}

#define CHECK(shape, fewest, rises) check(#shape, shape, fewest, rises)

TEST(what_has_levelled_off_or_only_swings_is_no_rise)
{
    CHECK(flat, 24, false);
    CHECK(filled, 24, false);
    CHECK(warmed_up, 24, false);
    CHECK(one_step, 24, false);
    CHECK(daily, 48, false);
    CHECK(wandering, 48, false);
    CHECK(collected, 96, false);
    CHECK(given_back, 24, false);
}

TEST(a_rise_is_found_with_its_rate)
{
    CHECK(steady, 12, true);
    CHECK(after_start_up, 24, true);
    CHECK(late, 32, true);
    CHECK(stepped, 32, true);
    CHECK(under_daily_load, 128, true);
    CHECK(under_a_collector, 128, true);
    CHECK(with_a_spike, 48, true);
}

TEST(too_few_marks_are_unknown)
{
    struct mark marks[MOST_MARKS];
    struct curve curve = draw(steady, 1, 24, marks);
    for (curve.count = 0; curve.count < RISE_LEAST_MARKS; curve.count++)
        assert_int_equal(rise_of(curve, LEAST).course, RISE_UNKNOWN);
}

static double step_within(double x, double variety)
{
    return 20 * one_step(x, 0.2 + 0.7 * variety);
}

static double with_a_dip(double x, double variety)
{
    return fabs(x - 0.2 - 0.6 * variety) < 0.02 ? -900 : 0;
}

static double large_sawtooth(double x, double variety)
{
    return 20 * collected(x, 0.5 + variety);
}

TEST(a_spike_is_sudden_and_unusual)
{
    for (uint64_t seed = 1; seed < 600; seed += 3) {
        struct mark marks[MOST_MARKS];
        struct spike spike = spike_of(draw(with_a_spike, seed, 64, marks), 8 * LEAST);
        assert_true(fabs(spike.height - 2000) < 20 && spike.came_back);
        spike = spike_of(draw(step_within, seed, 64, marks), 8 * LEAST);
        assert_true(fabs(spike.height - 2000) < 20 && !spike.came_back);
        shape_fn *const calm[] = {flat, steady, daily, with_a_dip, large_sawtooth};
        for (size_t i = 0; i < LH_COUNT(calm); i++)
            assert_true(spike_of(draw(calm[i], seed, 64, marks), 8 * LEAST).height == 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_has_levelled_off_or_only_swings_is_no_rise),
        cmocka_unit_test(a_rise_is_found_with_its_rate),
        cmocka_unit_test(too_few_marks_are_unknown),
        cmocka_unit_test(a_spike_is_sudden_and_unusual),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
