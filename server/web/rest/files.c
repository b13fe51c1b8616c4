#include "server/web/rest/files.h"

#include <ctype.h>

#include "base/text.h"
#include "server/formats/export/export.h"
#include "server/web/rest/routes.h"

enum { MOST_STEM_BYTES = 64 };

static const char *content_type_of(const struct export_format *format)
{
    static const struct {
        const char *format, *type;
    } types[] = {
        {"svg", "image/svg+xml"},
        {"csv", "text/csv; charset=utf-8"},
        {"counters", "text/csv; charset=utf-8"},
        {"html", "text/html; charset=utf-8"},
        {"lines", "application/x-ndjson"},
    };
    for (size_t i = 0; i < LH_COUNT(types); i++)
        if (lh_text_equal(types[i].format, format->name))
            return types[i].type;
    return format->is_binary ? WEB_BYTES : "text/plain; charset=utf-8";
}

/// Safe in a header, in a shell and as a file, whatever the service is called.
static const char *name_file(struct lh_arena *arena, const Lh__ExportQuery *query,
                             const struct export_format *format)
{
    const char *subject = query->finding_id ?: query->select->service ?: "export";
    char *stem = lh_arena_copy(arena, subject, strnlen(subject, MOST_STEM_BYTES));
    for (char *at = stem; at && *at; at++)
        if (!isascii(*at) || (!isalnum(*at) && *at != '-'))
            *at = '_';
    return stem ? lh_arena_printf(arena, "leakhound-%s%s", stem, format->endings[0]) : NULL;
}

static struct lh_error *respond_with_export(struct lh_arena *arena, const Lh__ExportQuery *query,
                                            const Lh__ExportReply *reply,
                                            struct web_response *response)
{
    if (!reply->contents.len) {
        LH_AUTO(lh_buffer_deinit) struct lh_buffer notes = {0};
        for (size_t i = 0; i < reply->n_notes; i++)
            lh_buffer_printf(&notes, "%s %s", i ? "" : ".", reply->notes[i]);
        return lh_error_new(LH_NOT_FOUND, "there is nothing to export%s", lh_buffer_text(&notes));
    }
    const struct export_format *format;
    LH_TRY(export_format_named(query->format, &format));
    response->content_type = content_type_of(format);
    response->body = lh_bytes_of_pb(reply->contents);
    response->notes = reply->notes;
    response->note_count = reply->n_notes;
    LH_TRY_ALLOC(response->file_name = name_file(arena, query, format));
    return NULL;
}

struct lh_error *file_respond(struct lh_arena *arena, const ProtobufCMessage *form,
                              const ProtobufCMessage *reply, struct web_response *response)
{
    if (reply->descriptor == &lh__export_reply__descriptor)
        return respond_with_export(arena, (const Lh__ExportQuery *)form,
                                   (const Lh__ExportReply *)reply, response);
    const ProtobufCFieldDescriptor *field = bytes_field_of(reply->descriptor);
    const void *value = (const char *)reply + field->offset;
    const ProtobufCBinaryData *pieces = value;
    size_t count = 1, len = 0;
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        pieces = *(ProtobufCBinaryData *const *)value;
        count = *(const size_t *)((const char *)reply + field->quantifier_offset);
    }
    for (size_t i = 0; i < count; i++)
        len += pieces[i].len;
    uint8_t *joined = LH_NEW_UNSET(arena, uint8_t, len);
    LH_TRY_ALLOC(joined);
    response->content_type = WEB_BYTES;
    response->body = (struct lh_bytes){joined, len};
    for (size_t i = 0; i < count; i++)
        if (pieces[i].len)
            joined = mempcpy(joined, pieces[i].data, pieces[i].len);
    return NULL;
}
