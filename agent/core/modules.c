#include "agent/core/modules.h"

#include "base/text.h"
#include "base/vector.h"
#include "proto/elf_note.h"

enum { MOST_SEGMENTS = 64, MOST_NOTE_BYTES = 1024 };

/// No address or size in a real file comes near it, and below it no sum overflows.
#define MOST_BYTES (UINT64_C(1) << 57)

/// A mapping that begins with an ELF file's headers.
struct image {
    const struct core *core;
    const struct core_region *first;
    Elf64_Ehdr header;
    Elf64_Phdr segments[MOST_SEGMENTS];
    uint64_t bias;
};

static bool read_headers(struct image *image)
{
    Elf64_Ehdr *header = &image->header;
    uint64_t start = image->first->start, len = image->first->end - start;
    return start < MOST_BYTES && core_copy(image->core, start, header, sizeof *header) &&
           memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
           header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_machine == EM_X86_64 &&
           (header->e_type == ET_DYN || header->e_type == ET_EXEC) &&
           header->e_phentsize == sizeof(Elf64_Phdr) && header->e_phnum <= MOST_SEGMENTS &&
           header->e_phoff < len &&
           core_copy(image->core, start + header->e_phoff, image->segments,
                     header->e_phnum * sizeof(Elf64_Phdr));
}

/// Also checks that the segments rise, as they must.
static bool find_bias(struct image *image)
{
    uint64_t end = 0;
    for (size_t i = 0; i < image->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if ((segment->p_vaddr | segment->p_memsz | segment->p_align) >= MOST_BYTES)
            return false;
        if (segment->p_type != PT_LOAD || !segment->p_memsz)
            continue;
        if (segment->p_vaddr < end || (!end && segment->p_offset >= CORE_PAGE_BYTES))
            return false;
        if (!end)
            image->bias = image->first->start + segment->p_offset - segment->p_vaddr;
        end = segment->p_vaddr + segment->p_memsz;
    }
    return end > 0;
}

/// Some programs move their segments to anonymous memory, for its huge pages.
static bool is_mapping_of(const struct image *image, const Elf64_Phdr *segment,
                          const struct core_region *region)
{
    if (!region || (segment->p_flags & PF_X && !region->is_code && !region->is_only_listed))
        return false;
    uint64_t distance = image->bias + segment->p_vaddr - region->start;
    return !region->path || (lh_text_equal(region->path, image->first->path) &&
                             region->file_offset + distance == segment->p_offset);
}

/// A file that is mapped as data has the same headers, but is all in one mapping and is no code.
static bool is_loaded(const struct image *image)
{
    bool is_more_than_data = image->first->is_code;
    for (size_t i = 0; i < image->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type != PT_LOAD || !segment->p_filesz)
            continue;
        const struct core_region *region =
            core_region_at(image->core, image->bias + segment->p_vaddr);
        if (!is_mapping_of(image, segment, region))
            return false;
        is_more_than_data |= region != image->first;
    }
    return is_more_than_data;
}

static struct lh_error *read_build_id(struct lh_arena *arena, const struct image *image,
                                      const Elf64_Phdr *segment, struct lh_bytes *build_id)
{
    uint8_t area[MOST_NOTE_BYTES];
    size_t len = LH_MIN(segment->p_filesz, sizeof area);
    if (!core_copy(image->core, image->bias + segment->p_vaddr, area, len))
        return NULL;
    *build_id = lh_elf_build_id((struct lh_bytes){area, len}, segment->p_align);
    if (build_id->len)
        LH_TRY_ALLOC(build_id->data = lh_arena_copy(arena, build_id->data, build_id->len));
    return NULL;
}

static struct lh_error *describe(struct lh_arena *arena, const struct image *image,
                                 struct core_module *module)
{
    *module = (struct core_module){.path = image->first->path,
                                   .bias = image->bias,
                                   .start = image->first->start,
                                   .is_relocatable = image->header.e_type == ET_DYN};
    for (size_t i = 0; i < image->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        uint64_t start = image->bias + segment->p_vaddr, alignment = LH_MAX(segment->p_align, 1);
        if (segment->p_type == PT_NOTE && !module->build_id.len)
            LH_TRY(read_build_id(arena, image, segment, &module->build_id));
        if (segment->p_type == PT_TLS)
            module->tls_bytes = (segment->p_memsz + alignment - 1) / alignment * alignment;
        if (segment->p_type != PT_LOAD || !segment->p_memsz)
            continue;
        module->end = start + segment->p_memsz;
        if (!(segment->p_flags & PF_W))
            continue;
        if (!module->data_end)
            module->data_start = start;
        module->data_end = module->end;
    }
    return NULL;
}

static bool has_code_in(const struct image *image, const struct core_region *region)
{
    for (size_t i = 0; i < image->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        uint64_t start = image->bias + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X && start < region->end &&
            region->start < start + segment->p_memsz)
            return true;
    }
    return false;
}

struct lh_error *core_modules_find(struct lh_arena *arena, uint64_t program_headers_address,
                                   struct core_region *regions, struct core *core)
{
    LH_VECTOR(struct core_module) modules = {0};
    LH_TRY_ALLOC(LH_RESERVE(arena, &modules, 1));
    struct image image = {.core = core};
    for (size_t i = 0; i < core->region_count;) {
        image.first = &regions[i];
        if (!image.first->path || image.first->file_offset || !read_headers(&image) ||
            !find_bias(&image) || !is_loaded(&image)) {
            i++;
            continue;
        }
        struct core_module module;
        LH_TRY(describe(arena, &image, &module));
        module.is_program =
            program_headers_address >= module.start && program_headers_address < module.end;
        LH_TRY_ALLOC(LH_PUSH(arena, &modules, module));
        // Several segments of a small file may each map its first page.
        for (; i < core->region_count && regions[i].start < module.end; i++)
            regions[i].is_code |= regions[i].is_only_listed && has_code_in(&image, &regions[i]);
    }
    core->modules = modules.items;
    core->module_count = modules.count;
    return NULL;
}
