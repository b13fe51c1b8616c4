#include "tests/agent/heap/model_heap.h"

#include "agent/probe/ledger.h"
#include "agent/probe/rendezvous.h"
#include "agent/probe/tables.h"

enum { IS_USED = 1, BINS = 127, CHUNK_BYTES = 48 };

static const struct version {
    uint64_t bins_at, heap_head_bytes, cache_bytes, lists_at;
    uint64_t counts; // the first word of a cache with two chunks in its second bin
    bool mixes_links;
} versions[MODEL_GLIBCS] = {
    [MODEL_GLIBC_2_28] = {112, 32, 0x250, 64, 2 << 8, false},
    [MODEL_GLIBC_2_36] = {112, 48, 0x290, 128, 2 << 16, true},
    [MODEL_GLIBC_2_43] = {24, 48, 0x300, 152, 0x00100010000e0010, true},
};

uint64_t model_address(enum model_part part)
{
    return UINT64_C(0x7f0000000000) + (uint64_t)part * 64 * LH_MIB;
}

uint64_t *model_word(struct model_heap *model, uint64_t address)
{
    uint64_t offset = address - model_address(0);
    return &model->words[offset / (64 * LH_MIB)][offset % (64 * LH_MIB) / sizeof offset];
}

#define AT(address) (*model_word(model, address))

/// Gives its block, and moves `*chunk` on.
static uint64_t add_chunk(struct model_heap *model, uint64_t *chunk, uint64_t bytes)
{
    AT(*chunk + 8) = bytes | IS_USED;
    *chunk += bytes;
    return *chunk - bytes + 16;
}

static void add_arena(struct model_heap *model, uint64_t bins, uint64_t top, uint64_t next)
{
    for (uint64_t bin = bins; bin < bins + (uint64_t)16 * BINS; bin += 16)
        AT(bin) = AT(bin + 8) = bin - 16;
    AT(bins - 16) = top;
    AT(top + 8) = (MODEL_PART_BYTES - top % MODEL_PART_BYTES) | IS_USED;
    AT(bins + 2048) = next;
    AT(bins + 2072) = MODEL_PART_BYTES;
}

static void link_free(struct model_heap *model, const struct version *version, uint64_t block,
                      uint64_t next)
{
    AT(block) = version->mixes_links ? next ^ block >> 12 : next;
}

/// Gives the block that is lost.
static uint64_t add_heaps(struct model_heap *model, const struct version *version)
{
    uint64_t libc = model_address(MODEL_LIBC), other = model_address(MODEL_OTHER_HEAP);
    uint64_t main_arena = libc + 1024, other_arena = other + version->heap_head_bytes;
    uint64_t chunk = model_address(MODEL_BREAK);
    uint64_t cache = add_chunk(model, &chunk, version->cache_bytes);
    model->second_chunk = chunk;
    uint64_t held = add_chunk(model, &chunk, CHUNK_BYTES), lost = add_chunk(model, &chunk, 64);
    uint64_t cached[2] = {add_chunk(model, &chunk, CHUNK_BYTES), 0};
    cached[1] = model->cached_block = add_chunk(model, &chunk, CHUNK_BYTES);
    AT(cache) = version->counts;
    AT(cache + version->lists_at + 8) = cached[0];
    link_free(model, version, cached[0], cached[1]);
    link_free(model, version, cached[1], 0);
    AT(cached[0] + 16) = lost;
    AT(model->thread.thread_pointer - 64) = cache;
    if (version->bins_at == 112) {
        uint64_t fast = add_chunk(model, &chunk, CHUNK_BYTES);
        AT(main_arena + 24) = fast - 16;
        link_free(model, version, fast, 0);
    }
    add_chunk(model, &chunk, 512);
    AT(held) = add_chunk(model, &chunk, CHUNK_BYTES);
    AT(AT(held) - 8) &= ~(uint64_t)IS_USED; // so the one before it is free
    AT(libc) = held;
    add_arena(model, main_arena + version->bins_at, chunk, other_arena);

    chunk = (other_arena + version->bins_at + 2088 + 15) / 16 * 16;
    add_chunk(model, &chunk, CHUNK_BYTES);
    add_arena(model, other_arena + version->bins_at, chunk, main_arena);
    AT(other) = other_arena;
    AT(other + 16) = MODEL_PART_BYTES;

    AT(model_address(MODEL_MAPPED) + 8) = MODEL_PART_BYTES | 2;
    AT(model->mapped_bytes_at = libc + 512) = MODEL_PART_BYTES;
    AT(libc + 528) = model_address(MODEL_BREAK);
    return lost;
}

static void add_probe(struct model_heap *model, uint64_t sampled)
{
    enum { STACK_AT = LEDGER_RECORDS_OFFSET, ROW_AT = STACK_AT + 64 };
    uint64_t probe = model_address(MODEL_PROBE), ledger = model_address(MODEL_LEDGER);
    uint64_t bucket = probe + 1024, block = probe + 2048, row = probe + 2112,
             claimed = probe + 2176;
    struct probe_tables tables = {.buckets = {{bucket, 64}},
                                  .first_range_at = probe + 1000,
                                  .row_mean_offset = 4,
                                  .malloc_address = model_address(MODEL_LIBC),
                                  .has_skipped = true};
    memcpy(&AT(probe), &tables, sizeof tables);
    AT(bucket) = block;
    memcpy(&AT(block), &(struct tables_block){sampled, 0, row, 50}, sizeof(struct tables_block));
    AT(row) = UINT64_C(4096) << 32 | ROW_AT;
    AT(claimed) = 1;
    struct ledger_header header = {.magic = LEDGER_MAGIC,
                                   .layout_version = LEDGER_VERSION,
                                   .generation = 1,
                                   .pid = 7,
                                   .sample_bytes = 4096,
                                   .tables_address = probe,
                                   .claimed_address = claimed};
    memcpy(&AT(ledger), &header, sizeof header);
    memcpy(&AT(ledger + ROW_AT), &(struct ledger_row){.stack = STACK_AT, .samples = 1},
           sizeof(struct ledger_row));
}

static struct core_module module_of(enum model_part part, const char *path)
{
    uint64_t start = model_address(part), end = start + MODEL_PART_BYTES;
    return (struct core_module){
        path, {0}, start, start, end, start, end, .tls_bytes = 128, .is_relocatable = true};
}

void model_heap_init(struct model_heap *model, enum model_glibc glibc)
{
    static const char *const paths[MODEL_PARTS] = {[MODEL_LIBC] = "/lib/libc.so.6",
                                                   [MODEL_PROBE] = "/lib/" RENDEZVOUS_PROBE_NAME,
                                                   [MODEL_LEDGER] =
                                                       "/memfd:" RENDEZVOUS_LEDGER_NAME};
    memset(model, 0, sizeof *model);
    for (enum model_part part = 0; part < MODEL_PARTS; part++) {
        uint64_t start = model_address(part), end = start + MODEL_PART_BYTES;
        model->regions[part] = (struct core_region){.start = start,
                                                    .end = end,
                                                    .is_readable = true,
                                                    .is_writable = true,
                                                    .path = paths[part]};
        model->pieces[part] = (struct core_piece){start, end, (uint8_t *)model->words[part]};
    }
    model->modules[0] = module_of(MODEL_LIBC, paths[MODEL_LIBC]);
    model->modules[1] = module_of(MODEL_PROBE, paths[MODEL_PROBE]);
    model->thread = (struct core_thread){.id = 7,
                                         .stack_pointer = model_address(MODEL_STACK) + 8192,
                                         .thread_pointer = model_address(MODEL_THREAD) + 4096};
    model->core = (struct core){.regions = model->regions,
                                .pieces = model->pieces,
                                .modules = model->modules,
                                .threads = &model->thread,
                                .region_count = MODEL_PARTS,
                                .piece_count = MODEL_PARTS,
                                .module_count = LH_COUNT(model->modules),
                                .thread_count = 1,
                                .pid = 7,
                                .command = "model"};
    add_probe(model, add_heaps(model, &versions[glibc]));
}
