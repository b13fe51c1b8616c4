#include "base/clock.h"
#include "base/config/config.h"
#include "base/file.h"
#include "tests/support/child.h"

struct values {
    char *name;
    lh_texts labels;
    int64_t interval_ms;
    bool allows, once;
};

#define FIELD(name) offsetof(struct values, name)

static const struct lh_option options[] = {
    {"name", "TEXT", LH_OPTION_TEXT, FIELD(name), ""},
    {"label", "K=V", LH_OPTION_TEXTS, FIELD(labels), ""},
    {"interval", "D", LH_OPTION_DURATION, FIELD(interval_ms), ""},
    {"allow-attach", NULL, LH_OPTION_FLAG, FIELD(allows), ""},
    {"once", NULL, LH_OPTION_FLAG, FIELD(once), ""},
};

static struct lh_error *check(const struct lh_option *option, const void *field)
{
    if (option->offset == FIELD(interval_ms) && *(const int64_t *)field > LH_DAY_MS)
        return lh_error_new(LH_USAGE, "too long");
    return NULL;
}

static struct values values;

static struct lh_error *read_bytes(struct lh_bytes bytes, const char *flag)
{
    static const struct lh_command_line table = {options, LH_COUNT(options), false, check};
    struct lh_config_syntax syntax = {&table, "agent", WORDS("once"), NULL};
    const char *path = test_text("%s/a.conf", test_folder());
    assert_ok(lh_file_replace(path, bytes, 0600));
    values = (struct values){0};
    struct lh_words words;
    char *argv[] = {"tool", (char *)flag, NULL};
    assert_ok(lh_options_parse(test_arena(), &table, flag ? 2 : 1, argv, &values, &words));
    return lh_config_read(test_arena(), &syntax, path, &words, &values, NULL);
}

static struct lh_error *read_text(const char *text)
{
    return read_bytes(lh_bytes_of_text(text), NULL);
}

TEST(the_ways_that_people_save_a_file_all_mean_the_same)
{
    static const char *const files[] = {
        "name = web 1\ninterval = 90s\nallow-attach = yes\n",
        "\xef\xbb\xbfname=web 1\r\ninterval=90s\r\nallow-attach=true",
        "name=web 1\r\n\xef\xbb\xbfinterval=90s\r\nallow-attach=true\r\n\x1a",
        "name: web 1\rinterval: 1m30s\rallow-attach: ON\r",
        "# mine\n[Agent]\n  name = \"web 1\" ; here\n\tinterval = '90s'\n  Allow_Attach = 1 # ok\n",
        "name\xc2\xa0= “web 1”\n\n--interval = 90s\n; more\nallow attach = \"Yes\"\n",
    };
    for (size_t i = 0; i < LH_COUNT(files); i++) {
        assert_ok(read_text(files[i]));
        assert_string_equal(values.name, "web 1");
        assert_int_equal(values.interval_ms, 90000);
        assert_true(values.allows);
    }
    static const char utf16[] = "\xff\xfen\0a\0m\0e\0=\0\xe9\0\r\0\n";
    assert_ok(read_bytes((struct lh_bytes){(const uint8_t *)utf16, sizeof utf16}, NULL));
    assert_string_equal(values.name, "é");
    static const char big_endian[] = "\xfe\xff\0n\0a\0m\0e\0=\0\xe8";
    assert_ok(
        read_bytes((struct lh_bytes){(const uint8_t *)big_endian, sizeof big_endian - 1}, NULL));
    assert_string_equal(values.name, "è");
    assert_ok(read_text("allow-attach = no\n"));
    assert_false(values.allows);
}

TEST(values_stay_whole)
{
    assert_ok(read_text("label = \"a=b ;c #d\"\nlabel = e=f#g;h\n"));
    assert_int_equal(values.labels.count, 2);
    assert_string_equal(values.labels.items[0], "a=b ;c #d");
    assert_string_equal(values.labels.items[1], "e=f#g;h");
    assert_ok(read_text(test_text("name = %0900d\ninterval = 1s", 7)));
    assert_int_equal(strlen(values.name), 900);
    assert_int_equal(values.interval_ms, 1000);
}

TEST(a_flag_overrides_its_key_which_is_still_checked)
{
    assert_ok(read_bytes(lh_bytes_of_text("label = a=1\nlabel = b=2\nname = n"), "--label=c=3"));
    assert_int_equal(values.labels.count, 1);
    assert_string_equal(values.labels.items[0], "c=3");
    assert_string_equal(values.name, "n");
    assert_fails(read_bytes(lh_bytes_of_text("interval = 2d"), "--interval=1s"), LH_USAGE,
                 "line 1: interval: too long");
}

TEST(a_fault_names_its_line_and_the_remedy)
{
    static const char *const cases[][2] = {
        {"\r\n# x\r\nalow-atach = yes", "a.conf, line 3: 'alow-atach' is not a key; did you mean "
                                        "'allow-attach'?"},
        {"attach = yes", "did you mean 'allow-attach'?"},
        {"colour = red", "line 1: 'colour' is not a key; the keys are"},
        {"name = a\nallow-attach\nnmae = b", "line 2: expected 'KEY = VALUE'"},
        {"allow-attach = maybe", "allow-attach: 'maybe' is neither yes nor no"},
        {"name = a\nname = b", "line 2: name: line 1 sets it already"},
        {"name = \"a", "the quote is not closed"},
        {"name = \"a\" b", "more text follows the closing quote"},
        {"name = # none", "the value is empty"},
        {"\ninterval = 5", "line 2: interval: "},
        {"once = yes", "--once works only on the command line"},
        {"[server]\nname = a", "line 2: 'name' is under [server], but the only section is [agent]"},
    };
    for (size_t i = 0; i < LH_COUNT(cases); i++)
        assert_fails(read_text(cases[i][0]), LH_USAGE, cases[i][1]);
    assert_fails(read_bytes((struct lh_bytes){(const uint8_t *)"n\0a", 3}, NULL), LH_USAGE,
                 "is not text");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_ways_that_people_save_a_file_all_mean_the_same),
        cmocka_unit_test(values_stay_whole),
        cmocka_unit_test(a_flag_overrides_its_key_which_is_still_checked),
        cmocka_unit_test(a_fault_names_its_line_and_the_remedy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
