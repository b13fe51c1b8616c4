// Peers that keep their connection open and stop reading it.
#include "base/file.h"
#include "proto/client.h"
#include "tests/faults/trial.h"

enum { MANY_STACKS = 1500, UNREAD_ANSWERS = 200 };

static int64_t private_bytes(const struct child *child)
{
    static const char field[] = "RssAnon:";
    struct lh_bytes status;
    assert_ok(
        lh_file_read(test_arena(), test_text("/proc/%d/status", child->pid), LH_MIB, &status));
    const char *line = strstr((const char *)status.data, field);
    assert_non_null(line);
    return strtoll(line + strlen(field), NULL, 10) * (int64_t)LH_KIB;
}

/// Its spool is so small that each snapshot begins a chapter, and brings all its stacks again.
TEST(agent_whose_server_stops_reading_keeps_watching_in_bounded_memory)
{
    enum { SPOOL_BYTES = 512 * LH_KIB, SNAPSHOTS = 100 };
    struct trial *trial = trial_begin(NULL);
    struct trial_node *node = trial_add_node(
        trial, (struct node_plan){.stacks = MANY_STACKS,
                                  .gains_no_stacks = true,
                                  .options = test_text("--spool-size %d", SPOOL_BYTES)});
    trial_freeze(&trial->fleet.server);
    wait_until(strstr(trial_news(node), "dropping the oldest"));
    int64_t before_bytes = private_bytes(&node->real.agent);
    trial_await_taken(node, SNAPSHOTS);
    int64_t grown_bytes = private_bytes(&node->real.agent) - before_bytes;
    print_message("the agent grew by %lld bytes\n", (long long)grown_bytes);
    assert_true(grown_bytes < 4 * (int64_t)SPOOL_BYTES);
    trial_thaw(&trial->fleet.server);
    trial_end(trial);
    // So what it made meanwhile would have filled the spool ten times.
    assert_true(node->audit.dropped > SNAPSHOTS * 9 / 10);
}

TEST(agent_that_stops_reading_holds_up_no_other_and_then_catches_up)
{
    struct trial *trial = trial_begin(NULL);
    struct trial_node *deaf = trial_add_node(trial, (struct node_plan){.has_proxy = true});
    struct trial_node *frozen = trial_add_node(trial, (struct node_plan){0});
    struct trial_node *sound = trial_add_node(trial, (struct node_plan){0});
    proxy_pass(deaf->proxy, PROXY_ALL, 0);
    trial_freeze(&frozen->real.agent);
    const char *home = trial->fleet.home;
    struct child all = cli_start(home, WORDS("snapshot", "--json"));
    trial_await_taken(deaf, 40); // more than it may have unacknowledged
    trial_await_stored(sound);
    assert_non_null(
        cli_at(cli_ask(home, WORDS("snapshot", "--node", sound->real.name)), "snapshots.0"));
    assert_false(child_has_ended(&all));

    proxy_pass(deaf->proxy, PROXY_ALL, PROXY_ALL);
    trial_thaw(&frozen->real.agent);
    assert_int_equal(child_wait(&all), 0);
    assert_int_equal(json_array_size(cli_at(cli_parse(child_output(&all)), "snapshots")), 3);
    trial_end_whole(trial);
}

static void restart_server(struct trial *trial, const char *const *options)
{
    trial_stop(&trial->fleet.server, SIGTERM);
    trial->fleet.server_options = options;
    real_fleet_restart(&trial->fleet);
}

TEST(agent_held_to_a_rate_keeps_sending_from_its_spool_and_loses_nothing)
{
    struct trial *trial = trial_begin(NULL);
    struct trial_node *node = trial_add_node(trial, (struct node_plan){0});
    restart_server(trial, WORDS("--max-report-rate=1"));
    wait_until(strstr(child_errors(&trial->fleet.server), "node1 sends too fast"));
    // Once those that were read before the hold have been answered.
    trial_await_taken(node, 20);
    size_t held_at = account_update(&node->account)->acknowledged;
    wait_until(account_update(&node->account)->acknowledged > held_at);
    assert_true(node->account.snapshots.list.count > node->account.acknowledged + 10);
    assert_lacks(child_errors(&trial->fleet.server), "node1 disconnected");
    restart_server(trial, NULL);
    trial_end_whole(trial);
}

struct deaf_client {
    struct proxy *proxy;
    struct lh_client *client;
    int64_t answer_bytes;
};

/// It asks for every stack, over and over, and hears none of the answers.
static struct deaf_client ask_without_reading(const struct trial *trial)
{
    struct deaf_client deaf = {.proxy = proxy_start(trial->fleet.address)};
    struct lh_credentials credentials;
    assert_ok(lh_credentials_load(test_arena(), trial_home(trial, proxy_address(deaf.proxy)),
                                  &credentials));
    assert_ok(lh_client_connect(&credentials, &deaf.client));
    Lh__TopQuery top = LH__TOP_QUERY__INIT;
    top.select = &(Lh__Selection)LH__SELECTION__INIT;
    Lh__Query query = LH__QUERY__INIT;
    query.body_case = LH__QUERY__BODY_TOP;
    query.top = &top;
    Lh__Answer *answer;
    assert_ok(lh_client_ask(deaf.client, test_arena(), &query, &answer));
    deaf.answer_bytes = (int64_t)lh__answer__get_packed_size(answer);

    proxy_pass(deaf.proxy, PROXY_ALL, 0);
    Lh__Request request = LH__REQUEST__INIT;
    struct lh_bytes packed;
    assert_ok(lh_pb_pack(test_arena(), &query.base, &packed));
    request.query = lh_pb_of_bytes(packed);
    Lh__Envelope envelope = LH__ENVELOPE__INIT;
    envelope.body_case = LH__ENVELOPE__BODY_REQUEST;
    envelope.request = &request;
    for (request.id = 2; request.id < 2 + UNREAD_ANSWERS; request.id++)
        lh_client_send(deaf.client, &envelope);
    return deaf;
}

TEST(person_who_stops_reading_costs_bounded_memory_and_holds_up_no_other)
{
    struct trial *trial = trial_begin(NULL);
    struct trial_node *node =
        trial_add_node(trial, (struct node_plan){.stacks = MANY_STACKS, .gains_no_stacks = true});
    const char *const *top = WORDS("top", "--limit", "0");
    // The first snapshot may be from before its stacks. A query also waits for their names.
    wait_until(json_integer_value(cli_at(cli_ask(trial->fleet.home, WORDS("top")),
                                         "stacks_total")) > MANY_STACKS / 2);

    enum { BEYOND_THE_HANDSHAKE_BYTES = 64 * LH_KIB };
    struct proxy *proxy = proxy_start(trial->fleet.address);
    proxy_pass(proxy, PROXY_ALL, BEYOND_THE_HANDSHAKE_BYTES);
    struct child slow = cli_start(trial_home(trial, proxy_address(proxy)), top);
    wait_until(!proxy_left_to_client(proxy));

    int64_t before_bytes = private_bytes(&trial->fleet.server);
    struct deaf_client deaf = ask_without_reading(trial);
    // Queries take turns, so these come after all that the server has accepted of the others.
    for (int i = 0; i < 3; i++) {
        trial_await_stored(node);
        assert_non_null(cli_at(cli_ask(trial->fleet.home, WORDS("top")), "stacks.0"));
    }
    int64_t grown_bytes = private_bytes(&trial->fleet.server) - before_bytes;
    print_message("the server grew by %lld bytes, and one answer has %lld\n",
                  (long long)grown_bytes, (long long)deaf.answer_bytes);
    assert_true(grown_bytes < deaf.answer_bytes * UNREAD_ANSWERS / 2);
    proxy_stop(deaf.proxy);
    lh_client_destroy(deaf.client);

    assert_false(child_has_ended(&slow));
    proxy_pass(proxy, PROXY_ALL, PROXY_ALL);
    assert_int_equal(child_wait(&slow), 0);
    assert_contains(child_output(&slow), "hold_block");
    proxy_stop(proxy);
    trial_end_whole(trial);
}

/// All at once, as each takes the link's whole 90 s. The link's own tests have them with less.
TEST(stalled_peers_are_given_up_and_taken_back)
{
    struct trial *hung = trial_begin(NULL), *trial = trial_begin(NULL);
    struct trial_node *orphan = trial_add_node(hung, (struct node_plan){0});
    struct trial_node *deaf = trial_add_node(trial, (struct node_plan){.has_proxy = true});
    struct trial_node *frozen =
        trial_add_node(trial, (struct node_plan){.stacks = MANY_STACKS, .gains_no_stacks = true});
    struct deaf_client person = ask_without_reading(trial);
    struct trial_node *sound = trial_add_node(trial, (struct node_plan){0});
    trial_freeze(&hung->fleet.server);
    trial_freeze(&frozen->real.agent);
    proxy_pass(deaf->proxy, PROXY_ALL, 0);
    struct child asker = cli_start(hung->fleet.home, WORDS("status"));
    // The waits that follow have the patience for the rest of the time-out.
    for (int64_t end_ms = lh_now_boot_ms() + LH_MINUTE_MS; lh_now_boot_ms() < end_ms;)
        trial_await_stored(sound);
    assert_int_equal(child_wait(&asker), 1);
    assert_contains(child_errors(&asker), "did not finish the TLS handshake");
    wait_until(strstr(trial_news(orphan), "has been silent for"));
    wait_until(strstr(trial_news(deaf), "has been silent for"));
    wait_until(strstr(child_errors(&trial->fleet.server), "node2 disconnected"));
    wait_until(strstr(child_errors(&trial->fleet.server), "has read nothing for"));
    assert_false(json_is_true(cli_at(trial_shown_node(trial, frozen), "connected")));

    proxy_stop(person.proxy);
    lh_client_destroy(person.client);
    trial_thaw(&hung->fleet.server);
    wait_until(strstr(child_errors(&hung->fleet.server), "waited too long for a handshake"));
    trial_thaw(&frozen->real.agent);
    proxy_pass(deaf->proxy, PROXY_ALL, PROXY_ALL);
    trial_end_whole(hung);
    trial_end_whole(trial);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agent_whose_server_stops_reading_keeps_watching_in_bounded_memory),
        cmocka_unit_test(agent_that_stops_reading_holds_up_no_other_and_then_catches_up),
        cmocka_unit_test(agent_held_to_a_rate_keeps_sending_from_its_spool_and_loses_nothing),
        cmocka_unit_test(person_who_stops_reading_costs_bounded_memory_and_holds_up_no_other),
    };
    const struct CMUnitTest long_tests[] = {
        cmocka_unit_test(stalled_peers_are_given_up_and_taken_back),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return failures + (test_rounds(0, 1) ? cmocka_run_group_tests(long_tests, NULL, NULL) : 0);
}
