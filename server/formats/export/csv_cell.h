// Text as a cell of CSV that a spreadsheet takes for neither a formula nor a number.
#pragma once

#include "base/buffer.h"

/// Excel spills a cell of over 32,767 characters into a new row, where it could begin a formula.
enum { MOST_CELL_BYTES = 30000 };

/// Writes a comma, and takes the clean text that is in `cell`. Returns whether it had to be cut.
bool put_cell(struct lh_buffer *out, struct lh_buffer *cell);
