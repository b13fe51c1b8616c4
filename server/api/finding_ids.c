#include "server/api/finding_ids.h"

#include "base/text.h"
#include "server/store/findings.h"

/// Only a writer needs the ids of all services, as only a new finding could collide with them.
static struct lh_error *identify(struct transaction *tx, bool writes,
                                 const sighting_list *sightings, struct sighting_times times,
                                 uint32_t *ids, bool *is_changed)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    LH_AUTO(registry_deinit) struct registry registry = {.arena = &scratch};
    // A service's sightings are together.
    for (size_t i = 0; i < sightings->count; i++) {
        const char *service = sightings->items[i].finding->service;
        if (!i || !lh_text_equal(service, sightings->items[i - 1].finding->service))
            LH_TRY(store_findings_of(tx, &scratch, service, &registry.known));
    }
    if (writes)
        LH_TRY(store_finding_ids(tx, &registry.taken));
    LH_TRY(registry_identify(&registry, sightings, times, ids));
    *is_changed = false;
    for (size_t i = 0; i < registry.known.count; i++)
        *is_changed |= registry.known.items[i].is_changed;
    if (!writes || !*is_changed)
        return NULL;
    LH_TRY(store_save_findings(tx, &registry.known, times.now_unix_ms - SIGHTING_TIME_GRAIN_MS));
    return transaction_commit(tx);
}

static struct lh_error *identify_in(struct store *store, bool writes,
                                    const sighting_list *sightings, int64_t judged_until_unix_ms,
                                    uint32_t *ids, bool *is_changed)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(writes ? store_begin_write(store, &tx) : store_begin_read(store, &tx));
    struct sighting_times times = {lh_now_unix_ms(), judged_until_unix_ms};
    return identify(&tx, writes, sightings, times, ids, is_changed);
}

struct lh_error *finding_ids_assign(struct store *store, struct lh_arena *arena,
                                    const sighting_list *sightings, int64_t judged_until_unix_ms,
                                    char **warning)
{
    *warning = NULL;
    uint32_t *ids = LH_NEW(arena, uint32_t, sightings->count);
    LH_TRY_ALLOC(ids);
    bool is_changed;
    LH_TRY(identify_in(store, false, sightings, judged_until_unix_ms, ids, &is_changed));
    struct lh_error *unsaved =
        is_changed ? identify_in(store, true, sightings, judged_until_unix_ms, ids, &is_changed)
                   : NULL;
    if (unsaved) {
        *warning = lh_arena_printf(arena, "New ids may not last, as they could not be stored: %s.",
                                   unsaved->message);
        lh_error_free(unsaved);
        LH_TRY_ALLOC(*warning);
    }
    for (size_t i = 0; i < sightings->count; i++)
        LH_TRY_ALLOC(sightings->items[i].finding->id =
                         lh_arena_strdup(arena, finding_id_text(ids[i]).text));
    return NULL;
}
