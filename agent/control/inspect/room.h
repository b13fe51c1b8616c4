// What memory and disk space there is to spare.
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/// What the node has available, and the least that one of a process's cgroups has left. Each gives
/// INT64_MAX where it cannot tell.
int64_t room_in_node(void);
int64_t room_in_cgroup(pid_t pid);

/// What the node has available, or the least that one of our cgroups has left.
uint64_t room_in_memory(void);

/// How much may be written to files before the kernel makes the writer wait for the disk.
uint64_t room_in_page_cache(void);

/// Each gives LH_LIMIT, with the figures, unless a reserve would remain. `purpose` is a noun.
LH_MUST_USE struct lh_error *room_check_memory(uint64_t bytes, const char *purpose);
LH_MUST_USE struct lh_error *room_check_disk(const char *folder, uint64_t core_bytes);
