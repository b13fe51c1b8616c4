#include "agent/control/inspect/layout.h"

#include "agent/collect/proc/procfs.h"
#include "agent/control/inject/arch.h"
#include "agent/control/inspect/pages.h"
#include "agent/probe/rendezvous.h"
#include "base/text.h"

enum {
    LARGEST_FILLED_HOLE_BYTES = 16 * LH_KIB, // debuggers are slow with very many segments
    MOST_MAPPINGS_OF_A_MODULE = 8,
};

struct survey {
    struct lh_arena *arena;
    struct layout *layout;
    struct pages pages;
    span_list chosen; // of the current region
};

/// Told by its mappings, since a look at the first bytes of any file might have to wait for a disk.
static bool begins_module(const region_list *regions, const struct region *region)
{
    if (!region->path || region->file_offset || region->is_shared || !region->is_readable)
        return false;
    size_t left = (size_t)(regions->items + regions->count - region);
    for (size_t i = 1; i < LH_MIN(left, (size_t)MOST_MAPPINGS_OF_A_MODULE); i++)
        if (region[i].inode == region->inode && region[i].file_offset)
            return true;
    return region->is_code;
}

static bool is_ledger(const struct region *region)
{
    return region->is_shared && lh_text_equal(region->path, RENDEZVOUS_LEDGER_PATH PROC_DELETED);
}

/// At least.
static uint64_t used_bytes(const struct region *region)
{
    if (!region->is_measured)
        return 0;
    if (region->is_shared)
        return region->is_writable ? region->resident_bytes : 0;
    return region->modified_bytes + region->swapped_bytes;
}

static struct lh_error *choose(struct survey *survey, const struct region *region, bool withholds)
{
    struct span rest = region->span;
    uint64_t used = used_bytes(region);
    if (region->is_foreign)
        return NULL;
    if (region->is_vdso || is_ledger(region))
        used = rest.end - rest.start;
    else if (region->is_shared && region->is_writable) // no page table says which pages those are
        survey->layout->missing_bytes += region->swapped_bytes;
    if (withholds && region->is_withheld) {
        survey->layout->missing_bytes += used;
        return NULL;
    }
    if (used >= rest.end - rest.start) {
        LH_TRY_ALLOC(LH_PUSH(survey->arena, &survey->chosen, rest));
        return NULL;
    }
    if (begins_module(&survey->layout->regions, region)) {
        rest.start += ARCH_PAGE_BYTES;
        LH_TRY_ALLOC(
            LH_PUSH(survey->arena, &survey->chosen, (struct span){region->span.start, rest.start}));
    }
    bool may_be_used =
        used || (!region->is_measured && (!region->is_shared || region->is_writable));
    return may_be_used ? pages_find(&survey->pages, rest, region->path && !region->is_shared,
                                    survey->arena, &survey->chosen)
                       : NULL;
}

/// A segment is some data and the hole that follows it.
static struct lh_error *place(struct survey *survey, const struct region *region)
{
    struct layout *layout = survey->layout;
    Elf64_Phdr segment = {.p_type = PT_LOAD,
                          .p_flags = (region->is_readable ? PF_R : 0) |
                                     (region->is_writable ? PF_W : 0) |
                                     (region->is_code ? PF_X : 0),
                          .p_offset = layout->data_bytes,
                          .p_vaddr = region->span.start,
                          .p_align = ARCH_PAGE_BYTES};
    uint64_t fillable_bytes = region->path ? 0 : LARGEST_FILLED_HOLE_BYTES; // a file's are not zero
    for (size_t i = 0; i < survey->chosen.count; i++) {
        struct span span = survey->chosen.items[i];
        if (span.start - segment.p_vaddr - segment.p_filesz > fillable_bytes) {
            segment.p_memsz = span.start - segment.p_vaddr;
            LH_TRY_ALLOC(LH_PUSH(survey->arena, &layout->segments, segment));
            segment.p_offset = layout->data_bytes;
            segment.p_vaddr = span.start;
        }
        struct run run = {span.start, span.end - span.start,
                          segment.p_offset + span.start - segment.p_vaddr};
        LH_TRY_ALLOC(LH_PUSH(survey->arena, &layout->runs, run));
        segment.p_filesz = span.end - segment.p_vaddr;
        layout->data_bytes = segment.p_offset + segment.p_filesz;
    }
    segment.p_memsz = region->span.end - segment.p_vaddr;
    LH_TRY_ALLOC(LH_PUSH(survey->arena, &layout->segments, segment));
    return NULL;
}

struct lh_error *layout_make(struct lh_arena *arena, pid_t tid, bool withholds,
                             const region_list *earlier, struct layout *layout)
{
    *layout = (struct layout){0};
    struct survey survey = {.arena = arena, .layout = layout};
    LH_TRY(pages_open(tid, &survey.pages));
    // smaps takes a fifth as long as the copy. It is needed for its flags, or to skip empty space.
    struct lh_error *error = withholds || survey.pages.method == PAGES_ONE_BY_ONE
                                 ? regions_read(arena, tid, &layout->regions)
                                 : regions_refresh(arena, tid, earlier, &layout->regions);
    for (size_t i = 0; !error && i < layout->regions.count; i++) {
        survey.chosen.count = 0;
        error = choose(&survey, &layout->regions.items[i], withholds);
        if (!error)
            error = place(&survey, &layout->regions.items[i]);
    }
    pages_close(&survey.pages);
    return error;
}
