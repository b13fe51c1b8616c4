#include "server/web/rest/openapi/schemas.h"

#include "base/text.h"
#include "proto/json.h"
#include "server/web/rest/openapi/comments.h"

static json_t *described(json_t *schema, const char *description)
{
    if (description && *description)
        json_object_set_new(schema, "description", json_string(description));
    return schema;
}

static const char *short_name(const char *type)
{
    return type + strlen("lh.");
}

static json_t *reference_to(const char *name)
{
    return json_pack("{s:s+}", "$ref", "#/components/schemas/", name);
}

static json_t *schema_of_enum(struct document *document, const ProtobufCEnumDescriptor *type)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer text = {0};
    lh_buffer_append_text(&text, comment_of(document->comments, type->name, NULL) ?: "");
    json_t *names = json_array();
    for (unsigned i = 0; i < type->n_values; i++) {
        struct lh_enum_name name = lh_pb_enum_name(type, type->values[i].value);
        json_array_append_new(names, json_string(name.text));
        const char *comment = comment_of(document->comments, type->name, type->values[i].name);
        if (comment)
            lh_buffer_printf(&text, "%s`%s`: %s.", text.len ? " " : "", name.text, comment);
    }
    json_t *schema = json_pack("{s:s, s:o}", "type", "string", "enum", names);
    json_object_set_new(document->schemas, short_name(type->name),
                        described(schema, lh_buffer_text(&text)));
    return reference_to(short_name(type->name));
}

static json_t *schema_of_value(struct document *document, const ProtobufCFieldDescriptor *field)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_BYTES:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
        return json_pack("{s:s}", "type", "string");
    case PROTOBUF_C_TYPE_BOOL:
        return json_pack("{s:s}", "type", "boolean");
    case PROTOBUF_C_TYPE_FLOAT:
    case PROTOBUF_C_TYPE_DOUBLE:
        return json_pack("{s:[ss]}", "type", "number", "null");
    case PROTOBUF_C_TYPE_ENUM:
        return schema_of_enum(document, field->descriptor);
    case PROTOBUF_C_TYPE_MESSAGE:
        return schema_of_reply(document, field->descriptor);
    default:
        if (lh_json_is_time(field))
            return json_pack("{s:s, s:s}", "type", "string", "format", "date-time");
        return json_pack("{s:s, s:s}", "type", "integer", "format", "int64");
    }
}

static json_t *or_null(json_t *schema)
{
    json_t *type = json_object_get(schema, "type");
    if (!type)
        return json_pack("{s:[o{s:s}]}", "oneOf", schema, "type", "null");
    if (json_is_string(type))
        json_object_set_new(schema, "type", json_pack("[Os]", type, "null"));
    return schema;
}

static json_t *list_of(json_t *item)
{
    return json_pack("{s:s, s:o}", "type", "array", "items", item);
}

static json_t *schema_of_object(struct document *document, const ProtobufCMessageDescriptor *type)
{
    json_t *properties = json_object(), *required = json_array();
    for (unsigned i = 0; i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        json_t *schema = schema_of_value(document, field);
        if (field->label == PROTOBUF_C_LABEL_REPEATED)
            schema = list_of(schema);
        else if (field->label == PROTOBUF_C_LABEL_OPTIONAL)
            schema = or_null(schema);
        const char *key = lh_arena_copy(&document->arena, field->name, lh_json_key_length(field));
        const char *comment = comment_of(document->comments, type->name, field->name);
        json_object_set_new(properties, key, described(schema, comment));
        json_array_append_new(required, json_string(key));
    }
    return json_pack("{s:s, s:o, s:o}", "type", "object", "properties", properties, "required",
                     required);
}

static json_t *schema_of_point(void)
{
    return json_pack("{s:s, s:[{s:s, s:s}, {s:[ss]}], s:i, s:i}", "type", "array", "prefixItems",
                     "type", "string", "format", "date-time", "type", "number", "null", "minItems",
                     2, "maxItems", 2);
}

json_t *schema_of_reply(struct document *document, const ProtobufCMessageDescriptor *type)
{
    const char *name = short_name(type->name);
    if (!json_object_get(document->schemas, name)) {
        // Its place is taken first, since a type may hold itself.
        json_object_set_new(document->schemas, name, json_true());
        json_t *schema =
            type == &lh__point__descriptor ? schema_of_point() : schema_of_object(document, type);
        json_object_set_new(document->schemas, name,
                            described(schema, comment_of(document->comments, type->name, NULL)));
    }
    return reference_to(name);
}

static json_t *schema_of_item(struct document *document, const struct key *key)
{
    static const char *const plain[] = {
        [KEY_TEXT] = "string", [KEY_FLAG] = "boolean", [KEY_ID] = "string", [KEY_REAL] = "number"};
    static const char *const typed[] = {
        [KEY_SIZE] = "TypedSize", [KEY_DURATION] = "TypedDuration", [KEY_TIME] = "TypedTime"};
    key_list keys = {0};
    ProtobufCMessage *form;
    switch (key->type) {
    case KEY_CHOICE:
        return schema_of_enum(document, key->field->descriptor);
    case KEY_COUNT:
        return json_pack("{s:s, s:i}", "type", "integer", "minimum", 0);
    case KEY_SIZE:
    case KEY_DURATION:
    case KEY_TIME:
        return reference_to(typed[key->type]);
    case KEY_OBJECT:
        lh_error_free(keys_list(&document->arena, key->field->descriptor, NULL, &form, &keys));
        return schema_of_keys(document, &keys);
    default:
        return json_pack("{s:s}", "type", plain[key->type]);
    }
}

static json_t *default_of(const struct key *key)
{
    const void *declared = key->field->default_value;
    if (key->usual && (key->type == KEY_FLAG || key->type == KEY_COUNT))
        return json_loads(key->usual, JSON_DECODE_ANY, NULL);
    if (key->usual)
        return json_string(key->usual);
    if (declared && key->type == KEY_CHOICE)
        return json_string(lh_pb_enum_name(key->field->descriptor, *(const int *)declared).text);
    if (declared && key->field->type == PROTOBUF_C_TYPE_UINT32)
        return json_integer(*(const uint32_t *)declared);
    return NULL;
}

json_t *schema_of_key(struct document *document, const struct key *key)
{
    json_t *schema = schema_of_item(document, key), *usual = default_of(key);
    if (usual)
        json_object_set_new(schema, "default", usual);
    return key_is_list(key) ? list_of(schema) : schema;
}

json_t *schema_of_keys(struct document *document, const key_list *keys)
{
    json_t *properties = json_object(), *required = json_array();
    for (size_t i = 0; i < keys->count; i++) {
        const struct key *key = &keys->items[i];
        if (key->is_hidden)
            continue;
        json_object_set_new(
            properties, key->name,
            described(schema_of_key(document, key), key_description(document, key)));
        if (key_is_needed(key))
            json_array_append_new(required, json_string(key->name));
    }
    return json_pack("{s:s, s:o, s:o, s:b}", "type", "object", "properties", properties, "required",
                     required, "additionalProperties", false);
}

const char *key_description(const struct document *document, const struct key *key)
{
    static const char *const selecting[][2] = {
        {"service", "only this service"}, {"node", "only this node"},
        {"pid", "only this process"},     {"version", "only this version"},
        {"since", "from this time"},      {"until", "up to this time; absent: the newest data"},
    };
    const ProtobufCMessageDescriptor *type = key->owner->descriptor;
    for (size_t i = 0; type == &lh__selection__descriptor && i < LH_COUNT(selecting); i++)
        if (lh_text_equal(selecting[i][0], key->name))
            return selecting[i][1];
    return comment_of(document->comments, type->name, key->field->name);
}
