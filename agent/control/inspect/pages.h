// Which pages of a mapping are in memory or in swap, from /proc/PID/pagemap. Looking touches none.
#pragma once

#include "agent/control/inject/memory.h"

enum pages_method {
    PAGES_BY_RANGES_WITH_GUARDS, // Linux 6.15
    PAGES_BY_RANGES,             // Linux 6.7. Untouched space costs next to nothing
    PAGES_ONE_BY_ONE,
};

struct pages {
    int fd;
    enum pages_method method;
};

typedef LH_VECTOR(struct span) span_list;

/// Chooses the first method that works.
LH_MUST_USE struct lh_error *pages_open(pid_t tid, struct pages *pages);
void pages_close(struct pages *pages);

/// Appends them in order, and joins neighbours. `only_modified` leaves out those of a file.
LH_MUST_USE struct lh_error *pages_find(const struct pages *pages, struct span span,
                                        bool only_modified, struct lh_arena *arena,
                                        span_list *found);
