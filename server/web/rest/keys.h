// The keys that a route takes: the fields of its form, with those of any message within it, such as
// the selection, at the same level. A key is named as proto/json.h names it.
#pragma once

#include "server/web/rest/routes.h"

enum key_type {
    KEY_TEXT,
    KEY_FLAG,
    KEY_CHOICE,
    KEY_COUNT,
    KEY_SIZE,
    KEY_DURATION,
    KEY_TIME,
    KEY_ID, // 64 bits, too many for a number in JavaScript
    KEY_REAL,
    KEY_OBJECT, // only in a list
    KEY_BODY,
};

struct key {
    const char *name;
    enum key_type type;
    ProtobufCMessage *owner;
    const ProtobufCFieldDescriptor *field;
    const char *usual; // its default, as it would be typed; or NULL
    bool is_hidden;
};

typedef LH_VECTOR(struct key) key_list;

/// Makes an empty `form` of this type, which the keys lead into. `custom` may be NULL.
LH_MUST_USE struct lh_error *keys_list(struct lh_arena *arena,
                                       const ProtobufCMessageDescriptor *type,
                                       const struct custom *custom, ProtobufCMessage **form,
                                       key_list *keys);

static inline bool key_is_list(const struct key *key)
{
    return key->field->label == PROTOBUF_C_LABEL_REPEATED;
}

static inline bool key_is_needed(const struct key *key)
{
    return key->field->label == PROTOBUF_C_LABEL_REQUIRED && !key->usual;
}
