// A dossier as one HTML file: the verdicts as plain text, then the replies as JSON and the page's
// modules, which draw them in that text's place. See docs/formats.md.
#pragma once

#include "server/dossier/dossier.h"

enum { DOSSIER_MOST_BYTES = 8 * LH_MIB };

/// The contents are empty if the dossier holds nothing and its query has no remarks. The notes then
/// say why, and otherwise what was left out to keep within DOSSIER_MOST_BYTES.
LH_MUST_USE struct lh_error *dossier_write_html(const struct dossier *dossier,
                                                Lh__ExportReply **reply);
