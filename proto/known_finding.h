// What a server remembers of a finding, so that it can give it the same id again: what the store
// keeps and server/analysis/identity/ matches.
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "proto/snapshot.pb-c.h"

enum { LH_FINDING_ID_DIGITS = 6, LH_MAX_FINDING_MARKS = 1024 };

/// A mark is a hash that stands for a stack.
struct lh_known_finding {
    uint32_t id;
    const char *service; // NULL where unknown
    Lh__Kind kind;
    bool has_grown;            // it was once a leak or a suspect, and not only level
    const char *name;          // of the blamed frame, for people
    uint64_t site;             // stands for the blamed function
    uint64_t chief[2];         // the marks of the heaviest stack
    LH_VECTOR(uint64_t) marks; // oldest first
    int64_t first_seen_unix_ms, last_seen_unix_ms; // by the server's clock
    int64_t judged_until_unix_ms;                  // the end of the latest window that showed it
    bool is_changed;                               // since it was loaded
};

typedef LH_VECTOR(struct lh_known_finding) lh_known_findings;
