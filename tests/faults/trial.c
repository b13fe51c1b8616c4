#include "tests/faults/trial.h"

#include <inttypes.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/random.h"
#include "proto/credentials.h"
#include "tests/bench/fleet/dice.h"

enum { FEW_STACKS = 40, MORE_STACKS = 500, FEW_CHANGES = 10, EXACT = 1 };

size_t trial_roll(size_t sides)
{
    static uint64_t dice;
    static bool is_seeded;
    if (!is_seeded) {
        const char *given = getenv("LEAKHOUND_SEED");
        dice = given ? strtoull(given, NULL, 10) : lh_random();
        is_seeded = true;
        print_message("LEAKHOUND_SEED=%" PRIu64 "\n", dice);
    }
    return dice_roll(&dice, sides);
}

void trial_dawdle(size_t most_ms)
{
    usleep((useconds_t)trial_roll(most_ms * 1000));
}

struct trial *trial_begin(const char *database)
{
    struct trial *trial = LH_NEW(test_arena(), struct trial, 1);
    const char **options = LH_NEW(test_arena(), const char *, 2);
    assert_true(trial && options);
    options[0] = database ? test_text("--database=%s", database) : NULL;
    options[1] = NULL;
    *trial = (struct trial){.fleet = real_fleet_start(options)};
    trial->database = database ? database : test_text("%s/leakhound.db", trial->fleet.state);
    return trial;
}

static struct child run_subject(const struct trial_node *node, const char *service,
                                struct node_plan plan)
{
    return real_node_run_probed(&node->real, service, EXACT,
                                WORDS(test_built("tests/churn_subject"),
                                      test_text("%d", plan.stacks ? plan.stacks : FEW_STACKS),
                                      test_text("%d", plan.gains_no_stacks ? 0 : MORE_STACKS),
                                      test_text("%d", plan.changes ? plan.changes : FEW_CHANGES),
                                      test_text("%zu", trial_roll(SIZE_MAX))));
}

struct child trial_run_subject(const struct trial_node *node, const char *service)
{
    return run_subject(node, service, (struct node_plan){0});
}

struct trial_node *trial_add_node(struct trial *trial, struct node_plan plan)
{
    assert_true(trial->node_count < TRIAL_MOST_NODES);
    struct trial_node *node = &trial->nodes[trial->node_count++];
    const char *servers = plan.servers ? plan.servers : trial->fleet.address;
    if (plan.has_proxy)
        servers = proxy_address(node->proxy = proxy_start(servers));
    node->real = real_node_join(&trial->fleet, test_text("node%zu", trial->node_count),
                                test_text("--server %s --interval 20ms --log-level debug %s",
                                          servers, plan.options ? plan.options : ""));
    account_follow(&node->account, node->real.agent.errors);
    node->subject = run_subject(node, node->real.name, plan);
    trial_await_stored(node);
    return node;
}

void trial_add_bystander(const struct trial *trial, struct trial_node *node)
{
    node->bystander =
        real_node_run(&node->real, "bystander", WORDS(test_built("tests/swell_subject")));
    struct database *database = NULL;
    struct lh_error *err = NULL;
    int64_t key = 0;
    assert_ok(database_open(trial->database, false, &database));
    wait_until((err = database_number(
                    database, "SELECT key FROM process WHERE pid = $1 AND service = $2",
                    SQL_VALUES(sql_number(node->bystander.pid), sql_text("bystander")), &key)) ||
               key);
    assert_ok(err);
    database_close(database);
    node->account.bystander = (uint64_t)key;
}

void trial_stop(struct child *daemon, int signal_number)
{
    int wanted = signal_number == SIGKILL ? 128 + SIGKILL : 0;
    if (child_has_ended(daemon) || child_stop(daemon, signal_number) != wanted) {
        const char *log = child_errors(daemon);
        fail_msg("it ended with %d: ...%s", daemon->status,
                 log + strlen(log) - LH_MIN(strlen(log), (size_t)800));
    }
}

void trial_freeze(const struct child *child)
{
    assert_int_equal(kill(child->pid, SIGSTOP), 0);
    assert_int_equal(waitid(P_PID, (id_t)child->pid, &(siginfo_t){0}, WSTOPPED), 0);
}

void trial_thaw(const struct child *child)
{
    assert_int_equal(kill(child->pid, SIGCONT), 0);
}

void trial_start_agent(struct trial_node *node)
{
    real_node_launch(&node->real);
    account_follow(&node->account, node->real.agent.errors);
}

const char *trial_news(struct trial_node *node)
{
    return lh_buffer_text(&account_update(&node->account)->news);
}

static const struct account *account_of_running(struct trial_node *node)
{
    if (child_has_ended(&node->real.agent))
        fail_msg("the agent ended with %d: %s", node->real.agent.status, trial_news(node));
    return account_update(&node->account);
}

void trial_await_taken(struct trial_node *node, size_t count)
{
    size_t before = account_of_running(node)->snapshots.list.count;
    wait_until(account_of_running(node)->snapshots.list.count >= before + count);
}

void trial_await_stored(struct trial_node *node)
{
    size_t before = account_of_running(node)->snapshots.list.count;
    wait_until(account_of_running(node)->acknowledged > before);
}

void trial_await_all_stored(struct trial *trial)
{
    for (size_t i = 0; i < trial->node_count; i++)
        trial_await_stored(&trial->nodes[i]);
}

void trial_drain_agent(struct trial_node *node)
{
    // It waits only briefly for its last acknowledgements, which a loaded machine may not give.
    for (int tries = 0; tries < 5; tries++) {
        trial_await_stored(node);
        trial_stop(&node->real.agent, SIGTERM);
        if (!strstr(trial_news(node), "stopping with reports"))
            return;
        trial_start_agent(node);
    }
    fail_msg("%s never stopped with an empty spool", node->real.name);
}

json_t *trial_shown_node(const struct trial *trial, const struct trial_node *node)
{
    json_t *nodes = cli_ask(trial->fleet.home, WORDS("nodes", "--node", node->real.name));
    assert_non_null(cli_at(nodes, "nodes.0"));
    return cli_at(nodes, "nodes.0");
}

const char *trial_home(const struct trial *trial, const char *servers)
{
    struct lh_credentials credentials;
    const char *home = test_folder();
    assert_ok(lh_credentials_load(test_arena(), trial->fleet.home, &credentials));
    credentials.server = servers;
    assert_ok(lh_credentials_save(home, &credentials));
    return home;
}

static int64_t shown_bytes(const struct trial *trial, const struct trial_node *node)
{
    json_t *top = cli_ask(trial->fleet.home, WORDS("top", "--service", node->real.name, "--by",
                                                   "function", "--limit", "0"));
    json_t *groups = cli_at(top, "stacks");
    for (size_t i = 0; i < json_array_size(groups); i++)
        if (strcmp(cli_text(json_array_get(groups, i), "name"), "hold_block") == 0)
            return json_integer_value(cli_at(json_array_get(groups, i), "live_bytes"));
    return 0;
}

static void check_shown_heap(struct trial *trial, struct trial_node *node)
{
    cli_prompt(&node->subject);
    int64_t live_bytes = strtoll(child_output(&node->subject), NULL, 10);
    assert_true(live_bytes > 0);
    trial_await_stored(node);
    wait_until(shown_bytes(trial, node) == live_bytes); // names may still be on their way
    json_t *running = cli_ask(trial->fleet.home, WORDS("ps", "--node", node->real.name));
    assert_int_equal(json_array_size(cli_at(running, "processes")), 1);
    assert_int_equal(json_integer_value(cli_at(running, "processes.0.pid")), node->subject.pid);
}

static void end_bystander(const struct trial *trial, struct trial_node *node)
{
    if (!node->account.bystander)
        return;
    assert_int_equal(child_wait(&node->bystander), 0);
    const char *const *ps = WORDS("ps", "--node", node->real.name, "--service", "bystander");
    wait_until(!json_array_size(cli_at(cli_ask(trial->fleet.home, ps), "processes")));
}

static void audit_and_tell(const struct trial *trial, struct trial_node *node)
{
    struct database *database = NULL;
    struct audit *audit = &node->audit;
    assert_ok(database_open(trial->database, false, &database));
    assert_ok(audit_node(database, node->real.name, &node->account, audit));
    database_close(database);
    print_message("%s: %" PRId64 " snapshots, %" PRId64 " stacks and %" PRId64
                  " samples match; %" PRId64 " snapshots dropped\n",
                  node->real.name, audit->snapshots, audit->stacks, audit->samples, audit->dropped);
    assert_true(audit->snapshots && audit->stacks && audit->samples);
    assert_int_equal(json_integer_value(cli_at(trial_shown_node(trial, node), "dropped_snapshots")),
                     audit->dropped);
}

void trial_end(struct trial *trial)
{
    struct trial_node *end = trial->nodes + trial->node_count;
    trial_await_all_stored(trial);
    for (struct trial_node *node = trial->nodes; node < end; node++) {
        end_bystander(trial, node);
        check_shown_heap(trial, node);
    }
    for (struct trial_node *node = trial->nodes; node < end; node++) {
        trial_drain_agent(node);
        assert_int_equal(child_wait(&node->subject), 0);
        proxy_stop(node->proxy);
    }
    int64_t dropped = 0;
    for (struct trial_node *node = trial->nodes; node < end; node++) {
        audit_and_tell(trial, node);
        dropped += node->audit.dropped;
    }
    json_t *status = cli_ask(trial->fleet.home, WORDS("status"));
    assert_int_equal(json_integer_value(cli_at(status, "dropped_snapshots")), dropped);
    assert_int_equal(json_integer_value(cli_at(status, "backlog_bytes")), 0);
    trial_stop(&trial->fleet.server, SIGTERM);
}

void trial_end_whole(struct trial *trial)
{
    trial_end(trial);
    for (size_t i = 0; i < trial->node_count; i++)
        assert_int_equal(trial->nodes[i].audit.dropped, 0);
}
