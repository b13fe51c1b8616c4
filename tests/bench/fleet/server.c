// One server and a whole fleet: first contact, a steady interval, queries, and a reconnect of all.
#include <signal.h>
#include <unistd.h>

#include "base/units.h"
#include "tests/bench/fleet/audit.h"
#include "tests/bench/fleet/baseline.h"
#include "tests/bench/fleet/filing.h"
#include "tests/bench/fleet/parts.h"

enum { MOST_CPU_RATIO = 5, MOST_SETTLING_SECONDS = 120, OUTAGE_SECONDS = 10, SMALLER_BY = 10 };
enum { STEADY_AFTER_INTERVALS = 3 };
enum { ROUNDS = 9 }; // each times about a second, in which a machine's speed may be unusual

#define MOST_PEAK_BYTES ((int64_t)LH_GIB)
#define MOST_GROWTH_FOR_EACH 1.25 // from the small fleet to the large

struct figures {
    double agents;
    double contact_cpu_seconds, steady_cpu_seconds;
    int64_t steady_since_unix_ms, steady_peak_bytes, steady_filed_samples;
};

static double seconds_since(int64_t boot_ms)
{
    return (double)(lh_now_boot_ms() - boot_ms) / LH_SECOND_MS;
}

static struct fleet_load *make_contact(int64_t agents, struct figures *figures)
{
    printf("%s agents, a snapshot every %s\n", lh_format_count(agents).text,
           lh_format_duration(fleet_sizes.interval_ms).text);
    struct fleet_load *load =
        load_start(test_folder(), load_usual_plan(agents, fleet_sizes.interval_ms));
    int64_t began_ms = lh_now_boot_ms();
    load_await_settled(load);
    // Reports that fell due meanwhile belong to this stage too.
    load_await_backlog(load, 2 + agents * LH_SECOND_MS / fleet_sizes.interval_ms);
    *figures = (struct figures){.agents = (double)agents,
                                .contact_cpu_seconds = load_ingest_cpu_seconds(load)};
    printf("  first contact   %.0f s, %.1f ms of CPU an agent, peak %s\n", seconds_since(began_ms),
           1e3 * figures->contact_cpu_seconds / figures->agents,
           lh_format_size(load_server_peak_bytes(load)).text);
    return load;
}

static void hold_steady(struct fleet_load *load, struct figures *figures)
{
    load_await_retention(load);
    // The baseline's cost rises with the store's age, which must not follow the machine's speed.
    int64_t ripe_unix_ms =
        load->stage.cast.nodes[0].first_unix_ms + STEADY_AFTER_INTERVALS * fleet_sizes.interval_ms;
    int64_t unripe_ms = ripe_unix_ms - lh_now_unix_ms();
    uv_sleep((unsigned)LH_MAX(unripe_ms, 0));
    int64_t welcomes = load->stage.welcomes;
    figures->steady_since_unix_ms = lh_now_unix_ms();
    double cpu_before = load_ingest_cpu_seconds(load);
    double all_before = load_server_cpu_seconds(load);
    int64_t written_before = load_server_written_bytes(load);
    int64_t fetched_before = load_server_fetched_bytes(load);
    int64_t end_ms = lh_now_boot_ms() + fleet_sizes.interval_ms, filed_before = filing_count(load);
    int64_t left_ms = end_ms - lh_now_boot_ms();
    assert_true(left_ms > 0);
    uv_sleep((unsigned)left_ms);
    figures->steady_cpu_seconds = load_ingest_cpu_seconds(load) - cpu_before;
    double jobs_seconds = load_server_cpu_seconds(load) - all_before - figures->steady_cpu_seconds;
    figures->steady_peak_bytes = load_server_peak_bytes(load);
    figures->steady_filed_samples = filing_count(load) - filed_before;
    // It has kept up, and has lost nobody.
    assert_true(load->stage.unacknowledged <=
                2 + (int64_t)figures->agents * 2 * LH_SECOND_MS / fleet_sizes.interval_ms);
    assert_int_equal(load->stage.welcomes, welcomes);
    printf("  steady          ingest %.1f%% of a core, jobs %.1f%%, peak %s\n"
           "  a report takes  %.0f us, and %s of writes\n",
           1e5 * figures->steady_cpu_seconds / (double)fleet_sizes.interval_ms,
           1e5 * jobs_seconds / (double)fleet_sizes.interval_ms,
           lh_format_size(figures->steady_peak_bytes).text,
           1e6 * figures->steady_cpu_seconds / figures->agents,
           lh_format_size((load_server_written_bytes(load) - written_before) /
                          (int64_t)figures->agents)
               .text);
    printf("  from the disk   %s in all\n",
           lh_format_size(load_server_fetched_bytes(load) - fetched_before).text);
}

static json_t *time_query(const struct fleet_load *load, const char *const *words)
{
    int64_t began_ms = lh_now_boot_ms();
    json_t *reply = cli_ask(load->home, words);
    printf("  %-15s %.2f s\n", words[0], seconds_since(began_ms));
    return reply;
}

static void ask_around(const struct fleet_load *load, int64_t agents)
{
    json_t *status = time_query(load, WORDS("status"));
    assert_int_equal(json_integer_value(cli_at(status, "nodes_connected")), agents);
    assert_int_equal(json_array_size(cli_at(time_query(load, WORDS("nodes")), "nodes")), agents);
    assert_true(json_array_size(cli_at(time_query(load, WORDS("ps")), "processes")) >=
                (size_t)agents);
    assert_true(json_array_size(cli_at(time_query(load, WORDS("triage")), "processes")) > 0);
    json_t *taken = time_query(load, WORDS("snapshot", "--node", "sim0-0"));
    assert_int_equal(json_array_size(cli_at(taken, "snapshots")), 1);
}

static int64_t nodes_with_trigger(const struct fleet_load *load)
{
    return json_integer_value(
        cli_at(cli_ask(load->home, WORDS("trigger", "list")), "triggers.0.nodes_holding"));
}

/// The jobs that reach every node. The trigger stays, so the reconnect has to look after it.
static void run_jobs(const struct fleet_load *load, int64_t agents)
{
    int64_t began_ms = lh_now_boot_ms();
    cli_ask(load->home, WORDS("trigger", "add", "near-limit", "--above", "90%"));
    wait_until(nodes_with_trigger(load) == agents);
    printf("  a new trigger   %.1f s until every node has it\n", seconds_since(began_ms));

    began_ms = lh_now_boot_ms();
    json_t *report = cli_ask(load->home, WORDS("schedule", "run", "daily"));
    printf("  daily report    %.1f s\n", seconds_since(began_ms));
    assert_string_equal(cli_text(report, "state"), "done");
    int64_t processes = 0;
    for (size_t i = 0; i < json_array_size(cli_at(report, "services")); i++)
        processes += json_integer_value(cli_at(report, test_text("services.%zu.processes", i)));
    assert_int_equal(processes, agents);
}

static double reconnect(struct fleet_load *load, const struct figures *figures)
{
    load_stop_server(load, SIGKILL);
    sleep(OUTAGE_SECONDS);
    int64_t began_ms = lh_now_boot_ms();
    load_start_server(load);
    load_await_settled(load);
    double seconds = seconds_since(began_ms);
    printf("  reconnect       %.0f s (target: %d), %.1f ms of all CPU an agent\n", seconds,
           MOST_SETTLING_SECONDS, 1e3 * load_server_cpu_seconds(load) / figures->agents);
    return seconds;
}

static void finish(struct fleet_load *load)
{
    load_stop(load);
    printf("  stored          %s snapshots, as they were sent\n",
           lh_format_count(audit_store(load)).text);
}

static void remove_store(const struct fleet_load *load)
{
    assert_int_equal(remove(load_store_path(load->state)), 0);
}

/// The short measurements, each in order of its time.
struct rounds {
    double filing_seconds[ROUNDS]; // for a sample
    double bare_seconds[ROUNDS];   // for the steady interval's reports
    double samples_a_report;
    struct baseline bare;
};

static struct rounds take_rounds(struct fleet_load *load, const struct figures *figures)
{
    struct rounds rounds = {0};
    for (size_t i = 0; i < ROUNDS; i++) {
        struct filing filing = filing_measure(load, i, ROUNDS);
        rounds.filing_seconds[i] = filing.cpu_seconds / (double)filing.samples;
        rounds.samples_a_report += (double)filing.samples / (double)filing.reports / ROUNDS;
        rounds.bare = baseline_measure(&load->stage.cast, figures->steady_since_unix_ms, true);
        assert_int_equal(rounds.bare.reports, load->stage.cast.plan.nodes);
        rounds.bare_seconds[i] = rounds.bare.cpu_seconds;
    }
    lh_sort_doubles(rounds.filing_seconds, ROUNDS);
    lh_sort_doubles(rounds.bare_seconds, ROUNDS);
    return rounds;
}

/// The steady interval of a young fleet files fewer samples than come. The rest are charged to it.
static double add_filing(const struct figures *figures, const struct rounds *rounds)
{
    const double *seconds = rounds->filing_seconds;
    double come = rounds->samples_a_report;
    double filed = (double)figures->steady_filed_samples / figures->agents;
    double owed_seconds = seconds[ROUNDS / 2] * LH_MAX(come - filed, 0);
    double cpu_seconds = figures->steady_cpu_seconds + owed_seconds * figures->agents;
    printf("  filing          %.0f us (%.0f to %.0f) for a report's %.1f samples; the steady "
           "interval did %.1f\n"
           "  with the rest   %.0f us a report\n",
           1e6 * seconds[ROUNDS / 2] * come, 1e6 * seconds[0] * come,
           1e6 * seconds[ROUNDS - 1] * come, come, filed, 1e6 * cpu_seconds / figures->agents);
    return cpu_seconds;
}

static double compare_with_sqlite(struct fleet_load *load, const struct figures *figures)
{
    struct rounds rounds = take_rounds(load, figures);
    const double *seconds = rounds.bare_seconds;
    double cpu_seconds = add_filing(figures, &rounds);
    double median = seconds[ROUNDS / 2], us_a_report = 1e6 / figures->agents;
    struct baseline heap =
        baseline_measure(&load->stage.cast, figures->steady_since_unix_ms, false);
    double ratio = cpu_seconds / median;
    printf("  a report holds  %.1f blobs, %.0f B\n", (double)rounds.bare.blobs / figures->agents,
           (double)rounds.bare.bytes / figures->agents);
    printf("  bare SQLite     %.0f us a report (%.0f to %.0f); ingest takes %.1fx (target: %d)\n",
           us_a_report * median, us_a_report * seconds[0], us_a_report * seconds[ROUNDS - 1], ratio,
           MOST_CPU_RATIO);
    printf("  with no index   %.0f us a report; ingest takes %.1fx\n",
           us_a_report * heap.cpu_seconds, cpu_seconds / heap.cpu_seconds);
    return ratio;
}

static bool is_linear(const struct figures *small, const struct figures *large)
{
    double scale = large->agents / small->agents;
    double contact = large->contact_cpu_seconds / small->contact_cpu_seconds / scale;
    double steady = large->steady_cpu_seconds / small->steady_cpu_seconds / scale;
    double memory = (double)large->steady_peak_bytes / (double)small->steady_peak_bytes / scale;
    printf("An agent's cost in the large fleet, against the small (target: %.2fx)\n"
           "  first contact %.2fx, steady CPU %.2fx, peak memory %.2fx\n",
           MOST_GROWTH_FOR_EACH, contact, steady, memory);
    return LH_MAX(contact, LH_MAX(steady, memory)) <= MOST_GROWTH_FOR_EACH;
}

void server_part(LH_UNUSED void **state)
{
    struct figures small, large;
    struct fleet_load *load = make_contact(fleet_sizes.agents / SMALLER_BY, &small);
    hold_steady(load, &small);
    finish(load);
    remove_store(load);
    load_destroy(load);

    load = make_contact(fleet_sizes.agents, &large);
    hold_steady(load, &large);
    ask_around(load, fleet_sizes.agents);
    run_jobs(load, fleet_sizes.agents);
    int64_t peak_bytes = load_server_peak_bytes(load);
    double settling_seconds = reconnect(load, &large);
    peak_bytes = LH_MAX(peak_bytes, load_server_peak_bytes(load));
    printf("  peak memory     %s (target: %s)\n", lh_format_size(peak_bytes).text,
           lh_format_size(MOST_PEAK_BYTES).text);
    finish(load);
    double cpu_ratio = compare_with_sqlite(load, &large);
    remove_store(load);
    load_destroy(load);

    int missed = count_miss("linear cost", is_linear(&small, &large));
    missed += count_miss("memory", peak_bytes < MOST_PEAK_BYTES);
    missed += count_miss("reconnect", settling_seconds <= MOST_SETTLING_SECONDS);
    missed += count_miss("ingest's CPU", cpu_ratio <= MOST_CPU_RATIO);
    assert_int_equal(missed, 0);
}
