// Text from outside, added to a line of Markdown so that it stays text. As always, the screen turns
// a newline into '?'.
#pragma once

#include "cli/text/screen.h"

/// A name, as a code span: there no link, mention or emoji is made of it either. Not for tables,
/// where '|' ends even a span.
void markdown_add_code(struct screen *screen, const char *text);

/// A sentence that may hold names. A line must not begin with one of those.
void markdown_add_text(struct screen *screen, const char *text);
