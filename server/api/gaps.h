// What to tell a person of the processes that are not seen, or not in full.
#pragma once

#include "server/api/choice.h"

typedef LH_VECTOR(char *) note_list;

/// Those of one reason.
struct gap_group {
    const Lh__Process *example;
    size_t count;
};

typedef LH_VECTOR(struct gap_group) gap_groups;

/// Adds the process to the group of its reason. Counts of lost samples are all one reason.
LH_MUST_USE struct lh_error *gaps_add(struct lh_arena *arena, const Lh__Process *process,
                                      gap_groups *groups);

/// "shop (pid 7 on web-1) is not seen: ...", with no full stop. NULL if there is no memory.
char *gaps_sentence(struct lh_arena *arena, struct gap_group group);

/// Says which of these give no snapshots, and whose snapshots miss their allocator. Those that
/// ended with none are named only if no other has any.
LH_MUST_USE struct lh_error *gaps_explain(struct lh_arena *arena, const stored_processes *chosen,
                                          note_list *notes);
