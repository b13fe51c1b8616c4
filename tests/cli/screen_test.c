#include <fcntl.h>
#include <unistd.h>

#include "cli/text/table.h"
#include "tests/cli/capture.h"

TEST(outside_text_cannot_steer_the_terminal_or_forge_a_line)
{
    struct capture capture;
    struct screen *screen = capture_begin(&capture);
    screen_add(screen, STYLE_ALARM, "%s", "\033[2J");
    screen_say(screen, "%s", "a\nLEAK\xff");
    assert_string_equal(capture_end(&capture), "?[2Ja?LEAK?\n");
}

TEST(long_text_breaks_between_words)
{
    char *note = test_text("%070d fit, then more", 0);
    struct capture capture;
    screen_notes(capture_begin(&capture), &note, 1);
    assert_string_equal(capture_end(&capture), test_text("note: %070d\n      fit, then more\n", 0));
}

TEST(a_quoted_command_stays_on_one_line)
{
    struct capture capture;
    screen_say(capture_begin(&capture), "%066d 'leakhound ps --all'. It's 'open", 0);
    assert_contains(capture_end(&capture), "0\n'leakhound ps --all'. It's 'open\n");
}

TEST(only_a_terminal_has_colour_and_no_color_turns_it_off)
{
    int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    assert_true(terminal >= 0);
    FILE *file = fdopen(terminal, "w");
    setenv("TERM", "xterm", true);
    unsetenv("NO_COLOR");
    assert_true(screen_of(file).has_colour);
    struct capture capture;
    assert_false(capture_begin(&capture)->has_colour);
    capture.screen.has_colour = true;
    screen_add(&capture.screen, STYLE_STRONG, "bold");
    assert_int_equal(capture.screen.column, 4);
    assert_string_equal(capture_end(&capture), "\033[1mbold\033[0m");
    setenv("NO_COLOR", "1", true);
    assert_false(screen_of(file).has_colour);
    fclose(file);
}

static char *print_table(const char *const *cells, size_t count)
{
    static const struct column columns[] = {{"NAME", COLUMN_TEXT},
                                            {"EXTRA", COLUMN_EXTRA},
                                            {"SIZE", COLUMN_NUMBER},
                                            {"REMARK", COLUMN_TEXT}};
    struct table table = TABLE_OF(test_arena(), columns);
    for (size_t i = 0; i < count; i++)
        table_add(&table, cells[i]);
    struct capture capture;
    assert_ok(table_print(&table, capture_begin(&capture)));
    return capture_end(&capture);
}

TEST(a_table_aligns_its_columns_and_leaves_out_empty_ones)
{
    const char *cells[] = {"crème brûlée", NULL, "1 B", "ok", "tab\t", "", "2.0 MiB", NULL};
    assert_string_equal(print_table(cells, LH_COUNT(cells)), "NAME             SIZE  REMARK\n"
                                                             "crème brûlée      1 B  ok\n"
                                                             "tab?          2.0 MiB\n");
    assert_string_equal(print_table(cells, 0), "");
}

TEST(a_wide_table_drops_its_extras_and_breaks_its_last_column)
{
    const char *cells[] = {"a", "dropped", "1", test_text("%040d %040d", 1, 2)};
    char *text = print_table(cells, LH_COUNT(cells));
    assert_fits_the_screen(text);
    assert_contains(text, test_text("\n            %040d\n", 2));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(outside_text_cannot_steer_the_terminal_or_forge_a_line),
        cmocka_unit_test(long_text_breaks_between_words),
        cmocka_unit_test(a_quoted_command_stays_on_one_line),
        cmocka_unit_test(only_a_terminal_has_colour_and_no_color_turns_it_off),
        cmocka_unit_test(a_table_aligns_its_columns_and_leaves_out_empty_ones),
        cmocka_unit_test(a_wide_table_drops_its_extras_and_breaks_its_last_column),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
