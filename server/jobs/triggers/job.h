// The job that acts on firings, and gives each connected agent the triggers that select its node.
//
// An agent reports what it holds after each welcome and each set, so the job only compares that
// with what the node should hold. Wake it when either has changed, or a firing has come.
#pragma once

#include "server/jobs/runner.h"

#define TRIGGER_JOB "triggers"

job_step_fn trigger_job_step;
