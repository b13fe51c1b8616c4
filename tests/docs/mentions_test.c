// Every command that the manual, the help or a message mentions is one that the programs take.
#include <ctype.h>
#include <ftw.h>

#include "base/buffer.h"
#include "base/text.h"
#include "cli/command_table.h"
#include "cli/manual/gather.h"
#include "tests/docs/pages.h"
#include "tests/docs/shell.h"
#include "tests/server/rest/document.h"

/// A mention may leave out words, and have placeholders. What is to be pasted may not.
enum rigour { AS_MENTIONED, AS_PASTED };

static struct manual manual;
static size_t checked_count;

static int gather(LH_UNUSED void **state)
{
    assert_ok(gather_manual(test_arena(), &manual));
    return 0;
}

static const struct topic *program_named(const char *name)
{
    for (size_t i = 0; i < manual.daemons.count; i++)
        if (lh_text_equal(manual.daemons.items[i].name, name))
            return &manual.daemons.items[i];
    return lh_text_equal(manual.cli.name, name) ? &manual.cli : NULL;
}

static const struct topic *child_named(const struct topic *topic, const char *word)
{
    for (size_t i = 0; i < topic->children.count; i++)
        if (lh_text_equal(topic_last_word(&topic->children.items[i]), word))
            return &topic->children.items[i];
    return NULL;
}

/// `word` is "--name" or "--name=value".
static const struct topic_option *option_named(const struct topic *topic, const char *word)
{
    const char *name = test_text("%.*s", (int)strcspn(word + 2, "="), word + 2);
    for (size_t i = 0; i < topic->options.count; i++)
        if (lh_text_equal(topic->options.items[i].name, name))
            return &topic->options.items[i];
    return NULL;
}

static bool is_placeholder(const char *word)
{
    return isupper((unsigned char)*word) || strpbrk(word, "%$[|") || lh_text_equal(word, "...");
}

static bool is_offered(const struct value *value, const char *word)
{
    for (size_t i = 0; i < value->choices.count; i++)
        if (lh_text_equal(value->choices.items[i], word))
            return true;
    return value->kind != VALUE_CHOICE || is_placeholder(word);
}

/// These give NULL if all is well.
static const char *misfit_of_names(const struct topic *topic, char **words, size_t count)
{
    for (size_t i = 0; i < count && !lh_text_equal(words[i], "--"); i++) {
        if (lh_text_equal(words[i], "--help") || lh_text_starts_with(words[i], "--%"))
            return NULL;
        if (lh_text_starts_with(words[i], "--")) {
            topic = topic->default_child ?: topic;
            const struct topic_option *option = option_named(topic, words[i]);
            if (!option)
                return test_text("%s has no %s", topic->name, words[i]);
            if (option->value_name && !strchr(words[i], '=') && ++i < count &&
                !is_offered(&option->value, words[i]))
                return test_text("--%s does not take %s", option->name, words[i]);
        } else if (topic->children.count) {
            if (is_placeholder(words[i]))
                return NULL;
            if (!child_named(topic, words[i]))
                return test_text("%s has no command '%s'", topic->name, words[i]);
            topic = child_named(topic, words[i]);
        } else if (topic->words.kind == VALUE_PROGRAM) {
            return NULL;
        }
    }
    return NULL;
}

/// By the parser itself, which also judges the values and counts the words.
static const char *misfit_of_values(char **words, size_t count)
{
    if (!count || **words == '-')
        return NULL;
    struct invocation call = {0};
    assert_ok(command_table_find(*words, &call.command));
    if (call.command->subcommands && count > 1 && *words[1] != '-') {
        assert_ok(command_find_subcommand(test_arena(), call.command, *++words, &call.command));
        count--;
    } else if (call.command->subcommands && !(call.command = call.command->default_subcommand)) {
        return "it lacks a subcommand";
    }
    for (size_t i = 0; i < count; i++)
        words[i] = strchr(words[i], '$') ? "1" : words[i];
    bool wants_help;
    struct lh_error *err = command_parse(&call, (int)count, words, &wants_help);
    const char *misfit = err ? test_text("%s", err->message) : NULL;
    lh_error_free(err);
    lh_arena_deinit(&call.arena);
    return misfit;
}

/// Other programs take ours as an argument, as `createdb leakhound` does; only some run it.
static bool is_run(const lh_texts *words, size_t index)
{
    if (!index)
        return true;
    const char *before = words->items[index - 1];
    return lh_text_equal(before, "sudo") || lh_text_equal(before, "--") ||
           (isupper((unsigned char)*before) && strchr(before, '=')) ||
           (index == 2 && lh_text_equal(words->items[0], "ssh"));
}

static const char *misfit_of_script(const char *script, enum rigour rigour)
{
    shell_commands commands = shell_split(script);
    for (size_t i = 0; i < commands.count; i++) {
        const lh_texts *words = &commands.items[i];
        for (size_t at = 0; at < words->count; at++) {
            const struct topic *program = program_named(lh_base_name(words->items[at]));
            if (!program || !is_run(words, at))
                continue;
            checked_count++;
            const char *misfit =
                misfit_of_names(program, words->items + at + 1, words->count - at - 1);
            if (!misfit && rigour == AS_PASTED && program == &manual.cli)
                misfit = misfit_of_values(words->items + at + 1, words->count - at - 1);
            if (misfit)
                return misfit;
        }
    }
    return NULL;
}

static void check(const struct passage *place, const char *script, enum rigour rigour)
{
    const char *misfit = misfit_of_script(script, rigour);
    if (misfit)
        passage_fault(place, "%s, in: %s", misfit, script);
}

/// Guards against a reader that finds nothing to check.
static void assert_all_fit(size_t at_least)
{
    assert_no_faults();
    assert_in_range(checked_count, at_least, SIZE_MAX);
    checked_count = 0;
}

TEST(misfits_are_noticed_wherever_a_shell_would_run_them)
{
    static const char *const cases[][2] = {
        {"leakhound laeks", "no command 'laeks'"},
        {"X=$(A=b build/bin/leakhound hunt begin)", "no command 'begin'"},
        {"true && sudo leakhound top \\\n  --bye 1 # x", "no --bye"},
        {"cat x | leakhound top --by colour > y", "not take colour"},
        {"echo \"$(leakhound token --four 1d)\"", "token create has no --four"},
        {"leakhound top --since soon", "--since"},
        {"leakhound show", "needs ID"},
    };
    for (size_t i = 0; i < LH_COUNT(cases); i++)
        assert_contains(misfit_of_script(cases[i][0], AS_PASTED) ?: "", cases[i][1]);
    assert_null(misfit_of_script("leakhound exec -- ./a --odd 2>&1 & createdb leakhound x\n"
                                 "cat <<END\nleakhound is text\nEND\n",
                                 AS_PASTED));
    assert_null(misfit_of_script("leakhound show --pid PID", AS_MENTIONED));
    assert_all_fit(0);
}

TEST(commands_in_blocks_can_be_pasted)
{
    page_list pages = pages_read();
    for (const struct page *page = pages.items; page < pages.items + pages.count; page++)
        for (size_t i = 0; i < page->scripts.count; i++)
            check(&page->scripts.items[i], page->scripts.items[i].text, AS_PASTED);
    assert_all_fit(100);
}

static bool is_option_of_any(const struct topic *topic, const char *word)
{
    bool is_found = option_named(topic, word);
    for (size_t i = 0; i < topic->children.count; i++)
        is_found |= is_option_of_any(&topic->children.items[i], word);
    return is_found;
}

/// The pages about building and deploying also speak of other programs' options.
static bool is_only_about_ours(const char *page)
{
    return !strstr("CONTRIBUTING.md docs/architecture.md docs/kubernetes.md docs/performance.md "
                   "docs/probe.md docs/rollout.md",
                   page);
}

static void check_span(const struct passage *span)
{
    const char *first = test_text("%.*s", (int)strcspn(span->text, " "), span->text);
    bool is_known = lh_text_equal(first, "--help") || !lh_text_starts_with(first, "--") ||
                    !islower((unsigned char)first[2]) || is_option_of_any(&manual.cli, first);
    for (size_t i = 0; !is_known && i < manual.daemons.count; i++)
        is_known = is_option_of_any(&manual.daemons.items[i], first);
    if (!is_known && is_only_about_ours(span->page))
        passage_fault(span, "nothing takes %s", first);
    bool lacks_program = child_named(&manual.cli, first) && strstr(span->text, " --");
    check(span, test_text("%s%s", lacks_program ? "leakhound " : "", span->text), AS_MENTIONED);
}

TEST(commands_and_options_in_sentences_exist)
{
    page_list pages = pages_read();
    for (const struct page *page = pages.items; page < pages.items + pages.count; page++)
        for (size_t i = 0; i < page->spans.count; i++)
            check_span(&page->spans.items[i]);
    assert_all_fit(100);
}

TEST(values_that_are_offered_for_shared_options_are_taken)
{
    const topic_options *options = &child_named(&manual.cli, "top")->options;
    for (const struct topic_option *each = options->items; each < options->items + options->count;
         each++)
        for (size_t i = 0; i < each->value.choices.count; i++)
            check(
                &(struct passage){"cli/manual/values.c", 1, ""},
                test_text("leakhound top a.log --%s %s", each->name, each->value.choices.items[i]),
                AS_PASTED);
    assert_all_fit(20);
}

static void check_examples(const struct topic *topic)
{
    for (size_t i = 0; i < topic->examples.count; i++)
        check(&(struct passage){topic->name, (int)i + 1, ""}, topic->examples.items[i].term,
              AS_PASTED);
    for (size_t i = 0; i < topic->children.count; i++)
        check_examples(&topic->children.items[i]);
}

TEST(examples_of_the_help_can_be_pasted)
{
    check_examples(&manual.cli);
    for (size_t i = 0; i < manual.daemons.count; i++)
        check_examples(&manual.daemons.items[i]);
    assert_all_fit(100);
}

/// In a message, "leakhound" begins a command if it is quoted or follows "next:", and otherwise if
/// a command's name comes next. That ends at a quote, at punctuation or at a wide gap.
static void check_message(const struct passage *message)
{
    for (const char *at = message->text; (at = strstr(at, "leakhound")); at++) {
        const char *before = test_text("%.*s", (int)(at - message->text), message->text);
        char *command = test_text("%.*s", (int)strcspn(at, "'`,;<\\\n"), at);
        *(strstr(command, "  ") ?: strchr(command, '\0')) = '\0';
        const char *second = command + strcspn(command, " ");
        second = test_text("%.*s", (int)strcspn(second + !!*second, " "), second + !!*second);
        if (lh_text_ends_with(before, "/"))
            continue;
        if (lh_text_ends_with(before, "'") || lh_text_ends_with(before, "`") ||
            lh_text_ends_with(before, "next: ") || lh_text_starts_with(second, "--") ||
            child_named(&manual.cli, second))
            check(message, command, AS_MENTIONED);
    }
}

/// Gives where the literal at `at` ends, with those that the compiler joins to it.
static const char *read_literal(const char *at, struct lh_buffer *text)
{
    while (*at == '"') {
        for (at++; *at && *at != '"'; at += *at == '\\' ? 2 : 1)
            lh_buffer_append(text, at, *at == '\\' ? 2 : 1);
        at += *at ? 1 + strspn(at + 1, " \n") : 0;
    }
    return at;
}

static int check_source(const char *path, LH_UNUSED const struct stat *status, LH_UNUSED int type)
{
    if (!lh_text_ends_with(path, ".c"))
        return 0;
    struct passage message = {test_text("%s", path + strlen(SOURCE_FOLDER "/")), 1, NULL};
    for (const char *at = source_text(message.page), *next; *at; at = next) {
        LH_AUTO(lh_buffer_deinit) struct lh_buffer text = {0};
        if (lh_text_starts_with(at, "//"))
            next = strchrnul(at, '\n');
        else if (*at == '\'' && at[1] && at[2])
            next = at + (at[1] == '\\' ? strchrnul(at + 3, '\'') - at + 1 : 3);
        else
            next = *at == '"' ? read_literal(at, &text) : at + 1;
        message.text = lh_buffer_text(&text);
        check_message(&message);
        for (; at < next; at++)
            message.line += *at == '\n';
    }
    return 0;
}

TEST(commands_that_messages_suggest_exist)
{
    static const char *const folders[] = {"agent", "base", "cli", "proto", "server"};
    for (size_t i = 0; i < LH_COUNT(folders); i++)
        assert_int_equal(ftw(test_text("%s/%s", SOURCE_FOLDER, folders[i]), check_source, 16), 0);
    assert_all_fit(200);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(misfits_are_noticed_wherever_a_shell_would_run_them),
        cmocka_unit_test(commands_in_blocks_can_be_pasted),
        cmocka_unit_test(commands_and_options_in_sentences_exist),
        cmocka_unit_test(values_that_are_offered_for_shared_options_are_taken),
        cmocka_unit_test(examples_of_the_help_can_be_pasted),
        cmocka_unit_test(commands_that_messages_suggest_exist),
    };
    return cmocka_run_group_tests(tests, gather, NULL);
}
