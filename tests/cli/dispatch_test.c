#include "base/file.h"
#include "cli/command_table.h"
#include "tests/cli/outcome.h"

static char *file_of(const char *contents)
{
    char *path = test_text("%s/snapshots.jsonl", test_folder());
    assert_ok(lh_file_replace(path, lh_bytes_of_text(contents), 0600));
    return path;
}

/// A snapshot of a process that holds an index, and has leaked in each of its `hours`.
static char *snapshot_line(int hours, int64_t leaked_an_hour)
{
    char *born = "";
    for (int i = 0; i < hours; i++)
        born = test_text("%s%s%lld", born, i ? "," : "", (long long)leaked_an_hour);
    return test_text("{\"service\":\"shop\",\"node\":\"n1\",\"pid\":7,\"started\":1790000000,"
                     "\"time\":%d,\"sample_bytes\":65536,\"cohort_seconds\":3600,\"stacks\":["
                     "{\"frames\":[\"open_session\",\"main\"],\"live_bytes\":%lld,\"born\":[%s]},"
                     "{\"frames\":[\"load_index\",\"main\"],\"live_bytes\":1073741824,"
                     "\"born\":[1073741824]}]}\n",
                     1790000000 + 3600 * hours, (long long)leaked_an_hour * hours, born);
}

static char *history_file(int64_t leaked_an_hour)
{
    char *lines = "";
    for (int hours = 1; hours <= 24; hours++)
        lines = test_text("%s%s", lines, snapshot_line(hours, leaked_an_hour));
    return file_of(lines);
}

TEST(the_overview_lists_every_command)
{
    struct outcome outcome = run(WORDS("help"));
    assert_int_equal(outcome.status, 0);
    assert_fits_the_screen(outcome.out);
    for (const struct command_entry *entry = command_table; entry->command; entry++)
        assert_contains(outcome.out, test_text("\n  %s ", entry->command->name));
    assert_string_equal(run(WORDS("--help")).out, outcome.out);
    assert_refused(WORDS(NULL), 2, outcome.out);
}

typedef LH_VECTOR(const struct command *) command_list;

/// Subcommands stand in for their groups.
static command_list runnable_commands(void)
{
    command_list list = {0};
    for (const struct command_entry *entry = command_table; entry->command; entry++) {
        const struct command *const *each = entry->command->subcommands;
        if (!each)
            assert_true(LH_PUSH(test_arena(), &list, entry->command));
        for (; each && *each; each++)
            assert_true(LH_PUSH(test_arena(), &list, *each));
    }
    return list;
}

/// Followed by a NULL. As in a shell, what is in single quotes is one word.
static lh_texts words_of(const char *line)
{
    lh_texts words = {0};
    for (char *rest = test_text("%s", line); rest && *rest;) {
        bool is_quoted = *rest == '\'';
        rest += is_quoted;
        assert_true(LH_PUSH(test_arena(), &words, strsep(&rest, is_quoted ? "'" : " ")));
        rest += rest && *rest == ' ';
    }
    assert_true(LH_PUSH(test_arena(), &words, NULL));
    words.count--;
    return words;
}

static struct outcome run_line(const char *line)
{
    return run((const char *const *)words_of(line).items);
}

TEST(every_command_has_help_with_its_options_and_examples)
{
    command_list commands = runnable_commands();
    for (size_t i = 0; i < commands.count; i++) {
        const struct command *command = commands.items[i];
        struct outcome outcome = run_line(test_text("%s --help", command->name));
        assert_int_equal(outcome.status, 0);
        assert_fits_the_screen(outcome.out);
        assert_contains(outcome.out, command->examples[0].line);
        assert_string_equal(run_line(test_text("help %s", command->name)).out, outcome.out);
        struct lh_command_line syntax;
        assert_ok(command_syntax(test_arena(), command, &syntax));
        for (size_t j = 0; j < syntax.option_count; j++) {
            const char *shown = test_text("\n  --%s ", syntax.options[j].name);
            assert_contains(outcome.out, shown);
            assert_lacks(strstr(outcome.out, shown) + 1, shown);
        }
    }
}

TEST(every_group_lists_its_subcommands)
{
    for (const struct command_entry *entry = command_table; entry->command; entry++) {
        const struct command *const *each = entry->command->subcommands;
        const char *help = run(WORDS("help", entry->command->name)).out;
        assert_fits_the_screen(help);
        for (; each && *each; each++) {
            const char *word = command_last_word(*each);
            assert_contains(help, test_text("\n  %s ", word));
            assert_string_equal((*each)->name, test_text("%s %s", entry->command->name, word));
        }
    }
}

TEST(every_example_is_a_valid_command_line)
{
    command_list commands = runnable_commands();
    for (size_t i = 0; i < commands.count; i++) {
        const struct command *command = commands.items[i];
        for (size_t j = 0; j < LH_COUNT(command->examples) && command->examples[j].line; j++) {
            const char *line = strstr(command->examples[j].line, "leakhound ");
            assert_non_null(line);
            lh_texts argv = words_of(line + strlen("leakhound "));
            lh_texts name = words_of(command->name);
            assert_string_equal(argv.items[0], name.items[0]);
            // A default subcommand may be left out.
            size_t skipped = name.count > 1 && argv.count > 1 && argv.items[1][0] != '-';
            assert_string_equal(argv.items[skipped], name.items[skipped]);
            struct invocation call = {.command = command};
            bool wants_help;
            assert_ok(command_parse(&call, (int)(argv.count - skipped), argv.items + skipped,
                                    &wants_help));
            lh_arena_deinit(&call.arena);
        }
    }
}

TEST(the_version_is_printed)
{
    assert_string_equal(run(WORDS("--version")).out, "leakhound " LH_VERSION "\n");
}

TEST(a_mistyped_command_gets_a_suggestion)
{
    assert_refused(WORDS("laeks"), 2, "did you mean 'leaks'?");
    assert_refused(WORDS("snap"), 2, "did you mean 'snapshot'?");
    assert_refused(WORDS("statsu"), 2, "did you mean 'status'?");
    assert_refused(WORDS("help", "tokn"), 2, "did you mean 'token'?");
    assert_refused(WORDS("help", "top", "ten"), 2, "top has no subcommands");
    assert_refused(WORDS("zebra"), 2, "'leakhound help' lists them");
    assert_refused(WORDS("--json", "ps"), 2, "a command must come before --json");
}

TEST(bad_usage_names_the_part_at_fault)
{
    assert_refused(WORDS("top", "--colour"), 2,
                   "unknown option --colour\nSee 'leakhound top --help'");
    assert_refused(WORDS("top", "--limit", "many"), 2, "--limit: 'many'");
    assert_refused(WORDS("top", "--kind", "stack"), 2, "--kind: 'stack' is not one of heap");
    assert_refused(WORDS("ps", "--label", "zone"), 2, "--label");
    assert_refused(WORDS("ps", "extra"), 2, "does not expect 'extra'");
    assert_refused(WORDS("login", "lh1_0123456789abcdef"), 2, "'lh1_xxxxxxxxxxxxxxxx'");
    assert_refused(WORDS("leaks", "--since", "1h", "--until", "2h"), 2, "later than --until");
    assert_refused(WORDS("diff", "987654321"), 2, "second id");
    assert_refused(WORDS("exec", "--exact"), 2, "exec needs");
    assert_refused(WORDS("exec", "--exact", "--sample-bytes", "1K", "x"), 2, "not both");
    assert_refused(WORDS("run", "--sample-bytes", "0", "x"), 2, "at least 1");
    assert_refused(WORDS("token", "--role", "server"), 2, "--role: 'server'");
    assert_refused(WORDS("token", "--uses", "0"), 2, "--uses");
    assert_refused(WORDS("login", "--token", "x"), 2, "--server");
}

TEST(with_no_server_it_says_how_to_get_one)
{
    assert_refused(WORDS("leaks"), 1, "'leakhound up'");
    assert_refused(WORDS("status", "--json"), 1, "'leakhound login'");
}

TEST(a_file_needs_no_server_and_options_may_follow_it)
{
    char *file = history_file(4 << 20);
    struct outcome top = run(WORDS("top", file, "--limit", "1"));
    assert_int_equal(top.status, 0);
    assert_contains(top.out, "> load_index");
    assert_contains(top.out, "Showing 1 of 2 stacks");
    assert_contains(run(WORDS("diff", file, "--json")).out, "\"delta_bytes\": 96468992");
    char *before = file_of(snapshot_line(1, 4 << 20)), *after = file_of(snapshot_line(3, 4 << 20));
    assert_contains(run(WORDS("diff", before, after)).out,
                    "+8.0 MiB (4.0 MiB to 12 MiB)\n  > open_session\n");
}

TEST(check_exits_with_3_only_for_a_leak)
{
    char *leaking = history_file(4 << 20);
    struct outcome outcome = run(WORDS("leaks", leaking, "--check"));
    assert_contains(outcome.out, "> open_session");
    assert_int_equal(outcome.status, 3);
    assert_int_equal(run(WORDS("leaks", leaking)).status, 0);
    assert_int_equal(run(WORDS("leaks", history_file(0), "--check")).status, 0);
}

TEST(a_selection_that_matches_nothing_is_explained_and_no_failure)
{
    struct outcome outcome = run(WORDS("top", history_file(0), "--service", "other"));
    assert_int_equal(outcome.status, 0);
    assert_string_equal(outcome.out, "");
    assert_contains(outcome.err, "note: ");
    char *named = file_of("{\"service\": \"shop\", \"time\": 1790000000, \"stacks\": []}\n");
    assert_contains(run(WORDS("top", named, "--service", "shpo")).err, "'shop'?");
}

TEST(a_bad_file_is_named)
{
    char *file = file_of(test_text("%s{oops\n", snapshot_line(1, 1)));
    assert_refused(WORDS("leaks", file), 1, test_text("%s: line 2", file));
    assert_refused(WORDS("leaks", "--check", file_of("")), 1, "there is no snapshot in");
    assert_refused(WORDS("top", "no\033[2Jfile"), 1, "cannot open no?[2Jfile");
    assert_refused(WORDS("leaks", "checkout"), 1, "give --service or --pid");
}

TEST(output_that_cannot_be_written_is_a_failure)
{
    FILE *full = fopen("/dev/full", "we");
    assert_non_null(full);
    struct capture err;
    lh_texts argv = argv_of(WORDS("leaks", history_file(4 << 20), "--check"));
    assert_int_equal(dispatch((int)argv.count, argv.items, full, capture_begin(&err)->file), 1);
    assert_contains(capture_end(&err), "No space left");
    fclose(full);
}

static int use_an_empty_home(LH_UNUSED void **state)
{
    return setenv("LEAKHOUND_HOME", test_folder(), true);
}

TEST(a_mistyped_option_or_value_gets_a_suggestion)
{
    assert_refused(WORDS("--verison"), 2, "did you mean --version?");
    assert_refused(WORDS("leaks", "--servce", "a"), 2, "did you mean --service?");
    assert_refused(WORDS("leaks", "-json"), 2, "did you mean --json?");
    assert_refused(WORDS("top", "--kind", "hep"), 2, "did you mean 'heap'?");
    assert_refused(WORDS("top", "x", "--input-format", "umhd"), 2, "did you mean 'umdh'?");
    assert_refused(WORDS("top", "x", "--decimal", "coma"), 2, "did you mean 'comma'?");
    assert_refused(WORDS("export", "--format", "ppof"), 2, "did you mean 'pprof'?");
    assert_refused(WORDS("token", "--role", "veiwer"), 2, "did you mean 'viewer'?");
}

TEST(an_option_has_one_word_for_its_sort_of_value)
{
    static const char *const words[] = {
        [LH_OPTION_SIZE] = "SIZE", [LH_OPTION_DURATION] = "DURATION", [LH_OPTION_TIME] = "TIME"};
    for (const struct command_entry *entry = command_table; entry->command; entry++) {
        const struct command *alone[] = {entry->command, NULL};
        for (const struct command *const *each = entry->command->subcommands ?: alone; *each;
             each++) {
            struct lh_command_line syntax;
            assert_ok(command_syntax(test_arena(), *each, &syntax));
            for (size_t i = 0; i < syntax.option_count; i++)
                if (syntax.options[i].type < LH_COUNT(words) && words[syntax.options[i].type])
                    assert_string_equal(syntax.options[i].value_name,
                                        words[syntax.options[i].type]);
        }
    }
}

TEST(export_tells_of_its_file_in_json)
{
    char *file = history_file(0), *output = test_text("%s.folded", file);
    assert_refused(WORDS("export", file, "--json"), 2, "give --output");
    assert_contains(run(WORDS("export", file, "--output", output, "--json")).out,
                    test_text("\"file\": \"%s\",\n  \"format\": \"folded\"", output));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_overview_lists_every_command),
        cmocka_unit_test(every_command_has_help_with_its_options_and_examples),
        cmocka_unit_test(every_group_lists_its_subcommands),
        cmocka_unit_test(every_example_is_a_valid_command_line),
        cmocka_unit_test(the_version_is_printed),
        cmocka_unit_test(a_mistyped_command_gets_a_suggestion),
        cmocka_unit_test(bad_usage_names_the_part_at_fault),
        cmocka_unit_test(with_no_server_it_says_how_to_get_one),
        cmocka_unit_test(a_file_needs_no_server_and_options_may_follow_it),
        cmocka_unit_test(check_exits_with_3_only_for_a_leak),
        cmocka_unit_test(a_selection_that_matches_nothing_is_explained_and_no_failure),
        cmocka_unit_test(a_bad_file_is_named),
        cmocka_unit_test(output_that_cannot_be_written_is_a_failure),
        cmocka_unit_test(a_mistyped_option_or_value_gets_a_suggestion),
        cmocka_unit_test(an_option_has_one_word_for_its_sort_of_value),
        cmocka_unit_test(export_tells_of_its_file_in_json),
    };
    return cmocka_run_group_tests(tests, use_an_empty_home, NULL);
}
