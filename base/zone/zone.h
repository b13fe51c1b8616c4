// A time zone as a value, read from a TZif file (RFC 8536). libc's zone is one for the whole
// process; any number of these may be in use at once, on any thread.
#pragma once

#include "base/arena.h"
#include "base/units.h"
#include "base/zone/civil.h"
#include "base/zone/rule.h"

enum { LH_MOST_ZONE_OFFSET_S = 26 * LH_HOUR_S };

struct lh_zone_change {
    int64_t unix_s;
    int32_t offset_s; // from then on
};

/// Zeroed, it is UTC.
struct lh_zone {
    int32_t first_offset_s;
    const struct lh_zone_change *changes; // in order
    size_t change_count;
    bool has_rule;
    struct lh_zone_rule rule; // from the last change on
};

LH_MUST_USE struct lh_error *lh_zone_parse(struct lh_arena *arena, struct lh_bytes tzif,
                                           struct lh_zone *zone);

struct lh_zone_span lh_zone_at(const struct lh_zone *zone, int64_t unix_s);

/// "2026-03-01 14:00", as the zone's clocks show it.
struct lh_label lh_zone_format(const struct lh_zone *zone, int64_t unix_ms);
