// Between its rounds, a managed hunt records who allocates.
#pragma once

#include "proto/allocations.h"
#include "server/jobs/hunts/errand.h"

/// After a verdict: one recording, or several while a type is unseen.
void recordings_allow(struct hunt *hunt);

bool recordings_plan(struct hunt *hunt, struct hunt_action *action);
void recordings_take_answer(struct hunt *hunt, const struct errand *errand);

/// Of the leaks, or else the first suspect, a type that no method was seen to allocate; or NULL.
const char *recordings_find_unseen(const Lh__HuntRecord *record);
