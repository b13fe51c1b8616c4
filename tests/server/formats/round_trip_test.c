// Any fleet that is written as snapshot lines is read back the same, and written again to the byte.
#include "base/text.h"
#include "proto/size_class.h"
#include "server/formats/export/snapshot_lines.h"
#include "tests/server/analysis/simulator.h"
#include "tests/support/format_text.h"

static uint64_t dice;

static int64_t below(int64_t limit)
{
    return (int64_t)(simulator_uniform(&dice) * (double)limit) % limit;
}

/// Often 0 or 1, and of any size up to 2^bits.
static int64_t any_figure(int bits)
{
    return below(3) ? below(INT64_C(1) << below(bits + 1)) : below(2);
}

static const char *any_text(void)
{
    static const char *const texts[] = {NULL,          NULL,       "main", "a \"b\" \\ c",
                                        "12",          "null",     " x ",  "\u00e9\u4e2d\U0001f600",
                                        "f<a, b>(c&)", "{\"a\":1}"};
    return texts[below(LH_COUNT(texts))];
}

static uint64_t add_any_stack(struct lh_fleet *fleet)
{
    struct lh_stack *stack = LH_NEW(&fleet->arena, struct lh_stack, 1);
    struct lh_frame *frames = LH_NEW(&fleet->arena, struct lh_frame, 4);
    assert_true(stack && frames);
    *stack = (struct lh_stack){frames, (uint32_t)below(5), !below(4)};
    for (uint32_t i = 0; i < stack->depth; i++) {
        frames[i].function = any_text();
        if (below(2))
            continue;
        frames[i].module = any_text();
        frames[i].module_id = any_text();
        frames[i].file = any_text();
        frames[i].has_offset = below(2);
        frames[i].offset = frames[i].has_offset ? (uint64_t)any_figure(62) * 4 : 0;
        frames[i].function_start = (uint64_t)any_figure(62) * 4;
        frames[i].line = (uint32_t)any_figure(32);
        frames[i].inlined = below(2);
    }
    // As in a server, an id says nothing of the order that a reader will give it.
    uint64_t id = ~hash_stack(stack);
    assert_true(lh_map_put(&fleet->stacks, id, stack));
    return id;
}

static struct lh_row any_row(struct lh_fleet *fleet, bool has_cohorts)
{
    struct lh_cohort *cohorts = LH_NEW(&fleet->arena, struct lh_cohort, LH_MAX_COHORTS);
    assert_non_null(cohorts);
    struct lh_row row = {.stack = add_any_stack(fleet), .cohorts = cohorts};
    row.kind = (uint8_t)below(LH_KIND_COUNT);
    row.size_class = (uint8_t)below(LH_SIZE_CLASS_COUNT);
    row.cohort_count = has_cohorts ? (uint8_t)below(LH_MAX_COHORTS + 1) : 0;
    row.live_count = any_figure(40);
    row.freed_samples = any_figure(40);
    if (!below(3))
        row.inherited = (struct lh_cohort){any_figure(40), any_figure(20)};
    row.live_bytes = row.inherited.bytes + any_figure(40);
    row.samples = row.inherited.samples + any_figure(20);
    for (size_t i = 0; i < row.cohort_count; i++) {
        cohorts[i] = (struct lh_cohort){any_figure(40), any_figure(20)};
        row.live_bytes += cohorts[i].bytes;
        row.samples += cohorts[i].samples;
    }
    return row;
}

static void add_any_counters(struct lh_fleet *fleet, bool of_node, struct lh_counters *counters)
{
    for (int64_t left = below(30); left > 0; left--) {
        enum lh_counter counter =
            (of_node ? LH_COUNTER_NODE_TOTAL : 0) + below(LH_COUNTER_NODE_TOTAL);
        struct lh_point point = {EPOCH_UNIX_MS + 250 * below(40), (double)any_figure(53)};
        assert_ok(lh_counters_add(&fleet->arena, counters, counter, NULL, point));
        assert_ok(lh_counters_add(&fleet->arena, counters,
                                  of_node ? LH_COUNTER_NODE_SLAB_CACHE : LH_COUNTER_OPEN_PILE,
                                  any_text(), point));
    }
    lh_counters_order(counters);
}

static void add_any_snapshots(struct lh_fleet *fleet, struct lh_history *process)
{
    int64_t time_unix_ms = EPOCH_UNIX_MS, age_ms = 0;
    bool clock_steps = below(2);
    for (int64_t left = 1 + below(4); left > 0; left--) {
        int64_t cohort_seconds = below(2) << below(20);
        struct lh_row rows[6];
        size_t count = (size_t)below(LH_COUNT(rows) + 1);
        for (size_t i = 0; i < count; i++)
            rows[i] = any_row(fleet, cohort_seconds);
        struct lh_snapshot *snapshot = fixture_snapshot(fleet, process, 0, rows, count);
        int64_t step_ms = 1 + below(5000);
        snapshot->time_unix_ms = time_unix_ms += step_ms;
        snapshot->age_ms = age_ms += step_ms + (clock_steps ? below(100) : 0);
        snapshot->cohort_seconds = cohort_seconds;
        snapshot->sample_bytes = any_figure(30);
        snapshot->lost_samples = any_figure(30);
        snapshot->resumed_age_ms = below(age_ms);
        snapshot->paused = below(2);
        snapshot->attached = below(2);
        snapshot->final = left == 1 && below(2);
    }
}

static void add_any_process(struct lh_fleet *fleet, int64_t pid)
{
    static char *labels[] = {"zone=a=b", "empty="};
    struct lh_history *process = fixture_process(fleet, any_text(), pid);
    process->service = any_text();
    process->version = any_text();
    process->boot = any_text();
    process->labels = labels;
    process->label_count = (size_t)below(LH_COUNT(labels) + 1);
    process->started_unix_ms = below(3) ? EPOCH_UNIX_MS - below(2) * below(100000) : 0;
    process->observed_since_unix_ms = below(2) ? EPOCH_UNIX_MS : process->started_unix_ms;
    process->counts_frees = below(2);
    process->end_is_reported = below(2);
    process->ended = process->end_is_reported && below(2);
    add_any_snapshots(fleet, process);
    add_any_counters(fleet, false, &process->counters);
    struct lh_node_history node = {.name = process->node};
    add_any_counters(fleet, true, &node.counters);
    if (node.counters.series.count && !lh_fleet_node(fleet, node.name))
        assert_true(LH_PUSH(&fleet->arena, &fleet->nodes, node));
}

#define assert_same(field) assert_int_equal(a->field, b->field)
#define assert_same_text(field) assert_true(lh_text_equal(a->field, b->field))

static void assert_same_counters(const struct lh_counters *a, const struct lh_counters *b)
{
    assert_same(series.count);
    for (size_t i = 0; i < a->series.count; i++) {
        const struct lh_series *wanted = &a->series.items[i], *got = b->series.items;
        while (got + 1 < b->series.items + b->series.count && strcmp(got->name, wanted->name) != 0)
            got++;
        assert_string_equal(got->name, wanted->name);
        assert_int_equal(got->points.count, wanted->points.count);
        assert_memory_equal(got->points.items, wanted->points.items,
                            got->points.count * sizeof *got->points.items);
    }
}

static void assert_same_row(const struct lh_row *a, const struct lh_row *b)
{
    assert_same(live_bytes);
    assert_same(live_count);
    assert_same(samples);
    assert_same(freed_samples);
    assert_same(inherited.bytes);
    assert_same(inherited.samples);
    assert_same(cohort_count);
    for (size_t i = 0; i < a->cohort_count; i++)
        assert_memory_equal(&a->cohorts[i], &b->cohorts[i], sizeof *a->cohorts);
}

static void assert_same_snapshot(const struct lh_snapshot *a, const struct lh_snapshot *b,
                                 const struct lh_fleet *read)
{
    assert_same(time_unix_ms);
    assert_same(age_ms);
    assert_same(sample_bytes);
    assert_same(cohort_seconds);
    assert_same(lost_samples);
    assert_same(resumed_age_ms);
    assert_same(paused);
    assert_same(attached);
    assert_same(final);
    assert_same(row_count);
    for (size_t i = 0; i < b->row_count; i++) {
        struct lh_row got = b->rows[i];
        got.stack = ~hash_stack(lh_fleet_stack(read, got.stack));
        const struct lh_row *wanted = a->rows;
        while (wanted + 1 < a->rows + a->row_count && lh_row_compare(wanted, &got))
            wanted++;
        assert_int_equal(lh_row_compare(wanted, &got), 0);
        assert_same_row(wanted, &got);
    }
}

static void assert_same_process(const struct lh_history *a, const struct lh_history *b,
                                const struct lh_fleet *read)
{
    assert_same_text(node);
    assert_same_text(boot);
    assert_same_text(service);
    assert_same_text(version);
    assert_same(label_count);
    for (size_t i = 0; i < a->label_count; i++)
        assert_same_text(labels[i]);
    assert_same(pid);
    assert_same(started_unix_ms);
    assert_same(observed_since_unix_ms);
    assert_same(counts_frees);
    assert_same(end_is_reported);
    assert_same(ended);
    assert_same(snapshots.count);
    for (size_t i = 0; i < a->snapshots.count; i++)
        assert_same_snapshot(&a->snapshots.items[i], &b->snapshots.items[i], read);
    assert_same_counters(&a->counters, &b->counters);
}

static void check_round_trip(void)
{
    AUTO_FLEET(made);
    for (int64_t pid = below(2), end = pid + 1 + below(3); pid < end; pid++)
        add_any_process(&made, pid);
    LH_AUTO(lh_buffer_deinit) struct lh_buffer lines = {0};
    assert_ok(snapshot_lines_write(&made, &lines));
    AUTO_FLEET(read);
    assert_ok(read_text(lh_buffer_text(&lines), (struct hints){0}, &read, NULL));

    assert_int_equal(read.processes.count, made.processes.count);
    for (size_t i = 0; i < made.processes.count; i++)
        assert_same_process(&made.processes.items[i], &read.processes.items[i], &read);
    assert_int_equal(read.nodes.count, made.nodes.count);
    for (size_t i = 0; i < made.nodes.count; i++) {
        const struct lh_node_history *node = lh_fleet_node(&read, made.nodes.items[i].name);
        assert_non_null(node);
        assert_same_counters(&made.nodes.items[i].counters, &node->counters);
    }
    LH_AUTO(lh_buffer_deinit) struct lh_buffer again = {0};
    assert_ok(snapshot_lines_write(&read, &again));
    assert_string_equal(lh_buffer_text(&again), lh_buffer_text(&lines));
}

TEST(random_fleets_come_back_exactly)
{
    dice = 1;
    for (int left = test_rounds(300, 30000); left > 0; left--)
        check_round_trip();
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_fleets_come_back_exactly)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
