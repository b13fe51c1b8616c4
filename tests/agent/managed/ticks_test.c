#include "agent/collect/dotnet/diagnostics.h"
#include "agent/managed/allocators.h"
#include "agent/managed/gc_dump.h"
#include "proto/stack.h"
#include "tests/agent/collect/dotnet/stream.h"
#include "tests/support/check.h"

enum { TICK = 1, METHOD, METHOD_BYTES = 0x100 };

#define AT(...) (uint64_t[]){__VA_ARGS__}, LH_COUNT(((uint64_t[]){__VA_ARGS__}))

struct writing {
    struct lh_buffer out;
    uint32_t sequence;
    struct ticks ticks;
    Lh__Allocations all;
};

static void writing_deinit(struct writing *writing)
{
    lh_buffer_deinit(&writing->out);
    ticks_deinit(&writing->ticks);
}

static struct writing begin(void)
{
    struct writing writing = {.all = LH__ALLOCATIONS__INIT};
    stream_begin(&writing.out, 4);
    stream_describe(&writing.out, TICK, DOTNET_RUNTIME_PROVIDER, 10, "");
    stream_describe(&writing.out, METHOD, TICKS_RUNDOWN_PROVIDER, 144, "");
    return writing;
}

static void put(struct writing *writing, uint32_t kind, uint32_t stack, struct lh_bytes payload)
{
    struct stream_event event = {kind, ++writing->sequence, stack, 1, .payload = payload};
    stream_events(&writing->out, &event, 1);
}

static void tick(struct writing *writing, const char *type, uint64_t bytes,
                 const uint64_t *addresses, size_t depth)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer payload = {0};
    lh_buffer_append(&payload, (uint8_t[10]){0}, 10);
    STREAM_PUT(&payload, uint64_t, bytes);
    STREAM_PUT(&payload, uint64_t, 0);
    stream_put_text(&payload, type);
    stream_stack(&writing->out, 1, addresses, depth);
    put(writing, TICK, 1, lh_buffer_bytes(&payload));
    stream_sequence_point(&writing->out, 1, writing->sequence);
}

static void method(struct writing *writing, uint64_t start, const char *owner, const char *name)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer payload = {0};
    lh_buffer_append(&payload, (uint8_t[16]){0}, 16);
    STREAM_PUT(&payload, uint64_t, start);
    STREAM_PUT(&payload, uint32_t, METHOD_BYTES);
    STREAM_PUT(&payload, uint64_t, 0);
    stream_put_text(&payload, owner);
    stream_put_text(&payload, name);
    put(writing, METHOD, 0, lh_buffer_bytes(&payload));
}

static struct lh_error *read_back(struct writing *writing)
{
    stream_end(&writing->out);
    struct nettrace *reader;
    LH_TRY(nettrace_create(ticks_take, &writing->ticks, &reader));
    struct lh_error *error = nettrace_feed(reader, lh_buffer_bytes(&writing->out));
    nettrace_destroy(reader);
    return error ? error : allocators_list(test_arena(), &writing->ticks, &writing->all);
}

static const Lh__Allocator *first_of(const struct writing *writing, const char *type)
{
    const Lh__TypeAllocations *found = lh_allocations_find(&writing->all, type);
    assert_true(found && found->n_allocators);
    return found->allocators[0];
}

TEST(a_long_type_is_named_as_in_a_heap_graph)
{
    LH_AUTO(writing_deinit) struct writing writing = begin();
    const char *type = test_text("List%0*d", 2 * LH_MAX_TYPE_BYTES, 1);
    tick(&writing, type, 100, AT(0x1010));
    assert_ok(read_back(&writing));
    LH_AUTO(lh_buffer_deinit) struct lh_buffer told = {0};
    stream_put_text(&told, type);
    struct lh_reader in = lh_reader_of(lh_buffer_bytes(&told));
    assert_int_equal(first_of(&writing, gc_dump_read_type_name(&in, test_arena()))->ticks, 1);
}

TEST(stacks_of_one_method_are_summed_and_the_heaviest_is_kept)
{
    LH_AUTO(writing_deinit) struct writing writing = begin();
    tick(&writing, "A", 100, AT(0x1010, 0x2010));
    tick(&writing, "A", 250, AT(0x2020));
    tick(&writing, "A", 100, AT(0x1020, 0x3010));
    tick(&writing, "A", 100, AT(0x1020, 0x3010));
    tick(&writing, "B", 900, AT(0x1010, 0x2010));
    method(&writing, 0x1000, "Shop.Cache", "Add");
    method(&writing, 0x2000, "Shop.Cart", "Fill");
    method(&writing, 0x3000, "Shop.Till", "Pay");
    assert_ok(read_back(&writing));
    assert_string_equal(writing.all.types[0]->type, "B");
    assert_int_equal(writing.all.types[1]->allocated_bytes, 550);
    assert_int_equal(writing.all.types[1]->n_allocators, 2);
    const Lh__Allocator *first = first_of(&writing, "A");
    assert_string_equal(lh_allocator_method(first), "Shop.Cache.Add");
    assert_int_equal(first->allocated_bytes, 300);
    assert_int_equal(first->ticks, 3);
    assert_string_equal(first->frames[1]->function, "Shop.Till.Pay");
}

TEST(the_runtime_does_not_take_the_blame)
{
    LH_AUTO(writing_deinit) struct writing writing = begin();
    tick(&writing, "own", 1, AT(0x9999, 0x1010, 0x2010, 0x3010));
    tick(&writing, "framework", 1, AT(0x1010, 0x2010));
    method(&writing, 0x1000, "System.Array", "Resize");
    method(&writing, 0x2000, "Microsoft.Extensions.Caching.Memory.MemoryCache", "SetEntry");
    method(&writing, 0x3000, "Systematic.Orders", "Grow");
    assert_ok(read_back(&writing));
    assert_string_equal(lh_allocator_method(first_of(&writing, "own")), "Systematic.Orders.Grow");
    assert_int_equal(first_of(&writing, "framework")->blame, 1);
}

TEST(an_address_outside_every_method_gets_no_name)
{
    LH_AUTO(writing_deinit) struct writing writing = begin();
    tick(&writing, "A", 1, AT(0x1000, 0x1100, 0x1101));
    method(&writing, 0x1000, "Shop.Cache", "Add");
    assert_ok(read_back(&writing));
    Lh__Frame **frames = first_of(&writing, "A")->frames;
    assert_null(frames[0]->function);
    assert_string_equal(frames[1]->function, "Shop.Cache.Add");
    assert_null(frames[2]->function);
    assert_string_equal(frames[2]->offset, "0x1101");
}

TEST(a_deep_stack_keeps_its_blamed_frame)
{
    LH_AUTO(writing_deinit) struct writing writing = begin();
    uint64_t addresses[90];
    for (size_t i = 0; i < LH_COUNT(addresses); i++)
        addresses[i] = i == 60 ? 0x2010 : 0x1010;
    tick(&writing, "A", 1, addresses, LH_COUNT(addresses));
    method(&writing, 0x1000, "System.Text.Json.Reader", "Read");
    method(&writing, 0x2000, "Shop.Cart", "Parse");
    assert_ok(read_back(&writing));
    const Lh__Allocator *first = first_of(&writing, "A");
    assert_string_equal(lh_allocator_method(first), "Shop.Cart.Parse");
    assert_int_equal(first->n_frames, LH_ALLOCATIONS_MOST_FRAMES);
    assert_true(first->cut);
}

TEST(stacks_beyond_the_limit_still_count_for_their_type)
{
    LH_AUTO(writing_deinit) struct writing writing = begin();
    for (uint64_t i = 0; i < TICKS_MOST_SITES + 50; i++)
        tick(&writing, "A", 1, AT(i + 1));
    assert_ok(read_back(&writing));
    assert_int_equal(writing.ticks.sites.count, TICKS_MOST_SITES + 1);
    assert_int_equal(writing.all.types[0]->allocated_bytes, TICKS_MOST_SITES + 50);
}

TEST(a_short_or_absurd_tick_is_refused)
{
    LH_AUTO(writing_deinit) struct writing cut = begin();
    put(&cut, TICK, 0, lh_bytes_of_text("short"));
    assert_fails(read_back(&cut), LH_MALFORMED, "event 10");
    LH_AUTO(writing_deinit) struct writing absurd = begin();
    tick(&absurd, "A", UINT64_MAX, AT(1));
    assert_fails(read_back(&absurd), LH_MALFORMED, "a tick has");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_type_is_named_as_in_a_heap_graph),
        cmocka_unit_test(stacks_of_one_method_are_summed_and_the_heaviest_is_kept),
        cmocka_unit_test(the_runtime_does_not_take_the_blame),
        cmocka_unit_test(an_address_outside_every_method_gets_no_name),
        cmocka_unit_test(a_deep_stack_keeps_its_blamed_frame),
        cmocka_unit_test(stacks_beyond_the_limit_still_count_for_their_type),
        cmocka_unit_test(a_short_or_absurd_tick_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
