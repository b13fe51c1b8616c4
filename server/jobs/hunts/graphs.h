// The rounds of a managed hunt: a heap graph of each process, a few at a time.
#pragma once

#include "server/jobs/hunts/errand.h"

void graphs_begin_round(struct hunt *hunt);

/// False once no graph is owed. If the round gave any, a verdict is then wanted.
bool graphs_plan(struct hunt *hunt, struct hunt_action *action);

void graphs_take_answer(struct hunt *hunt, const struct errand *errand);
