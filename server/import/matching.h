// Finds the stored process that an imported one is more of.
#pragma once

#include "server/store/imports.h"

/// Adds it if there is none. `claimed` has the ids that this import has used so far, and gains one:
/// what the files keep apart is not joined by guesswork.
LH_MUST_USE struct lh_error *match_process(struct transaction *tx, struct lh_arena *arena,
                                           const struct file_process *process,
                                           struct lh_map *claimed, struct imported_process *stored);
