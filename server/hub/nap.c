#include "server/hub/nap.h"

enum { AGENTS_FOR_A_MS = 100, SHORTEST_MS = 5, LONGEST_MS = 50 };

unsigned nap_ms(struct nap_facts facts)
{
    bool is_anyone_waiting = facts.welcomed_agents < facts.sessions || facts.has_work_due ||
                             facts.intake->reading_bytes || intake_has_line(facts.intake);
    size_t ms = LH_MIN(facts.welcomed_agents / AGENTS_FOR_A_MS, (size_t)LONGEST_MS);
    return is_anyone_waiting || ms < SHORTEST_MS ? 0 : (unsigned)ms;
}
