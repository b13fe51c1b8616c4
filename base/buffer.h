// Bytes or text being built up on the heap. A failed append marks the buffer and later ones do
// nothing, so a writer checks once at the end.
#pragma once

#include <stdbool.h>

#include "base/bytes.h"
#include "base/error.h"

/// Zeroed, it is empty. Once `data` exists, a NUL follows its last byte.
struct lh_buffer {
    uint8_t *data;
    size_t len, capacity;
    bool failed;
};

/// Leaves the buffer empty and usable.
void lh_buffer_deinit(struct lh_buffer *buffer);

/// Adds `len` bytes for the caller to fill, and returns them or NULL.
uint8_t *lh_buffer_extend(struct lh_buffer *buffer, size_t len);
void lh_buffer_append(struct lh_buffer *buffer, const void *data, size_t len);
void lh_buffer_append_text(struct lh_buffer *buffer, const char *text);
LH_PRINTF(2, 3) void lh_buffer_printf(struct lh_buffer *buffer, const char *format, ...);

/// Keeps only the first `len` bytes.
void lh_buffer_truncate(struct lh_buffer *buffer, size_t len);
/// Removes the first `len` bytes.
void lh_buffer_consume(struct lh_buffer *buffer, size_t len);

LH_MUST_USE struct lh_error *lh_buffer_error(const struct lh_buffer *buffer);

static inline struct lh_bytes lh_buffer_bytes(const struct lh_buffer *buffer)
{
    return (struct lh_bytes){buffer->data, buffer->len};
}

static inline const char *lh_buffer_text(const struct lh_buffer *buffer)
{
    return buffer->data ? (const char *)buffer->data : "";
}
