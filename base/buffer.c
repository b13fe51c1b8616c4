#include "base/buffer.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/vector.h"

void lh_buffer_deinit(struct lh_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct lh_buffer){0};
}

uint8_t *lh_buffer_extend(struct lh_buffer *buffer, size_t len)
{
    if (buffer->failed)
        return NULL;
    if (buffer->capacity - buffer->len <= len) {
        uint8_t *grown =
            lh_vector_grow(NULL, buffer->data, 1, buffer->len + 1, len, &buffer->capacity);
        if (!grown) {
            buffer->failed = true;
            return NULL;
        }
        buffer->data = grown;
    }
    buffer->len += len;
    buffer->data[buffer->len] = '\0';
    return buffer->data + buffer->len - len;
}

void lh_buffer_append(struct lh_buffer *buffer, const void *data, size_t len)
{
    uint8_t *room = lh_buffer_extend(buffer, len);
    if (room && len)
        memcpy(room, data, len);
}

void lh_buffer_append_text(struct lh_buffer *buffer, const char *text)
{
    lh_buffer_append(buffer, text, strlen(text));
}

void lh_buffer_printf(struct lh_buffer *buffer, const char *format, ...)
{
    va_list measuring, writing;
    va_start(measuring, format);
    va_copy(writing, measuring);
    int len = vsnprintf(NULL, 0, format, measuring);
    buffer->failed |= len < 0;
    char *room = (char *)lh_buffer_extend(buffer, (size_t)len);
    if (room)
        vsnprintf(room, (size_t)len + 1, format, writing);
    va_end(writing);
    va_end(measuring);
}

void lh_buffer_truncate(struct lh_buffer *buffer, size_t len)
{
    assert(len <= buffer->len);
    buffer->len = len;
    if (buffer->data)
        buffer->data[len] = '\0';
}

void lh_buffer_consume(struct lh_buffer *buffer, size_t len)
{
    assert(len <= buffer->len);
    if (len)
        memmove(buffer->data, buffer->data + len, buffer->len - len);
    lh_buffer_truncate(buffer, buffer->len - len);
}

struct lh_error *lh_buffer_error(const struct lh_buffer *buffer)
{
    return buffer->failed ? lh_error_no_memory() : NULL;
}
