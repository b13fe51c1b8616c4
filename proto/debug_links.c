#include "proto/debug_links.h"

#include <string.h>

#include "base/file.h"
#include "proto/elf_file.h"

enum { ZSTD_COMPRESSION = 2 };

/// Both kinds of link are a name and a NUL. The shared file's build-id follows; `id` may be NULL.
static struct lh_error *read_link(int fd, const Elf64_Shdr *section,
                                  char name[static LH_MAX_DEBUG_LINK_BYTES],
                                  struct lh_module_id *id)
{
    uint8_t link[LH_MAX_DEBUG_LINK_BYTES + LH_MAX_BUILD_ID_BYTES];
    size_t len = LH_MIN(section->sh_size, sizeof link);
    LH_TRY(lh_error_wrap(lh_read_at(fd, section->sh_offset, link, len), "reading a debug link"));
    const uint8_t *nul = memchr(link, '\0', LH_MIN(len, (size_t)LH_MAX_DEBUG_LINK_BYTES));
    if (!nul)
        return lh_error_new(LH_MALFORMED, "the name in a debug link has no end");
    size_t name_size = (size_t)(nul - link) + 1;
    memcpy(name, link, name_size);
    if (id)
        *id = lh_module_id_of_build_id((struct lh_bytes){link + name_size, len - name_size});
    return NULL;
}

static struct lh_error *note_section(int fd, const Elf64_Shdr *names, const Elf64_Shdr *section,
                                     struct lh_debug_links *links)
{
    if (section->sh_flags & SHF_EXECINSTR && section->sh_size)
        *(section->sh_type == SHT_NOBITS ? &links->has_shed_code : &links->has_code) = true;
    if (section->sh_type == SHT_NOBITS || !section->sh_size || section->sh_name >= names->sh_size)
        return NULL;
    char name[sizeof ".gnu_debugaltlink" + 1] = "";
    size_t len = LH_MIN(sizeof name - 1, names->sh_size - section->sh_name);
    LH_TRY(lh_error_wrap(lh_read_at(fd, names->sh_offset + section->sh_name, name, len),
                         "reading the names of the ELF sections"));
    if (strcmp(name, ".gnu_debuglink") == 0)
        return read_link(fd, section, links->debug_name, NULL);
    if (strcmp(name, ".gnu_debugaltlink") == 0)
        return read_link(fd, section, links->shared_path, &links->shared_id);
    bool is_info = strcmp(name, ".debug_info") == 0 || strcmp(name, ".zdebug_info") == 0;
    bool is_strings = strcmp(name, ".debug_str") == 0 || strcmp(name, ".zdebug_str") == 0;
    links->has_dwarf |= is_info;
    links->has_dwarf_strings |= is_strings;
    links->has_symbols |= section->sh_type == SHT_SYMTAB;
    links->has_mini_debug |= strcmp(name, ".gnu_debugdata") == 0;
    links->is_split_part |= strcmp(name, ".debug_info.dwo") == 0;
    Elf64_Chdr packing;
    if ((is_info || is_strings) && section->sh_flags & SHF_COMPRESSED &&
        lh_succeeded(lh_read_at(fd, section->sh_offset, &packing, sizeof packing)))
        links->has_zstd |= packing.ch_type == ZSTD_COMPRESSION;
    return NULL;
}

struct lh_error *lh_debug_links_of_file(int fd, struct lh_debug_links *links)
{
    *links = (struct lh_debug_links){0};
    struct lh_elf_file file;
    uint64_t count;
    LH_TRY(lh_elf_open(fd, &file));
    links->is_relocatable = file.header.e_type == ET_REL;
    LH_TRY(lh_elf_count_sections(&file, &count));
    if (!count)
        return NULL;
    Elf64_Shdr section, names;
    LH_TRY(lh_elf_read_section(&file, 0, &section));
    uint64_t names_index =
        file.header.e_shstrndx == SHN_XINDEX ? section.sh_link : file.header.e_shstrndx;
    if (names_index >= count)
        return lh_error_new(LH_MALFORMED, "the ELF file lacks its table of section names");
    LH_TRY(lh_elf_read_section(&file, names_index, &names));
    for (uint64_t i = 1; i < count; i++) {
        LH_TRY(lh_elf_read_section(&file, i, &section));
        LH_TRY(note_section(fd, &names, &section, links));
    }
    return NULL;
}
