#include "agent/collect/ledger_rows.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/key_sort.h"
#include "base/vector.h"
#include "proto/size_class.h"

enum { BATCH_ROWS = 256, TRIES_FOR_A_ROW = 16, TRIES_FOR_A_LEDGER = 16384 };
enum { MOST_RESERVED_ROWS = 16384 }; // on the word of the header alone

_Static_assert((int)LEDGER_MAX_COHORTS == LH_MAX_COHORTS, "the probe's slices must fit cohorts");
_Static_assert((int)LEDGER_HEAP == LH__KIND__HEAP && (int)LEDGER_MMAP == LH__KIND__MMAP &&
                   (int)LEDGER_THREAD == LH__KIND__THREAD,
               "kinds are passed on as they are");

struct scan {
    int fd;
    unsigned tries_left;
    uint64_t total_bytes, total_count, total_samples;
    LH_VECTOR(struct ledger_row) rows;
};

static void scan_deinit(struct scan *scan)
{
    free(scan->rows.items);
}

/// pread may copy a row's bytes in any order, so a sequence number alone does not show that the
/// copy is whole. Two equal copies do.
static bool is_whole(const struct ledger_row *earlier, const struct ledger_row *later)
{
    return later->sequence % 2 == 0 && memcmp(earlier, later, sizeof *later) == 0;
}

/// A row that never settles has a writer that is very busy, stopped or dead. It is taken as it
/// is: each field is written at once, so it is out by a sample at most.
static struct lh_error *settle(struct scan *scan, uint64_t offset, struct ledger_row *row)
{
    for (int tries = 0; tries < TRIES_FOR_A_ROW && scan->tries_left; tries++) {
        struct ledger_row earlier = *row;
        scan->tries_left--;
        LH_TRY(lh_read_at(scan->fd, offset, row, sizeof *row));
        if (is_whole(&earlier, row))
            break;
    }
    return NULL;
}

static uint64_t whole_blocks(uint64_t count)
{
    return ((count >> (LEDGER_COUNT_FRACTION_BITS - 1)) + 1) / 2;
}

/// Adds to a sum that must stay a quantity.
static bool add_quantity(uint64_t *sum, uint64_t part)
{
    return part <= LH_MAX_QUANTITY && (*sum += part) <= LH_MAX_QUANTITY;
}

static struct lh_error *keep(struct scan *scan, const struct ledger_row *row)
{
    if (!row->stack || (!row->samples && !row->freed_samples))
        return NULL;
    if (row->kind >= LEDGER_KIND_COUNT || row->size_class >= LH_SIZE_CLASS_COUNT)
        return lh_error_new(LH_MALFORMED, "a row has kind %u and size class %u", row->kind,
                            row->size_class);
    if (!add_quantity(&scan->total_bytes, row->bytes) ||
        !add_quantity(&scan->total_count, whole_blocks(row->count) + 1) ||
        !add_quantity(&scan->total_samples, row->samples) || row->freed_samples > LH_MAX_QUANTITY)
        return lh_error_new(LH_MALFORMED, "the rows hold more than 1 PiB");
    LH_TRY_ALLOC(LH_PUSH(NULL, &scan->rows, *row));
    return NULL;
}

static struct lh_error *scan_batch(struct scan *scan, uint64_t offset, size_t count)
{
    struct ledger_row earlier[BATCH_ROWS], later[BATCH_ROWS];
    LH_TRY(lh_read_at(scan->fd, offset, earlier, count * sizeof *earlier));
    LH_TRY(lh_read_at(scan->fd, offset, later, count * sizeof *later));
    for (size_t i = 0; i < count; i++) {
        if (!is_whole(&earlier[i], &later[i]))
            LH_TRY(settle(scan, offset + i * sizeof *later, &later[i]));
        LH_TRY(keep(scan, &later[i]));
    }
    return NULL;
}

static struct lh_error *scan_extents(struct scan *scan, const struct ledger_header *header)
{
    if (header->row_count > LEDGER_MAX_ROWS)
        return lh_error_new(LH_MALFORMED, "it claims %" PRIu32 " rows; the limit is %d",
                            header->row_count, LEDGER_MAX_ROWS);
    LH_TRY_ALLOC(LH_RESERVE(NULL, &scan->rows, LH_MIN(header->row_count, MOST_RESERVED_ROWS)));
    for (uint32_t extent = 0, left = header->row_count; left; extent++) {
        uint32_t count = LH_MIN(left, ledger_extent_rows(extent)), offset;
        LH_TRY(lh_read_at(scan->fd,
                          offsetof(struct ledger_header, extents) + extent * sizeof offset, &offset,
                          sizeof offset)); // anew: the header's copy may predate its count
        if (offset < LEDGER_RECORDS_OFFSET)
            return lh_error_new(LH_MALFORMED, "its rows begin inside its header");
        for (uint32_t done = 0; done < count; done += BATCH_ROWS)
            LH_TRY(scan_batch(scan, offset + (uint64_t)done * sizeof(struct ledger_row),
                              LH_MIN(count - done, BATCH_ROWS)));
        left -= count;
    }
    return NULL;
}

static int by_key(const void *first, const void *second)
{
    const struct ledger_row *a = first, *b = second;
    int order = LH_COMPARE(ledger_stack_name(a), ledger_stack_name(b));
    return order ? order : LH_COMPARE(a->kind << 8 | a->size_class, b->kind << 8 | b->size_class);
}

static uint64_t name_of(const void *row)
{
    return ledger_stack_name(row);
}

/// Leaves `sum` with no samples if none of the parts has any.
static struct lh_error *add_up(const struct ledger_row *parts, size_t part_count,
                               const struct lh_snapshot *snapshot, struct lh_arena *arena,
                               struct lh_row *sum)
{
    *sum = (struct lh_row){
        .stack = ledger_stack_name(parts), .kind = parts->kind, .size_class = parts->size_class};
    struct lh_cohort cohorts[LH_MAX_COHORTS] = {0};
    uint64_t count = 0, fractions = 0;
    for (const struct ledger_row *part = parts; part < parts + part_count; part++) {
        // One row of a key has the count, which may be seen in two as it is handed on.
        sum->freed_samples = LH_MAX(sum->freed_samples, (int64_t)part->freed_samples);
        if (!part->samples)
            continue;
        struct lh_cohort *cohort = &sum->inherited;
        if (part->born_s != LEDGER_INHERITED) {
            // A block may be born after the caller has read the clock.
            int64_t index =
                LH_MIN(part->born_s, snapshot->age_ms / 1000) / snapshot->cohort_seconds;
            cohort = &cohorts[index];
            sum->cohort_count = (uint8_t)LH_MAX(sum->cohort_count, index + 1);
        }
        cohort->bytes += (int64_t)part->bytes;
        cohort->samples += (int64_t)part->samples;
        sum->live_bytes += (int64_t)part->bytes;
        sum->samples += (int64_t)part->samples;
        count += part->count >> LEDGER_COUNT_FRACTION_BITS;
        fractions += part->count % (1 << LEDGER_COUNT_FRACTION_BITS);
    }
    sum->live_count = (int64_t)(count + whole_blocks(fractions));
    if (sum->cohort_count)
        LH_TRY_ALLOC(sum->cohorts =
                         lh_arena_copy(arena, cohorts, sum->cohort_count * sizeof *cohorts));
    return NULL;
}

struct lh_error *ledger_rows_read(int fd, const struct ledger_header *header,
                                  const struct lh_snapshot *snapshot, struct lh_arena *arena,
                                  struct lh_row **rows, size_t *row_count)
{
    LH_AUTO(scan_deinit) struct scan scan = {.fd = fd, .tries_left = TRIES_FOR_A_LEDGER};
    LH_TRY(scan_extents(&scan, header));
    const struct ledger_row *parts = scan.rows.items;
    lh_sort_by_key(scan.rows.items, scan.rows.count, sizeof *parts, name_of, by_key);

    size_t live_keys = 0;
    for (size_t i = 0, counted = 0; i < scan.rows.count; i++)
        if (parts[i].samples && (!live_keys || by_key(&parts[counted], &parts[i]))) {
            counted = i;
            live_keys++;
        }
    if (live_keys > LH_MAX_ROWS)
        return lh_error_new(LH_LIMIT, "it has %zu live rows; the limit is %d", live_keys,
                            LH_MAX_ROWS);
    LH_TRY_ALLOC(*rows = LH_NEW(arena, struct lh_row, live_keys));

    *row_count = 0;
    for (size_t first = 0, end = 0; first < scan.rows.count; first = end) {
        while (end < scan.rows.count && by_key(&parts[first], &parts[end]) == 0)
            end++;
        struct lh_row sum;
        LH_TRY(add_up(parts + first, end - first, snapshot, arena, &sum));
        if (sum.samples)
            (*rows)[(*row_count)++] = sum;
    }
    return NULL;
}
