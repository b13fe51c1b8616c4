// Loads the probe into a running process. See docs/attach.md.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "agent/probe/late.h"
#include "base/error.h"

struct attach_order {
    pid_t pid;
    const char *probe_path; // absolute
    struct late_request request;
    int64_t timeout_ms;
    bool allows_seccomp_filter;
};

/// Returns once the probe has published its ledger. An error speaks of the process as "it".
LH_MUST_USE struct lh_error *attach(const struct attach_order *order);
