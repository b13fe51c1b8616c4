#include <math.h>

#include "proto/size_class.h"
#include "server/analysis/triage/triage.h"
#include "tests/server/analysis/fixtures.h"
#include "tests/server/analysis/simulator.h"

#define CAUSE(name) LH__BYTES_BY_CAUSE__CAUSE__##name
#define MIB 1048576.0

enum { SAMPLES = 61, STEP_S = 60 }; // an hour

static void add_points(struct lh_fleet *fleet, struct lh_counters *counters,
                       enum lh_counter counter, const char *detail, double start, double gain)
{
    for (int64_t i = 0; i < SAMPLES; i++) {
        struct lh_point point = {EPOCH_UNIX_MS + 1000 * i * STEP_S,
                                 start + gain * (double)i / (SAMPLES - 1)};
        assert_ok(lh_counters_add(&fleet->arena, counters, counter, detail, point));
    }
}

static struct lh_history *last_process(struct lh_fleet *fleet)
{
    return &fleet->processes.items[fleet->processes.count - 1];
}

static void add_line(struct lh_fleet *fleet, enum lh_counter counter, double start, double gain)
{
    add_points(fleet, &last_process(fleet)->counters, counter, NULL, start, gain);
}

static struct lh_counters *add_node(struct lh_fleet *fleet, double used_gain)
{
    assert_true(LH_PUSH(&fleet->arena, &fleet->nodes, (struct lh_node_history){.name = "n"}));
    struct lh_counters *node = &fleet->nodes.items[0].counters;
    add_points(fleet, node, LH_COUNTER_NODE_TOTAL, NULL, 16384 * MIB, 0);
    add_points(fleet, node, LH_COUNTER_NODE_AVAILABLE, NULL, 8192 * MIB + used_gain, -used_gain);
    return node;
}

/// MiB gained in the hour, by where they really went.
struct growth {
    double heap, large_blocks, mapped, mapped_files, stacks, pinned, on_top, raw;
    bool unprobed, other_malloc;
};

static void add_growing(struct lh_fleet *fleet, struct growth growth)
{
    fixture_process(fleet, "n", 100 + (int64_t)fleet->processes.count)->end_is_reported = true;
    double allocator = growth.heap + growth.pinned + growth.on_top;
    double brk = growth.other_malloc ? 0 : allocator;
    double anonymous = allocator - brk + growth.large_blocks + growth.mapped + growth.raw;
    add_line(fleet, LH_COUNTER_PRIVATE, 100 * MIB,
             (brk + anonymous + growth.mapped_files + growth.stacks) * MIB);
    add_line(fleet, LH_COUNTER_IN_BRK, 50 * MIB, brk * MIB);
    add_line(fleet, LH_COUNTER_IN_ANONYMOUS, 50 * MIB, anonymous * MIB);
    add_line(fleet, LH_COUNTER_IN_FILES, 0, growth.mapped_files * MIB);
    add_line(fleet, LH_COUNTER_IN_STACKS, 0, growth.stacks * MIB);
    if (growth.other_malloc)
        add_line(fleet, LH_COUNTER_OTHER_MALLOC, 1, 0);
    else
        add_line(fleet, LH_COUNTER_MALLOC_TOP, MIB, growth.on_top * MIB);
    for (int i = 0; !growth.unprobed && i < SAMPLES; i += 2) {
        double share = MIB * i / (SAMPLES - 1);
        const struct lh_row rows[] = {
            {.size_class = LH_SIZE_SMALL, .live_bytes = (int64_t)(40 * MIB + share * growth.heap)},
            {.size_class = LH_SIZE_LARGE, .live_bytes = (int64_t)(share * growth.large_blocks)},
            {.kind = LH__KIND__MMAP,
             .live_bytes = (int64_t)(share * (growth.mapped + growth.mapped_files))}};
        fixture_snapshot(fleet, last_process(fleet), i * STEP_S, rows, LH_COUNT(rows))
            ->sample_bytes = 4096;
    }
}

static Lh__TriageReply *triage_with(const struct lh_fleet *fleet, Lh__TriageQuery query)
{
    Lh__Selection all = LH__SELECTION__INIT;
    Lh__TriageReply *reply;
    query.select = &all;
    assert_ok(triage_judge(test_arena(), fleet, &query, NULL, 0, &reply));
    return reply;
}

static Lh__TriageReply *triage(const struct lh_fleet *fleet)
{
    return triage_with(fleet, (Lh__TriageQuery)LH__TRIAGE_QUERY__INIT);
}

static Lh__ProcessTriage *triage_one(struct growth growth)
{
    AUTO_FLEET(fleet);
    add_growing(&fleet, growth);
    return triage(&fleet)->processes[0];
}

static void assert_mib(int64_t bytes, double mib)
{
    assert_float_equal((double)bytes / MIB, mib, 1 + mib / 50);
}

static void assert_parts_add_up(const Lh__ProcessTriage *told)
{
    const Lh__BytesByCause *by = told->bytes_by_cause;
    const int64_t parts[] = {by->heap,      by->mmap,    by->threads,    by->fragmentation,
                             by->retention, by->managed, by->unexplained};
    int64_t sum = 0;
    for (size_t i = 0; i < LH_COUNT(parts); i++) {
        assert_true(parts[i] >= 0);
        sum += parts[i];
    }
    assert_int_equal(sum, told->growth_bytes);
}

TEST(any_mixture_is_split_into_its_parts_which_add_up)
{
    for (uint64_t seed = 0; seed < (uint64_t)test_rounds(200, 5000); seed++) {
        uint64_t dice = seed;
        double mib[7];
        for (size_t i = 0; i < LH_COUNT(mib); i++)
            mib[i] = i == seed % 7 || simulator_uniform(&dice) < 0.4
                         ? 20 + 500 * simulator_uniform(&dice)
                         : 0;
        Lh__ProcessTriage *told =
            triage_one((struct growth){mib[0], mib[1], mib[2], mib[3], mib[4], mib[5], mib[6]});
        const Lh__BytesByCause *by = told->bytes_by_cause;
        assert_mib(by->heap, mib[0] + mib[1]);
        assert_mib(by->mmap, mib[2] + mib[3]);
        assert_mib(by->threads, mib[4]);
        assert_mib(by->fragmentation, mib[5]);
        assert_mib(by->retention, mib[6]);
        assert_parts_add_up(told);
    }
}

TEST(the_largest_part_is_the_cause_and_chooses_the_next_command)
{
    const struct {
        struct growth growth;
        Lh__BytesByCause__Cause cause;
        const char *next, *caveat;
    } cases[] = {
        {{.heap = 90, .pinned = 30}, CAUSE(HEAP), "leakhound leaks --service shop"},
        {{.heap = 30, .pinned = 90}, CAUSE(FRAGMENTATION), "leakhound diff --node n --pid 100"},
        {{.on_top = 90}, CAUSE(RETENTION), "counters"},
        {{.mapped = 90}, CAUSE(MMAP), "leaks"},
        {{.stacks = 90}, CAUSE(THREADS), "leaks"},
        {{.raw = 90}, CAUSE(UNEXPLAINED), "counters"},
        {{.heap = 90, .other_malloc = true}, CAUSE(HEAP), "leaks"},
        {{.pinned = 90, .other_malloc = true}, CAUSE(FRAGMENTATION), "top", "does not show"},
        {{.pinned = 90, .unprobed = true}, CAUSE(HEAP), "attach --node n --pid 100", "no probe"},
        {{.heap = 90, .unprobed = true, .other_malloc = true}, CAUSE(HEAP), "attach", "no probe"},
        {{.on_top = 90, .unprobed = true}, CAUSE(RETENTION), "counters"},
        {{.mapped = 90, .unprobed = true}, CAUSE(UNEXPLAINED), "attach"},
    };
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        Lh__ProcessTriage *told = triage_one(cases[i].growth);
        assert_int_equal(told->cause, cases[i].cause);
        assert_contains(told->next, cases[i].next);
        assert_int_equal(told->n_caveats, cases[i].caveat != NULL);
        if (cases[i].caveat)
            assert_contains(told->caveats[0], cases[i].caveat);
    }
}

TEST(a_live_heap_that_grows_alone_counts_unless_the_probe_came_late)
{
    for (int attached = 0; attached < 2; attached++) {
        AUTO_FLEET(fleet);
        add_growing(&fleet, (struct growth){.heap = 40, .pinned = -40});
        for (size_t i = 0; i < last_process(&fleet)->snapshots.count; i++)
            last_process(&fleet)->snapshots.items[i].attached = attached;
        Lh__ProcessTriage *told = triage(&fleet)->processes[0];
        assert_int_equal(told->cause, attached ? CAUSE(NONE) : CAUSE(HEAP));
        assert_mib(told->bytes_by_cause->heap, attached ? 0 : 40);
    }
}

TEST(the_first_limit_is_forecast_and_decides_between_causes)
{
    for (int limit = 1024; limit <= 1 << 20; limit <<= 10) {
        AUTO_FLEET(fleet);
        add_growing(&fleet, (struct growth){.heap = 100});
        add_node(&fleet, 100 * MIB);
        add_line(&fleet, LH_COUNTER_CGROUP_USED, 100 * MIB, 100 * MIB);
        add_line(&fleet, LH_COUNTER_CGROUP_LIMIT, 700 * MIB, 0);
        add_line(&fleet, LH_COUNTER_OPEN_FILES, 24, 500);
        add_line(&fleet, LH_COUNTER_OPEN_FILES_LIMIT, limit, 0);
        struct lh_counters *counters = &last_process(&fleet)->counters;
        add_points(&fleet, counters, LH_COUNTER_OPEN_PILE, "TCP sockets", 20, 0);
        add_points(&fleet, counters, LH_COUNTER_OPEN_PILE, "files in /tmp", 0, 500);
        Lh__ProcessTriage *told = triage(&fleet)->processes[0];
        bool is_tight = limit == 1024;
        assert_int_equal(told->cause, is_tight ? CAUSE(FILES) : CAUSE(HEAP));
        assert_string_equal(told->first_limit->set_by, is_tight ? "ulimit -n" : "its cgroup");
        assert_int_equal(told->first_limit->seconds_to_limit, is_tight ? 3600 : 5 * 3600);
        assert_int_equal(told->n_evidence, 1);
        assert_string_equal(told->evidence[0], "Piling up: 500 files in /tmp.");
    }
}

TEST(stacks_without_threads_were_never_joined_and_use_up_the_map_count)
{
    AUTO_FLEET(fleet);
    add_growing(&fleet, (struct growth){.unprobed = true});
    add_line(&fleet, LH_COUNTER_THREADS, 1, 0);
    add_line(&fleet, LH_COUNTER_STACKS, 1, 50);
    add_line(&fleet, LH_COUNTER_MAPPINGS, 30, 100);
    add_line(&fleet, LH_COUNTER_MAPPINGS_LIMIT, 1130, 0);
    add_line(&fleet, LH_COUNTER_VIRTUAL, 100 * MIB, 400 * MIB);
    Lh__ProcessTriage *told = triage(&fleet)->processes[0];
    assert_int_equal(told->cause, CAUSE(THREADS));
    assert_contains(told->evidence[told->n_evidence - 1], "neither joined nor detached");
    assert_int_equal(told->first_limit->resource, LH__FORECAST__RESOURCE__MAP_COUNT);
    assert_int_equal(told->first_limit->seconds_to_limit, 10 * 3600);

    add_line(&fleet, LH_COUNTER_VIRTUAL_LIMIT, 900 * MIB, 0);
    told = triage(&fleet)->processes[0];
    assert_int_equal(told->first_limit->resource, LH__FORECAST__RESOURCE__ADDRESS_SPACE);
    assert_int_equal(told->first_limit->seconds_to_limit, 3600);
}

static void keep_minutes(struct lh_fleet *fleet, int64_t first, int64_t last)
{
    lh_counters_keep(&last_process(fleet)->counters, EPOCH_UNIX_MS + first * LH_MINUTE_MS,
                     EPOCH_UNIX_MS + last * LH_MINUTE_MS);
}

TEST(a_process_that_its_agent_no_longer_reports_has_levelled_off)
{
    AUTO_FLEET(fleet);
    add_growing(&fleet, (struct growth){.heap = 300, .unprobed = true});
    keep_minutes(&fleet, 0, 20);
    assert_int_equal(triage(&fleet)->processes[0]->cause, CAUSE(HEAP));
    add_node(&fleet, 0);
    Lh__ProcessTriage *told = triage(&fleet)->processes[0];
    assert_int_equal(told->cause, CAUSE(NONE));
    assert_in_range(told->levelled_off_unix_ms - EPOCH_UNIX_MS, 16 * LH_MINUTE_MS,
                    24 * LH_MINUTE_MS);
    assert_int_equal(told->growth_bytes, 0);
}

TEST(after_a_restart_only_the_new_process_is_judged_and_it_is_too_early)
{
    AUTO_FLEET(fleet);
    add_node(&fleet, 0);
    add_growing(&fleet, (struct growth){.heap = 300, .unprobed = true});
    keep_minutes(&fleet, 0, 57);
    last_process(&fleet)->ended = true;
    Lh__ProcessTriage *told = triage(&fleet)->processes[0];
    assert_true(told->has_ended_unix_ms && told->cause == CAUSE(HEAP) && !told->first_limit);
    const struct lh_series *bytes = &last_process(&fleet)->counters.series.items[0];
    assert_int_equal(told->ended_unix_ms,
                     bytes->points.items[bytes->points.count - 1].time_unix_ms);

    add_growing(&fleet, (struct growth){.heap = 300, .unprobed = true});
    keep_minutes(&fleet, 58, 60);
    Lh__TriageReply *reply = triage(&fleet);
    assert_int_equal(reply->n_processes, 1);
    assert_int_equal(reply->processes[0]->cause, CAUSE(UNKNOWN));
    assert_int_equal(reply->ask_again_unix_ms, EPOCH_UNIX_MS + 66 * LH_MINUTE_MS);
}

TEST(the_peak_shows_a_spike_between_two_samples)
{
    AUTO_FLEET(fleet);
    add_growing(&fleet, (struct growth){.unprobed = true});
    add_line(&fleet, LH_COUNTER_RESIDENT, 100 * MIB, 0);
    add_line(&fleet, LH_COUNTER_PEAK, 100 * MIB, 0);
    const struct lh_series *peak =
        lh_counters_find(&last_process(&fleet)->counters, LH_COUNTER_PEAK);
    for (size_t i = 40; i < SAMPLES; i++)
        peak->points.items[i].value = 600 * MIB;
    Lh__ProcessTriage *told = triage(&fleet)->processes[0];
    assert_true(told->cause == CAUSE(NONE) && told->n_spikes == 1 && told->spikes[0]->came_back);
    assert_mib(told->spikes[0]->height, 500);
    assert_int_equal(told->spikes[0]->time_unix_ms, EPOCH_UNIX_MS + 40 * LH_MINUTE_MS);
}

TEST(a_jump_that_stays_is_a_spike_unless_it_is_the_start_up)
{
    for (size_t minute = 6; minute <= 36; minute += 30) {
        AUTO_FLEET(fleet);
        add_growing(&fleet, (struct growth){.unprobed = true});
        last_process(&fleet)->started_unix_ms = EPOCH_UNIX_MS;
        const struct lh_series *own =
            lh_counters_find(&last_process(&fleet)->counters, LH_COUNTER_PRIVATE);
        for (size_t i = minute; i < SAMPLES; i++)
            own->points.items[i].value = 600 * MIB;
        Lh__ProcessTriage *told = triage(&fleet)->processes[0];
        assert_int_equal(told->cause, CAUSE(NONE));
        assert_int_equal(told->n_spikes, minute == 36);
    }
}

TEST(a_node_names_its_growing_slab)
{
    AUTO_FLEET(fleet);
    struct lh_counters *node = add_node(&fleet, 512 * MIB);
    add_points(&fleet, node, LH_COUNTER_NODE_SLAB_UNRECLAIMABLE, NULL, 200 * MIB, 512 * MIB);
    add_points(&fleet, node, LH_COUNTER_NODE_SLAB_CACHE, "dentry", 900 * MIB, 0);
    add_points(&fleet, node, LH_COUNTER_NODE_SLAB_CACHE, "kmalloc-256", 10 * MIB, 500 * MIB);
    Lh__NodeTriage *told = triage(&fleet)->nodes[0];
    assert_int_equal(told->cause, CAUSE(KERNEL));
    assert_int_equal(told->n_evidence, 1);
    assert_contains(told->evidence[0], "kmalloc-256");
    assert_int_equal(told->first_limit->seconds_to_limit, 16 * 3600);
}

TEST(a_node_takes_the_cause_of_what_explains_its_growth)
{
    const struct {
        double used_mib, process_mib, shared_mib;
        Lh__BytesByCause__Cause cause;
    } cases[] = {{0, 0, 0, CAUSE(NONE)},
                 {500, 450, 0, CAUSE(MMAP)},
                 {500, 20, 0, CAUSE(UNEXPLAINED)},
                 {500, 20, 480, CAUSE(FILES)}};
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        AUTO_FLEET(fleet);
        add_growing(&fleet, (struct growth){.mapped = cases[i].process_mib});
        struct lh_counters *node = add_node(&fleet, cases[i].used_mib * MIB);
        add_points(&fleet, node, LH_COUNTER_NODE_SHARED, NULL, 0, cases[i].shared_mib * MIB);
        add_points(&fleet, node, LH_COUNTER_NODE_SLAB_RECLAIMABLE, NULL, 0, 2000 * MIB);
        assert_int_equal(triage(&fleet)->nodes[0]->cause, cases[i].cause);
    }
}

TEST(a_node_is_judged_by_available_memory_alone_if_need_be)
{
    AUTO_FLEET(fleet);
    assert_true(LH_PUSH(&fleet.arena, &fleet.nodes, (struct lh_node_history){0}));
    add_points(&fleet, &fleet.nodes.items[0].counters, LH_COUNTER_NODE_AVAILABLE, NULL, 900 * MIB,
               -400 * MIB);
    Lh__NodeTriage *told = triage(&fleet)->nodes[0];
    assert_int_equal(told->cause, CAUSE(UNEXPLAINED));
    assert_mib(told->rises[0]->gain, 400);
}

TEST(a_fleet_leads_with_the_fastest_and_folds_its_like)
{
    AUTO_FLEET(fleet);
    for (int i = 0; i < 9; i++)
        add_growing(&fleet, (struct growth){.heap = i % 3 * 100});
    Lh__TriageQuery query = LH__TRIAGE_QUERY__INIT;
    query.fold = true;
    query.limit = 1;
    Lh__TriageReply *reply = triage_with(&fleet, query);
    assert_true(reply->n_processes == 1 && reply->truncated);
    assert_true(reply->process_totals->growing == 6 && reply->process_totals->level == 3);
    assert_mib(reply->processes[0]->bytes_per_hour, 200);
    assert_int_equal(reply->processes[0]->folded, 5);
}

static void add_nonsense(struct lh_fleet *fleet, struct lh_counters *counters, int first, int last,
                         uint64_t *dice)
{
    for (int counter = first; counter <= last; counter++) {
        double scale = pow(2, 80 * simulator_uniform(dice)), value = 0;
        double step_ms = pow(2, 36 * simulator_uniform(dice)), drift = simulator_uniform(dice);
        int64_t time_ms = 0;
        bool has_kinds = counter == LH_COUNTER_OPEN_PILE || counter == LH_COUNTER_NODE_SLAB_CACHE;
        for (int left = (int)(90 * simulator_uniform(dice)) - 20;
             left > 0 && lh_counter_name((enum lh_counter)counter); left--) {
            time_ms += (int64_t)(step_ms * (simulator_uniform(dice) - 0.02));
            value += scale * (simulator_uniform(dice) - drift / 2);
            assert_ok(lh_counters_add(&fleet->arena, counters, (enum lh_counter)counter,
                                      has_kinds ? "kind" : NULL,
                                      (struct lh_point){time_ms, left == 7 ? NAN : value}));
        }
    }
}

TEST(nonsense_from_a_file_still_gives_parts_that_add_up)
{
    int growing = 0;
    for (uint64_t seed = 0; seed < (uint64_t)test_rounds(300, 10000); seed++) {
        uint64_t dice = seed;
        AUTO_FLEET(fleet);
        fixture_process(&fleet, "n", 1)->end_is_reported = seed % 2;
        add_nonsense(&fleet, &last_process(&fleet)->counters, LH_COUNTER_PRIVATE,
                     LH_COUNTER_OTHER_MALLOC, &dice);
        assert_true(LH_PUSH(&fleet.arena, &fleet.nodes, (struct lh_node_history){.name = "n"}));
        add_nonsense(&fleet, &fleet.nodes.items[0].counters, LH_COUNTER_NODE_TOTAL,
                     LH_COUNTER_NODE_SWAP_USED, &dice);
        Lh__ProcessTriage *told = triage(&fleet)->processes[0];
        assert_parts_add_up(told);
        growing += told->growth_bytes > 0;
    }
    assert_true(growing > 30);
}

TEST(the_next_command_is_safe_to_paste)
{
    AUTO_FLEET(fleet);
    add_growing(&fleet, (struct growth){.heap = 100});
    last_process(&fleet)->service = "it's $(mine)";
    assert_string_equal(triage(&fleet)->processes[0]->next,
                        "leakhound leaks --service 'it'\\''s $(mine)'");
}

TEST(the_next_command_reads_the_same_files_and_window)
{
    AUTO_FLEET(fleet);
    add_growing(&fleet, (struct growth){.heap = 100});
    Lh__Selection select = LH__SELECTION__INIT;
    LH_PB_SET(&select, since_unix_ms, 1000);
    LH_PB_SET(&select, until_unix_ms, INT64_C(4102444800000));
    Lh__TriageQuery query = LH__TRIAGE_QUERY__INIT;
    query.select = &select;
    Lh__TriageReply *reply;
    assert_ok(triage_judge(test_arena(), &fleet, &query, (char *[]){"a b", "-c"}, 2, &reply));
    assert_string_equal(reply->processes[0]->next,
                        "leakhound leaks 'a b' ./-c --service shop "
                        "--since 1970-01-01T00:00:01Z --until 2100-01-01T00:00:00Z");
}

TEST(pins_that_no_sample_caught_call_for_closer_sampling)
{
    for (int64_t sample_bytes = 4096; sample_bytes <= 65536; sample_bytes *= 16) {
        AUTO_FLEET(fleet);
        add_growing(&fleet, (struct growth){.pinned = 90, .unprobed = true});
        for (int i = 0; i < SAMPLES; i += 2)
            fixture_snapshot(&fleet, last_process(&fleet), i * STEP_S, &(struct lh_row){0}, 1)
                ->sample_bytes = sample_bytes;
        Lh__ProcessTriage *told = triage(&fleet)->processes[0];
        assert_int_equal(told->cause, CAUSE(FRAGMENTATION));
        assert_contains(told->next, sample_bytes == 4096
                                        ? "counters"
                                        : "attach --node n --pid 100 --sample-bytes 4096 --for");
    }
}

TEST(a_runtimes_counters_tell_managed_from_native_on_linux)
{
    AUTO_FLEET(fleet);
    add_growing(&fleet, (struct growth){.raw = 90, .unprobed = true});
    add_line(&fleet, LH_COUNTER_MANAGED_HEAP, 40 * MIB, 88 * MIB);
    // These date from a collection before the hour began.
    add_line(&fleet, LH_COUNTER_MANAGED_COMMITTED, 45 * MIB, 0);
    add_line(&fleet, LH_COUNTER_GEN2_COLLECTIONS, 3, 0);
    Lh__ProcessTriage *told = triage(&fleet)->processes[0];
    assert_int_equal(told->cause, CAUSE(MANAGED));
    assert_mib(told->bytes_by_cause->managed, 88);
    assert_contains(told->caveats[0], "No full collection");

    fleet.processes.count = 0;
    add_growing(&fleet, (struct growth){.heap = 90, .unprobed = true});
    add_line(&fleet, LH_COUNTER_MANAGED_HEAP, 40 * MIB, 0);
    told = triage(&fleet)->processes[0];
    assert_int_equal(told->cause, CAUSE(HEAP));
    assert_contains(told->evidence[0], "The growth is native");
    assert_contains(told->next, "attach");
}

TEST(free_space_that_a_collector_commits_is_retention)
{
    AUTO_FLEET(fleet);
    add_growing(&fleet, (struct growth){.raw = 90, .unprobed = true});
    add_line(&fleet, LH_COUNTER_MANAGED_HEAP, 40 * MIB, 0);
    add_line(&fleet, LH_COUNTER_MANAGED_COMMITTED, 45 * MIB, 90 * MIB);
    Lh__ProcessTriage *told = triage(&fleet)->processes[0];
    assert_int_equal(told->cause, CAUSE(RETENTION));
    assert_mib(told->bytes_by_cause->retention, 90);
    assert_contains(told->evidence[0], "The collector keeps");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_mixture_is_split_into_its_parts_which_add_up),
        cmocka_unit_test(the_largest_part_is_the_cause_and_chooses_the_next_command),
        cmocka_unit_test(a_live_heap_that_grows_alone_counts_unless_the_probe_came_late),
        cmocka_unit_test(the_first_limit_is_forecast_and_decides_between_causes),
        cmocka_unit_test(stacks_without_threads_were_never_joined_and_use_up_the_map_count),
        cmocka_unit_test(a_process_that_its_agent_no_longer_reports_has_levelled_off),
        cmocka_unit_test(after_a_restart_only_the_new_process_is_judged_and_it_is_too_early),
        cmocka_unit_test(the_peak_shows_a_spike_between_two_samples),
        cmocka_unit_test(a_jump_that_stays_is_a_spike_unless_it_is_the_start_up),
        cmocka_unit_test(a_node_names_its_growing_slab),
        cmocka_unit_test(a_node_takes_the_cause_of_what_explains_its_growth),
        cmocka_unit_test(a_node_is_judged_by_available_memory_alone_if_need_be),
        cmocka_unit_test(a_fleet_leads_with_the_fastest_and_folds_its_like),
        cmocka_unit_test(nonsense_from_a_file_still_gives_parts_that_add_up),
        cmocka_unit_test(the_next_command_is_safe_to_paste),
        cmocka_unit_test(the_next_command_reads_the_same_files_and_window),
        cmocka_unit_test(pins_that_no_sample_caught_call_for_closer_sampling),
        cmocka_unit_test(a_runtimes_counters_tell_managed_from_native_on_linux),
        cmocka_unit_test(free_space_that_a_collector_commits_is_retention),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
