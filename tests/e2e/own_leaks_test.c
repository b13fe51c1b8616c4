// An agent and its server at work under the probe, in exact mode, while a second fleet watches
// them.
//
// Each period has every kind of event. A cache stops growing and a leak does not, so a stack leaks
// if it grows in all periods. Each daemon has one planted leak, which must be the only one found.
#include <dirent.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "base/text.h"
#include "tests/support/real_fleet.h"

enum { PERIODS = 12, FEWEST_PERIODS = 3, CYCLES_A_DAY = 1440, MOST_THREADS_OF_A_POOL = 16 };
enum { PAGE_BYTES = 4096, MOST_PAGE_OVERHEAD_BYTES = 512 };

struct daemon {
    const char *name;
    pid_t pid;
    int64_t most_growth_bytes; // from the end of the first period
    const char *first_snapshot, *snapshot;
    json_t *suspects; // by their frames: the stacks that have grown in each period so far
    int open_files, periods_of_more_files;
};

static struct real_fleet fleet, watchers;
static struct real_node node, watcher;
static struct child steady;

static struct {
    FILE *file;
    char steady_line[64]; // how the acknowledgement of the steady process's snapshots begins
    int cycles, reconnects;
} agent_log;

static bool follow_log(void)
{
    clearerr(agent_log.file);
    for (char line[4096]; fgets(line, sizeof line, agent_log.file);) {
        const char *event = strstr(line, "snapshot acknowledged"), *age = strstr(line, " age ");
        if (event && age && !*agent_log.steady_line)
            snprintf(agent_log.steady_line, sizeof agent_log.steady_line, "%.*s",
                     (int)(age - event), event);
        agent_log.cycles += event && lh_text_starts_with(event, agent_log.steady_line);
        agent_log.reconnects += strstr(line, "regained the server") != NULL;
    }
    return true;
}

static void await_cycles(int count)
{
    follow_log();
    int goal = agent_log.cycles + count;
    wait_until(follow_log() && agent_log.cycles >= goal);
}

static struct child start_subject(const char *service, int sample_bytes)
{
    return real_node_run_probed(&node, service, sample_bytes,
                                WORDS(test_built("tests/hoarder_subject")));
}

static void start_fleets(void)
{
    watchers = real_fleet_start(NULL);
    watcher = real_node_join(&watchers, "watcher", "--interval 1h");
    const char *const settings[][2] = {
        {"LD_PRELOAD",
         test_text("%s:%s", test_built("lib/libleakhound.so"), test_built("tests/libmeddling.so"))},
        {"LEAKHOUND_AGENT", watcher.state},
        {"LEAKHOUND_SAMPLE_BYTES", "1"}};
    for (size_t i = 0; i < LH_COUNT(settings); i++)
        setenv(settings[i][0], settings[i][1], true);
    fleet = real_fleet_start(NULL);
    node = real_node_join(&fleet, "east",
                          test_text("--interval %dms --log-level debug", test_rounds(100, 40)));
    for (size_t i = 0; i < LH_COUNT(settings); i++)
        unsetenv(settings[i][0]);
    assert_non_null(agent_log.file = fopen(node.agent.errors, "re"));
    steady = start_subject("shop", 4096);
    await_cycles(1);
    cli_ask(fleet.home, WORDS("trigger", "add", "big", "--above", "50%"));
    // OpenSSL keeps a block for each thread that has used it. Were `status` to reach a new thread
    // in each period, that would be a suspect until it had reached them all.
    for (int i = 0; i < MOST_THREADS_OF_A_POOL; i++)
        cli_ask(fleet.home, WORDS("status"));
}

static void ask_around(void)
{
    static const char *const queries[] = {"snapshot", "leaks", "top",      "diff",   "triage",
                                          "ps",       "nodes", "counters", "status", "findings"};
    for (size_t i = 0; i < LH_COUNT(queries); i++)
        cli_ask(fleet.home, WORDS(queries[i]));
    assert_int_equal(cli_run(fleet.home, WORDS("show", "ffffff")).status, 1);
}

static void play_round(void)
{
    struct child leaves = start_subject("worker", 1), killed = start_subject("worker", 65536);
    struct child unprobed = real_node_run(&node, "plain", WORDS("cat"));
    child_write(&leaves, "afs");
    child_write(&killed, "ht");
    cli_prompt(&steady);
    cli_ask(fleet.home, WORDS("counters", "--now"));
    ask_around();
    await_cycles(1);
    int reconnects = agent_log.reconnects;
    kill(node.agent.pid, SIGUSR2);
    assert_int_equal(child_wait(&leaves) | child_wait(&unprobed), 0);
    child_stop(&killed, SIGKILL);
    wait_until(follow_log() && agent_log.reconnects > reconnects);
    await_cycles(2);
}

static int count_open_files(pid_t pid)
{
    DIR *folder = opendir(test_text("/proc/%d/fd", pid));
    assert_non_null(folder);
    int count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static int64_t number_at(json_t *value, const char *path)
{
    return json_integer_value(cli_at(value, path));
}

static bool has_frame(json_t *stack, const char *field, const char *text)
{
    size_t i;
    json_t *frame;
    json_array_foreach(cli_at(stack, "frames"), i,
                       frame) if (strstr(cli_text(frame, field), text)) return true;
    return false;
}

/// SQLite's cache follows the store's size, up to a limit that a day does not reach.
static bool is_page_cache(json_t *stack)
{
    int64_t count = number_at(stack, "delta_count");
    int64_t block_bytes = count ? number_at(stack, "delta_bytes") / count : 0;
    return has_frame(stack, "module", "libsqlite3") && block_bytes > PAGE_BYTES &&
           block_bytes <= PAGE_BYTES + MOST_PAGE_OVERHEAD_BYTES;
}

static json_t *changes(const char *before, const char *after)
{
    return cli_at(cli_ask(watchers.home, WORDS("diff", before, after, "--limit", "0")), "stacks");
}

static void examine(struct daemon *daemon)
{
    const char *before = daemon->snapshot;
    json_t *taken =
        cli_ask(watchers.home, WORDS("snapshot", "--pid", test_text("%d", daemon->pid)));
    daemon->snapshot = cli_text(taken, "snapshots.0.id");
    int open_files = count_open_files(daemon->pid);
    daemon->periods_of_more_files += before && open_files > daemon->open_files;
    daemon->open_files = open_files;
    if (!before) {
        daemon->first_snapshot = daemon->snapshot;
        return;
    }
    json_t *suspects = json_object(), *stacks = changes(before, daemon->snapshot), *stack;
    size_t i;
    json_array_foreach(stacks, i, stack)
    {
        char *frames = json_dumps(cli_at(stack, "frames"), JSON_COMPACT);
        if (number_at(stack, "delta_bytes") > 0 && !is_page_cache(stack) &&
            (!daemon->suspects || json_object_get(daemon->suspects, frames)))
            json_object_set(suspects, frames, stack);
        free(frames);
    }
    json_decref(daemon->suspects);
    daemon->suspects = suspects;
}

static size_t count_suspects(const struct daemon *daemon, bool planted)
{
    size_t count = 0;
    const char *frames;
    json_t *stack;
    json_object_foreach(daemon->suspects, frames, stack) count +=
        has_frame(stack, "function", "plant_leak") == planted;
    return count;
}

static bool is_clear(const struct daemon *daemon, int periods)
{
    return !count_suspects(daemon, false) && daemon->periods_of_more_files < periods;
}

/// An array that doubles grows too seldom to be a suspect, so the total has a limit too.
static void judge(const struct daemon *daemon, int periods)
{
    int64_t growth_bytes = 0;
    json_t *stacks = changes(daemon->first_snapshot, daemon->snapshot), *stack;
    size_t i;
    json_array_foreach(stacks, i, stack) growth_bytes +=
        is_page_cache(stack) ? 0 : number_at(stack, "delta_bytes");
    print_message("%s: %+" PRId64 " bytes in %d periods, and %d open files\n", daemon->name,
                  growth_bytes, periods, daemon->open_files);
    const char *frames;
    json_object_foreach(daemon->suspects, frames,
                        stack) if (!has_frame(stack, "function", "plant_leak"))
        fprintf(stderr, "leaks %" PRId64 " bytes a period: %s\n", number_at(stack, "delta_bytes"),
                frames);
    assert_true(is_clear(daemon, periods));
    assert_true(count_suspects(daemon, true) > 0);
    assert_true(growth_bytes < daemon->most_growth_bytes);
}

TEST(only_the_planted_leak_is_found_in_the_agent_and_in_the_server)
{
    start_fleets();
    struct daemon daemons[] = {{.name = "agent", node.agent.pid, 512 * LH_KIB},
                               {.name = "server", fleet.server.pid, 4 * LH_MIB}};
    int cycles_a_period = test_rounds(1, CYCLES_A_DAY / PERIODS), periods = -1; // one to warm up
    int fewest_periods = test_rounds(FEWEST_PERIODS, PERIODS);
    while (periods < fewest_periods || (periods < PERIODS && !(is_clear(&daemons[0], periods) &&
                                                               is_clear(&daemons[1], periods)))) {
        for (int goal = agent_log.cycles + cycles_a_period; agent_log.cycles < goal;)
            play_round();
        for (size_t i = 0; i < LH_COUNT(daemons); i++)
            examine(&daemons[i]);
        periods++;
    }
    print_message("%d cycles and %d reconnects\n", agent_log.cycles, agent_log.reconnects);
    for (size_t i = 0; i < LH_COUNT(daemons); i++)
        judge(&daemons[i], periods);
    child_wait(&steady);
    assert_int_equal(child_stop(&node.agent, SIGTERM) | child_stop(&fleet.server, SIGTERM) |
                         child_stop(&watcher.agent, SIGTERM) |
                         child_stop(&watchers.server, SIGTERM),
                     0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_planted_leak_is_found_in_the_agent_and_in_the_server)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
