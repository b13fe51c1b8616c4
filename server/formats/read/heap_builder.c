#include "server/formats/read/heap_builder.h"

#include <math.h>
#include <stdlib.h>

#include "base/calendar.h"
#include "base/hash.h"
#include "base/units.h"
#include "proto/size_class.h"
#include "server/formats/implied.h"

struct heap_sum {
    struct heap_record total;
    uint8_t size_class;
};

void heap_builder_deinit(struct heap_builder *heap)
{
    lh_map_deinit(&heap->numbers);
    free(heap->sums.items);
    *heap = (struct heap_builder){.reading = heap->reading, .kind = heap->kind};
}

static struct lh_error *add_up(struct heap_record *total, struct heap_record record)
{
    const double most = (double)LH_MAX_QUANTITY;
    if (!(record.bytes >= 0 && record.count >= 0 && record.samples >= 0))
        return lh_error_new(LH_MALFORMED, "a size or a count is below zero");
    total->bytes += record.bytes;
    total->count += record.count;
    if (total->bytes > most || total->count > most ||
        record.samples > LH_MAX_QUANTITY - total->samples)
        return lh_error_new(LH_LIMIT, "its sizes or counts add up to more than the limit of 1 PiB");
    total->samples += record.samples;
    return NULL;
}

struct lh_error *heap_builder_add(struct heap_builder *heap, struct heap_record record)
{
    LH_TRY(add_up(&(struct heap_record){0}, record));
    if (record.bytes == 0 && record.count == 0)
        return NULL;
    uint8_t size_class = LH_SIZE_UNKNOWN;
    if (record.count > 0) // un-sampling may leave a mean a hair under its true value
        size_class = lh_size_class_of((uint64_t)fmin(record.bytes / record.count + 1e-6, 0x1p62));
    struct lh_map_entry *entry =
        lh_map_insert(&heap->numbers, lh_hash_add(record.stack, size_class));
    LH_TRY_ALLOC(entry);
    if (!entry->number) {
        if (heap->sums.count == LH_MAX_ROWS)
            return lh_error_new(LH_LIMIT, "it has more distinct stacks than the limit of %s",
                                lh_format_count(LH_MAX_ROWS).text);
        LH_TRY_ALLOC(
            LH_PUSH(NULL, &heap->sums, (struct heap_sum){{.stack = record.stack}, size_class}));
        entry->number = heap->sums.count;
    }
    return add_up(&heap->sums.items[entry->number - 1].total, record);
}

static struct lh_error *make_rows(const struct heap_builder *heap, struct lh_arena *arena,
                                  struct lh_snapshot *snapshot)
{
    struct lh_row *rows = LH_NEW(arena, struct lh_row, heap->sums.count);
    LH_TRY_ALLOC(rows);
    struct heap_record all = {0};
    for (size_t i = 0; i < heap->sums.count; i++) {
        const struct heap_record *total = &heap->sums.items[i].total;
        LH_TRY(add_up(&all, *total));
        rows[i] = (struct lh_row){.stack = total->stack,
                                  .kind = (uint8_t)heap->kind,
                                  .size_class = heap->sums.items[i].size_class,
                                  .live_bytes = llround(total->bytes),
                                  .live_count = llround(total->count)};
        rows[i].samples = total->samples ?: estimate_samples(&rows[i], snapshot->sample_bytes);
    }
    snapshot->rows = rows;
    snapshot->row_count = heap->sums.count;
    return lh_rows_normalize(arena, rows, &snapshot->row_count);
}

static struct moment moment_of(const struct hints *hints, struct heap_origin origin,
                               const struct lh_snapshot *snapshot)
{
    struct moment moment = {.unix_ms = origin.time_unix_ms,
                            .source = TIME_FROM_CONTENT,
                            .sequence = origin.sequence,
                            .path = hints->path};
    if (!moment.unix_ms) {
        moment.unix_ms = hints->time_unix_ms ?: hints->changed_unix_ms;
        moment.source = hints->time_unix_ms ? TIME_FROM_OPTION : TIME_FROM_DATE;
    }
    moment.unix_ms = LH_MIN(LH_MAX(moment.unix_ms, origin.earlier_ms), LH_LATEST_UNIX_MS);
    moment.unix_ms = LH_MAX(moment.unix_ms - origin.earlier_ms, 0);
    if (origin.earlier_ms && !origin.time_unix_ms)
        moment.source = TIME_FROM_ORDER;
    for (const struct lh_row *row = snapshot->rows; row < snapshot->rows + snapshot->row_count;
         row++) {
        moment.content = lh_hash_add(lh_hash_add(moment.content, row->stack), row->live_bytes);
        moment.content = lh_hash_add(moment.content, row->live_count);
    }
    return moment;
}

struct lh_error *heap_builder_finish(struct heap_builder *heap, struct heap_origin origin)
{
    const struct hints *hints = heap->reading->hints;
    struct fleet_builder *builder = heap->reading->builder;
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_history process = {.service = origin.service ?: hints->service,
                                 .node = origin.node ?: hints->node,
                                 .pid = origin.pid};
    struct lh_snapshot snapshot = {
        .age_ms = AGE_UNKNOWN, .sample_bytes = origin.sample_bytes, .final = origin.final};
    LH_TRY(make_rows(heap, &arena, &snapshot));
    heap_builder_deinit(heap);
    struct moment moment = moment_of(hints, origin, &snapshot);
    snapshot.time_unix_ms = moment.unix_ms;
    if (hints->timeline)
        LH_TRY(timeline_place(hints->timeline, fleet_builder_process_number(builder, &process),
                              moment, &snapshot.time_unix_ms));
    return fleet_builder_add_snapshot(builder, &process, &snapshot);
}
