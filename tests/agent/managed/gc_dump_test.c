// From written streams to tables of types and holdings.
#include "agent/collect/dotnet/diagnostics.h"
#include "agent/managed/managed_scan.h"
#include "agent/managed/type_table.h"
#include "base/text.h"
#include "proto/size_class.h"
#include "proto/stack.h"
#include "tests/agent/collect/dotnet/stream.h"
#include "tests/support/check.h"

enum {
    START = 1,
    END,
    RESTART,
    SUSPEND = 9,
    TYPES = 15,
    ROOTS,
    HANDLES,
    OBJECTS,
    EDGES,
    STATICS = 38
};
enum { STACK, FINALIZER, HANDLE };
enum { PINNED = 1, WEAK = 2 };
enum { THREAD = 7, STEP_NS = 1000000, SIZE = 100 };

/// Each event of the sample heap that a test may leave out.
enum part { WHOLE, NO_START, NO_END, NO_FIRST_OBJECT, NO_EDGES, NO_NAME, TWO_COLLECTIONS, DROPPED };

struct writing {
    struct lh_buffer stream, payload;
    uint32_t sequence, objects, edges;
};

#define PUT(type, value) STREAM_PUT(&w->payload, type, value)

static void emit(struct writing *w, uint32_t id)
{
    w->sequence++;
    stream_events(&w->stream,
                  &(struct stream_event){.kind = id,
                                         .sequence = w->sequence,
                                         .thread = THREAD,
                                         .time_ns = (uint64_t)w->sequence * STEP_NS,
                                         .payload = lh_buffer_bytes(&w->payload)},
                  1);
    lh_buffer_deinit(&w->payload);
}

static void collection(struct writing *w, uint32_t id, uint32_t number)
{
    PUT(uint32_t, number);
    emit(w, id);
}

static struct writing begin(void)
{
    struct writing w = {0};
    stream_begin(&w.stream, 4);
    for (uint32_t id = 1; id <= STATICS; id++)
        stream_describe(&w.stream, id, DOTNET_RUNTIME_PROVIDER, id, "");
    emit(&w, SUSPEND);
    return w;
}

static void head(struct writing *w, uint32_t index, uint32_t count)
{
    PUT(uint32_t, index);
    PUT(uint32_t, count);
    PUT(uint16_t, 0);
}

static void name_type(struct writing *w, uint64_t type, const char *name)
{
    PUT(uint32_t, 1);
    PUT(uint16_t, 0);
    PUT(uint64_t, type);
    lh_buffer_append(&w->payload, (uint8_t[17]){0}, 17);
    stream_put_text(&w->payload, name);
    PUT(uint32_t, 1);
    PUT(uint64_t, 0);
    emit(w, TYPES);
}

static void object(struct writing *w, uint64_t address, uint64_t bytes, uint64_t type,
                   uint64_t edges)
{
    head(w, w->objects++, 1);
    lh_buffer_append(&w->payload, (uint64_t[]){address, bytes, type, edges}, 32);
    emit(w, OBJECTS);
}

/// The targets end with 0.
static void edges(struct writing *w, const uint64_t *targets)
{
    uint32_t count = 0;
    while (targets[count])
        count++;
    head(w, w->edges++, count);
    for (uint32_t i = 0; i < count; i++) {
        PUT(uint64_t, targets[i]);
        PUT(uint32_t, 0);
    }
    emit(w, EDGES);
}

static void root(struct writing *w, uint64_t address, uint8_t kind, uint32_t flags)
{
    head(w, 0, 1);
    PUT(uint64_t, address);
    PUT(uint8_t, kind);
    PUT(uint32_t, flags);
    PUT(uint64_t, 0);
    emit(w, ROOTS);
}

static void static_field(struct writing *w, uint64_t slot, uint64_t address, const char *name)
{
    PUT(uint32_t, 1);
    lh_buffer_append(&w->payload, (uint8_t[10]){0}, 10);
    lh_buffer_append(&w->payload, (uint64_t[]){slot, address, 0}, 24);
    PUT(uint32_t, 0);
    stream_put_text(&w->payload, name);
    emit(w, STATICS);
}

static struct gc_dump dump;
static uint64_t lost_events;

static struct lh_error *read_back(struct writing *w, bool keeps_objects)
{
    gc_dump_deinit(&dump);
    dump = (struct gc_dump){.keeps_objects = keeps_objects};
    stream_end(&w->stream);
    struct nettrace *reader;
    assert_ok(nettrace_create(gc_dump_take, &dump, &reader));
    struct lh_error *error = nettrace_feed(reader, lh_buffer_bytes(&w->stream));
    lost_events = nettrace_lost_events(reader);
    nettrace_destroy(reader);
    lh_buffer_deinit(&w->stream);
    return error;
}

/// Each object is its own type, whose id is its address. They come in no order.
enum {
    SLOTS = 0x5000,
    CACHE = 0x1000,
    ENTRY = 0x7000,
    BLOB = 0x90000,
    LOCAL = 0x3000,
    WEAKLY = 0x6000,
    DEPENDENT = 0x2000,
    DYING = 0x8000,
    FROZEN = 0x40
};

static void read_sample(enum part part, bool keeps_objects)
{
    struct writing writing = begin(), *w = &writing;
    if (part != NO_START)
        collection(w, START, 4);
    root(w, SLOTS, HANDLE, PINNED);
    root(w, LOCAL + 8, STACK, 0);
    root(w, 0, STACK, 0);
    root(w, WEAKLY, HANDLE, WEAK);
    root(w, DYING, FINALIZER, 0);
    w->objects += part == NO_FIRST_OBJECT;
    object(w, SLOTS, SIZE, SLOTS, 1);
    object(w, CACHE, SIZE, CACHE, 2);
    edges(w, (uint64_t[]){CACHE, FROZEN, 0});
    if (part == TWO_COLLECTIONS)
        collection(w, START, 5);
    object(w, ENTRY, SIZE, ENTRY, 1);
    object(w, BLOB, LH_LARGE_FROM_BYTES, BLOB, 0);
    object(w, LOCAL, SIZE, LOCAL, 1);
    object(w, WEAKLY, SIZE, WEAKLY, 0);
    object(w, DEPENDENT, SIZE, DEPENDENT, 0);
    object(w, DYING, LH_LARGE_FROM_BYTES / 10, DYING, 0);
    if (part != NO_EDGES)
        edges(w, (uint64_t[]){ENTRY, BLOB, BLOB, 0});
    head(w, 0, 1);
    lh_buffer_append(&w->payload, (uint64_t[]){ENTRY, DEPENDENT, 0}, 24);
    emit(w, HANDLES);
    static_field(w, SLOTS + 16, CACHE, "s_cache");
    static_field(w, SLOTS + 24, 0, "s_unset");
    const struct {
        uint64_t id;
        const char *name;
    } types[] = {{SLOTS, "Slots"}, {CACHE, "Cache"},   {ENTRY, "Entry"},         {BLOB, "Blob"},
                 {LOCAL, "Local"}, {WEAKLY, "Weakly"}, {DEPENDENT, "Dependent"}, {DYING, "Blob"}};
    for (size_t i = part == NO_NAME; i < LH_COUNT(types); i++)
        name_type(w, types[i].id, types[i].name);
    if (part != NO_END)
        collection(w, END, 4);
    emit(w, RESTART);
    emit(w, SUSPEND); // as when a trace of .NET 8 ends
    collection(w, START, 6);
    collection(w, END, 6);
    emit(w, RESTART);
    stream_sequence_point(&w->stream, THREAD, w->sequence + (part == DROPPED));
    assert_ok(read_back(w, keeps_objects));
}

TEST(each_way_of_being_incomplete_is_noticed)
{
    static const char *const flaws[] = {[NO_START] = "no beginning",
                                        [NO_END] = "no end",
                                        [NO_FIRST_OBJECT] = "skip a number",
                                        [NO_EDGES] = "do not add up",
                                        [NO_NAME] = "no name",
                                        [TWO_COLLECTIONS] = "more than one collection",
                                        [DROPPED] = "dropped events"};
    for (enum part part = NO_START; part <= DROPPED; part++) {
        read_sample(part, part % 2);
        assert_contains(gc_dump_flaw(&dump, lost_events) ?: "", flaws[part]);
    }
    struct writing empty = begin();
    assert_ok(read_back(&empty, true));
    assert_contains(gc_dump_flaw(&dump, lost_events), "no objects");
}

TEST(the_pause_is_that_of_the_collection_that_described_the_heap)
{
    enum { EVENTS_IN_THE_PAUSE = 29 };
    read_sample(WHOLE, false);
    assert_int_equal(gc_times_pause_us(&dump.times), EVENTS_IN_THE_PAUSE * STEP_NS / 1000);
}

TEST(a_table_has_a_name_once_with_large_objects_apart_and_keeps_no_object)
{
    read_sample(WHOLE, false);
    assert_null(gc_dump_flaw(&dump, lost_events));
    assert_null(dump.addresses.items);
    assert_null(dump.references.items);
    Lh__TypeTable *table;
    assert_ok(type_table_make(test_arena(), &dump, &table));
    assert_int_equal(table->n_names, 7);
    assert_int_equal(table->n_types, 8);
    assert_string_equal(table->names[table->types[3]], "Blob");
    assert_int_equal(table->size_classes[3], LH_SIZE_MEDIUM);
    assert_int_equal(table->types[4], table->types[3]);
    assert_int_equal(table->size_classes[4], LH_SIZE_LARGE);
    assert_int_equal(table->bytes[4], LH_LARGE_FROM_BYTES);
    assert_int_equal(table->objects[4], 1);
}

TEST(names_that_differ_only_beyond_the_limit_stay_apart)
{
    struct writing writing = begin(), *w = &writing;
    for (int type = 1; type <= 2; type++) {
        object(w, (uint64_t)type * SLOTS, SIZE, (uint64_t)type, 0);
        name_type(w, (uint64_t)type, test_text("List%0*d", 2 * LH_MAX_TYPE_BYTES, type));
    }
    assert_ok(read_back(w, false));
    Lh__TypeTable *table;
    assert_ok(type_table_make(test_arena(), &dump, &table));
    assert_int_equal(table->n_names, 2);
    assert_contains(table->names[1], "List000");
    assert_true(strlen(table->names[1]) <= LH_MAX_TYPE_BYTES);
}

static const Lh__Holdings__Group *group_of(const Lh__HeapScan *scan, const char *type)
{
    for (size_t i = 0; i < scan->holdings->n_groups; i++)
        if (lh_text_equal(scan->labels[scan->holdings->groups[i]->group]->type, type))
            return scan->holdings->groups[i];
    fail_msg("no group of %s", type);
    return NULL;
}

static const Lh__HeapRoot *root_of(const Lh__HeapScan *scan, const char *type, size_t rank)
{
    return scan->roots[group_of(scan, type)->held_by[rank]->first_root];
}

TEST(statics_come_first_weak_roots_hold_nothing_and_dependent_handles_are_edges)
{
    read_sample(WHOLE, true);
    Lh__HeapScan *scan;
    assert_ok(managed_scan(test_arena(), &dump, 100, &scan));
    assert_string_equal(root_of(scan, "Blob", 0)->field, "s_cache"); // though Local is nearer
    const Lh__Holdings__Span *span = group_of(scan, "Blob")->held_by[0];
    assert_int_equal(span->n_path, 3);
    assert_string_equal(scan->labels[span->path[1]->label]->type, "Entry");
    assert_int_equal(root_of(scan, "Blob", 1)->kind, LH__HEAP_ROOT__KIND__FINALIZER_QUEUE);
    assert_int_equal(root_of(scan, "Local", 0)->kind, LH__HEAP_ROOT__KIND__STACK);
    assert_int_equal(root_of(scan, "Slots", 0)->kind, LH__HEAP_ROOT__KIND__PINNED_HANDLE);
    assert_string_equal(root_of(scan, "Dependent", 0)->field, "s_cache");
    assert_int_equal(group_of(scan, "Weakly")->n_held_by, 0);
    assert_int_equal(scan->holdings->lost_bytes, SIZE);
    assert_int_equal(group_of(scan, "Cache")->retained_bytes, 3 * SIZE);
    uint64_t alone = 0;
    for (size_t i = 0; i < scan->holdings->n_retained; i++)
        if (scan->holdings->retained[i]->first_root == span->first_root)
            alone += scan->holdings->retained[i]->bytes;
    assert_int_equal(alone, 3 * SIZE);
}

TEST(a_ring_at_shuffled_addresses_is_followed_whole)
{
    enum { COUNT = 1009, STRIDE = 389 };
    struct writing writing = begin(), *w = &writing;
    collection(w, START, 1);
    for (uint64_t i = 0; i < COUNT; i++) {
        uint64_t place = i * STRIDE % COUNT;
        object(w, (1 + place) * SIZE, SIZE, 1, 1);
        edges(w, (uint64_t[]){(1 + (place + 1) % COUNT) * SIZE, 0});
    }
    name_type(w, 1, "Link");
    root(w, SIZE, HANDLE, 0);
    collection(w, END, 1);
    assert_ok(read_back(w, true));
    assert_null(gc_dump_flaw(&dump, lost_events));
    Lh__HeapScan *scan;
    assert_ok(managed_scan(test_arena(), &dump, 100, &scan));
    assert_int_equal(group_of(scan, "Link")->held_by[0]->path[0]->count, COUNT);
    assert_int_equal(group_of(scan, "Link")->retained_bytes, COUNT * SIZE);
}

TEST(an_event_that_breaks_its_layout_is_an_error)
{
    static const uint32_t ids[] = {TYPES, ROOTS, HANDLES, OBJECTS, EDGES, STATICS};
    for (size_t i = 0; i < LH_COUNT(ids); i++) {
        struct writing w = begin();
        head(&w, UINT32_MAX, UINT32_MAX);
        emit(&w, ids[i]);
        assert_fails(read_back(&w, true), LH_MALFORMED, test_text("event %u", ids[i]));
    }
    struct writing w = begin();
    object(&w, SLOTS, UINT64_MAX, 1, 0);
    assert_fails(read_back(&w, true), LH_MALFORMED, "an object has");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_way_of_being_incomplete_is_noticed),
        cmocka_unit_test(the_pause_is_that_of_the_collection_that_described_the_heap),
        cmocka_unit_test(a_table_has_a_name_once_with_large_objects_apart_and_keeps_no_object),
        cmocka_unit_test(
            statics_come_first_weak_roots_hold_nothing_and_dependent_handles_are_edges),
        cmocka_unit_test(names_that_differ_only_beyond_the_limit_stay_apart),
        cmocka_unit_test(a_ring_at_shuffled_addresses_is_followed_whole),
        cmocka_unit_test(an_event_that_breaks_its_layout_is_an_error),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    gc_dump_deinit(&dump);
    return failures;
}
