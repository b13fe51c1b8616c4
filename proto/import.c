#include "proto/import.h"

#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/units.h"
#include "proto/delta.h"
#include "proto/rows.h"
#include "proto/sample.h"

Lh__FileFrame lh_file_frame_of(const struct lh_frame *frame)
{
    Lh__FileFrame sent = LH__FILE_FRAME__INIT;
    sent.function = (char *)frame->function;
    sent.module = (char *)frame->module;
    sent.module_id = (char *)frame->module_id;
    sent.file = (char *)frame->file;
    if (frame->has_offset)
        LH_PB_SET(&sent, offset, frame->offset);
    if (frame->function_start)
        LH_PB_SET(&sent, function_start, frame->function_start);
    if (frame->line)
        LH_PB_SET(&sent, line, frame->line);
    sent.has_inlined = sent.inlined = frame->inlined;
    return sent;
}

struct lh_frame lh_frame_of_file(const Lh__FileFrame *frame)
{
    return (struct lh_frame){.function = frame->function,
                             .module = frame->module,
                             .module_id = frame->module_id,
                             .file = frame->file,
                             .offset = frame->offset,
                             .function_start = frame->function_start,
                             .line = frame->line,
                             .has_offset = frame->has_offset,
                             .inlined = frame->inlined};
}

/// Each part is appended as an Import of its own, so only the packed form is ever whole.
struct packing {
    const struct lh_fleet *fleet;
    struct lh_buffer *packed;
    size_t *rounded;
    struct lh_map frame_numbers;    // from 1, by a frame's hash
    LH_VECTOR(size_t) frame_starts; // in `packed`
    struct lh_map packed_stacks;
};

static void packing_deinit(struct packing *packing)
{
    lh_map_deinit(&packing->frame_numbers);
    lh_map_deinit(&packing->packed_stacks);
    free(packing->frame_starts.items);
}

static struct lh_error *append(struct packing *packing, const Lh__Import *part)
{
    lh_pb_append(packing->packed, &part->base);
    if (packing->packed->len > LH_IMPORT_MOST_BYTES)
        return lh_error_new(LH_LIMIT, "one import may send %s; import fewer files at a time",
                            lh_format_size(LH_IMPORT_MOST_BYTES).text);
    return lh_buffer_error(packing->packed);
}

#define APPEND(packing, field, item)                                                               \
    ({                                                                                             \
        Lh__Import part_ = LH__IMPORT__INIT;                                                       \
        part_.n_##field = 1;                                                                       \
        part_.field = (__typeof__(item)[]){item};                                                  \
        append(packing, &part_);                                                                   \
    })

/// The frame is appended, and taken back if the same bytes are there already.
static struct lh_error *number_frame(struct packing *packing, const struct lh_frame *frame,
                                     uint32_t *number)
{
    struct lh_buffer *packed = packing->packed;
    size_t start = packed->len;
    Lh__FileFrame sent = lh_file_frame_of(frame);
    LH_TRY(APPEND(packing, frames, &sent));
    struct lh_bytes bytes = {packed->data + start, packed->len - start};
    // Two frames with one hash take neighbouring keys.
    for (uint64_t key = lh_hash_bytes(0, bytes);; key++) {
        struct lh_map_entry *entry = lh_map_insert(&packing->frame_numbers, key);
        LH_TRY_ALLOC(entry);
        if (!entry->number) {
            *number = (uint32_t)packing->frame_starts.count;
            entry->number = *number + 1;
            return LH_PUSH(NULL, &packing->frame_starts, start) ? NULL : lh_error_no_memory();
        }
        *number = (uint32_t)entry->number - 1;
        if (memcmp(packed->data + packing->frame_starts.items[*number], bytes.data, bytes.len) ==
            0) {
            lh_buffer_truncate(packed, start);
            return NULL;
        }
    }
}

static struct lh_error *pack_stack(struct packing *packing, uint64_t id)
{
    if (lh_map_find(&packing->packed_stacks, id))
        return NULL;
    LH_TRY_ALLOC(lh_map_insert(&packing->packed_stacks, id));
    const struct lh_stack *stack = lh_fleet_stack(packing->fleet, id);
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    Lh__FileStack sent = LH__FILE_STACK__INIT;
    sent.id = id;
    sent.truncated = stack->truncated;
    sent.n_frames = stack->depth;
    LH_TRY_ALLOC(sent.frames = LH_NEW(&scratch, uint32_t, stack->depth));
    for (size_t i = 0; i < stack->depth; i++)
        LH_TRY(number_frame(packing, &stack->frames[i], &sent.frames[i]));
    return APPEND(packing, stacks, &sent);
}

/// The earliest time that a series has from its place on; INT64_MAX once all are used up.
static int64_t next_time(const struct lh_counters *counters, const size_t *places)
{
    int64_t time_unix_ms = INT64_MAX;
    for (size_t i = 0; i < counters->series.count; i++) {
        const struct lh_series *series = &counters->series.items[i];
        if (places[i] < series->points.count)
            time_unix_ms = LH_MIN(time_unix_ms, series->points.items[places[i]].time_unix_ms);
    }
    return time_unix_ms;
}

static void add_reading(struct packing *packing, const struct lh_series *series, double value,
                        struct lh_sample *sample)
{
    if (isnan(value))
        return;
    int64_t whole = llround(fmin(fmax(value, 0), (double)LH_MOST_READING));
    *packing->rounded += (double)whole != value;
    lh_sample_add_detail(sample, series->counter, series->detail, whole);
}

static struct lh_error *pack_samples(struct packing *packing, struct lh_arena *arena,
                                     const struct lh_counters *counters, Lh__FileSamples *samples)
{
    lh__file_samples__init(samples);
    const struct lh_series *series = counters->series.items;
    size_t *places = LH_NEW(arena, size_t, counters->series.count);
    LH_TRY_ALLOC(places);
    for (size_t i = 0; i < counters->series.count; i++)
        if (series[i].counter == LH_COUNTER_OTHER)
            places[i] = series[i].points.count;
    for (int64_t time_unix_ms; (time_unix_ms = next_time(counters, places)) != INT64_MAX;) {
        struct lh_sample sample = {0};
        for (size_t i = 0; i < counters->series.count; i++)
            if (places[i] < series[i].points.count &&
                series[i].points.items[places[i]].time_unix_ms == time_unix_ms)
                add_reading(packing, &series[i], series[i].points.items[places[i]++].value,
                            &sample);
        struct lh_bytes body;
        LH_TRY(lh_sample_pack(arena, &sample, &body));
        LH_TRY_ALLOC(LH_PB_ADD(arena, samples, times_unix_ms, time_unix_ms) &&
                     LH_PB_ADD(arena, samples, bodies, lh_pb_of_bytes(body)));
    }
    return NULL;
}

static struct lh_error *pack_snapshots(struct packing *packing, struct lh_arena *arena,
                                       const struct lh_history *process, Lh__FileProcess *sent)
{
    for (size_t i = 0; i < process->snapshots.count; i++) {
        const struct lh_snapshot *snapshot = &process->snapshots.items[i];
        LH_EACH_ROW (at, snapshot)
            LH_TRY(pack_stack(packing, at.row.stack));
        bool has_base = i && snapshot[-1].cohort_seconds == snapshot->cohort_seconds;
        struct lh_bytes body;
        LH_TRY(lh_delta_encode(arena, has_base ? snapshot - 1 : NULL, snapshot, &body));
        LH_TRY_ALLOC(LH_PB_ADD(arena, sent, snapshots, lh_pb_of_bytes(body)));
    }
    return NULL;
}

static struct lh_error *pack_process(struct packing *packing, const struct lh_history *process)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    Lh__FileProcess sent = LH__FILE_PROCESS__INIT;
    sent.node = (char *)process->node;
    sent.boot = (char *)process->boot;
    sent.service = (char *)process->service;
    sent.version = (char *)process->version;
    sent.labels = process->labels;
    sent.n_labels = process->label_count;
    sent.pid = process->pid;
    sent.started_unix_ms = process->started_unix_ms;
    sent.observed_since_unix_ms = process->observed_since_unix_ms;
    sent.counts_frees = process->counts_frees;
    sent.end_is_reported = process->end_is_reported;
    sent.ended = process->ended;
    Lh__FileSamples samples;
    LH_TRY(pack_samples(packing, &arena, &process->counters, sent.samples = &samples));
    LH_TRY(pack_snapshots(packing, &arena, process, &sent));
    bool is_empty = !sent.n_snapshots && !samples.n_bodies;
    return is_empty ? NULL : APPEND(packing, processes, &sent);
}

struct lh_error *lh_import_pack(const struct lh_fleet *fleet, char **node_labels,
                                size_t label_count, struct lh_buffer *packed, size_t *rounded)
{
    LH_AUTO(packing_deinit)
    struct packing packing = {.fleet = fleet, .packed = packed, .rounded = rounded};
    *rounded = 0;
    for (size_t i = 0; i < fleet->processes.count; i++)
        LH_TRY(pack_process(&packing, &fleet->processes.items[i]));
    for (size_t i = 0; i < fleet->nodes.count; i++) {
        LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
        Lh__FileNode sent = LH__FILE_NODE__INIT;
        sent.name = (char *)fleet->nodes.items[i].name;
        sent.labels = node_labels;
        sent.n_labels = label_count;
        Lh__FileSamples samples;
        LH_TRY(pack_samples(&packing, &arena, &fleet->nodes.items[i].counters,
                            sent.samples = &samples));
        if (samples.n_bodies)
            LH_TRY(APPEND(&packing, nodes, &sent));
    }
    return NULL;
}
