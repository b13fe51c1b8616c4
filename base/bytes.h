// A borrowed run of bytes.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct lh_bytes {
    const uint8_t *data;
    size_t len;
};

static inline struct lh_bytes lh_bytes_of_text(const char *text)
{
    return (struct lh_bytes){(const uint8_t *)text, strlen(text)};
}

static inline bool lh_bytes_start_with(struct lh_bytes bytes, const char *prefix)
{
    return bytes.len >= strlen(prefix) && memcmp(bytes.data, prefix, strlen(prefix)) == 0;
}
