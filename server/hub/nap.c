#include "server/hub/nap.h"

enum { FEWEST_AGENTS = 500, AGENTS_FOR_A_MS = 5, LONGEST_MS = 400, HURRIED_SHARE = 20 };

unsigned nap_ms(struct nap_facts facts)
{
    bool is_anyone_waiting = facts.welcomed_agents < facts.sessions || facts.has_work_due ||
                             facts.intake->reading_bytes || intake_has_line(facts.intake);
    size_t ms = LH_MIN(facts.welcomed_agents / AGENTS_FOR_A_MS, (size_t)LONGEST_MS);
    if (is_anyone_waiting || facts.welcomed_agents < FEWEST_AGENTS)
        return 0;
    return (unsigned)(facts.is_hurried ? ms / HURRIED_SHARE : ms);
}
