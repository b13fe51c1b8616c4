// JSON schemas of what proto/json.h writes, and of the keys that routes take. The makers return new
// references, or NULL when there is no memory.
#pragma once

#include <jansson.h>

#include "server/web/rest/keys.h"

struct document {
    struct lh_arena arena;
    json_t *comments;
    json_t *schemas; // by name; it grows as types are referred to
};

json_t *schema_of_reply(struct document *document, const ProtobufCMessageDescriptor *type);

json_t *schema_of_key(struct document *document, const struct key *key);

/// An object of those that can be given.
json_t *schema_of_keys(struct document *document, const key_list *keys);

/// NULL if there is nothing to say.
const char *key_description(const struct document *document, const struct key *key);
