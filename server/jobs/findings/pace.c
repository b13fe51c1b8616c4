#include "server/jobs/findings/pace.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

#define SHORTEST_SILENCE_MS (3 * LH_SECOND_MS)
#define LONGEST_SILENCE_MS (30 * LH_MINUTE_MS)

enum { GAPS_OF_SILENCE = 3 };

void pace_deinit(struct pace *pace)
{
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&pace->services, &cursor));)
        free(entry->pointer);
    lh_map_deinit(&pace->services);
}

struct lh_error *pace_add_snapshots(struct pace *pace, const char *name, int64_t count)
{
    struct lh_map_entry *entry = lh_map_insert(&pace->services, lh_hash_text(0, name));
    LH_TRY_ALLOC(entry);
    struct paced_service *service = entry->pointer;
    if (!service) {
        size_t size = strlen(name) + 1;
        LH_TRY_ALLOC(entry->pointer = service = calloc(1, sizeof *service + size));
        memcpy(service->name, name, size);
    }
    service->fresh_snapshots += count;
    return NULL;
}

void pace_hasten_followed(struct pace *pace)
{
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&pace->services, &cursor));) {
        struct paced_service *service = entry->pointer;
        if (service && service->is_followed)
            service->fresh_snapshots += LH_MAX(service->round_snapshots, 1);
    }
}

static bool is_due(const struct paced_service *service, int64_t now_ms)
{
    if (service->fresh_snapshots >= LH_MAX(service->round_snapshots, 1))
        return true;
    int64_t silence_ms =
        LH_MIN(LH_MAX(GAPS_OF_SILENCE * service->gap_ms, SHORTEST_SILENCE_MS), LONGEST_SILENCE_MS);
    return (service->fresh_snapshots || service->is_followed) &&
           now_ms - service->judged_ms >= silence_ms;
}

struct paced_service *pace_next(const struct pace *pace, int64_t now_ms)
{
    if (now_ms < pace->rest_until_ms)
        return NULL;
    struct paced_service *next = NULL;
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&pace->services, &cursor));) {
        struct paced_service *service = entry->pointer;
        if (service && is_due(service, now_ms) && (!next || service->judged_ms < next->judged_ms))
            next = service;
    }
    return next;
}

void pace_judged(struct pace *pace, struct paced_service *service, struct judgement_cost cost,
                 int64_t now_ms)
{
    service->gap_ms = service->judged_ms ? now_ms - service->judged_ms : 0;
    service->judged_ms = now_ms;
    service->fresh_snapshots = 0;
    service->round_snapshots = cost.sampled_processes;
    service->is_followed = cost.is_followed;
    int64_t rest_us = cost.cpu_us * (100 - PACE_CPU_PERCENT) / PACE_CPU_PERCENT;
    pace->rest_until_ms = now_ms + (rest_us + 999) / 1000;
}
