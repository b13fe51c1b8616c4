// Envelopes to and from a stream of bytes, with no I/O. The layout is in link.h.
#pragma once

#include "base/buffer.h"
#include "proto/link.h"

enum { LH_FRAME_HEADER_BYTES = 5 };

/// Zeroed but for `max_bytes`, it awaits a frame. Between frames it holds no memory.
struct lh_frame_reader {
    size_t max_bytes;
    struct lh_buffer frame; // as much as has arrived, header included
    size_t envelope_bytes;  // as the header claims; 0 until it is whole
};

void lh_frame_reader_deinit(struct lh_frame_reader *reader);

/// The most that the next feed may bring; never 0.
size_t lh_frame_reader_wants(const struct lh_frame_reader *reader);

/// `*message` is NULL unless these bytes end a frame that holds something.
LH_MUST_USE struct lh_error *lh_frame_reader_feed(struct lh_frame_reader *reader,
                                                  struct lh_bytes bytes,
                                                  struct lh_message **message);

/// Frames that wait to be written. Zeroed, it is empty; empty, it holds no memory.
struct lh_frame_queue {
    struct lh_buffer frames;
    size_t written;
};

void lh_frame_queue_deinit(struct lh_frame_queue *queue);

/// Adds a frame, and gives the room for the caller to put its envelope in.
LH_MUST_USE struct lh_error *lh_frame_queue_add(struct lh_frame_queue *queue, size_t envelope_bytes,
                                                uint8_t **envelope);

struct lh_bytes lh_frame_queue_unwritten(const struct lh_frame_queue *queue);
void lh_frame_queue_advance(struct lh_frame_queue *queue, size_t written);
