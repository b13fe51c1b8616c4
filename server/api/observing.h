// One look at a service for the findings job: the verdict, and what it says of each finding that
// is tracked.
#pragma once

#include "server/jobs/findings/job.h"

/// The context's `answerer` is the struct api.
observe_service_fn observe_service;
