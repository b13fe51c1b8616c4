#include <fcntl.h>
#include <unistd.h>

#include "cli/text/stack.h"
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
    setenv("TERM", "dumb", true);
    struct screen dumb = screen_of(file);
    assert_false(dumb.has_colour || screen_terminal_columns(&dumb));
    assert_int_equal(dumb.width, SCREEN_COLUMNS);
    setenv("TERM", "xterm", true);
    setenv("NO_COLOR", "1", true);
    assert_false(screen_of(file).has_colour);
    fclose(file);
}

static char *print_table_within(int width, const char *const *cells, size_t count)
{
    static const struct column columns[] = {{"NAME", COLUMN_TEXT},
                                            {"EXTRA", COLUMN_EXTRA},
                                            {"SIZE", COLUMN_NUMBER},
                                            {"REMARK", COLUMN_TEXT}};
    struct table table = TABLE_OF(test_arena(), columns);
    for (size_t i = 0; i < count; i++)
        table_add(&table, cells[i]);
    struct capture capture;
    capture_begin(&capture)->width = width;
    assert_ok(table_print(&table, &capture.screen));
    return capture_end(&capture);
}

static char *print_table(const char *const *cells, size_t count)
{
    return print_table_within(SCREEN_COLUMNS, cells, count);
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

TEST(a_long_name_stays_whole_and_its_row_goes_on_below)
{
    const char *name = test_text("%076d", 7);
    const char *cells[] = {name, NULL, "1 B", "ok", "short", NULL, "2 B", "fine"};
    assert_string_equal(
        print_table(cells, LH_COUNT(cells)),
        test_text("NAME   SIZE  REMARK\n%s\n        1 B  ok\nshort   2 B  fine\n", name));
}

TEST(in_a_pipe_a_row_is_one_line_with_every_column)
{
    const char *remark = test_text("%040d %040d", 1, 2);
    const char *cells[] = {"a", "kept", "1", remark};
    assert_string_equal(print_table_within(0, cells, LH_COUNT(cells)),
                        test_text("NAME  EXTRA  SIZE  REMARK\na     kept      1  %s\n", remark));
    assert_contains(print_table_within(120, cells, LH_COUNT(cells)), remark);
}

TEST(a_function_is_cut_short_only_on_a_terminal)
{
    Lh__Frame frame = LH__FRAME__INIT, *frames[] = {&frame};
    frame.function = test_text("f%090d", 1);
    frame.file = test_text("%060d.c", 2);
    struct stack_text stack = {.frames = frames, .frame_count = 1};
    struct capture capture;
    stack_print(stack, 0, capture_begin(&capture));
    char *text = capture_end(&capture);
    assert_fits_the_screen(text);
    assert_contains(text, frame.file);
    capture_begin(&capture)->width = 0;
    stack_print(stack, 0, &capture.screen);
    assert_string_equal(capture_end(&capture),
                        test_text("  > %s  %s\n", frame.function, frame.file));
}

TEST(an_error_fits_a_terminal_and_is_one_line_in_a_pipe)
{
    const char *command = test_text("'leakhound dump fetch %040d --output %020d'", 1, 2);
    const char *message = test_text("%060d is away; try %s", 0, command);
    struct capture capture;
    screen_complain(capture_begin(&capture), message);
    assert_contains(capture_end(&capture), test_text("away;\n  try\n  %s\n", command));
    capture_begin(&capture)->width = 0;
    screen_complain(&capture.screen, message);
    assert_string_equal(capture_end(&capture), test_text("leakhound: %s\n", message));
}

TEST(a_line_leaves_room_for_a_comma_and_for_a_long_word)
{
    struct capture capture;
    struct screen *screen = capture_begin(&capture);
    screen_flow(screen, 20, "%077d vm", 0);
    screen_flow(screen, 20, ", %070d", 0);
    screen_add_name(screen, test_text("%079d", 0));
    assert_fits_the_screen(capture_end(&capture));
}

TEST(a_table_breaks_the_few_rows_of_one_column_before_the_many_of_another)
{
    static const struct column columns[] = {
        {"A", COLUMN_TEXT}, {"B", COLUMN_TEXT}, {"N", COLUMN_NUMBER}};
    struct table table = TABLE_OF(test_arena(), columns);
    for (int row = 0; row < 5; row++) {
        table_printf(&table, "%060d", row);
        table_printf(&table, "%0*d", row ? 1 : 30, row);
        table_add(&table, "9");
    }
    struct capture capture;
    assert_ok(table_print(&table, capture_begin(&capture)));
    char *text = capture_end(&capture);
    assert_fits_the_screen(text);
    assert_contains(text, test_text("\n%060d  4  9\n", 4));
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
        cmocka_unit_test(a_long_name_stays_whole_and_its_row_goes_on_below),
        cmocka_unit_test(in_a_pipe_a_row_is_one_line_with_every_column),
        cmocka_unit_test(a_function_is_cut_short_only_on_a_terminal),
        cmocka_unit_test(an_error_fits_a_terminal_and_is_one_line_in_a_pipe),
        cmocka_unit_test(a_line_leaves_room_for_a_comma_and_for_a_long_word),
        cmocka_unit_test(a_table_breaks_the_few_rows_of_one_column_before_the_many_of_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
