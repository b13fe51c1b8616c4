// Waking costs more than reading a report, so in a large fleet the loop lets many gather before it
// polls. It does not while anyone may be waiting: a person, a newcomer, or a large frame. Pure.
#pragma once

#include "server/hub/intake.h"

struct nap_facts {
    size_t sessions, welcomed_agents; // the second are among the first
    const struct intake *intake;
    bool has_work_due; // so the poll would not wait
    bool is_hurried;   // an agent has lately been given a command, or is catching up
};

/// 0 for none.
unsigned nap_ms(struct nap_facts facts);
