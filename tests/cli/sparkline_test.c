#include <math.h>

#include "cli/text/sparkline.h"
#include "tests/support/check.h"

static const struct screen utf8 = {.has_utf8 = true}, ascii = {0};

TEST(values_fill_the_scale_and_gaps_are_blank)
{
    static const double values[] = {10, 30, NAN, 50, 90};
    struct sparkline_scale scale = sparkline_scale_of(values, LH_COUNT(values));
    assert_string_equal(sparkline_draw(&utf8, values, LH_COUNT(values), scale).text, "▁▃ ▅█");
    assert_string_equal(sparkline_draw(&ascii, values, LH_COUNT(values), scale).text, "_: =#");
    assert_string_equal(sparkline_draw(&ascii, values, 2, (struct sparkline_scale){5, 5}).text,
                        "__");
}

TEST(the_locale_decides_by_its_name)
{
    setenv("LANG", "en_GB.UTF-8", 1);
    setenv("LC_CTYPE", "", 1);
    setenv("LC_ALL", "C", 1);
    assert_false(screen_of(stdout).has_utf8);
    unsetenv("LC_ALL");
    assert_true(screen_of(stdout).has_utf8);
}

TEST(resampling_keeps_a_spike_joins_neighbours_and_leaves_a_silence_blank)
{
    static const struct sparkline_point points[] = {{0, 0},  {5, 70}, {9, 0},  {25, 16},
                                                    {35, 0}, {95, 1}, {100, 2}};
    double values[10];
    sparkline_resample(points, LH_COUNT(points), 0, 100, values, LH_COUNT(values));
    assert_true(values[0] == 70 && values[1] == 6 && values[2] == 16 && values[9] == 2);
    for (size_t i = 4; i < 9; i++)
        assert_true(isnan(values[i]));
}

TEST(only_nothing_has_no_bar)
{
    assert_string_equal(sparkline_bar(&utf8, 0, 4).text, "");
    assert_string_equal(sparkline_bar(&utf8, 1e-9, 4).text, "▏");
    assert_string_equal(sparkline_bar(&utf8, 0.625, 4).text, "██▌");
    assert_string_equal(sparkline_bar(&ascii, 7, 4).text, "####");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_fill_the_scale_and_gaps_are_blank),
        cmocka_unit_test(the_locale_decides_by_its_name),
        cmocka_unit_test(resampling_keeps_a_spike_joins_neighbours_and_leaves_a_silence_blank),
        cmocka_unit_test(only_nothing_has_no_bar),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
