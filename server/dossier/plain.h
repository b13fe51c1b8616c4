// What a report says with no script: its heading, what it covers, and its verdicts. All of it is
// markup that is safe in an element, and has a bounded length whatever the dossier holds.
#pragma once

#include "server/dossier/dossier.h"

/// Cleans `text`, and cuts it if it is long.
void plain_append_text(struct lh_buffer *out, const char *text);

/// "1 leak and 2 suspects found in shop".
void plain_append_title(struct lh_buffer *out, const struct dossier *dossier);

/// The entries of a description list.
void plain_append_coverage(struct lh_buffer *out, const struct dossier *dossier);

/// The lines of a preformatted block.
void plain_append_verdicts(struct lh_buffer *out, const struct dossier *dossier);
