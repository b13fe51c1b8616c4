// kill -9 of the server and of agents, while processes come and go.
#include "tests/faults/trial.h"

enum { MOST_DELAY_MS = 60 };

static void kill_and_restart(struct trial *trial, struct trial_node *node)
{
    trial_stop(node ? &node->real.agent : &trial->fleet.server, SIGKILL);
    trial_dawdle(MOST_DELAY_MS);
    if (node)
        trial_start_agent(node);
    else
        real_fleet_launch(&trial->fleet);
}

TEST(kills_at_random_points_lose_nothing_and_repeat_nothing)
{
    struct trial *trial = trial_begin(NULL);
    for (int i = 0; i < 2; i++)
        trial_add_node(trial, (struct node_plan){0});
    trial_add_bystander(trial, &trial->nodes[0]);
    int kills = test_rounds(10, 200);
    for (int i = 0; i < kills; i++) {
        struct trial_node *node = &trial->nodes[trial_roll(trial->node_count)];
        struct child visitor = trial_run_subject(node, "visitor");
        trial_dawdle(MOST_DELAY_MS);
        kill_and_restart(trial, i % 2 ? node : NULL);
        child_stop(&visitor, trial_roll(2) ? SIGKILL : 0);
        // Otherwise the next kill meets a start, a handshake or a spool that is being sent.
        if (trial_roll(3) == 0)
            trial_await_all_stored(trial);
    }
    print_message("%d kills\n", kills);
    trial_end_whole(trial);
}

/// Its reports are then in the spool alone, and nothing could be asked of it again.
TEST(process_that_lived_and_died_while_the_server_was_dead_outlasts_its_agent)
{
    struct trial *trial = trial_begin(NULL);
    struct trial_node *node = trial_add_node(trial, (struct node_plan){0});
    trial_stop(&trial->fleet.server, SIGKILL);
    struct child visitor = trial_run_subject(node, "visitor");
    cli_prompt(&visitor);
    wait_until(account_update(&node->account)->probed.count == 2);
    child_stop(&visitor, SIGKILL);
    trial_await_taken(node, 4);
    trial_stop(&node->real.agent, SIGKILL);

    real_fleet_restart(&trial->fleet);
    trial_start_agent(node);
    trial_await_stored(node);
    const char *const *top = WORDS("top", "--pid", test_text("%d", visitor.pid), "--limit", "0");
    wait_until(cli_total(cli_at(cli_ask(trial->fleet.home, top), "stacks"), "hold_block",
                         "live_bytes") == strtoll(child_output(&visitor), NULL, 10));
    trial_end_whole(trial);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kills_at_random_points_lose_nothing_and_repeat_nothing),
        cmocka_unit_test(process_that_lived_and_died_while_the_server_was_dead_outlasts_its_agent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
