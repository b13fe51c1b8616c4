// The makers here return NULL when there is no memory, which jansson's setters take as a failure.
#include "proto/json.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdio.h>

#include "base/calendar.h"
#include "base/text.h"
#include "proto/pb.h"

static const char time_suffix[] = "_unix_ms";

static json_t *json_of_message(const ProtobufCMessage *message);

static json_t *json_of_text(const char *text)
{
    char *cleaned = strdup(text);
    lh_text_clean(cleaned);
    json_t *json = json_string(cleaned);
    free(cleaned);
    return json;
}

static json_t *json_of_bytes(const ProtobufCBinaryData *bytes)
{
    char *hex = malloc(2 * bytes->len + 1);
    if (hex)
        lh_hex_encode(lh_bytes_of_pb(*bytes), hex);
    json_t *json = json_string(hex);
    free(hex);
    return json;
}

static json_t *json_of_real(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *json_of_value(const ProtobufCFieldDescriptor *field, const void *value)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_SINT32:
    case PROTOBUF_C_TYPE_SFIXED32:
        return json_integer(*(const int32_t *)value);
    case PROTOBUF_C_TYPE_UINT32:
    case PROTOBUF_C_TYPE_FIXED32:
        return json_integer(*(const uint32_t *)value);
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_SFIXED64:
        if (lh_text_ends_with(field->name, time_suffix))
            return json_string(lh_format_rfc3339(*(const int64_t *)value).text);
        return json_integer(*(const int64_t *)value);
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
        return json_sprintf("%" PRIu64, *(const uint64_t *)value);
    case PROTOBUF_C_TYPE_FLOAT:
        return json_of_real(*(const float *)value);
    case PROTOBUF_C_TYPE_DOUBLE:
        return json_of_real(*(const double *)value);
    case PROTOBUF_C_TYPE_BOOL:
        return json_boolean(*(const protobuf_c_boolean *)value);
    case PROTOBUF_C_TYPE_ENUM:
        return json_string(lh_pb_enum_name(field->descriptor, *(const int *)value).text);
    case PROTOBUF_C_TYPE_BYTES:
        return json_of_bytes(value);
    case PROTOBUF_C_TYPE_STRING:
        return *(char *const *)value ? json_of_text(*(char *const *)value) : json_null();
    case PROTOBUF_C_TYPE_MESSAGE:
        return *(void *const *)value ? json_of_message(*(void *const *)value) : json_null();
    }
    return NULL;
}

static size_t item_size(ProtobufCType type)
{
    switch (type) {
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_SFIXED64:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_DOUBLE:
        return sizeof(uint64_t);
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    default:
        return sizeof(uint32_t);
    }
}

static json_t *json_of_list(const ProtobufCFieldDescriptor *field, const char *items, size_t count)
{
    json_auto_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        if (json_array_append_new(list, json_of_value(field, items + i * item_size(field->type))))
            return NULL;
    return json_incref(list);
}

static json_t *json_of_field(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
    const void *value = (const char *)message + field->offset;
    // A list's length, a oneof's chosen number or a `has_` flag; other fields have none.
    const void *quantifier = (const char *)message + field->quantifier_offset;
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return json_of_list(field, *(char *const *)value, *(const size_t *)quantifier);
    bool is_present = true;
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
        is_present = *(const uint32_t *)quantifier == field->id;
    else if (field->quantifier_offset)
        is_present = *(const protobuf_c_boolean *)quantifier;
    return is_present ? json_of_value(field, value) : json_null();
}

static json_t *json_of_point(const Lh__Point *point)
{
    const double largest_whole = 1e18;
    double value = point->value;
    bool is_whole =
        value > -largest_whole && value < largest_whole && value == (double)(int64_t)value;
    return json_pack("[so]", lh_format_rfc3339(point->time_unix_ms).text,
                     is_whole ? json_integer((int64_t)value) : json_of_real(value));
}

static json_t *json_of_message(const ProtobufCMessage *message)
{
    if (message->descriptor == &lh__point__descriptor)
        return json_of_point((const Lh__Point *)message);
    json_auto_t *object = json_object();
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        size_t suffix_len = lh_text_ends_with(field->name, time_suffix) ? strlen(time_suffix) : 0;
        char key[128];
        snprintf(key, sizeof key, "%.*s", (int)(strlen(field->name) - suffix_len), field->name);
        if (json_object_set_new(object, key, json_of_field(message, field)))
            return NULL;
    }
    return json_incref(object);
}

static int append_text(const char *text, size_t len, void *out)
{
    lh_buffer_append(out, text, len);
    return 0;
}

struct lh_error *lh_json_append(struct lh_buffer *out, const ProtobufCMessage *message)
{
    json_auto_t *json = json_of_message(message);
    if (json_dump_callback(json, append_text, out, JSON_INDENT(2) | JSON_REAL_PRECISION(15)))
        return lh_error_no_memory();
    lh_buffer_append_text(out, "\n");
    return lh_buffer_error(out);
}
