#include "agent/core/segments.h"

#include <inttypes.h>

#include "agent/core/core.h"
#include "agent/core/header.h"
#include "agent/core/ranges.h"

/// As much of the range as the file has.
static struct lh_bytes part_of(struct lh_bytes file, uint64_t offset, uint64_t len)
{
    offset = LH_MIN(offset, file.len);
    return (struct lh_bytes){file.data + offset, LH_MIN(len, file.len - offset)};
}

static bool read_segment(struct lh_bytes table, size_t index, Elf64_Phdr *segment)
{
    if (index >= table.len / sizeof *segment)
        return false;
    memcpy(segment, table.data + index * sizeof *segment, sizeof *segment);
    return true;
}

/// The table ends where the first contents begin.
static uint64_t infer_count(struct lh_bytes file, uint64_t table_offset)
{
    struct lh_bytes table = part_of(file, table_offset, UINT64_MAX);
    uint64_t most = UINT32_MAX;
    Elf64_Phdr segment;
    for (size_t i = 0; i < most && read_segment(table, i, &segment); i++)
        if (segment.p_filesz && segment.p_offset >= table_offset)
            most = LH_MIN(most, (segment.p_offset - table_offset) / sizeof segment);
    return most;
}

/// A count that the header has no room for is in the first section's, which is last in the file.
static uint64_t count_segments(struct lh_bytes file, const Elf64_Ehdr *header)
{
    if (header->e_phnum != PN_XNUM)
        return header->e_phnum;
    Elf64_Shdr first;
    struct lh_bytes bytes = part_of(file, header->e_shoff, sizeof first);
    if (!header->e_shoff || bytes.len < sizeof first)
        return infer_count(file, header->e_phoff);
    memcpy(&first, bytes.data, sizeof first);
    return first.sh_info;
}

static struct lh_error *add_load(struct lh_arena *arena, const Elf64_Phdr *segment,
                                 struct lh_bytes contents, struct core_segments *segments)
{
    const char *fault = NULL;
    if ((segment->p_vaddr | segment->p_memsz) % CORE_PAGE_BYTES)
        fault = "is not made of whole pages";
    else if (segment->p_memsz > UINT64_MAX - segment->p_vaddr)
        fault = "runs past the last address";
    else if (segment->p_filesz > segment->p_memsz)
        fault = "is larger in the file than in memory";
    if (fault)
        return lh_error_new(LH_MALFORMED, "its segment at 0x%" PRIx64 " %s", segment->p_vaddr,
                            fault);
    segments->is_cut |= contents.len < segment->p_filesz;
    contents.len -= contents.len % sizeof(uint64_t);
    struct core_load load = {.start = segment->p_vaddr,
                             .end = segment->p_vaddr + segment->p_memsz,
                             .flags = segment->p_flags,
                             .contents = contents,
                             .cut_bytes = segment->p_filesz - contents.len};
    LH_TRY_ALLOC(!segment->p_memsz || LH_PUSH(arena, &segments->loads, load));
    return NULL;
}

static struct lh_error *notes_are_cut(struct lh_bytes file, const Elf64_Phdr *notes,
                                      struct lh_bytes table)
{
    Elf64_Phdr other;
    for (size_t i = 0; read_segment(table, i, &other); i++)
        if (other.p_type == PT_LOAD && other.p_filesz && other.p_offset < notes->p_offset)
            return lh_error_new(LH_MALFORMED,
                                "it is cut short at byte %zu of at least %" PRIu64
                                ", and has lost its threads and the list of its files, which gdb "
                                "writes last; copy or dump it again",
                                file.len, notes->p_offset + notes->p_filesz);
    return lh_error_new(LH_MALFORMED,
                        "it is cut short at byte %zu, in the notes that list its threads and files",
                        file.len);
}

struct lh_error *core_segments_read(struct lh_arena *arena, struct lh_bytes file,
                                    struct core_segments *segments)
{
    Elf64_Ehdr header;
    LH_TRY(core_header_read(file, &header));
    uint64_t table_bytes = count_segments(file, &header) * sizeof(Elf64_Phdr);
    struct lh_bytes table = part_of(file, header.e_phoff, table_bytes);
    if (table.len < table_bytes)
        return lh_error_new(LH_MALFORMED, "it is cut short at byte %zu, in its program headers",
                            file.len);
    uint64_t section_bytes = (uint64_t)header.e_shnum * header.e_shentsize;
    *segments = (struct core_segments){.is_cut = part_of(file, header.e_shoff, section_bytes).len <
                                                 section_bytes};

    size_t unclaimed_bytes = file.len;
    Elf64_Phdr segment;
    for (size_t i = 0; read_segment(table, i, &segment); i++) {
        if (segment.p_type != PT_LOAD && segment.p_type != PT_NOTE)
            continue;
        struct lh_bytes contents = part_of(file, segment.p_offset, segment.p_filesz);
        // Otherwise a small file could stand for any amount of memory, and of work.
        if (contents.len > unclaimed_bytes)
            return lh_error_new(LH_MALFORMED, "its segments overlap in the file");
        unclaimed_bytes -= contents.len;
        if (segment.p_type == PT_LOAD)
            LH_TRY(add_load(arena, &segment, contents, segments));
        else if (contents.len < segment.p_filesz)
            return notes_are_cut(file, &segment, table);
        else
            LH_TRY_ALLOC(LH_PUSH(arena, &segments->notes, contents));
    }
    return core_ranges_order(segments->loads.items, segments->loads.count,
                             sizeof *segments->loads.items, "segments");
}
