// Keeps PostgreSQL's partitions made ahead of time.
#pragma once

#include "server/jobs/runner.h"

#define PARTITIONS_JOB "partitions"

/// Its `own` is an int64_t, at first 0: when it last succeeded.
job_step_fn partitions_step;
