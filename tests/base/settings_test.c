#include <unistd.h>

#include "base/config/settings.h"
#include "base/file.h"
#include "base/log.h"
#include "tests/base/capture.h"
#include "tests/support/child.h"

struct values {
    struct lh_common_settings common;
    char *name, *secret;
    lh_texts labels;
    int64_t interval_ms;
    bool allows;
};

#define FIELD(name) offsetof(struct values, name)

static const struct lh_option options[] = {
    LH_CONFIG_OPTIONS("none"),
    {"name", "TEXT", LH_OPTION_TEXT, FIELD(name), ""},
    {"secret", "TEXT", LH_OPTION_TEXT, FIELD(secret), ""},
    {"label", "K=V", LH_OPTION_TEXTS, FIELD(labels), ""},
    {"interval", "D", LH_OPTION_DURATION, FIELD(interval_ms), ""},
    {"allow-attach", NULL, LH_OPTION_FLAG, FIELD(allows), ""},
    LH_CLOSING_OPTIONS,
};

static struct lh_error *complete(void *values, LH_UNUSED const void *without_file,
                                 LH_UNUSED const char *path)
{
    const struct values *given = values;
    return given->allows && !given->name ? lh_error_new(LH_USAGE, "who?") : NULL;
}

static const struct lh_command_line command_line = {.options = options,
                                                    .option_count = LH_COUNT(options)};
static const struct values defaults = {.common.log_level = "info", .interval_ms = 7};
static const struct lh_program program = {
    .name = "tool",
    .syntax = {&command_line, "tool", WORDS("config", "check-config", "version"), NULL},
    .config_path = "/nonexistent/tool.conf",
    .reloadable = WORDS("secret", "label", "interval", "allow-attach", "log-level"),
    .spellings = {{"label", "LEAKHOUND_LABELS"}},
    .defaults = &defaults,
    .settings_bytes = sizeof defaults,
    .complete = complete};

static struct lh_settings settings;
static const char *config;

static const char *save(const char *path, const char *text)
{
    assert_ok(lh_file_replace(path, lh_bytes_of_text(text), 0600));
    return path;
}

static struct lh_error *load(const char *text, const char *const *variables, const char *flag)
{
    config = save(test_text("%s/a.conf", test_folder()), text);
    clearenv();
    setenv("LEAKHOUND_CONFIG", config, true);
    for (; variables && *variables; variables++)
        putenv(test_text("%s", *variables));
    lh_settings_deinit(&settings);
    settings = (struct lh_settings){.program = &program};
    char *argv[] = {"tool", (char *)flag, NULL};
    bool is_done;
    assert_ok(lh_settings_parse(&settings, flag ? 2 : 1, argv, &is_done));
    return lh_settings_load(&settings);
}

static const struct values *current(void)
{
    return settings.current;
}

static void count_call(void *calls, const void *before, const void *after)
{
    assert_ptr_not_equal(before, after);
    ++*(int *)calls;
}

static const char *reload(const char *text, int expected_calls)
{
    int calls = 0;
    if (text)
        save(config, text);
    capture_begin();
    lh_settings_reload(&settings, count_call, &calls);
    const char *log = capture_end();
    assert_int_equal(calls, expected_calls);
    return log;
}

TEST(a_flag_overrides_a_variable_and_that_the_file)
{
    assert_ok(load("name = file\nsecret = file\nlabel = a=1\nallow-attach = yes",
                   WORDS("LEAKHOUND_NAME=variable", "LEAKHOUND_SECRET= ",
                         "LEAKHOUND_LABELS=b=2, c=x y,", "LEAKHOUND_ALLOW_ATTACH=no",
                         "LEAKHOUND_VERSION=2.4", "LEAKHOUND_SERVER_PORT=tcp://10.0.0.1:7421"),
                   "--name=flag"));
    assert_string_equal(current()->name, "flag");
    assert_string_equal(current()->secret, "file");
    assert_int_equal(current()->labels.count, 2);
    assert_string_equal(current()->labels.items[1], "c=x y");
    assert_false(current()->allows || current()->common.wants_version);
    assert_int_equal(current()->interval_ms, 7);
}

TEST(a_variable_may_name_a_file_which_each_reload_reads)
{
    const char *path = save(test_text("%s/secret", test_folder()), "\xef\xbb\xbfs3 #t\r\n");
    assert_ok(load("", WORDS(test_text("LEAKHOUND_SECRET_FILE=%s", path)), NULL));
    assert_string_equal(current()->secret, "s3 #t");
    save(path, "n3w");
    assert_lacks(reload(NULL, 1), "n3w");
    assert_string_equal(current()->secret, "n3w");
}

TEST(a_fault_names_its_variable)
{
    assert_fails(load("", WORDS("LEAKHOUND_INTERVAL=5"), "--interval=1s"), LH_USAGE,
                 "LEAKHOUND_INTERVAL: ");
    assert_fails(load("", WORDS("LEAKHOUND_ALLOW_ATTACH=maybe"), NULL), LH_USAGE, "neither yes");
    assert_fails(load("", WORDS("LEAKHOUND_NAME=a\nb"), NULL), LH_USAGE, "more than one line");
    assert_fails(load("", WORDS("LEAKHOUND_NAME=a", "LEAKHOUND_NAME_FILE=b"), NULL), LH_USAGE,
                 "not both");
    assert_fails(load("", WORDS("LEAKHOUND_NAME_FILE=/nonexistent"), NULL), LH_USAGE,
                 "LEAKHOUND_NAME_FILE: cannot open /nonexistent");
}

TEST(a_reload_changes_what_it_can_and_names_the_rest)
{
    assert_ok(load("name = a\nlabel = a=1", NULL, NULL));
    const char *log = reload("name = b\ninterval = 1s\nlabel = a=2\nlog-level = debug", 1);
    assert_contains(log, "changed: label, interval, log-level\n");
    assert_contains(log, "warning: only a restart changes: name\n");
    assert_true(lh_log_shows(LH_LOG_DEBUG));
    size_t reserved = settings.lasting_arena.reserved_bytes + settings.reload_arena.reserved_bytes;
    for (int i = 0; i < 50; i++)
        assert_contains(reload(NULL, 1), "only a restart changes: name\n");
    assert_int_equal(settings.lasting_arena.reserved_bytes + settings.reload_arena.reserved_bytes,
                     reserved);
    assert_string_equal(current()->name, "a");
    assert_string_equal(current()->labels.items[0], "a=2");
    assert_lacks(reload("name = a", 1), "restart");
    assert_int_equal(current()->interval_ms, 7);
}

TEST(a_bad_or_missing_file_changes_nothing)
{
    assert_ok(load("interval = 2s", NULL, NULL));
    assert_contains(reload("interval = 1s\nnmae = b", 0), "a.conf, line 2: 'nmae' is not a key");
    assert_contains(reload("interval = 1s\nallow-attach = yes", 0), "nothing has changed: who?");
    assert_int_equal(unlink(config), 0);
    assert_contains(reload(NULL, 0), "error: the reload failed");
    assert_int_equal(current()->interval_ms, 2000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flag_overrides_a_variable_and_that_the_file),
        cmocka_unit_test(a_variable_may_name_a_file_which_each_reload_reads),
        cmocka_unit_test(a_fault_names_its_variable),
        cmocka_unit_test(a_reload_changes_what_it_can_and_names_the_rest),
        cmocka_unit_test(a_bad_or_missing_file_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
