// From the id that a person typed to one finding, or to an error that says what there is.
#pragma once

#include "server/analysis/identity/registry.h"

/// In lower case. LH_USAGE unless it could be the start of an id.
LH_MUST_USE struct lh_error *lookup_parse(const char *typed, struct lh_label *prefix);

/// The index of the one sighting whose id begins with `prefix`; failing that, of the one that has
/// taken in a `remembered` finding. Those are all that the server knows with this prefix.
LH_MUST_USE struct lh_error *lookup_find(const char *prefix, const sighting_list *sightings,
                                         const lh_known_findings *remembered, size_t *index);
