// The job that asks debuginfod servers for what the nodes could not give. It only stores files, so
// naming never waits for it. Only the servers of the settings are asked, in their order.
#pragma once

#include "base/options.h"
#include "server/jobs/runner.h"

struct debuginfod_job {
    lh_texts urls;
    const char *scratch_folder;
    bool has_begun;
};

/// Its `own` is the struct debuginfod_job.
job_step_fn debuginfod_step;

/// Errors are LH_USAGE, and show no secret.
LH_MUST_USE struct lh_error *debuginfod_check_url(const char *url);

/// How long to leave a build alone after this many fruitless tries in a row, the last of which
/// `was_answered` by every server.
int64_t debuginfod_pause_ms(int64_t tries, bool was_answered);
