// docs/openapi.json, and replies held against it.
#pragma once

#include "tests/support/cli.h"

/// A file of the source tree.
char *source_text(const char *relative);

json_t *openapi_document(void);

/// NULL if the path has no such method, which is "get" or "post".
json_t *openapi_operation(const char *path, const char *method);

/// NULL if the value fits, with no key that the schema lacks; or else where it does not.
const char *schema_misfit(json_t *schema, json_t *value);

/// The schema of an operation's JSON reply; NULL if it gives a file.
json_t *reply_schema(json_t *operation);
