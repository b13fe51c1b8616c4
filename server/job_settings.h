// Carries reloaded settings to the jobs' threads. Each job takes its own at the start of a step, so
// nothing changes under one.
#pragma once

#include <pthread.h>

#include "server/jobs/debuginfod/job.h"
#include "server/jobs/retention/job.h"
#include "server/settings.h"

#define JOB_SETTINGS_INIT                                                                          \
    {                                                                                              \
        .lock = PTHREAD_MUTEX_INITIALIZER                                                          \
    }

struct job_settings {
    pthread_mutex_t lock;
    const struct server_settings *latest; // under the lock

    // Each is its job's own.
    struct retention_job retention;
    struct debuginfod_job debuginfod;
    struct lh_arena debuginfod_arena;
};

void job_settings_deinit(struct job_settings *jobs);

/// Borrows `latest` until the next call. `runner` may be NULL.
void job_settings_set(struct job_settings *jobs, const struct server_settings *latest,
                      struct runner *runner);

/// The jobs' steps. Their `own` is the struct job_settings.
job_step_fn job_settings_step_retention, job_settings_step_debuginfod;
