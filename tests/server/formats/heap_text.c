#include "tests/server/formats/heap_text.h"

#include <inttypes.h>

#include "tests/support/format_text.h"

static struct lh_fleet fleet;

static struct lh_error *read_anew(const char *text, struct hints hints, const char **warnings)
{
    lh_fleet_deinit(&fleet);
    fleet = (struct lh_fleet){0};
    hints.changed_unix_ms = 1790000000000;
    return read_text(text, hints, &fleet, warnings);
}

static void write_frame(struct lh_buffer *out, const struct lh_frame *frame)
{
    lh_buffer_printf(out, " %s!%s", frame->module ? frame->module : "",
                     frame->function ? frame->function : "");
    if (frame->has_offset)
        lh_buffer_printf(out, "+%" PRIx64, frame->offset);
    if (frame->file)
        lh_buffer_printf(out, "@%s:%u", frame->file, frame->line);
}

static int largest_first(const void *left, const void *right)
{
    const struct lh_row *a = left, *b = right;
    return LH_COMPARE(b->live_bytes, a->live_bytes);
}

static void write_snapshot(struct lh_buffer *out, const struct lh_snapshot *snapshot)
{
    struct lh_snapshot copy;
    assert_ok(lh_snapshot_copy(test_arena(), snapshot, &copy));
    lh_sort((void *)copy.rows, copy.row_count, sizeof *copy.rows, largest_first);
    for (size_t i = 0; i < copy.row_count; i++) {
        const struct lh_row *row = &copy.rows[i];
        const struct lh_stack *stack = lh_fleet_stack(&fleet, row->stack);
        lh_buffer_printf(out, "%s%" PRId64 "/%" PRId64, i ? "; " : "", row->live_bytes,
                         row->live_count);
        for (size_t j = 0; j < stack->depth; j++)
            write_frame(out, &stack->frames[j]);
        lh_buffer_append_text(out, stack->truncated ? " (cut)" : "");
    }
}

struct heap_file heap_file_read(const char *text, struct hints hints)
{
    const char *warnings;
    assert_ok(read_anew(text, hints, &warnings));
    assert_int_equal(fleet.processes.count, 1);
    LH_AUTO(lh_buffer_deinit) struct lh_buffer heaps = {0};
    for (size_t i = 0; i < fleet.processes.items->snapshots.count; i++) {
        lh_buffer_append_text(&heaps, i ? " | " : "");
        write_snapshot(&heaps, &fleet.processes.items->snapshots.items[i]);
    }
    return (struct heap_file){&fleet, test_text("%s", lh_buffer_text(&heaps)), warnings};
}

const char *heap_file_error(const char *text, struct hints hints)
{
    struct lh_error *err = read_anew(text, hints, NULL);
    const char *message = err ? test_text("%s", err->message) : NULL;
    lh_error_free(err);
    if (!message)
        fail_msg("this was not refused:\n%s", text);
    return message;
}
