// Two servers' rosters, runners and clusters in one process, with agents that are only numbers.
#include <poll.h>

#include "server/cluster/cluster.h"
#include "tests/support/postgres.h"

#define JOB "chore"

enum { PATIENCE_MS = LH_MINUTE_MS };

struct side {
    uv_loop_t loop;
    pthread_t loop_thread;
    struct store *store;
    struct mailbox *mailbox;
    struct roster *roster;
    struct runner *runner;
    struct cluster *cluster;
    atomic_bool is_ending, are_agents_held, is_job_held, was_write_refused;
    atomic_int commands, steps;
    _Atomic uint64_t displaced;
};

static struct postgres *postgres;
static const char *url;
static struct side near, far;

/// An agent answers with the number of its session.
static void deliver(void *context, struct letter *letter)
{
    struct side *side = context;
    if (letter->refusal) {
        side->displaced = letter->refusal->code == LH_DISPLACED ? letter->origin.session : 0;
        letter_destroy(letter);
        return;
    }
    side->commands++;
    while (side->are_agents_held && !side->is_ending)
        poll(NULL, 0, 1);
    struct lh_message *message = calloc(1, sizeof *message);
    assert_non_null(message);
    struct lh_arena *arena = &message->arena;
    Lh__Envelope *asked;
    assert_ok(lh_pb_unpack(arena, &lh__envelope__descriptor,
                           (struct lh_bytes){letter->envelope, letter->len}, &asked));
    Lh__CommandResult *result = lh_pb_new(arena, &lh__command_result__descriptor);
    result->id = asked->command->id;
    result->piece = lh_pb_new(arena, &lh__file_piece__descriptor);
    result->piece->file_bytes = letter->origin.session;
    message->envelope = lh_pb_new(arena, &lh__envelope__descriptor);
    message->envelope->body_case = LH__ENVELOPE__BODY_RESULT;
    message->envelope->result = result;
    roster_take_result(side->roster, letter->origin.session, message);
    letter_destroy(letter);
}

static void *run_loop(void *context)
{
    struct side *side = context;
    while (!side->is_ending) {
        poll(&(struct pollfd){uv_backend_fd(&side->loop), POLLIN, 0}, 1, 10);
        uv_run(&side->loop, UV_RUN_NOWAIT);
    }
    return NULL;
}

/// While it is held it ignores being told to stop, as a frozen server's would.
static struct lh_error *step(const struct job_context *context, LH_UNUSED int64_t now_unix_ms,
                             LH_UNUSED int64_t *next_unix_ms)
{
    struct side *side = context->own;
    side->steps++;
    while (side->is_job_held)
        poll(NULL, 0, 1);
    LH_AUTO(transaction_end) struct transaction tx = {0};
    struct lh_error *err = store_begin_write(context->store, &tx);
    if (err && strstr(err->message, "lost the job's lock") && *context->is_stopping)
        side->was_write_refused = true;
    return err;
}

static void start(struct side *side, const char *name)
{
    memset(side, 0, sizeof *side);
    assert_int_equal(uv_loop_init(&side->loop), 0);
    assert_ok(store_open(url, &side->store));
    assert_ok(mailbox_create(&side->loop, deliver, side, &side->mailbox));
    assert_ok(roster_create(side->mailbox, &side->roster));
    assert_ok(cluster_create(
        (struct cluster_plan){side->store, side->roster, side->mailbox, name, 0}, &side->cluster));
    struct job_services services = {
        .store = side->store, .on_news = cluster_poke, .listener = side->cluster};
    assert_ok(runner_create(services, &(struct job){JOB, step, .own = side}, 1, &side->runner));
    assert_ok(cluster_start(side->cluster, side->runner));
    assert_int_equal(pthread_create(&side->loop_thread, NULL, run_loop, side), 0);
}

static void stop(struct side *side)
{
    if (side->is_ending)
        return;
    side->is_ending = true;
    side->is_job_held = false;
    pthread_join(side->loop_thread, NULL);
    cluster_stop(side->cluster);
    runner_join(side->runner);
    cluster_destroy(side->cluster);
    runner_destroy(side->runner);
    roster_destroy(side->roster);
    mailbox_close(side->mailbox);
    uv_run(&side->loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&side->loop), 0);
    store_close(side->store);
}

static int set_up(LH_UNUSED void **state)
{
    postgres = postgres ? postgres : postgres_start();
    url = postgres_new_database(postgres);
    return 0;
}

static int tear_down(LH_UNUSED void **state)
{
    stop(&near);
    stop(&far);
    return 0;
}

/// The far one has the job.
static void start_both(void)
{
    start(&far, "far");
    start(&near, "near");
}

static void join(struct side *side, const char *node, uint64_t session)
{
    assert_ok(roster_join(side->roster, node, session, session % 2, &(uint64_t){0}));
}

static void call_all(struct agent_call *calls, size_t count, int64_t timeout_ms)
{
    Lh__Command command = LH__COMMAND__INIT;
    command.body_case = LH__COMMAND__BODY_DISABLE;
    command.disable = "shop.service";
    roster_call(near.roster, &command, timeout_ms, NULL, calls, count);
}

static void *call_one(void *call)
{
    call_all(call, 1, PATIENCE_MS);
    return NULL;
}

static void assert_answered_by(struct agent_call *call, uint64_t session)
{
    assert_ok(call->error);
    assert_int_equal(call->result->piece->file_bytes, session);
    agent_call_deinit(call);
}

/// Starts a call from near to far, and waits until the agent has it and holds it.
static pthread_t hold_call(struct agent_call *call)
{
    join(&far, call->node, 7);
    wait_until(roster_is_connected(near.roster, call->node));
    far.are_agents_held = true;
    pthread_t caller;
    assert_int_equal(pthread_create(&caller, NULL, call_one, call), 0);
    wait_until(far.commands == 1);
    return caller;
}

static void cut_lines(void)
{
    assert_string_equal(postgres_ask(url, "SELECT count(pg_terminate_backend(pid, 60000)) FROM"
                                          " (SELECT DISTINCT pid FROM pg_locks"
                                          "  WHERE locktype = 'advisory') AS holder"),
                        "2");
}

TEST(a_command_reaches_thousands_of_nodes_in_a_few_parcels)
{
    enum { NODES = 5000, NEAR_EVERY = 10 };
    start_both();
    postgres_ask(url, "ALTER TABLE parcel ADD counted bigserial");
    struct agent_call *calls = LH_NEW(test_arena(), struct agent_call, NODES + 1);
    for (size_t i = 0; i < NODES; i++)
        join(i % NEAR_EVERY ? &far : &near, calls[i].node = test_text("node-%zu", i), i + 1);
    calls[NODES].node = "nowhere";
    wait_until(roster_is_connected(near.roster, calls[NODES - 1].node));
    assert_true(roster_may_have_units(near.roster, "node-2"));
    assert_false(roster_may_have_units(near.roster, "node-1"));
    call_all(calls, NODES, 0);
    for (size_t i = 0; i < NODES; i++)
        agent_call_deinit(&calls[i]);
    call_all(calls, NODES + 1, PATIENCE_MS);
    for (size_t i = 0; i < NODES; i++)
        assert_answered_by(&calls[i], i + 1);
    assert_contains(calls[NODES].error->message, "not connected");
    agent_call_deinit(&calls[NODES]);
    // Those whose caller had given up were not carried out.
    assert_int_equal(far.commands, NODES - NODES / NEAR_EVERY);
    assert_in_range(
        strtol(postgres_ask(url, "SELECT last_value FROM parcel_counted_seq"), NULL, 10), 2,
        NODES / 10);
    wait_until(strcmp(postgres_ask(url, "SELECT count(*) FROM parcel"), "0") == 0);
    roster_leave(far.roster, "node-1", 2);
    wait_until(!roster_is_connected(near.roster, "node-1"));
}

TEST(losing_every_notification_only_delays)
{
    postgres_ask(url,
                 "CREATE FUNCTION public.pg_notify(text, text) RETURNS void LANGUAGE sql AS '';"
                 "DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET search_path = public,"
                 " pg_catalog', current_database()); END $$");
    start_both();
    join(&far, "east", 7);
    wait_until(roster_is_connected(near.roster, "east"));
    struct agent_call call = {.node = "east"};
    call_one(&call);
    assert_answered_by(&call, 7);
}

TEST(losing_both_lines_only_delays_an_answer_and_repeats_no_command)
{
    start_both();
    wait_until(runner_steps(far.runner, JOB));
    struct agent_call call = {.node = "east"};
    pthread_t caller = hold_call(&call);
    cut_lines();
    far.are_agents_held = false;
    pthread_join(caller, NULL);
    assert_answered_by(&call, 7);
    assert_int_equal(far.commands, 1);
}

TEST(a_server_that_leaves_fails_its_calls_and_leaves_its_job)
{
    start_both();
    struct agent_call call = {.node = "east"};
    pthread_t caller = hold_call(&call);
    // Its loop holds the command until the cluster has gone.
    cluster_stop(far.cluster);
    runner_join(far.runner);
    assert_int_equal(near.steps, 0);
    cluster_destroy(far.cluster);
    far.cluster = NULL;
    pthread_join(caller, NULL);
    assert_contains(call.error->message, "the server of its agent went away");
    agent_call_deinit(&call);
    assert_false(roster_is_connected(near.roster, "east"));
    wait_until(near.steps);
}

TEST(the_newer_of_two_connections_of_a_node_wins)
{
    start_both();
    join(&far, "east", 7);
    wait_until(roster_is_connected(near.roster, "east"));
    int64_t joined_boot_ms = lh_now_boot_ms();
    wait_until(lh_now_boot_ms() > joined_boot_ms + 300); // ages cross with a round trip's error
    join(&near, "east", 8);
    wait_until(far.displaced == 7);
    assert_int_equal(near.displaced, 0);
}

TEST(wakes_and_waits_reach_a_job_on_another_server)
{
    start_both();
    wait_until(runner_steps(far.runner, JOB));
    int steps = far.steps;
    uint64_t heard = runner_steps(near.runner, JOB);
    runner_wake(near.runner, JOB);
    wait_until(far.steps > steps && runner_wait(near.runner, JOB, heard, PATIENCE_MS, NULL));

    far.is_job_held = true;
    steps = far.steps;
    assert_false(runner_settle(near.runner, JOB, 100, NULL));
    wait_until(far.steps > steps);
    steps = far.steps;
    far.is_job_held = false;
    assert_true(runner_settle(near.runner, JOB, PATIENCE_MS, NULL));
    assert_true(far.steps > steps);
    assert_int_equal(near.steps, 0);
}

TEST(a_step_that_outlasts_its_lock_cannot_write)
{
    start_both();
    wait_until(runner_steps(far.runner, JOB));
    far.is_job_held = true;
    int steps = far.steps;
    runner_wake(far.runner, JOB);
    wait_until(far.steps > steps);
    cluster_stop(far.cluster); // so that it does not take the job again
    cut_lines();
    wait_until(runner_steps(near.runner, JOB) && near.steps);
    far.is_job_held = false;
    wait_until(far.was_write_refused);
    assert_false(near.was_write_refused);
}

int main(void)
{
#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        CASE(a_command_reaches_thousands_of_nodes_in_a_few_parcels),
        CASE(losing_every_notification_only_delays),
        CASE(losing_both_lines_only_delays_an_answer_and_repeats_no_command),
        CASE(a_server_that_leaves_fails_its_calls_and_leaves_its_job),
        CASE(the_newer_of_two_connections_of_a_node_wins),
        CASE(wakes_and_waits_reach_a_job_on_another_server),
        CASE(a_step_that_outlasts_its_lock_cannot_write),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
