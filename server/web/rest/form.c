#include "server/web/rest/form.h"

#include "base/options.h"
#include "base/text.h"
#include "base/units.h"
#include "proto/pb_fields.h"
#include "server/web/rest/values.h"

enum { MOST_ITEMS = 1000, MOST_DEPTH = 4 };

struct reader {
    struct lh_arena *arena;
    int64_t now_unix_ms;
    struct lh_bytes body;
};

static const struct key *find_key(const key_list *keys, const char *name)
{
    for (size_t i = 0; i < keys->count; i++) {
        const struct key *key = &keys->items[i];
        if (!key->is_hidden && key->type != KEY_BODY && lh_text_equal(key->name, name))
            return key;
    }
    return NULL;
}

static struct lh_error *refuse_key(struct lh_arena *arena, const key_list *keys, const char *typed)
{
    lh_texts names = {0};
    LH_AUTO(lh_buffer_deinit) struct lh_buffer list = {0};
    for (size_t i = 0; i < keys->count; i++) {
        char *name = (char *)keys->items[i].name;
        if (!find_key(keys, name))
            continue;
        LH_TRY_ALLOC(LH_PUSH(arena, &names, name));
        lh_buffer_printf(&list, "%s%s", list.len ? ", " : "", name);
    }
    const char *likely = lh_text_likeliest(typed, (const char *const *)names.items, names.count);
    if (likely)
        return lh_error_new(LH_USAGE, "'%.100s' is not a key; did you mean '%s'?", typed, likely);
    return lh_error_new(LH_USAGE, "'%.100s' is not a key; this route takes %s", typed,
                        names.count ? lh_buffer_text(&list) : "none");
}

static struct lh_error *read_object(const struct reader *reader, const key_list *keys,
                                    json_t *object);

static struct lh_error *read_item(const struct reader *reader, const struct key *key, json_t *value,
                                  void *slot)
{
    if (key->type != KEY_OBJECT)
        return value_read(reader->arena, key, value, reader->now_unix_ms, slot);
    if (!json_is_object(value))
        return lh_error_new(LH_USAGE, "it must be a list of objects");
    key_list keys = {0};
    LH_TRY(keys_list(reader->arena, key->field->descriptor, NULL, slot, &keys));
    return read_object(reader, &keys, value);
}

/// One value stands for a list of one.
static struct lh_error *read_list(const struct reader *reader, const struct key *key, json_t *value)
{
    size_t count = json_is_array(value) ? json_array_size(value) : 1;
    if (count > MOST_ITEMS)
        return lh_error_new(LH_USAGE, "it takes at most %d values", MOST_ITEMS);
    size_t size = lh_pb_item_size(key->field->type);
    char *items = lh_arena_alloc(reader->arena, count, size);
    LH_TRY_ALLOC(items);
    for (size_t i = 0; i < count; i++)
        LH_TRY(read_item(reader, key, json_is_array(value) ? json_array_get(value, i) : value,
                         items + i * size));
    *(void **)((char *)key->owner + key->field->offset) = items;
    *(size_t *)((char *)key->owner + key->field->quantifier_offset) = count;
    return NULL;
}

static struct lh_error *read_key(const struct reader *reader, const struct key *key, json_t *value)
{
    void *slot = (char *)key->owner + key->field->offset;
    if (key->type == KEY_BODY) {
        *(ProtobufCBinaryData *)slot = lh_pb_of_bytes(reader->body);
        return NULL;
    }
    json_auto_t *usual = NULL;
    if (!value || json_is_null(value)) {
        if (!key->usual)
            return key_is_needed(key) ? lh_error_new(LH_USAGE, "it must be given") : NULL;
        LH_TRY_ALLOC(value = usual = json_string(key->usual));
    }
    if (key_is_list(key))
        return read_list(reader, key, value);
    if (key->field->quantifier_offset)
        *(protobuf_c_boolean *)((char *)key->owner + key->field->quantifier_offset) = true;
    return read_item(reader, key, value, slot);
}

static struct lh_error *read_object(const struct reader *reader, const key_list *keys,
                                    json_t *object)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        if (!find_key(keys, json_object_iter_key(at)))
            return refuse_key(reader->arena, keys, json_object_iter_key(at));
    for (size_t i = 0; i < keys->count; i++) {
        const struct key *key = &keys->items[i];
        LH_TRY(lh_error_wrap(read_key(reader, key, json_object_get(object, key->name)), "%s",
                             key->name));
    }
    return NULL;
}

static struct lh_error *add_parameter(struct lh_arena *arena, const key_list *keys,
                                      struct web_parameter parameter, json_t *object)
{
    const struct key *key = find_key(keys, parameter.name);
    if (!key)
        return refuse_key(arena, keys, parameter.name);
    json_t *earlier = json_object_get(object, key->name);
    if (earlier && !key_is_list(key))
        return lh_error_new(LH_USAGE, "%s: it is given twice", key->name);
    json_auto_t *value = json_string(parameter.value);
    if (!value)
        return lh_error_new(LH_USAGE, "%s: it is not UTF-8", key->name);
    if (earlier)
        return json_array_append(earlier, value) ? lh_error_no_memory() : NULL;
    json_t *first = key_is_list(key) ? json_pack("[O]", value) : json_incref(value);
    return json_object_set_new(object, key->name, first) ? lh_error_no_memory() : NULL;
}

/// The parser recurses, and would go thousands deep.
static bool is_too_deep(struct lh_bytes json)
{
    int depth = 0;
    bool is_in_string = false;
    for (size_t i = 0; i < json.len && depth <= MOST_DEPTH; i++) {
        uint8_t byte = json.data[i];
        is_in_string ^= byte == '"';
        if (is_in_string)
            i += byte == '\\';
        else
            depth += (byte == '[' || byte == '{') - (byte == ']' || byte == '}');
    }
    return depth > MOST_DEPTH;
}

static struct lh_error *parse_body(struct lh_bytes body, json_t **object)
{
    if (is_too_deep(body))
        return lh_error_new(LH_USAGE, "the body is nested more than %d deep", MOST_DEPTH);
    json_error_t fault;
    *object = json_loadb((const char *)body.data, body.len,
                         JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &fault);
    if (!*object && json_error_code(&fault) == json_error_null_character)
        return lh_error_new(LH_USAGE, "a string in the body has a NUL");
    if (!*object)
        return lh_error_new(LH_USAGE, "the body is bad JSON at line %d, column %d: %s", fault.line,
                            fault.column, fault.text);
    return json_is_object(*object) ? NULL : lh_error_new(LH_USAGE, "the body is not a JSON object");
}

/// The key that the CLI's option of this name stands for, or NULL.
static const struct key *key_of_option(const key_list *keys, const char *option, int len)
{
    static const char *const endings[] = {"", "_ms", "_bytes", "s"};
    const struct key *key = NULL;
    for (size_t i = 0; !key && i < LH_COUNT(endings); i++) {
        struct lh_label name;
        snprintf(name.text, sizeof name.text, "%.*s%s", len, option, endings[i]);
        for (char *dash; (dash = strchr(name.text, '-'));)
            *dash = '_';
        bool is_threshold = lh_text_equal(name.text, "above") || lh_text_equal(name.text, "jump");
        key = find_key(keys, is_threshold ? "bytes" : name.text);
    }
    return key;
}

struct lh_error *form_reword(struct lh_arena *arena, const struct route *route,
                             struct lh_error *err)
{
    key_list keys = {0};
    lh_error_free(keys_list(arena, route->form, route->custom, &(ProtobufCMessage *){NULL}, &keys));
    LH_AUTO(lh_buffer_deinit) struct lh_buffer words = {0};
    for (const char *at = err->message; *at;) {
        bool begins_word = at == err->message || at[-1] == ' ';
        size_t len = 1;
        const struct key *key = NULL;
        if (begins_word && *at == '\'') { // a command for the CLI, or what the caller sent
            len += strcspn(at + 1, "'");
        } else if (begins_word && lh_text_starts_with(at, "--")) {
            len = strspn(at, "abcdefghijklmnopqrstuvwxyz-");
            key = key_of_option(&keys, at + 2, (int)len - 2);
        }
        if (key)
            lh_buffer_printf(&words, "'%s'", key->name);
        else
            lh_buffer_append(&words, at, len);
        at += len;
    }
    if (words.failed)
        return err;
    enum lh_code code = err->code;
    lh_error_free(err);
    return lh_error_new(code, "%s", lh_buffer_text(&words));
}

struct lh_error *form_read(struct lh_arena *arena, const struct route *route,
                           const struct web_request *request, int64_t now_unix_ms,
                           ProtobufCMessage **form)
{
    key_list keys = {0};
    LH_TRY(keys_list(arena, route->form, route->custom, form, &keys));
    bool takes_json = route->method == WEB_POST && !bytes_field_of(route->form);
    if (takes_json && request->parameter_count)
        return lh_error_new(LH_USAGE, "a command takes its keys as a JSON object in the body, and "
                                      "none in the URL");
    json_auto_t *object = NULL;
    if (takes_json && request->body.len)
        LH_TRY(parse_body(request->body, &object));
    else
        LH_TRY_ALLOC(object = json_object());
    for (size_t i = 0; i < request->parameter_count; i++)
        LH_TRY(add_parameter(arena, &keys, request->parameters[i], object));
    return read_object(&(struct reader){arena, now_unix_ms, request->body}, &keys, object);
}
