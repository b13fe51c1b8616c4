// Undoing a hunt's orders, on all nodes at once.
//
// A sweep lists the service on a node. What still has the hunt's order, a forked child too, gets
// back what it would have had; then the node is swept again, as a child may have come meanwhile.
// A node that is away is tried until nothing is left that its own deadlines have not undone.
#pragma once

#include "server/jobs/hunts/errand.h"

/// False if nothing is due.
bool put_back_plan(struct hunt *hunt, struct hunt_action *action);

void put_back_take_sweep(struct hunt *hunt, const struct errand *errand);
void put_back_take_answer(struct hunt *hunt, const struct errand *errand);
