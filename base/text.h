// Text that came from outside: process names, paths, symbols.
#pragma once

#include <stdbool.h>

#include "base/arena.h"

/// Replaces with '?', in place, each byte of invalid UTF-8 and of control characters, newlines
/// included. What is left is safe in JSON, in a log line and on a terminal. NULL is ignored.
void lh_text_clean(char *text);

/// Whether it has at most `max_bytes`, and cleaning would leave it as it is.
bool lh_text_is_clean(const char *text, size_t max_bytes);

/// A cleaned copy of at most `max_bytes`; NULL if there is no memory.
LH_MUST_USE char *lh_text_clean_copy(struct lh_arena *arena, const char *text, size_t max_bytes);

/// As strcmp, with NULL before everything else.
int lh_text_compare(const char *a, const char *b);

static inline bool lh_text_equal(const char *a, const char *b)
{
    return lh_text_compare(a, b) == 0;
}

bool lh_text_starts_with(const char *text, const char *prefix);
bool lh_text_ends_with(const char *text, const char *suffix);

/// The name that `typed` begins or is a slip of the fingers for; NULL if there is none.
const char *lh_text_likeliest(const char *typed, const char *const *names, size_t count);

/// What follows the last slash.
const char *lh_base_name(const char *path);

/// Writes two lower-case digits a byte and a NUL.
void lh_hex_encode(struct lh_bytes bytes, char *hex);

/// False unless `hex` begins with 2 * `len` hex digits.
LH_MUST_USE bool lh_hex_decode(const char *hex, size_t len, uint8_t *bytes);

/// "" for one, otherwise "s".
static inline const char *lh_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
