// A finding as one query saw it, reduced to what it can be recognised by later.
//
// Each stack has two marks. One is of its functions' names, which a new release leaves alone. The
// other is of its addresses, which late symbols leave alone. Marks are stored, so the way that
// they are made must not change.
#pragma once

#include "server/analysis/lead.h"

enum { SIGHTING_MAX_STACKS = 256 };

struct stack_marks {
    uint64_t of[2];
};

struct sighting {
    Lh__Finding *finding;
    const char *name; // of the blamed frame
    uint64_t site;
    const struct stack_marks *stacks; // the heaviest first; at least one
    size_t stack_count;
    double event_bytes; // what one independent sample of its growth stands for
};

typedef LH_VECTOR(struct sighting) sighting_list;

/// A function's site. It leaves out the parameters of a C++ name, which a release may change.
uint64_t sighting_site_of_name(const char *function);

/// It is in `arena`, and borrows only the finding.
LH_MUST_USE struct lh_error *sighting_of(struct lh_arena *arena, const struct lead *lead,
                                         struct sighting *sighting);

struct sighting_collector {
    struct lh_arena *arena;
    sighting_list *sightings;
};

/// For a leaks_observer whose context is a struct sighting_collector.
LH_MUST_USE struct lh_error *sighting_collect(void *context, const struct lead *lead);

/// As leaks_judge, with a sighting in `arena` for each finding, even those beyond the limit.
LH_MUST_USE struct lh_error *sightings_judge(struct lh_arena *arena, const struct lh_fleet *fleet,
                                             const Lh__LeaksQuery *query, sighting_list *sightings,
                                             Lh__LeaksReply **reply);
