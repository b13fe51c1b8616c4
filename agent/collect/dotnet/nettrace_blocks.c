#include "agent/collect/dotnet/nettrace_blocks.h"

enum {
    LONGEST_NAME_BYTES = 128,
    MOST_KINDS = 4096,
    MOST_KINDS_IF_FRUGAL = 64,
    MOST_THREADS = 1 << 18,
    MOST_STACKS = 1 << 18,
    MOST_STACK_BYTES = 32 * LH_MIB,
    NS_PER_SECOND = 1000000000,
    BLOCK_IS_COMPRESSED = 1,
    GUID_BYTES = 16,
};

// A record's first byte says which fields differ from those of the record before it.
enum {
    HAS_KIND = 0x01,
    HAS_SEQUENCE = 0x02,
    HAS_THREAD = 0x04,
    HAS_STACK = 0x08,
    HAS_ACTIVITY = 0x10,
    HAS_RELATED_ACTIVITY = 0x20,
    HAS_SIZE = 0x80,
};

struct kind {
    const char *provider, *name;
    uint32_t id, version;
};

struct record {
    uint32_t kind, sequence, stack, payload_bytes;
    uint64_t capture_thread, tick;
    struct lh_bytes payload;
};

void nettrace_blocks_deinit(struct nettrace_blocks *blocks)
{
    lh_arena_deinit(&blocks->arena);
    lh_map_deinit(&blocks->kinds);
    lh_map_deinit(&blocks->sequences);
    lh_map_deinit(&blocks->stacks);
    lh_buffer_deinit(&blocks->addresses);
}

struct lh_error *nettrace_take_trace(struct nettrace_blocks *blocks, struct lh_reader *in)
{
    lh_read_bytes(in, 8 * sizeof(uint16_t)); // the date
    blocks->start_tick = lh_read_u64le(in);
    blocks->ticks_per_second = lh_read_u64le(in);
    blocks->pointer_bytes = lh_read_u32le(in);
    if (!blocks->ticks_per_second)
        return lh_error_new(LH_MALFORMED, "its clock stands still");
    if (blocks->pointer_bytes != 4 && blocks->pointer_bytes != 8)
        return lh_error_new(LH_MALFORMED, "its pointers have %u bytes", blocks->pointer_bytes);
    return NULL;
}

static uint64_t read_leb128(struct lh_reader *in)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = lh_read_u8(in);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return value;
    }
    in->failed = true;
    return 0;
}

static struct lh_error *skip_block_header(struct lh_reader *in)
{
    struct {
        uint16_t bytes, flags;
    } header;
    lh_read_into(in, &header, sizeof header);
    lh_read_bytes(in, header.bytes - sizeof header);
    LH_TRY(lh_reader_error(in));
    if (!(header.flags & BLOCK_IS_COMPRESSED))
        return lh_error_new(LH_UNSUPPORTED, "its records have the long headers of an old runtime");
    return NULL;
}

static struct lh_error *read_record(struct lh_reader *in, struct record *record)
{
    uint8_t flags = lh_read_u8(in);
    if (flags & HAS_KIND)
        record->kind = (uint32_t)read_leb128(in);
    if (flags & HAS_SEQUENCE) {
        record->sequence += (uint32_t)read_leb128(in);
        record->capture_thread = read_leb128(in);
        read_leb128(in); // the processor
    }
    record->sequence += record->kind != 0;
    if (flags & HAS_THREAD)
        read_leb128(in);
    if (flags & HAS_STACK)
        record->stack = (uint32_t)read_leb128(in);
    record->tick += read_leb128(in);
    if (flags & HAS_ACTIVITY)
        lh_read_bytes(in, GUID_BYTES);
    if (flags & HAS_RELATED_ACTIVITY)
        lh_read_bytes(in, GUID_BYTES);
    if (flags & HAS_SIZE)
        record->payload_bytes = (uint32_t)read_leb128(in);
    record->payload = lh_read_bytes(in, record->payload_bytes);
    return lh_reader_error(in);
}

static struct lh_error *add_kind(struct nettrace_blocks *blocks, struct lh_bytes payload)
{
    size_t most = blocks->is_frugal ? MOST_KINDS_IF_FRUGAL : MOST_KINDS;
    if (blocks->kinds.count == most)
        return lh_error_new(LH_LIMIT, "there are more than %zu kinds of event", most);
    struct lh_reader in = lh_reader_of(payload);
    uint32_t number = lh_read_u32le(&in);
    if (lh_map_find(&blocks->kinds, number))
        return lh_error_new(LH_MALFORMED, "kind %u of event is described twice", number);
    struct kind *kind = LH_NEW(&blocks->arena, struct kind, 1);
    LH_TRY_ALLOC(kind);
    kind->provider = nettrace_read_text(&in, &blocks->arena, LONGEST_NAME_BYTES);
    kind->id = lh_read_u32le(&in);
    kind->name = nettrace_read_text(&in, &blocks->arena, LONGEST_NAME_BYTES);
    lh_read_u64le(&in); // keywords
    kind->version = lh_read_u32le(&in);
    LH_TRY(lh_reader_error(&in));
    LH_TRY_ALLOC(kind->provider && kind->name && lh_map_put(&blocks->kinds, number, kind));
    return NULL;
}

struct lh_error *nettrace_take_metadata(struct nettrace_blocks *blocks, struct lh_reader *in)
{
    LH_TRY(skip_block_header(in));
    for (struct record record = {0}; lh_reader_left(in);) {
        LH_TRY(read_record(in, &record));
        LH_TRY(add_kind(blocks, record.payload));
    }
    return NULL;
}

/// A thread has written `written` events, of which `arrived` have come only now.
static struct lh_error *count_losses(struct nettrace_blocks *blocks, uint64_t thread,
                                     uint32_t written, uint32_t arrived)
{
    if (blocks->is_frugal)
        return NULL;
    if (blocks->sequences.count > MOST_THREADS)
        return lh_error_new(LH_LIMIT, "there are more than %d threads", MOST_THREADS);
    struct lh_map_entry *latest = lh_map_insert(&blocks->sequences, thread);
    LH_TRY_ALLOC(latest);
    int32_t missing = (int32_t)(written - arrived - (uint32_t)latest->number);
    if (missing > 0)
        blocks->lost_events += (uint64_t)missing;
    // An event's number falls when a new thread has an old one's id. That of a sequence point may
    // merely lag.
    if (arrived || missing > 0)
        latest->number = written;
    return NULL;
}

static int64_t time_ns(const struct nettrace_blocks *blocks, uint64_t tick)
{
    int64_t ticks = (int64_t)(tick - blocks->start_tick);
    if (blocks->ticks_per_second == NS_PER_SECOND)
        return ticks;
    return (int64_t)((__int128)ticks * NS_PER_SECOND / blocks->ticks_per_second);
}

static struct lh_bytes find_stack(const struct nettrace_blocks *blocks, uint32_t id)
{
    const struct lh_map_entry *entry = lh_map_find(&blocks->stacks, id);
    if (!entry || !(uint32_t)entry->number)
        return (struct lh_bytes){0};
    return (struct lh_bytes){blocks->addresses.data + (entry->number >> 32),
                             (uint32_t)entry->number};
}

struct lh_error *nettrace_take_events(struct nettrace_blocks *blocks, struct lh_reader *in)
{
    LH_TRY(skip_block_header(in));
    for (struct record record = {0}; lh_reader_left(in);) {
        LH_TRY(read_record(in, &record));
        const struct kind *kind = lh_map_get(&blocks->kinds, record.kind);
        if (!kind)
            return lh_error_new(LH_MALFORMED, "kind %u of event was never described", record.kind);
        LH_TRY(count_losses(blocks, record.capture_thread, record.sequence, 1));
        LH_TRY(blocks->on_event(blocks->owner, &(struct nettrace_event){
                                                   .provider = kind->provider,
                                                   .name = kind->name,
                                                   .id = kind->id,
                                                   .version = kind->version,
                                                   .pointer_bytes = blocks->pointer_bytes,
                                                   .time_ns = time_ns(blocks, record.tick),
                                                   .payload = record.payload,
                                                   .stack = find_stack(blocks, record.stack),
                                               }));
    }
    return NULL;
}

struct lh_error *nettrace_take_stacks(struct nettrace_blocks *blocks, struct lh_reader *in)
{
    uint32_t first_id = lh_read_u32le(in), count = lh_read_u32le(in);
    for (uint32_t i = 0; i < count && !blocks->is_frugal; i++) {
        struct lh_bytes stack = lh_read_bytes(in, lh_read_u32le(in));
        LH_TRY(lh_reader_error(in));
        if (stack.len % blocks->pointer_bytes)
            return lh_error_new(LH_MALFORMED, "a stack has %zu bytes", stack.len);
        if (blocks->stacks.count == MOST_STACKS ||
            blocks->addresses.len + stack.len > MOST_STACK_BYTES)
            return lh_error_new(LH_LIMIT, "there are too many stacks between two sequence points");
        struct lh_map_entry *entry = lh_map_insert(&blocks->stacks, first_id + i);
        LH_TRY_ALLOC(entry);
        entry->number = (uint64_t)blocks->addresses.len << 32 | stack.len;
        if (stack.len)
            lh_buffer_append(&blocks->addresses, stack.data, stack.len);
        LH_TRY(lh_buffer_error(&blocks->addresses));
    }
    return lh_reader_error(in);
}

struct lh_error *nettrace_take_sequence_point(struct nettrace_blocks *blocks, struct lh_reader *in)
{
    lh_map_deinit(&blocks->stacks);
    lh_buffer_deinit(&blocks->addresses);
    lh_read_u64le(in); // its time
    for (uint32_t left = lh_read_u32le(in); left; left--) {
        uint64_t thread = lh_read_u64le(in);
        uint32_t written = lh_read_u32le(in);
        LH_TRY(lh_reader_error(in));
        LH_TRY(count_losses(blocks, thread, written, 0));
    }
    return lh_reader_error(in);
}
