// The queries about memory: each loads the snapshots that it needs, and hands them to analysis.
#pragma once

#include "server/analysis/leaks.h"
#include "server/api/loading.h"

/// What `top` adds up; with `all`, of ended processes too.
struct load_plan top_plan(const Lh__Selection *select, bool all, enum heap_side side);

/// Where no kind is asked for: the heap, or the types if there is nothing else.
Lh__Kind usual_kind(const struct lh_fleet *fleet);

LH_MUST_USE struct lh_error *answer_top(const struct asking *asking, const Lh__TopQuery *query,
                                        Lh__TopReply **reply);

/// What `diff` compares. Ready after `compared_init`.
struct compared {
    struct loaded before, after;
    const struct lh_fleet *later; // that of `after`; NULL if `before` holds both ends of a range
};

struct compared compared_init(void);
void compared_deinit(struct compared *compared);

LH_MUST_USE struct lh_error *load_compared(const struct asking *asking, const Lh__DiffQuery *query,
                                           struct compared *compared);

/// As loaded_add_notes.
LH_MUST_USE struct lh_error *compared_add_notes(const struct compared *compared,
                                                struct lh_arena *arena, char ***notes,
                                                size_t *count);

LH_MUST_USE struct lh_error *answer_diff(const struct asking *asking, const Lh__DiffQuery *query,
                                         Lh__DiffReply **reply);

/// What `leaks` and `show` judge.
struct load_plan verdict_plan(const Lh__Selection *select);

LH_MUST_USE struct lh_error *answer_leaks(const struct asking *asking, const Lh__LeaksQuery *query,
                                          Lh__LeaksReply **reply);

/// The findings that the observer is shown get their lasting ids and their states afterwards.
LH_MUST_USE struct lh_error *answer_leaks_observed(const struct asking *asking,
                                                   const Lh__LeaksQuery *query,
                                                   struct leaks_observer observer,
                                                   Lh__LeaksReply **reply);
