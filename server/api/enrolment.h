// Certificates, in exchange for a token or for one that still works. A refusal uses nothing up.
#pragma once

#include "server/api/api.h"
#include "server/hub/work_queue.h"

LH_MUST_USE struct lh_error *enrol(const struct api *api, struct lh_arena *arena,
                                   const struct caller *newcomer, const Lh__Enrol *request,
                                   char **certificate);

LH_MUST_USE struct lh_error *renew(const struct api *api, struct lh_arena *arena,
                                   const struct caller *holder, const Lh__Renew *request,
                                   char **certificate);
