// Gives each finding of a query the id that it had before, or a new one, and learns from it.
//
// A mark belongs to at most one known finding of a service and kind. So where one window merges
// two bugs, the older id stands for both, and each has its own again once they are told apart.
#pragma once

#include "base/clock.h"
#include "base/units.h"
#include "proto/known_finding.h"
#include "server/analysis/identity/sighting.h"

struct registry {
    struct lh_arena *arena;
    lh_known_findings known; // at least all those of the services that were sighted
    struct lh_map taken;     // the ids of other services' findings, as keys
};

void registry_deinit(struct registry *registry);

/// Times are kept only this exactly, so that most queries write nothing.
#define SIGHTING_TIME_GRAIN_MS LH_HOUR_MS

struct sighting_times {
    int64_t now_unix_ms, judged_until_unix_ms;
};

/// Fills `ids`, one for each sighting and all different, and adds to or changes `known`. A new
/// finding keeps the id that it came with, if that is free. To do it again changes nothing.
LH_MUST_USE struct lh_error *registry_identify(struct registry *registry,
                                               const sighting_list *sightings,
                                               struct sighting_times times, uint32_t *ids);

/// Whether the sighting holds the stack that was the known finding's heaviest.
bool sighting_includes(const struct sighting *sighting, const struct lh_known_finding *known);

struct lh_label finding_id_text(uint32_t id);
