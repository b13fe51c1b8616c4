// `why` on the real .NET runtimes, from the CLI. One node allows heap graphs, and the other only
// native scans.
#include "base/text.h"
#include "tests/e2e/dotnet/shop.h"
#include "tests/support/real_fleet.h"

enum { CACHE_BYTES = 300000000, SUBSCRIBERS = 5000 };

static struct real_fleet fleet;
static struct real_node open_node, native_node;

static int set_up(LH_UNUSED void **state)
{
    fleet = real_fleet_start(NULL);
    open_node = real_node_join(&fleet, "open", "--interval 200ms --allow-heap-graph");
    native_node = real_node_join(&fleet, "native", "--interval 200ms --allow-why");
    return 0;
}

static struct shop start(const struct real_node *node, int runtime, const char *setting)
{
    return shop_start(
        (struct shop_options){.runtime = runtime,
                              .environment = WORDS(test_text("LEAKHOUND_HOME=%s", node->state),
                                                   "LEAKHOUND_SERVICE=shop", setting)});
}

/// The words of `why` for the shop, followed by those given.
#define WHY(node, shop, ...)                                                                       \
    WORDS("why", "--node", (node).name, "--pid", test_text("%d", (shop)->process.pid),             \
          "--max-pause", "1m", __VA_ARGS__)

static json_t *why_type(const struct shop *shop, const char *type)
{
    return cli_ask(fleet.home, WHY(open_node, shop, "--type", type));
}

static int64_t number_at(json_t *value, const char *path)
{
    return json_integer_value(cli_at(value, path));
}

TEST(the_static_cache_is_found_and_retains_its_arrays)
{
    struct shop shop = start(&open_node, shop_runtime(state), NULL);
    for (int i = 0; i < 3; i++)
        shop_call(&shop, "Cache.Fill");
    json_t *reply = why_type(&shop, "byte[]");
    assert_string_equal(cli_text(reply, "kind"), "managed");
    assert_true(number_at(reply, "pause_us") > 0);
    assert_int_equal(number_at(reply, "stacks_total"), 1);
    assert_string_equal(cli_text(reply, "stacks.0.frames.0.function"), "System.Byte[]");
    json_t *holder = cli_at(reply, "stacks.0.held_by.0");
    assert_string_equal(cli_text(holder, "root"), "static s_entries");
    assert_string_equal(cli_text(holder, "kind"), "static");
    assert_in_range(number_at(holder, "retained_bytes"), CACHE_BYTES, CACHE_BYTES + 4096);
    assert_contains(cli_text(holder, "path.0.type"), "System.Collections.Generic.Dictionary");
    assert_string_equal(cli_text(holder, "path.2.type"), "System.Byte[]");

    struct child cli = cli_run(fleet.home, WHY(open_node, &shop, NULL));
    assert_contains(child_errors(&cli), "while .NET writes its heap");
    assert_contains(child_output(&cli), "286 MiB   286 MiB  static s_entries");
    assert_contains(child_output(&cli), "-> Dictionary<Int32, Byte[]>\n");

    shop_call(&shop, "Cache.Clear");
    assert_in_range(number_at(why_type(&shop, "System.Byte[]"), "selected.live_bytes"), 1, LH_MIB);
    assert_int_equal(child_wait(&shop.child), 0);
}

TEST(subscribers_are_held_by_their_event)
{
    struct shop shop = start(&open_node, shop_runtime(state), NULL);
    shop_call(&shop, "Events.Subscribe %d", SUBSCRIBERS);
    json_t *reply = why_type(&shop, "subscriber");
    assert_int_equal(number_at(reply, "selected.live_count"), SUBSCRIBERS);
    json_t *holder = cli_at(reply, "stacks.0.held_by.0");
    assert_string_equal(cli_text(holder, "root"), "static PriceChanged");
    assert_int_equal(number_at(holder, "bytes"), number_at(reply, "selected.live_bytes"));
    assert_string_equal(cli_text(holder, "path.3.type"), "Shop.Subscriber");

    reply = why_type(&shop, "Subscirber");
    assert_int_equal(number_at(reply, "stacks_total"), 0);
    assert_contains(cli_text(reply, "notes.0"), "Did you mean Shop.Subscriber?");
    assert_int_equal(child_wait(&shop.child), 0);
}

static const char *root_of(json_t *reply, const char *type)
{
    json_t *stacks = cli_at(reply, "stacks");
    for (size_t i = 0; i < json_array_size(stacks); i++)
        if (lh_text_equal(cli_text(json_array_get(stacks, i), "type"), type))
            return cli_text(json_array_get(stacks, i), "held_by.0.root");
    return "";
}

TEST(each_kind_of_root_is_named)
{
    struct shop shop = start(&open_node, shop_runtime(state), NULL);
    shop_call(&shop, "Roots.Each");
    json_t *reply = cli_ask(fleet.home, WHY(open_node, &shop, "--limit", "0"));
    assert_string_equal(root_of(reply, "Shop.Handled"), "strong handles");
    assert_string_equal(root_of(reply, "Shop.Local"), "threads' stacks");
    assert_string_equal(root_of(reply, "Shop.Owner"), "static Current");
    assert_string_equal(root_of(reply, "Shop.Attached"), "static Current");
    assert_int_equal(child_wait(&shop.child), 0);
}

static void assert_refused(const char *const *words, const char *reason)
{
    struct child cli = cli_run(fleet.home, words);
    assert_contains(child_errors(&cli), reason);
    assert_lacks(child_errors(&cli), "Pausing");
    assert_int_not_equal(cli.status, 0);
}

TEST(each_kind_of_heap_has_its_own_permission)
{
    struct shop shop = start(&native_node, 0, NULL);
    assert_refused(WHY(native_node, &shop, NULL), "set 'allow-heap-graph = yes'");
    json_t *reply = cli_ask(fleet.home, WHY(native_node, &shop, "--kind", "heap"));
    assert_string_equal(cli_text(reply, "kind"), "heap");
    assert_string_equal(cli_text(reply, "allocator"), "glibc");
    assert_int_equal(child_wait(&shop.child), 0);
}

TEST(refusals_come_before_any_pause)
{
    struct shop shop = start(&open_node, 0, "DOTNET_EnableDiagnostics=0");
    assert_refused(WHY(open_node, &shop, NULL), "diagnostics are switched off");
    assert_refused(WHY(open_node, &shop, "--kind", "heap"), "set 'allow-why = yes'");
    assert_refused(WHY(open_node, &shop, "--kind", "thread"), "--kind managed");
    assert_int_equal(child_wait(&shop.child), 0);
    shop = start(&open_node, 0, NULL);
    assert_refused(WHY(open_node, &shop, "--max-pause", "1ms"), "--max-pause is 1 ms");
    assert_int_equal(child_wait(&shop.child), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SHOP_TESTS(the_static_cache_is_found_and_retains_its_arrays),
        SHOP_TESTS(subscribers_are_held_by_their_event),
        SHOP_TESTS(each_kind_of_root_is_named),
        cmocka_unit_test(each_kind_of_heap_has_its_own_permission),
        cmocka_unit_test(refusals_come_before_any_pause),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
