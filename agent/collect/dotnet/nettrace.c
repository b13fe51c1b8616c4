// The stream is a preamble, then objects, then a null tag. An object is its type (a version, the
// oldest version of reader that can read it, and a name) and its body, each between tags. The first
// is the Trace, of a fixed size. The others are blocks: a size, padding to a multiple of four
// bytes of the stream, and contents.
#include "agent/collect/dotnet/nettrace.h"

#include <stdlib.h>

#include "agent/collect/dotnet/nettrace_blocks.h"

#define MAGIC "Nettrace"
#define SERIALIZER "!FastSerialization.1"

enum {
    TAG_NULL = 1,
    TAG_BEGIN = 5,
    TAG_END = 6,
    TRACE_VERSION = 4,
    BLOCK_VERSION = 2,
    TRACE_BYTES = 48,
    LONGEST_TYPE_BYTES = 32,
    LARGEST_BLOCK_BYTES = LH_MIB,
    LARGEST_BLOCK_BYTES_IF_FRUGAL = 128 * LH_KIB, // the runtime's have up to 100 KiB
};

enum stage { AT_PREAMBLE, AT_TRACE, AT_BLOCK, ENDED };

struct nettrace {
    enum stage stage;
    uint64_t offset;          // in the stream, of the next part
    struct lh_buffer pending; // the beginning of that part
    size_t wanted_bytes;      // it has at least so many
    struct nettrace_blocks blocks;
};

static const struct object_type {
    const char *name;
    enum stage stage;
    nettrace_block_fn *take;
} types[] = {
    {"EventBlock", AT_BLOCK, nettrace_take_events},
    {"MetadataBlock", AT_BLOCK, nettrace_take_metadata},
    {"StackBlock", AT_BLOCK, nettrace_take_stacks},
    {"SPBlock", AT_BLOCK, nettrace_take_sequence_point},
    {"Trace", AT_TRACE, nettrace_take_trace},
};

struct lh_error *nettrace_create(nettrace_event_fn *on_event, void *owner, struct nettrace **reader)
{
    LH_TRY_ALLOC(*reader = malloc(sizeof **reader));
    **reader = (struct nettrace){.blocks = {.on_event = on_event, .owner = owner}};
    return NULL;
}

void nettrace_destroy(struct nettrace *reader)
{
    if (!reader)
        return;
    nettrace_blocks_deinit(&reader->blocks);
    lh_buffer_deinit(&reader->pending);
    free(reader);
}

void nettrace_be_frugal(struct nettrace *reader)
{
    reader->blocks.is_frugal = true;
}

static bool is_text(struct lh_bytes bytes, const char *text)
{
    return bytes.len == strlen(text) && lh_bytes_start_with(bytes, text);
}

/// If the bytes are not all there yet, it fails `in` and notes how many to wait for.
static bool has(struct nettrace *reader, struct lh_reader *in, size_t bytes)
{
    if (lh_reader_left(in) >= bytes)
        return true;
    reader->wanted_bytes = in->offset + bytes;
    in->failed = true;
    return false;
}

static struct lh_error *take_preamble(struct nettrace *reader, struct lh_reader *in)
{
    if (!has(reader, in, strlen(MAGIC) + sizeof(uint32_t) + strlen(SERIALIZER)))
        return NULL;
    if (!is_text(lh_read_bytes(in, strlen(MAGIC)), MAGIC))
        return lh_error_new(LH_MALFORMED, "it is not a nettrace stream");
    uint32_t len = lh_read_u32le(in);
    if (!len) // from version 6 on
        return lh_error_new(LH_UNSUPPORTED, "it is of nettrace version %u, and only %d is known",
                            lh_read_u32le(in), TRACE_VERSION);
    if (len != strlen(SERIALIZER) || !is_text(lh_read_bytes(in, len), SERIALIZER))
        return lh_error_new(LH_UNSUPPORTED, "it is of an unknown version of nettrace");
    reader->stage = AT_TRACE;
    return NULL;
}

/// `*type` stays NULL while bytes are missing.
static struct lh_error *take_type(struct nettrace *reader, struct lh_reader *in,
                                  const struct object_type **type)
{
    if (!has(reader, in, 2 + 3 * sizeof(uint32_t)))
        return NULL;
    uint8_t begin = lh_read_u8(in), null = lh_read_u8(in);
    uint32_t version = lh_read_u32le(in), oldest_reader = lh_read_u32le(in);
    uint32_t len = lh_read_u32le(in);
    if (begin != TAG_BEGIN || null != TAG_NULL || len > LONGEST_TYPE_BYTES)
        return lh_error_new(LH_MALFORMED, "an object has no type");
    if (!has(reader, in, len + 1))
        return NULL;
    struct lh_bytes name = lh_read_bytes(in, len);
    for (size_t i = 0; i < LH_COUNT(types); i++)
        if (is_text(name, types[i].name) && types[i].stage == reader->stage)
            *type = &types[i];
    if (!*type || lh_read_u8(in) != TAG_END)
        return lh_error_new(LH_MALFORMED, "an object is of an unknown type, or out of place");
    if (reader->stage == AT_TRACE && (version != TRACE_VERSION || oldest_reader > TRACE_VERSION))
        return lh_error_new(LH_UNSUPPORTED, "it is of nettrace version %u, and only %d is known",
                            version, TRACE_VERSION);
    if (reader->stage == AT_BLOCK && oldest_reader > BLOCK_VERSION)
        return lh_error_new(LH_UNSUPPORTED, "a block is of version %u, and only %d is known",
                            version, BLOCK_VERSION);
    return NULL;
}

static struct lh_error *take_object(struct nettrace *reader, struct lh_reader *in)
{
    const struct object_type *type = NULL;
    LH_TRY(take_type(reader, in, &type));
    if (!type || !has(reader, in, sizeof(uint32_t)))
        return NULL;
    size_t bytes = TRACE_BYTES, padding = 0;
    if (reader->stage == AT_BLOCK) {
        bytes = lh_read_u32le(in);
        padding = -(reader->offset + in->offset) % 4;
    }
    size_t most = reader->blocks.is_frugal ? LARGEST_BLOCK_BYTES_IF_FRUGAL : LARGEST_BLOCK_BYTES;
    if (bytes > most)
        return lh_error_new(LH_LIMIT, "a block has %zu bytes, and the limit is %zu", bytes, most);
    if (!has(reader, in, padding + bytes + 1))
        return NULL;
    lh_read_bytes(in, padding);
    struct lh_reader body = lh_reader_of(lh_read_bytes(in, bytes));
    if (lh_read_u8(in) != TAG_END)
        return lh_error_new(LH_MALFORMED, "an object is longer than it says");
    reader->stage = AT_BLOCK;
    return type->take(&reader->blocks, &body);
}

/// Takes the preamble, an object or the end. `in` fails if it does not hold all of that.
static struct lh_error *take_part(struct nettrace *reader, struct lh_reader *in)
{
    if (reader->stage == AT_PREAMBLE)
        return take_preamble(reader, in);
    if (reader->stage == ENDED)
        return lh_error_new(LH_MALFORMED, "bytes follow its end");
    uint8_t tag = lh_read_u8(in);
    if (tag == TAG_BEGIN)
        return take_object(reader, in);
    if (tag != TAG_NULL || reader->stage != AT_BLOCK)
        return lh_error_new(LH_MALFORMED, "an object begins with tag %u", tag);
    reader->stage = ENDED;
    return NULL;
}

struct lh_error *nettrace_feed(struct nettrace *reader, struct lh_bytes piece)
{
    struct lh_buffer *pending = &reader->pending;
    for (struct lh_reader rest = lh_reader_of(piece); lh_reader_left(&rest);) {
        struct lh_bytes part = {piece.data + rest.offset, lh_reader_left(&rest)};
        bool is_copied = pending->len;
        if (is_copied) {
            part = lh_read_bytes(&rest, LH_MIN(part.len, reader->wanted_bytes - pending->len));
            lh_buffer_append(pending, part.data, part.len);
            LH_TRY(lh_buffer_error(pending));
            part = lh_buffer_bytes(pending);
        }
        struct lh_reader in = lh_reader_of(part);
        struct lh_error *err = take_part(reader, &in);
        if (err)
            return lh_error_wrap(err, "reading the runtime's trace");
        if (!is_copied)
            lh_read_bytes(&rest, in.failed ? part.len : in.offset);
        if (!in.failed) {
            reader->offset += in.offset;
            lh_buffer_deinit(pending);
        } else if (!is_copied) {
            lh_buffer_append(pending, part.data, part.len);
        }
    }
    return lh_buffer_error(pending);
}

bool nettrace_has_ended(const struct nettrace *reader)
{
    return reader->stage == ENDED;
}

uint64_t nettrace_lost_events(const struct nettrace *reader)
{
    return reader->blocks.lost_events;
}
