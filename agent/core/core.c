#include "agent/core/core.h"

#include "agent/core/modules.h"
#include "agent/core/regions.h"
#include "proto/snapshot.h"

/// The first of the items that ends above the address, or their end. Addresses come in no order,
/// so it halves the range without a branch to mispredict.
#define FIRST_ENDING_ABOVE(items, count, address)                                                  \
    ({                                                                                             \
        __auto_type first_ = (items);                                                              \
        size_t left_ = (count);                                                                    \
        for (; left_ > 1; left_ -= left_ / 2)                                                      \
            first_ += left_ / 2 & -(size_t)(first_[left_ / 2 - 1].end <= (address));               \
        first_ + (left_ && first_->end <= (address));                                              \
    })

static struct lh_error *take_pieces(struct lh_arena *arena, const struct core_segments *segments,
                                    struct core *core)
{
    struct core_piece *pieces = LH_NEW(arena, struct core_piece, segments->loads.count);
    LH_TRY_ALLOC(core->pieces = pieces);
    for (size_t i = 0; i < segments->loads.count; i++) {
        const struct core_load *load = &segments->loads.items[i];
        if (load->contents.len)
            pieces[core->piece_count++] = (struct core_piece){
                load->start, load->start + load->contents.len, load->contents.data};
    }
    return NULL;
}

static bool has_contents(const struct core *core, const struct core_region *region)
{
    const struct core_piece *piece = core_piece_from(core, region->start);
    return piece < core->pieces + core->piece_count && piece->start < region->end;
}

/// The kernel writes nothing of memory that was never touched, and so a filter that withholds
/// anonymous memory shows only in that there is none at all.
static uint64_t filtered_bytes(const struct core *core)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < core->region_count; i++) {
        const struct core_region *region = &core->regions[i];
        if (region->path || !region->is_writable)
            continue;
        if (region->is_cut || has_contents(core, region))
            return 0;
        bytes += region->end - region->start;
    }
    return bytes;
}

static void add_missing(struct core *core, uint64_t bytes)
{
    core->missing_bytes += LH_MIN(bytes, LH_MAX_QUANTITY - core->missing_bytes);
}

struct lh_error *core_read(struct lh_arena *arena, struct lh_bytes file, struct core *core)
{
    *core = (struct core){0};
    struct core_segments segments;
    struct core_notes notes;
    core_regions regions = {0};
    LH_TRY(core_segments_read(arena, file, &segments));
    LH_TRY(core_notes_read(arena, segments.notes.items, segments.notes.count, &notes, core));
    LH_TRY(core_regions_build(arena, &segments, &notes, &regions));
    core->regions = regions.items;
    core->region_count = regions.count;
    LH_TRY(take_pieces(arena, &segments, core));
    core->is_cut = segments.is_cut;
    for (size_t i = 0; i < segments.loads.count; i++)
        add_missing(core, segments.loads.items[i].cut_bytes);
    if (!core->time_unix_ms) // leakhound's own note has counted them
        add_missing(core, filtered_bytes(core));
    return core_modules_find(arena, notes.program_headers_address, regions.items, core);
}

const struct core_region *core_region_at(const struct core *core, uint64_t address)
{
    const struct core_region *region =
        FIRST_ENDING_ABOVE(core->regions, core->region_count, address);
    return region < core->regions + core->region_count && region->start <= address ? region : NULL;
}

const struct core_module *core_module_at(const struct core *core, uint64_t address)
{
    const struct core_module *module =
        FIRST_ENDING_ABOVE(core->modules, core->module_count, address);
    return module < core->modules + core->module_count && module->start <= address ? module : NULL;
}

static inline const struct core_piece *piece_from(const struct core *core, uint64_t address)
{
    return FIRST_ENDING_ABOVE(core->pieces, core->piece_count, address);
}

const struct core_piece *core_piece_from(const struct core *core, uint64_t address)
{
    return piece_from(core, address);
}

/// `piece` is from piece_from.
static inline bool has_all(const struct core *core, const struct core_piece *piece,
                           uint64_t address, size_t len)
{
    return piece < core->pieces + core->piece_count && piece->start <= address &&
           len <= piece->end - address;
}

static bool copy_parts(const struct core *core, const struct core_piece *piece, uint64_t address,
                       uint8_t *data, size_t len)
{
    memset(data, 0, len);
    uint64_t end = address + LH_MIN(len, UINT64_MAX - address), copied = 0;
    for (; piece < core->pieces + core->piece_count && piece->start < end; piece++) {
        uint64_t from = LH_MAX(address, piece->start), to = LH_MIN(end, piece->end);
        memcpy(data + (from - address), piece->data + (from - piece->start), to - from);
        copied += to - from;
    }
    return copied == len;
}

bool core_copy(const struct core *core, uint64_t address, void *data, size_t len)
{
    const struct core_piece *piece = piece_from(core, address);
    if (LH_UNLIKELY(!has_all(core, piece, address, len)))
        return copy_parts(core, piece, address, data, len);
    memcpy(data, piece->data + (address - piece->start), len);
    return true;
}

uint64_t core_word(const struct core *core, uint64_t address)
{
    uint64_t word = 0;
    const struct core_piece *piece = piece_from(core, address);
    if (LH_LIKELY(has_all(core, piece, address, sizeof word)))
        memcpy(&word, piece->data + (address - piece->start), sizeof word);
    else if (address % sizeof word &&
             !copy_parts(core, piece, address, (uint8_t *)&word, sizeof word))
        word = 0;
    return word;
}
