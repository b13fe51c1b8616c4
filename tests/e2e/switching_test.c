// Attach, detach, enable and disable, from the CLI to real processes. One node allows them and the
// other has the defaults; systemd is a script, with a folder of the test's own.
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/support/cli.h"

enum { SHELF_BYTES = 20000 * 2000 };

static const char systemctl_script[] = "#!/bin/sh\n"
                                       "echo \"$1\" >> \"$0.log\"\n"
                                       "[ \"$1\" = show ] || exit 0\n"
                                       "case $4 in\n"
                                       "shop.service|alias.service) printf '%s\\n' "
                                       "'Environment=A=1 \"B=c d\" LD_PRELOAD=libm.so.6' \\\n"
                                       "    UnsetEnvironment= Id=shop.service LoadState=loaded ;;\n"
                                       "masked.service) printf '%s\\n' Id=$4 LoadState=masked ;;\n"
                                       "*) printf '%s\\n' Id=$4 LoadState=not-found ;;\n"
                                       "esac\n";

struct node {
    const char *name, *policy, *folder, *interval;
    struct child agent;
};

static const char *home, *server_address, *token;
static struct child server;
static struct node open_node = {
    .name = "open",
    .policy = "allow-attach = yes\nallow-enable = yes\nallow-seccomp-filter = yes\n"
              "min-sample-bytes = 1K\n"};
static struct node shut_node = {.name = "shut", .policy = ""};
static bool has_own_mounts;

static const char *text_at(json_t *value, const char *path)
{
    const char *text = json_string_value(cli_at(value, path));
    return text ? text : "";
}

static int64_t number_at(json_t *value, const char *path)
{
    return json_integer_value(cli_at(value, path));
}

static char *write_file(const char *folder, const char *name, const char *text, mode_t mode)
{
    char *path = test_text("%s/%s", folder, name);
    assert_ok(lh_file_replace(path, lh_bytes_of_text(text), mode));
    return path;
}

/// "" if there is none.
static const char *read_file(const char *path)
{
    struct lh_bytes bytes = lh_bytes_of_text("");
    lh_error_free(lh_file_read(test_arena(), path, LH_MIB, &bytes));
    return (const char *)bytes.data;
}

static const char *drop_in(void)
{
    return read_file(test_text("%s/shop.service.d/zz-leakhound.conf", open_node.folder));
}

static struct child start_daemon(const char *const *argv)
{
    struct child daemon = child_start(argv, (struct child_options){0});
    wait_until(*child_output(&daemon) || child_has_ended(&daemon));
    assert_string_equal(child_has_ended(&daemon) ? child_errors(&daemon) : "", "");
    return daemon;
}

static void start_agent(struct node *node, const char *policy)
{
    const char *config =
        test_text("name = %1$s\nstate = %2$s/state\naddress = %2$s\nunit-folder = %2$s\n"
                  "systemctl = %2$s/systemctl\nserver = %3$s\ninterval = %5$s\n%4$s",
                  node->name, node->folder, server_address, policy,
                  node->interval ? node->interval : "200ms");
    write_file(node->folder, "agent.conf", config, 0600);
    // By a relative path, which a refusal must still give whole.
    node->agent =
        start_daemon(WORDS("/usr/bin/env", "-C", node->folder, test_built("bin/leakhound-agent"),
                           "--config", "agent.conf", "--join", token, "--ready-fd", "1"));
}

static void stop_agent(struct node *node)
{
    assert_int_equal(child_stop(&node->agent, SIGTERM), 0);
    wait_until(json_is_false(
        cli_at(cli_ask(home, WORDS("nodes", "--node", node->name)), "nodes.0.connected")));
}

static int set_up(LH_UNUSED void **state)
{
    has_own_mounts = !unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL);
    const char *folder = test_folder();
    home = test_text("%s/operator", folder);
    server = start_daemon(WORDS(test_built("bin/leakhound-server"), "--config=/dev/null", "--state",
                                folder, "--listen", "127.0.0.1:0", "--ready-fd", "1"));
    json_t *reply = cli_ask(home, WORDS("token"));
    server_address = text_at(reply, "server");
    token = text_at(reply, "token");
    struct node *nodes[] = {&open_node, &shut_node};
    for (size_t i = 0; i < LH_COUNT(nodes); i++) {
        nodes[i]->folder = test_folder();
        write_file(nodes[i]->folder, "systemctl", systemctl_script, 0700);
        start_agent(nodes[i], nodes[i]->policy);
    }
    return 0;
}

static void tell(struct child *depot, const char *orders)
{
    size_t answered = strlen(child_output(depot));
    child_write(depot, orders);
    wait_until(strlen(child_output(depot)) == answered + strlen(orders));
}

static struct child start_with(const char *const *environment)
{
    struct child depot = child_start(WORDS(test_built("tests/depot_subject")),
                                     (struct child_options){.environment = environment});
    tell(&depot, ".");
    return depot;
}

static struct child start_depot(const struct node *node, const char *service, bool has_probe)
{
    return start_with(WORDS(
        test_text("LEAKHOUND_AGENT=%s", node->folder), test_text("LEAKHOUND_SERVICE=%s", service),
        has_probe ? test_text("LD_PRELOAD=%s", test_built("lib/libleakhound.so")) : "LD_PRELOAD"));
}

static const char *pid_of(const struct child *child)
{
    return test_text("%d", child->pid);
}

static json_t *top_now(const struct child *depot)
{
    cli_ask(home, WORDS("snapshot", "--node", "open", "--pid", pid_of(depot)));
    return cli_ask(home, WORDS("top", "--node", "open", "--pid", pid_of(depot)));
}

static int64_t shelved(const struct child *depot)
{
    return cli_total(cli_at(top_now(depot), "stacks"), "stock_shelves", "live_bytes");
}

static const char *mode_of(const char *service)
{
    return text_at(cli_ask(home, WORDS("ps", "--service", service)), "processes.0.mode");
}

/// Both streams, with the lines that were broken to fit the screen joined again.
static const char *all_said(const struct child *cli)
{
    char *text = test_text("%s %s", child_output(cli), child_errors(cli)), *to = text;
    for (const char *at = text; *at; to++) {
        size_t blanks = strspn(at, " \n");
        *to = (char)(blanks ? ' ' : *at);
        at += blanks ? blanks : 1;
    }
    *to = '\0';
    return text;
}

static void assert_says(const char *const *words, int status, const char *complaint)
{
    struct child cli = cli_run(home, words);
    assert_contains(all_said(&cli), complaint);
    assert_int_equal(cli.status, status);
}

static void wait_for_ms_since(int64_t began_boot_ms, int64_t duration_ms)
{
    wait_until(lh_now_boot_ms() > began_boot_ms + duration_ms);
}

static void need_ptrace(void)
{
    if (geteuid() != 0 && *read_file("/proc/sys/kernel/yama/ptrace_scope") > '0') {
        print_message("Yama lets only root attach\n");
        skip();
    }
}

TEST(attach_sees_what_follows_and_detach_stops_it)
{
    need_ptrace();
    struct child depot = start_depot(&open_node, "cold", false);
    tell(&depot, "s");
    json_t *reply =
        cli_ask(home, WORDS("attach", "--service", "cold", "--as", "warm", "--sample-bytes", "4K"));
    assert_int_equal(json_array_size(cli_at(reply, "processes")), 1);
    assert_string_equal(text_at(reply, "processes.0.outcome"), "attached");
    assert_string_equal(text_at(reply, "processes.0.node"), "open");
    assert_string_equal(mode_of("warm"), "sampled");
    tell(&depot, "s");
    assert_in_range(shelved(&depot), SHELF_BYTES * 0.9, SHELF_BYTES * 1.1);
    assert_says(WORDS("top", "--service", "warm"), 0, "blocks from before the attach are unseen");

    reply = cli_ask(home, WORDS("detach", "--pid", pid_of(&depot), "--node", "open"));
    assert_string_equal(text_at(reply, "processes.0.outcome"), "detached");
    assert_string_equal(mode_of("warm"), "off");
    tell(&depot, "s");
    assert_in_range(shelved(&depot), SHELF_BYTES * 0.9, SHELF_BYTES * 1.1);
    assert_says(WORDS("leaks", "--service", "warm"), 0, "sampling is off");

    reply = cli_ask(home, WORDS("attach", "--service", "warm", "--sample-bytes", "4K"));
    assert_string_equal(text_at(reply, "processes.0.outcome"), "changed");
    tell(&depot, "ps");
    assert_in_range(shelved(&depot), SHELF_BYTES * 1.9, SHELF_BYTES * 2.1);
    assert_says(WORDS("diff", "--service", "warm"), 0, "was off for a while");
    assert_int_equal(child_wait(&depot), 0);
}

TEST(a_deadline_holds_with_no_agent_and_restores_the_earlier_rate)
{
    need_ptrace();
    struct child bare = start_depot(&open_node, "timed", false);
    struct child probed = start_depot(&open_node, "timed", true);
    json_t *reply =
        cli_ask(home, WORDS("attach", "--service", "timed", "--sample-bytes", "2K", "--for", "1s"));
    int64_t ordered_boot_ms = lh_now_boot_ms();
    assert_int_equal(number_at(reply, "processes.0.sample_bytes"), 2048);
    assert_int_equal(number_at(reply, "processes.1.sample_bytes"), 2048);
    assert_string_not_equal(text_at(reply, "processes.0.until"), "");
    stop_agent(&open_node);
    wait_for_ms_since(ordered_boot_ms, LH_SECOND_MS);
    tell(&bare, "ps");
    tell(&probed, "ps");
    start_agent(&open_node, open_node.policy);
    assert_int_equal(shelved(&bare), 0);
    assert_int_equal(number_at(top_now(&probed), "sample_bytes"), 512 << 10);
    assert_true(shelved(&probed) > 0);
    child_wait(&bare);
    child_wait(&probed);
}

TEST(the_end_of_an_order_shows_at_once_and_the_server_logs_the_order)
{
    struct child depot = start_depot(&shut_node, "prompt", true);
    stop_agent(&shut_node);
    shut_node.interval = "1h";
    start_agent(&shut_node, "allow-attach = yes");
    cli_ask(home, WORDS("detach", "--service", "prompt"));
    json_t *reply = cli_ask(home, WORDS("attach", "--service", "prompt", "--for", "2s"));
    assert_string_equal(text_at(reply, "processes.0.outcome"), "changed");
    wait_until(strcmp(mode_of("prompt"), "sampled") == 0);
    wait_until(strcmp(mode_of("prompt"), "off") == 0);
    assert_contains(child_errors(&server), "orders attach --service prompt --for 2000ms");
    stop_agent(&shut_node);
    shut_node.interval = NULL;
    start_agent(&shut_node, shut_node.policy);
    child_wait(&depot);
}

TEST(an_order_with_no_rate_does_not_make_a_brief_one_last)
{
    struct child depot = start_depot(&open_node, "brief", true);
    cli_ask(home, WORDS("attach", "--service", "brief", "--sample-bytes", "1K", "--for", "1h"));
    json_t *reply = cli_ask(home, WORDS("attach", "--service", "brief"));
    assert_int_equal(number_at(reply, "processes.0.previous_sample_bytes"), 1 << 10);
    assert_int_equal(number_at(reply, "processes.0.sample_bytes"), 512 << 10);
    assert_true(json_is_null(cli_at(reply, "processes.0.until")));
    child_wait(&depot);
}

TEST(a_node_allows_nothing_by_default_and_a_refusal_names_the_key)
{
    struct child guarded = start_depot(&shut_node, "mixed", true);
    struct child free_to_change = start_depot(&open_node, "mixed", true);
    struct child cli =
        cli_run(home, WORDS("attach", "--service", "mixed", "--sample-bytes", "8K", "--json"));
    json_t *reply = cli_parse(child_output(&cli));
    assert_int_equal(cli.status, 1);
    assert_true(json_is_false(cli_at(reply, "complete")));
    assert_string_equal(text_at(reply, "processes.0.outcome"), "changed");
    assert_contains(text_at(reply, "processes.1.reason"),
                    test_text("'allow-attach = yes' in %s/agent.conf", shut_node.folder));
    assert_says(WORDS("detach", "--node", "shut"), 1, "allow-attach");
    assert_says(WORDS("enable", "shop", "--node", "shut"), 1, "allow-enable");
    assert_says(WORDS("attach", "--service", "mixed", "--node", "open", "--exact"), 1,
                "min-sample-bytes");
    assert_string_equal(read_file(test_text("%s/systemctl.log", shut_node.folder)), "");
    child_wait(&guarded);
    child_wait(&free_to_change);
}

TEST(a_filtered_process_needs_its_own_key)
{
    struct child depot = start_depot(&shut_node, "filtered", false);
    tell(&depot, "c");
    stop_agent(&shut_node);
    start_agent(&shut_node, "allow-attach = yes");
    assert_says(WORDS("attach", "--service", "filtered"), 1, "'allow-seccomp-filter");
    assert_lacks(read_file(test_text("/proc/%d/maps", depot.pid)), "libleakhound");
    stop_agent(&shut_node);
    start_agent(&shut_node, shut_node.policy);
    child_wait(&depot);
}

TEST(a_selection_that_is_empty_vain_or_ambiguous_changes_nothing)
{
    struct child depot = start_depot(&open_node, "twice", false);
    assert_says(WORDS("attach", "--node", "open"), 2, "--pid or --service");
    assert_says(WORDS("detach"), 2, "say what to detach from");
    assert_says(WORDS("attach", "--service", "none"), 1, "No running process matches");
    assert_says(WORDS("detach", "--service", "twice"), 1, "No process with the probe matches");
    assert_says(WORDS("attach", "--service", "twice", "--node", "north"), 1, "no node matches");
    assert_says(WORDS("attach", "--service", "twice", "--for", "0s"), 2, "--for must be");
    assert_says(WORDS("attach", "--pid", pid_of(&depot)), 2, "on both open and shut; add --node");
    assert_says(WORDS("enable", "../shop"), 2, "is not a unit's name");
    assert_says(WORDS("enable", "nothing", "--node", "open"), 1, "No node has nothing");
    assert_says(WORDS("enable", "masked", "--node", "open"), 1, "the unit is masked");
    assert_lacks(read_file(test_text("/proc/%d/maps", depot.pid)), "libleakhound");
    child_wait(&depot);
}

TEST(an_offline_node_is_named_and_fails_only_what_it_would_have_had_a_part_in)
{
    struct child here = start_depot(&open_node, "here", true);
    struct child there = start_depot(&shut_node, "there", true);
    cli_ask(home, WORDS("snapshot"));
    stop_agent(&shut_node);
    assert_says(WORDS("detach", "--service", "here"), 0, "shut: its agent is not connected");
    assert_says(WORDS("detach", "--service", "there"), 1, "shut: its agent is not connected");
    start_agent(&shut_node, shut_node.policy);
    child_wait(&here);
    child_wait(&there);
}

/// Starts the depot with the drop-in's environment, as systemd would.
static struct child start_unit(const char *conf)
{
    const char *environment[8] = {0};
    char *rest = test_text("%s", conf);
    for (size_t count = 0; (rest = strstr(rest, "Environment="));) {
        rest += strlen("Environment=");
        rest += *rest == '"';
        assert_true(count + 1 < LH_COUNT(environment));
        environment[count++] = strsep(&rest, "\"\n");
    }
    return start_with(environment);
}

TEST(enable_keeps_the_units_preload_and_never_restarts_it)
{
    json_t *reply = cli_ask(home, WORDS("enable", "alias", "--node", "open", "--as", "till"));
    assert_string_equal(text_at(reply, "units.0.unit"), "shop.service");
    assert_contains(drop_in(), "/lib/libleakhound.so:libm.so.6\"");
    struct child depot = start_unit(drop_in());
    tell(&depot, "s");
    assert_true(shelved(&depot) > 0);
    assert_string_equal(mode_of("till"), "sampled");
    cli_ask(home, WORDS("disable", "alias"));
    assert_string_equal(drop_in(), "");
    assert_says(WORDS("disable", "shop"), 1, "No node has shop enabled");
    const char *calls = read_file(test_text("%s/systemctl.log", open_node.folder));
    assert_contains(calls, "daemon-reload");
    assert_lacks(calls, "start");
    child_wait(&depot);
}

TEST(an_enable_ends_by_itself_and_the_agent_tidies_up)
{
    cli_ask(home, WORDS("enable", "shop", "--node", "open", "--for", "1s"));
    wait_until(!*drop_in());

    cli_ask(home, WORDS("enable", "shop", "--node", "open", "--for", "2s", "--sample-bytes", "4K"));
    int64_t ordered_boot_ms = lh_now_boot_ms();
    const char *conf = drop_in();
    struct child early = start_unit(conf);
    stop_agent(&open_node);
    wait_for_ms_since(ordered_boot_ms, 3 * LH_SECOND_MS);
    struct child late = start_unit(conf);
    tell(&early, "ps");
    tell(&late, "s");
    start_agent(&open_node, "");
    wait_until(!*drop_in());
    assert_int_equal(shelved(&early), 0);
    assert_int_equal(shelved(&late), 0);
    stop_agent(&open_node);
    start_agent(&open_node, open_node.policy);
    child_wait(&early);
    child_wait(&late);
}

/// For the agents, which share this test's mounts; no real cgroup is touched.
static void put_in_unit(const struct child *depot)
{
    const char *cgroup =
        write_file(test_folder(), "cgroup", "0::/system.slice/shop.service\n", 0644);
    if (!has_own_mounts ||
        mount(cgroup, test_text("/proc/%d/cgroup", depot->pid), NULL, MS_BIND, NULL)) {
        print_message("it takes a mount namespace to put a process in a unit\n");
        skip();
    }
}

static const char *status_text(void)
{
    struct child cli = cli_run(home, WORDS("status"));
    return all_said(&cli);
}

TEST(status_tells_a_restart_that_is_due_from_one_that_did_not_help)
{
    struct child old = start_depot(&open_node, "shop", false);
    put_in_unit(&old);
    wait_for_ms_since(lh_now_boot_ms(), 50); // files' and processes' times are coarse
    assert_says(WORDS("enable", "shop", "--node", "open"), 0, "Nothing was restarted");
    assert_contains(status_text(), "still needs a restart: shop.service on open");
    child_wait(&old);

    wait_for_ms_since(lh_now_boot_ms(), 50);
    struct child bare = start_depot(&open_node, "shop", false);
    put_in_unit(&bare);
    assert_contains(status_text(), "yet without the probe: shop.service on open");
    child_wait(&bare);

    struct child fresh = start_unit(drop_in());
    put_in_unit(&fresh);
    assert_int_equal(number_at(cli_ask(home, WORDS("status")), "units.0.processes_probed"), 1);
    assert_lacks(status_text(), "shop.service on open");
    assert_says(WORDS("disable", "shop"), 0, "go on as they were");
    child_wait(&fresh);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(attach_sees_what_follows_and_detach_stops_it),
        cmocka_unit_test(a_deadline_holds_with_no_agent_and_restores_the_earlier_rate),
        cmocka_unit_test(the_end_of_an_order_shows_at_once_and_the_server_logs_the_order),
        cmocka_unit_test(an_order_with_no_rate_does_not_make_a_brief_one_last),
        cmocka_unit_test(a_node_allows_nothing_by_default_and_a_refusal_names_the_key),
        cmocka_unit_test(a_filtered_process_needs_its_own_key),
        cmocka_unit_test(a_selection_that_is_empty_vain_or_ambiguous_changes_nothing),
        cmocka_unit_test(an_offline_node_is_named_and_fails_only_what_it_would_have_had_a_part_in),
        cmocka_unit_test(enable_keeps_the_units_preload_and_never_restarts_it),
        cmocka_unit_test(an_enable_ends_by_itself_and_the_agent_tidies_up),
        cmocka_unit_test(status_tells_a_restart_that_is_due_from_one_that_did_not_help),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
