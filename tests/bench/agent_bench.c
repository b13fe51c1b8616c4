// What the agent costs on a node of 20 probed processes and 500 others; see docs/performance.md.
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "agent/collect/procfs.h"
#include "base/vector.h"
#include "tests/support/real_fleet.h"

enum { PROBED = 20, STACKS = 2000, OTHERS = 500, CYCLES = 3, TICKS_A_CYCLE = 60 };
enum { WARM_UP_TICKS = 40, TICKS_A_STIR = 5, MOST_PRIVATE_BYTES = 4 * LH_MIB };

static struct {
    int64_t tick_ms; // a sixtieth of the interval
    bool has_trigger;
    double most_percent; // 0 if it is not judged
} plan = {.tick_ms = LH_SECOND_MS, .most_percent = 0.1};

static struct real_fleet fleet;
static struct real_node node;
static struct child probed[PROBED], others[OTHERS];

static void await_tick(int64_t *tick_boot_ms)
{
    *tick_boot_ms += plan.tick_ms;
    usleep((useconds_t)LH_MAX(*tick_boot_ms - lh_now_boot_ms(), 0) * 1000);
}

static void step_probed(unsigned char step)
{
    static size_t steps;
    steps++;
    for (int i = 0; i < PROBED; i++)
        assert_int_equal(write(probed[i].input, &step, 1), 1);
    for (int i = 0; i < PROBED; i++)
        wait_until(strlen(child_output(&probed[i])) == steps);
}

/// The processes come first, so that their blocks have ages by the time that the agent starts.
static void start_node(void)
{
    fleet = real_fleet_start(NULL);
    node = real_node_join(
        &fleet, "bench",
        plan.most_percent ? ""
                          : test_text("--interval %" PRId64 "ms", plan.tick_ms * TICKS_A_CYCLE));
    assert_int_equal(child_stop(&node.agent, SIGTERM), 0);
    for (int i = 0; i < OTHERS; i++)
        others[i] = real_node_run(&node, "other", WORDS("cat"));
    for (int i = 0; i < PROBED; i++)
        probed[i] =
            real_node_run_probed(&node, test_text("service-%d", i), 1,
                                 WORDS(test_built("tests/service_subject"), test_text("%d", i)));
    int64_t tick_boot_ms = lh_now_boot_ms();
    for (unsigned char left = WARM_UP_TICKS; left; left--) {
        step_probed(left);
        await_tick(&tick_boot_ms);
    }
    real_node_restart(&node);
}

static int64_t number_at(json_t *value, const char *path)
{
    return json_integer_value(cli_at(value, path));
}

/// An agent that did less would cost less.
static void assert_all_is_reported(int64_t since_unix_ms)
{
    json_t *processes = cli_at(cli_ask(fleet.home, WORDS("ps")), "processes");
    assert_int_equal(json_array_size(processes), PROBED + OTHERS);
    for (int i = 0; i < PROBED; i++) {
        json_t *top =
            cli_ask(fleet.home,
                    WORDS("top", "--service", test_text("service-%d", i), "--limit", "1", "--since",
                          test_text("%" PRId64 "ms", lh_now_unix_ms() - since_unix_ms)));
        assert_int_equal(number_at(top, "stacks_total"), STACKS);
    }
    assert_int_equal(number_at(cli_ask(fleet.home, WORDS("status")), "dropped_snapshots"), 0);
}

/// Half of the others wake, and a new process comes and goes.
static void stir(void)
{
    for (int i = 0; i < OTHERS; i += 2)
        child_write(&others[i], ".");
    struct child brief = real_node_run(&node, "brief", WORDS("true"));
    assert_int_equal(child_wait(&brief), 0);
}

static int64_t agent_private_bytes(void)
{
    struct proc_status status;
    assert_ok(proc_read_status(node.agent.pid, &status));
    return status.private_bytes;
}

static int by_size(const void *a, const void *b)
{
    return LH_COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

struct cost {
    int64_t cpu_ns, resting_bytes, most_bytes;
};

/// At rest is all but the three fullest of the cycle's readings, which a snapshot may have met.
static struct cost measure_cycle(int64_t *tick_boot_ms)
{
    int64_t began_ns = proc_cpu_ns(node.agent.pid), bytes[TICKS_A_CYCLE];
    step_probed(0);
    for (int tick = 0; tick < TICKS_A_CYCLE; tick++) {
        if (tick % TICKS_A_STIR == 0)
            stir();
        await_tick(tick_boot_ms);
        bytes[tick] = agent_private_bytes();
    }
    lh_sort(bytes, TICKS_A_CYCLE, sizeof *bytes, by_size);
    size_t busy_ticks = (size_t)(3 * LH_SECOND_MS / plan.tick_ms);
    return (struct cost){proc_cpu_ns(node.agent.pid) - began_ns,
                         bytes[TICKS_A_CYCLE - 1 - busy_ticks], bytes[TICKS_A_CYCLE - 1]};
}

TEST(the_agent_is_light)
{
    int64_t began_unix_ms = lh_now_unix_ms();
    start_node();
    assert_int_equal(number_at(cli_ask(fleet.home, WORDS("counters", "--now")), "processes_total"),
                     PROBED + OTHERS);
    assert_all_is_reported(began_unix_ms);
    if (plan.has_trigger) {
        json_t *added = cli_ask(fleet.home, WORDS("trigger", "add", "all", "--above", "60%"));
        assert_int_equal(number_at(added, "added.nodes_holding"), 1);
    }
    printf(
        "agent %d: %.0f ms to start and take in %d probed processes of %d stacks and %d others\n",
        node.agent.pid, (double)proc_cpu_ns(node.agent.pid) / 1e6, PROBED, STACKS, OTHERS);
    fflush(stdout);

    struct cost total = {0};
    int64_t tick_boot_ms = lh_now_boot_ms();
    for (int cycle = 1; cycle <= CYCLES; cycle++) {
        began_unix_ms = lh_now_unix_ms();
        struct cost cost = measure_cycle(&tick_boot_ms);
        printf("interval %d: %.1f ms of CPU; %.2f MiB private at rest, and up to %.2f\n", cycle,
               (double)cost.cpu_ns / 1e6, (double)cost.resting_bytes / LH_MIB,
               (double)cost.most_bytes / LH_MIB);
        fflush(stdout);
        total.cpu_ns += cost.cpu_ns;
        total.resting_bytes = LH_MAX(total.resting_bytes, cost.resting_bytes);
    }
    assert_all_is_reported(began_unix_ms);
    double percent = (double)total.cpu_ns / 1e4 / (double)(CYCLES * TICKS_A_CYCLE * plan.tick_ms);
    if (plan.most_percent)
        printf("CPU: %.3f%% of a core (target: under %g%%)\n", percent, plan.most_percent);
    printf("private memory: %.2f MiB (target: under %d MiB)\n",
           (double)total.resting_bytes / LH_MIB, (int)(MOST_PRIVATE_BYTES / LH_MIB));
    assert_int_equal(child_stop(&node.agent, SIGTERM) | child_stop(&fleet.server, SIGTERM), 0);
    assert_true(!plan.most_percent || percent < plan.most_percent);
    assert_true(total.resting_bytes < MOST_PRIVATE_BYTES);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "trigger") == 0) {
        plan.has_trigger = true;
        plan.most_percent = 0.125;
    } else if (argc == 2 && strcmp(argv[1], "quick") == 0) {
        plan.tick_ms /= 10;
        plan.most_percent = 0;
    } else if (argc != 1) {
        fputs("usage: agent_bench [trigger | quick]\n", stderr);
        return 2;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_agent_is_light)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
