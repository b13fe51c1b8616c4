// Times and timetables, as a test writes them.
#pragma once

#include "base/calendar.h"
#include "base/zone/zone_files.h"
#include "server/jobs/schedules/timetable.h"
#include "tests/support/check.h"

static inline int64_t at(const char *rfc3339)
{
    int64_t unix_ms = 0;
    assert_ok(lh_parse_rfc3339(rfc3339, &unix_ms));
    return unix_ms;
}

static inline struct timetable timetable_of(const char *cron, const char *zone)
{
    struct timetable timetable;
    assert_ok(cron_parse(cron, &timetable.cron));
    assert_ok(lh_zone_load(test_arena(), zone, &timetable.zone));
    return timetable;
}
