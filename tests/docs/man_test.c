// The man pages, as man shows them; and the help, which has the same facts.
#include "base/file.h"
#include "base/text.h"
#include "cli/manual/gather.h"
#include "cli/manual/man.h"
#include "cli/text/screen.h"
#include "tests/support/child.h"

static struct manual manual;

static int gather(LH_UNUSED void **state)
{
    assert_ok(gather_manual(test_arena(), &manual));
    return 0;
}

static void assert_fits(const char *text)
{
    for (const char *line = text, *end; (end = strchr(line, '\n')); line = end + 1)
        if (screen_width(line, (size_t)(end - line)) > SCREEN_COLUMNS)
            fail_msg("too wide: %.*s", (int)(end - line), line);
}

static char *quiet_output(const char *const *argv)
{
    const char *const *environment = WORDS("LC_ALL=C.UTF-8");
    struct child child = child_run(argv, (struct child_options){.environment = environment});
    assert_string_equal(child_errors(&child), "");
    assert_int_equal(child.status, 0);
    assert_fits(child_output(&child));
    return child_output(&child);
}

/// With every warning on.
static char *render(const char *path)
{
    return quiet_output(WORDS("groff", "-man", "-ww", "-Tutf8", "-P-cbou", path));
}

static void assert_covers(const char *text, const struct topic *topic)
{
    assert_contains(text, topic->name);
    for (size_t i = 0; i < topic->options.count; i++)
        assert_contains(text, test_text("  --%s", topic->options.items[i].name));
    for (size_t i = 0; i < topic->examples.count; i++)
        assert_contains(text, test_text("%.20s", topic->examples.items[i].term));
}

static char *page_of(const struct topic *topic, int section)
{
    return render(
        test_built(test_text("share/man/man%d/%s.%d", section, man_name_of(topic).text, section)));
}

TEST(every_command_has_a_page_that_renders_with_no_warning)
{
    const char *overview = page_of(&manual.cli, MAN_COMMANDS);
    assert_contains(overview, "EXIT STATUS");
    for (size_t i = 0; i < manual.cli.children.count; i++) {
        const struct topic *command = &manual.cli.children.items[i];
        const char *page = page_of(command, MAN_COMMANDS);
        assert_contains(overview, test_text("\n       %s ", topic_last_word(command)));
        assert_covers(page, command);
        for (size_t j = 0; j < command->children.count; j++)
            assert_covers(page, &command->children.items[j]);
    }
}

TEST(daemons_have_pages_with_their_keys_and_variables)
{
    assert_int_equal(manual.daemons.count, 2);
    for (size_t i = 0; i < manual.daemons.count; i++) {
        const struct topic *daemon = &manual.daemons.items[i];
        const char *page = page_of(daemon, MAN_DAEMONS);
        assert_covers(page, daemon);
        assert_contains(page, test_text("/etc/leakhound/%s.conf", strchr(daemon->name, '-') + 1));
        assert_contains(strstr(page, "Keys that a reload changes"), "LEAKHOUND_LOG_LEVEL");
        assert_lacks(strstr(page, "Keys that need a restart"), "--log-level");
    }
}

TEST(help_of_the_daemons_fits_the_screen)
{
    for (size_t i = 0; i < manual.daemons.count; i++) {
        const struct topic *daemon = &manual.daemons.items[i];
        const char *program = test_built(test_text("bin/%s", daemon->name));
        assert_covers(quiet_output(WORDS(program, "--help")), daemon);
    }
}

TEST(man_finds_a_page_from_the_programs_on_the_path)
{
    const char *path = test_text("PATH=%s:%s", test_built("bin"), getenv("PATH"));
    const char *page = quiet_output(WORDS("env", "-u", "MANPATH", path, "MANWIDTH=80", "man",
                                          "--warnings", "leakhound", "hunt"));
    assert_contains(page, "leakhound-hunt - go from a service");
}

TEST(page_lists_the_choices_that_the_help_has_no_room_for)
{
    assert_contains(render(test_built("share/man/man1/leakhound-top.1")), "umdh-diff,");
}

TEST(text_stays_text)
{
    static const char *const texts[] = {
        ".so /etc/passwd",   "'br \\fBbold \\\" gone", "a\n.SH b",
        "\"-x\" `y` ~z ^\\", "caf\xc3\xa9 ▁",
    };
    for (size_t i = 0; i < LH_COUNT(texts); i++) {
        struct topic topic = {
            .name = "odd", .usage = texts[i], .summary = "Odd", .description = texts[i]};
        struct definition example = {texts[i], texts[i]};
        struct topic_option option = {.name = "odd", .value_name = texts[i], .help = texts[i]};
        assert_true(LH_PUSH(test_arena(), &topic.examples, example));
        assert_true(LH_PUSH(test_arena(), &topic.options, option));
        LH_AUTO(lh_buffer_deinit) struct lh_buffer roff = {0};
        man_write(&manual, &topic, MAN_COMMANDS, &roff);
        const char *path = test_text("%s/odd.1", test_folder());
        assert_ok(lh_file_replace(path, lh_buffer_bytes(&roff), 0600));
        char *expected = test_text("%s", texts[i]);
        *strchrnul(expected, '\n') = strchr(expected, '\n') ? ' ' : '\0';
        int count = 0;
        for (const char *at = render(path); (at = strstr(at, expected)); at++)
            count++;
        assert_int_equal(count, 6);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_command_has_a_page_that_renders_with_no_warning),
        cmocka_unit_test(daemons_have_pages_with_their_keys_and_variables),
        cmocka_unit_test(help_of_the_daemons_fits_the_screen),
        cmocka_unit_test(man_finds_a_page_from_the_programs_on_the_path),
        cmocka_unit_test(page_lists_the_choices_that_the_help_has_no_room_for),
        cmocka_unit_test(text_stays_text),
    };
    return cmocka_run_group_tests(tests, gather, NULL);
}
