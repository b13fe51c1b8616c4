// What the agent costs on a node of 20 probed processes and 500 others; see docs/performance.md.
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "agent/collect/proc/procfs.h"
#include "tests/support/real_fleet.h"

enum { PROBED = 20, STACKS = 2000, OTHERS = 500, CYCLES = 3, TICKS_A_CYCLE = 60 };
enum { WARM_UP_TICKS = 40, TICKS_A_STIR = 5, MOST_PRIVATE_BYTES = 4 * LH_MIB };
enum { MEMORY_GAP_US = 2000 };

static struct {
    int64_t tick_ms; // a sixtieth of the interval
    bool has_trigger;
    double most_percent; // 0 if it is not judged
} plan = {.tick_ms = LH_SECOND_MS, .most_percent = 0.1};

static struct real_fleet fleet;
static struct real_node node;
static struct child probed[PROBED], others[OTHERS];

static struct {
    pthread_t thread;
    atomic_bool is_over;
    _Atomic int64_t most_bytes, latest_bytes; // the most is since it was last taken
} memory;

/// A peak between two readings still raises the kernel's high-water mark of resident memory. That
/// mark never falls, so each reading that finds it risen takes off what is not private then.
static void *follow_memory(LH_UNUSED void *nothing)
{
    struct proc_status status;
    for (int64_t mark_bytes = 0; !memory.is_over && proc_try_status(node.agent.pid, &status);) {
        int64_t bytes = status.private_bytes;
        if (status.peak_bytes > mark_bytes)
            bytes += status.peak_bytes - status.resident_bytes;
        mark_bytes = status.peak_bytes;
        memory.latest_bytes = status.private_bytes;
        if (bytes > memory.most_bytes)
            memory.most_bytes = bytes;
        usleep(MEMORY_GAP_US);
    }
    return NULL;
}

static double mib_of(int64_t bytes)
{
    return (double)bytes / LH_MIB;
}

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
    real_node_launch(&node);
    assert_int_equal(pthread_create(&memory.thread, NULL, follow_memory, NULL), 0);
    wait_until(*child_output(&node.agent));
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

/// Gives the agent's CPU time.
static int64_t run_cycle(int64_t *tick_boot_ms)
{
    int64_t began_ns = proc_cpu_ns(node.agent.pid);
    step_probed(0);
    for (int tick = 0; tick < TICKS_A_CYCLE; tick++) {
        if (tick % TICKS_A_STIR == 0)
            stir();
        await_tick(tick_boot_ms);
    }
    return proc_cpu_ns(node.agent.pid) - began_ns;
}

/// Gives the peak of private memory since the last call.
static int64_t print_cost(const char *what, int64_t cpu_ns)
{
    int64_t most_bytes = atomic_exchange(&memory.most_bytes, 0);
    printf("%s: %.1f ms of CPU; up to %.2f MiB private, and then %.2f\n", what,
           (double)cpu_ns / 1e6, mib_of(most_bytes), mib_of(memory.latest_bytes));
    fflush(stdout);
    assert_true(most_bytes > 0);
    return most_bytes;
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
        assert_int_equal(number_at(added, "status.nodes_holding"), 1);
    }
    printf("agent %d: %d probed processes of %d stacks and %d others\n", node.agent.pid, PROBED,
           STACKS, OTHERS);
    int64_t most_bytes = print_cost("taking them in", proc_cpu_ns(node.agent.pid)), cpu_ns = 0;
    int64_t tick_boot_ms = lh_now_boot_ms();
    for (int cycle = 1; cycle <= CYCLES; cycle++) {
        began_unix_ms = lh_now_unix_ms();
        int64_t cycle_ns = run_cycle(&tick_boot_ms);
        int64_t cycle_bytes = print_cost(test_text("interval %d", cycle), cycle_ns);
        cpu_ns += cycle_ns;
        most_bytes = LH_MAX(most_bytes, cycle_bytes);
    }
    assert_all_is_reported(began_unix_ms);
    memory.is_over = true;
    assert_int_equal(pthread_join(memory.thread, NULL), 0);
    double percent = (double)cpu_ns / 1e4 / (double)(CYCLES * TICKS_A_CYCLE * plan.tick_ms);
    if (plan.most_percent)
        printf("CPU: %.3f%% of a core (target: under %g%%)\n", percent, plan.most_percent);
    printf("private memory at its peak: %.2f MiB (target: under %g MiB)\n", mib_of(most_bytes),
           mib_of(MOST_PRIVATE_BYTES));
    assert_int_equal(child_stop(&node.agent, SIGTERM) | child_stop(&fleet.server, SIGTERM), 0);
    assert_true(!plan.most_percent || percent < plan.most_percent);
    assert_true(most_bytes < MOST_PRIVATE_BYTES);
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
