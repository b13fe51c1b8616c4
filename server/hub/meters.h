// What this server has done since it started, for /metrics. Any thread; nothing here takes a lock.
#pragma once

#include <stdatomic.h>

#include "server/hub/work_queue.h"

enum { METERS_COMMIT_BUCKETS = 10, METERS_QUERY_MEMBERS = 256 };

/// The upper bounds of the buckets. A slower commit counts in one more.
extern const int64_t meters_commit_bounds_us[METERS_COMMIT_BUCKETS];

struct query_meter {
    _Atomic int64_t answered, failed, spent_us;
};

/// Zeroed, nothing has happened.
struct meters {
    _Atomic int64_t reports_stored, reports_refused, commits_failed;
    _Atomic int64_t commits[METERS_COMMIT_BUCKETS + 1], commits_us;
    struct query_meter queries[METERS_QUERY_MEMBERS]; // by the member of Query
    _Atomic int64_t web_certificate_expires_unix_ms;
    const struct work_queue *_Atomic ingest; // NULL until it has started
};

/// Of a clock that never steps.
int64_t meters_now_us(void);

void meters_count_commit(struct meters *meters, int64_t began_us, int64_t stored, int64_t refused);

/// `meters` may be NULL.
void meters_count_query(struct meters *meters, int64_t began_us, size_t member, bool has_failed);
