// Sends a thread that is stopped at a safe point through the stub of job.h, and does the injector's
// part at the stub's system calls.
#pragma once

#include "agent/control/inject/job.h"
#include "agent/control/inject/linkage.h"
#include "agent/control/inject/tracee.h"

struct errand {
    const struct memory *memory;
    struct lh_bytes probe; // its file's contents
    uint64_t stub;
    struct job job;
};

/// `probe_path` is absolute.
LH_MUST_USE struct lh_error *errand_plan(struct lh_arena *arena, const struct memory *memory,
                                         const struct linkage *linkage, const char *probe_path,
                                         const struct late_request *request, struct errand *errand);

/// With no error and `*is_done` false, the thread could not begin, and is as it was. The caller
/// releases it in any case.
LH_MUST_USE struct lh_error *errand_run(struct errand *errand, struct tracee *tracee,
                                        int64_t deadline_boot_ms, bool *is_done);
