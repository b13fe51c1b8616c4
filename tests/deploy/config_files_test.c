// Holds deploy/config/ and docs/configuration.md to the daemons' tables of options.
#include "agent/settings.h"
#include "base/config/settings.h"
#include "base/file.h"
#include "server/ingest/check.h"
#include "server/settings.h"
#include "tests/base/capture.h"
#include "tests/support/check.h"

_Static_assert((int)AGENT_MOST_LABELS == (int)REPORT_MAX_LABELS, "a check must foresee a refusal");

static const struct lh_program *const programs[] = {&agent_program, &server_program};

static char *read_source(const char *path)
{
    struct lh_bytes bytes;
    assert_ok(lh_file_read(test_arena(), test_text(SOURCE_FOLDER "/%s", path), LH_MIB, &bytes));
    return (char *)bytes.data;
}

static char *read_config(const struct lh_program *program)
{
    return read_source(test_text("deploy/config/%s.conf", program->syntax.section));
}

static size_t count_of(const char *text, const char *words)
{
    size_t count = 0;
    for (; (text = strstr(text, words)); text++)
        count++;
    return count;
}

/// The comment above a key, on one line.
static char *comment_before(const char *text, const char *key_line)
{
    const char *start = key_line;
    while (start > text && strncmp(start, "\n\n", 2) != 0)
        start--;
    char *comment = test_text("%.*s", (int)(key_line - start), start);
    for (char *at; (at = strstr(comment, "\n#"));)
        memmove(at, at + 2, strlen(at + 1));
    return comment;
}

static void check_key(const struct lh_program *program, const char *key, const char *text,
                      const char *page)
{
    bool is_reloadable = lh_config_lists(program->reloadable, key);
    const char *line = strstr(text, test_text("\n#%s =", key));
    const char *row = strstr(page, test_text("\n| `%s` |", key));
    if (!line || !row) {
        fail_msg("%s's key %s is not in its %s", program->name, key, line ? "page" : "file");
        return;
    }
    if (!strstr(comment_before(text, line), "Needs a restart.") != is_reloadable)
        fail_msg("the file is wrong about a reload of %s", key);
    char *cells = test_text("%.*s", (int)strcspn(row + 1, "\n") + 1, row);
    assert_contains(cells, is_reloadable ? "| reload |" : "| restart |");
    const char *value = strchr(line, '=') + 1;
    if (*value != '\n')
        assert_contains(cells, test_text("| `%.*s`", (int)strcspn(value + 1, "\n"), value + 1));
}

TEST(each_key_is_in_the_file_and_on_the_page_with_its_default_and_what_changes_it)
{
    for (size_t i = 0; i < LH_COUNT(programs); i++) {
        const struct lh_program *program = programs[i];
        char *page = strstr(read_source("docs/configuration.md"),
                            test_text("\n## The %s's keys", program->syntax.section));
        assert_non_null(page);
        *strstr(page + 1, "\n## ") = '\0';
        const char *text = read_config(program);
        const struct lh_command_line *table = program->syntax.options;
        size_t keys = 0, reloadable = 0;
        for (size_t j = 0; j < table->option_count; j++) {
            if (!lh_config_is_key(&program->syntax, table->options[j].name))
                continue;
            check_key(program, table->options[j].name, text, page);
            keys++;
            reloadable += lh_config_lists(program->reloadable, table->options[j].name);
        }
        assert_int_equal(count_of(page, "\n| `"), keys);
        assert_int_equal(count_of(text, " =\n") + count_of(text, " = "), keys);
        assert_null(program->reloadable[reloadable]);
    }
}

/// But for the state folder, whose default depends on the user.
static const char *uncomment_defaults(char *text)
{
    for (char *at = text; (at = strstr(at, "\n#")); at++)
        if (!strchr("# \n", at[2]) && at[strcspn(at + 1, "\n")] != '=' &&
            strncmp(at, "\n#state =", strlen("\n#state =")) != 0)
            at[1] = ' ';
    return text;
}

TEST(the_values_shown_are_the_defaults)
{
    for (size_t i = 0; i < LH_COUNT(programs); i++) {
        char *path = test_text("%s/a.conf", test_folder()), *text = read_config(programs[i]);
        assert_ok(lh_file_replace(path, lh_bytes_of_text(""), 0600));
        LH_AUTO(lh_settings_deinit) struct lh_settings settings = {.program = programs[i]};
        bool is_done;
        assert_ok(
            lh_settings_parse(&settings, 3, (char *[]){"", "--config", path, NULL}, &is_done));
        assert_ok(lh_settings_load(&settings));
        for (int is_uncommented = 0; is_uncommented < 2; is_uncommented++) {
            if (is_uncommented)
                assert_contains(uncomment_defaults(text), "\n log-level = info");
            assert_ok(lh_file_replace(path, lh_bytes_of_text(text), 0600));
            capture_begin();
            lh_settings_reload(&settings, NULL, NULL);
            assert_string_equal(capture_end(), test_text("%s: reloaded %s; nothing has changed\n",
                                                         programs[i]->name, path));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            each_key_is_in_the_file_and_on_the_page_with_its_default_and_what_changes_it),
        cmocka_unit_test(the_values_shown_are_the_defaults),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
