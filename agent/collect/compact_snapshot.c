// A row is its stack, 16 bits of its length, kind and size class, and then varints: its blocks, its
// freed samples, its `filled`, and the bytes and samples of those cells.
#include "agent/collect/compact_snapshot.h"

#include <stdlib.h>

#include "agent/collect/lasting.h"
#include "proto/delta.h"
#include "proto/size_class.h"
#include "proto/varint.h"

enum { CLASS_BITS = 3, KIND_BITS = 3, KEY_BITS = KIND_BITS + CLASS_BITS };
enum { HEAD_BYTES = sizeof(uint64_t) + sizeof(uint16_t) };
enum { MOST_ROW_BYTES = HEAD_BYTES + (3 + 2 * COMPACT_CELL_COUNT) * LH_VARINT_MOST_BYTES };

_Static_assert(LH_SIZE_CLASS_COUNT <= 1 << CLASS_BITS && LH_KIND_COUNT <= 1 << KIND_BITS &&
                   MOST_ROW_BYTES <= UINT16_MAX >> KEY_BITS,
               "the three must fit 16 bits");

void compact_snapshot_deinit(struct compact_snapshot *snapshot)
{
    free(snapshot->rows.items);
    *snapshot = (struct compact_snapshot){0};
}

static inline uint8_t *put(uint8_t *at, int64_t number)
{
    return lh_pb_put_varint(at, (uint64_t)number);
}

static inline int64_t take(const uint8_t **at)
{
    uint64_t number = 0;
    for (int shift = 0;; shift += LH_VARINT_DIGIT_BITS) {
        uint8_t byte = *(*at)++;
        number |= (uint64_t)(byte % LH_VARINT_MORE) << shift;
        if (byte < LH_VARINT_MORE)
            return (int64_t)number;
    }
}

bool compact_snapshot_append(struct compact_snapshot *snapshot, const struct compact_row *row)
{
    if (!LH_RESERVE(NULL, &snapshot->rows, MOST_ROW_BYTES))
        return false;
    uint8_t *start = snapshot->rows.items + snapshot->rows.count, *at = start + HEAD_BYTES;
    at = put(put(put(at, row->live_count), row->freed_samples), (int64_t)row->filled);
    int64_t live_bytes = 0;
    for (uint64_t left = row->filled; left; left &= left - 1) {
        struct lh_cohort cell = row->cells[__builtin_ctzll(left)];
        at = put(put(at, cell.bytes), cell.samples);
        live_bytes += cell.bytes;
    }
    uint16_t word =
        (uint16_t)((at - start) << KEY_BITS | row->kind << CLASS_BITS | row->size_class);
    memcpy(mempcpy(start, &row->stack, sizeof row->stack), &word, sizeof word);
    snapshot->rows.count += (size_t)(at - start);
    snapshot->live_bytes[row->kind] += live_bytes;
    snapshot->heading.row_count++;
    return true;
}

struct lh_error *compact_snapshot_copy(const struct compact_snapshot *snapshot,
                                       struct compact_snapshot *copy)
{
    size_t len = snapshot->rows.count;
    uint8_t *rows = lasting_resize(copy->rows.items, 0, len + 1);
    LH_TRY_ALLOC(rows);
    *copy = *snapshot;
    copy->rows.items = len ? memcpy(rows, snapshot->rows.items, len) : rows;
    copy->rows.capacity = len + 1;
    return NULL;
}

struct head {
    uint64_t stack;
    unsigned key; // the kind, and below it the size class
    size_t len;
};

static inline struct head head_at(const uint8_t *row)
{
    uint64_t stack;
    uint16_t word;
    memcpy(&stack, row, sizeof stack);
    memcpy(&word, row + sizeof stack, sizeof word);
    return (struct head){stack, word % (1 << KEY_BITS), word >> KEY_BITS};
}

/// Adds up each 2^`doublings` cohorts.
static inline void unpack(const uint8_t *at, unsigned doublings, struct compact_row *row)
{
    at += HEAD_BYTES;
    row->live_count = take(&at);
    row->freed_samples = take(&at);
    row->filled = 0;
    for (uint64_t left = (uint64_t)take(&at); left; left &= left - 1) {
        uint64_t cell = (uint64_t)__builtin_ctzll(left);
        if (cell > COMPACT_FIRST_COHORT)
            cell = COMPACT_FIRST_COHORT + ((cell - COMPACT_FIRST_COHORT) >> doublings);
        struct lh_cohort part = {.bytes = take(&at)};
        part.samples = take(&at);
        compact_row_add(row, (unsigned)cell, part);
    }
}

static bool is_only_folded(const uint8_t *before, unsigned doublings, const uint8_t *after)
{
    struct compact_row folded;
    unpack(before, doublings, &folded);
    after += HEAD_BYTES;
    if (take(&after) != folded.live_count || take(&after) != folded.freed_samples ||
        (uint64_t)take(&after) != folded.filled)
        return false;
    for (uint64_t left = folded.filled; left; left &= left - 1) {
        struct lh_cohort cell = folded.cells[__builtin_ctzll(left)];
        if (take(&after) != cell.bytes || take(&after) != cell.samples)
            return false;
    }
    return true;
}

/// The row borrows `cohorts`.
static struct lh_row expand(const uint8_t *at, struct lh_cohort cohorts[LH_MAX_COHORTS])
{
    struct head head = head_at(at);
    struct compact_row compact;
    unpack(at, 0, &compact);
    struct lh_row row = {.stack = head.stack,
                         .kind = (uint8_t)(head.key >> CLASS_BITS),
                         .size_class = head.key % (1 << CLASS_BITS),
                         .live_count = compact.live_count,
                         .freed_samples = compact.freed_samples,
                         .cohorts = cohorts};
    for (unsigned i = 0; compact.filled >> i; i++) {
        struct lh_cohort cell = compact.filled >> i & 1 ? compact.cells[i] : (struct lh_cohort){0};
        row.live_bytes += cell.bytes;
        row.samples += cell.samples;
        if (i == COMPACT_INHERITED)
            row.inherited = cell;
        if (i >= COMPACT_FIRST_COHORT)
            cohorts[row.cohort_count++] = cell;
    }
    return row;
}

struct comparison {
    struct lh_delta_writer *writer;
    unsigned doublings; // of the cohorts' width since the base
    struct lh_arena *arena;
    struct compact_body *body;
    LH_VECTOR(const uint8_t *) added;
};

static void comparison_deinit(struct comparison *comparison)
{
    lh_delta_writer_destroy(comparison->writer);
    free(comparison->added.items);
}

static struct lh_error *write_kept(struct comparison *comparison, size_t index,
                                   const uint8_t *before, const uint8_t *after)
{
    size_t len = head_at(before).len;
    if (comparison->doublings ? is_only_folded(before, comparison->doublings, after)
                              : len == head_at(after).len && memcmp(before, after, len) == 0)
        return NULL;
    struct lh_cohort cohorts[2][LH_MAX_COHORTS];
    struct lh_row from = expand(before, cohorts[0]), to = expand(after, cohorts[1]);
    return lh_delta_write_kept(comparison->writer, index, &from, &to);
}

/// `earlier` and `later` are the base's rows on either side, or NULL.
static struct lh_error *note_added(struct comparison *comparison, const uint8_t *row,
                                   const uint8_t *earlier, const uint8_t *later)
{
    size_t count = comparison->added.count;
    const uint8_t *neighbours[] = {earlier, later,
                                   count ? comparison->added.items[count - 1] : NULL};
    uint64_t stack = head_at(row).stack;
    LH_TRY_ALLOC(LH_PUSH(NULL, &comparison->added, row));
    for (size_t i = 0; i < LH_COUNT(neighbours); i++)
        if (neighbours[i] && head_at(neighbours[i]).stack == stack)
            return NULL;
    LH_TRY_ALLOC(LH_PUSH(comparison->arena, &comparison->body->new_stacks, stack));
    return NULL;
}

static int order_of(const uint8_t *before, const uint8_t *after)
{
    struct head a = head_at(before), b = head_at(after);
    return a.stack != b.stack ? LH_COMPARE(a.stack, b.stack) : LH_COMPARE(a.key, b.key);
}

static struct lh_error *write_rows(struct comparison *comparison,
                                   const struct compact_snapshot *base,
                                   const struct compact_snapshot *snapshot)
{
    const uint8_t *earlier = NULL, *before = base->rows.items, *after = snapshot->rows.items;
    size_t base_count = base->heading.row_count, count = snapshot->heading.row_count;
    for (size_t from = 0, to = 0; from < base_count || to < count;) {
        int order = from == base_count ? 1 : to == count ? -1 : order_of(before, after);
        if (order < 0)
            LH_TRY(lh_delta_write_gone(comparison->writer, from));
        else if (order > 0)
            LH_TRY(note_added(comparison, after, earlier, from < base_count ? before : NULL));
        else
            LH_TRY(write_kept(comparison, from, before, after));
        if (order <= 0) {
            earlier = before;
            before += head_at(before).len;
            from++;
        }
        if (order >= 0) {
            after += head_at(after).len;
            to++;
        }
    }
    for (size_t i = 0; i < comparison->added.count; i++) {
        struct lh_cohort cohorts[LH_MAX_COHORTS];
        struct lh_row row = expand(comparison->added.items[i], cohorts);
        LH_TRY(lh_delta_write_added(comparison->writer, &row));
    }
    return NULL;
}

struct lh_error *compact_snapshot_encode(const struct compact_snapshot *base,
                                         const struct compact_snapshot *snapshot,
                                         struct lh_arena *arena, struct compact_body *body)
{
    *body = (struct compact_body){0};
    LH_AUTO(comparison_deinit) struct comparison comparison = {.arena = arena, .body = body};
    LH_TRY(lh_delta_writer_create(base ? &base->heading : NULL, &snapshot->heading,
                                  &comparison.writer));
    for (int64_t seconds = base ? base->heading.cohort_seconds : 0;
         seconds && seconds < snapshot->heading.cohort_seconds; seconds *= 2)
        comparison.doublings++;
    LH_TRY(write_rows(&comparison, base ? base : &(struct compact_snapshot){0}, snapshot));
    return lh_delta_writer_finish(comparison.writer, snapshot->live_bytes, arena, &body->bytes);
}
