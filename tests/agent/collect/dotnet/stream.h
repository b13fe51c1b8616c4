// Writes nettrace streams as the runtime does, for tests. Each call adds one object.
#pragma once

#include "base/buffer.h"

#define STREAM_PUT(out, type, value) lh_buffer_append(out, &(type){value}, sizeof(type))

/// As UTF-16 with a NUL. `text` is ASCII.
void stream_put_text(struct lh_buffer *out, const char *text);

/// The preamble and the Trace object, with 8-byte pointers and a tick of a nanosecond from 0.
void stream_begin(struct lh_buffer *out, uint32_t version);
void stream_end(struct lh_buffer *out);

void stream_block(struct lh_buffer *out, const char *type, struct lh_bytes contents);

/// `kind` is the number by which events refer to this.
void stream_describe(struct lh_buffer *out, uint32_t kind, const char *provider, uint32_t id,
                     const char *name);

struct stream_event {
    uint32_t kind, sequence, stack; // a thread's sequence begins at 1
    uint64_t thread, time_ns;
    struct lh_bytes payload;
};

/// One block, which leaves out the fields that repeat.
void stream_events(struct lh_buffer *out, const struct stream_event *events, size_t count);

void stream_stack(struct lh_buffer *out, uint32_t id, const uint64_t *addresses, size_t count);

/// Says that the thread has written so many events.
void stream_sequence_point(struct lh_buffer *out, uint64_t thread, uint32_t sequence);
