// A row is its stack, a byte of kind and size class, and then varints: its blocks, its freed
// samples, a bit for each cell that holds something, and the bytes and samples of those cells.
#include "agent/kept_snapshot.h"

#include <stdlib.h>

#include "base/vector.h"

enum { REST, INHERITED, FIRST_COHORT, CELL_COUNT = FIRST_COHORT + LH_MAX_COHORTS };
enum { CLASS_BITS = 4, MORE = 0x80, MOST_VARINT_BYTES = 10 };
enum { MOST_ROW_BYTES = sizeof(uint64_t) + 1 + (3 + 2 * CELL_COUNT) * MOST_VARINT_BYTES };

void kept_snapshot_deinit(struct kept_snapshot *kept)
{
    free(kept->rows);
    *kept = (struct kept_snapshot){0};
}

static inline uint8_t *put(uint8_t *at, int64_t number)
{
    uint64_t left = (uint64_t)number;
    for (; left >= MORE; left >>= 7)
        *at++ = (uint8_t)(left | MORE);
    *at = (uint8_t)left;
    return at + 1;
}

static inline int64_t take(const uint8_t **at)
{
    uint64_t number = 0;
    for (int shift = 0;; shift += 7) {
        uint8_t byte = *(*at)++;
        number |= (uint64_t)(byte % MORE) << shift;
        if (byte < MORE)
            return (int64_t)number;
    }
}

static int64_t bit_for(struct lh_cohort cell, size_t number)
{
    return (int64_t)((cell.bytes | cell.samples) != 0) << number;
}

static uint8_t *put_row(uint8_t *at, const struct lh_row *row)
{
    struct lh_cohort others[FIRST_COHORT] = {
        [REST] = {row->live_bytes - row->inherited.bytes, row->samples - row->inherited.samples},
        [INHERITED] = row->inherited};
    int64_t set = bit_for(row->inherited, INHERITED);
    for (size_t i = 0; i < row->cohort_count; i++) {
        others[REST].bytes -= row->cohorts[i].bytes;
        others[REST].samples -= row->cohorts[i].samples;
        set |= bit_for(row->cohorts[i], FIRST_COHORT + i);
    }
    set |= bit_for(others[REST], REST);
    at = mempcpy(at, &row->stack, sizeof row->stack);
    *at++ = (uint8_t)(row->kind << CLASS_BITS | row->size_class);
    at = put(put(put(at, row->live_count), row->freed_samples), set);
    for (; set; set &= set - 1) {
        int number = __builtin_ctzll((uint64_t)set);
        struct lh_cohort cell =
            number < FIRST_COHORT ? others[number] : row->cohorts[number - FIRST_COHORT];
        at = put(put(at, cell.bytes), cell.samples);
    }
    return at;
}

/// `cohorts` are zeroed.
static void take_row(const uint8_t **at, struct lh_cohort *cohorts, struct lh_row *row)
{
    memcpy(&row->stack, *at, sizeof row->stack);
    *at += sizeof row->stack;
    row->kind = **at >> CLASS_BITS;
    row->size_class = *(*at)++ % (1 << CLASS_BITS);
    row->live_count = take(at);
    row->freed_samples = take(at);
    row->cohorts = cohorts;
    for (int64_t set = take(at); set; set &= set - 1) {
        int number = __builtin_ctzll((uint64_t)set);
        struct lh_cohort cell = {.bytes = take(at)};
        cell.samples = take(at);
        row->live_bytes += cell.bytes;
        row->samples += cell.samples;
        if (number == INHERITED)
            row->inherited = cell;
        if (number >= FIRST_COHORT) {
            cohorts[number - FIRST_COHORT] = cell;
            row->cohort_count = (uint8_t)(number - FIRST_COHORT + 1);
        }
    }
}

struct lh_error *kept_snapshot_set(struct kept_snapshot *kept, const struct lh_snapshot *snapshot)
{
    LH_VECTOR(uint8_t) packed = {0};
    size_t cohort_count = 0;
    bool has_memory = LH_RESERVE(NULL, &packed, 1);
    for (size_t i = 0; has_memory && i < snapshot->row_count; i++) {
        if ((has_memory = LH_RESERVE(NULL, &packed, MOST_ROW_BYTES)))
            packed.count =
                (size_t)(put_row(packed.items + packed.count, &snapshot->rows[i]) - packed.items);
        cohort_count += snapshot->rows[i].cohort_count;
    }
    // In the place of the last, so that what lasts does not wander through the heap.
    uint8_t *rows = has_memory ? realloc(kept->rows, packed.count + 1) : NULL;
    if (rows) {
        *kept = (struct kept_snapshot){*snapshot, cohort_count,
                                       memcpy(rows, packed.items, packed.count)};
        kept->heading.rows = NULL;
    }
    free(packed.items);
    return rows ? NULL : lh_error_no_memory();
}

struct lh_error *kept_snapshot_get(const struct kept_snapshot *kept, struct lh_arena *arena,
                                   struct lh_snapshot *snapshot)
{
    struct lh_row *rows = LH_NEW(arena, struct lh_row, kept->heading.row_count);
    struct lh_cohort *cohorts = LH_NEW(arena, struct lh_cohort, kept->cohort_count);
    LH_TRY_ALLOC(rows && cohorts);
    const uint8_t *at = kept->rows;
    for (size_t i = 0; i < kept->heading.row_count; i++) {
        take_row(&at, cohorts, &rows[i]);
        cohorts += rows[i].cohort_count;
    }
    *snapshot = kept->heading;
    snapshot->rows = rows;
    return NULL;
}
