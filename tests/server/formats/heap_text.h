// What a reader makes of a text, written so that a test can compare it at a glance.
#pragma once

#include "server/formats/format.h"
#include "tests/support/check.h"

/// It lasts until the next is read.
struct heap_file {
    const struct lh_fleet *fleet;
    /// The first process's snapshots, with " | " between them. Each is its rows, largest first, as
    /// "BYTES/COUNT MODULE!FUNCTION+OFFSET@FILE:LINE ..." with "; " between them.
    const char *heaps;
    const char *warnings;
};

struct heap_file heap_file_read(const char *text, struct hints hints);

/// The message with which the text is refused.
const char *heap_file_error(const char *text, struct hints hints);

#define heaps_of(text) heap_file_read(text, (struct hints){0}).heaps
#define assert_heaps(text, expected) assert_string_equal(heaps_of(text), expected)
#define assert_refused(text, words) assert_contains(heap_file_error(text, (struct hints){0}), words)
