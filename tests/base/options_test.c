#include "base/options.h"
#include "tests/support/child.h"

struct values {
    bool all;
    char *name;
    lh_texts labels;
    int64_t limit, size, every, since;
};

static const struct lh_option options[] = {
    {"all", NULL, LH_OPTION_FLAG, offsetof(struct values, all), "Everything"},
    {"name", "NAME", LH_OPTION_TEXT, offsetof(struct values, name), "Whose"},
    {"label", "K=V", LH_OPTION_TEXTS, offsetof(struct values, labels), ""},
    {"limit", "N", LH_OPTION_COUNT, offsetof(struct values, limit), ""},
    {"size", "N", LH_OPTION_SIZE, offsetof(struct values, size), ""},
    {"every", "D", LH_OPTION_DURATION, offsetof(struct values, every), ""},
    {"since", "T", LH_OPTION_TIME, offsetof(struct values, since), ""},
};

struct parsed {
    struct values values;
    struct lh_words words;
    struct lh_error *err;
};

static struct parsed parse(bool words_end_options, const char *const *argv)
{
    int argc = 0;
    while (argv[argc])
        argc++;
    struct lh_command_line syntax = {options, LH_COUNT(options), words_end_options, NULL};
    struct parsed parsed = {.values.limit = 20};
    parsed.err =
        lh_options_parse(test_arena(), &syntax, argc, (char **)argv, &parsed.values, &parsed.words);
    return parsed;
}

TEST(each_type_fills_its_field_and_the_rest_keep_their_values)
{
    struct parsed got =
        parse(false, WORDS("tool", "--all", "--name=x", "--label", "a=1", "--label", "b=2",
                           "--size", "2K", "--every=1m", "--since", "1970-01-01T00:00:05Z"));
    assert_ok(got.err);
    assert_true(got.values.all && !got.words.wants_help && !got.words.list.count);
    assert_string_equal(got.values.name, "x");
    assert_int_equal(got.values.labels.count, 2);
    assert_string_equal(got.values.labels.items[1], "b=2");
    assert_int_equal(got.values.limit, 20);
    assert_int_equal(got.values.size, 2048);
    assert_int_equal(got.values.every, LH_MINUTE_MS);
    assert_int_equal(got.values.since, 5000);
}

TEST(words_may_stand_among_options_until_two_dashes)
{
    struct parsed got = parse(false, WORDS("tool", "a", "--limit", "0", "-", "-h", "--", "--all"));
    assert_ok(got.err);
    assert_true(got.words.wants_help && !got.values.all && got.values.limit == 0);
    assert_int_equal(got.words.list.count, 3);
    assert_string_equal(got.words.list.items[1], "-");
    assert_string_equal(got.words.list.items[2], "--all");
    assert_null(got.words.list.items[3]);
}

TEST(another_programs_options_are_left_alone)
{
    struct parsed got = parse(true, WORDS("tool", "--all", "ls", "--help", "--"));
    assert_ok(got.err);
    assert_true(got.values.all && !got.words.wants_help);
    assert_int_equal(got.words.list.count, 3);
}

TEST(mistakes_name_the_option)
{
    assert_fails(parse(false, WORDS("tool", "a", "--what")).err, LH_USAGE, "unknown option --what");
    assert_fails(parse(false, WORDS("tool", "-hx")).err, LH_USAGE, "unknown option -hx");
    assert_fails(parse(false, WORDS("tool", "--na", "x")).err, LH_USAGE,
                 "unknown option --na; did you mean --name?");
    assert_fails(parse(false, WORDS("tool", "--nmae=secret")).err, LH_USAGE,
                 "unknown option --nmae; did you mean --name?");
    assert_fails(parse(false, WORDS("tool", "--name")).err, LH_USAGE, "--name needs a value");
    assert_fails(parse(false, WORDS("tool", "--name=")).err, LH_USAGE,
                 "--name: the value is empty");
    assert_fails(parse(false, WORDS("tool", "--all=no")).err, LH_USAGE, "--all takes no value");
    assert_fails(parse(false, WORDS("tool", "--limit", "x")).err, LH_USAGE, "--limit: 'x'");
}

TEST(help_is_aligned)
{
    char text[100] = "";
    FILE *out = fmemopen(text, sizeof text, "w");
    assert_non_null(out);
    lh_options_print(&(struct lh_command_line){.options = options, .option_count = 2}, out);
    fclose(out);
    assert_string_equal(text, "  --all        Everything\n"
                              "  --name NAME  Whose\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_type_fills_its_field_and_the_rest_keep_their_values),
        cmocka_unit_test(words_may_stand_among_options_until_two_dashes),
        cmocka_unit_test(another_programs_options_are_left_alone),
        cmocka_unit_test(mistakes_name_the_option),
        cmocka_unit_test(help_is_aligned),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
