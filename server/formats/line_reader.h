// The lines of a text file as people save it: a byte-order mark, CRLF and blank lines are skipped.
#pragma once

#include <stdio.h>

#include "base/buffer.h"

/// Set `in` and `max_line_bytes`, and zero the rest.
struct line_reader {
    FILE *in;
    size_t max_line_bytes;
    size_t line_number; // of the line last given or refused, from 1
    struct lh_buffer pending;
    size_t consumed;
};

void line_reader_deinit(struct line_reader *reader);

/// The next line without its trailing white space, valid until the next call; empty at the end.
LH_MUST_USE struct lh_error *line_reader_next(struct line_reader *reader, struct lh_bytes *line);
