#include "agent/collect/crowd.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/text.h"

enum kind { ORDINARY, FAILED, CRASHED, OUT_OF_MEMORY, KIND_COUNT };

struct service {
    /// What has been spent of each allowance, where one process is CROWD_REFILL_MS.
    int64_t debts[KIND_COUNT];
    int64_t paid_boot_ms, count_began_boot_ms;
    Lh__LeftOut count;
    bool has_news;
    char name[];
};

void crowd_deinit(struct crowd *crowd)
{
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&crowd->services, &cursor));)
        free(entry->pointer);
    lh_map_deinit(&crowd->services);
}

static enum kind kind_of(const char *exit_reason)
{
    static const char *const dismissals[] = {"SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGPIPE"};
    if (!exit_reason)
        return ORDINARY;
    if (strstr(exit_reason, "OOM"))
        return OUT_OF_MEMORY;
    for (size_t i = 0; i < LH_COUNT(dismissals); i++)
        if (lh_text_ends_with(exit_reason, dismissals[i]))
            return ORDINARY;
    if (lh_text_starts_with(exit_reason, "killed"))
        return CRASHED;
    return lh_text_starts_with(exit_reason, "exit status") ? FAILED : ORDINARY;
}

/// NULL if there is no memory.
static struct service *service_named(struct crowd *crowd, const char *name)
{
    if (crowd->services.count >= CROWD_MOST_SERVICES &&
        !lh_map_find(&crowd->services, lh_hash_text(0, name)))
        name = "(many services)";
    uint64_t key = lh_hash_text(0, name);
    struct service *service = lh_map_get(&crowd->services, key);
    if (service)
        return service;
    service = calloc(1, sizeof *service + strlen(name) + 1);
    if (!service || !lh_map_put(&crowd->services, key, service)) {
        free(service);
        return NULL;
    }
    lh__left_out__init(&service->count);
    service->count.service = memcpy(service->name, name, strlen(name) + 1);
    return service;
}

/// True if it then owes nothing.
static bool pay_off(const struct crowd *crowd, struct service *service, int64_t now_boot_ms)
{
    int64_t paid = LH_MIN(now_boot_ms - service->paid_boot_ms, CROWD_REFILL_MS) * crowd->allowance;
    int64_t owed = 0;
    for (size_t kind = 0; kind < KIND_COUNT; kind++)
        owed += service->debts[kind] = LH_MAX(service->debts[kind] - paid, 0);
    service->paid_boot_ms = now_boot_ms;
    return !owed;
}

bool crowd_admits(struct crowd *crowd, const Lh__ProcessReport *process, int64_t now_unix_ms,
                  int64_t now_boot_ms)
{
    if (now_unix_ms - process->started_unix_ms >= crowd->adult_age_ms)
        return true;
    struct service *service = service_named(crowd, process->service);
    if (!service)
        return true;
    pay_off(crowd, service, now_boot_ms);
    enum kind kind = kind_of(process->exit_reason);
    if (service->debts[kind] + CROWD_REFILL_MS <= crowd->allowance * CROWD_REFILL_MS) {
        service->debts[kind] += CROWD_REFILL_MS;
        return true;
    }
    if (!process->has_ended_unix_ms)
        return false;
    if (!service->count.processes++) {
        service->count.since_unix_ms = now_unix_ms;
        service->count_began_boot_ms = now_boot_ms;
    }
    service->count.failures += kind != ORDINARY;
    service->has_news = true;
    return false;
}

struct lh_error *crowd_tell(struct crowd *crowd, int64_t now_boot_ms, left_out_fn *tell,
                            void *owner)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_VECTOR(uint64_t) quiet = {0};
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&crowd->services, &cursor));) {
        struct service *service = entry->pointer;
        if (service->has_news)
            LH_TRY(tell(owner, &service->count));
        service->has_news = false;
        // Each day has a count of its own, so that the server can forget the old ones.
        if (now_boot_ms - service->count_began_boot_ms >= LH_DAY_MS)
            service->count.processes = service->count.failures = 0;
        if (pay_off(crowd, service, now_boot_ms) && !service->count.processes)
            LH_TRY_ALLOC(LH_PUSH(&arena, &quiet, entry->key));
    }
    for (size_t i = 0; i < quiet.count; i++) {
        free(lh_map_get(&crowd->services, quiet.items[i]));
        lh_map_remove(&crowd->services, quiet.items[i]);
    }
    return NULL;
}
