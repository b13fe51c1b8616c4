// Managed hunts on the real .NET runtimes, from the CLI.
#include <poll.h>
#include <signal.h>

#include "base/text.h"
#include "tests/e2e/dotnet/shop.h"
#include "tests/support/real_fleet.h"

enum { MOST_ORDERS = 600, ORDER_GAP_MS = 150, ORDERS_BEFORE_KILL = 9 };

static struct real_fleet fleet;
static struct real_node open_node, closed_node;

static int set_up(LH_UNUSED void **state)
{
    fleet = real_fleet_start(NULL);
    open_node = real_node_join(&fleet, "open", "--interval 200ms --allow-heap-graph");
    closed_node = real_node_join(&fleet, "closed", "--interval 200ms");
    return 0;
}

static struct shop start(const struct real_node *node, int runtime, const char *service)
{
    return shop_start(
        (struct shop_options){.runtime = runtime,
                              .environment = WORDS(test_text("LEAKHOUND_HOME=%s", node->state),
                                                   test_text("LEAKHOUND_SERVICE=%s", service))});
}

static json_t *find_by(json_t *list, const char *path, const char *part)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (strstr(cli_text(json_array_get(list, i), path), part))
            return json_array_get(list, i);
    fail_msg("no %s has %s in %s", path, part, json_dumps(list, 0));
    return NULL;
}

static const char *method_of(json_t *report, const char *type, int rank)
{
    json_t *found = find_by(cli_at(report, "allocations.types"), "type", type);
    json_t *allocator = cli_at(found, test_text("allocators.%d", rank));
    int blame = (int)json_integer_value(cli_at(allocator, "blame"));
    return cli_text(allocator, test_text("frames.%d.function", blame));
}

/// The gaps are the leak's pace.
static json_t *leak_until_the_hunt_ends(struct shop *shop, bool kills_server)
{
    for (int i = 0; i < MOST_ORDERS; i++) {
        shop_call(shop, "Orders.Place 1000");
        poll(NULL, 0, ORDER_GAP_MS);
        if (kills_server && i == ORDERS_BEFORE_KILL) {
            child_stop(&fleet.server, SIGKILL);
            real_fleet_restart(&fleet);
        }
        if (i % 4)
            continue;
        json_t *report = cli_ask(fleet.home, WORDS("hunt", "report"));
        if (lh_text_equal(cli_text(report, "hunt.state"), "ended"))
            return report;
    }
    fail_msg("the hunt did not end");
    return NULL;
}

TEST(a_hunt_names_the_methods_that_allocate_what_grows)
{
    const char *service = test_text("shop%d", shop_runtime(state));
    struct shop shop = start(&open_node, shop_runtime(state), service);
    cli_ask(fleet.home, WORDS("hunt", "start", "--service", service, "--kind", "managed", "--every",
                              "500ms", "--for", "3m", "--max-pause", "1m"));
    json_t *report = leak_until_the_hunt_ends(&shop, shop_runtime(state) == 10);
    assert_string_equal(cli_text(report, "findings.0.frames.0.function"), "System.Byte[]");
    assert_string_equal(cli_text(report, "findings.0.verdict"), "leak");
    assert_string_equal(method_of(report, "System.Byte[]", 0), "Shop.Cache.Add");
    assert_string_equal(method_of(report, "System.Byte[]", 1), "Shop.Orders.Log");
    assert_string_equal(method_of(report, "System.Decimal]]", 0), "Shop.Orders.AddLines");
    assert_string_equal(method_of(report, "[System.Int32][]", 0), "Shop.Orders.Grow");
    assert_true(json_integer_value(cli_at(report, "processes.0.longest_pause_us")) > 0);

    struct child cli = cli_run(fleet.home, WORDS("hunt", "report"));
    assert_contains(child_output(&cli), "allocation, not survival");
    assert_contains(child_output(&cli), "through System.Array.Resize");
    assert_contains(child_output(&cli),
                    test_text("leakhound why --service %s --type 'System.Byte[]'", service));
    cli = cli_run(fleet.home, WORDS("show", cli_text(report, "findings.0.id")));
    assert_contains(child_output(&cli), "Shop.Cache.Add");
    assert_int_equal(child_wait(&shop.child), 0);
}

TEST(a_cache_that_is_filled_in_three_bursts_is_traced_to_its_method)
{
    struct shop shop = start(&open_node, 0, "attic");
    cli_ask(fleet.home, WORDS("hunt", "start", "--service", "attic", "--kind", "managed", "--every",
                              "2s", "--for", "3m", "--max-pause", "1m"));
    for (int64_t arrays = 5; arrays <= 15; arrays += 5) {
        wait_until(shop_call(&shop, "Heap.IsRecorded"));
        assert_int_equal(shop_call(&shop, "Cache.Fill"), arrays);
        wait_until(!shop_call(&shop, "Heap.IsRecorded"));
    }
    wait_until(shop_call(&shop, "Heap.IsRecorded"));
    cli_ask(fleet.home, WORDS("hunt", "stop"));
    json_t *report = cli_ask(fleet.home, WORDS("hunt", "report"));
    assert_string_equal(cli_text(report, "findings.0.frames.0.function"), "System.Byte[]");
    assert_string_equal(method_of(report, "System.Byte[]", 0), "Shop.Cache.Add");
    assert_int_equal(child_wait(&shop.child), 0);
}

TEST(a_refusal_is_reported_and_a_native_hunt_points_to_the_managed_one)
{
    struct shop shop = start(&closed_node, 0, "till");
    wait_until(real_fleet_connected(&fleet) == 2);
    struct child cli = cli_run(
        fleet.home, WORDS("hunt", "start", "--service", "till", "--kind", "managed", "--wait"));
    assert_int_equal(cli.status, 1);
    assert_contains(child_output(&cli), "allow-heap-graph");
    cli_run(fleet.home, WORDS("hunt", "start", "--service", "till", "--wait"));
    assert_contains(cli_text(cli_ask(fleet.home, WORDS("hunt", "report")), "choice.1"),
                    "hunt start --kind managed");
    assert_int_equal(child_wait(&shop.child), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SHOP_TESTS(a_hunt_names_the_methods_that_allocate_what_grows),
        cmocka_unit_test(a_cache_that_is_filled_in_three_bursts_is_traced_to_its_method),
        cmocka_unit_test(a_refusal_is_reported_and_a_native_hunt_points_to_the_managed_one),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
