// A trigger, the nodes that hold it, and its firings.
#pragma once

#include "cli/text/screen.h"
#include "proto/pb.h"

/// What it does, and which nodes hold it.
void triggers_print_status(struct screen *screen, const Lh__TriggerStatus *status);

void triggers_print_firings(struct screen *screen, const Lh__TriggerStatus *status);
