#include "agent/probe/rows.h"

#include "agent/probe/freed_counts.h"
#include "agent/probe/mirror.h"
#include "agent/probe/stack_pool.h"
#include "agent/probe/system.h"
#include "proto/size_class.h"

enum { SLAB_ROWS = 64 };

static struct slab {
    struct slab *earlier;
    struct row rows[SLAB_ROWS];
} * newest_slab;

static struct row *spare_rows;
static uint32_t row_count;

/// The link to the open row of this class, which holds NULL if there is none.
static inline struct row **open_row_of(struct stack *stack, uint8_t size_class)
{
    struct row **link = &stack->open_rows;
    while (*link && (*link)->key.size_class != size_class)
        link = &(*link)->next;
    return link;
}

/// For a key that has had a block, and whose stack has been held since.
static inline struct row *successor_of(const struct row_key *key)
{
    struct row *open = key->stack->open_rows;
    while (open->key.size_class != key->size_class)
        open = open->next;
    return open;
}

static struct row *take_empty_row(void)
{
    struct row *row = spare_rows;
    if (row) {
        PROBE_STORE(spare_rows, row->next);
        return row;
    }
    if (row_count == LEDGER_MAX_ROWS)
        return NULL;
    uint32_t index = row_count % SLAB_ROWS;
    if (!index) {
        struct slab *slab = system_keep(sizeof *slab);
        if (!slab)
            return NULL;
        slab->earlier = newest_slab;
        PROBE_STORE(newest_slab, slab);
    }
    PROBE_STORE(row_count, row_count + 1);
    return &newest_slab->rows[index];
}

static void add_spare(struct row *row)
{
    row->next = spare_rows;
    PROBE_STORE(spare_rows, row);
}

static uint64_t freed_count_key(const struct row_key *key)
{
    return lh_hash_add(key->stack->hash, (uint64_t)key->birth.lineage << 8 | key->size_class);
}

/// An open row holds its key's count of frees, and hands that on to the next.
static PROBE_OUT_OF_LINE struct row *open_row(struct row_key key)
{
    struct row **open = open_row_of(key.stack, key.size_class), *previous = *open;
    struct row *row = previous && !previous->samples ? previous : take_empty_row();
    if (!row)
        return NULL;
    bool is_same_process = previous && previous->key.birth.lineage == key.birth.lineage;
    uint64_t freed_samples =
        is_same_process ? previous->freed_samples : freed_counts_recall(freed_count_key(&key));
    if (previous && previous != row) {
        previous->freed_samples = 0;
        mirror_write_row(previous);
    }
    row->key = key;
    row->live = (struct weight){0};
    row->freed_samples = freed_samples;
    row->next = previous ? previous->next : NULL;
    PROBE_STORE(*open, row);
    if (previous && previous != row)
        PROBE_STORE(previous->next, previous);
    mirror_write_row(row);
    return row;
}

static inline struct row *add_block(struct row *row, uint64_t block_bytes)
{
    struct weight weight = poisson_weight(block_bytes, row->key.birth.sample_bytes);
    if (!row->key.stack->is_permanent && !row->samples)
        stack_hold(row->key.stack);
    row->samples++;
    row->live.bytes += weight.bytes;
    row->live.count += weight.count;
    if (LH_LIKELY(mirror_write_totals(row)))
        return row;
    rows_subtract(row, block_bytes, false);
    return NULL;
}

/// Quicker than working out the block's class.
static inline bool is_in_class(uint64_t block_bytes, unsigned size_class)
{
    return block_bytes >= (uint64_t)lh_size_class_from_bytes(size_class) &&
           (size_class == LH_SIZE_HUGE ||
            block_bytes < (uint64_t)lh_size_class_from_bytes(size_class + 1));
}

struct row *rows_add(struct stack *stack, enum ledger_kind kind, struct birth birth,
                     uint64_t block_bytes)
{
    struct row *row = stack->open_rows;
    while (row && !is_in_class(block_bytes, row->key.size_class))
        row = row->next;
    if (LH_UNLIKELY(!row || row->key.birth.slice_s != birth.slice_s ||
                    row->key.birth.lineage != birth.lineage ||
                    row->key.birth.sample_bytes != birth.sample_bytes || row->samples > INT32_MAX))
        row =
            open_row((struct row_key){stack, birth, (uint8_t)kind, lh_size_class_of(block_bytes)});
    return row ? add_block(row, block_bytes) : NULL;
}

static inline void finish_subtracting_from_closed(struct row *row, bool was_freed)
{
    struct row *open = successor_of(&row->key);
    open->freed_samples += was_freed && open->key.birth.lineage == row->key.birth.lineage;
    mirror_write_totals(row);
    mirror_write_totals(open);
    if (!row->samples)
        add_spare(row);
}

void rows_subtract(struct row *row, uint64_t block_bytes, bool was_freed)
{
    struct weight weight = poisson_weight(block_bytes, row->key.birth.sample_bytes);
    row->live.bytes -= weight.bytes;
    row->live.count -= weight.count;
    row->samples--;
    if (LH_LIKELY(row->next != row)) {
        row->freed_samples += was_freed;
        mirror_write_totals(row);
    } else {
        finish_subtracting_from_closed(row, was_freed);
    }
    if (!row->key.stack->is_permanent && !row->samples)
        stack_release(row->key.stack);
}

void rows_cut(struct row *row, uint64_t bytes, bool makes_two_pieces)
{
    row->samples += makes_two_pieces;
    row->live.count += (uint64_t)makes_two_pieces << LEDGER_COUNT_FRACTION_BITS;
    row->live.bytes -= bytes;
    mirror_write_totals(row);
}

struct row *rows_put_back(const struct row_key *key, uint64_t block_bytes)
{
    struct row *open = successor_of(key), *row = take_empty_row();
    if (!row)
        return NULL;
    open->freed_samples -= open->freed_samples && open->key.birth.lineage == key->birth.lineage;
    mirror_write_totals(open);
    row->key = *key;
    row->next = row;
    row->live = (struct weight){0};
    mirror_write_row(row);
    return add_block(row, block_bytes);
}

void rows_evict(struct stack *stack)
{
    for (struct row *row; (row = stack->open_rows);) {
        PROBE_STORE(stack->open_rows, row->next);
        if (row->freed_samples) {
            freed_counts_remember(freed_count_key(&row->key), row->freed_samples);
            row->freed_samples = 0;
            mirror_write_totals(row);
        }
        add_spare(row);
    }
}

void rows_mirror_all(void)
{
    for (struct slab *slab = newest_slab; slab; slab = slab->earlier) {
        for (struct row *row = slab->rows; row < slab->rows + SLAB_ROWS; row++) {
            row->ledger_offset = 0;
            if (row->samples || (row->freed_samples && row->key.birth.lineage == mirror_lineage()))
                if (!mirror_write_row(row))
                    mirror_count_lost(row->samples);
        }
    }
}
