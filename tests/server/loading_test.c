// How much of each process's history a query reads when the fleet is too large for all of it.
#include "server/api/loading.h"
#include "server/hub/roster.h"
#include "tests/server/site.h"

/// A snapshot costs its one row, and one for itself.
enum { PROCESSES = 12, SNAPSHOTS = 20, LEAST_SNAPSHOTS = 4, ROWS_A_ROUND = 2 * PROCESSES };

static void report_fleet(struct site *site)
{
    Lh__Report *report = report_new();
    uint64_t stack = report_add_stack(report, NULL, 0x1000);
    for (uint64_t key = 1; key <= PROCESSES; key++) {
        report_add_process(report, key, (int64_t)key, key == 1 ? "cart" : "shop");
        for (int64_t i = 1; i <= SNAPSHOTS; i++)
            report_add_snapshot(report, key, NULL, snapshot_of(60 * i, stack, i));
    }
    struct fake_agent agent = fake_agent_start(site, "a", NULL);
    fake_agent_report(&agent, report);
    fake_agent_stop(&agent);
}

/// Every `stride`-th process of a service must have `snapshots`, and the others only their last.
static void assert_loads(const struct api *api, int64_t most_rows, size_t stride, size_t snapshots)
{
    atomic_bool is_cancelled = false;
    struct asking asking = {.api = api, .arena = test_arena(), .is_cancelled = &is_cancelled};
    Lh__Selection select = LH__SELECTION__INIT;
    struct load_plan plan = {.choice.select = &select,
                             .most_snapshots = SNAPSHOTS,
                             .most_rows = most_rows,
                             .least_snapshots = LEAST_SNAPSHOTS};
    LH_AUTO(loaded_deinit) struct loaded loaded = loaded_init();
    assert_ok(load_selection(&asking, &plan, &loaded));
    assert_int_equal(loaded.fleet.processes.count, PROCESSES);
    for (size_t i = 0; i < PROCESSES; i++) {
        const struct lh_history *process = &loaded.fleet.processes.items[i];
        size_t count = process->snapshots.count;
        assert_int_equal(count, i && (i - 1) % stride ? 1 : snapshots);
        assert_int_equal(
            lh_snapshot_live_bytes(&process->snapshots.items[count - 1], LH__KIND__HEAP),
            SNAPSHOTS);
    }
    if (stride > 1)
        assert_contains(loaded.notes.items[0], test_text("1 in %zu was read over time", stride));
    else
        for (size_t i = 0; i < loaded.notes.count; i++)
            assert_lacks(loaded.notes.items[i], "over time");
}

TEST(histories_are_thinned_first_and_then_kept_for_only_some_processes)
{
    struct site site = site_start();
    report_fleet(&site);
    site_stop(&site);
    struct api api = {0};
    assert_ok(store_open(site.database, &api.store));
    assert_ok(roster_create(NULL, &api.roster));
    const int64_t round = ROWS_A_ROUND;
    assert_loads(&api, 0, 1, SNAPSHOTS);
    assert_loads(&api, 100 * round, 1, SNAPSHOTS);
    assert_loads(&api, 10 * round, 1, 10);
    assert_loads(&api, LEAST_SNAPSHOTS * round, 1, LEAST_SNAPSHOTS);
    assert_loads(&api, LEAST_SNAPSHOTS * round - 1, 2, LEAST_SNAPSHOTS);
    assert_loads(&api, round, LEAST_SNAPSHOTS, LEAST_SNAPSHOTS);
    roster_destroy(api.roster);
    store_close(api.store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(histories_are_thinned_first_and_then_kept_for_only_some_processes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
