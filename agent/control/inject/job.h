// What the stub in the target works from. The stub maps JOB_AREA_BYTES for itself:
//
//   0                 a stack, so that it needs next to no room on the thread's own
//   JOB_OFFSET        struct job, which the injector fills in
//   JOB_STATE_OFFSET  the thread's vector and floating-point registers
//
// In order, it blocks signals, maps that area, loads the probe from its file or else from a memfd,
// unmaps the area, unblocks signals, and jumps back to where the thread was. It waits for nobody:
// where the injector has not done its part, the stub skips the step that needs it.
#pragma once

#include <limits.h>

#include "agent/probe/late.h"

enum {
    JOB_OFFSET = LATE_STACK_BYTES,
    JOB_STATE_OFFSET = JOB_OFFSET + (16 << 10),
    JOB_AREA_BYTES = JOB_STATE_OFFSET + (64 << 10),
};

struct job_attempt {
    char path[PATH_MAX]; // skipped if empty
    char error[512];     // from dlerror
};

struct job {
    struct late_request request;
    uint64_t dlopen, dlopen_flags, errno_location;
    uint64_t dlerror;           // 0 before glibc 2.34, whose libc has none
    int64_t dlerror_from_errno; // where the thread's pending message is kept; 0 if nowhere
    char memfd_name[sizeof LATE_PROBE_NAME];
    struct job_attempt by_file, by_memfd;
    uint64_t is_filled; // written after the rest
};

_Static_assert(JOB_OFFSET + sizeof(struct job) <= JOB_STATE_OFFSET, "the job fits");
