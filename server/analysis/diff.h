// What changed between two moments or two versions, and which changes sampling alone explains.
// Replies are in `arena` and borrow nothing.
#pragma once

#include "proto/fleet.h"
#include "proto/pb.h"

/// LH_USAGE if the query's ways of naming the two sides contradict each other.
LH_MUST_USE struct lh_error *diff_check(const Lh__DiffQuery *query);

/// From the last snapshots of the processes of `before` to those of `after`. With no `after`, from
/// each process's first snapshot to its last, leaving out those taken after a clean exit.
///
/// If the query names versions: from the mean process of the one, in `before`, to that of the
/// other, at like age (versions.h). The two may be one fleet.
LH_MUST_USE struct lh_error *diff_between(struct lh_arena *arena, const struct lh_fleet *before,
                                          const struct lh_fleet *after, const Lh__DiffQuery *query,
                                          Lh__DiffReply **reply);

struct tally;
struct tally_line;

/// As diff_between, and leaves all that it added up in an empty `tally`, even after a failure.
LH_MUST_USE struct lh_error *diff_tally(struct lh_arena *arena, const struct lh_fleet *before,
                                        const struct lh_fleet *after, const Lh__DiffQuery *query,
                                        struct tally *tally, Lh__DiffReply **reply);

bool diff_is_within_noise(const struct tally *tally, const struct tally_line *line);
