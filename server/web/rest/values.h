// One value of a key, from text or from JSON's own types.
#pragma once

#include <jansson.h>

#include "server/web/rest/keys.h"

/// Writes it to `slot`, in the type of the key's field. The key is neither an object nor the body.
LH_MUST_USE struct lh_error *value_read(struct lh_arena *arena, const struct key *key,
                                        const json_t *value, int64_t now_unix_ms, void *slot);
