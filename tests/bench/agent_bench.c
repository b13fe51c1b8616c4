// What the agent costs on a node of idle processes, at the default interval.
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "tests/support/cli.h"

enum { PROCESSES = 500, MEASURED_S = 240 };

static const double most_percent = 0.1, most_percent_with_trigger = 0.125;

static double cpu_s(pid_t pid)
{
    clockid_t clock;
    struct timespec used;
    assert_int_equal(clock_getcpuclockid(pid, &clock), 0);
    assert_int_equal(clock_gettime(clock, &used), 0);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

/// The first minutes are the dearest, since the rests between a process's samples are still short.
static double measure_percent(bool has_trigger)
{
    char *home = test_folder();
    struct child up = cli_start(home, WORDS("up"));
    wait_until(strstr(child_output(&up), " ready "));
    const char *const *environment = WORDS(test_text("LEAKHOUND_HOME=%s", home));
    static struct child idle[PROCESSES];
    for (int i = 0; i < PROCESSES; i++)
        idle[i] = child_start(WORDS("cat"), (struct child_options){.environment = environment});
    json_t *counters = cli_ask(home, WORDS("counters", "--now"));
    assert_int_equal(json_integer_value(cli_at(counters, "processes_total")), PROCESSES);
    if (has_trigger) {
        json_t *added = cli_ask(home, WORDS("trigger", "add", "all", "--above", "60%"));
        assert_int_equal(json_integer_value(cli_at(added, "added.nodes_holding")), 1);
    }
    pid_t agent = cli_child_named(up.pid, "leakhound-agent");
    double began_s = cpu_s(agent);
    for (int minute = 1; minute <= MEASURED_S / 60; minute++) {
        double before_s = cpu_s(agent);
        sleep(60);
        printf("minute %d: %.0f ms\n", minute, 1000 * (cpu_s(agent) - before_s));
        fflush(stdout);
    }
    double percent = 100 * (cpu_s(agent) - began_s) / MEASURED_S;
    printf("%d idle processes and %s trigger: %.0f ms to start and take them in, then %.3f%% of a "
           "core over %d s (target: %g%%)\n",
           PROCESSES, has_trigger ? "one" : "no", 1000 * began_s, percent, MEASURED_S,
           has_trigger ? most_percent_with_trigger : most_percent);
    for (int i = 0; i < PROCESSES; i++)
        child_wait(&idle[i]);
    assert_int_equal(child_stop(&up, SIGTERM), 0);
    return percent;
}

TEST(the_agent_stays_under_a_thousandth_of_a_core)
{
    assert_true(measure_percent(false) < most_percent);
}

TEST(a_trigger_on_every_process_adds_little)
{
    assert_true(measure_percent(true) < most_percent_with_trigger);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest idle[] = {
        cmocka_unit_test(the_agent_stays_under_a_thousandth_of_a_core)};
    const struct CMUnitTest trigger[] = {cmocka_unit_test(a_trigger_on_every_process_adds_little)};
    if (argc == 1)
        return cmocka_run_group_tests(idle, NULL, NULL);
    if (argc == 2 && strcmp(argv[1], "trigger") == 0)
        return cmocka_run_group_tests(trigger, NULL, NULL);
    fputs("usage: agent_bench [trigger]\n", stderr);
    return 2;
}
