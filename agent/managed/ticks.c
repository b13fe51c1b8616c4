#include "agent/managed/ticks.h"

#include <inttypes.h>

#include "agent/collect/dotnet/diagnostics.h"
#include "agent/managed/gc_dump.h"
#include "base/hash.h"
#include "proto/allocations.h"

enum { ALLOCATION_TICK = 10, METHOD_AT_END = 144 };

/// So that no sum over all sites overflows.
#define MOST_SITE_BYTES (INT64_C(1) << 47)

void ticks_deinit(struct ticks *ticks)
{
    lh_map_deinit(&ticks->site_by_hash);
    lh_arena_deinit(&ticks->arena);
}

/// `*site` is NULL if it is new and there are `most` already.
static struct lh_error *find_site(struct ticks *ticks, const char *type, struct lh_bytes stack,
                                  size_t most, struct tick_site **site)
{
    uint64_t hash = lh_hash_bytes(lh_hash_text(0, type), stack);
    struct lh_map_entry *entry = lh_map_find(&ticks->site_by_hash, hash);
    if (!entry && ticks->sites.count < most) {
        struct tick_site added = {.type = lh_arena_strdup(&ticks->arena, type),
                                  .depth = stack.len / sizeof(uint64_t)};
        if (added.depth)
            LH_TRY_ALLOC(added.addresses = lh_arena_copy(&ticks->arena, stack.data, stack.len));
        LH_TRY_ALLOC(added.type && LH_PUSH(&ticks->arena, &ticks->sites, added) &&
                     (entry = lh_map_insert(&ticks->site_by_hash, hash)));
        entry->number = ticks->sites.count;
    }
    *site = entry ? &ticks->sites.items[entry->number - 1] : NULL;
    return NULL;
}

static struct lh_error *take_tick(struct ticks *ticks, struct lh_reader *in, struct lh_bytes stack)
{
    enum { SHORT_AMOUNT_TO_INSTANCE_BYTES = 10 };
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    lh_read_bytes(in, SHORT_AMOUNT_TO_INSTANCE_BYTES);
    uint64_t bytes = lh_read_u64le(in);
    lh_read_bytes(in, sizeof(uint64_t));
    const char *type = gc_dump_read_type_name(in, &scratch);
    LH_TRY(lh_reader_error(in));
    LH_TRY_ALLOC(type);
    if (bytes > MOST_SITE_BYTES)
        return lh_error_new(LH_MALFORMED, "a tick has %" PRIu64 " bytes", bytes);
    stack.len = LH_MIN(stack.len / sizeof(uint64_t), (size_t)TICKS_MOST_DEPTH) * sizeof(uint64_t);
    struct tick_site *site;
    LH_TRY(find_site(ticks, type, stack, TICKS_MOST_SITES, &site));
    if (!site)
        LH_TRY(find_site(ticks, type, (struct lh_bytes){0}, 2 * (size_t)TICKS_MOST_SITES, &site));
    if (site) {
        site->bytes = LH_MIN(site->bytes + (int64_t)bytes, MOST_SITE_BYTES);
        site->ticks++;
    }
    return NULL;
}

static int compare_addresses(const void *left, const void *right)
{
    const struct tick_address *a = left, *b = right;
    return LH_COMPARE(a->address, b->address);
}

/// Only the methods that have one of these are kept, however many the process has.
static struct lh_error *list_addresses(struct ticks *ticks)
{
    LH_AUTO(lh_map_deinit) struct lh_map seen = {0};
    for (size_t i = 0; i < ticks->sites.count; i++) {
        const struct tick_site *site = &ticks->sites.items[i];
        for (size_t j = 0; j < site->depth; j++) {
            struct lh_map_entry *entry = lh_map_insert(&seen, site->addresses[j]);
            LH_TRY_ALLOC(entry);
            if (!entry->number++)
                LH_TRY_ALLOC(LH_PUSH(&ticks->arena, &ticks->addresses,
                                     (struct tick_address){.address = site->addresses[j]}));
        }
    }
    lh_sort(ticks->addresses.items, ticks->addresses.count, sizeof(struct tick_address),
            compare_addresses);
    ticks->is_naming = true;
    return NULL;
}

static size_t count_up_to(const struct ticks *ticks, uint64_t address)
{
    size_t low = 0, high = ticks->addresses.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ticks->addresses.items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct lh_error *take_method(struct ticks *ticks, struct lh_reader *in)
{
    enum { METHOD_AND_MODULE_BYTES = 16, TOKEN_AND_FLAGS_BYTES = 8 };
    if (!ticks->is_naming)
        LH_TRY(list_addresses(ticks));
    lh_read_bytes(in, METHOD_AND_MODULE_BYTES);
    uint64_t start = lh_read_u64le(in), end = start + lh_read_u32le(in);
    lh_read_bytes(in, TOKEN_AND_FLAGS_BYTES);
    LH_TRY(lh_reader_error(in));
    // A frame's address follows its call, so it may be a method's end but never its start.
    size_t first = count_up_to(ticks, start), last = count_up_to(ticks, end);
    if (first >= last || ticks->addresses.items[first].method)
        return NULL;
    // A long list of generic arguments must leave room for the method.
    enum { METHOD_BYTES = 120, CLASS_BYTES = LH_ALLOCATIONS_MOST_NAME_BYTES - METHOD_BYTES - 1 };
    const char *owner = nettrace_read_text(in, &ticks->arena, CLASS_BYTES);
    const char *method = nettrace_read_text(in, &ticks->arena, METHOD_BYTES);
    LH_TRY(lh_reader_error(in));
    LH_TRY_ALLOC(owner && method);
    char *name = lh_arena_printf(&ticks->arena, "%s%s%s", owner, *owner ? "." : "", method);
    LH_TRY_ALLOC(name);
    for (size_t i = first; *method && i < last; i++)
        ticks->addresses.items[i].method = name;
    return NULL;
}

struct lh_error *ticks_take(void *owner, const struct nettrace_event *event)
{
    struct ticks *ticks = owner;
    if (event->pointer_bytes != sizeof(uint64_t))
        return lh_error_new(LH_UNSUPPORTED, "it is a 32-bit program");
    struct lh_reader in = lh_reader_of(event->payload);
    struct lh_error *error = NULL;
    if (event->id == METHOD_AT_END && strcmp(event->provider, TICKS_RUNDOWN_PROVIDER) == 0)
        error = take_method(ticks, &in);
    else if (event->id == ALLOCATION_TICK && !ticks->is_naming &&
             strcmp(event->provider, DOTNET_RUNTIME_PROVIDER) == 0)
        error = take_tick(ticks, &in, event->stack);
    return lh_error_wrap(error, "event %" PRIu32 " of its runtime", event->id);
}

char *ticks_method_at(const struct ticks *ticks, uint64_t address)
{
    size_t count = count_up_to(ticks, address);
    const struct tick_address *found = count ? &ticks->addresses.items[count - 1] : NULL;
    return found && found->address == address ? found->method : NULL;
}
