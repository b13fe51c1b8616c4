#include "agent/probe/image.h"

#include <link.h>
#include <sys/auxv.h>

#include "agent/probe/symbols.h"
#include "agent/probe/system.h"
#include "base/hash.h"

enum { MOST_LIST_STEPS = 8192, MOST_PERMANENT = 256, SEALED_WORDS = 4 };

/// glibc's struct dl_find_object, which older headers lack.
struct found_object {
    uint64_t flags;
    uintptr_t start, end;
    const struct link_map *map;
    uint64_t rest[12];
};

typedef int find_object_fn(uintptr_t address, struct found_object *found);

static find_object_fn *find_object;
static const struct link_map *program;
static struct image program_image;

/// The loader's own pointers to the names of the libraries that came with the program.
static const char *permanent_names[MOST_PERMANENT];
static size_t permanent_count;

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool is_first_named(const struct link_map *map, const char *name)
{
    if (strcmp(base_name(map->l_name), name) != 0)
        return false;
    for (map = map->l_prev; map; map = map->l_prev)
        if (strcmp(base_name(map->l_name), name) == 0)
            return false;
    return true;
}

/// Moves `last` on over the libraries that were loaded because `map` needs them.
static const struct link_map *pass_needs_of(const struct link_map *map, const struct link_map *last)
{
    uintptr_t names = 0;
    for (const Elf64_Dyn *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_STRTAB) // relocated, unless the section is read-only
            names = entry->d_un.d_ptr + (entry->d_un.d_ptr < map->l_addr ? map->l_addr : 0);
    for (const Elf64_Dyn *entry = map->l_ld; names && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && last->l_next &&
            is_first_named(last->l_next, base_name((const char *)names + entry->d_un.d_val)))
            last = last->l_next;
    return last;
}

/// The list has what came with the program first, breadth first, with the loader somewhere among
/// it. What follows the loader may instead have been opened before the probe started.
static void note_permanent_libraries(void)
{
    const struct link_map *last = program;
    while (last && last->l_addr != _r_debug.r_ldbase)
        last = last->l_next;
    for (const struct link_map *map = program; last && permanent_count < MOST_PERMANENT;
         map = map->l_next) {
        permanent_names[permanent_count++] = map->l_name;
        if (last->l_next)
            last = pass_needs_of(map, last);
        if (map == last)
            break;
    }
}

void image_start(void)
{
    find_object = (find_object_fn *)symbols_find_first("_dl_find_object").address;
    program = _r_debug.r_map;
    program_image = (struct image){.bias = program->l_addr,
                                   .name = "",
                                   .segments = (const Elf64_Phdr *)system_auxiliary(AT_PHDR),
                                   .segment_count = system_auxiliary(AT_PHNUM)};
    note_permanent_libraries();
}

const Elf64_Phdr *image_segment_header_at(const struct image *image, uintptr_t address)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type == PT_LOAD &&
            address - image->bias - segment->p_vaddr < segment->p_memsz)
            return segment;
    }
    return NULL;
}

/// A library's mapping begins with its ELF header, and its segment table is in the same page.
static bool read_library(const struct link_map *map, uintptr_t start, struct image *image)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)start;
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_phoff > ARCH_SMALLEST_PAGE_BYTES ||
        header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr) > ARCH_SMALLEST_PAGE_BYTES)
        return false;
    *image = (struct image){.bias = map->l_addr,
                            .name = map->l_name,
                            .segments = (const Elf64_Phdr *)(start + header->e_phoff),
                            .segment_count = header->e_phnum};
    return true;
}

static bool is_in_program(uintptr_t address, struct image *image)
{
    *image = program_image;
    return image_segment_header_at(image, address);
}

bool image_find_in_list(uintptr_t address, struct image *image)
{
    if (is_in_program(address, image))
        return true;
    // Another thread may be unloading a library, so a link may lead anywhere.
    const struct link_map *map = program, *nearest = NULL;
    for (int steps = 0; map && steps < MOST_LIST_STEPS; steps++, map = PROBE_LOAD(map->l_next)) {
        if ((uintptr_t)map % sizeof(void *) || !system_is_readable((uintptr_t)map) ||
            !system_is_readable((uintptr_t)&map->l_next))
            break;
        if (map->l_addr <= address && (!nearest || map->l_addr > nearest->l_addr))
            nearest = map;
    }
    uintptr_t start = nearest ? nearest->l_addr : 0;
    return start && start % ARCH_SMALLEST_PAGE_BYTES == 0 && system_is_readable(start) &&
           read_library(nearest, start, image) && image_segment_header_at(image, address);
}

bool image_find(uintptr_t address, struct image *image)
{
    if (!find_object)
        return image_find_in_list(address, image);
    struct found_object found;
    if (is_in_program(address, image))
        return true;
    if (find_object(address, &found) != 0 || found.map == program)
        return false;
    // For a file with gaps between its segments, `start` is that of one segment.
    return read_library(found.map, found.start, image) || image_find_in_list(address, image);
}

struct address_range image_segment_at(const struct image *image, uintptr_t address)
{
    const Elf64_Phdr *segment = image_segment_header_at(image, address);
    if (!segment)
        return (struct address_range){0};
    return (struct address_range){image->bias + segment->p_vaddr, segment->p_memsz};
}

struct lh_bytes image_bytes_from(const struct image *image, uintptr_t address)
{
    const Elf64_Phdr *segment = image_segment_header_at(image, address);
    if (!segment || !(segment->p_flags & PF_R))
        return (struct lh_bytes){0};
    return (struct lh_bytes){(const uint8_t *)address,
                             image->bias + segment->p_vaddr + segment->p_memsz - address};
}

static struct lh_bytes contents(const struct image *image, const Elf64_Phdr *segment)
{
    struct lh_bytes bytes = image_bytes_from(image, image->bias + segment->p_vaddr);
    bytes.len = LH_MIN(bytes.len, segment->p_memsz);
    return bytes;
}

struct lh_bytes image_unwind_index(const struct image *image)
{
    for (size_t i = 0; i < image->segment_count; i++)
        if (image->segments[i].p_type == PT_GNU_EH_FRAME)
            return contents(image, &image->segments[i]);
    return (struct lh_bytes){0};
}

static struct lh_bytes note_among(struct lh_bytes notes, size_t alignment, uint32_t type)
{
    for (size_t at = 0; at + sizeof(Elf64_Nhdr) <= notes.len;) {
        Elf64_Nhdr note;
        memcpy(&note, notes.data + at, sizeof note);
        size_t name = at + sizeof note, value = (name + note.n_namesz + alignment - 1) & -alignment;
        if (value + note.n_descsz > notes.len)
            break;
        if (note.n_type == type && note.n_namesz == sizeof "GNU" &&
            memcmp(notes.data + name, "GNU", sizeof "GNU") == 0)
            return (struct lh_bytes){notes.data + value, note.n_descsz};
        at = (value + note.n_descsz + alignment - 1) & -alignment;
    }
    return (struct lh_bytes){0};
}

struct lh_bytes image_gnu_note(const struct image *image, uint32_t type)
{
    struct lh_bytes note = {0};
    for (size_t i = 0; i < image->segment_count && !note.len; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type == PT_NOTE)
            note = note_among(contents(image, segment), segment->p_align == 8 ? 8 : 4, type);
    }
    return note;
}

bool image_is_permanent(const struct image *image)
{
    for (size_t i = 0; i < permanent_count; i++)
        if (image->name == permanent_names[i])
            return true;
    return image->segments == program_image.segments;
}

uint64_t image_mark_at(uintptr_t id)
{
    uint64_t words[SEALED_WORDS], mark = 0;
    memcpy(words, (const void *)id, sizeof words);
    for (size_t i = 0; i < SEALED_WORDS; i++)
        mark = ((mark << 31 | mark >> 33) + words[i]) * 0x9e3779b97f4a7c15U;
    return mark | 1;
}

static uint64_t mark_of_name_and_layout(const struct image *image)
{
    uint64_t mark = lh_hash_text(0, image->name);
    for (size_t i = 0; i < image->segment_count; i++)
        mark = lh_hash_add(mark, image->segments[i].p_vaddr << 32 ^ image->segments[i].p_memsz);
    return mark | 1;
}

static uintptr_t page_number(uintptr_t address)
{
    return address / ARCH_SMALLEST_PAGE_BYTES;
}

struct image_seal image_seal(const struct image *image, uintptr_t address)
{
    // Only the first page is sure to be readable in whichever library starts there next.
    uintptr_t id = (uintptr_t)image_gnu_note(image, NT_GNU_BUILD_ID).data;
    uintptr_t first_page = page_number((uintptr_t)image->segments);
    if (page_number(id) != first_page ||
        page_number(id + SEALED_WORDS * sizeof(uint64_t) - 1) != first_page)
        return (struct image_seal){.address = address, .mark = mark_of_name_and_layout(image)};
    return (struct image_seal){address, id, image_mark_at(id)};
}

struct address_range image_mapping_at(uintptr_t address)
{
    struct found_object found;
    if (!find_object || find_object(address, &found) != 0)
        return (struct address_range){0};
    return (struct address_range){found.start, found.end - found.start};
}

bool image_seal_holds(const struct image_seal *seal)
{
    bool has_start =
        find_object ? page_number(image_mapping_at(seal->address).start) == page_number(seal->id)
                    : system_is_readable(seal->id);
    return has_start && image_mark_at(seal->id) == seal->mark;
}
