// What `top`, `diff` and `show` add up, in full and for export. Each fills an empty weighing.
#pragma once

#include "proto/weighing.h"
#include "server/analysis/leaks.h"

/// LH_USAGE if the query names more than one thing to export.
LH_MUST_USE struct lh_error *weigh_check(const Lh__ExportQuery *query);

/// Whether the query asks for a diff. Either way `diff` is what it would ask, and borrows from it.
bool weigh_wants_diff(const Lh__ExportQuery *query, Lh__DiffQuery *diff);

/// The last snapshot of every process. It leaves the excerpts alone.
LH_MUST_USE struct lh_error *weigh_latest(struct lh_arena *arena, const struct lh_fleet *fleet,
                                          Lh__Kind kind, struct lh_weighing *weighing);

/// The fleets are as for diff_tally. The excerpts are the snapshots that were compared.
LH_MUST_USE struct lh_error *weigh_diff(struct lh_arena *arena, const struct lh_fleet *before,
                                        const struct lh_fleet *after, const Lh__DiffQuery *query,
                                        struct lh_weighing *weighing);

/// What a finding's stacks hold now. The excerpt is the snapshots that were judged, with only its
/// rows. `id` is the one that people know it by.
LH_MUST_USE struct lh_error *weigh_finding(struct lh_arena *arena, const struct lead *lead,
                                           const char *id, struct lh_weighing *weighing);
