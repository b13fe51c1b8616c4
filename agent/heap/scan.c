#include "agent/heap/scan.h"

#include <stdlib.h>

#include "agent/heap/estimates.h"
#include "agent/heap/legend.h"
#include "agent/heap/threads.h"
#include "agent/heap/words.h"
#include "base/text.h"
#include "base/units.h"

enum { MOST_NAME_BYTES = 127 };

struct scanning {
    const struct core *core;
    struct lh_arena arena;
    struct core_ledger ledger;
    struct samples samples;
    struct inventory inventory;
    struct roots roots;
    struct links links;
    label_list labels;
};

static void scanning_deinit(struct scanning *scanning)
{
    links_deinit(&scanning->links);
    roots_deinit(&scanning->roots);
    inventory_deinit(&scanning->inventory);
    samples_deinit(&scanning->samples);
    core_ledger_close(&scanning->ledger);
    lh_arena_deinit(&scanning->arena);
}

/// A heap of glibc's can be scanned without its ledger, so one that is damaged only costs a note.
static struct lh_error *read_probe(struct scanning *scanning, struct scan_options options,
                                   struct lh_arena *arena, Lh__HeapScan *scan)
{
    struct core_ledger *ledger = &scanning->ledger;
    struct lh_error *err = core_ledger_open(&scanning->arena, scanning->core, legend_identify,
                                            &scanning->arena, ledger);
    if (err && err->code == LH_NO_MEMORY)
        return err;
    if (err || !ledger->reader) {
        bool is_noted = LH_PB_SAY(arena, scan, notes, "No block has a stack: %s.",
                                  err ? err->message : ledger->absence);
        scan->partial = err || ledger->has_probe;
        lh_error_free(err);
        LH_TRY_ALLOC(is_noted);
        return NULL;
    }
    if (options.perf_map)
        ledger_use_perf_map(ledger->reader, options.perf_map);
    const struct ledger_identity *identity = ledger_identity(ledger->reader);
    LH_TRY_ALLOC(scan->service = lh_arena_strdup(arena, *identity->service ? identity->service
                                                                           : identity->command));
    return samples_read(scanning->core, ledger, &scanning->samples);
}

static struct lh_error *find_links(struct scanning *scanning)
{
    const block_list *blocks = &scanning->inventory.blocks;
    LH_AUTO(block_finder_deinit) struct block_finder finder = {0};
    LH_TRY(block_finder_init(&finder, blocks));
    LH_TRY(roots_find(scanning->core, &scanning->samples, &scanning->inventory, &finder,
                      &scanning->roots));
    return links_find(scanning->core, &scanning->roots, blocks, &finder, &scanning->links);
}

/// Takes the inventory's blocks, to have their memory.
static struct lh_error *make_graph(struct scanning *scanning, struct heap_graph *heap)
{
    struct inventory *inventory = &scanning->inventory;
    const struct links *links = &scanning->links;
    uint32_t root_count = (uint32_t)links->roots.count;
    uint32_t node_count = root_count + (uint32_t)inventory->blocks.count;
    struct graph_root *roots = LH_NEW(&scanning->arena, struct graph_root, root_count);
    uint64_t *bytes = LH_NEW(&scanning->arena, uint64_t, node_count);
    uint32_t *labels = LH_NEW(&scanning->arena, uint32_t, node_count);
    LH_TRY_ALLOC(roots && bytes && labels);
    for (uint32_t i = 0; i < root_count; i++) {
        const struct root_source *source = links->roots.items[i].source;
        roots[i] = (struct graph_root){root_rank(source->kind),
                                       (uint32_t)(source - scanning->roots.sources.items)};
    }
    LH_TRY(labels_assign(&scanning->arena, scanning->core, inventory, &scanning->labels,
                         labels + root_count));
    for (size_t i = 0; i < inventory->blocks.count; i++)
        bytes[root_count + i] = inventory->blocks.items[i].bytes;
    for (size_t i = 0; i < inventory->members.count; i++)
        inventory->members.items[i].node += root_count;
    blocks_deinit(&inventory->blocks);
    *heap = (struct heap_graph){
        .graph = {node_count, root_count, links->first_edges.items, links->targets.items},
        .roots = roots,
        .bytes = bytes,
        .labels = labels,
        .label_count = (uint32_t)scanning->labels.count,
        .group_count = (uint32_t)scanning->samples.stack_ids.count,
        .members = inventory->members.items,
        .member_count = (uint32_t)inventory->members.count};
    return NULL;
}

#define SAY_IF(condition, ...)                                                                     \
    LH_TRY_ALLOC(!(condition) || LH_PB_SAY(arena, scan, notes, __VA_ARGS__))

/// Other tools' cores do not say whether such a mapping was never touched, or was withheld.
static int64_t absent_mapped_bytes(const struct scanning *scanning)
{
    const struct core *core = scanning->core;
    uint64_t bytes = 0;
    for (size_t i = 0; !core->time_unix_ms && i < scanning->samples.mappings.count; i++) {
        struct span area = scanning->samples.mappings.items[i].area;
        const struct core_region *region = core_region_at(core, area.start);
        struct word_walk walk = word_walk_of(core, area);
        if ((!region || !region->path) && !word_walk_next(&walk, &(struct words){0}))
            bytes += area.end - area.start;
    }
    return (int64_t)LH_MIN(bytes, (uint64_t)INT64_MAX);
}

static struct lh_error *explain_gaps(const struct scanning *scanning, struct lh_arena *arena,
                                     Lh__HeapScan *scan)
{
    const struct core *core = scanning->core;
    const struct inventory *inventory = &scanning->inventory;
    bool lacks_memory = core->missing_bytes || core->is_cut;
    bool is_damaged = inventory_is_damaged(inventory);
    scan->losses_unsure = lacks_memory || inventory->lacks_blocks;
    scan->partial |= scan->losses_unsure || is_damaged || scanning->samples.is_damaged;
    SAY_IF(lacks_memory, "%s of its memory %s, and may hold what seems lost.",
           lh_format_size((int64_t)LH_MIN(core->missing_bytes, (uint64_t)INT64_MAX)).text,
           core->is_cut ? "is cut off the core" : "was withheld or could not be read");
    int64_t absent_bytes = lacks_memory ? 0 : absent_mapped_bytes(scanning);
    SAY_IF(absent_bytes,
           "The core has nothing of %s that the program mapped. Unless that was never used, it may "
           "hold what seems lost; 'leakhound why --pid' reads it all.",
           lh_format_size(absent_bytes).text);
    SAY_IF(inventory->lacks_blocks,
           "The probe has missed some blocks, which may hold what seems lost.");
    SAY_IF(is_damaged && !lacks_memory,
           "%s of glibc's heap could not be walked, so what it points to counts as held. Either "
           "a thread was changing it, and another scan will do better, or it is corrupted, "
           "or the program calls sbrk itself.",
           inventory->has_unknown_heaps ? "A part"
                                        : lh_format_size((int64_t)inventory->unread_bytes).text);
    SAY_IF(inventory->unsure_bytes && !lacks_memory,
           "Up to %s of large blocks may be missing from the totals, as they differ from glibc's "
           "own count. What they point to counts as held.",
           lh_format_size((int64_t)inventory->unsure_bytes).text);
    SAY_IF(inventory->has_left_threads,
           "It was forked from a process with other threads. What only they held is lost here, "
           "but does not grow.");
    SAY_IF(scanning->samples.is_damaged && !lacks_memory,
           "The probe's tables are damaged, so some blocks lack their stacks.");
    SAY_IF(scanning->ledger.reader && scanning->ledger.header.attached,
           "Blocks from before the attach count in the totals and paths, but have no stacks.");
    return NULL;
}

static Lh__Mode mode_of(const struct scanning *scanning)
{
    uint64_t mean_bytes = scanning->ledger.reader ? scanning->ledger.header.sample_bytes : 0;
    if (scanning->inventory.has_estimates || mean_bytes > 1)
        return LH__MODE__SAMPLED;
    return mean_bytes || scanning->inventory.members.count ? LH__MODE__EXACT : LH__MODE__OFF;
}

struct lh_error *heap_scan(struct lh_arena *arena, const struct core *core,
                           struct scan_options options, Lh__HeapScan **result)
{
    Lh__HeapScan *scan = *result = lh_pb_new(arena, &lh__heap_scan__descriptor);
    LH_TRY_ALLOC(scan);
    LH_AUTO(scanning_deinit) struct scanning scanning = {.core = core};
    struct samples *samples = &scanning.samples;
    LH_TRY(threads_check_apart(core));
    LH_TRY(read_probe(&scanning, options, arena, scan));
    LH_TRY(inventory_take(core, samples, &scanning.inventory));
    if (scanning.inventory.has_estimates && !inventory_is_damaged(&scanning.inventory))
        LH_TRY(estimates_cap(&scanning.inventory));
    free(samples->blocks.items);
    memset(&samples->blocks, 0, sizeof samples->blocks);
    scan->pid = core->pid;
    scan->mode = mode_of(&scanning);
    LH_TRY_ALLOC(scan->allocator =
                     lh_text_clean_copy(arena, scanning.inventory.allocator, MOST_NAME_BYTES));
    LH_TRY(explain_gaps(&scanning, arena, scan));
    LH_TRY(find_links(&scanning));
    struct heap_graph heap;
    LH_TRY(make_graph(&scanning, &heap));
    LH_TRY(holdings_compute(arena, &heap, options.most_stacks, &scan->holdings));
    struct legend_sources sources = {core, samples, scanning.labels.items,
                                     scanning.links.roots.items};
    return legend_add(arena, sources, scan);
}
