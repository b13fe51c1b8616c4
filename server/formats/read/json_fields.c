#include "server/formats/read/json_fields.h"

#include <math.h>
#include <stdlib.h>

#include "base/calendar.h"
#include "base/clock.h"
#include "base/text.h"
#include "server/formats/fleet_builder.h"

static void note(struct fields *in, struct lh_error *error)
{
    if (in->error)
        lh_error_free(error);
    else
        in->error = error;
}

struct fields fields_of(struct lh_arena *arena, const json_t *object)
{
    struct fields in = {.object = object, .arena = arena};
    if (!json_is_object(object))
        in.error = lh_error_new(LH_MALFORMED, "not a JSON object");
    return in;
}

const json_t *field(const struct fields *in, const char *name)
{
    const json_t *value = json_object_get(in->object, name);
    return json_is_null(value) ? NULL : value;
}

void field_require(struct fields *in, const char *name)
{
    if (!field(in, name))
        note(in, lh_error_new(LH_MALFORMED, "\"%s\" is missing", name));
}

void field_refuse(struct fields *in, const char *name, const char *expected)
{
    note(in, lh_error_new(LH_MALFORMED, "\"%s\" must be %s", name, expected));
}

bool field_flag(struct fields *in, const char *name)
{
    const json_t *value = field(in, name);
    if (value && !json_is_boolean(value))
        field_refuse(in, name, "true or false");
    return json_is_true(value);
}

double number_in(const json_t *value)
{
    if (json_is_number(value))
        return json_number_value(value);
    // Digits alone: in quotes, "1.234" may be a thousand.
    const char *text = json_string_value(value);
    bool is_digits = text && *text && strspn(text, "0123456789") == json_string_length(value);
    return is_digits ? strtod(text, NULL) : NAN;
}

int64_t field_number_of(struct fields *in, const char *name, const json_t *value, int64_t most)
{
    // Every limit is below 2^53, so a double loses nothing.
    double number = value ? number_in(value) : 0;
    if (isnan(number) || number < 0)
        field_refuse(in, name, "a number, zero or more");
    else if (number > (double)most)
        note(in, lh_error_new(LH_LIMIT, "\"%s\" is above the limit of %s", name,
                              lh_format_count(most).text));
    else
        return llround(number);
    return 0;
}

int64_t field_number(struct fields *in, const char *name, int64_t most)
{
    return field_number_of(in, name, field(in, name), most);
}

uint64_t field_address(struct fields *in, const char *name)
{
    const json_t *value = field(in, name);
    if (!value || (json_is_integer(value) && json_integer_value(value) >= 0))
        return (uint64_t)json_integer_value(value);
    const char *digits = json_is_string(value) ? json_string_value(value) : "";
    if (lh_text_starts_with(digits, "0x") || lh_text_starts_with(digits, "0X"))
        digits += strlen("0x");
    size_t len = strspn(digits, "0123456789abcdefABCDEF");
    if (len > 0 && len <= 2 * sizeof(uint64_t) && !digits[len])
        return strtoull(digits, NULL, 16);
    field_refuse(in, name, "a hex string such as \"0x1a2b\"");
    return 0;
}

int64_t field_time(struct fields *in, const char *name)
{
    const json_t *value = field(in, name);
    if (!value)
        return 0;
    double unix_ms = round(number_in(value) * LH_SECOND_MS);
    if (isnan(unix_ms) && json_is_string(value)) {
        int64_t parsed_ms;
        bool is_time = lh_succeeded(lh_parse_rfc3339(json_string_value(value), &parsed_ms));
        unix_ms = is_time ? (double)parsed_ms : -1;
    }
    if (unix_ms >= 0 && unix_ms <= (double)LH_LATEST_UNIX_MS)
        return (int64_t)unix_ms;
    field_refuse(in, name,
                 unix_ms > 0 ? "Unix seconds, not milliseconds or finer"
                             : "Unix seconds or an RFC 3339 time with its zone, from 1970 to 9999");
    return 0;
}

static char *clean_copy(struct lh_arena *arena, const json_t *string)
{
    size_t len = LH_MIN(json_string_length(string), (size_t)FILE_MAX_TEXT_BYTES);
    char *text = lh_arena_copy(arena, json_string_value(string), len);
    for (char *nul = text; text && (nul += strlen(nul)) < text + len;)
        *nul = '?';
    lh_text_clean(text);
    return text;
}

char *field_text_of(struct fields *in, const char *name, const json_t *value)
{
    if (!value || (json_is_string(value) && !json_string_length(value)))
        return NULL;
    if (!json_is_string(value) && !json_is_integer(value)) {
        field_refuse(in, name, "a string");
        return NULL;
    }
    char *text = json_is_string(value) ? clean_copy(in->arena, value)
                                       : lh_arena_printf(in->arena, "%" JSON_INTEGER_FORMAT,
                                                         json_integer_value(value));
    if (!text)
        note(in, lh_error_no_memory());
    return text;
}

char *field_text(struct fields *in, const char *name)
{
    return field_text_of(in, name, field(in, name));
}

const json_t *field_array(struct fields *in, const char *name, size_t most_items)
{
    const json_t *value = field(in, name);
    if (value && !json_is_array(value))
        field_refuse(in, name, "an array");
    else if (json_array_size(value) > most_items)
        note(in, lh_error_new(LH_LIMIT, "\"%s\" has more than the limit of %s items", name,
                              lh_format_count((int64_t)most_items).text));
    else
        return value;
    return NULL;
}
