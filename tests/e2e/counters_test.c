// Counters from the kernel to the command line, and the record of processes that ended.
#include <signal.h>
#include <unistd.h>

#include "base/text.h"
#include "tests/e2e/memory_cgroup.h"
#include "tests/support/cli.h"

enum { MIB = LH_MIB, LIMIT_BYTES = 96 * MIB };

static char *home;
static struct child up;

static struct child start_hoarder(const char *service, bool has_probe)
{
    const char *program = test_built("tests/hoarder_subject");
    if (has_probe)
        return cli_start(home, WORDS("exec", "--service", service, "--", program));
    const char *const *environment =
        WORDS(test_text("LEAKHOUND_HOME=%s", home), test_text("LEAKHOUND_SERVICE=%s", service));
    return child_start(WORDS(program), (struct child_options){.environment = environment});
}

static void order(struct child *hoarder, const char *orders)
{
    size_t answers = strlen(child_output(hoarder)) + strlen(orders);
    child_write(hoarder, orders);
    wait_until(strlen(child_output(hoarder)) == answers);
}

static char *pid_of(const struct child *child)
{
    return test_text("%d", child->pid);
}

static json_t *sample_now(const struct child *child)
{
    return cli_ask(home, WORDS("counters", "--pid", pid_of(child), "--now"));
}

/// -1 if there is no such series.
static int64_t latest(json_t *reply, const char *name)
{
    json_t *list = cli_at(reply, "series");
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *series = json_array_get(list, i), *points = cli_at(series, "points");
        if (lh_text_equal(cli_text(series, "name"), name))
            return json_integer_value(
                cli_at(json_array_get(points, json_array_size(points) - 1), "1"));
    }
    return -1;
}

static int64_t rise(json_t *before, json_t *after, const char *name)
{
    assert_true(latest(before, name) >= 0);
    return latest(after, name) - latest(before, name);
}

static void check_growth_is_split(bool has_probe)
{
    struct child hoarder = start_hoarder("hoarder", has_probe);
    order(&hoarder, ".");
    json_t *before = sample_now(&hoarder);
    order(&hoarder, "hhtaaamfss");
    json_t *after = sample_now(&hoarder);
    assert_in_range(rise(before, after, "private_brk_bytes"), 16 * MIB, 17 * MIB);
    assert_in_range(rise(before, after, "private_arena_bytes"), 8 * MIB, 11 * MIB);
    assert_in_range(rise(before, after, "private_stack_bytes"), MIB, 5 * MIB);
    assert_in_range(rise(before, after, "private_anonymous_bytes"), 24 * MIB, 27 * MIB);
    assert_in_range(rise(before, after, "private_file_bytes"), 8 * MIB, 9 * MIB);
    assert_in_range(rise(before, after, "private_bytes"), 56 * MIB, 66 * MIB);
    assert_int_equal(rise(before, after, "threads"), 1);
    assert_int_equal(rise(before, after, "stacks"), 1);
    assert_int_equal(rise(before, after, "open_files"), 61);
    assert_int_equal(rise(before, after, "open_sockets"), 40);
    assert_true(latest(after, "open_pile:Unix sockets") >= 40);
    assert_int_equal(latest(after, "open_pile:files in /etc"), 20);
    assert_true(rise(before, after, "minor_faults") > 0 && rise(before, after, "mappings") > 0);
    assert_true(latest(after, "open_files_limit") > 61 && latest(after, "mappings_limit") > 0);
    assert_in_range(latest(after, "available_bytes"), 1, latest(after, "total_bytes"));

    struct child text = cli_run(home, WORDS("counters", "--pid", pid_of(&hoarder)));
    assert_contains(child_output(&text), test_text("hoarder, pid %d on ", hoarder.pid));
    assert_contains(child_output(&text), "open: files in /etc");
    assert_contains(child_output(&text), "Available memory");
    assert_int_equal(child_wait(&hoarder), 0);
}

TEST(growth_is_split_by_kind_without_a_probe)
{
    check_growth_is_split(false);
}

TEST(growth_is_split_by_kind_with_a_probe)
{
    check_growth_is_split(true);
}

TEST(a_growing_process_has_its_memory_split_unasked_and_is_listed_first)
{
    struct child level = start_hoarder("level", false), growing = start_hoarder("growing", false);
    order(&level, "h");
    const char *const *of_growing = WORDS("counters", "--service", "growing");
    wait_until(latest(cli_ask(home, of_growing), "private_bytes") > 0);
    order(&growing, "h");
    wait_until(latest(cli_ask(home, of_growing), "private_brk_bytes") >= 8 * MIB);
    json_t *all = cli_ask(home, WORDS("counters", "--now", "--limit", "1"));
    assert_string_equal(cli_text(all, "owners.0.service"), "growing");
    assert_int_equal(json_integer_value(cli_at(all, "processes_total")), 2);
    assert_true(json_is_true(cli_at(all, "truncated")));
    assert_int_equal(child_wait(&level), 0);
    assert_int_equal(child_wait(&growing), 0);
}

static struct child start_confined(bool has_probe)
{
    struct child hoarder = start_hoarder("confined", has_probe);
    confine(hoarder.pid);
    order(&hoarder, "h");
    json_t *counters = sample_now(&hoarder);
    assert_int_equal(latest(counters, "cgroup_limit_bytes"), LIMIT_BYTES);
    assert_in_range(latest(counters, "cgroup_bytes"), 8 * MIB, LIMIT_BYTES);
    return hoarder;
}

static json_t *await_end(const struct child *child)
{
    const char *const *ps = WORDS("ps", "--all", "--pid", pid_of(child));
    wait_until(lh_text_equal(cli_text(cli_ask(home, ps), "processes.0.state"), "exited"));
    return cli_at(cli_ask(home, ps), "processes.0");
}

/// Neither is reaped before the agent has seen it end, which older kernels need.
static void check_oom_kill(bool has_probe)
{
    make_cgroup(LIMIT_BYTES);
    struct child victim = start_confined(has_probe), neighbour = start_confined(has_probe);
    child_write(&victim, "o");
    json_t *record = await_end(&victim);
    assert_int_equal(kill(neighbour.pid, SIGKILL), 0);
    assert_string_equal(cli_text(await_end(&neighbour), "exit_reason"), "killed by SIGKILL");
    assert_string_equal(cli_text(record, "exit_reason"), "OOM kill");
    assert_int_equal(child_wait(&victim), 128 + SIGKILL);
    assert_int_equal(child_wait(&neighbour), 128 + SIGKILL);
    assert_in_range(json_integer_value(cli_at(record, "peak_bytes")), 8 * MIB, 2 * LIMIT_BYTES);
    assert_true(json_is_integer(cli_at(record, "age_seconds")));
    assert_int_equal(json_is_string(cli_at(record, "last_snapshot_id")), has_probe);
    struct child text = cli_run(home, WORDS("ps", "--all", "--pid", pid_of(&victim)));
    assert_contains(child_output(&text), "OOM kill");
    assert_true(latest(cli_ask(home, WORDS("counters", "--pid", pid_of(&victim))), "threads") > 0);
    if (!has_probe)
        return;
    json_t *top = cli_ask(home, WORDS("top", "--pid", pid_of(&victim)));
    assert_in_range(cli_total(cli_at(top, "stacks"), "hoard_blocks", "live_bytes"), LIMIT_BYTES / 2,
                    3 * LIMIT_BYTES / 2);
}

TEST(an_oom_kill_is_named_and_its_heap_kept_but_a_plain_kill_beside_it_is_not_one)
{
    check_oom_kill(true);
}

TEST(an_oom_kill_is_named_without_a_probe_too)
{
    check_oom_kill(false);
}

static int start_up(LH_UNUSED void **state)
{
    home = test_folder();
    up = cli_up(home);
    return 0;
}

static int stop_up(LH_UNUSED void **state)
{
    return child_stop(&up, SIGTERM);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_growing_process_has_its_memory_split_unasked_and_is_listed_first),
        cmocka_unit_test(growth_is_split_by_kind_without_a_probe),
        cmocka_unit_test(growth_is_split_by_kind_with_a_probe),
        cmocka_unit_test_teardown(
            an_oom_kill_is_named_and_its_heap_kept_but_a_plain_kill_beside_it_is_not_one,
            remove_cgroup),
        cmocka_unit_test_teardown(an_oom_kill_is_named_without_a_probe_too, remove_cgroup),
    };
    return cmocka_run_group_tests(tests, start_up, stop_up);
}
