// A full disk under the whole state folder of an agent, and of the server.
#include "tests/faults/small_disk.h"
#include "tests/faults/trial.h"

static const char *status_of(const struct trial *trial)
{
    struct child status = cli_run(trial->fleet.home, WORDS("status"));
    assert_string_equal(child_errors(&status), "");
    return child_output(&status);
}

static struct small_disk move_agent(struct trial_node *node)
{
    trial_drain_agent(node);
    struct small_disk disk = small_disk_mount(node->real.state);
    trial_start_agent(node);
    trial_await_stored(node);
    return disk;
}

static void fill_under_agent(struct trial_node *node, const struct small_disk *disk)
{
    size_t heard = strlen(trial_news(node));
    wait_until(small_disk_fill(disk) && strstr(trial_news(node) + heard, "No space left"));
}

/// By what it said last: deleting acknowledged files may have given it room early.
static bool is_spooling(struct trial_node *node)
{
    const char *news = trial_news(node);
    for (const char *later; (later = strstr(news, "keeping reports in memory"));)
        news = later + 1;
    return strstr(news, "in the spool again");
}

TEST(agent_with_a_full_disk_reports_from_memory_and_spools_again_once_there_is_room)
{
    struct trial *trial = trial_begin(NULL);
    struct trial_node *node = trial_add_node(trial, (struct node_plan){.has_proxy = true});
    struct small_disk disk = move_agent(node);
    for (int round = 0; round < test_rounds(1, 6); round++) {
        fill_under_agent(node, &disk);
        wait_until(small_disk_fill(&disk) &&
                   strstr(status_of(trial), "Cannot use its spool: node1"));
        trial_await_stored(node);

        // What memory held must reach the spool, and so outlast a kill.
        proxy_cut(node->proxy);
        trial_await_taken(node, 15);
        small_disk_free(&disk);
        wait_until(is_spooling(node));
        trial_stop(&node->real.agent, SIGKILL);
        proxy_pass(node->proxy, PROXY_ALL, PROXY_ALL);
        trial_start_agent(node);
        trial_await_stored(node);
        assert_lacks(status_of(trial), "Cannot use its spool");
    }
    trial_end_whole(trial);
    small_disk_unmount(&disk);
}

TEST(agent_killed_with_a_full_disk_starts_again_and_counts_what_memory_held)
{
    struct trial *trial = trial_begin(NULL);
    struct trial_node *node = trial_add_node(trial, (struct node_plan){.has_proxy = true});
    struct small_disk disk = move_agent(node);
    for (int round = 0; round < test_rounds(1, 10); round++) {
        trial_drain_agent(node); // so that none of what is lost had reached the server
        proxy_cut(node->proxy);
        trial_start_agent(node);
        trial_await_taken(node, 3);
        fill_under_agent(node, &disk);
        trial_await_taken(node, 5);
        trial_dawdle(20);
        trial_stop(&node->real.agent, SIGKILL);
        proxy_pass(node->proxy, PROXY_ALL, PROXY_ALL);
        trial_start_agent(node);
        trial_await_stored(node);
        small_disk_free(&disk);
    }
    trial_end(trial);
    assert_true(node->audit.dropped >= 4);
    small_disk_unmount(&disk);
}

TEST(server_with_a_full_disk_says_so_answers_queries_and_catches_up_once_there_is_room)
{
    struct trial *trial = trial_begin(NULL);
    trial_stop(&trial->fleet.server, SIGTERM);
    struct small_disk disk = small_disk_mount(trial->fleet.state);
    real_fleet_restart(&trial->fleet);
    struct trial_node *node = trial_add_node(trial, (struct node_plan){0});
    for (int round = 0; round < test_rounds(2, 6); round++) {
        size_t heard = strlen(trial_news(node));
        wait_until(small_disk_fill(&disk) && strstr(trial_news(node) + heard, "disk is full"));
        if (round % 2) {
            trial_stop(&trial->fleet.server, SIGKILL);
            small_disk_fill(&disk);
            real_fleet_restart(&trial->fleet);
        }
        wait_until(
            small_disk_fill(&disk) &&
            strstr(status_of(trial), "Cannot store reports: database: database or disk is full"));
        assert_true(json_integer_value(
            cli_at(cli_ask(trial->fleet.home, WORDS("top", "--all")), "live_bytes")));
        cli_ask(trial->fleet.home, WORDS("leaks"));
        trial_await_taken(node, 5);

        small_disk_free(&disk);
        trial_await_stored(node);
        assert_lacks(status_of(trial), "Cannot store reports");
        wait_until(!strstr(status_of(trial), "disk is full")); // a binary may have met it too
    }
    trial_end_whole(trial);
    small_disk_unmount(&disk);
}

int main(void)
{
    small_disks_prepare();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            agent_with_a_full_disk_reports_from_memory_and_spools_again_once_there_is_room),
        cmocka_unit_test(agent_killed_with_a_full_disk_starts_again_and_counts_what_memory_held),
        cmocka_unit_test(
            server_with_a_full_disk_says_so_answers_queries_and_catches_up_once_there_is_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
