#include "server/formats/export/snapshot_lines.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "proto/pb.h"
#include "proto/rows.h"
#include "proto/size_class.h"
#include "server/formats/export/series_walk.h"
#include "server/formats/fleet_builder.h"
#include "server/formats/implied.h"

/// Enough for the milliseconds of any time, and few enough to show no binary rounding.
enum { TIME_DIGITS = 15 };

// jansson's setters take a NULL for either side and report it, so failures are only collected, in
// the output buffer. A field is left out where the reader would assume the same.

static void put(struct lh_buffer *out, json_t *object, const char *name, json_t *value)
{
    out->failed |= json_object_set_new_nocheck(object, name, value) != 0;
}

static void append(struct lh_buffer *out, json_t *array, json_t *value)
{
    out->failed |= json_array_append_new(array, value) != 0;
}

static json_t *text_value(const char *text)
{
    char clean[FILE_MAX_TEXT_BYTES + 1] = "";
    strncat(clean, text, FILE_MAX_TEXT_BYTES);
    lh_text_clean(clean);
    return json_string_nocheck(clean);
}

static json_t *time_value(int64_t unix_ms)
{
    return unix_ms % LH_SECOND_MS ? json_real((double)unix_ms / LH_SECOND_MS)
                                  : json_integer(unix_ms / LH_SECOND_MS);
}

static void put_text(struct lh_buffer *out, json_t *object, const char *name, const char *text)
{
    if (text)
        put(out, object, name, text_value(text));
}

static void put_number(struct lh_buffer *out, json_t *object, const char *name, int64_t number)
{
    if (number > 0)
        put(out, object, name, json_integer(number));
}

static void put_flag(struct lh_buffer *out, json_t *object, const char *name, bool flag)
{
    if (flag)
        put(out, object, name, json_true());
}

static json_t *frame_value(struct lh_buffer *out, const struct lh_frame *frame)
{
    json_t *object = json_object();
    put_text(out, object, "function", frame->function);
    put_text(out, object, "module", frame->module);
    if (frame->has_offset)
        put(out, object, "offset", json_sprintf("0x%" PRIx64, frame->offset));
    put_text(out, object, "file", frame->file);
    put_number(out, object, "line", frame->line);
    put_flag(out, object, "inlined", frame->inlined);
    put_text(out, object, "module_id", frame->module_id);
    if (frame->function_start)
        put(out, object, "function_start", json_sprintf("0x%" PRIx64, frame->function_start));
    if (!frame->function || json_object_size(object) > 1)
        return object;
    json_decref(object);
    return text_value(frame->function);
}

static void put_cohorts(struct lh_buffer *out, json_t *object, const struct lh_row *row)
{
    json_t *bytes = json_array(), *samples = json_array();
    for (size_t i = 0; i < row->cohort_count; i++) {
        append(out, bytes, json_integer(row->cohorts[i].bytes));
        append(out, samples, json_integer(row->cohorts[i].samples));
    }
    put(out, object, "born", bytes);
    put(out, object, "born_samples", samples);
}

static json_t *row_value(struct lh_buffer *out, const struct lh_stack *stack,
                         const struct lh_row *row, bool is_sampled)
{
    json_t *object = json_object(), *frames = json_array();
    for (size_t i = 0; i < stack->depth; i++)
        append(out, frames, frame_value(out, &stack->frames[i]));
    put(out, object, "frames", frames);
    put_flag(out, object, "truncated", stack->truncated);
    if (row->kind != LH__KIND__HEAP)
        put_text(out, object, "kind", lh_pb_enum_name(&lh__kind__descriptor, row->kind).text);
    if (row->size_class != implied_size_class(row))
        put_text(out, object, "size_class", lh_size_class_name(row->size_class));
    put(out, object, "live_bytes", json_integer(row->live_bytes));
    put_number(out, object, "live_count", row->live_count);
    if (row->samples || is_sampled)
        put(out, object, "samples", json_integer(row->samples));
    put_number(out, object, "freed_samples", row->freed_samples);
    if (row->inherited.bytes || row->inherited.samples) {
        put(out, object, "inherited_bytes", json_integer(row->inherited.bytes));
        put(out, object, "inherited_samples", json_integer(row->inherited.samples));
    }
    if (row->cohort_count)
        put_cohorts(out, object, row);
    return object;
}

struct placed_row {
    struct lh_cursor at;
    const struct lh_stack *stack;
    uint64_t hash;
};

/// The order of a snapshot's rows follows their stacks' ids, which a file does not keep.
static int heaviest_first(const void *left, const void *right)
{
    const struct placed_row *a = left, *b = right;
    if (a->at.row.live_bytes != b->at.row.live_bytes)
        return LH_COMPARE(b->at.row.live_bytes, a->at.row.live_bytes);
    return a->hash != b->hash ? LH_COMPARE(a->hash, b->hash)
                              : lh_row_compare(&a->at.row, &b->at.row);
}

static json_t *stacks_value(struct lh_buffer *out, const struct lh_fleet *fleet,
                            const struct lh_snapshot *snapshot)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct placed_row *rows = LH_NEW_UNSET(&scratch, struct placed_row, snapshot->row_count);
    if (!rows)
        return NULL;
    LH_EACH_ROW (at, snapshot) {
        const struct lh_stack *stack = lh_fleet_stack(fleet, at.row.stack);
        rows[at.next - 1] = (struct placed_row){at, stack, hash_stack(stack)};
    }
    lh_sort(rows, snapshot->row_count, sizeof *rows, heaviest_first);
    json_t *stacks = json_array();
    for (size_t i = 0; i < snapshot->row_count; i++) {
        struct lh_cohort cohorts[LH_MAX_COHORTS];
        struct lh_row row = lh_cursor_whole_row(&rows[i].at, cohorts);
        append(out, stacks, row_value(out, rows[i].stack, &row, snapshot->sample_bytes > 0));
    }
    return stacks;
}

static void put_process(struct lh_buffer *out, json_t *line, const struct lh_history *process)
{
    put_text(out, line, "service", process->service);
    put_text(out, line, "node", process->node);
    put_number(out, line, "pid", process->pid);
    put_text(out, line, "version", process->version);
    put_text(out, line, "boot", process->boot);
    if (process->label_count) {
        json_t *labels = json_array();
        for (size_t i = 0; i < process->label_count; i++)
            append(out, labels, text_value(process->labels[i]));
        put(out, line, "labels", labels);
    }
    put_flag(out, line, "counts_frees", process->counts_frees);
    if (process->started_unix_ms)
        put(out, line, "started", time_value(process->started_unix_ms));
    if (process->observed_since_unix_ms != process->started_unix_ms)
        put(out, line, "observed_since", time_value(process->observed_since_unix_ms));
}

static void put_snapshot(struct lh_buffer *out, json_t *line, const struct lh_fleet *fleet,
                         const struct lh_snapshot *snapshot)
{
    put_number(out, line, "sample_bytes", snapshot->sample_bytes);
    put_number(out, line, "cohort_seconds", snapshot->cohort_seconds);
    put_number(out, line, "lost_samples", snapshot->lost_samples);
    put_number(out, line, "resumed_age_ms", snapshot->resumed_age_ms);
    put_flag(out, line, "paused", snapshot->paused);
    put_flag(out, line, "attached", snapshot->attached);
    put_flag(out, line, "final", snapshot->final);
    put(out, line, "stacks", stacks_value(out, fleet, snapshot));
}

/// A copy for put_counters to use up, in an order that a reader's is sure to give again.
static struct lh_counters unwritten_of(struct lh_buffer *out, struct lh_arena *scratch,
                                       const struct lh_counters *counters)
{
    struct lh_counters copy = {0};
    for (size_t i = 0; i < counters->series.count; i++)
        out->failed |= !LH_PUSH(scratch, &copy.series, counters->series.items[i]);
    lh_sort(copy.series.items, copy.series.count, sizeof *copy.series.items, series_compare);
    return copy;
}

/// An imported series has its column's heading for a name, which the reader would not know.
static void put_point(struct lh_buffer *out, json_t *sample, const struct lh_series *series,
                      double value)
{
    const char *name = series->detail ? series->name : lh_counter_name(series->counter);
    if (name)
        put(out, sample, name, json_integer(llround(value)));
}

/// Writes the points up to a time, and takes them off their series.
static void put_counters(struct lh_buffer *out, json_t *line, const char *name,
                         struct lh_counters *unwritten, int64_t until_unix_ms)
{
    json_t *samples = NULL;
    for (int64_t at;
         (at = series_first_time(unwritten->series.items, unwritten->series.count)) < INT64_MAX &&
         at <= until_unix_ms;) {
        json_t *object = json_object();
        put(out, object, "time", time_value(at));
        for (size_t i = 0; i < unwritten->series.count; i++) {
            struct lh_series *series = &unwritten->series.items[i];
            struct lh_point point;
            if (series_take(series, at, &point))
                put_point(out, object, series, point.value);
        }
        samples = samples ? samples : json_array();
        append(out, samples, object);
    }
    if (samples)
        put(out, line, name, samples);
}

/// Ages come from a clock that never steps, so they need not follow from the times.
static bool ages_follow_from_times(const struct lh_history *process)
{
    const struct lh_snapshot *snapshots = process->snapshots.items;
    bool has_origin = process->observed_since_unix_ms || process->started_unix_ms;
    for (size_t i = 0; i < process->snapshots.count; i++) {
        int64_t origin = has_origin ? process->observed_since_unix_ms : snapshots[0].time_unix_ms;
        if (snapshots[i].age_ms != snapshots[i].time_unix_ms - origin)
            return false;
    }
    return true;
}

static int write_piece(const char *piece, size_t len, void *out)
{
    lh_buffer_append(out, piece, len);
    return 0;
}

static void write_process(struct lh_buffer *out, const struct lh_fleet *fleet,
                          const struct lh_history *process)
{
    bool needs_ages = !ages_follow_from_times(process);
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct lh_counters unwritten = unwritten_of(out, &scratch, &process->counters);
    for (size_t i = 0; i < process->snapshots.count && !out->failed; i++) {
        const struct lh_snapshot *snapshot = &process->snapshots.items[i];
        bool is_last = i + 1 == process->snapshots.count;
        json_auto_t *line = json_object();
        put_process(out, line, process);
        put(out, line, "time", time_value(snapshot->time_unix_ms));
        if (needs_ages)
            put(out, line, "age_ms", json_integer(snapshot->age_ms));
        if (is_last && (process->ended || process->end_is_reported))
            put(out, line, "ended", json_boolean(process->ended));
        put_snapshot(out, line, fleet, snapshot);
        put_counters(out, line, "counters", &unwritten,
                     is_last ? INT64_MAX : snapshot->time_unix_ms);
        const struct lh_node_history *node = is_last ? lh_fleet_node(fleet, process->node) : NULL;
        if (node) {
            unwritten = unwritten_of(out, &scratch, &node->counters);
            put_counters(out, line, "node_counters", &unwritten, INT64_MAX);
        }
        if (json_dump_callback(line, write_piece, out,
                               JSON_COMPACT | JSON_REAL_PRECISION(TIME_DIGITS)))
            out->failed = true;
        lh_buffer_append_text(out, "\n");
    }
}

struct lh_error *snapshot_lines_write(const struct lh_fleet *fleet, struct lh_buffer *out)
{
    for (size_t i = 0; i < fleet->processes.count; i++)
        write_process(out, fleet, &fleet->processes.items[i]);
    return lh_buffer_error(out);
}
