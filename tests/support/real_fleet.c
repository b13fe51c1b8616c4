#include "tests/support/real_fleet.h"

#include "base/vector.h"

static void await_ready(struct child *daemon)
{
    wait_until(*child_output(daemon) || child_has_ended(daemon));
    if (child_has_ended(daemon))
        fail_msg("it did not start: %s", child_errors(daemon));
}

void real_fleet_launch(struct real_fleet *fleet)
{
    LH_VECTOR(const char *) argv = {0};
    const char *const *word =
        WORDS(test_built("bin/leakhound-server"), "--config=/dev/null", "--state", fleet->state,
              "--listen", fleet->address, "--ready-fd", "1");
    for (; *word; word++)
        assert_true(LH_PUSH(test_arena(), &argv, *word));
    for (word = fleet->server_options; word && *word; word++)
        assert_true(LH_PUSH(test_arena(), &argv, *word));
    assert_true(LH_PUSH(test_arena(), &argv, NULL));
    fleet->server = child_start(argv.items, (struct child_options){0});
}

void real_fleet_restart(struct real_fleet *fleet)
{
    real_fleet_launch(fleet);
    await_ready(&fleet->server);
}

struct real_fleet real_fleet_start(const char *const *server_options)
{
    struct real_fleet fleet = {
        .state = test_folder(), .address = "127.0.0.1:0", .server_options = server_options};
    fleet.home = test_text("%s/operator", fleet.state);
    real_fleet_restart(&fleet);
    json_t *token = cli_ask(fleet.home, WORDS("token"));
    fleet.address = cli_text(token, "server");
    fleet.join = cli_text(token, "command");
    return fleet;
}

int64_t real_fleet_connected(const struct real_fleet *fleet)
{
    return json_integer_value(cli_at(cli_ask(fleet->home, WORDS("status")), "nodes_connected"));
}

/// Through a shell, as the printed command is meant to be.
static void start_agent(struct real_node *node, const char *command)
{
    const char *script =
        test_text("exec \"$0\"/%s --name %s --state \"$1\" --address \"$1\" --ready-fd 1 %s",
                  command, node->name, node->options);
    node->agent = child_start(WORDS("sh", "-c", script, test_built("bin"), node->state),
                              (struct child_options){0});
}

struct real_node real_node_join(const struct real_fleet *fleet, const char *name,
                                const char *options)
{
    struct real_node node = {.name = name, .state = test_folder(), .options = options};
    start_agent(&node, fleet->join);
    await_ready(&node.agent);
    return node;
}

void real_node_launch(struct real_node *node)
{
    start_agent(node, "leakhound-agent");
}

void real_node_restart(struct real_node *node)
{
    real_node_launch(node);
    await_ready(&node->agent);
}

struct child real_node_run(const struct real_node *node, const char *service,
                           const char *const *argv)
{
    const char *const *environment = WORDS(test_text("LEAKHOUND_AGENT=%s", node->state),
                                           test_text("LEAKHOUND_SERVICE=%s", service));
    return child_start(argv, (struct child_options){.environment = environment});
}

struct child real_node_run_probed(const struct real_node *node, const char *service,
                                  int sample_bytes, const char *const *argv)
{
    const char *const *environment = WORDS(
        test_text("LEAKHOUND_AGENT=%s", node->state), test_text("LEAKHOUND_SERVICE=%s", service),
        test_text("LEAKHOUND_SAMPLE_BYTES=%d", sample_bytes),
        test_text("LD_PRELOAD=%s", test_built("lib/libleakhound.so")));
    return child_start(argv, (struct child_options){.environment = environment});
}
