#include "tests/agent/collect/dotnet/stream.h"

void stream_put_text(struct lh_buffer *out, const char *text)
{
    for (size_t i = 0; i <= strlen(text); i++)
        STREAM_PUT(out, uint16_t, (uint8_t)text[i]);
}

static void put_zeros(struct lh_buffer *out, size_t count)
{
    while (count--)
        STREAM_PUT(out, uint8_t, 0);
}

static void put_leb128(struct lh_buffer *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        STREAM_PUT(out, uint8_t, (uint8_t)(value | 0x80));
    STREAM_PUT(out, uint8_t, (uint8_t)value);
}

static void put_type(struct lh_buffer *out, const char *name, uint32_t version)
{
    lh_buffer_append_text(out, "\5\5\1");
    STREAM_PUT(out, uint32_t, version);
    STREAM_PUT(out, uint32_t, version);
    STREAM_PUT(out, uint32_t, (uint32_t)strlen(name));
    lh_buffer_printf(out, "%s\6", name);
}

void stream_begin(struct lh_buffer *out, uint32_t version)
{
    lh_buffer_append_text(out, "Nettrace");
    STREAM_PUT(out, uint32_t, 20);
    lh_buffer_append_text(out, "!FastSerialization.1");
    put_type(out, "Trace", version);
    put_zeros(out, 24); // the date and the first tick
    STREAM_PUT(out, uint64_t, 1000000000);
    STREAM_PUT(out, uint32_t, 8);
    put_zeros(out, 12);
    lh_buffer_append_text(out, "\6");
}

void stream_end(struct lh_buffer *out)
{
    lh_buffer_append_text(out, "\1");
}

void stream_block(struct lh_buffer *out, const char *type, struct lh_bytes contents)
{
    put_type(out, type, 2);
    STREAM_PUT(out, uint32_t, (uint32_t)contents.len);
    put_zeros(out, -out->len % 4);
    lh_buffer_append(out, contents.data, contents.len);
    lh_buffer_append_text(out, "\6");
}

static void put_record(struct lh_buffer *out, struct stream_event last, struct stream_event event)
{
    uint32_t skipped = event.sequence - last.sequence - (event.kind != 0);
    bool has_kind = event.kind != last.kind, has_sequence = skipped || event.thread != last.thread,
         has_stack = event.stack != last.stack, has_size = event.payload.len != last.payload.len;
    STREAM_PUT(out, uint8_t,
               (uint8_t)(has_kind | has_sequence << 1 | has_stack << 3 | has_size << 7));
    if (has_kind)
        put_leb128(out, event.kind);
    if (has_sequence) {
        put_leb128(out, skipped);
        put_leb128(out, event.thread);
        put_leb128(out, 0);
    }
    if (has_stack)
        put_leb128(out, event.stack);
    put_leb128(out, event.time_ns - last.time_ns);
    if (has_size)
        put_leb128(out, event.payload.len);
    if (event.payload.len)
        lh_buffer_append(out, event.payload.data, event.payload.len);
}

static void put_records(struct lh_buffer *out, const char *type, const struct stream_event *events,
                        size_t count)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer block = {0};
    STREAM_PUT(&block, uint16_t, 20);
    STREAM_PUT(&block, uint16_t, 1);
    put_zeros(&block, 16);
    for (size_t i = 0; i < count; i++)
        put_record(&block, i ? events[i - 1] : (struct stream_event){0}, events[i]);
    stream_block(out, type, lh_buffer_bytes(&block));
}

void stream_describe(struct lh_buffer *out, uint32_t kind, const char *provider, uint32_t id,
                     const char *name)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer payload = {0};
    STREAM_PUT(&payload, uint32_t, kind);
    stream_put_text(&payload, provider);
    STREAM_PUT(&payload, uint32_t, id);
    stream_put_text(&payload, name);
    put_zeros(&payload, 20); // keywords, version, level and no fields
    put_records(out, "MetadataBlock", &(struct stream_event){.payload = lh_buffer_bytes(&payload)},
                1);
}

void stream_events(struct lh_buffer *out, const struct stream_event *events, size_t count)
{
    put_records(out, "EventBlock", events, count);
}

void stream_stack(struct lh_buffer *out, uint32_t id, const uint64_t *addresses, size_t count)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer block = {0};
    STREAM_PUT(&block, uint32_t, id);
    STREAM_PUT(&block, uint32_t, 1);
    STREAM_PUT(&block, uint32_t, (uint32_t)(count * sizeof *addresses));
    lh_buffer_append(&block, addresses, count * sizeof *addresses);
    stream_block(out, "StackBlock", lh_buffer_bytes(&block));
}

void stream_sequence_point(struct lh_buffer *out, uint64_t thread, uint32_t sequence)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer block = {0};
    STREAM_PUT(&block, uint64_t, 0);
    STREAM_PUT(&block, uint32_t, 1);
    STREAM_PUT(&block, uint64_t, thread);
    STREAM_PUT(&block, uint32_t, sequence);
    stream_block(out, "SPBlock", lh_buffer_bytes(&block));
}
