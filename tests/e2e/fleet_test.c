// The three programs and the probe, set up as an operator would, with two nodes on this machine.
#include <math.h>
#include <signal.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/support/real_fleet.h"

enum { CRATES = 20000, SHELF_BYTES = CRATES * 2000, FLOOD_BYTES = 8 * (16 << 20) };

static const char *prefix;
static struct real_fleet fleet;
static struct real_node east, west;

static int set_up(LH_UNUSED void **state)
{
    prefix = cli_install("prefix");
    fleet = real_fleet_start(NULL);
    east = real_node_join(&fleet, "east", "--interval 200ms");
    west = real_node_join(&fleet, "west", "--interval 200ms");
    return 0;
}

static void order(struct child *subject, const char *orders)
{
    size_t done = strlen(child_output(subject)) + strlen(orders);
    child_write(subject, orders);
    wait_until(strlen(child_output(subject)) == done);
}

static json_t *processes_of(const char *service)
{
    return cli_at(cli_ask(fleet.home, WORDS("ps", "--service", service, "--all")), "processes");
}

static struct child start_program(const char *program, const struct real_node *node,
                                  const char *service, int sample_bytes, bool as_nobody)
{
    struct child subject =
        child_start(WORDS(program),
                    (struct child_options){
                        .environment = WORDS(test_text("LD_PRELOAD=%s/lib/libleakhound.so", prefix),
                                             test_text("LEAKHOUND_HOME=%s", node->state),
                                             test_text("LEAKHOUND_SERVICE=%s", service),
                                             test_text("LEAKHOUND_SAMPLE_BYTES=%d", sample_bytes)),
                        .as_nobody = as_nobody});
    order(&subject, ".");
    return subject;
}

static struct child start_depot(const struct real_node *node, const char *service, int sample_bytes)
{
    return start_program(test_built("tests/depot_subject"), node, service, sample_bytes, false);
}

static json_t *stacks_now(const char *service)
{
    cli_ask(fleet.home, WORDS("snapshot", "--service", service));
    return cli_at(cli_ask(fleet.home, WORDS("top", "--service", service, "--limit", "0")),
                  "stacks");
}

static int64_t shelved(const char *service)
{
    return cli_total(stacks_now(service), "stock_shelves", "live_bytes");
}

static void assert_names_the_allocating_line(json_t *stacks)
{
    assert_string_equal(cli_text(stacks, "0.frames.0.function"), "new_crate");
    assert_true(json_is_true(cli_at(stacks, "0.frames.0.inlined")));
    assert_string_equal(cli_text(stacks, "0.frames.1.function"), "stock_shelves");
    assert_string_equal(cli_text(stacks, "0.frames.2.function"), "main");
    const char *line = test_text("%dp", (int)json_integer_value(cli_at(stacks, "0.frames.0.line")));
    struct child sed = child_run(WORDS("sed", "-n", line, cli_text(stacks, "0.frames.0.file")),
                                 (struct child_options){0});
    assert_contains(child_output(&sed), "the allocating line");
}

TEST(exact_heaps_add_up_across_nodes_with_file_line_and_inlined_frames)
{
    struct child one = start_depot(&east, "exact", 1), other = start_depot(&west, "exact", 1);
    order(&one, "sp");
    order(&other, "s");
    wait_until(json_array_size(processes_of("exact")) == 2);
    json_t *stacks = stacks_now("exact");
    assert_int_equal(cli_total(stacks, "stock_shelves", "live_bytes"), 2 * SHELF_BYTES);
    assert_int_equal(cli_total(stacks, "stock_shelves", "live_count"), 2 * CRATES);
    assert_int_equal(cli_total(stacks, "pass_through", "live_bytes"), 0);
    assert_names_the_allocating_line(stacks);
    json_t *processes = processes_of("exact");
    assert_string_equal(cli_text(processes, "0.node"), "east");
    assert_string_equal(cli_text(processes, "1.node"), "west");
    assert_true(json_integer_value(cli_at(processes, "0.private_bytes")) >= SHELF_BYTES);
    child_wait(&one);
    child_wait(&other);
}

TEST(sampled_heap_is_within_its_noise)
{
    enum { SAMPLE_BYTES = 64 * LH_KIB, DEVIATIONS = 6 };
    struct child depot = start_depot(&east, "sampled", SAMPLE_BYTES);
    order(&depot, "spsp");
    json_t *stacks = stacks_now("sampled");
    int64_t noise = (int64_t)(DEVIATIONS * sqrt(2.0 * SHELF_BYTES * SAMPLE_BYTES));
    assert_in_range(cli_total(stacks, "stock_shelves", "live_bytes"), 2 * SHELF_BYTES - noise,
                    2 * SHELF_BYTES + noise);
    assert_int_equal(cli_total(stacks, "pass_through", "live_bytes"), 0);
    child_wait(&depot);
}

TEST(heap_at_the_moment_of_a_kill_survives)
{
    struct child depot = start_depot(&west, "killed", 512 * LH_KIB);
    child_write(&depot, "f");
    assert_int_equal(child_wait(&depot), 128 + SIGKILL);
    wait_until(strcmp(cli_text(processes_of("killed"), "0.state"), "exited") == 0);
    json_t *top = cli_ask(fleet.home, WORDS("top", "--pid", test_text("%d", depot.pid)));
    assert_in_range(cli_total(cli_at(top, "stacks"), "flood_and_die", "live_bytes"), FLOOD_BYTES,
                    FLOOD_BYTES + LH_KIB);
}

static const char *copy_of_depot(const char *name)
{
    struct lh_bytes program;
    const char *path = test_text("%s/%s", prefix, name);
    assert_ok(
        lh_file_read(test_arena(), test_built(test_text("tests/%s", name)), LH_GIB, &program));
    assert_ok(lh_file_replace(path, program, 0755));
    return path;
}

TEST(forked_worker_of_another_user_is_its_own_process)
{
    struct child depot = start_program(copy_of_depot("depot_subject"), &east, "forks", 1, true);
    order(&depot, "swss");
    wait_until(json_array_size(processes_of("forks")) == 2);
    // The parent's one shelf, and the worker's copy of it with two of its own.
    assert_int_equal(shelved("forks"), 4 * SHELF_BYTES);
    child_stop(&depot, SIGTERM);
}

TEST(stripped_binary_is_named_from_the_debug_file_beside_it)
{
    const char *program = copy_of_depot("other_depot_subject");
    const char *script = "objcopy --only-keep-debug \"$0\" \"$0.debug\" && "
                         "objcopy --strip-all --add-gnu-debuglink=\"$0.debug\" \"$0\"";
    struct child strip = child_run(WORDS("sh", "-c", script, program), (struct child_options){0});
    assert_int_equal(strip.status, 0);
    struct child depot = start_program(program, &west, "stripped", 1, false);
    order(&depot, "s");
    assert_names_the_allocating_line(stacks_now("stripped"));
    child_wait(&depot);
}

TEST(what_happens_while_the_server_is_down_arrives_afterwards)
{
    struct child steady = start_depot(&east, "steady", 1);
    int rounds = test_rounds(2, 20);
    for (int round = 1; round <= rounds; round++) {
        child_stop(&fleet.server, SIGKILL);
        const char *service = test_text("brief-%d", round);
        struct child brief = start_depot(&east, service, 1);
        order(&brief, "s");
        child_wait(&brief);
        order(&steady, "s");
        real_fleet_restart(&fleet);
        wait_until(real_fleet_connected(&fleet) == 2);
        assert_int_equal(shelved("steady"), round * SHELF_BYTES);
        json_t *top = cli_ask(fleet.home, WORDS("top", "--pid", test_text("%d", brief.pid)));
        assert_int_equal(json_integer_value(cli_at(top, "live_bytes")), SHELF_BYTES);
    }
    child_wait(&steady);
}

TEST(restarted_agent_finds_its_processes_and_notices_those_that_ended)
{
    struct child stays = start_depot(&west, "stays", 1), goes = start_depot(&west, "goes", 1);
    order(&stays, "s");
    assert_int_equal(shelved("stays"), SHELF_BYTES);
    assert_int_equal(shelved("goes"), 0);
    child_stop(&west.agent, SIGKILL);
    child_wait(&goes);
    order(&stays, "s");
    real_node_restart(&west);
    assert_int_equal(shelved("stays"), 2 * SHELF_BYTES);
    assert_int_equal(json_array_size(processes_of("stays")), 1);
    wait_until(strcmp(cli_text(processes_of("goes"), "0.state"), "exited") == 0);
    child_wait(&stays);
}

TEST(all_end_cleanly_on_sigterm)
{
    assert_int_equal(child_stop(&east.agent, SIGTERM), 0);
    assert_int_equal(child_stop(&fleet.server, SIGTERM), 0);
    assert_int_equal(child_stop(&west.agent, SIGTERM), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exact_heaps_add_up_across_nodes_with_file_line_and_inlined_frames),
        cmocka_unit_test(sampled_heap_is_within_its_noise),
        cmocka_unit_test(heap_at_the_moment_of_a_kill_survives),
        cmocka_unit_test(forked_worker_of_another_user_is_its_own_process),
        cmocka_unit_test(stripped_binary_is_named_from_the_debug_file_beside_it),
        cmocka_unit_test(what_happens_while_the_server_is_down_arrives_afterwards),
        cmocka_unit_test(restarted_agent_finds_its_processes_and_notices_those_that_ended),
        cmocka_unit_test(all_end_cleanly_on_sigterm),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
