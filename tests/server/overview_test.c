// The queries behind the web page's views, on a small fleet with a history.
#include "tests/bench/fleet/fill.h"
#include "tests/bench/fleet/program.h"
#include "tests/server/site.h"
#include "tests/support/cli.h"

enum { NODES = 3, SNAPSHOTS = 30, LEAK_BYTES_PER_HOUR = 600 << 20, ROOM_BYTES = 1 << 30 };

static struct site site;
static const char *home;
static int64_t began_unix_ms;

/// Half an hour of a version, which ends `days` after the first began.
static void run_version(const char *service, const char *version, int days, bool leaks, bool ends)
{
    struct store *store = NULL;
    assert_ok(store_open(site.database, &store));
    assert_ok(fill_store(store,
                         (struct fill_plan){.service = service,
                                            .processes = NODES,
                                            .snapshots = SNAPSHOTS,
                                            .last_unix_ms = began_unix_ms + days * LH_DAY_MS,
                                            .stacks = 100,
                                            .leak_bytes_per_hour = leaks ? LEAK_BYTES_PER_HOUR : -1,
                                            .version = version,
                                            .run = days,
                                            .ends = ends,
                                            .room_bytes = ROOM_BYTES}));
    store_close(store);
}

static char *leak_of(const char *service)
{
    json_t *leaks = cli_ask(home, WORDS("leaks", "--service", service));
    assert_string_equal(cli_text(leaks, "findings.0.frames.1.function"), PROGRAM_LEAKING_FUNCTION);
    return (char *)cli_text(leaks, "findings.0.id");
}

static Lh__ShowReply *show(char *id)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_SHOW);
    query->show->id = id;
    return site_ask(&site, query)->show;
}

TEST(service_sums_what_runs_and_lists_versions_that_have_ended)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_SERVICES), *ps = query_of(LH__QUERY__BODY_PS);
    query->services->select->service = ps->ps->select->service = "shop";
    const Lh__ServiceSummary *shop = site_ask(&site, query)->services->services[0];
    const Lh__PsReply *running = site_ask(&site, ps)->ps;
    int64_t private_bytes = 0;
    for (size_t i = 0; i < running->n_processes; i++)
        private_bytes += running->processes[i]->private_bytes;
    assert_int_equal(shop->private_bytes, private_bytes);
    assert_int_equal(shop->nodes, NODES);
    assert_int_equal(shop->processes, NODES);
    assert_int_equal(shop->processes_ended, NODES);
    assert_int_equal(shop->n_versions, 2);
    assert_string_equal(shop->versions[0]->version, "1");
    assert_int_equal(shop->versions[0]->processes, 0);
    assert_int_equal(shop->versions[1]->processes, NODES);

    LH_PB_SET(query->services->select, since_unix_ms, shop->last_snapshot_unix_ms - LH_HOUR_MS);
    shop = site_ask(&site, query)->services->services[0];
    assert_int_equal(shop->trend_nodes, NODES);
    assert_in_range(shop->n_trend, 20, 24);
    double last = shop->trend[shop->n_trend - 1]->value;
    assert_float_equal(last, (double)private_bytes / NODES, 1);
    assert_true(last - shop->trend[0]->value > LEAK_BYTES_PER_HOUR / 4.0);
    struct child cli = cli_run(home, WORDS("services"));
    assert_contains(child_output(&cli), "shop");
}

TEST(leak_of_a_release_is_found_beside_the_healthy_one_before_it)
{
    const Lh__Finding *finding = show(leak_of("shop"))->finding;
    assert_int_equal(finding->verdict, LH__VERDICT__LEAK);
}

TEST(forecast_reaches_the_limit_when_the_finding_says)
{
    run_version("cart", "1", 10, true, false);
    const Lh__ShowReply *shown = show(leak_of("cart"));
    const Lh__LimitForecast *forecast = shown->forecast;
    assert_string_equal(forecast->node, shown->finding->limit_node);
    assert_int_equal(forecast->scope, LH__LIMIT_FORECAST__SCOPE__CGROUP);
    assert_float_equal(3600 * (double)(forecast->limit_bytes - forecast->used_bytes) /
                           (double)forecast->bytes_per_hour,
                       (double)shown->finding->seconds_to_limit, 2);
    assert_true(forecast->points[0]->live_bytes < forecast->used_bytes);
    assert_in_range(began_unix_ms + 10 * LH_DAY_MS - shown->timeline->versions[0]->released_unix_ms,
                    SNAPSHOTS * LH_MINUTE_MS, (SNAPSHOTS + 1) * LH_MINUTE_MS);
}

/// Checks that it is a tree whose boxes hold their callees.
static const Lh__FlameReply *flame(const Lh__Query *query)
{
    const Lh__FlameReply *tree = site_ask(&site, query)->flame;
    int64_t *inner = LH_NEW(test_arena(), int64_t, tree->n_parent);
    assert_int_equal(tree->parent[0], -1);
    for (size_t i = 1; i < tree->n_parent; i++) {
        assert_in_range(tree->parent[i], 0, i - 1);
        assert_true(tree->name[i] < tree->n_names);
        assert_true((inner[tree->parent[i]] += tree->bytes[i]) <= tree->bytes[tree->parent[i]]);
    }
    return tree;
}

TEST(call_tree_is_bounded_and_a_path_gives_its_subtree)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_FLAME), *top = query_of(LH__QUERY__BODY_TOP);
    query->flame->select->service = top->top->select->service = "shop";
    const Lh__FlameReply *whole = flame(query);
    assert_int_equal(whole->bytes[0], site_ask(&site, top)->top->live_bytes);
    assert_false(whole->truncated);
    assert_true(whole->n_parent > 200);

    LH_PB_SET(query->flame, most_boxes, 200);
    const Lh__FlameReply *coarse = flame(query);
    assert_true(coarse->truncated && coarse->n_parent <= 200);
    assert_int_equal(coarse->bytes[0], whole->bytes[0]);

    size_t box = 1; // the first that is not of everything
    for (bool is_last = false; !is_last; box += !is_last) {
        assert_true(LH_PB_ADD(test_arena(), query->flame, path, whole->names[whole->name[box]]));
        is_last = whole->bytes[box] < whole->bytes[0];
    }
    assert_int_equal(flame(query)->bytes[0], whole->bytes[box]);
    query->flame->path[0] = "nowhere";
    assert_contains(
        site_ask(&site, query)->flame->notes[site_ask(&site, query)->flame->n_notes - 1],
        "No stack begins");
    query->flame->most_boxes = 1;
    assert_fails(ask_as(site.operator_credentials, query), LH_USAGE, "most_boxes");
}

TEST(call_tree_of_two_versions_has_the_rise)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_FLAME);
    query->flame->select->service = "shop";
    query->flame->from_version = "1";
    query->flame->to_version = "2";
    const Lh__FlameReply *tree = flame(query);
    assert_int_equal(tree->n_rise_bytes, tree->n_parent);
    assert_in_range(tree->rise_bytes[0], LEAK_BYTES_PER_HOUR / 4, LEAK_BYTES_PER_HOUR);
    assert_true(tree->after_bytes[0] - tree->before_bytes[0] <= tree->bytes[0]);
}

TEST(finding_that_was_fixed_long_ago_is_shown_as_it_was)
{
    run_version("mail", "1", 0, true, true);
    char *id = leak_of("mail");
    run_version("mail", "2", 10, false, false);
    const Lh__ShowReply *shown = show(id);
    assert_string_equal(shown->finding->id, id);
    assert_contains(shown->notes[shown->n_notes - 1], "no longer shows");
    assert_null(shown->forecast);
    Lh__Query *query = query_of(LH__QUERY__BODY_FLAME);
    query->flame->finding_id = id;
    assert_int_equal(flame(query)->bytes[0], shown->finding->live_bytes);
}

static const Lh__Node *node_named(char *name)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_NODES);
    query->nodes->select->node = name;
    return site_ask(&site, query)->nodes->nodes[0];
}

TEST(each_silent_node_says_why)
{
    site_join(&site, "agent", "new");
    assert_int_equal(node_named("new")->health, LH__NODE__HEALTH__NEVER_SEEN);
    struct fake_agent agent = fake_agent_start(&site, "old", NULL);
    assert_int_equal(node_named("old")->health, LH__NODE__HEALTH__REPORTING);
    assert_int_equal(node_named("old")->n_problems, 0);
    Lh__Report *report = report_new();
    report->spool_problem = "no space";
    fake_agent_report(&agent, report);
    assert_int_equal(node_named("old")->health, LH__NODE__HEALTH__IMPAIRED);
    assert_string_equal(node_named("old")->problems[0]->what, "Cannot use its spool (no space)");
    fake_agent_stop(&agent);
    wait_until(node_named("old")->health == LH__NODE__HEALTH__AWAY);
    struct child cli = cli_run(home, WORDS("nodes", "--node", "old"));
    assert_contains(child_output(&cli), "Not connected (last heard");
    cli_ask(home, WORDS("access", "revoke", "old"));
    assert_int_equal(node_named("old")->health, LH__NODE__HEALTH__REVOKED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(service_sums_what_runs_and_lists_versions_that_have_ended),
        cmocka_unit_test(leak_of_a_release_is_found_beside_the_healthy_one_before_it),
        cmocka_unit_test(forecast_reaches_the_limit_when_the_finding_says),
        cmocka_unit_test(call_tree_is_bounded_and_a_path_gives_its_subtree),
        cmocka_unit_test(call_tree_of_two_versions_has_the_rise),
        cmocka_unit_test(finding_that_was_fixed_long_ago_is_shown_as_it_was),
        cmocka_unit_test(each_silent_node_says_why),
    };
    site = site_start_with("keep-all = 4w\n");
    home = test_text("%s/operator", site.state);
    began_unix_ms = lh_now_unix_ms() - 10 * LH_DAY_MS;
    run_version("shop", "1", 9, false, true);
    run_version("shop", "2", 10, true, false);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    site_stop(&site);
    return failures;
}
