#include "server/formats/read/snapshot_line_stacks.h"

#include <math.h>

#include "base/text.h"
#include "proto/pb.h"
#include "proto/size_class.h"
#include "server/formats/implied.h"

enum { MAX_GIVEN_COHORTS = 1 << 16 };

struct stack_reader {
    struct lh_arena *scratch;
    struct fleet_builder *builder;
    const struct lh_snapshot *snapshot;
    size_t folding; // how many of the line's cohorts make one of the snapshot's
};

static struct lh_error *read_frame(struct lh_arena *scratch, const json_t *value,
                                   struct lh_frame *frame)
{
    struct fields in = {.object = value, .arena = scratch};
    if (json_is_string(value)) {
        frame->function = field_text_of(&in, "function", value);
        return in.error;
    }
    if (!json_is_object(value))
        return lh_error_new(LH_MALFORMED, "neither a name nor a frame object");
    frame->function = field_text(&in, "function");
    frame->module = field_text(&in, "module");
    frame->module_id = field_text(&in, "module_id");
    frame->file = field_text(&in, "file");
    frame->has_offset = field(&in, "offset") != NULL;
    frame->offset = field_address(&in, "offset");
    frame->function_start = field_address(&in, "function_start");
    frame->line = (uint32_t)field_number(&in, "line", UINT32_MAX);
    frame->inlined = field_flag(&in, "inlined");
    return in.error;
}

static struct lh_error *read_frames(const struct stack_reader *reader, const json_t *values,
                                    bool truncated, uint64_t *id)
{
    uint32_t depth = (uint32_t)json_array_size(values);
    struct lh_frame *frames = LH_NEW(reader->scratch, struct lh_frame, depth);
    LH_TRY_ALLOC(frames);
    for (uint32_t i = 0; i < depth; i++)
        LH_TRY(lh_error_wrap(read_frame(reader->scratch, json_array_get(values, i), &frames[i]),
                             "frames[%u]", i));
    return fleet_builder_add_stack(reader->builder, &(struct lh_stack){frames, depth, truncated},
                                   id);
}

static uint8_t read_kind(struct fields *in)
{
    const char *name = field_text(in, "kind");
    for (int kind = 0; name && kind < LH_KIND_COUNT; kind++)
        if (lh_text_equal(name, lh_pb_enum_name(&lh__kind__descriptor, kind).text))
            return (uint8_t)kind;
    if (name)
        field_refuse(in, "kind", "heap, mmap, thread or managed");
    return LH__KIND__HEAP;
}

static uint8_t read_size_class(struct fields *in, const struct lh_row *row)
{
    const char *name = field_text(in, "size_class");
    for (int size_class = 0; name && size_class < LH_SIZE_CLASS_COUNT; size_class++)
        if (lh_text_equal(name, lh_size_class_name(size_class)))
            return (uint8_t)size_class;
    if (name)
        field_refuse(in, "size_class", "unknown, tiny, small, medium, large or huge");
    return implied_size_class(row);
}

/// Adds the array `name` up into `slices`, folded, and returns its total.
static int64_t read_slices(struct fields *in, const char *name, size_t folding,
                           int64_t slices[static LH_MAX_COHORTS])
{
    const json_t *values = field_array(in, name, MAX_GIVEN_COHORTS);
    int64_t total = 0;
    for (size_t i = 0; i < json_array_size(values) && !in->error; i++) {
        int64_t value =
            field_number_of(in, name, json_array_get(values, i), LH_MAX_QUANTITY - total);
        // Only trailing zeros lie past the last slice.
        if (value)
            slices[i / folding] += value;
        total += value;
    }
    return total;
}

/// The samples behind `bytes` of the row, if they are spread as its bytes are.
static int64_t share_of_samples(const struct lh_row *row, int64_t bytes)
{
    if (bytes >= row->live_bytes)
        return bytes ? row->samples : 0;
    return llround((double)row->samples * (double)bytes / (double)row->live_bytes);
}

static void spread_samples(const struct lh_row *row, const int64_t bytes[static LH_MAX_COHORTS],
                           int64_t samples[static LH_MAX_COHORTS])
{
    // Rounding the running total keeps the sum right.
    int64_t bytes_so_far = row->inherited.bytes, samples_so_far = row->inherited.samples;
    for (size_t i = 0; i < LH_MAX_COHORTS; i++) {
        bytes_so_far += bytes[i];
        if (bytes[i])
            samples[i] = LH_MAX(share_of_samples(row, bytes_so_far) - samples_so_far, 0);
        samples_so_far += samples[i];
    }
}

/// Reads the samples and the ages, which stand in for each other where one is missing.
static void read_evidence(const struct stack_reader *reader, struct fields *in, struct lh_row *row,
                          struct lh_cohort cohorts[static LH_MAX_COHORTS])
{
    int64_t bytes[LH_MAX_COHORTS] = {0}, samples[LH_MAX_COHORTS] = {0};
    row->inherited.bytes = field_number(in, "inherited_bytes", LH_MAX_QUANTITY);
    row->inherited.samples = field_number(in, "inherited_samples", LH_MAX_QUANTITY);
    int64_t dated_bytes = read_slices(in, "born", reader->folding, bytes);
    int64_t dated_samples = read_slices(in, "born_samples", reader->folding, samples);
    int64_t known_samples = dated_samples + row->inherited.samples;
    if (field(in, "samples"))
        row->samples = field_number(in, "samples", LH_MAX_QUANTITY);
    else if (field(in, "born_samples"))
        row->samples = known_samples;
    else
        row->samples = LH_MAX(estimate_samples(row, reader->snapshot->sample_bytes), known_samples);

    if ((dated_bytes || dated_samples) && !reader->snapshot->cohort_seconds)
        field_refuse(in, "cohort_seconds", "given on a line that has \"born\"");
    // The slack is for figures that were rounded one by one.
    if (dated_bytes + row->inherited.bytes >
        row->live_bytes + row->live_bytes / 100 + LH_MAX_COHORTS)
        field_refuse(in, "born", "no more in all, with \"inherited_bytes\", than \"live_bytes\"");
    if (known_samples > row->samples)
        field_refuse(in, "born_samples",
                     "no more in all, with \"inherited_samples\", than \"samples\"");

    if (!field(in, "inherited_samples"))
        row->inherited.samples =
            LH_MIN(share_of_samples(row, row->inherited.bytes), row->samples - dated_samples);
    if (!field(in, "born_samples"))
        spread_samples(row, bytes, samples);
    for (size_t i = 0; i < LH_MAX_COHORTS; i++)
        cohorts[i] = (struct lh_cohort){bytes[i], samples[i]};
}

static struct lh_error *read_row(const struct stack_reader *reader, const json_t *object,
                                 struct lh_row *row)
{
    struct lh_cohort *cohorts = LH_NEW(reader->scratch, struct lh_cohort, LH_MAX_COHORTS);
    LH_TRY_ALLOC(cohorts);
    *row = (struct lh_row){.cohorts = cohorts, .cohort_count = LH_MAX_COHORTS};
    struct fields in = fields_of(reader->scratch, object);
    field_require(&in, "frames");
    field_require(&in, "live_bytes");
    const json_t *frames = field_array(&in, "frames", FILE_MAX_FRAMES);
    bool truncated = field_flag(&in, "truncated");
    row->live_bytes = field_number(&in, "live_bytes", LH_MAX_QUANTITY);
    row->live_count = field_number(&in, "live_count", LH_MAX_QUANTITY);
    row->freed_samples = field_number(&in, "freed_samples", LH_MAX_QUANTITY);
    row->kind = read_kind(&in);
    row->size_class = read_size_class(&in, row);
    read_evidence(reader, &in, row, cohorts);
    return in.error ? in.error : read_frames(reader, frames, truncated, &row->stack);
}

static size_t length_without_trailing_zeros(const json_t *values)
{
    size_t len = LH_MIN(json_array_size(values), (size_t)MAX_GIVEN_COHORTS);
    while (len && number_in(json_array_get(values, len - 1)) == 0)
        len--;
    return len;
}

static size_t find_folding(const json_t *stacks)
{
    size_t folding = 1;
    for (size_t i = 0; i < json_array_size(stacks); i++) {
        const json_t *stack = json_array_get(stacks, i);
        size_t bytes = length_without_trailing_zeros(json_object_get(stack, "born"));
        size_t samples = length_without_trailing_zeros(json_object_get(stack, "born_samples"));
        while (LH_MAX(bytes, samples) > folding * LH_MAX_COHORTS)
            folding *= 2;
    }
    return folding;
}

struct lh_error *snapshot_line_read_stacks(struct lh_arena *scratch, struct fleet_builder *builder,
                                           const json_t *stacks, struct lh_snapshot *snapshot)
{
    struct stack_reader reader = {scratch, builder, snapshot, find_folding(stacks)};
    snapshot->cohort_seconds *= (int64_t)reader.folding;
    if (snapshot->cohort_seconds > MAX_COHORT_SECONDS)
        return lh_error_new(LH_LIMIT, "\"born\" spans thousands of years");
    size_t count = json_array_size(stacks);
    struct lh_row *rows = LH_NEW(scratch, struct lh_row, count), total = {0};
    LH_TRY_ALLOC(rows);
    for (size_t i = 0; i < count; i++) {
        LH_TRY(lh_error_wrap(read_row(&reader, json_array_get(stacks, i), &rows[i]), "stacks[%zu]",
                             i));
        total.live_bytes += rows[i].live_bytes;
        total.live_count += rows[i].live_count;
        total.samples += rows[i].samples;
        if (LH_MAX(total.live_bytes, LH_MAX(total.live_count, total.samples)) > LH_MAX_QUANTITY)
            return lh_error_new(LH_LIMIT, "\"stacks\" hold more than the limit of 1 PiB in all");
    }
    snapshot->rows = rows;
    snapshot->row_count = count;
    return lh_rows_normalize(scratch, rows, &snapshot->row_count);
}
