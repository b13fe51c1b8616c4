// Which nodes and processes a hunt takes: at first, and whenever one refuses, is away or ends.
#pragma once

#include "server/jobs/hunts/survey.h"

/// Fills the hunt's free places, or waits for more counters; ends a hunt that has no prospect.
void choose_targets(struct hunt *hunt, const struct hunt_survey *survey);
