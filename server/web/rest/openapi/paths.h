// The `paths` of the OpenAPI document.
#pragma once

#include "server/web/rest/openapi/schemas.h"

/// Adds every route to the object `paths`, and their types to the document's schemas.
LH_MUST_USE struct lh_error *paths_describe(struct document *document, json_t *paths);
