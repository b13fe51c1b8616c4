#include "agent/collect/ledger_rows.h"

#include <inttypes.h>
#include <stdlib.h>

#include "agent/collect/ledger_copy.h"
#include "agent/collect/ledger_list.h"
#include "agent/probe/ledger.h"
#include "base/vector.h"
#include "proto/size_class.h"

enum { BATCH_ROWS = 256, TRIES_FOR_A_ROW = 16, TRIES_FOR_A_LEDGER = 16384 };
enum { MOST_RESERVED_ROWS = 16384 }; // on the word of the header alone
enum { CLASSES_A_KIND = 8 };

_Static_assert((int)LEDGER_MAX_COHORTS == LH_MAX_COHORTS, "the probe's slices must fit cohorts");
_Static_assert((int)LEDGER_HEAP == LH__KIND__HEAP && (int)LEDGER_MMAP == LH__KIND__MMAP &&
                   (int)LEDGER_THREAD == LH__KIND__THREAD,
               "kinds are passed on as they are");
_Static_assert((int)LH_SIZE_CLASS_COUNT <= CLASSES_A_KIND &&
                   LEDGER_KIND_COUNT * CLASSES_A_KIND <= 32,
               "each kind and size class needs a bit");

/// The rows that name one stack's record.
struct chain {
    uint32_t first;   // 1 + its index, or 0
    uint32_t classes; // a bit for the class_of each that has samples
};

struct scan {
    int fd;
    unsigned tries_left;
    uint64_t total_bytes, total_count, total_samples, total_freed;
    LH_VECTOR(struct ledger_row) rows;
    struct lh_arena arena; // of the next two
    uint32_t *links;       // for each row, the next of its chain, numbered as the first is
    struct chain *chains;  // for each known stack
};

static void scan_deinit(struct scan *scan)
{
    free(scan->rows.items);
    lh_arena_deinit(&scan->arena);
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
        LH_TRY(ledger_copy(scan->fd, offset, row, sizeof *row));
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

/// There must be room for it.
static struct lh_error *keep(struct scan *scan, const struct ledger_row *row)
{
    if (!row->stack || (!row->samples && !row->freed_samples))
        return NULL;
    if (row->kind >= LEDGER_KIND_COUNT || row->size_class >= LH_SIZE_CLASS_COUNT)
        return lh_error_new(LH_MALFORMED, "a row has kind %u and size class %u", row->kind,
                            row->size_class);
    if (!add_quantity(&scan->total_bytes, row->bytes) ||
        !add_quantity(&scan->total_count, whole_blocks(row->count) + 1) ||
        !add_quantity(&scan->total_samples, row->samples) ||
        !add_quantity(&scan->total_freed, row->freed_samples))
        return lh_error_new(LH_MALFORMED, "the rows hold more than 1 PiB");
    scan->rows.items[scan->rows.count++] = *row;
    return NULL;
}

static struct lh_error *scan_batch(struct scan *scan, uint64_t offset, size_t count)
{
    LH_TRY_ALLOC(LH_RESERVE(NULL, &scan->rows, count));
    struct ledger_row *earlier = scan->rows.items + scan->rows.count, later[BATCH_ROWS];
    LH_TRY(ledger_copy(scan->fd, offset, earlier, count * sizeof *earlier));
    LH_TRY(ledger_copy(scan->fd, offset, later, count * sizeof *later));
    bool are_equal = memcmp(earlier, later, count * sizeof *later) == 0;
    for (size_t i = 0; i < count; i++) {
        if (are_equal ? later[i].sequence % 2 : !is_whole(&earlier[i], &later[i]))
            LH_TRY(settle(scan, offset + i * sizeof *later, &later[i]));
        LH_TRY(keep(scan, &later[i]));
    }
    return NULL;
}

static struct lh_error *scan_extent(void *scan, uint64_t offset, size_t count)
{
    for (size_t done = 0; done < count; done += BATCH_ROWS)
        LH_TRY(scan_batch(scan, offset + done * sizeof(struct ledger_row),
                          LH_MIN(count - done, BATCH_ROWS)));
    return NULL;
}

static struct lh_error *scan_extents(struct scan *scan, const struct ledger_header *header)
{
    if (header->rows.count > LEDGER_MAX_ROWS)
        return lh_error_new(LH_MALFORMED, "it claims %" PRIu32 " rows; the limit is %d",
                            header->rows.count, LEDGER_MAX_ROWS);
    LH_TRY_ALLOC(LH_RESERVE(NULL, &scan->rows, LH_MIN(header->rows.count, MOST_RESERVED_ROWS)));
    return ledger_list_visit(scan->fd, offsetof(struct ledger_header, rows), header->rows.count,
                             scan_extent, scan);
}

static unsigned class_of(const struct ledger_row *row)
{
    return row->kind * CLASSES_A_KIND + row->size_class;
}

/// The known stacks are in the order of a snapshot, so chains spare the rows any sorting.
static struct lh_error *chain_rows(struct scan *scan, struct ledger_stacks *stacks)
{
    const struct ledger_row *rows = scan->rows.items;
    LH_TRY_ALLOC(scan->links = LH_NEW(&scan->arena, uint32_t, scan->rows.count));
    LH_TRY(ledger_stacks_identify(stacks, rows, scan->rows.count, scan->links));
    LH_TRY_ALLOC(scan->chains = LH_NEW(&scan->arena, struct chain, stacks->known.count));
    for (uint32_t i = 0; i < scan->rows.count; i++) {
        if (!scan->links[i])
            continue;
        struct chain *chain = &scan->chains[scan->links[i] - 1];
        scan->links[i] = chain->first;
        chain->first = i + 1;
        chain->classes |= (uint32_t)(rows[i].samples != 0) << class_of(&rows[i]);
    }
    return NULL;
}

static unsigned cell_of(const struct ledger_row *row, const struct lh_snapshot *heading)
{
    if (row->born_s == LEDGER_INHERITED)
        return COMPACT_INHERITED;
    // A block may be born after the caller has read the clock.
    int64_t born_s = LH_MIN(row->born_s, heading->age_ms / 1000);
    return COMPACT_FIRST_COHORT +
           (unsigned)(born_s >> __builtin_ctzll((uint64_t)heading->cohort_seconds));
}

static void add_chain(const struct scan *scan, struct chain chain, unsigned class,
                      const struct lh_snapshot *heading, struct compact_row *sum)
{
    uint64_t count = 0, fractions = 0, freed_samples = 0;
    for (uint32_t link = chain.first; link; link = scan->links[link - 1]) {
        const struct ledger_row *part = &scan->rows.items[link - 1];
        if (class_of(part) != class)
            continue;
        // One row of a key has the count, which may be seen in two as it is handed on.
        freed_samples = LH_MAX(freed_samples, part->freed_samples);
        if (!part->samples)
            continue;
        compact_row_add(sum, cell_of(part, heading),
                        (struct lh_cohort){(int64_t)part->bytes, (int64_t)part->samples});
        count += part->count >> LEDGER_COUNT_FRACTION_BITS;
        fractions += part->count % (1 << LEDGER_COUNT_FRACTION_BITS);
    }
    sum->live_count += (int64_t)(count + whole_blocks(fractions));
    sum->freed_samples += (int64_t)freed_samples;
}

/// Several records may have one id, as do stacks that differ only in code outside any file.
static struct lh_error *append_stack(const struct scan *scan, uint64_t id,
                                     const struct chain *chains, size_t chain_count,
                                     struct compact_snapshot *snapshot)
{
    uint32_t classes = 0;
    for (size_t i = 0; i < chain_count; i++)
        classes |= chains[i].classes;
    for (; classes; classes &= classes - 1) {
        unsigned class = (unsigned)__builtin_ctz(classes);
        struct compact_row sum; // its cells are left undefined, as most stay empty
        sum.stack = id;
        sum.kind = (uint8_t)(class / CLASSES_A_KIND);
        sum.size_class = class % CLASSES_A_KIND;
        sum.live_count = sum.freed_samples = 0;
        sum.filled = 0;
        for (size_t i = 0; i < chain_count; i++)
            if (chains[i].classes >> class & 1)
                add_chain(scan, chains[i], class, &snapshot->heading, &sum);
        LH_TRY_ALLOC(compact_snapshot_append(snapshot, &sum));
    }
    return NULL;
}

struct lh_error *ledger_rows_read(const struct ledger_header *header, struct ledger_stacks *stacks,
                                  struct compact_snapshot *snapshot)
{
    LH_AUTO(scan_deinit)
    struct scan scan = {.fd = stacks->frames.fd, .tries_left = TRIES_FOR_A_LEDGER};
    LH_TRY(scan_extents(&scan, header));
    LH_TRY(chain_rows(&scan, stacks));
    const struct known_stack *known = stacks->known.items;
    for (size_t first = 0, end = 0; first < stacks->known.count; first = end) {
        while (end < stacks->known.count && known[end].id == known[first].id)
            end++;
        LH_TRY(append_stack(&scan, known[first].id, scan.chains + first, end - first, snapshot));
    }
    if (snapshot->heading.row_count > LH_MAX_ROWS)
        return lh_error_new(LH_LIMIT, "it has %zu live rows; the limit is %d",
                            snapshot->heading.row_count, LH_MAX_ROWS);
    return NULL;
}
