// Time zones by name, from the system's folder of them: $TZDIR, or /usr/share/zoneinfo.
#pragma once

#include "base/options.h"
#include "base/zone/zone.h"

/// "UTC" needs no files. A name that is no zone is LH_USAGE, with the likeliest that is one.
LH_MUST_USE struct lh_error *lh_zone_load(struct lh_arena *arena, const char *name,
                                          struct lh_zone *zone);

/// The names of the folder's zones, sorted; none if it is missing.
LH_MUST_USE struct lh_error *lh_zone_list(struct lh_arena *arena, lh_texts *names);

/// The name of this machine's zone, by $TZ, /etc/localtime or /etc/timezone; failing those, "UTC".
const char *lh_zone_local_name(struct lh_arena *arena);
