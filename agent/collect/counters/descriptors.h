// A process's open files: how many, of which types, and what piles up.
#pragma once

#include <sys/types.h>

#include "agent/collect/counters/skips.h"
#include "proto/sample.h"

/// -1 if it cannot be read.
int64_t descriptors_count(pid_t pid, struct skips *skips);

struct descriptor_kind {
    enum lh_counter type;
    char pile[LH_MOST_DETAIL_BYTES]; // such as "files in /tmp"
};

/// Pure. `link` is the text of its link in /proc/PID/fd; `protocol` is the kernel's name for that
/// of a socket, or "".
struct descriptor_kind descriptor_kind_of(const char *link, const char *protocol);

/// Adds the counts by type and the largest piles, whose names are in the arena. Of very many
/// descriptors, by `count`, it looks at a fixed share and scales that up.
void descriptors_survey(pid_t pid, int64_t count, struct skips *skips, struct lh_arena *arena,
                        struct lh_sample *sample);
