// Queries on a large service while the whole fleet reports: with some history, and ten times that.
#include "base/units.h"
#include "tests/bench/fleet/fill.h"
#include "tests/bench/fleet/load.h"
#include "tests/bench/fleet/parts.h"

enum { HEAPS = 16, HEALTHY_HEAPS = 4, LONGER_BY = 10, ROUNDS = 9, AT_ONCE = 6 };

#define MOST_SECONDS 1.25
#define MOST_SLOWDOWN 1.5
#define MOST_PEAK_BYTES ((int64_t)LH_GIB)
#define UPTIME_MS (3 * LH_DAY_MS)
#define LEAK_BYTES_PER_HOUR ((int64_t)(2 * LH_MIB))

static const char *const services[] = {"short", "long"};

static double seconds_since(int64_t boot_ms)
{
    return (double)(lh_now_boot_ms() - boot_ms) / LH_SECOND_MS;
}

/// The processes of both services are equally old, so that only the history differs.
static void fill(const char *state)
{
    struct store *store = NULL;
    assert_ok(store_open(load_store_path(state), &store));
    int64_t snapshots = fleet_sizes.snapshots;
    for (size_t i = 0; i < LH_COUNT(services); i++, snapshots *= LONGER_BY) {
        int64_t began_ms = lh_now_boot_ms();
        assert_ok(fill_store(
            store,
            (struct fill_plan){.service = services[i],
                               .processes = (size_t)fleet_sizes.service_processes,
                               .snapshots = snapshots,
                               .first_age_ms = LH_MAX(UPTIME_MS - snapshots * LH_MINUTE_MS, 0),
                               .distinct_heaps = HEAPS,
                               .healthy_heaps = HEALTHY_HEAPS,
                               .leak_bytes_per_hour = LEAK_BYTES_PER_HOUR}));
        printf("  %-6s %s processes with %s snapshots each, stored in %.0f s\n", services[i],
               lh_format_count(fleet_sizes.service_processes).text, lh_format_count(snapshots).text,
               seconds_since(began_ms));
    }
    store_close(store);
}

static int64_t number_at(json_t *value, const char *path)
{
    return json_integer_value(cli_at(value, path));
}

static void assert_finds_the_leak(json_t *reply)
{
    int64_t processes = fleet_sizes.service_processes, leaking = 0;
    for (int64_t i = 0; i < processes; i++)
        leaking += i % HEAPS >= HEALTHY_HEAPS;
    assert_int_equal(number_at(reply, "processes"), processes);
    json_t *finding = cli_at(reply, "findings.0");
    assert_string_equal(cli_text(finding, "verdict"), "leak");
    assert_string_equal(
        cli_text(finding, test_text("frames.%d.function", (int)number_at(finding, "blame"))),
        PROGRAM_LEAKING_FUNCTION);
    assert_int_equal(number_at(finding, "nodes_growing"), leaking);
    assert_int_equal(number_at(finding, "nodes_clear"), processes - leaking);
    assert_in_range(number_at(finding, "fleet_bytes_per_hour"),
                    leaking * LEAK_BYTES_PER_HOUR * 4 / 5, leaking * LEAK_BYTES_PER_HOUR * 6 / 5);
}

/// The services alternate, so that both meet the same load. Gives the id of the last one's leak.
static const char *time_leaks(const struct fleet_load *load, double *medians)
{
    double seconds[LH_COUNT(services)][ROUNDS];
    json_t *reply = NULL;
    int queries = 0;
    double cpu_before = load_server_cpu_seconds(load);
    for (size_t round = 0; round < ROUNDS; round++)
        for (size_t i = 0; i < LH_COUNT(services); i++) {
            int64_t began_ms = lh_now_boot_ms();
            reply = cli_ask(load->home, WORDS("leaks", "--service", services[i]));
            seconds[i][round] = seconds_since(began_ms);
            queries++;
            assert_finds_the_leak(reply);
        }
    for (size_t i = 0; i < LH_COUNT(services); i++) {
        lh_sort_doubles(seconds[i], ROUNDS);
        medians[i] = seconds[i][ROUNDS / 2];
        printf("  leaks, %-10s %.2f s (%.2f to %.2f; target: %.2f)\n", services[i], medians[i],
               seconds[i][0], seconds[i][ROUNDS - 1], MOST_SECONDS);
    }
    printf("  long over short   %.2fx (target: %.1f)\n", medians[1] / medians[0], MOST_SLOWDOWN);
    printf("  the server's CPU  %.2f s a query, with all else that it did\n",
           (load_server_cpu_seconds(load) - cpu_before) / queries);
    return cli_text(reply, "findings.0.id");
}

static json_t *time_query(const struct fleet_load *load, const char *label,
                          const char *const *words)
{
    int64_t began_ms = lh_now_boot_ms();
    json_t *reply = cli_ask(load->home, words);
    printf("  %-17s %.2f s\n", label, seconds_since(began_ms));
    return reply;
}

static void time_other_queries(const struct fleet_load *load, const char *id)
{
    json_t *shown = time_query(load, "show", WORDS("show", id));
    assert_string_equal(cli_text(shown, "finding.id"), id);
    const char *const sums[] = {"top", "diff"};
    for (size_t i = 0; i < LH_COUNT(sums); i++) {
        json_t *reply = time_query(load, sums[i], WORDS(sums[i], "--service", "long"));
        assert_int_equal(number_at(reply, "processes"), fleet_sizes.service_processes);
    }
    json_t *triage = time_query(load, "triage", WORDS("triage", "--service", "long"));
    assert_true(json_array_size(cli_at(triage, "processes")) > 0);
    json_t *counters = time_query(load, "counters", WORDS("counters", "--service", "long"));
    assert_int_equal(number_at(counters, "processes_total"), fleet_sizes.service_processes);
}

/// One query of the whole fleet and several of a service, all at once.
static void crowd(const struct fleet_load *load)
{
    int64_t began_ms = lh_now_boot_ms();
    struct child of_all = cli_start(load->home, WORDS("leaks", "--json")), of_one[AT_ONCE];
    for (size_t i = 0; i < AT_ONCE; i++)
        of_one[i] = cli_start(load->home, WORDS("leaks", "--json", "--service", "long"));
    for (size_t i = 0; i < AT_ONCE; i++) {
        assert_int_equal(child_wait(&of_one[i]), 0);
        assert_finds_the_leak(cli_parse(child_output(&of_one[i])));
    }
    assert_int_equal(child_wait(&of_all), 0);
    int64_t processes = number_at(cli_parse(child_output(&of_all)), "processes");
    assert_int_equal(processes, fleet_sizes.agents + 2 * fleet_sizes.service_processes);
    printf("  all %s processes, and a service %d times, at once: %.1f s\n",
           lh_format_count(processes).text, AT_ONCE, seconds_since(began_ms));
}

void leaks_part(LH_UNUSED void **state)
{
    const char *folder = test_folder();
    printf("Queries while %s agents report\n", lh_format_count(fleet_sizes.agents).text);
    fill(folder);
    struct fleet_load *load =
        load_start(folder, load_usual_plan(fleet_sizes.agents, fleet_sizes.interval_ms));
    load_await_settled(load);
    load_await_backlog(load, 2 + fleet_sizes.agents * LH_SECOND_MS / fleet_sizes.interval_ms);
    double medians[LH_COUNT(services)];
    time_other_queries(load, time_leaks(load, medians));
    crowd(load);
    int64_t peak_bytes = load_server_peak_bytes(load);
    printf("  peak memory       %s (target: %s)\n", lh_format_size(peak_bytes).text,
           lh_format_size(MOST_PEAK_BYTES).text);
    load_stop(load);
    load_destroy(load);
    assert_int_equal(remove(load_store_path(folder)), 0);

    int missed = count_miss("time of leaks", LH_MAX(medians[0], medians[1]) <= MOST_SECONDS);
    missed += count_miss("longer history", medians[1] <= MOST_SLOWDOWN * medians[0]);
    missed += count_miss("memory", peak_bytes < MOST_PEAK_BYTES);
    assert_int_equal(missed, 0);
}
