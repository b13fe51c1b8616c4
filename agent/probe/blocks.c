#include "agent/probe/blocks.h"

enum { FREED_MARK = 1 }; // in an address

struct block {
    uintptr_t address;
    struct block *next;
    struct sample sample;
};

_Static_assert(offsetof(struct block, next) == offsetof(struct tables_block, next) &&
                   offsetof(struct block, sample.row) == offsetof(struct tables_block, row) &&
                   sizeof(struct block) == sizeof(struct tables_block),
               "others read these");

struct shape {
    int bucket_shift, index_bits;
};

enum table { DENSE, SPARSE, TABLE_COUNT = TABLES_BUCKET_ARRAYS };

static const struct shape shapes[TABLE_COUNT] = {
    [DENSE] = {.bucket_shift = 6, .index_bits = 24},
    [SPARSE] = {.bucket_shift = 18, .index_bits = 18},
};

PROBE_TABLE uint8_t blocks_filter[BLOCKS_FILTER_SIZE];
static struct block **tables[TABLE_COUNT]; // each mapped at its first use
static struct block *spare_blocks;
static uint64_t removal_count;

void blocks_start(void)
{
    system_avoid_huge_pages(blocks_filter, sizeof blocks_filter);
}

static inline struct block **bucket_of(enum table table, uintptr_t address)
{
    // Each lap of the table is shifted, or blocks of one alignment would share a few buckets.
    uintptr_t unit = address >> shapes[table].bucket_shift, lap = unit >> shapes[table].index_bits;
    return &tables[table][(unit + lap * 0x9e3779) & ((1U << shapes[table].index_bits) - 1)];
}

/// Needs no lock. NULL proves nothing unless `removal_count` is still `removals` afterwards.
static inline struct block *peek_in(enum table table, uintptr_t address, uint64_t removals)
{
    if (!PROBE_LOAD(tables[table]))
        return NULL;
    struct block *block = PROBE_LOAD(*bucket_of(table, address));
    while (block && PROBE_LOAD(block->address) != address) {
        block = PROBE_LOAD(block->next);
        if (PROBE_LOAD(removal_count) != removals) // the link may then lead off the chain
            return NULL;
    }
    return block;
}

static inline struct block *peek(uintptr_t address, uint64_t removals)
{
    struct block *block = peek_in(DENSE, address, removals);
    return block ? block : peek_in(SPARSE, address, removals);
}

bool blocks_surely_lack(uintptr_t address)
{
    uint64_t removals = PROBE_LOAD(removal_count);
    return !peek(address, removals) && PROBE_LOAD(removal_count) == removals;
}

uintptr_t blocks_mark_freed(uintptr_t address)
{
    // It tries again only while the lock's holder makes progress, so it never waits for one.
    struct block *block;
    uint64_t removals;
    do {
        removals = PROBE_LOAD(removal_count);
        block = peek(address, removals);
    } while (!block && PROBE_LOAD(removal_count) != removals);
    uintptr_t marked = address | FREED_MARK;
    return block && __atomic_compare_exchange_n(&block->address, &address, marked, false,
                                                __ATOMIC_SEQ_CST, __ATOMIC_RELAXED)
               ? marked
               : 0;
}

void blocks_for_each_marked(void (*visit)(uintptr_t marked))
{
    for (enum table table = 0; table < TABLE_COUNT; table++) {
        for (size_t i = 0; tables[table] && !(i >> shapes[table].index_bits); i++) {
            for (struct block *block = tables[table][i], *next; block; block = next) {
                next = block->next;
                uintptr_t address = PROBE_LOAD(block->address);
                if (address & FREED_MARK)
                    visit(address);
            }
        }
    }
}

static PROBE_RARE bool map_table(enum table table)
{
    size_t bytes = sizeof(struct block *) << shapes[table].index_bits;
    struct block **buckets = system_map(bytes);
    if (!buckets)
        return false;
    system_avoid_huge_pages(buckets, bytes);
    probe_tables.buckets[table] = (struct tables_area){(uintptr_t)buckets, bytes};
    PROBE_STORE(tables[table], buckets);
    return true;
}

static inline bool add_to(enum table table, uintptr_t address, struct sample sample)
{
    if (!tables[table] && !map_table(table))
        return false;
    struct block *block = spare_blocks;
    if (block)
        spare_blocks = block->next;
    else if (!(block = system_keep(sizeof *block)))
        return false;
    uint8_t *count = blocks_filter_entry(address);
    PROBE_STORE(*count, *count + (*count != UINT8_MAX));
    struct block **bucket = bucket_of(table, address);
    block->sample = sample;
    PROBE_STORE(block->address, address);
    PROBE_STORE(block->next, *bucket);
    PROBE_STORE(*bucket, block);
    return true;
}

bool blocks_add(uintptr_t address, struct sample sample, uint32_t sample_bytes)
{
    return blocks_are_dense(sample_bytes) ? add_to(DENSE, address, sample)
                                          : add_to(SPARSE, address, sample);
}

static inline struct sample remove_from(enum table table, uintptr_t address)
{
    if (!tables[table])
        return (struct sample){0};
    struct block **link = bucket_of(table, address), *block;
    while ((block = *link) && block->address != address)
        link = &block->next;
    if (!block)
        return (struct sample){0};
    PROBE_STORE(*link, block->next);
    PROBE_STORE(removal_count, removal_count + 1);
    PROBE_STORE(block->next, spare_blocks);
    PROBE_STORE(spare_blocks, block);
    uint8_t *count = blocks_filter_entry(address);
    PROBE_STORE(*count, *count - (*count != UINT8_MAX));
    return block->sample;
}

struct sample blocks_remove(uintptr_t address)
{
    struct sample sample = remove_from(DENSE, address);
    return sample.row ? sample : remove_from(SPARSE, address);
}

uintptr_t blocks_find_between(uintptr_t start, uintptr_t end)
{
    for (enum table table = 0; table < TABLE_COUNT; table++) {
        int shift = shapes[table].bucket_shift;
        for (uintptr_t unit = start >> shift; tables[table] && unit << shift < end; unit++)
            for (struct block *block = *bucket_of(table, unit << shift); block; block = block->next)
                if (block->address >= start && block->address < end)
                    return block->address;
    }
    return 0;
}
