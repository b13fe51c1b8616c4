// Which ends of processes a hunt takes in its stride, and which halt it.
#pragma once

#include "server/jobs/hunts/record.h"

/// A stored process of the hunt's service, on a node that the hunt has chosen.
struct hunt_life {
    int64_t id;
    const Lh__Process *shown;
};

typedef LH_VECTOR(struct hunt_life) hunt_lives;

void deaths_review(struct hunt *hunt, const hunt_lives *lives);
