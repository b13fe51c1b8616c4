// Written straight to text: a tree of a large reply would take tens of times its size.
#include "proto/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/calendar.h"
#include "base/text.h"
#include "proto/pb.h"
#include "proto/pb_fields.h"

static const char time_suffix[] = "_unix_ms";

bool lh_json_is_time(const ProtobufCFieldDescriptor *field)
{
    return lh_text_ends_with(field->name, time_suffix);
}

size_t lh_json_key_length(const ProtobufCFieldDescriptor *field)
{
    return strlen(field->name) - (lh_json_is_time(field) ? strlen(time_suffix) : 0);
}

struct writer {
    struct lh_buffer *out;
    struct lh_buffer cleaned;
    size_t depth;
};

static void put(struct writer *writer, const char *text)
{
    lh_buffer_append_text(writer->out, text);
}

static void begin_line(struct writer *writer)
{
    uint8_t *line = lh_buffer_extend(writer->out, 1 + 2 * writer->depth);
    if (line) {
        line[0] = '\n';
        memset(line + 1, ' ', 2 * writer->depth);
    }
}

static void open_bracket(struct writer *writer, const char *bracket)
{
    put(writer, bracket);
    writer->depth++;
}

static void begin_item(struct writer *writer, size_t index)
{
    if (index)
        put(writer, ",");
    begin_line(writer);
}

static void close_bracket(struct writer *writer, const char *bracket, size_t item_count)
{
    writer->depth--;
    if (item_count)
        begin_line(writer);
    put(writer, bracket);
}

static void write_text(struct writer *writer, const char *text)
{
    lh_buffer_truncate(&writer->cleaned, 0);
    lh_buffer_append_text(&writer->cleaned, text);
    lh_text_clean((char *)writer->cleaned.data);
    put(writer, "\"");
    for (const char *rest = lh_buffer_text(&writer->cleaned); *rest;) {
        size_t plain = strcspn(rest, "\"\\");
        lh_buffer_append(writer->out, rest, plain);
        rest += plain;
        if (*rest)
            lh_buffer_append(writer->out, (char[]){'\\', *rest++}, 2);
    }
    put(writer, "\"");
}

static void write_bytes(struct writer *writer, const ProtobufCBinaryData *bytes)
{
    put(writer, "\"");
    char *hex = (char *)lh_buffer_extend(writer->out, 2 * bytes->len);
    if (hex)
        lh_hex_encode(lh_bytes_of_pb(*bytes), hex);
    put(writer, "\"");
}

static void write_real(struct writer *writer, double value)
{
    struct lh_label number;
    snprintf(number.text, sizeof number.text, "%.15g", value);
    put(writer, isfinite(value) ? number.text : "null");
    if (isfinite(value) && !strpbrk(number.text, ".e"))
        put(writer, ".0");
}

static void write_integer(struct writer *writer, int64_t value)
{
    lh_buffer_printf(writer->out, "%" PRId64, value);
}

static void write_message(struct writer *writer, const ProtobufCMessage *message);

static void write_value(struct writer *writer, const ProtobufCFieldDescriptor *field,
                        const void *value)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_SINT32:
    case PROTOBUF_C_TYPE_SFIXED32:
        write_integer(writer, *(const int32_t *)value);
        break;
    case PROTOBUF_C_TYPE_UINT32:
    case PROTOBUF_C_TYPE_FIXED32:
        write_integer(writer, *(const uint32_t *)value);
        break;
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_SFIXED64:
        if (lh_json_is_time(field))
            write_text(writer, lh_format_rfc3339(*(const int64_t *)value).text);
        else
            write_integer(writer, *(const int64_t *)value);
        break;
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
        lh_buffer_printf(writer->out, "\"%" PRIu64 "\"", *(const uint64_t *)value);
        break;
    case PROTOBUF_C_TYPE_FLOAT:
        write_real(writer, *(const float *)value);
        break;
    case PROTOBUF_C_TYPE_DOUBLE:
        write_real(writer, *(const double *)value);
        break;
    case PROTOBUF_C_TYPE_BOOL:
        put(writer, *(const protobuf_c_boolean *)value ? "true" : "false");
        break;
    case PROTOBUF_C_TYPE_ENUM:
        write_text(writer, lh_pb_enum_name(field->descriptor, *(const int *)value).text);
        break;
    case PROTOBUF_C_TYPE_BYTES:
        write_bytes(writer, value);
        break;
    case PROTOBUF_C_TYPE_STRING:
        if (*(char *const *)value)
            write_text(writer, *(char *const *)value);
        else // as it would be after its way over the link
            put(writer, field->label == PROTOBUF_C_LABEL_OPTIONAL ? "null" : "\"\"");
        break;
    case PROTOBUF_C_TYPE_MESSAGE:
        write_message(writer, *(void *const *)value);
        break;
    }
}

static void write_list(struct writer *writer, const ProtobufCFieldDescriptor *field,
                       const char *items, size_t count)
{
    open_bracket(writer, "[");
    for (size_t i = 0; i < count; i++) {
        begin_item(writer, i);
        write_value(writer, field, items + i * lh_pb_item_size(field->type));
    }
    close_bracket(writer, "]", count);
}

static void write_field(struct writer *writer, const ProtobufCMessage *message,
                        const ProtobufCFieldDescriptor *field)
{
    put(writer, "\"");
    lh_buffer_append(writer->out, field->name, lh_json_key_length(field));
    put(writer, "\": ");
    const void *value = (const char *)message + field->offset;
    // A list's length, a oneof's chosen number or a `has_` flag; other fields have none.
    const void *quantifier = (const char *)message + field->quantifier_offset;
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        write_list(writer, field, *(char *const *)value, *(const size_t *)quantifier);
        return;
    }
    bool is_present = true;
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
        is_present = *(const uint32_t *)quantifier == field->id;
    else if (field->quantifier_offset)
        is_present = *(const protobuf_c_boolean *)quantifier;
    if (is_present)
        write_value(writer, field, value);
    else
        put(writer, "null");
}

static void write_point(struct writer *writer, const Lh__Point *point)
{
    const double largest_whole = 1e18;
    double value = point->value;
    open_bracket(writer, "[");
    begin_item(writer, 0);
    write_text(writer, lh_format_rfc3339(point->time_unix_ms).text);
    begin_item(writer, 1);
    if (value > -largest_whole && value < largest_whole && value == (double)(int64_t)value)
        write_integer(writer, (int64_t)value);
    else
        write_real(writer, value);
    close_bracket(writer, "]", 2);
}

static void write_message(struct writer *writer, const ProtobufCMessage *message)
{
    if (!message) {
        put(writer, "null");
    } else if (message->descriptor == &lh__point__descriptor) {
        write_point(writer, (const Lh__Point *)message);
    } else {
        open_bracket(writer, "{");
        for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
            begin_item(writer, i);
            write_field(writer, message, &message->descriptor->fields[i]);
        }
        close_bracket(writer, "}", message->descriptor->n_fields);
    }
}

struct lh_error *lh_json_append(struct lh_buffer *out, const ProtobufCMessage *message)
{
    struct writer writer = {.out = out};
    write_message(&writer, message);
    put(&writer, "\n");
    out->failed |= writer.cleaned.failed;
    lh_buffer_deinit(&writer.cleaned);
    return lh_buffer_error(out);
}
