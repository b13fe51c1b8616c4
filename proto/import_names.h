// What a person says of the files of an import, for those that do not say it themselves.
#pragma once

#include "base/options.h"
#include "proto/import.h"

struct lh_import_names {
    char *service, *node, *version;
    lh_texts labels;
};

/// Fills them in, and appends a packed Import. `notes` grows in `arena`.
LH_MUST_USE struct lh_error *lh_import_prepare(struct lh_fleet *fleet,
                                               const struct lh_import_names *names,
                                               struct lh_buffer *packed, struct lh_arena *arena,
                                               lh_texts *notes);
