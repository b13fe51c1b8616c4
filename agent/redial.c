#include "agent/redial.h"

bool redial_failed(struct redial *redial, enum lh_code cause, int64_t now_boot_ms, uint64_t random)
{
    size_t servers = redial->other_servers + 1;
    redial->server = (redial->server + 1) % servers;
    redial->failures = (redial->failures + 1) % servers;
    bool ends_round = !redial->failures;
    if (!redial->ceiling_ms)
        redial->ceiling_ms = REDIAL_FIRST_MS;
    else if (ends_round)
        redial->ceiling_ms = LH_MIN(2 * redial->ceiling_ms, REDIAL_LONGEST_MS);
    int64_t ceiling_ms = ends_round ? redial->ceiling_ms : REDIAL_FIRST_MS;
    redial->due_boot_ms = now_boot_ms + (int64_t)(random % (uint64_t)(ceiling_ms + 1));
    bool is_news = !(redial->causes_heard & 1U << cause);
    redial->causes_heard |= 1U << cause;
    return is_news;
}

bool redial_welcomed(struct redial *redial)
{
    redial->causes_heard = 0;
    return redial->ceiling_ms != 0;
}

void redial_acknowledged(struct redial *redial)
{
    redial->ceiling_ms = 0;
    redial->failures = 0;
}
