// Points in time, as people and other programs write them.
#pragma once

#include "base/units.h"

/// The last millisecond that RFC 3339 can write. Times from outside are held to 0 and this.
#define LH_LATEST_UNIX_MS INT64_C(253402300799999)

/// "2026-03-01T14:00:00.250+01:00". The zone is required.
LH_MUST_USE struct lh_error *lh_parse_rfc3339(const char *text, int64_t *unix_ms);

/// RFC 3339; "2026-03-01", "2026-03-01 14:00" or "14:00" in local time; "now", "today",
/// "yesterday"; or a duration before now, such as "2h" or "2h ago".
LH_MUST_USE struct lh_error *lh_parse_time(const char *text, int64_t now_unix_ms, int64_t *unix_ms);

/// "2026-03-01T13:00:00Z", with milliseconds if there are any.
struct lh_label lh_format_rfc3339(int64_t unix_ms);

/// "2026-03-01 14:00:00" in local time, which lh_parse_time reads back.
struct lh_label lh_format_local_time(int64_t unix_ms);

/// As lh_format_duration, for times from any clock: "0 ms" if they are the wrong way round.
struct lh_label lh_format_time_between(int64_t from_unix_ms, int64_t to_unix_ms);
