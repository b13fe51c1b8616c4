#include "proto/frame.h"

#include <assert.h>
#include <endian.h>
#include <stdlib.h>

#include "base/reader.h"

void lh_message_destroy(struct lh_message *message)
{
    if (message)
        lh_arena_deinit(&message->arena);
    free(message);
}

static struct lh_error *check_size(size_t envelope_bytes, size_t max_bytes)
{
    if (envelope_bytes > max_bytes)
        return lh_error_new(LH_LIMIT, "a frame of %zu bytes is too large; the limit is %zu",
                            envelope_bytes, max_bytes);
    return NULL;
}

void lh_frame_reader_deinit(struct lh_frame_reader *reader)
{
    lh_buffer_deinit(&reader->frame);
    reader->envelope_bytes = 0;
}

size_t lh_frame_reader_wants(const struct lh_frame_reader *reader)
{
    return LH_FRAME_HEADER_BYTES + reader->envelope_bytes - reader->frame.len;
}

static struct lh_error *read_header(struct lh_frame_reader *reader)
{
    struct lh_reader in = lh_reader_of(lh_buffer_bytes(&reader->frame));
    uint8_t version = lh_read_u8(&in);
    // Both ends show this message, so it names neither as "ours".
    if (!in.failed && version != LH_PROTOCOL_VERSION)
        return lh_error_new(LH_UNSUPPORTED,
                            "a frame of protocol version %u came to leakhound %s, which speaks "
                            "version %d; upgrade the older side",
                            version, LH_VERSION, LH_PROTOCOL_VERSION);
    reader->envelope_bytes = lh_read_u32le(&in);
    return check_size(reader->envelope_bytes, reader->max_bytes);
}

static struct lh_error *unpack(struct lh_bytes envelope, struct lh_message **unpacked)
{
    struct lh_message *message = malloc(sizeof *message);
    LH_TRY_ALLOC(message);
    *message = (struct lh_message){lh_pb_arena_for(envelope.len), .frame_bytes = envelope.len};
    struct lh_error *err =
        lh_pb_unpack(&message->arena, &lh__envelope__descriptor, envelope, &message->envelope);
    // The limit was for the peer's bytes; the receiver may go on to use the arena.
    message->arena.limit_bytes = 0;
    // An envelope from a later release may hold only what this one does not know.
    if (err || message->envelope->body_case == LH__ENVELOPE__BODY__NOT_SET)
        lh_message_destroy(message);
    else
        *unpacked = message;
    return lh_error_wrap(err, "bad frame");
}

struct lh_error *lh_frame_reader_feed(struct lh_frame_reader *reader, struct lh_bytes bytes,
                                      struct lh_message **message)
{
    assert(bytes.len <= lh_frame_reader_wants(reader));
    *message = NULL;
    lh_buffer_append(&reader->frame, bytes.data, bytes.len);
    LH_TRY(lh_buffer_error(&reader->frame));
    if (reader->frame.len <= LH_FRAME_HEADER_BYTES)
        LH_TRY(read_header(reader));
    if (lh_frame_reader_wants(reader))
        return NULL;
    struct lh_bytes envelope = {reader->frame.data + LH_FRAME_HEADER_BYTES, reader->envelope_bytes};
    struct lh_error *err = envelope.len ? unpack(envelope, message) : NULL;
    lh_frame_reader_deinit(reader);
    return err;
}

void lh_frame_queue_deinit(struct lh_frame_queue *queue)
{
    lh_buffer_deinit(&queue->frames);
    queue->written = 0;
}

struct lh_error *lh_frame_queue_add(struct lh_frame_queue *queue, size_t envelope_bytes,
                                    uint8_t **envelope)
{
    LH_TRY(check_size(envelope_bytes, LH_MAX_FRAME_BYTES));
    uint8_t *frame = lh_buffer_extend(&queue->frames, LH_FRAME_HEADER_BYTES + envelope_bytes);
    LH_TRY_ALLOC(frame);
    frame[0] = LH_PROTOCOL_VERSION;
    uint32_t length = htole32((uint32_t)envelope_bytes);
    *envelope = mempcpy(frame + 1, &length, sizeof length);
    return NULL;
}

struct lh_bytes lh_frame_queue_unwritten(const struct lh_frame_queue *queue)
{
    if (!queue->frames.len)
        return (struct lh_bytes){0};
    return (struct lh_bytes){queue->frames.data + queue->written,
                             queue->frames.len - queue->written};
}

void lh_frame_queue_advance(struct lh_frame_queue *queue, size_t written)
{
    queue->written += written;
    if (queue->written == queue->frames.len) {
        lh_frame_queue_deinit(queue);
    } else if (queue->written > queue->frames.len / 2) {
        // No sooner, so that moving the rest costs no more than writing did.
        lh_buffer_consume(&queue->frames, queue->written);
        queue->written = 0;
    }
}
