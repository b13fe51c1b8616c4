// Managed snapshots of the real .NET runtimes, from the CLI: through three agents and the store to
// `top`, `diff`, `leaks` and a schedule.
#include <signal.h>

#include "base/clock.h"
#include "base/text.h"
#include "tests/e2e/dotnet/shop.h"
#include "tests/support/real_fleet.h"

enum { NODES = 3, ARRAYS = 15, CACHE_BYTES = 300000000, SUBSCRIBERS = 3000, FOR_A_VERDICT = 7 };
enum { SLACK_BYTES = 1000000 };

static struct real_fleet fleet;
static struct real_node nodes[NODES];

static int set_up(LH_UNUSED void **state)
{
    static const char *const names[NODES] = {"north", "east", "west"};
    fleet = real_fleet_start(NULL);
    for (int i = 0; i < NODES; i++)
        nodes[i] = real_node_join(&fleet, names[i], "--interval 1s --allow-heap-graph");
    return 0;
}

static struct shop start(const struct real_node *node, int runtime, const char *service,
                         bool is_probed)
{
    return shop_start((struct shop_options){
        .runtime = runtime,
        .launcher = is_probed
                        ? WORDS(test_built("bin/leakhound"), "exec", "--service", service, "--")
                        : NULL,
        .environment = WORDS(test_text("LEAKHOUND_HOME=%s", node->state),
                             test_text("LEAKHOUND_SERVICE=%s", service))});
}

#define ASK(...) cli_ask(fleet.home, WORDS(__VA_ARGS__))
#define COUNT_TYPES(service)                                                                       \
    "snapshot", "--service", service, "--kind", "managed", "--max-pause", "1m"

static int64_t number_at(json_t *value, const char *path)
{
    return json_integer_value(cli_at(value, path));
}

static size_t count_at(json_t *value, const char *path)
{
    return json_array_size(cli_at(value, path));
}

static const char *notes_of(json_t *reply)
{
    char *dumped = json_dumps(cli_at(reply, "notes"), 0);
    const char *notes = test_text("%s", dumped);
    free(dumped);
    return notes;
}

static const char *take_types(const char *service)
{
    json_t *reply = ASK(COUNT_TYPES(service));
    assert_true(number_at(reply, "snapshots.0.pause_us") > 0);
    return cli_text(reply, "snapshots.0.id");
}

/// The reply follows the report of every process that has started or ended.
static void catch_up(void)
{
    cli_run(fleet.home, WORDS("snapshot"));
}

static void finish(struct shop *shop)
{
    assert_int_equal(child_wait(&shop->child), 0);
    catch_up();
}

static void assert_refused(const char *const *words, const char *reason)
{
    struct child cli = cli_run(fleet.home, words);
    assert_contains(child_errors(&cli), reason);
    assert_int_not_equal(cli.status, 0);
}

static void assert_cache_is_first(json_t *top)
{
    assert_string_equal(cli_text(top, "kind"), "managed");
    assert_int_equal(number_at(top, "processes"), 1);
    assert_string_equal(cli_text(top, "stacks.0.frames.0.function"), "System.Byte[]");
    assert_int_equal(number_at(top, "stacks.0.large_count"), ARRAYS);
    assert_in_range(number_at(top, "stacks.0.large_bytes"), CACHE_BYTES, CACHE_BYTES + 1024);
}

TEST(the_cache_leads_top_beside_the_probe_and_falls_in_diff)
{
    const char *service = test_text("cache-%d", shop_runtime(state));
    struct shop shop = start(&nodes[0], shop_runtime(state), service, true);
    shop_call(&shop, "Native.Leak 100 100000");
    for (int i = 0; i < 3; i++)
        shop_call(&shop, "Cache.Fill");
    const char *full = take_types(service);
    json_t *heap = ASK("top", "--service", service);
    assert_string_equal(cli_text(heap, "kind"), "heap");
    assert_true(number_at(heap, "live_bytes") > SLACK_BYTES);
    const char *native = cli_text(ASK("snapshot", "--service", service), "snapshots.0.id");
    assert_cache_is_first(ASK("top", "--service", service, "--kind", "managed"));
    struct child text =
        cli_run(fleet.home, WORDS("top", "--service", service, "--kind", "managed"));
    assert_contains(child_output(&text), "in 15 large objects\n  > System.Byte[]");
    assert_contains(child_output(&text), " types; --limit 0 shows all.");
    assert_int_equal(count_at(ASK("ps", "--service", service), "processes"), 1);
    assert_int_equal(number_at(ASK("leaks", "--service", service), "processes"), 1);
    assert_int_equal(number_at(ASK("nodes", "--node", nodes[0].name), "nodes.0.processes_probed"),
                     1);
    assert_refused(WORDS("diff", full, native), "says nothing of the managed heap");

    shop_call(&shop, "Cache.Clear");
    const char *cleared = take_types(service);
    json_t *diffs[] = {ASK("diff", full, cleared),
                       ASK("diff", "--service", service, "--kind", "managed")};
    for (size_t i = 0; i < LH_COUNT(diffs); i++)
        assert_in_range(-number_at(diffs[i], "delta_bytes"), CACHE_BYTES - SLACK_BYTES,
                        CACHE_BYTES + SLACK_BYTES);
    finish(&shop);
}

TEST(types_stay_with_their_process_through_a_restart_and_its_end)
{
    struct shop shop = start(&nodes[1], 0, "lasting", false);
    const char *pid = test_text("%d", shop.process.pid);
    ASK("snapshot", "--node", nodes[1].name, "--pid", pid, "--kind", "managed", "--max-pause",
        "1m");
    child_stop(&nodes[1].agent, SIGTERM);
    real_node_restart(&nodes[1]);
    catch_up();
    for (int i = 0; i < 3; i++)
        shop_call(&shop, "Cache.Fill");
    assert_int_equal(number_at(ASK("top", "--service", "lasting"), "processes"), 1);
    take_types("lasting");
    assert_cache_is_first(ASK("top", "--service", "lasting"));
    struct child cli = cli_run(fleet.home, WORDS("top", "--service", "lasting"));
    assert_contains(child_output(&cli), "leakhound why --service lasting --type 'System.Byte[]'");
    assert_int_equal(number_at(ASK("services", "--node", nodes[1].name), "services.0.processes"),
                     1);
    assert_true(number_at(ASK("diff", "--pid", pid), "delta_bytes") > CACHE_BYTES - SLACK_BYTES);
    assert_contains(notes_of(ASK("top", "--pid", pid, "--kind", "heap")), "not seen");

    finish(&shop);
    assert_int_equal(count_at(ASK("ps", "--all", "--service", "lasting"), "processes"), 1);
    assert_int_equal(
        number_at(ASK("top", "--service", "lasting", "--kind", "managed"), "processes"), 0);
    assert_cache_is_first(ASK("top", "--pid", pid));
}

static bool is_of_the_event(const char *type)
{
    return lh_text_equal(type, "Shop.Subscriber") || lh_text_starts_with(type, "System.Action") ||
           lh_text_equal(type, "System.Object[]");
}

/// Gives the id of the subscribers' finding.
static const char *assert_only_the_event_leaks(json_t *findings)
{
    const char *id = NULL;
    for (size_t i = 0; i < json_array_size(findings); i++) {
        json_t *finding = json_array_get(findings, i);
        const char *type = cli_text(finding, "frames.0.function");
        if (!lh_text_equal(cli_text(finding, "kind"), "managed") ||
            lh_text_equal(cli_text(finding, "verdict"), "level"))
            continue;
        if (!is_of_the_event(type))
            fail_msg("%s is taken to grow", type);
        if (!lh_text_equal(type, "Shop.Subscriber"))
            continue;
        assert_string_equal(cli_text(finding, "verdict"), "leak");
        assert_int_equal(number_at(finding, "nodes_growing"), NODES);
        id = cli_text(finding, "id");
    }
    assert_non_null(id);
    return id;
}

TEST(subscribers_on_three_nodes_are_a_leak)
{
    struct shop shops[NODES];
    for (int i = 0; i < NODES; i++)
        shops[i] = start(&nodes[i], 0, "events", i == 0);
    catch_up();
    assert_contains(notes_of(ASK("leaks", "--service", "events")), "snapshot --kind managed");
    ASK("schedule", "add", "types", "--service", "events", "--cron", "@yearly", "--managed",
        "--max-pause", "1m");
    // A leak is steady in time, so each round adds in proportion to the time that has passed.
    int64_t began_ms = lh_now_boot_ms(), subscribed = 0;
    json_t *report = NULL;
    for (int round = 1; round <= FOR_A_VERDICT + 3; round++) {
        int64_t due = (lh_now_boot_ms() - began_ms) * SUBSCRIBERS / LH_SECOND_MS + 1;
        for (int i = 0; i < NODES; i++)
            shop_call(&shops[i], "Events.Subscribe %d", (int)(due - subscribed));
        subscribed = due;
        if (round <= FOR_A_VERDICT + 1)
            assert_int_equal(count_at(ASK(COUNT_TYPES("events")), "snapshots"), NODES);
        else
            report = ASK("schedule", "run", "types");
        if (round == 2)
            assert_contains(notes_of(ASK("leaks", "--service", "events")),
                            "need 5 more managed snapshots");
    }
    json_t *leaks = ASK("leaks", "--service", "events", "--limit", "0");
    assert_int_equal(number_at(leaks, "processes"), NODES);
    assert_lacks(notes_of(leaks), "not seen");
    const char *id = assert_only_the_event_leaks(cli_at(leaks, "findings"));
    assert_string_equal(cli_text(ASK("show", id), "finding.kind"), "managed");
    assert_string_equal(cli_text(ASK("why", id, "--max-pause", "1m"), "stacks.0.held_by.0.root"),
                        "static PriceChanged");

    assert_only_the_event_leaks(cli_at(report, "findings"));
    assert_true(number_at(report, "services.0.managed_bytes") >
                number_at(report, "services.0.previous_managed_bytes"));
    bool has_subscribers = false;
    for (size_t i = 0; i < count_at(report, "changes"); i++)
        has_subscribers |=
            lh_text_equal(cli_text(report, test_text("changes.%zu.stack.frames.0.function", i)),
                          "Shop.Subscriber");
    assert_true(has_subscribers);
    for (int i = 0; i < NODES; i++)
        assert_int_equal(child_wait(&shops[i].child), 0);
}

TEST(each_refusal_has_its_reason)
{
    struct real_node closed = real_node_join(&fleet, "closed", "--interval 1s");
    struct shop shops[] = {start(&closed, 0, "shy", false), start(&nodes[2], 0, "shy", false)};
    struct child cli =
        cli_run(fleet.home, WORDS("snapshot", "--kind", "managed", "--max-pause", "1ms"));
    assert_int_not_equal(cli.status, 0);
    assert_contains(child_errors(&cli), "allow-heap-graph");
    assert_contains(child_errors(&cli), "2 of 2 .NET processes gave no snapshot");
    json_t *top = ASK("top", "--service", "shy", "--kind", "managed");
    assert_int_equal(number_at(top, "processes"), 0);
    assert_contains(notes_of(top), "snapshot --kind managed");
    assert_refused(WORDS("snapshot", "--max-pause", "1s"), "only --kind managed pauses");
    assert_refused(WORDS(COUNT_TYPES("none")), "No running .NET process matches");
    for (size_t i = 0; i < LH_COUNT(shops); i++)
        assert_int_equal(child_wait(&shops[i].child), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SHOP_TESTS(the_cache_leads_top_beside_the_probe_and_falls_in_diff),
        cmocka_unit_test(types_stay_with_their_process_through_a_restart_and_its_end),
        cmocka_unit_test(subscribers_on_three_nodes_are_a_leak),
        cmocka_unit_test(each_refusal_has_its_reason),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
