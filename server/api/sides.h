// A .NET process has two histories, its native snapshots and its types. This picks those that a
// query means, and says what is missing or old.
#pragma once

#include "server/api/gaps.h"

enum heap_side {
    SIDE_NATIVE,
    SIDE_MANAGED,
    SIDE_USUAL, // the native one, unless only the other has snapshots
    SIDE_BOTH,
};

/// For any query that has an optional kind.
#define SIDE_OF(query)                                                                             \
    (!(query)->has_kind                   ? SIDE_USUAL                                             \
     : (query)->kind == LH__KIND__MANAGED ? SIDE_MANAGED                                           \
                                          : SIDE_NATIVE)

/// Narrows a list that has both. An imported history may hold any kind, and always stays. If a list
/// becomes empty, a note says why.
LH_MUST_USE struct lh_error *side_keep(struct lh_arena *arena, enum heap_side side,
                                       const Lh__Selection *select, stored_processes *chosen,
                                       note_list *notes);

/// LH_USAGE if the snapshot `id`, which is of this history, is not of that side.
LH_MUST_USE struct lh_error *side_check(enum heap_side side, const struct lh_history *history,
                                        const char *id);
