#include "cli/dispatch.h"
#include "tests/cli/capture.h"

static struct lh_error *echo(struct invocation *call)
{
    screen_say(&call->out, "%s|%s|%s", call->command->name,
               call->words.count ? call->words.items[0] : "", call->shared.json ? "json" : "");
    return NULL;
}

static const struct command add_command = {
    .name = "pet add",
    .words_usage = "NAME",
    .summary = "Adopt a pet",
    .description = "For life.",
    .examples = {{"A dog", "leakhound pet add rex"}},
    .min_words = 1,
    .max_words = 1,
    .run = echo,
};

static const struct command list_command = {
    .name = "pet list",
    .summary = "List the pets",
    .description = "Oldest first.",
    .examples = {{"All of them", "leakhound pet list"}},
    .takes = TAKES_JSON,
    .run = echo,
};

static const struct command group = {
    .name = "pet",
    .summary = "Keep pets",
    .description = "They are fed daily.",
    SUBCOMMANDS(&add_command, &list_command),
};

struct outcome {
    int status;
    char *out, *err, *refusal;
};

static struct outcome run(const struct command *fallback, const char *line)
{
    lh_texts argv = {0};
    for (char *rest = test_text("%s", line), *word; (word = strsep(&rest, " "));)
        assert_true(LH_PUSH(test_arena(), &argv, word));
    struct command command = group;
    command.default_subcommand = fallback;
    struct capture out, err;
    struct invocation call = {
        .command = &command, .out = *capture_begin(&out), .err = *capture_begin(&err)};
    struct lh_error *error = dispatch_command(&call, (int)argv.count, argv.items);
    assert_true(!error || error->code == LH_USAGE);
    struct outcome outcome = {call.status, capture_end(&out), capture_end(&err),
                              test_text("%s", error ? error->message : "")};
    lh_error_free(error);
    lh_arena_deinit(&call.arena);
    return outcome;
}

TEST(a_subcommand_gets_its_own_words_and_options)
{
    assert_string_equal(run(NULL, "pet add rex").out, "pet add|rex|\n");
    assert_string_equal(run(NULL, "pet list --json").out, "pet list||json\n");
    assert_string_equal(run(NULL, "pet add").refusal, "pet add needs NAME");
    assert_contains(run(NULL, "pet add --help").out, "Usage: leakhound pet add NAME\n");
}

TEST(a_group_alone_prints_its_help_as_bad_usage)
{
    struct outcome outcome = run(NULL, "pet");
    assert_int_equal(outcome.status, EXIT_USAGE);
    assert_contains(outcome.err, "\n  add       Adopt a pet\n  list      List the pets\n");
    assert_contains(outcome.err, "leakhound pet add rex\n");
    assert_string_equal(run(NULL, "pet --help").out, outcome.err);
    assert_string_equal(run(NULL, "pet help").out, outcome.err);
    assert_contains(run(NULL, "pet --json list").refusal, "a subcommand must come before --json");
}

TEST(a_default_subcommand_may_be_left_out)
{
    assert_string_equal(run(&list_command, "pet").out, "pet list||\n");
    assert_string_equal(run(&list_command, "pet --json").out, "pet list||json\n");
    assert_string_equal(run(&list_command, "pet add rex").out, "pet add|rex|\n");
    assert_contains(run(&list_command, "pet -h").out, "List the pets (the default)\n");
}

TEST(a_mistyped_subcommand_gets_a_suggestion_or_the_list)
{
    assert_contains(run(&list_command, "pet lsit").refusal, "did you mean 'pet list'?");
    assert_string_equal(run(NULL, "pet zebra").refusal,
                        "'pet zebra' is not a command; pet has add, list");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_subcommand_gets_its_own_words_and_options),
        cmocka_unit_test(a_group_alone_prints_its_help_as_bad_usage),
        cmocka_unit_test(a_default_subcommand_may_be_left_out),
        cmocka_unit_test(a_mistyped_subcommand_gets_a_suggestion_or_the_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
