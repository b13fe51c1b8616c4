// The reporter and its outbox against a store in memory, with made-up processes.
#include "agent/draft.h"
#include "agent/reporter.h"
#include "agent/segment.h"
#include "agent/sent_stacks.h"
#include "base/hash.h"
#include "proto/link.h"
#include "proto/size_class.h"
#include "tests/agent/fake_store.h"
#include "tests/agent/plain_snapshot.h"
#include "tests/support/check.h"

enum { STACK_COUNT = 4000, DEPTH = 24, MOST_IN_FLIGHT = 1024 };

static struct {
    struct outbox *outbox;
    struct reporter *reporter;
    struct fake_store store;
    struct lh_map stack_numbers, forgotten;
    int64_t age_ms;
    uint64_t delivered;
    Lh__Ack *acks[MOST_IN_FLIGHT];
    size_t ack_count, largest_report_bytes;
    uint64_t overwritten_stack;
} world;

static uint64_t stack_ids[STACK_COUNT];

static struct lh_raw_stack make_stack(struct lh_arena *arena, uint64_t number)
{
    static const struct lh_module module = {"abcdef0123456789", "/bin/app"};
    struct lh_address *addresses = LH_NEW(arena, struct lh_address, DEPTH);
    for (size_t i = 0; i < DEPTH; i++)
        addresses[i] =
            (struct lh_address){.module = &module, .offset = lh_hash_add(number, i) >> 20};
    return (struct lh_raw_stack){.addresses = addresses, .depth = DEPTH};
}

static struct lh_error *read_stack(LH_UNUSED void *context, uint64_t key, struct lh_arena *arena,
                                   uint64_t id, struct lh_raw_stack *stack)
{
    assert_null(lh_map_find(&world.forgotten, key));
    if (id == world.overwritten_stack)
        return lh_error_new(LH_UNAVAILABLE, "it has made way for another");
    const struct lh_map_entry *entry = lh_map_find(&world.stack_numbers, id);
    if (!entry)
        return lh_error_new(LH_NOT_FOUND, "no such stack");
    *stack = make_stack(arena, entry->number);
    return NULL;
}

static void forget(LH_UNUSED void *context, uint64_t key)
{
    assert_non_null(lh_map_insert(&world.forgotten, key));
}

static void use_outbox_of(size_t limit_bytes)
{
    reporter_destroy(world.reporter);
    outbox_destroy(world.outbox);
    world.outbox = outbox_create(
        &(struct outbox_config){.limit_bytes = limit_bytes, .memory_bytes = OUTBOX_MEMORY_BYTES});
    world.reporter =
        reporter_create(world.outbox, (struct reporter_source){read_stack, forget, NULL});
}

static int set_up(LH_UNUSED void **state)
{
    memset(&world, 0, sizeof world);
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    for (size_t i = 0; i < STACK_COUNT; i++) {
        struct lh_raw_stack stack = make_stack(&arena, i);
        stack_ids[i] = lh_raw_stack_id(&stack);
        struct lh_map_entry *entry = lh_map_insert(&world.stack_numbers, stack_ids[i]);
        assert_non_null(entry);
        entry->number = i;
    }
    use_outbox_of(64 * LH_MIB);
    return 0;
}

static int tear_down(LH_UNUSED void **state)
{
    reporter_destroy(world.reporter);
    outbox_destroy(world.outbox);
    fake_store_deinit(&world.store);
    lh_map_deinit(&world.stack_numbers);
    lh_map_deinit(&world.forgotten);
    return 0;
}

struct heap {
    size_t first_stack, row_count;
    size_t growing_rows; // these hold the snapshot's age in bytes; the others, 100
    bool has_ended;
};

static const struct heap steady = {.row_count = 200, .growing_rows = 1};

static struct lh_error *try_report(uint64_t key, const struct lh_snapshot *snapshot, bool has_ended)
{
    LH_AUTO(compact_snapshot_deinit)
    struct compact_snapshot compact =
        snapshot ? compact_snapshot_of(snapshot) : (struct compact_snapshot){0};
    struct observation observation = {LH__PROCESS_REPORT__INIT, snapshot ? &compact : NULL, NULL};
    observation.process.key = key;
    observation.process.service = "shop";
    observation.process.has_ended_unix_ms = has_ended;
    return reporter_add(world.reporter, &observation);
}

static struct lh_error *try_observe(uint64_t key, struct heap heap)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    world.age_ms += 1000;
    struct lh_row *rows = LH_NEW(&arena, struct lh_row, heap.row_count);
    for (size_t i = 0; i < heap.row_count; i++)
        rows[i] = (struct lh_row){.stack = stack_ids[heap.first_stack + i],
                                  .size_class = LH_SIZE_TINY,
                                  .live_bytes = i < heap.growing_rows ? world.age_ms : 100,
                                  .live_count = 1};
    struct lh_snapshot snapshot = {.time_unix_ms = world.age_ms,
                                   .age_ms = world.age_ms,
                                   .rows = rows,
                                   .row_count = heap.row_count};
    assert_ok(lh_rows_normalize(&arena, rows, &snapshot.row_count));
    return try_report(key, &snapshot, heap.has_ended);
}

static void tick(uint64_t key, struct heap heap)
{
    assert_ok(try_observe(key, heap));
    reporter_flush(world.reporter);
}

/// The store takes all that is unsent; its Acks are then in flight.
static void deliver(void)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    for (struct outbox_entry entry; outbox_next(world.outbox, world.delivered, &arena, &entry);) {
        Lh__Envelope *envelope;
        assert_ok(lh_pb_unpack(&arena, &lh__envelope__descriptor, entry.envelope, &envelope));
        assert_true(world.ack_count < MOST_IN_FLIGHT);
        world.acks[world.ack_count++] = fake_store_add(&world.store, envelope->report);
        world.delivered = entry.sequence;
        world.largest_report_bytes = LH_MAX(world.largest_report_bytes, entry.envelope.len);
    }
}

static void acknowledge(void)
{
    for (size_t i = 0; i < world.ack_count; i++) {
        assert_ok(reporter_acknowledge(world.reporter, world.acks[i]));
        reporter_flush(world.reporter);
    }
    world.ack_count = 0;
}

static void settle(void)
{
    for (int round = 0; !outbox_is_empty(world.outbox) || world.ack_count; round++) {
        assert_true(round < 12);
        deliver();
        acknowledge();
    }
}

static struct stored_process *assert_up_to_date(uint64_t key, struct heap heap)
{
    struct stored_process *process = fake_store_find(&world.store, key);
    assert_non_null(process);
    assert_int_equal(process->latest.age_ms, world.age_ms);
    assert_int_equal(lh_snapshot_live_bytes(&process->latest, LH__KIND__HEAP),
                     heap.growing_rows * world.age_ms + (heap.row_count - heap.growing_rows) * 100);
    assert_true(fake_store_has_stacks_of(&world.store, process));
    return process;
}

TEST(stacks_go_once_and_a_keyframe_follows_sixty_deltas)
{
    struct heap heap = {.row_count = 1000, .growing_rows = 1};
    for (int i = 0; i < SEGMENT_MOST_DELTAS + 2; i++)
        tick(1, heap);
    settle();
    struct stored_process *process = assert_up_to_date(1, heap);
    assert_int_equal(process->keyframes, 2);
    assert_int_equal(process->deltas, SEGMENT_MOST_DELTAS);
    tick(2, heap);
    settle();
    assert_up_to_date(2, heap);
    assert_int_equal(world.store.stacks_received, heap.row_count);
}

TEST(heavy_deltas_bring_the_keyframe_forward)
{
    for (size_t i = 0; i < 20; i++)
        tick(1, (struct heap){.first_stack = i % 2 * 100, .row_count = 100});
    settle();
    assert_in_range(assert_up_to_date(1, (struct heap){.row_count = 100})->keyframes, 3, 10);
}

TEST(a_tick_is_one_report_unless_that_would_be_large)
{
    for (uint64_t key = 1; key <= 5; key++)
        assert_ok(try_observe(key, steady));
    assert_int_equal(reporter_flush(world.reporter), 1);
    struct heap large = {.row_count = STACK_COUNT};
    tick(21, large);
    settle();
    assert_up_to_date(21, large);
    assert_in_range(world.largest_report_bytes, 1, DRAFT_FULL_BYTES);
}

TEST(one_keyframe_answers_many_failed_deltas)
{
    tick(1, steady);
    settle();
    fake_store_forget(&world.store);
    for (int i = 0; i < 5; i++)
        tick(1, steady);
    settle();
    assert_int_equal(world.store.restarts, 5);
    assert_int_equal(assert_up_to_date(1, steady)->keyframes, 1);
    tick(1, steady);
    settle();
    assert_int_equal(assert_up_to_date(1, steady)->deltas, 1);
    assert_int_equal(outbox_losses(world.outbox).snapshots, 4);
}

TEST(a_snapshot_taken_between_two_failed_deltas_leaves_the_count_right)
{
    tick(1, steady);
    settle();
    fake_store_forget(&world.store);
    tick(1, steady);
    deliver();
    tick(1, steady);
    acknowledge();
    tick(1, steady);
    settle();
    size_t stored = assert_up_to_date(1, steady)->ages.count;
    assert_int_equal(stored + outbox_losses(world.outbox).snapshots, 3);
}

TEST(an_ended_process_is_kept_until_it_is_stored)
{
    tick(1, steady);
    settle();
    fake_store_forget(&world.store);
    struct heap last = steady;
    last.has_ended = true;
    tick(1, last);
    assert_int_equal(world.forgotten.count, 0);
    settle();
    assert_true(assert_up_to_date(1, last)->description->has_ended_unix_ms);
    assert_int_equal(world.forgotten.count, 1);
}

TEST(few_ended_processes_are_kept_while_the_server_is_away)
{
    tick(1000, steady);
    for (uint64_t key = 1; key <= REPORTER_MOST_ENDED + 7; key++)
        tick(key, (struct heap){.row_count = 1, .has_ended = true});
    assert_int_equal(world.forgotten.count, 7);
    assert_ok(reporter_add_inventory(world.reporter, 1));
    reporter_flush(world.reporter);
    settle();
    assert_int_equal(world.store.processes.count, REPORTER_MOST_ENDED + 8);
    assert_int_equal(world.store.inventory_count, 1);
}

TEST(a_full_outbox_counts_its_drops_and_the_stream_heals)
{
    use_outbox_of(8 * LH_KIB);
    struct heap heap = {.row_count = 10, .growing_rows = 2};
    for (int i = 0; i < 300; i++)
        tick(1, heap);
    settle();
    tick(1, heap);
    settle();
    struct stored_process *process = assert_up_to_date(1, heap);
    assert_in_range(outbox_losses(world.outbox).snapshots, 100, 299);
    assert_int_equal(outbox_losses(world.outbox).snapshots + process->ages.count, 301);
}

TEST(a_keyframe_that_is_restarted_is_not_sent_for_ever)
{
    tick(1, steady);
    uint64_t key = 1;
    Lh__Ack ack = {.sequence = 1, .n_restart_processes = 1, .restart_processes = &key};
    assert_ok(reporter_acknowledge(world.reporter, &ack));
    assert_int_equal(reporter_flush(world.reporter), 1);
    assert_false(reporter_latest_age(world.reporter, 1, &(int64_t){0}));
    tick(1, steady);
    settle();
    assert_up_to_date(1, steady);
}

TEST(after_a_refusal_each_process_goes_alone)
{
    assert_ok(try_observe(1, steady));
    tick(2, steady);
    Lh__Ack ack = {.sequence = 1, .refused = &(Lh__Failure){.code = LH_LIMIT}};
    assert_ok(reporter_acknowledge(world.reporter, &ack));
    assert_ok(try_observe(1, steady));
    assert_ok(try_observe(2, steady));
    assert_int_equal(reporter_flush(world.reporter), 3);
    settle();
    assert_up_to_date(2, steady);
    assert_int_equal(outbox_losses(world.outbox).snapshots, 2);
    assert_ok(try_observe(1, steady));
    assert_ok(try_observe(2, steady));
    assert_int_equal(reporter_flush(world.reporter), 4);
}

TEST(an_unreadable_stack_costs_only_that_snapshot)
{
    tick(1, steady);
    lh_map_remove(&world.stack_numbers, stack_ids[300]);
    assert_fails(try_observe(1, (struct heap){.row_count = 400}), LH_NOT_FOUND, "no such stack");
    tick(1, steady);
    settle();
    assert_int_equal(assert_up_to_date(1, steady)->deltas, 1);
}

TEST(a_stack_that_the_process_has_just_dropped_costs_no_snapshot)
{
    tick(1, steady);
    world.overwritten_stack = stack_ids[300];
    assert_ok(try_observe(1, (struct heap){.row_count = 400}));
    tick(1, steady);
    settle();
    assert_int_equal(assert_up_to_date(1, steady)->deltas, 2);
}

static struct lh_snapshot snapshot_larger_than_a_frame(struct lh_arena *arena)
{
    enum { ROWS = 80000 };
    struct lh_cohort *cohorts = LH_NEW(arena, struct lh_cohort, LH_MAX_COHORTS);
    struct lh_row *rows = LH_NEW(arena, struct lh_row, ROWS);
    struct lh_row row = {.cohorts = cohorts, .cohort_count = LH_MAX_COHORTS};
    for (size_t i = 0; i < LH_MAX_COHORTS; i++) {
        cohorts[i] = (struct lh_cohort){.bytes = (int64_t)(1 + i) << 22, .samples = 1 << 21};
        row.live_bytes += cohorts[i].bytes;
        row.live_count = row.samples += cohorts[i].samples;
    }
    for (row.stack = 0; row.stack < ROWS; row.stack++)
        rows[row.stack] = row;
    struct lh_snapshot snapshot = {.time_unix_ms = LH_HOUR_MS,
                                   .age_ms = LH_HOUR_MS,
                                   .cohort_seconds = 1,
                                   .rows = rows,
                                   .row_count = ROWS};
    struct lh_bytes keyframe;
    assert_ok(lh_delta_encode(arena, NULL, &snapshot, &keyframe));
    assert_true(keyframe.len > LH_MAX_FRAME_BYTES);
    return snapshot;
}

TEST(a_snapshot_that_no_frame_can_hold_costs_only_itself)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_snapshot huge = snapshot_larger_than_a_frame(&arena);
    tick(1, steady);
    assert_fails(try_report(1, &huge, false), LH_LIMIT, "its snapshot takes");
    tick(1, steady);
    settle();
    assert_int_equal(assert_up_to_date(1, steady)->deltas, 1);
}

TEST(a_report_that_no_frame_can_hold_never_enters_the_outbox)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_AUTO(draft_deinit) struct draft draft;
    draft_init(&draft, world.outbox);
    struct lh_bytes body = {LH_NEW(&arena, uint8_t, LH_MAX_FRAME_BYTES), LH_MAX_FRAME_BYTES};
    assert_ok(draft_add_part(&draft, &(struct draft_part){.body = body}));
    draft_seal(&draft);
    assert_true(outbox_is_empty(world.outbox));
    assert_int_equal(outbox_losses(world.outbox).snapshots, 1);

    outbox_begin_chapter(world.outbox);
    body.len = SEGMENT_MOST_BODY_BYTES;
    assert_ok(draft_add_part(&draft, &(struct draft_part){.body = body}));
    draft_seal(&draft);
    assert_false(outbox_is_empty(world.outbox));
}

TEST(an_inventory_does_not_end_a_process_that_is_found_just_after_it)
{
    assert_ok(reporter_add_inventory(world.reporter, 1));
    tick(1, steady);
    struct outbox_entry entry;
    Lh__Envelope *envelope;
    assert_true(outbox_next(world.outbox, 0, test_arena(), &entry));
    assert_ok(lh_pb_unpack(test_arena(), &lh__envelope__descriptor, entry.envelope, &envelope));
    assert_int_equal(envelope->report->n_processes, envelope->report->inventory->n_processes);
}

TEST(an_end_that_was_dropped_is_made_good_by_an_inventory)
{
    use_outbox_of(8 * LH_KIB);
    struct heap heap = {.row_count = 10, .growing_rows = 2};
    tick(1, heap);
    settle();
    assert_false(reporter_owes_inventory(world.reporter));
    tick(1, (struct heap){.has_ended = true});
    for (int i = 0; i < 300; i++)
        tick(2, heap);
    assert_false(reporter_owes_inventory(world.reporter));
    settle();
    assert_false(fake_store_find(&world.store, 1)->description->has_ended_unix_ms);
    assert_true(reporter_owes_inventory(world.reporter));
    assert_ok(reporter_add_inventory(world.reporter, 1));
    settle();
    assert_int_equal(world.store.inventory_count, 1);
    assert_false(reporter_owes_inventory(world.reporter));
}

TEST(any_order_of_mishaps_ends_with_the_truth_stored)
{
    use_outbox_of(24 * LH_KIB);
    for (uint64_t step = 1; step <= 3000; step++) {
        uint64_t dice = lh_hash_mix(step), key = 1 + (dice >> 8) % 3;
        struct heap heap = {(dice >> 16) % 4, 12, (dice >> 24) % 5, false};
        if (dice % 40 == 0) {
            fake_store_forget(&world.store);
        } else if (dice % 40 == 1) {
            world.ack_count = world.delivered = 0; // a reconnect
            fake_store_forget(&world.store);
        } else if (dice % 40 < 5) {
            deliver();
        } else if (dice % 40 < 8) {
            acknowledge();
        } else if (dice % 40 < 10) {
            settle();
            tick(key, heap);
            settle();
            assert_up_to_date(key, heap);
        } else {
            tick(key, heap);
        }
    }
}

TEST(sent_stacks_are_remembered_up_to_a_limit)
{
    LH_AUTO(sent_stacks_deinit) struct sent_stacks sent = {0};
    for (uint64_t id = 0; id < SENT_STACKS_MOST; id++)
        sent_stacks_add(&sent, id);
    int strangers = 0;
    for (uint64_t id = 0; id < SENT_STACKS_MOST; id++) {
        assert_true(sent_stacks_has(&sent, id));
        strangers += sent_stacks_has(&sent, SENT_STACKS_MOST + id);
    }
    assert_true(strangers < 3);
    for (uint64_t id = 0; id < 4 * (uint64_t)SENT_STACKS_MOST; id++)
        sent_stacks_add(&sent, ~id);
    assert_in_range(sent.count, 1, SENT_STACKS_MOST);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(
            a_snapshot_taken_between_two_failed_deltas_leaves_the_count_right, set_up, tear_down),
        cmocka_unit_test(sent_stacks_are_remembered_up_to_a_limit),
        cmocka_unit_test_setup_teardown(stacks_go_once_and_a_keyframe_follows_sixty_deltas, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(heavy_deltas_bring_the_keyframe_forward, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_tick_is_one_report_unless_that_would_be_large, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(one_keyframe_answers_many_failed_deltas, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_ended_process_is_kept_until_it_is_stored, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(few_ended_processes_are_kept_while_the_server_is_away,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_full_outbox_counts_its_drops_and_the_stream_heals, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_keyframe_that_is_restarted_is_not_sent_for_ever, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(after_a_refusal_each_process_goes_alone, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_unreadable_stack_costs_only_that_snapshot, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_stack_that_the_process_has_just_dropped_costs_no_snapshot,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_snapshot_that_no_frame_can_hold_costs_only_itself, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_report_that_no_frame_can_hold_never_enters_the_outbox,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(
            an_inventory_does_not_end_a_process_that_is_found_just_after_it, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_end_that_was_dropped_is_made_good_by_an_inventory,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(any_order_of_mishaps_ends_with_the_truth_stored, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
