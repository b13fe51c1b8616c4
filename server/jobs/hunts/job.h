// Drives every hunt's machine: loads it, saves its intent, acts, and saves what came of that.
#pragma once

#include "server/jobs/runner.h"

#define HUNTS_JOB "hunts"

job_step_fn hunts_step;
