// The completions, by pressing Tab in real shells on a terminal.
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/manual/gather.h"
#include "cli/manual/values.h"
#include "cli/shared_options.h"
#include "proto/identity.h"
#include "tests/support/child.h"

static struct manual manual;
static const char *folder;

struct shell {
    struct child terminal;
    const char *lines; // the file to which it writes each completed line
};

static int set_up(LH_UNUSED void **state)
{
    assert_ok(gather_manual(test_arena(), &manual));
    folder = test_folder();
    assert_ok(lh_folder_make(test_text("%s/shelf", folder)));
    assert_ok(lh_folder_make(test_text("%s/tools", folder)));
    static const char *const files[] = {"shop.core", "two words.log", "myserver", "tools/zzserver"};
    for (size_t i = 0; i < LH_COUNT(files); i++)
        assert_ok(lh_file_replace(test_text("%s/%s", folder, files[i]), lh_bytes_of_text(""),
                                  strstr(files[i], "server") ? 0700 : 0600));
    return 0;
}

static char *contents(const char *path)
{
    struct lh_bytes bytes;
    assert_ok(lh_file_read(test_arena(), path, LH_MIB, &bytes));
    return (char *)bytes.data;
}

/// Types the keys, and then has the shell write down the line, in place of running it.
static char *line_after(struct shell *shell, const char *keys)
{
    size_t before = strlen(contents(shell->lines));
    child_write(&shell->terminal, test_text("%s\001note \n", keys));
    char *lines;
    wait_until(lh_text_ends_with(lines = contents(shell->lines) + before, "\n"));
    *strchr(lines, '\n') = '\0';
    return lines;
}

static struct shell shell_start(const char *command, const char *loading)
{
    struct shell shell = {.lines = test_text("%s/lines", test_folder())};
    assert_ok(lh_file_replace(shell.lines, lh_bytes_of_text(""), 0600));
    const char *const *environment =
        WORDS("TERM=dumb", "SHELL=/bin/sh", "INPUTRC=/dev/null", "HISTFILE=/dev/null",
              test_text("HOME=%s", folder), test_text("SHARE=%s", test_built("share")),
              test_text("PATH=%s/tools:/usr/bin:/bin", folder));
    shell.terminal = child_start(WORDS("script", "-qc", command, "/dev/null"),
                                 (struct child_options){.environment = environment});
    child_write(&shell.terminal,
                test_text("cd; %s; note() { printf '%%s\\n' \"$*\" >> %s; }; note\n", loading,
                          shell.lines));
    wait_until(*contents(shell.lines));
    return shell;
}

static void assert_completes(struct shell *shell, const char *typed, const char *expected)
{
    assert_string_equal(line_after(shell, test_text("%s\t", typed)), expected);
}

/// Each is what is typed, and what Tab adds to it.
static const char *const cases[][2] = {
    {"leakhound snaps", "hot"},
    {"leakhound --ver", "sion"},
    {"leakhound hunt wat", "ch"},
    {"leakhound hunt start --wa", "it"},
    {"leakhound hunt list --wa", ""},
    {"leakhound help snaps", "hot"},
    {"leakhound help hunt wat", "ch"},
    {"leakhound zebra --js", ""},
    // A default subcommand may be left out.
    {"leakhound token --ro", "le"},
    {"leakhound token --uses 1 --role op", "erator"},
    {"leakhound findings --state ack", "nowledged"},
    // Values.
    {"leakhound top --by mo", "dule"},
    {"leakhound top --by=mo", "dule"},
    {"leakhound top --json --label a=b:c --kind man", "aged"},
    {"leakhound top --dates d", "my"},
    {"leakhound top --input-format jem", "alloc"},
    {"leakhound export --format ht", "ml"},
    {"leakhound trigger add big --action hu", "nt"},
    {"leakhound audit --action hu", ""},
    {"leakhound top --service sho", ""},
    // Files, only where they are taken.
    {"leakhound top sho", "p.core"},
    {"leakhound top --limit 3 shop.core two", " words.log"},
    {"leakhound dump --output sho", "p.core"},
    {"leakhound export --output=sho", "p.core"},
    {"leakhound nodes sho", ""},
    {"leakhound enable sho", ""},
    // The daemons.
    {"leakhound-agent --allow-att", "ach"},
    {"leakhound-agent --log-level de", "bug"},
    {"leakhound-agent --config sho", "p.core"},
    {"leakhound-server --check-c", "onfig"},
    {"leakhound-server --state sho", ""},
    // A program, and then its own arguments.
    {"leakhound run -- zzs", "erver"},
    {"leakhound run zzs", "erver"},
    {"leakhound exec --service shop --exact -- ./mys", "erver"},
    {"leakhound run -- zzserver sho", "p.core"},
    {"leakhound run -- zzserver --exa", ""},
    {"leakhound run zzserver --exa", ""},
};

/// One option of each, so that all of the script is read.
static void assert_knows(struct shell *shell, const struct topic *topic)
{
    for (size_t i = 0; i < topic->children.count; i++)
        assert_knows(shell, &topic->children.items[i]);
    assert_completes(shell, test_text("%s --hel", topic->name),
                     test_text("%s --help", topic->name));
}

static void assert_all_complete(struct shell *shell)
{
    for (size_t i = 0; i < LH_COUNT(cases); i++)
        assert_completes(shell, cases[i][0], test_text("%s%s", cases[i][0], cases[i][1]));
    // zsh takes its slash back at the next key.
    assert_contains(line_after(shell, "leakhound-server --state sh\t"), "--state shelf");
}

static void shell_stop(struct shell *shell)
{
    child_write(&shell->terminal, "exit 0\n");
    assert_int_equal(child_wait(&shell->terminal), 0);
    static const char *const complaints[] = {"bash: ", "not found", "_arguments:", "bad "};
    for (size_t i = 0; i < LH_COUNT(complaints); i++)
        assert_lacks(child_output(&shell->terminal), complaints[i]);
}

TEST(bash_completes_by_itself)
{
    struct shell shell = shell_start(
        "bash --norc -i", "for f in $SHARE/bash-completion/completions/*; do . $f; done");
    assert_all_complete(&shell);
    assert_knows(&shell, &manual.cli);
    shell_stop(&shell);
}

TEST(bash_completion_finds_the_script_and_completes_the_programs_arguments)
{
    struct shell shell = shell_start(
        "bash --norc -i", "XDG_DATA_DIRS=$SHARE; . /usr/share/bash-completion/bash_completion");
    assert_all_complete(&shell);
    assert_completes(&shell, "leakhound run -- leakhound hunt wat",
                     "leakhound run -- leakhound hunt watch");
    shell_stop(&shell);
}

TEST(zsh_completes)
{
    struct shell shell =
        shell_start("zsh -f -i", "fpath+=($SHARE/zsh/site-functions); autoload compinit; "
                                 "compinit -u -D; bindkey -e");
    assert_all_complete(&shell);
    assert_knows(&shell, &manual.cli);
    assert_completes(&shell, "leakhound run -- leakhound hunt wat",
                     "leakhound run -- leakhound hunt watch");
    shell_stop(&shell);
}

static lh_texts choices_of(const char *option)
{
    struct value value;
    assert_ok(value_of_option(test_arena(), "", &(struct lh_option){.name = option}, &value));
    return value.choices;
}

TEST(log_levels_that_are_offered_are_those_that_are_taken)
{
    lh_texts names = choices_of("log-level");
    assert_int_equal(names.count, LH_LOG_DEBUG + 1);
    for (size_t i = 0; i < names.count; i++) {
        enum lh_log_level level;
        assert_ok(lh_log_parse_level(names.items[i], &level));
        assert_int_equal(level, i);
    }
}

TEST(roles_that_are_offered_are_those_that_are_taken)
{
    lh_texts names = choices_of("role");
    assert_int_equal(names.count, LH_ROLE_OPERATOR - LH_ROLE_SERVER);
    for (size_t i = 0; i < names.count; i++)
        assert_ok(shared_options_check_role(names.items[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(log_levels_that_are_offered_are_those_that_are_taken),
        cmocka_unit_test(roles_that_are_offered_are_those_that_are_taken),
        cmocka_unit_test(bash_completes_by_itself),
        cmocka_unit_test(bash_completion_finds_the_script_and_completes_the_programs_arguments),
        cmocka_unit_test(zsh_completes),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
