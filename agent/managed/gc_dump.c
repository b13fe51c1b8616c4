#include "agent/managed/gc_dump.h"

#include <inttypes.h>

#include "agent/collect/dotnet/diagnostics.h"
#include "base/hash.h"
#include "base/text.h"
#include "proto/stack.h"

enum { TYPES = 15, ROOTS = 16, DEPENDENCES = 17, OBJECTS = 18, REFERENCES = 19, STATICS = 38 };
enum { ROOT_OF_STACK = 0, ROOT_OF_FINALIZER = 1, ROOT_IS_PINNED = 1, ROOT_IS_WEAK = 2 };

/// A key of a sort is its type and its size, and all records together have 32-bit indexes.
enum { SIZE_BITS = 40, MOST_TYPES = 1 << 22, MOST_RECORDS = 1 << 30 };
#define MOST_HEAP_BYTES (UINT64_C(1) << 48)

struct object_record {
    uint64_t address, bytes, type_id, reference_count;
};

struct __attribute__((packed)) reference_record {
    uint64_t target;
    uint32_t field;
};

struct __attribute__((packed)) root_record {
    uint64_t object;
    uint8_t kind;
    uint32_t flags;
    uint64_t id;
};

struct dependence_record {
    uint64_t key, value, id;
};

/// Records of one size, which are all there.
struct bulk {
    uint32_t index, count;
    const uint8_t *records;
};

void gc_dump_deinit(struct gc_dump *dump)
{
    GC_DUMP_DROP(&dump->addresses);
    GC_DUMP_DROP(&dump->references);
    GC_DUMP_DROP(&dump->object_sorts);
    GC_DUMP_DROP(&dump->reference_counts);
    GC_DUMP_DROP(&dump->roots);
    GC_DUMP_DROP(&dump->dependences);
    lh_map_deinit(&dump->type_by_id);
    lh_map_deinit(&dump->sort_by_key);
    lh_arena_deinit(&dump->arena);
}

static struct lh_error *read_bulk(struct lh_reader *in, size_t record_bytes, struct bulk *bulk)
{
    bulk->index = lh_read_u32le(in);
    bulk->count = lh_read_u32le(in);
    lh_read_bytes(in, sizeof(uint16_t));
    bulk->records = lh_read_bytes(in, bulk->count * record_bytes).data;
    return lh_reader_error(in);
}

static struct lh_error *check_count(uint64_t count, uint64_t most, const char *things)
{
    return count > most ? lh_error_new(LH_LIMIT, "it has more than %" PRIu64 " %s", most, things)
                        : NULL;
}

static struct lh_error *find_type(struct gc_dump *dump, uint64_t id, uint32_t *type)
{
    struct lh_map_entry *entry = lh_map_insert(&dump->type_by_id, id);
    LH_TRY_ALLOC(entry);
    if (!entry->number) {
        LH_TRY(check_count(dump->type_names.count + 1, MOST_TYPES, "types"));
        LH_TRY_ALLOC(LH_PUSH(&dump->arena, &dump->type_names, NULL));
        entry->number = dump->type_names.count;
    }
    *type = (uint32_t)entry->number - 1;
    return NULL;
}

char *gc_dump_read_type_name(struct lh_reader *in, struct lh_arena *arena)
{
    enum { MOST_READ_BYTES = 32 * LH_KIB, KEPT_BYTES = LH_MAX_TYPE_BYTES - sizeof "...#12345678" };
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    char *name = nettrace_read_text(in, &scratch, MOST_READ_BYTES);
    if (!name || strlen(name) <= LH_MAX_TYPE_BYTES)
        return name ? lh_arena_strdup(arena, name) : NULL;
    char *start = lh_text_clean_copy(&scratch, name, KEPT_BYTES);
    return start ? lh_arena_printf(arena, "%s...#%08x", start, (unsigned)lh_hash_text(0, name))
                 : NULL;
}

static struct lh_error *take_types(struct gc_dump *dump, struct lh_reader *in)
{
    enum { MODULE_TO_ELEMENT_TYPE_BYTES = 17 };
    uint32_t count = lh_read_u32le(in);
    lh_read_bytes(in, sizeof(uint16_t));
    for (uint32_t i = 0, type; i < count && !in->failed; i++) {
        LH_TRY(find_type(dump, lh_read_u64le(in), &type));
        lh_read_bytes(in, MODULE_TO_ELEMENT_TYPE_BYTES);
        char *name = gc_dump_read_type_name(in, &dump->arena);
        LH_TRY_ALLOC(name || in->failed);
        dump->type_names.items[type] = name && !*name ? "(a type with no name)" : name;
        lh_read_bytes(in, lh_read_u32le(in) * sizeof(uint64_t));
    }
    return lh_reader_error(in);
}

static struct lh_error *find_sort(struct gc_dump *dump, const struct object_record *object,
                                  uint32_t *sort)
{
    if (object->bytes >> SIZE_BITS)
        return lh_error_new(LH_MALFORMED, "an object has %" PRIu64 " bytes", object->bytes);
    uint32_t type;
    LH_TRY(find_type(dump, object->type_id, &type));
    struct lh_map_entry *entry =
        lh_map_insert(&dump->sort_by_key, (uint64_t)type << SIZE_BITS | object->bytes);
    LH_TRY_ALLOC(entry);
    if (!entry->number) {
        LH_TRY_ALLOC(LH_PUSH(&dump->arena, &dump->sorts, (struct gc_sort){type, object->bytes, 0}));
        entry->number = dump->sorts.count;
    }
    *sort = (uint32_t)entry->number - 1;
    return NULL;
}

static struct lh_error *take_objects(struct gc_dump *dump, struct lh_reader *in)
{
    struct bulk bulk;
    struct object_record object, before = {0};
    LH_TRY(read_bulk(in, sizeof object, &bulk));
    dump->is_out_of_order |= bulk.index != dump->object_events++;
    LH_TRY(check_count(dump->object_count += bulk.count, MOST_RECORDS, "objects"));
    for (uint32_t i = 0, sort = 0; i < bulk.count; i++, before = object) {
        memcpy(&object, bulk.records + i * sizeof object, sizeof object);
        if (!i || object.type_id != before.type_id || object.bytes != before.bytes)
            LH_TRY(find_sort(dump, &object, &sort));
        dump->sorts.items[sort].count++;
        LH_TRY(check_count(dump->heap_bytes += object.bytes, MOST_HEAP_BYTES, "bytes"));
        LH_TRY(check_count(object.reference_count, MOST_RECORDS, "references"));
        dump->references_claimed += object.reference_count;
        if (dump->keeps_objects)
            LH_TRY_ALLOC(LH_PUSH(NULL, &dump->addresses, object.address) &&
                         LH_PUSH(NULL, &dump->object_sorts, sort) &&
                         LH_PUSH(NULL, &dump->reference_counts, (uint32_t)object.reference_count));
    }
    return NULL;
}

static struct lh_error *take_references(struct gc_dump *dump, struct lh_reader *in)
{
    struct bulk bulk;
    struct reference_record reference;
    LH_TRY(read_bulk(in, sizeof reference, &bulk));
    dump->is_out_of_order |= bulk.index != dump->reference_events++;
    LH_TRY(check_count(dump->reference_count += bulk.count, MOST_RECORDS, "references"));
    for (uint32_t i = 0; dump->keeps_objects && i < bulk.count; i++) {
        memcpy(&reference, bulk.records + i * sizeof reference, sizeof reference);
        LH_TRY_ALLOC(LH_PUSH(NULL, &dump->references, reference.target));
    }
    return NULL;
}

static Lh__HeapRoot__Kind kind_of(struct root_record root)
{
    return root.kind == ROOT_OF_STACK       ? LH__HEAP_ROOT__KIND__STACK
           : root.kind == ROOT_OF_FINALIZER ? LH__HEAP_ROOT__KIND__FINALIZER_QUEUE
           : root.flags & ROOT_IS_PINNED    ? LH__HEAP_ROOT__KIND__PINNED_HANDLE
                                            : LH__HEAP_ROOT__KIND__HANDLE;
}

static struct lh_error *take_roots(struct gc_dump *dump, struct lh_reader *in)
{
    struct bulk bulk;
    struct root_record root;
    LH_TRY(read_bulk(in, sizeof root, &bulk));
    for (uint32_t i = 0; i < bulk.count; i++) {
        memcpy(&root, bulk.records + i * sizeof root, sizeof root);
        if (root.object && !(root.flags & ROOT_IS_WEAK))
            LH_TRY_ALLOC(LH_PUSH(NULL, &dump->roots,
                                 (struct gc_root){.kind = kind_of(root), .object = root.object}));
    }
    return check_count(dump->roots.count, MOST_RECORDS, "roots");
}

static struct lh_error *take_dependences(struct gc_dump *dump, struct lh_reader *in)
{
    struct bulk bulk;
    struct dependence_record handle;
    LH_TRY(read_bulk(in, sizeof handle, &bulk));
    for (uint32_t i = 0; i < bulk.count; i++) {
        memcpy(&handle, bulk.records + i * sizeof handle, sizeof handle);
        LH_TRY_ALLOC(
            LH_PUSH(NULL, &dump->dependences, (struct gc_dependence){handle.key, handle.value}));
    }
    return check_count(dump->dependences.count, MOST_RECORDS, "dependent handles");
}

static struct lh_error *take_statics(struct gc_dump *dump, struct lh_reader *in)
{
    enum { DOMAIN_AND_INSTANCE_BYTES = 10, TYPE_AND_FLAGS_BYTES = 12 };
    uint32_t count = lh_read_u32le(in);
    lh_read_bytes(in, DOMAIN_AND_INSTANCE_BYTES);
    for (uint32_t i = 0; i < count; i++) {
        struct gc_root root = {.kind = LH__HEAP_ROOT__KIND__STATIC, .slot = lh_read_u64le(in)};
        root.object = lh_read_u64le(in);
        lh_read_bytes(in, TYPE_AND_FLAGS_BYTES);
        root.field = nettrace_read_text(in, &dump->arena, LH_MAX_TYPE_BYTES);
        LH_TRY(lh_reader_error(in));
        LH_TRY_ALLOC(root.field && (!root.object || LH_PUSH(NULL, &dump->roots, root)));
    }
    LH_TRY(lh_reader_error(in));
    return check_count(dump->roots.count, MOST_RECORDS, "roots");
}

static struct lh_error *take(struct gc_dump *dump, const struct nettrace_event *event)
{
    struct lh_reader in = lh_reader_of(event->payload);
    switch (event->id) {
    case TYPES:
        return take_types(dump, &in);
    case OBJECTS:
        gc_times_note_walk(&dump->times, event->time_ns);
        return take_objects(dump, &in);
    case REFERENCES:
        return take_references(dump, &in);
    case ROOTS:
        return dump->keeps_objects ? take_roots(dump, &in) : NULL;
    case DEPENDENCES:
        return dump->keeps_objects ? take_dependences(dump, &in) : NULL;
    case STATICS:
        return dump->keeps_objects ? take_statics(dump, &in) : NULL;
    default:
        return gc_times_take(&dump->arena, &dump->times, event);
    }
}

struct lh_error *gc_dump_take(void *owner, const struct nettrace_event *event)
{
    if (strcmp(event->provider, DOTNET_RUNTIME_PROVIDER) != 0)
        return NULL;
    if (event->pointer_bytes != sizeof(uint64_t))
        return lh_error_new(LH_UNSUPPORTED, "it is a 32-bit program");
    return lh_error_wrap(take(owner, event), "event %" PRIu32 " of its runtime", event->id);
}

const char *gc_dump_flaw(const struct gc_dump *dump, uint64_t lost_events)
{
    if (lost_events)
        return "the runtime dropped events";
    const char *flaw = gc_times_flaw(&dump->times);
    if (flaw)
        return flaw;
    if (dump->is_out_of_order)
        return "its events skip a number";
    if (dump->references_claimed != dump->reference_count)
        return "its objects and references do not add up";
    for (size_t i = 0; i < dump->sorts.count; i++)
        if (!dump->type_names.items[dump->sorts.items[i].type])
            return "some of its types have no name";
    return NULL;
}
