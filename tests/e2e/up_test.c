#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/text.h"
#include "tests/support/cli.h"
#include "tests/support/fake_manager.h"

static struct child start_subject(const char *home)
{
    struct child subject = cli_start(home, WORDS("exec", "--service", "errands", "--exact", "--",
                                                 test_built("tests/errand_subject"), "serve"));
    wait_until(cli_at(cli_ask(home, WORDS("ps", "--service", "errands")), "processes.0"));
    return subject;
}

/// Has the subject keep more blocks, and gives the id of a snapshot with them.
static const char *grow(const char *home, struct child *subject)
{
    size_t served = strlen(child_output(subject));
    child_write(subject, "x");
    wait_until(strlen(child_output(subject)) > served);
    return json_string_value(cli_at(cli_ask(home, WORDS("snapshot")), "snapshots.0.id"));
}

static char *text_of(const char *home, const char *const *words)
{
    struct child child = cli_run(home, words);
    assert_int_equal(child.status, 0);
    return child_output(&child);
}

TEST(every_query_answers_in_text_and_data_survives_a_restart)
{
    char *home = test_folder();
    struct child up = cli_up(home), subject = start_subject(home);
    const char *before = grow(home, &subject), *after = grow(home, &subject);
    assert_contains(text_of(home, WORDS("status")), "1 of 1 connected");
    assert_contains(text_of(home, WORDS("web", "--no-open")), "https://127.0.0.1:");
    assert_contains(text_of(home, WORDS("nodes")), "connected");
    assert_contains(text_of(home, WORDS("ps")), test_text("%d  errands", subject.pid));
    assert_contains(text_of(home, WORDS("snapshot")), "195 KiB");
    assert_contains(text_of(home, WORDS("top")), "195 KiB in 200 blocks");
    assert_contains(text_of(home, WORDS("diff", before, after)), "+100 blocks\n  > keep_blocks");
    assert_int_equal(child_wait(&subject), 0);
    assert_int_equal(child_stop(&up, SIGTERM), 0);

    struct child stopped = cli_run(home, WORDS("ps"));
    assert_int_equal(stopped.status, 1);
    assert_contains(child_errors(&stopped), "leakhound up");

    up = cli_up(home);
    json_t *diff = cli_ask(home, WORDS("diff", before, after, "--limit", "0"));
    assert_int_equal(cli_total(cli_at(diff, "stacks"), "keep_blocks", "delta_bytes"), 100000);
    assert_int_equal(child_stop(&up, SIGINT), 0);
}

static const char *growing_finding(json_t *leaks)
{
    bool grows = cli_total(cli_at(leaks, "findings"), "keep_blocks", "fleet_bytes_per_hour") > 0;
    bool is_level = lh_text_equal(cli_text(leaks, "findings.0.verdict"), "level");
    return grows && !is_level ? cli_text(leaks, "findings.0.id") : NULL;
}

/// The agent's own snapshots may come between two queries, so the finding must hold at `*until`.
static const char *finding_after_growth(const char *home, struct child *subject, const char **until)
{
    grow(home, subject);
    const char *id = growing_finding(cli_ask(home, WORDS("leaks")));
    if (!id)
        return NULL;
    *until = cli_text(cli_ask(home, WORDS("show", id)), "timeline.until");
    return growing_finding(cli_ask(home, WORDS("leaks", "--until", *until))) ? id : NULL;
}

TEST(a_finding_is_shown_by_its_id_also_after_a_restart)
{
    char *home = test_folder();
    struct child up = cli_up(home), subject = start_subject(home);
    const char *id = NULL, *until = NULL;
    wait_until((id = finding_after_growth(home, &subject, &until)));
    assert_non_null(id);
    assert_int_equal(child_wait(&subject), 0);
    assert_int_equal(child_stop(&up, SIGTERM), 0);

    up = cli_up(home);
    assert_contains(text_of(home, WORDS("leaks", "--until", until)),
                    test_text("next: leakhound show %s --until %s\n", id, until));
    char *shown = text_of(home, WORDS("show", test_text("%.5s", id), "--until", until));
    assert_contains(shown, test_text(" %s  errands", id));
    assert_contains(shown, "Callers of keep_blocks");
    assert_contains(shown, "errand_subject.c:");
    assert_int_equal(child_stop(&up, SIGTERM), 0);
}

TEST(with_no_data_it_says_what_to_do_next)
{
    char *home = test_folder();
    struct child up = cli_up(home);
    static const char *const commands[] = {"ps", "top", "snapshot"};
    for (size_t i = 0; i < LH_COUNT(commands); i++) {
        struct child query = cli_run(home, WORDS(commands[i]));
        assert_int_equal(query.status, strcmp(commands[i], "snapshot") == 0);
        assert_string_equal(child_output(&query), "");
        assert_contains(child_errors(&query), "leakhound");
    }
    assert_contains(text_of(home, WORDS("leaks")), "leakhound");
    assert_int_equal(cli_run(home, WORDS("leaks", "--check")).status, 1);
    assert_int_equal(child_stop(&up, SIGTERM), 0);
}

TEST(a_token_admits_that_no_other_machine_can_use_it)
{
    char *home = test_folder();
    struct child up = cli_up(home), token = cli_run(home, WORDS("token"));
    assert_contains(child_output(&token), "leakhound-agent --server 127.0.0.1:");
    assert_contains(child_errors(&token), "Only the server's own machine");
    assert_int_equal(child_stop(&up, SIGTERM), 0);
}

TEST(a_second_up_is_refused_and_harms_nothing)
{
    char *home = test_folder();
    struct child up = cli_up(home), second = cli_run(home, WORDS("up"));
    assert_int_equal(second.status, 1);
    assert_contains(child_errors(&second), "already running");
    assert_contains(text_of(home, WORDS("status")), "1 of 1 connected");
    assert_int_equal(child_stop(&up, SIGTERM), 0);
}

TEST(the_daemons_die_with_it_and_it_starts_again)
{
    char *home = test_folder();
    struct child up = cli_up(home);
    pid_t server = cli_child_named(up.pid, "leakhound-server");
    pid_t agent = cli_child_named(up.pid, "leakhound-agent");
    assert_true(cli_is_running(server) && cli_is_running(agent));
    child_stop(&up, SIGKILL);
    wait_until(!cli_is_running(server) && !cli_is_running(agent));
    up = cli_up(home);
    assert_int_equal(child_stop(&up, SIGTERM), 0);
}

TEST(its_daemons_ignore_the_machines_variables_and_a_hang_up_stops_them)
{
    struct fake_manager manager = fake_manager_start(false);
    const char *const *environment =
        WORDS(test_text("LEAKHOUND_HOME=%s", test_folder()), manager.variable,
              "LEAKHOUND_DATABASE=nonsense", "LEAKHOUND_LABELS=nonsense");
    signal(SIGHUP, SIG_DFL);
    struct child up = child_start(WORDS(test_built("bin/leakhound"), "up"),
                                  (struct child_options){.environment = environment});
    wait_until(child_has_ended(&up) || strstr(child_output(&up), " ready "));
    pid_t daemons[] = {cli_child_named(up.pid, "leakhound-server"),
                       cli_child_named(up.pid, "leakhound-agent")};
    assert_int_equal(child_stop(&up, SIGHUP), 0);
    assert_false(cli_is_running(daemons[0]) || cli_is_running(daemons[1]));
    assert_string_equal(fake_manager_hear(&manager), "");
}

TEST(the_death_of_a_daemon_is_an_error)
{
    struct child up = cli_up(test_folder());
    pid_t agent = cli_child_named(up.pid, "leakhound-agent");
    assert_true(agent > 0);
    kill(agent, SIGKILL);
    assert_int_equal(child_wait(&up), 1);
    assert_contains(child_errors(&up), "leakhound-agent was killed by signal 9");
}

TEST(a_colleague_logs_in_with_a_token)
{
    char *home = test_folder(), *colleague = test_folder();
    struct child up = cli_up(home);
    assert_contains(text_of(home, WORDS("token")), "leakhound-agent ");
    json_t *token = cli_ask(home, WORDS("token", "--role", "viewer", "--uses", "1"));
    const char *const *login =
        WORDS("login", "--server", json_string_value(cli_at(token, "server")), "--token",
              json_string_value(cli_at(token, "token")), "--name", "ada");
    assert_int_equal(cli_run("/dev/null/home", login).status, 1);
    assert_contains(text_of(colleague, login), "as ada");
    assert_int_equal(cli_run(colleague, login).status, 1);
    assert_contains(text_of(colleague, WORDS("status")), "ada, with the role viewer");
    assert_contains(text_of(test_text("%s/up/server/operator", home), WORDS("status")),
                    "role operator");
    assert_int_equal(child_stop(&up, SIGTERM), 0);

    struct child query = cli_run(colleague, WORDS("status"));
    assert_int_equal(query.status, 1);
    assert_contains(child_errors(&query), "check that leakhound-server runs");
}

static bool has_shown(int terminal, struct lh_buffer *shown, const char *words)
{
    char piece[256];
    for (ssize_t len; (len = read(terminal, piece, sizeof piece)) > 0;)
        lh_buffer_append(shown, piece, (size_t)len);
    return strstr(lh_buffer_text(shown), words);
}

TEST(a_long_wait_shows_on_a_terminal_and_a_misspelt_node_is_corrected)
{
    char *home = test_folder();
    struct child up = cli_up(home), subject = start_subject(home);
    LH_AUTO(lh_close) int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    assert_true(terminal >= 0 && !unlockpt(terminal));
    pid_t agent = cli_child_named(up.pid, "leakhound-agent");
    assert_true(agent > 0 && !kill(agent, SIGSTOP));
    struct child piped = cli_start(home, WORDS("snapshot"));
    struct child watched =
        child_start(WORDS("sh", "-c", "exec \"$0\" snapshot 2>\"$1\"", test_built("bin/leakhound"),
                          ptsname(terminal)),
                    (struct child_options){
                        .environment = WORDS("TERM=xterm", test_text("LEAKHOUND_HOME=%s", home))});
    LH_AUTO(lh_buffer_deinit) struct lh_buffer shown = {0};
    wait_until(has_shown(terminal, &shown, "\r\033[KTaking snapshots: "));
    kill(agent, SIGCONT);
    assert_int_equal(child_wait(&watched), 0);
    assert_int_equal(child_wait(&piped), 0);
    assert_lacks(child_errors(&piped), "Taking");
    assert_true(has_shown(terminal, &shown, "") &&
                lh_text_ends_with(lh_buffer_text(&shown), "\r\033[K"));

    const char *node = cli_text(cli_ask(home, WORDS("nodes")), "nodes.0.node");
    struct child misspelt = cli_run(home, WORDS("nodes", "--node", test_text("%sx", node)));
    assert_contains(child_errors(&misspelt), test_text("'%s'?", node));
    assert_int_equal(child_wait(&subject), 0);
    assert_int_equal(child_stop(&up, SIGTERM), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_query_answers_in_text_and_data_survives_a_restart),
        cmocka_unit_test(a_finding_is_shown_by_its_id_also_after_a_restart),
        cmocka_unit_test(with_no_data_it_says_what_to_do_next),
        cmocka_unit_test(a_token_admits_that_no_other_machine_can_use_it),
        cmocka_unit_test(a_second_up_is_refused_and_harms_nothing),
        cmocka_unit_test(the_daemons_die_with_it_and_it_starts_again),
        cmocka_unit_test(its_daemons_ignore_the_machines_variables_and_a_hang_up_stops_them),
        cmocka_unit_test(the_death_of_a_daemon_is_an_error),
        cmocka_unit_test(a_colleague_logs_in_with_a_token),
        cmocka_unit_test(a_long_wait_shows_on_a_terminal_and_a_misspelt_node_is_corrected),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
