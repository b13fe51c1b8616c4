// The real server and agent in containers, with just what the chart renders for them.
#include "base/text.h"
#include "base/units.h"
#include "tests/deploy/images.h"
#include "tests/deploy/kubelet.h"
#include "tests/support/postgres.h"

#define QUICK "agent.config.interval=1s"
#define SHOP test_built("tests/dripping_subject")

static struct kubelet kubelet;
static struct pod server;

static json_t *ask(const char *command)
{
    struct child cli = pod_exec(&server, test_text("leakhound %s --json", command));
    if (cli.status)
        fail_msg("leakhound %s: %s", command, child_errors(&cli));
    return cli_parse(child_output(&cli));
}

static bool passes(json_t *container, const char *probe)
{
    json_t *get = cli_at(container, test_text("%s.httpGet", probe));
    json_t *port = helm_named(cli_at(container, "ports"), cli_text(get, "port"));
    const char *url =
        test_text("%s://127.0.0.1:%lld%s", cli_text(get, "scheme"),
                  json_integer_value(cli_at(port, "containerPort")), cli_text(get, "path"));
    if (child_has_ended(&server.child))
        fail_msg("%s", child_errors(&server.child));
    return !child_run(WORDS("curl", "--noproxy", "*", "--insecure", "--fail", url),
                      (struct child_options){0})
                .status;
}

static void start_server(void)
{
    json_t *spec = helm_pod(kubelet.objects, "server"), *container = cli_at(spec, "containers.0");
    server = kubelet_run(&kubelet, spec);
    wait_until(passes(container, "startupProbe") && passes(container, "readinessProbe"));
    assert_true(passes(container, "livenessProbe"));
}

/// By the command in the notes, up to where that hands the token to kubectl.
static void make_join_secret(void)
{
    const char *command = strstr(helm_notes(""), "leakhound token");
    assert_non_null(command);
    const char *end = strstr(command, " |\n    kubectl");
    assert_contains(end, "create secret generic hound-leakhound-join ");
    struct child pipeline = pod_exec(&server, test_text("%.*s", (int)(end - command), command));
    char *token = child_output(&pipeline);
    assert_contains(token, "=lh1_");
    const char *key = strsep(&token, "=");
    json_object_set_new(kubelet.secrets, test_text("hound-leakhound-join/%s", key),
                        json_string(strsep(&token, "\n")));
}

static bool is_connected(void)
{
    return json_is_true(cli_at(ask("nodes"), "nodes.0.connected"));
}

static struct pod start_agent(void)
{
    struct pod agent = kubelet_run(&kubelet, helm_pod(kubelet.objects, "agent"));
    wait_until(child_has_ended(&agent.child) || is_connected());
    return agent;
}

static struct pod start_fleet(void)
{
    start_server();
    make_join_secret();
    struct pod agent = start_agent();
    if (agent.child.has_ended)
        fail_msg("%s", child_errors(&agent.child));
    return agent;
}

static void stop_agent(struct pod *agent)
{
    assert_int_equal(pod_stop(agent), 0);
    wait_until(!is_connected());
}

/// Its program is in its image alone, and only its user can read it.
static struct pod start_shop(const char *program, bool is_patched)
{
    json_t *spec = cli_parse("{\"containers\": [{\"name\": \"checkout\"}]}");
    if (is_patched) {
        const char *patch =
            cli_text(helm_find(kubelet.objects, "ConfigMap", "probe"), "data.patch");
        patch = shell_output("printf %s \"$0\" | sed s/CONTAINER/checkout/", patch);
        spec = cli_at(helm_parse(patch), "0.spec.template.spec");
    }
    json_object_set_new(spec, "hostname", json_string("checkout-5c689d88bb-2xvwn"));
    const char *image = test_folder();
    shell_output(
        test_text(
            "mkdir -p \"$0/usr/local/bin\"; install -o 1000 -m 700 '%s' \"$0/usr/local/bin/shop\"",
            program),
        image);
    json_object_update(cli_at(spec, "containers.0"),
                       cli_parse(test_text("{\"image\": \"%s\", \"command\": [\"shop\", \"leak\"],"
                                           " \"securityContext\": {\"runAsUser\": 1000},"
                                           " \"resources\": {\"limits\": {\"memory\": \"300Mi\"}}}",
                                           image)));
    return kubelet_run(&kubelet, spec);
}

static bool is_listed(const struct pod *shop)
{
    return cli_at(ask(test_text("ps --pid %d", shop->pid)), "processes.0") != NULL;
}

static bool has_named_frames(const struct pod *shop)
{
    struct child top = pod_exec(&server, test_text("leakhound top --pid %d", shop->pid));
    return strstr(child_output(&top), "open_session") &&
           strstr(child_output(&top), "dripping_subject.c:");
}

static int64_t limit_of(const struct pod *shop)
{
    json_t *series = cli_at(ask(test_text("counters --now --pid %d", shop->pid)), "series");
    return json_integer_value(cli_at(helm_named(series, "cgroup_limit_bytes"), "points.0.1"));
}

static void assert_musl_runs_on_under_the_patch(void)
{
    const char *program = test_text("%s/shop", test_folder());
    child_succeed(
        WORDS("musl-gcc", "-o", program, test_text("%s/tests/e2e/dripping_subject.c", SOURCE)));
    struct pod shop = start_shop(program, true);
    wait_until(is_listed(&shop));
    assert_contains(cli_text(ask(test_text("ps --pid %d", shop.pid)), "processes.0.reason"),
                    "musl");
    assert_int_equal(child_wait(&shop.child), 0);
    assert_string_equal(child_errors(&shop.child), "");
}

TEST(a_patched_pod_has_named_frames_and_its_limit_and_all_outlives_restarts)
{
    kubelet = kubelet_start(QUICK ",agent.labels.zone=eu #1");
    struct pod agent = start_fleet(), shop = start_shop(SHOP, true);
    json_t *node = cli_at(ask("nodes"), "nodes.0");
    assert_string_equal(cli_text(node, "node"), kubelet.node);
    assert_string_equal(cli_text(node, "labels.0"), "zone=eu #1");
    wait_until(has_named_frames(&shop));
    json_t *process = cli_at(ask("ps --service checkout"), "processes.0");
    assert_string_equal(cli_text(process, "coverage"), "full");
    assert_int_equal(limit_of(&shop), 300 * LH_MIB);
    struct child refused = pod_exec(&server, "leakhound why --service checkout");
    assert_contains(child_errors(&refused), "allow-why");
    assert_musl_runs_on_under_the_patch();

    ask(test_text("token revoke %s", cli_text(ask("token list"), "tokens.0.id")));
    stop_agent(&agent);
    assert_int_equal(pod_stop(&server), 0);
    start_server();
    assert_true(has_named_frames(&shop));
    assert_false(start_agent().child.has_ended);
}

TEST(the_capabilities_suffice_to_attach_and_to_dump)
{
    kubelet = kubelet_start(QUICK ",agent.policy.allowAttach=true,agent.policy.allowDump=true");
    start_fleet();
    struct pod shop = start_shop(SHOP, false);
    wait_until(is_listed(&shop));
    ask(test_text("attach --pid %d", shop.pid));
    wait_until(has_named_frames(&shop));
    ask(test_text("dump --pid %d --output /tmp/shop.core", shop.pid));
    struct child top = pod_exec(&server, "leakhound top /tmp/shop.core");
    assert_contains(child_output(&top), "shop");
}

TEST(with_postgresql_a_new_pod_is_the_same_server_and_why_works)
{
    kubelet = kubelet_start(QUICK ",agent.policy.allowWhy=true,server.databaseSecret.name=db");
    json_object_set_new(kubelet.secrets, "db/url",
                        json_string(postgres_new_database(postgres_start())));
    start_fleet();
    assert_int_equal(pod_stop(&server), 0);
    start_server();
    struct pod shop = start_shop(SHOP, true);
    wait_until(has_named_frames(&shop));
    assert_true(cli_total(cli_at(ask("why --service checkout"), "stacks"), "open_session",
                          "lost_bytes") > 0);
}

TEST(a_new_node_with_an_old_name_joins_after_a_revocation_and_a_new_token)
{
    kubelet = kubelet_start("");
    struct pod agent = start_fleet();
    stop_agent(&agent);
    shell_output("rm -r \"$0/var\"", kubelet.folder);
    agent = start_agent();
    assert_contains(child_errors(&agent.child), "has joined already");
    ask(test_text("access revoke %s", kubelet.node));
    make_join_secret();
    assert_false(start_agent().child.has_ended);
}

int main(LH_UNUSED int argc, char **argv)
{
    kubelet_become_node(argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(
            a_patched_pod_has_named_frames_and_its_limit_and_all_outlives_restarts, kubelet_clear),
        cmocka_unit_test_teardown(the_capabilities_suffice_to_attach_and_to_dump, kubelet_clear),
        cmocka_unit_test_teardown(with_postgresql_a_new_pod_is_the_same_server_and_why_works,
                                  kubelet_clear),
        cmocka_unit_test_teardown(
            a_new_node_with_an_old_name_joins_after_a_revocation_and_a_new_token, kubelet_clear),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
