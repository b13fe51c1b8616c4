// The layout in which `umdh -d` compares two logs. As there, one snapshot is compared with nothing.
#include <inttypes.h>

#include "server/formats/export/writer.h"

static void put_change(struct lh_buffer *out, int64_t before, int64_t after)
{
    lh_buffer_printf(out, "%c %7" PRId64 " ( %6" PRId64 " - %6" PRId64 ")",
                     after < before ? '-' : '+', imaxabs(after - before), after, before);
}

static void put_module(struct lh_buffer *out, const char *module)
{
    char *name = append_clean(out, module && *module ? module : "<no module>");
    // A reader that ignores indentation would see a record, the total, a comment or a prompt.
    char *first = name + strspn(name, " ");
    if (*first && strchr("+-", *first))
        *first = '_';
    for (char *at = name; (at = strpbrk(at, "!=:/"));)
        *at = '_';
}

/// 0 where it is unknown. A frame that came from UMDH has no module id, and just this offset.
static uint64_t offset_in_function(const struct lh_frame *frame)
{
    bool knows_start = frame->function_start || !frame->module_id;
    return knows_start && frame->function_start <= frame->offset
               ? frame->offset - frame->function_start
               : 0;
}

static void put_frame(struct lh_buffer *out, const struct lh_frame *frame)
{
    lh_buffer_append_text(out, "\t");
    put_module(out, frame->module);
    if (!frame->function || !*frame->function) {
        lh_buffer_printf(out, "!???+0 : %" PRIX64 "\r\n", frame->offset);
        return;
    }
    lh_buffer_append_text(out, "!");
    char *function = append_clean(out, frame->function);
    if (*function == ' ')
        *function = '_';
    lh_buffer_printf(out, "+%" PRIX64, offset_in_function(frame));
    if (frame->file) {
        lh_buffer_append_text(out, " (");
        append_clean(out, frame->file);
        lh_buffer_printf(out, ", %" PRIu32 ")", frame->line);
    }
    lh_buffer_append_text(out, "\r\n");
}

static void put_record(struct lh_buffer *out, const struct lh_weighed_stack *record, size_t id)
{
    put_change(out, record->before.bytes, record->after.bytes);
    lh_buffer_printf(out, " %6" PRId64 " allocs\tBackTrace%05zX\r\n", record->after.count, id);
    put_change(out, record->before.count, record->after.count);
    lh_buffer_printf(out, "\tBackTrace%05zX\tallocations\r\n\r\n", id);
    for (uint32_t i = 0; i < record->stack->depth; i++)
        put_frame(out, &record->stack->frames[i]);
    lh_buffer_append_text(out, "\r\n");
}

struct lh_error *write_umdh(struct writing *writing)
{
    const struct lh_weighing *weighing = writing->weighing;
    struct lh_buffer *out = &writing->out;
    const char *title = writing_title(writing), *circumstances = writing_circumstances(writing);
    LH_TRY_ALLOC(title && circumstances);
    lh_buffer_append_text(out, "// ");
    append_clean(out, title);
    lh_buffer_printf(
        out,
        "\r\n// %s\r\n"
        "// Sizes and counts are decimal.\r\n//\r\n"
        "// + BYTES_DELTA (NEW_BYTES - OLD_BYTES) NEW_COUNT allocs BackTrace TRACEID\r\n"
        "// + COUNT_DELTA (NEW_COUNT - OLD_COUNT) BackTrace TRACEID allocations\r\n\r\n",
        circumstances);
    int64_t rise_bytes = 0;
    for (size_t i = 0; i < weighing->stacks.count; i++) {
        put_record(out, &weighing->stacks.items[i], i + 1);
        rise_bytes += lh_weighed_rise_bytes(&weighing->stacks.items[i]);
    }
    lh_buffer_printf(
        out, "\r\nTotal %s == %6" PRId64 " requested + %6d overhead = %6" PRId64 "\r\n",
        rise_bytes < 0 ? "decrease" : "increase", imaxabs(rise_bytes), 0, imaxabs(rise_bytes));
    return weighing->lacks_counts
               ? writing_note(writing, "Where the number of blocks is unknown, it is written as 0.")
               : NULL;
}
