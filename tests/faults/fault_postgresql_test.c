// Two servers on one PostgreSQL: the loss of either, and of the database's primary.
#include "base/text.h"
#include "tests/faults/trial.h"
#include "tests/support/postgres.h"

enum { NODES = 2, MOST_DELAY_MS = 60 };

static struct postgres *primary;

struct pair {
    struct trial *trial;
    struct real_fleet other;
    const char *addresses;
};

static int start_primary(LH_UNUSED void **state)
{
    primary = postgres_start();
    return 0;
}

static struct pair start_pair(const char *database)
{
    struct pair pair = {.trial = trial_begin(database)};
    pair.other = real_fleet_start(pair.trial->fleet.server_options);
    pair.addresses = test_text("%s,%s", pair.trial->fleet.address, pair.other.address);
    pair.trial->fleet.home = trial_home(pair.trial, pair.addresses);
    return pair;
}

static void end_pair(struct pair *pair)
{
    trial_end_whole(pair->trial);
    trial_stop(&pair->other.server, SIGTERM);
}

/// The one that last welcomed the node.
static struct real_fleet *server_of(struct pair *pair, struct trial_node *node)
{
    static const char *const welcomes[] = {"connected to the server at ",
                                           "regained the server at "};
    const char *latest = trial_news(node);
    for (size_t i = 0; i < LH_COUNT(welcomes); i++)
        for (const char *found; (found = strstr(latest, welcomes[i]));)
            latest = found + strlen(welcomes[i]);
    return lh_text_starts_with(latest, test_text("%s\n", pair->other.address))
               ? &pair->other
               : &pair->trial->fleet;
}

static void assert_all_obey(const struct trial *trial)
{
    wait_until(real_fleet_connected(&trial->fleet) == NODES);
    json_t *taken = cli_ask(trial->fleet.home, WORDS("snapshot"));
    assert_int_equal(json_array_size(cli_at(taken, "snapshots")), NODES);
}

TEST(agents_and_people_go_on_with_the_server_that_is_left)
{
    struct pair pair = start_pair(postgres_new_database(primary));
    struct trial *trial = pair.trial;
    for (int i = 0; i < NODES; i++)
        trial_add_node(trial, (struct node_plan){.servers = pair.addresses});
    for (int round = 0; round < test_rounds(2, 20); round++) {
        struct real_fleet *lost = server_of(&pair, &trial->nodes[trial_roll(NODES)]);
        trial_dawdle(MOST_DELAY_MS);
        trial_stop(&lost->server, SIGKILL);
        trial_await_all_stored(trial);
        assert_all_obey(trial);
        real_fleet_restart(lost);
    }
    end_pair(&pair);
}

/// What the first server had read by then it stores late, after the agent has sent it to the
/// second.
TEST(server_that_hangs_and_returns_repeats_nothing_that_the_other_stored)
{
    struct pair pair = start_pair(postgres_new_database(primary));
    struct trial *trial = pair.trial;
    struct trial_node *node = trial_add_node(trial, (struct node_plan){.servers = pair.addresses});
    for (int round = 0; round < test_rounds(1, 6); round++) {
        struct real_fleet *hung = server_of(&pair, node);
        struct real_fleet *sound = hung == &pair.other ? &trial->fleet : &pair.other;
        // Outside a transaction, or the other would wait 30 s for PostgreSQL to end that.
        for (bool is_idle = false; !is_idle;) {
            trial_await_stored(node);
            trial_dawdle(MOST_DELAY_MS);
            trial_freeze(&hung->server);
            is_idle = lh_text_equal(
                postgres_ask(
                    trial->database,
                    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
                    "  AND xact_start IS NOT NULL AND pid <> pg_backend_pid()"),
                "0");
            if (!is_idle)
                trial_thaw(&hung->server);
        }
        trial_await_taken(node, 5);
        // The agent would move by itself after 90 s of silence.
        trial_stop(&node->real.agent, SIGKILL);
        node->real.options = test_text("%s --server %s", node->real.options, sound->address);
        trial_start_agent(node);
        trial_await_stored(node);
        trial_thaw(&hung->server);
        trial_await_stored(node);
    }
    end_pair(&pair);
}

static bool commit_waits_for_standby(const char *database)
{
    return !lh_text_equal(
        postgres_ask(database,
                     "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"),
        "0");
}

/// The standby is down when the primary dies, so the primary has commits that the standby never
/// gets.
static void lose_primary_that_is_ahead(struct trial *trial, struct postgres *standby)
{
    postgres_crash(standby);
    wait_until(commit_waits_for_standby(trial->database));
    trial_await_taken(&trial->nodes[0], 10);
    postgres_crash(primary);
    postgres_restart(standby);
}

TEST(failover_to_a_synchronous_standby_loses_nothing_that_was_acknowledged)
{
    for (int round = 0; round < test_rounds(1, 4); round++) {
        const char *database = postgres_new_database(primary);
        struct postgres *standby = postgres_add_standby(primary);
        struct pair pair = start_pair(postgres_url_of_both(database, primary, standby));
        struct trial *trial = pair.trial;
        trial_add_node(trial, (struct node_plan){0});
        trial_add_node(trial, (struct node_plan){.servers = pair.other.address});
        trial_dawdle(MOST_DELAY_MS);
        if (round % 2)
            postgres_crash(primary);
        else
            lose_primary_that_is_ahead(trial, standby);
        struct child status = cli_run(trial->fleet.home, WORDS("status"));
        assert_int_equal(status.status, 1);
        assert_contains(child_errors(&status), "PostgreSQL");
        assert_lacks(child_errors(&status), primary->password);

        postgres_promote(standby);
        trial_await_all_stored(trial);
        assert_all_obey(trial);
        end_pair(&pair);
        primary = standby;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agents_and_people_go_on_with_the_server_that_is_left),
        cmocka_unit_test(server_that_hangs_and_returns_repeats_nothing_that_the_other_stored),
        cmocka_unit_test(failover_to_a_synchronous_standby_loses_nothing_that_was_acknowledged),
    };
    return cmocka_run_group_tests(tests, start_primary, NULL);
}
