// Any reply as JSON, from its protobuf definition, so that the two cannot drift apart.
//
// A field's name is its key. An absent field is null and an empty list is []. An enum is its name
// in lower case. A field named X_unix_ms has the key X and an RFC 3339 value. Strings are cleaned.
// Unsigned 64-bit numbers are ids, and so are strings; bytes are in hex; NaN and infinity are null.
// A Point is the pair [time, value].
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/buffer.h"

/// Appends one indented object and a newline.
LH_MUST_USE struct lh_error *lh_json_append(struct lh_buffer *out, const ProtobufCMessage *message);

bool lh_json_is_time(const ProtobufCFieldDescriptor *field);

/// How much of the field's name is its key.
size_t lh_json_key_length(const ProtobufCFieldDescriptor *field);
