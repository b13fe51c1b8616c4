#include "server/api/describe.h"

#include <inttypes.h>

#include "base/calendar.h"
#include "base/clock.h"
#include "base/text.h"

enum { MOST_VALUES = 8, MOST_VALUE_BYTES = 100, MOST_DEPTH = 4 };

static const char *const open_texts[] = {"cron",    "id",    "labels",  "name",     "node",
                                         "role",    "unit",  "service", "services", "zone",
                                         "version", "daily", "frame"};

static bool is_open_text(const char *field)
{
    for (size_t i = 0; i < LH_COUNT(open_texts); i++)
        if (strcmp(field, open_texts[i]) == 0)
            return true;
    return false;
}

/// The entry's action says it already.
static bool names_the_command(const ProtobufCFieldDescriptor *field)
{
    return field->descriptor == &lh__control_query__action__descriptor;
}

static void add_key(struct lh_buffer *out, const char *name, const char *unit)
{
    lh_buffer_printf(out, "%s%.*s=", out->len ? " " : "", (int)(strlen(name) - strlen(unit)), name);
}

/// Quoted where it could pass for more than one value.
static void add_text(struct lh_buffer *out, const char *text)
{
    const char *quote = !*text || strpbrk(text, " \"\\") ? "\"" : "";
    lh_buffer_append_text(out, quote);
    for (size_t i = 0; text[i] && i < MOST_VALUE_BYTES; i++)
        lh_buffer_printf(out, "%s%c", strchr("\"\\", text[i]) ? "\\" : "", text[i]);
    lh_buffer_append_text(out, quote);
}

static void add_number(struct lh_buffer *out, const char *name, int64_t number)
{
    if (lh_text_ends_with(name, "_unix_ms") && number >= 0 && number <= LH_LATEST_UNIX_MS) {
        add_key(out, name, "_unix_ms");
        add_text(out, lh_format_rfc3339(number).text);
    } else if (lh_text_ends_with(name, "_ms") && number >= 0 && number % LH_SECOND_MS == 0) {
        add_key(out, name, "_ms");
        lh_buffer_printf(out, "%" PRId64 "s", number / LH_SECOND_MS);
    } else {
        add_key(out, name, "");
        lh_buffer_printf(out, "%" PRId64, number);
    }
}

static void add_message(struct lh_buffer *out, const ProtobufCMessage *message, int depth);

static void add_value(struct lh_buffer *out, const ProtobufCFieldDescriptor *field,
                      const void *values, size_t index, int depth)
{
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        add_message(out, ((const ProtobufCMessage *const *)values)[index], depth + 1);
    } else if (field->type == PROTOBUF_C_TYPE_STRING) {
        const char *text = ((const char *const *)values)[index];
        if (text && is_open_text(field->name)) {
            add_key(out, field->name, "");
            add_text(out, text);
        }
    } else if (field->type == PROTOBUF_C_TYPE_INT64) {
        add_number(out, field->name, ((const int64_t *)values)[index]);
    } else if (field->type == PROTOBUF_C_TYPE_DOUBLE) {
        add_key(out, field->name, "");
        lh_buffer_printf(out, "%g", ((const double *)values)[index]);
    } else if (field->type == PROTOBUF_C_TYPE_UINT32) {
        add_number(out, field->name, ((const uint32_t *)values)[index]);
    } else if (field->type == PROTOBUF_C_TYPE_ENUM && !names_the_command(field)) {
        add_key(out, field->name, "");
        add_text(out, lh_pb_enum_name(field->descriptor, ((const int *)values)[index]).text);
    } else if (field->type == PROTOBUF_C_TYPE_BOOL && ((const protobuf_c_boolean *)values)[index]) {
        add_key(out, field->name, "");
        add_text(out, "yes");
    }
}

static void add_message(struct lh_buffer *out, const ProtobufCMessage *message, int depth)
{
    for (unsigned i = 0; message && depth < MOST_DEPTH && i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        const void *values = (const char *)message + field->offset;
        const void *quantifier = (const char *)message + field->quantifier_offset;
        size_t count = 1;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            count = LH_MIN(*(const size_t *)quantifier, (size_t)MOST_VALUES);
            values = *(const void *const *)values;
        } else if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) {
            count = *(const uint32_t *)quantifier == field->id;
        } else if (field->quantifier_offset) {
            count = *(const protobuf_c_boolean *)quantifier != 0;
        }
        for (size_t j = 0; j < count; j++)
            add_value(out, field, values, j, depth);
    }
}

void describe_query(const Lh__Query *query, struct lh_buffer *out)
{
    add_message(out, &query->base, 0);
}
