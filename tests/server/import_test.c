// Imports into a store, beside an agent's reports and under retention's fake clock.
#include "proto/import.h"
#include "proto/rows.h"
#include "server/import/storing.h"
#include "server/jobs/retention/visits.h"
#include "server/store/counters/samples.h"
#include "server/store/database/database.h"
#include "server/store/history.h"
#include "server/store/import_pieces.h"
#include "server/store/modules.h"
#include "server/store/nodes.h"
#include "server/store/partitions.h"
#include "server/store/stacks.h"
#include "tests/server/retention/rig.h"
#include "tests/server/site.h"
#include "tests/support/format_text.h"

#define BUILD_ID "00112233445566778899aabbccddeeff00112233"

static struct rig *rig;
static atomic_bool is_cancelled;

static int set_up(LH_UNUSED void **state)
{
    rig = rig_open(test_store_location(), RETENTION_USUAL, SITE_EPOCH_SECONDS * 1000LL + LH_DAY_MS);
    return 0;
}

static int tear_down(LH_UNUSED void **state)
{
    rig_close(rig);
    return 0;
}

static char *line(const char *fields, int64_t second, const char *frames, int64_t bytes)
{
    return test_text(
        "{%s \"time\": %lld, \"stacks\": [{\"frames\": [%s], \"live_bytes\": %lld}]}\n", fields,
        SITE_EPOCH_SECONDS + (long long)second, frames, (long long)bytes);
}

static char *shop_line(int64_t second, int64_t bytes)
{
    return line("\"service\": \"shop\", \"node\": \"web-1\",", second, "\"put\", \"main\"", bytes);
}

static struct lh_error *import_packed(struct lh_bytes packed, Lh__ImportReply *reply)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct checked_import checked;
    LH_TRY(import_check(&arena, packed, &checked));
    rig_commit(rig);
    lh__import_reply__init(reply);
    struct import_order order = {rig->store, &checked, RETENTION_USUAL, rig->now_unix_ms,
                                 &is_cancelled};
    return import_store(&order, test_arena(), reply);
}

static struct lh_bytes pack_fleet(const struct lh_fleet *fleet, size_t *rounded)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer packed = {0};
    assert_ok(lh_import_pack(fleet, NULL, 0, &packed, rounded));
    return (struct lh_bytes){lh_arena_copy(test_arena(), packed.data, packed.len), packed.len};
}

static struct lh_bytes pack(const char *lines)
{
    LH_AUTO(lh_fleet_deinit) struct lh_fleet fleet = {0};
    assert_ok(read_text(lines, (struct hints){0}, &fleet, NULL));
    return pack_fleet(&fleet, &(size_t){0});
}

static Lh__ImportReply import(const char *lines)
{
    Lh__ImportReply reply;
    assert_ok(import_packed(pack(lines), &reply));
    return reply;
}

static stored_processes list(bool running_only)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    rig_commit(rig);
    assert_ok(store_begin_read(rig->store, &tx));
    stored_processes processes = {0};
    assert_ok(store_list_processes(&tx, test_arena(), &(Lh__Selection)LH__SELECTION__INIT,
                                   running_only, &processes));
    return processes;
}

static const struct lh_history *load(struct lh_fleet *fleet)
{
    stored_processes processes = list(false);
    LH_AUTO(transaction_end) struct transaction tx = {0};
    assert_ok(store_begin_read(rig->store, &tx));
    int64_t unreadable = 0;
    for (size_t i = 0; i < processes.count; i++)
        assert_ok(history_load(&tx, &processes.items[i],
                               &(struct history_plan){.range = {0, INT64_MAX}}, fleet,
                               &unreadable));
    assert_int_equal(unreadable, 0);
    assert_ok(store_load_stacks(&tx, fleet, &(const char *){NULL}));
    return fleet->processes.items;
}

static const struct lh_stack *first_stack(struct lh_fleet *fleet)
{
    const struct lh_history *process = load(fleet);
    return lh_fleet_stack(fleet, lh_cursor_at(process->snapshots.items, 0).row.stack);
}

TEST(files_join_one_history_in_any_order_and_count_once)
{
    assert_int_equal(import(shop_line(600, 3000)).snapshots_added, 1);
    Lh__ImportReply first = import(shop_line(0, 1000));
    Lh__ImportReply mixed = import(test_text("%s%s", shop_line(0, 1000), shop_line(60, 2000)));
    assert_int_equal(mixed.snapshots_added, 1);
    assert_int_equal(mixed.snapshots_known, 1);
    assert_string_equal(mixed.snapshots[0]->id, first.snapshots[0]->id);
    assert_false(import(shop_line(600, 3000)).has_kept_whole_until_unix_ms);

    LH_AUTO(lh_fleet_deinit) struct lh_fleet fleet = {0};
    const struct lh_history *shop = load(&fleet);
    assert_int_equal(fleet.processes.count, 1);
    assert_int_equal(shop->snapshots.count, 3);
    const int64_t ages_ms[] = {0, 60000, 600000};
    for (size_t i = 0; i < LH_COUNT(ages_ms); i++) {
        assert_int_equal(shop->snapshots.items[i].age_ms, ages_ms[i]);
        assert_int_equal(lh_snapshot_live_bytes(&shop->snapshots.items[i], LH__KIND__HEAP),
                         1000 * (i + 1));
    }
    assert_false(shop->counts_frees || shop->end_is_reported || shop->ended);
    assert_int_equal(list(true).items[0].shown.live_bytes, 3000);
}

TEST(a_clash_stores_nothing_of_the_import)
{
    import(shop_line(60, 2000));
    char *lines = test_text("%s%s%s", line("\"node\": \"web-2\",", 0, "\"f\"", 1),
                            shop_line(0, 1000), shop_line(60, 2001));
    assert_fails(import_packed(pack(lines), &(Lh__ImportReply){0}), LH_MALFORMED,
                 "shop on web-1 already has a different snapshot");
    assert_int_equal(rig_number(rig, "SELECT count(*) FROM snapshot"), 1);
    assert_int_equal(rig_number(rig, "SELECT count(*) FROM process"), 1);
    assert_int_equal(rig_number(rig, "SELECT count(*) FROM node"), 1);
}

TEST(a_file_that_is_read_again_with_other_binaries_is_known_by_its_totals)
{
    import(line("", 0, "{\"module\": \"shop\", \"offset\": \"0x10\"}", 2000));
    Lh__ImportReply reply =
        import(test_text("%s%s", line("", 0, "\"put\"", 2000), line("", 60, "\"put\"", 3000)));
    assert_int_equal(reply.snapshots_known, 1);
    assert_int_equal(reply.snapshots_added, 1);
    assert_contains(reply.notes[0], "For 1 snapshot the server had the same total");
    LH_AUTO(lh_fleet_deinit) struct lh_fleet fleet = {0};
    assert_null(first_stack(&fleet)->frames[0].function);
}

TEST(an_import_whose_sender_has_gone_stores_nothing)
{
    is_cancelled = true;
    struct lh_error *err = import_packed(pack(shop_line(0, 1)), &(Lh__ImportReply){0});
    is_cancelled = false;
    assert_fails(err, LH_FAILED, "cancelled");
    assert_int_equal(list(false).count, 0);
}

TEST(deep_stacks_and_long_names_come_back_whole)
{
    char *frames = test_text("\"%03000d\"", 7);
    for (int i = 1; i < 3 * LH_MAX_DEPTH; i++)
        frames = test_text("%s, {\"module\": \"a.dll\", \"offset\": \"0x%x\"}", frames, i);
    import(line("", 0, frames, 1));
    LH_AUTO(lh_fleet_deinit) struct lh_fleet fleet = {0};
    const struct lh_stack *stack = first_stack(&fleet);
    assert_int_equal(stack->depth, 3 * LH_MAX_DEPTH);
    assert_int_equal(strlen(stack->frames[0].function), 3000);
    assert_false(stack->frames[0].has_offset);
    assert_string_equal(stack->frames[300].module, "a.dll");
    assert_int_equal(stack->frames[300].offset, 300);
    assert_string_equal(fleet.processes.items[0].service, LH_IMPORT_UNNAMED);
}

TEST(an_unnamed_frame_gains_its_name_later_and_a_named_one_keeps_its_own)
{
    import(line("", 0,
                "{\"module\": \"shop\", \"module_id\": \"" BUILD_ID "\", \"offset\": \"0x10\"},"
                "{\"function\": \"given\", \"module_id\": \"" BUILD_ID "\", \"offset\": \"0x10\"}",
                1));
    LH_AUTO(lh_fleet_deinit) struct lh_fleet before = {0};
    assert_null(first_stack(&before)->frames[0].function);
    assert_int_equal(rig_number(rig, "SELECT count(*) FROM location WHERE body IS NULL"), 1);

    Lh__Function inner = LH__FUNCTION__INIT, outer = LH__FUNCTION__INIT;
    inner.name = "inner";
    outer.name = "outer";
    Lh__Location location = LH__LOCATION__INIT;
    location.offset = 0x10;
    location.functions = (Lh__Function *[]){&inner, &outer};
    location.n_functions = 2;
    int64_t module = rig_number(rig, "SELECT id FROM module");
    rig_commit(rig);
    assert_ok(store_begin_write(rig->store, &rig->tx));
    assert_ok(store_name_location(&rig->tx, module, &location));
    LH_AUTO(lh_fleet_deinit) struct lh_fleet after = {0};
    const struct lh_stack *stack = first_stack(&after);
    assert_int_equal(stack->depth, 3);
    assert_true(stack->frames[0].inlined);
    assert_string_equal(stack->frames[1].function, "outer");
    assert_string_equal(stack->frames[2].function, "given");
}

TEST(an_agent_and_an_import_leave_each_others_rows_alone)
{
    rig_greet(rig, "web-1");
    Lh__Report *report = report_new();
    Lh__ProcessReport *own = report_add_process(report, 1, 42, "shop");
    own->started_unix_ms = SITE_EPOCH_SECONDS * 1000LL;
    LH_PB_SET(own, observed_since_unix_ms, own->started_unix_ms);
    rig_ingest(rig, test_arena(), "web-1", report);
    char *fields = test_text("\"node\": \"web-1\", \"pid\": 42, \"started\": %d, \"node_counters\":"
                             " [{\"time\": %d, \"available_bytes\": 5}],",
                             SITE_EPOCH_SECONDS, SITE_EPOCH_SECONDS);
    Lh__ImportReply reply = import(test_text("%s%s", line(fields, 9, "", 1), shop_line(0, 1000)));
    assert_int_equal(reply.snapshots_added, 1);
    assert_contains(reply.notes[0], "Left out 1 process");
    assert_contains(reply.notes[1], "counters of 1 node");
    assert_int_equal(rig_number(rig, "SELECT sum(samples) FROM node_sample"), 0);

    uint64_t key = (uint64_t)rig_number(rig, "SELECT max(file_key) FROM process");
    report = report_new();
    report_add_snapshot(report, key, NULL, snapshot_of(99, 1, 7));
    report->inventory = lh_pb_new(test_arena(), &lh__inventory__descriptor);
    assert_int_equal(rig_ingest(rig, test_arena(), "web-1", report).n_restart_processes, 1);
    stored_processes running = list(true);
    assert_int_equal(running.count, 1);
    assert_true(running.items[0].shown.imported);
    assert_int_equal(running.items[0].shown.live_bytes, 1000);
}

TEST(an_imported_node_is_no_agent_until_one_joins_under_its_name)
{
    import(shop_line(0, 1000));
    assert_ok(store_begin_write(rig->store, &rig->tx));
    const Lh__Selection all = LH__SELECTION__INIT;
    Lh__NodesReply agents = LH__NODES_REPLY__INIT, known = LH__NODES_REPLY__INIT;
    assert_ok(store_list_nodes(&rig->tx, test_arena(), &all, &agents));
    assert_ok(store_list_known_nodes(&rig->tx, test_arena(), &all, &known));
    assert_int_equal(agents.n_nodes, 0);
    assert_true(known.nodes[0]->imported);
    for (int joins = 0; joins < 2; joins++) {
        bool is_new;
        assert_ok(store_add_node(&rig->tx, "web-1", &is_new));
        assert_int_equal(is_new, !joins);
    }
}

TEST(a_process_has_ended_once_a_later_one_is_imported)
{
    for (int pid = 2; pid > 0; pid--)
        import(line(test_text("\"pid\": %d, \"started\": %d,", pid, SITE_EPOCH_SECONDS + 100 * pid),
                    100 * pid + 50, "", 1));
    assert_int_equal(list(false).count, 2);
    assert_int_equal(list(true).count, 1);
    assert_int_equal(list(true).items[0].shown.pid, 2);
}

static Lh__ImportReply import_counter(enum lh_counter counter, int64_t second, double value,
                                      size_t *rounded)
{
    LH_AUTO(lh_fleet_deinit) struct lh_fleet fleet = {0};
    struct lh_node_history node = {.name = "win-1"};
    struct lh_point point = {(SITE_EPOCH_SECONDS + second) * 1000, value};
    struct lh_history process = {
        .node = "win-1", .service = "w3wp", .observed_since_unix_ms = point.time_unix_ms};
    assert_ok(lh_counters_add(&fleet.arena, &process.counters, counter, NULL, point));
    assert_ok(lh_counters_add(&fleet.arena, &node.counters, LH_COUNTER_NODE_AVAILABLE, NULL,
                              (struct lh_point){point.time_unix_ms, 1}));
    struct lh_series other = process.counters.series.items[0];
    other.counter = LH_COUNTER_OTHER;
    assert_true(LH_PUSH(&fleet.arena, &process.counters.series, other) &&
                LH_PUSH(&fleet.arena, &fleet.processes, process) &&
                LH_PUSH(&fleet.arena, &fleet.nodes, node));
    Lh__ImportReply reply;
    assert_ok(import_packed(pack_fleet(&fleet, rounded), &reply));
    return reply;
}

TEST(counters_join_by_time_and_by_column)
{
    size_t rounded;
    assert_int_equal(import_counter(LH_COUNTER_PRIVATE, 60, 2000.6, &rounded).samples_added, 2);
    assert_int_equal(rounded, 1);
    assert_int_equal(import_counter(LH_COUNTER_THREADS, 60, 8, &rounded).samples_added, 1);
    assert_int_equal(import_counter(LH_COUNTER_PRIVATE, 0, 1000, &rounded).samples_added, 2);
    Lh__ImportReply again = import_counter(LH_COUNTER_PRIVATE, 60, 5, &rounded);
    assert_int_equal(again.samples_known, 2);
    assert_contains(again.notes[0], "already had another value");

    stored_processes processes = list(true);
    assert_int_equal(processes.count, 1);
    assert_int_equal(processes.items[0].shown.private_bytes, 2001);
    LH_AUTO(transaction_end) struct transaction tx = {0};
    assert_ok(store_begin_read(rig->store, &tx));
    struct lh_counters counters = {0};
    assert_ok(store_load_samples(&tx, (struct sample_owner){processes.items[0].id, NULL},
                                 (struct time_range){0, INT64_MAX}, 10, test_arena(), &counters));
    assert_int_equal(lh_counters_growth(&counters), 1001);
    assert_int_equal(lh_counters_latest(&counters, LH_COUNTER_THREADS), 8);
    transaction_end(&tx);

    // With no pid, only its size shows that it is a new process.
    import_counter(LH_COUNTER_PRIVATE, 120, 900, &rounded);
    assert_int_equal(list(false).count, 2);
}

static int64_t snapshots_after_days(int days)
{
    for (int day = 0; day < days; day++) {
        rig->now_unix_ms += LH_DAY_MS;
        rig_settle(rig);
    }
    int64_t count = rig_number(rig, "SELECT count(*) FROM snapshot");
    rig_commit(rig);
    return count;
}

TEST(old_files_stay_whole_until_the_day_announced_and_then_age_as_usual)
{
    const int64_t years_ago = -3 * 365 * 86400LL;
    rig_settle(rig);
    Lh__ImportReply old = import(test_text("%s%s", line("", years_ago, "\"old\"", 1),
                                           line("", years_ago + 60, "\"old\"", 2)));
    assert_contains(old.notes[0], "Keep the files: they go back to 2020-11-14");
    assert_int_equal(old.kept_whole_until_unix_ms, rig->now_unix_ms + 28 * LH_DAY_MS);
    Lh__ImportReply recent =
        import(test_text("%s%s%s", shop_line(0, 1), shop_line(60, 2), shop_line(120, 3)));
    assert_int_equal(recent.n_notes, 0);
    assert_int_equal(snapshots_after_days(27), 5);
    LH_AUTO(lh_fleet_deinit) struct lh_fleet fleet = {0};
    assert_string_equal(first_stack(&fleet)->frames[0].function, "old");
    assert_int_equal(snapshots_after_days(2), 2);
    assert_int_equal(list(false).count, 1);
}

/// Counters of a process and of its node, and a snapshot of another process.
static void import_minute(int64_t minute)
{
    import_counter(LH_COUNTER_PRIVATE, 60 * minute, 1000, &(size_t){0});
    import(shop_line(60 * minute, 1000));
}

TEST(an_import_between_a_plan_of_retention_and_its_write_stays_whole)
{
    rig_settle(rig);
    for (int64_t minute = 0; minute <= 6; minute += 2)
        import_minute(minute);
    import(test_text("%s%s%s", line("", 0, "", 1), line("", 60, "", 2), line("", 120, "", 3)));
    assert_int_equal(snapshots_after_days(27), 4 + 3);
    rig->now_unix_ms += LH_DAY_MS;
    struct round round = {.store = rig->store,
                          .now_unix_ms = rig->now_unix_ms,
                          .policy = RETENTION_USUAL,
                          .node_silence_ms = RETENTION_USUAL.hourly_ms,
                          .expiry_ms = RETENTION_USUAL.daily_ms};
    assert_ok(store_begin_write(rig->store, &rig->tx));
    assert_ok(store_load_retention(&rig->tx, &round.state));
    rig_commit(rig);
    LH_AUTO(visits_deinit) struct visits of_processes = {0};
    LH_AUTO(visits_deinit) struct visits of_nodes = {0};
    assert_ok(visits_plan(&round, false, &of_processes, &(bool){false}));
    assert_ok(visits_plan(&round, true, &of_nodes, &(bool){false}));
    assert_true(of_processes.batch.edits.count && of_nodes.batch.edits.count);

    import_minute(3);
    assert_ok(visits_carry_out(&round, &of_processes));
    assert_ok(visits_carry_out(&round, &of_nodes));
    // The process that nothing was added to has been thinned in the same write.
    assert_int_equal(rig_number(rig, "SELECT count(*) FROM snapshot"), 5 + 2);
    assert_int_equal(snapshots_after_days(27), 5 + 2);
    assert_int_equal(rig_number(rig, "SELECT sum(samples) FROM sample"), 5);
    assert_int_equal(rig_number(rig, "SELECT sum(samples) FROM node_sample"), 5);
    assert_int_equal(snapshots_after_days(2), 2 + 2);
}

TEST(an_import_into_a_partition_that_was_found_expired_keeps_it)
{
    assert_ok(store_make_partitions(rig->store, SITE_EPOCH_SECONDS * 1000LL - STORE_PARTITION_MS));
    import_minute(0);
    int64_t dropped = 0;
    assert_ok(store_drop_partitions(rig->store, rig->now_unix_ms + 400 * LH_DAY_MS, &dropped));
    assert_int_equal(dropped, store_is_shared(rig->store) ? 3 : 0); // those of the span before
    assert_int_equal(rig_number(rig, "SELECT count(*) FROM snapshot"), 1);
    assert_int_equal(rig_number(rig, "SELECT count(*) FROM sample"), 1);
    assert_int_equal(rig_number(rig, "SELECT count(*) FROM node_sample"), 1);
}

static Lh__Import *unpacked_shop(void)
{
    Lh__Import *sent;
    assert_ok(lh_pb_unpack(test_arena(), &lh__import__descriptor, pack(shop_line(0, 1)), &sent));
    return sent;
}

static struct lh_error *import_message(const Lh__Import *sent)
{
    struct lh_bytes packed;
    assert_ok(lh_pb_pack(test_arena(), &sent->base, &packed));
    return import_packed(packed, &(Lh__ImportReply){0});
}

TEST(the_server_distrusts_what_it_is_sent)
{
    Lh__Import *sent = unpacked_shop();
    sent->stacks[0]->id++;
    assert_fails(import_message(sent), LH_MALFORMED, "a stack that the import lacks");
    (sent = unpacked_shop())->n_frames = 1;
    assert_fails(import_message(sent), LH_MALFORMED, "names frame 1 of 1");
    (sent = unpacked_shop())->processes[0]->pid = -1;
    assert_fails(import_message(sent), LH_MALFORMED, "its pid is -1, which is out of range");
    (sent = unpacked_shop())->processes[0]->service = test_text("%0600d", 0);
    assert_fails(import_message(sent), LH_LIMIT, "its service is longer");
    Lh__FileProcess *process = (sent = unpacked_shop())->processes[0];
    process->snapshots = (ProtobufCBinaryData[]){process->snapshots[0], process->snapshots[0]};
    process->n_snapshots = 2;
    assert_fails(import_message(sent), LH_MALFORMED, "not later than the one before");
    assert_int_equal(rig_number(rig, "SELECT count(*) FROM stack"), 0);

    (sent = unpacked_shop())->frames[0]->function = "a\033[2Jb";
    assert_ok(import_message(sent));
    LH_AUTO(lh_fleet_deinit) struct lh_fleet fleet = {0};
    assert_string_equal(first_stack(&fleet)->frames[0].function, "a?[2Jb");
}

TEST(pieces_must_add_up_and_abandoned_ones_are_collected)
{
    assert_ok(store_begin_write(rig->store, &rig->tx));
    assert_ok(store_add_import_piece(&rig->tx, 7, 0, lh_bytes_of_text("ab"), rig->now_unix_ms));
    assert_ok(store_add_import_piece(&rig->tx, 7, 2, lh_bytes_of_text("cd"), rig->now_unix_ms));
    LH_AUTO(lh_buffer_deinit) struct lh_buffer joined = {0};
    assert_ok(store_join_import_pieces(&rig->tx, 7, 4, &joined));
    assert_string_equal(lh_buffer_text(&joined), "abcd");
    lh_buffer_deinit(&joined);
    assert_fails(store_join_import_pieces(&rig->tx, 7, 5, &joined), LH_NOT_FOUND, "is missing");
    snapshots_after_days(2);
    assert_int_equal(rig_number(rig, "SELECT count(*) FROM import_piece"), 0);
}

#define ON_A_NEW_STORE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_A_NEW_STORE(files_join_one_history_in_any_order_and_count_once),
        ON_A_NEW_STORE(a_clash_stores_nothing_of_the_import),
        ON_A_NEW_STORE(a_file_that_is_read_again_with_other_binaries_is_known_by_its_totals),
        ON_A_NEW_STORE(an_import_whose_sender_has_gone_stores_nothing),
        ON_A_NEW_STORE(deep_stacks_and_long_names_come_back_whole),
        ON_A_NEW_STORE(an_unnamed_frame_gains_its_name_later_and_a_named_one_keeps_its_own),
        ON_A_NEW_STORE(an_agent_and_an_import_leave_each_others_rows_alone),
        ON_A_NEW_STORE(an_imported_node_is_no_agent_until_one_joins_under_its_name),
        ON_A_NEW_STORE(a_process_has_ended_once_a_later_one_is_imported),
        ON_A_NEW_STORE(counters_join_by_time_and_by_column),
        ON_A_NEW_STORE(old_files_stay_whole_until_the_day_announced_and_then_age_as_usual),
        ON_A_NEW_STORE(an_import_between_a_plan_of_retention_and_its_write_stays_whole),
        ON_A_NEW_STORE(an_import_into_a_partition_that_was_found_expired_keeps_it),
        ON_A_NEW_STORE(the_server_distrusts_what_it_is_sent),
        ON_A_NEW_STORE(pieces_must_add_up_and_abandoned_ones_are_collected),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
