// Heap graphs and recordings of the real runtimes, as the agent's tasks take them.
#include <glob.h>
#include <pthread.h>
#include <signal.h>

#include "agent/collect/proc/procfs.h"
#include "agent/control/inspection.h"
#include "base/file.h"
#include "base/text.h"
#include "proto/allocations.h"
#include "proto/size_class.h"
#include "tests/e2e/dotnet/shop.h"
#include "tests/e2e/memory_cgroup.h"

enum { NODES = 100000, NODE_BYTES = 32, ARRAY_BYTES = 1000024 };

static struct inspection_order order_for(const struct shop *shop)
{
    return (struct inspection_order){.aim = INSPECT_MANAGED_TYPES,
                                     .pid = shop->process.pid,
                                     .start_ticks = shop->process.start_ticks,
                                     .max_pause_ms = LH_MINUTE_MS};
}

static struct lh_error *take(struct inspection_order order, Lh__Inspection **inspection)
{
    return inspection_run(test_arena(), &order, inspection);
}

static void assert_row(const Lh__TypeTable *table, const char *type, uint64_t objects,
                       uint64_t object_bytes)
{
    for (size_t i = 0; i < table->n_types; i++) {
        if (lh_text_equal(table->names[table->types[i]], type) &&
            table->size_classes[i] == lh_size_class_of(object_bytes)) {
            assert_int_equal(table->objects[i], objects);
            assert_int_equal(table->bytes[i], objects * object_bytes);
            return;
        }
    }
    fail_msg("no row of %s", type);
}

static void assert_nodes(const struct shop *shop, uint64_t count)
{
    Lh__Inspection *inspection;
    assert_ok(take(order_for(shop), &inspection));
    assert_null(inspection->loss);
    assert_true(inspection->pause_us > 0);
    assert_row(inspection->types, "Shop.Node", count, NODE_BYTES);
}

/// One that listens, and one for each open trace.
static int diagnostics_threads(const struct shop *shop)
{
    glob_t names;
    assert_int_equal(glob(test_text("/proc/%d/task/*/comm", shop->process.pid), 0, NULL, &names),
                     0);
    int count = 0;
    for (size_t i = 0; i < names.gl_pathc; i++) {
        struct lh_bytes name = {0};
        lh_error_free(lh_file_read(test_arena(), names.gl_pathv[i], LH_KIB, &name));
        count += lh_bytes_start_with(name, ".NET EventPipe");
    }
    globfree(&names);
    return count;
}

TEST(types_are_exact_and_named_each_time_beside_another_trace)
{
    struct shop shop = shop_start((struct shop_options){.runtime = shop_runtime(state)});
    shop_call(&shop, "Roots.Tree %d", NODES);
    shop_call(&shop, "Cache.Add 3 1000000");
    struct dotnet_order passive = {&(struct dotnet_provider){DOTNET_RUNTIME_PROVIDER, 1, 4, NULL},
                                   1, .buffer_mib = 1};
    struct dotnet_trace other;
    assert_ok(dotnet_trace_start(shop.process, &passive, lh_now_boot_ms() + LH_MINUTE_MS, &other));
    assert_nodes(&shop, NODES);
    wait_until(diagnostics_threads(&shop) == 2);
    Lh__Inspection *inspection;
    assert_ok(take(order_for(&shop), &inspection));
    assert_null(inspection->loss);
    assert_row(inspection->types, "System.Byte[]", 3, ARRAY_BYTES);
    dotnet_trace_close(&other);
    assert_int_equal(child_wait(&shop.child), 0);
}

TEST(a_lossy_graph_is_taken_once_more_and_never_reported)
{
    struct shop shop = shop_start((struct shop_options){.runtime = shop_runtime(state)});
    shop_call(&shop, "Roots.List %d", NODES);
    struct inspection_order order = order_for(&shop);
    order.buffer_mib = 1;
    Lh__Inspection *inspection;
    assert_ok(take(order, &inspection));
    assert_int_equal(inspection->loss->buffer_mib, 1);
    assert_row(inspection->types, "Shop.Node", NODES, NODE_BYTES);

    shop_call(&shop, "Roots.List %d", 2 * NODES);
    assert_fails(take(order, &inspection), LH_LIMIT, "incomplete from a buffer of 8 MiB");
    assert_null(inspection->types);
    assert_int_equal(child_wait(&shop.child), 0);
}

TEST(a_pause_that_would_be_too_long_is_never_begun)
{
    struct shop shop = shop_start((struct shop_options){0});
    shop_call(&shop, "Roots.Tree %d", NODES);
    int64_t collections = shop_call(&shop, "Heap.Collections");
    struct inspection_order order = order_for(&shop);
    order.max_pause_ms = 1;
    Lh__Inspection *inspection;
    assert_fails(take(order, &inspection), LH_LIMIT, "--max-pause");
    order.only_plans = true;
    assert_ok(take(order, &inspection));
    if (!inspection->plan->guessed)
        assert_in_range(inspection->plan->bytes, NODES * 44, NODES * 44 * 2);
    assert_int_equal(shop_call(&shop, "Heap.Collections"), collections);
    assert_int_equal(child_wait(&shop.child), 0);
    assert_fails(take(order, &inspection), LH_NOT_FOUND, "has ended");
}

/// The runtime gives itself such a limit in any container that has one.
TEST(a_heap_with_a_hard_limit_is_not_underestimated)
{
    enum { MANY_NODES = 5 * NODES };
    struct shop shop = shop_start((struct shop_options){
        .runtime = shop_runtime(state), .environment = WORDS("DOTNET_GCHeapHardLimit=0x6000000")});
    shop_call(&shop, "Roots.Tree %d", MANY_NODES);
    struct inspection_order order = order_for(&shop);
    order.only_plans = true;
    Lh__Inspection *inspection;
    assert_ok(take(order, &inspection));
    if (!inspection->plan->guessed)
        assert_in_range(inspection->plan->bytes, MANY_NODES * 44 / 2, MANY_NODES * 44 * 3);
    assert_int_equal(child_wait(&shop.child), 0);
}

TEST(a_buffer_that_its_cgroup_cannot_hold_is_refused)
{
    struct shop shop = shop_start((struct shop_options){0});
    shop_call(&shop, "Roots.Tree %d", 20 * NODES);
    make_cgroup(64 * LH_MIB);
    confine(shop.process.pid);
    int64_t collections = shop_call(&shop, "Heap.Collections");
    assert_fails(take(order_for(&shop), &(Lh__Inspection *){NULL}), LH_LIMIT,
                 "its cgroup has only");
    assert_int_equal(shop_call(&shop, "Heap.Collections"), collections);
    assert_int_equal(child_wait(&shop.child), 0);
}

TEST(a_recording_that_its_cgroup_cannot_hold_is_refused)
{
    struct shop shop = shop_start((struct shop_options){0});
    make_cgroup(18 * LH_MIB);
    confine(shop.process.pid);
    struct inspection_order order = order_for(&shop);
    order.aim = INSPECT_ALLOCATIONS;
    order.for_ms = 1;
    assert_fails(inspection_record(test_arena(), &order, &(Lh__Allocations *){NULL}), LH_LIMIT,
                 "its cgroup has only");
    assert_int_equal(child_wait(&shop.child), 0);
}

struct attempt {
    pthread_t thread;
    struct inspection_order order;
    struct lh_arena arena;
    Lh__Inspection *inspection;
    struct lh_error *error;
    Lh__Allocations *allocations;
};

static void *make_attempt(void *context)
{
    struct attempt *attempt = context;
    attempt->error =
        attempt->order.aim == INSPECT_ALLOCATIONS
            ? inspection_record(&attempt->arena, &attempt->order, &attempt->allocations)
            : inspection_run(&attempt->arena, &attempt->order, &attempt->inspection);
    return NULL;
}

static void begin(struct attempt *attempt, struct inspection_order order)
{
    *attempt = (struct attempt){.order = order};
    assert_int_equal(pthread_create(&attempt->thread, NULL, make_attempt, attempt), 0);
}

static struct lh_error *await(struct attempt *attempt)
{
    pthread_join(attempt->thread, NULL);
    lh_arena_absorb(test_arena(), &attempt->arena);
    return attempt->error;
}

TEST(graphs_of_one_process_take_turns)
{
    struct shop shop = shop_start((struct shop_options){0});
    shop_call(&shop, "Roots.Tree %d", NODES);
    struct attempt attempts[3];
    for (size_t i = 0; i < LH_COUNT(attempts); i++)
        begin(&attempts[i], order_for(&shop));
    for (size_t i = 0; i < LH_COUNT(attempts); i++) {
        assert_ok(await(&attempts[i]));
        assert_null(attempts[i].inspection->loss);
        assert_row(attempts[i].inspection->types, "Shop.Node", NODES, NODE_BYTES);
    }
    assert_int_equal(child_wait(&shop.child), 0);
}

static int64_t peak_bytes(const struct shop *shop)
{
    struct proc_status status;
    assert_ok(proc_read_status(shop->process.pid, &status));
    return status.peak_bytes;
}

/// Returns while the runtime fills its buffer.
static struct shop begin_large_graph(int runtime, struct attempt *attempt,
                                     const atomic_bool *is_abandoned)
{
    struct shop shop = shop_start((struct shop_options){.runtime = runtime});
    shop_call(&shop, "Roots.Tree %d", 20 * NODES);
    shop_call(&shop, "Heap.Collect");
    int64_t before = peak_bytes(&shop);
    struct inspection_order order = order_for(&shop);
    order.is_abandoned = is_abandoned;
    begin(attempt, order);
    wait_until(peak_bytes(&shop) > before + 8 * (int64_t)LH_MIB);
    return shop;
}

TEST(an_abandoned_graph_leaves_no_trace_open)
{
    atomic_bool is_abandoned = false;
    struct attempt attempt;
    struct shop shop = begin_large_graph(shop_runtime(state), &attempt, &is_abandoned);
    kill(shop.process.pid, SIGSTOP);
    is_abandoned = true;
    assert_fails(await(&attempt), LH_UNAVAILABLE, "called off");
    kill(shop.process.pid, SIGCONT);
    shop_call(&shop, "Roots.Tree %d", NODES);
    assert_nodes(&shop, NODES);
    wait_until(diagnostics_threads(&shop) == 1);
    assert_int_equal(child_wait(&shop.child), 0);
}

TEST(a_process_that_ends_during_its_graph_is_said_to_have_ended)
{
    struct attempt attempt;
    struct shop shop = begin_large_graph(0, &attempt, NULL);
    child_stop(&shop.child, SIGKILL);
    assert_fails(await(&attempt), LH_NOT_FOUND, "ended");
}

/// Returns once the trace is open.
static void begin_recording(const struct shop *shop, int64_t for_ms,
                            const atomic_bool *is_abandoned, struct attempt *attempt)
{
    struct inspection_order order = order_for(shop);
    order.aim = INSPECT_ALLOCATIONS;
    order.for_ms = for_ms;
    order.is_abandoned = is_abandoned;
    begin(attempt, order);
    wait_until(diagnostics_threads(shop) > 1);
}

TEST(a_graph_waits_for_a_recording_and_both_name_each_type_alike)
{
    struct shop shop = shop_start((struct shop_options){.runtime = shop_runtime(state)});
    struct attempt recording;
    begin_recording(&shop, 1500, NULL, &recording);
    shop_call(&shop, "Orders.Place 20000");
    Lh__Inspection *graph;
    assert_ok(take(order_for(&shop), &graph));
    assert_null(graph->loss);
    assert_ok(await(&recording));
    int lines = 0;
    for (size_t i = 0; i < graph->types->n_names; i++) {
        const char *name = graph->types->names[i];
        const Lh__TypeAllocations *type = lh_allocations_find(recording.allocations, name);
        if (type && strstr(name, "Line"))
            lines += lh_text_equal(lh_allocator_method(type->allocators[0]),
                                   lh_text_ends_with(name, "[]") ? "Shop.Orders.Grow"
                                                                 : "Shop.Orders.AddLines");
    }
    assert_int_equal(lines, 2);
    assert_int_equal(child_wait(&shop.child), 0);
}

TEST(a_recording_ends_when_it_is_abandoned_or_its_process_dies)
{
    struct shop shop = shop_start((struct shop_options){0});
    atomic_bool is_abandoned = false;
    struct attempt attempt;
    begin_recording(&shop, LH_LONGEST_RECORDING_MS, &is_abandoned, &attempt);
    is_abandoned = true;
    assert_fails(await(&attempt), LH_UNAVAILABLE, "called off");
    wait_until((shop_call(&shop, "Heap.Collect"), diagnostics_threads(&shop) == 1));
    begin_recording(&shop, LH_LONGEST_RECORDING_MS, NULL, &attempt);
    child_stop(&shop.child, SIGKILL);
    assert_fails(await(&attempt), LH_NOT_FOUND, "ended");
}

TEST(another_user_in_other_namespaces_is_no_obstacle)
{
    struct shop shop = shop_start((struct shop_options){.is_contained = true});
    shop_call(&shop, "Roots.Tree 1000");
    assert_nodes(&shop, 1000);
    assert_int_equal(child_wait(&shop.child), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SHOP_TESTS(types_are_exact_and_named_each_time_beside_another_trace),
        SHOP_TESTS(a_lossy_graph_is_taken_once_more_and_never_reported),
        cmocka_unit_test(a_pause_that_would_be_too_long_is_never_begun),
        SHOP_TESTS(a_heap_with_a_hard_limit_is_not_underestimated),
        cmocka_unit_test_teardown(a_buffer_that_its_cgroup_cannot_hold_is_refused, remove_cgroup),
        cmocka_unit_test_teardown(a_recording_that_its_cgroup_cannot_hold_is_refused,
                                  remove_cgroup),
        cmocka_unit_test(graphs_of_one_process_take_turns),
        SHOP_TESTS(an_abandoned_graph_leaves_no_trace_open),
        cmocka_unit_test(a_process_that_ends_during_its_graph_is_said_to_have_ended),
        SHOP_TESTS(a_graph_waits_for_a_recording_and_both_name_each_type_alike),
        cmocka_unit_test(a_recording_ends_when_it_is_abandoned_or_its_process_dies),
        cmocka_unit_test(another_user_in_other_namespaces_is_no_obstacle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
