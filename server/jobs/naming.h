// The job that names each new address once, and all of a module's again when it gains a file. What
// it has still to do is in the store, so it carries on after a restart. A module that fails is
// tried again, ever more rarely.
#pragma once

#include "server/jobs/runner.h"

#define NAMING_JOB "naming"
#define DEBUGINFOD_JOB "debuginfod" // woken when names fall short

/// Its `own` is a struct module_files. A step tries all that was stored before it began.
job_step_fn naming_step;
