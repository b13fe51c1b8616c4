// Giving the chosen processes the hunt's rate: one first, then a few at a time with a pause
// between.
//
// Each is looked at before it is changed, and what it had is saved before the order is sent. So
// whatever becomes of the order, the server or the node, the record can put the process back.
#pragma once

#include "server/jobs/hunts/errand.h"

/// False if nothing is due.
bool raise_plan(struct hunt *hunt, struct hunt_action *action);

void raise_take_look(struct hunt *hunt, const struct errand *errand);
void raise_take_answer(struct hunt *hunt, const struct errand *errand);
