#include "server/web/rest/values.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/calendar.h"
#include "base/text.h"
#include "proto/pb_fields.h"

static const char digits[] = "0123456789";

static bool is_number(const char *text)
{
    return *text && !text[strspn(text, digits)];
}

/// "all" alone in a query string is a flag that is set.
static struct lh_error *parse_flag(const char *text, protobuf_c_boolean *flag)
{
    *flag = !*text || lh_text_equal(text, "true") || lh_text_equal(text, "1");
    if (*flag || lh_text_equal(text, "false") || lh_text_equal(text, "0"))
        return NULL;
    return lh_error_new(LH_USAGE, "'%s' is neither true nor false", text);
}

static struct lh_error *parse_id(const char *text, uint64_t *id)
{
    errno = 0;
    *id = strtoull(text, NULL, 10);
    if (is_number(text) && !errno)
        return NULL;
    return lh_error_new(LH_USAGE, "'%s' is not a whole number of at most 64 bits", text);
}

static struct lh_error *parse_real(const char *text, ProtobufCType type, void *slot)
{
    char *end;
    double number = strtod(text, &end);
    if (!*text || *end || text[strspn(text, "0123456789.eE+-")] || !isfinite(number))
        return lh_error_new(LH_USAGE, "'%s' is not a number", text);
    if (type == PROTOBUF_C_TYPE_DOUBLE)
        *(double *)slot = number;
    else
        *(float *)slot = (float)number;
    return NULL;
}

static struct lh_error *parse_whole(struct lh_arena *arena, enum key_type type, const char *text,
                                    int64_t now_unix_ms, int64_t *number)
{
    if (type == KEY_TIME)
        return lh_parse_time(text, now_unix_ms, number);
    if (type == KEY_SIZE)
        return lh_parse_size(text, number);
    if (type == KEY_COUNT)
        return lh_parse_count(text, number);
    // The key names the unit of a bare number.
    LH_TRY_ALLOC(!is_number(text) || (text = lh_arena_printf(arena, "%sms", text)));
    return lh_parse_duration(text, number);
}

static struct lh_error *store_whole(const ProtobufCFieldDescriptor *field, int64_t number,
                                    void *slot)
{
    if (lh_pb_item_size(field->type) == sizeof number) {
        *(int64_t *)slot = number;
        return NULL;
    }
    bool is_unsigned =
        field->type == PROTOBUF_C_TYPE_UINT32 || field->type == PROTOBUF_C_TYPE_FIXED32;
    int64_t most = is_unsigned ? UINT32_MAX : INT32_MAX;
    if (number > most)
        return lh_error_new(LH_USAGE, "%" PRId64 " is more than %" PRId64, number, most);
    *(uint32_t *)slot = (uint32_t)number;
    return NULL;
}

static struct lh_error *parse(struct lh_arena *arena, const struct key *key, const char *text,
                              int64_t now_unix_ms, void *slot)
{
    int64_t number;
    switch (key->type) {
    case KEY_TEXT:
        LH_TRY_ALLOC(*(char **)slot = lh_arena_strdup(arena, text));
        return NULL;
    case KEY_FLAG:
        return parse_flag(text, slot);
    case KEY_CHOICE:
        return lh_pb_enum_parse(key->field->descriptor, text, slot);
    case KEY_ID:
        return parse_id(text, slot);
    case KEY_REAL:
        return parse_real(text, key->field->type, slot);
    default:
        LH_TRY(parse_whole(arena, key->type, text, now_unix_ms, &number));
        return store_whole(key->field, number, slot);
    }
}

struct lh_error *value_read(struct lh_arena *arena, const struct key *key, const json_t *value,
                            int64_t now_unix_ms, void *slot)
{
    static const struct {
        const char *wanted;
        bool takes_number;
    } types[] = {
        [KEY_TEXT] = {"a string", false},
        [KEY_FLAG] = {"true or false", false},
        [KEY_CHOICE] = {"a string", false},
        [KEY_COUNT] = {"a whole number", true},
        [KEY_SIZE] = {"a whole number of bytes, or a string such as \"512K\"", true},
        [KEY_DURATION] = {"a whole number of milliseconds, or a string such as \"90s\"", true},
        [KEY_TIME] = {"a string such as \"2026-03-01T14:00:00Z\" or \"2h\"", false},
        [KEY_ID] = {"a string of digits", true},
        [KEY_REAL] = {"a number", true},
    };
    if (json_is_string(value))
        return parse(arena, key, json_string_value(value), now_unix_ms, slot);
    if (json_is_boolean(value) && key->type == KEY_FLAG)
        return parse_flag(json_is_true(value) ? "true" : "false", slot);
    struct lh_label number;
    if (json_is_integer(value) && types[key->type].takes_number)
        snprintf(number.text, sizeof number.text, "%lld", json_integer_value(value));
    else if (json_is_real(value) && key->type == KEY_REAL)
        snprintf(number.text, sizeof number.text, "%.17g", json_real_value(value));
    else
        return lh_error_new(LH_USAGE, "it must be %s", types[key->type].wanted);
    return parse(arena, key, number.text, now_unix_ms, slot);
}
