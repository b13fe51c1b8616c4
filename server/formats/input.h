// A user's file as bytes or as lines, however it was saved: plain, gzip or zstd; UTF-8, UTF-16 or
// an ANSI code page; with any line ends. It streams, and needs no seeking.
#pragma once

#include <stdatomic.h>
#include <stdio.h>

#include "base/arena.h"
#include "base/buffer.h"

enum { INPUT_HEAD_BYTES = 1024 * 1024 };

struct input_options {
    const char *encoding; // any of iconv's; NULL to infer it
    /// May be NULL. Called now and then with how many of the file's own bytes have been read.
    void (*on_progress)(void *context, int64_t bytes);
    void *context;
    const atomic_bool *is_cancelled; // may be NULL. Once it is set, the input ends with a failure
    size_t most_line_bytes;          // 0 for 256 MiB
    int64_t allowance_bytes;         // what it may unpack to, however small it is; 0 for 4 GiB
};

struct input;

/// Borrows `file`, and reads its head.
LH_MUST_USE struct lh_error *input_create(FILE *file, struct input_options options,
                                          struct input **input);
void input_destroy(struct input *input);

/// Up to INPUT_HEAD_BYTES from the start, unpacked and, if it is text, without its mark and in the
/// encoding of the lines. Valid until the first read.
struct lh_bytes input_head(const struct input *input);

/// The fault, if one has been met, at which the head or the lines end.
LH_MUST_USE struct lh_error *input_failure(const struct input *input);

/// Takes the next line that is not blank off a head, as input_next_line would give it. False at
/// the end. The last line may be cut short.
bool head_next_line(struct lh_bytes *head, struct lh_bytes *line);

/// The next line that is not blank, without its trailing white space; empty at the end. It is valid
/// until the next call. It is UTF-8, or else in a code page that nothing has named: see input_text.
LH_MUST_USE struct lh_error *input_next_line(struct input *input, struct lh_bytes *line);

/// Of the line last given or refused, from 1; 0 before any.
size_t input_line_number(const struct input *input);

/// For a format that is not text, in place of lines.
LH_MUST_USE struct lh_error *input_read_all(struct input *input, size_t most_bytes,
                                            struct lh_buffer *bytes);

/// Part of a line as a name to keep: UTF-8, cleaned, and cut to a limit. What is not UTF-8 already
/// is decoded from the code page. NULL only for lack of memory.
char *input_text(struct input *input, struct lh_arena *arena, struct lh_bytes text);

/// For a reader that can tell the code page by what the file says. The default is WINDOWS-1252.
LH_MUST_USE struct lh_error *input_set_code_page(struct input *input, const char *name);

/// Whether the options or the file itself have settled the encoding.
bool input_knows_encoding(const struct input *input);
