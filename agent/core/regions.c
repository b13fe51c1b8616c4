#include "agent/core/regions.h"

#include <elf.h>

#include "base/text.h"

static bool continues(const struct core_region *last, const struct core_region *next)
{
    return last->end == next->start && !last->is_only_listed && !next->is_only_listed &&
           last->is_readable == next->is_readable && last->is_writable == next->is_writable &&
           last->is_code == next->is_code &&
           (last->path == next->path || lh_text_equal(last->path, next->path)) &&
           (!last->path || last->file_offset + (last->end - last->start) == next->file_offset);
}

static bool append(struct lh_arena *arena, core_regions *regions, struct core_region next)
{
    struct core_region *last = regions->count ? &regions->items[regions->count - 1] : NULL;
    if (!last || !continues(last, &next))
        return LH_PUSH(arena, regions, next);
    last->end = next.end;
    last->is_cut |= next.is_cut;
    return true;
}

/// From `start` until either of them begins or ends. One of them holds `start`.
static struct core_region stretch_from(uint64_t start, const struct core_load *load,
                                       const struct core_region *file)
{
    bool in_load = load->start <= start, in_file = file->start <= start;
    struct core_region region = {
        .start = start,
        .end = LH_MIN(in_load ? load->end : load->start, in_file ? file->end : file->start),
        .is_readable = !in_load || load->flags & PF_R,
        .is_writable = in_load && load->flags & PF_W,
        .is_code = in_load && load->flags & PF_X,
        .is_only_listed = !in_load,
        .is_cut = in_load && load->cut_bytes};
    if (in_file) {
        region.path = file->path;
        region.file_offset = file->file_offset + (start - file->start);
    }
    return region;
}

struct lh_error *core_regions_build(struct lh_arena *arena, const struct core_segments *segments,
                                    const struct core_notes *notes, core_regions *regions)
{
    static const struct core_load no_load = {.start = UINT64_MAX, .end = UINT64_MAX};
    static const struct core_region no_file = {.start = UINT64_MAX, .end = UINT64_MAX};
    LH_TRY_ALLOC(LH_RESERVE(arena, regions, 1));
    size_t loads_done = 0, files_done = 0;
    for (uint64_t at = 0; loads_done < segments->loads.count || files_done < notes->files.count;) {
        const struct core_load *load =
            loads_done < segments->loads.count ? &segments->loads.items[loads_done] : &no_load;
        const struct core_region *file =
            files_done < notes->files.count ? &notes->files.items[files_done] : &no_file;
        uint64_t first = LH_MIN(load->start, file->start);
        struct core_region region = stretch_from(LH_MAX(at, first), load, file);
        LH_TRY_ALLOC(append(arena, regions, region));
        at = region.end;
        loads_done += at == load->end;
        files_done += at == file->end;
    }
    return NULL;
}
