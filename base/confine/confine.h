// What a child process gives up before it works on bytes from outside. There is no way back.
#pragma once

#include <stdint.h>
#include <sys/resource.h>

#include "base/error.h"

/// Of a resource such as RLIMIT_NOFILE. A limit that is already lower stays.
LH_MUST_USE struct lh_error *lh_lower_limit(int resource, uint64_t most);

/// Limits processor time and address space, and leaves no core. From then on the calling thread may
/// allocate, read the clock, write, exit, and make the system calls listed; any other fails with
/// EPERM. Under a sanitizer, which needs terabytes and calls of its own, only time is limited.
LH_MUST_USE struct lh_error *lh_confine(uint64_t cpu_seconds, uint64_t address_bytes,
                                        const int *calls, size_t call_count);
