#include "server/formats/export/writer.h"

#include <inttypes.h>

#include "base/calendar.h"
#include "base/clock.h"
#include "base/text.h"

struct lh_error *writing_note(struct writing *writing, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *note = lh_arena_vprintf(writing->arena, format, arguments);
    va_end(arguments);
    LH_TRY_ALLOC(note && LH_PB_ADD(writing->arena, writing->reply, notes, note));
    return NULL;
}

static char *clean_from(struct lh_buffer *out, size_t start)
{
    static char nothing[1]; // has nothing to mend, so it is never written to
    char *text = out->len > start ? (char *)out->data + start : nothing;
    lh_text_clean(text);
    return text;
}

char *append_clean(struct lh_buffer *out, const char *text)
{
    size_t start = out->len;
    lh_buffer_append_text(out, text);
    return clean_from(out, start);
}

char *append_frame_name(struct lh_buffer *out, const struct lh_frame *frame)
{
    if (frame->function && *frame->function)
        return append_clean(out, frame->function);
    const char *module = frame->module ? frame->module : "";
    if (!frame->has_offset)
        return append_clean(out, *module ? module : UNKNOWN_FRAME);
    size_t start = out->len;
    lh_buffer_printf(out, "%s%s0x%" PRIx64, module, *module ? "+" : "", frame->offset);
    return clean_from(out, start);
}

char *writing_title(struct writing *writing)
{
    static const char *const kinds[LH_KIND_COUNT] = {[LH__KIND__HEAP] = "heap",
                                                     [LH__KIND__MMAP] = "mappings",
                                                     [LH__KIND__THREAD] = "thread stacks",
                                                     [LH__KIND__MANAGED] = "managed heap"};
    const struct lh_weighing *weighing = writing->weighing;
    return lh_arena_printf(&writing->scratch, "%s %s of %s",
                           weighing->is_diff ? "Change in the" : "Live", kinds[weighing->kind],
                           weighing->subject);
}

static struct lh_label to_the_second(int64_t unix_ms)
{
    return lh_format_rfc3339(unix_ms - unix_ms % LH_SECOND_MS);
}

char *writing_circumstances(struct writing *writing)
{
    const struct lh_weighing *weighing = writing->weighing;
    // Sides that are not a second apart have times that were made up to keep them in order.
    bool spans_time = weighing->is_diff &&
                      imaxabs(weighing->after_unix_ms - weighing->before_unix_ms) >= LH_SECOND_MS;
    bool is_sampled = weighing->sample_bytes > 1;
    return lh_arena_printf(&writing->scratch, "%s%s%s%s%s",
                           spans_time ? to_the_second(weighing->before_unix_ms).text : "",
                           spans_time ? " to " : "", to_the_second(weighing->after_unix_ms).text,
                           is_sampled ? ", estimated from a sample every " : "",
                           is_sampled ? lh_format_size(weighing->sample_bytes).text : "");
}
