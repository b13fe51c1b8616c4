#include "server/web/rest/keys.h"

#include "base/text.h"
#include "proto/json.h"

/// Where the CLI's option has a name of its own.
static const struct {
    const ProtobufCMessageDescriptor *type;
    const char *field, *key;
} renamed[] = {
    {&lh__selection__descriptor, "labels", "label"},
    {&lh__findings_list_query__descriptor, "states", "state"},
    {&lh__sampling__descriptor, "service", "as"},
    {&lh__ps_query__descriptor, "most_unprobed", "limit"},
};

static const char *name_of(struct lh_arena *arena, const ProtobufCMessageDescriptor *type,
                           const ProtobufCFieldDescriptor *field)
{
    for (size_t i = 0; i < LH_COUNT(renamed); i++)
        if (renamed[i].type == type && lh_text_equal(renamed[i].field, field->name))
            return renamed[i].key;
    return lh_arena_copy(arena, field->name, lh_json_key_length(field));
}

static enum key_type type_of(const ProtobufCFieldDescriptor *field)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
        return KEY_TEXT;
    case PROTOBUF_C_TYPE_BOOL:
        return KEY_FLAG;
    case PROTOBUF_C_TYPE_ENUM:
        return KEY_CHOICE;
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
        return KEY_ID;
    case PROTOBUF_C_TYPE_FLOAT:
    case PROTOBUF_C_TYPE_DOUBLE:
        return KEY_REAL;
    case PROTOBUF_C_TYPE_MESSAGE:
        return KEY_OBJECT;
    case PROTOBUF_C_TYPE_BYTES:
        return KEY_BODY;
    default:
        if (lh_json_is_time(field))
            return KEY_TIME;
        if (lh_text_ends_with(field->name, "_ms"))
            return KEY_DURATION;
        return lh_text_ends_with(field->name, "bytes") ? KEY_SIZE : KEY_COUNT;
    }
}

static void apply_custom(const struct custom *custom, struct key *key)
{
    size_t len = strlen(key->name);
    for (size_t i = 0; i < LH_COUNT(custom->defaults) && custom->defaults[i]; i++)
        if (lh_text_starts_with(custom->defaults[i], key->name) && custom->defaults[i][len] == '=')
            key->usual = custom->defaults[i] + len + 1;
    for (size_t i = 0; i < LH_COUNT(custom->hidden); i++)
        key->is_hidden |= lh_text_equal(custom->hidden[i], key->name);
}

struct lh_error *keys_list(struct lh_arena *arena, const ProtobufCMessageDescriptor *type,
                           const struct custom *custom, ProtobufCMessage **form, key_list *keys)
{
    LH_TRY_ALLOC(*form = lh_pb_new(arena, type));
    for (unsigned i = 0; i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        struct key key = {name_of(arena, type, field), type_of(field), *form, .field = field};
        LH_TRY_ALLOC(key.name);
        if (key.type == KEY_OBJECT && !key_is_list(&key)) {
            void *inner = (char *)*form + field->offset;
            LH_TRY(keys_list(arena, field->descriptor, custom, inner, keys));
            continue;
        }
        if (key_is_needed(&key) && key.type == KEY_FLAG)
            key.usual = "false";
        if (key_is_needed(&key) && lh_text_equal(key.name, "limit"))
            key.usual = "20";
        if (custom)
            apply_custom(custom, &key);
        LH_TRY_ALLOC(LH_PUSH(arena, keys, key));
    }
    return NULL;
}
