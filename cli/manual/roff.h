// Text as roff reads it. Whatever the text has, it starts no request and no escape.
#pragma once

#include "base/buffer.h"

/// Adds to the current line. `font` is 'R', 'B' or 'I'.
void roff_add(struct lh_buffer *out, char font, const char *text);

/// The same in roman, but for options and 'quoted commands', which are bold.
void roff_add_prose(struct lh_buffer *out, const char *text);

/// Whole lines that a shell reads as `command`, broken to fit an indented page of 80 columns.
void roff_add_command(struct lh_buffer *out, const char *command);
