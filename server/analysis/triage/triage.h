// What kind of growth each process and node has. docs/triage.md explains the method.
#pragma once

#include "proto/fleet.h"
#include "proto/pb.h"

/// `paths` are the files that the fleet was read from, for the commands that the reply suggests;
/// there are none on a server. The reply borrows nothing from the fleet.
LH_MUST_USE struct lh_error *triage_judge(struct lh_arena *arena, const struct lh_fleet *fleet,
                                          const Lh__TriageQuery *query, char *const *paths,
                                          size_t path_count, Lh__TriageReply **reply);
