// Puts the stored ids on a query's findings, and stores those that are new.
#pragma once

#include "server/analysis/identity/registry.h"
#include "server/api/api.h"

/// Queries that run at once agree, since whatever changes the table is decided while holding the
/// store's one writer. If the store cannot be written the findings still get ids, and `warning`
/// says that the new ones may not last; otherwise it is NULL.
LH_MUST_USE struct lh_error *finding_ids_assign(struct store *store, struct lh_arena *arena,
                                                const sighting_list *sightings,
                                                int64_t judged_until_unix_ms, char **warning);
