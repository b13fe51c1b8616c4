// A borrowed run of bytes.
#pragma once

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
