// The sentences of a schedule's report, which its text and its Markdown share. They are plain
// text in `arena`, or NULL if there is no memory.
#pragma once

#include "base/units.h"
#include "proto/pb.h"

enum { REPORT_MOST_NODES_SHOWN = 10 };

/// "every service", or "service shop, label zone=a".
char *report_words_scope(struct lh_arena *arena, const Lh__Selection *select);

/// When it ran and on what, and what it compares with.
char *report_words_preface(struct lh_arena *arena, const Lh__ScheduleReport *report,
                           struct lh_label (*format_time)(int64_t unix_ms));

/// "New leaks".
const char *report_words_heading(Lh__ReportedLeak__Status status);

/// Its rate, reach and size, and any remark.
char *report_words_leak(struct lh_arena *arena, const Lh__ScheduleReport *report,
                        const Lh__ReportedLeak *leak);

/// Its processes and heap, and its restarts and releases.
char *report_words_service(struct lh_arena *arena, const Lh__ReportedService *service);

char *report_words_missing(struct lh_arena *arena, const Lh__ScheduleReport *report,
                           const Lh__MissingNode *node);

size_t report_count_suspects(const Lh__ScheduleReport *report);
