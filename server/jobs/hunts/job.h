// Drives every hunt's machine: loads it, saves its intent, acts, and saves what came of that.
//
// A turn blocks until its nodes answer, so there is a job for each hunt that may be under way: its
// lane. A node that hangs then holds up only the hunts that ask it something.
#pragma once

#include "proto/hunt_record.pb-c.h"
#include "server/jobs/runner.h"

enum { HUNT_LANES = 4 };

/// The name of a lane's job. Any number is some lane's.
const char *hunts_job(uint32_t lane);

job_step_fn hunts_step;
