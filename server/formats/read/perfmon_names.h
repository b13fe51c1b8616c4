// What Windows calls the counters that are also ours, in the languages that we know.
#pragma once

#include "proto/counters.h"

enum perfmon_object { OBJECT_OTHER, OBJECT_PROCESS, OBJECT_CLR, OBJECT_MEMORY };

enum column_role {
    ROLE_LEVEL,
    ROLE_RATE, // a second, of what we keep as a total
    ROLE_PID,
    ROLE_AGE,
};

struct meaning {
    enum perfmon_object object;
    enum lh_counter counter; // LH_COUNTER_OTHER for a pid or an age
    const char *names;       // each ends with '|'
    enum column_role role;
    int shift;        // its unit is 2 to this power of ours
    const char *ours; // for --counter, where that is not the counter's name
};

enum perfmon_object perfmon_object_named(const char *name);

/// NULL for one that is none of ours.
const struct meaning *perfmon_meaning(enum perfmon_object object, const char *name);

/// By the name that --counter takes. The error lists those.
LH_MUST_USE struct lh_error *perfmon_meaning_of_ours(const char *ours,
                                                     const struct meaning **meaning);

/// Whether it is the name of some object or counter, even one that we do not use.
bool perfmon_knows_name(const char *name);
