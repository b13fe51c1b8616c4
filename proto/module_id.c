#include "proto/module_id.h"

#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "proto/elf_note.h"

enum {
    DIGEST_ID_BYTES = 20,
    MAX_SECTIONS = 1 << 17,
    ZSTD_COMPRESSION = 2,
    MAX_NOTE_AREAS = 64,
    MAX_NOTE_AREA_BYTES = 8 * LH_KIB,
};

static const char digest_prefix[] = "sha256-", path_prefix[] = "path-";

/// Tables are read an entry at a time, so no count in the file decides an allocation.
struct elf_file {
    int fd;
    Elf64_Ehdr header;
};

bool lh_module_id_is_valid(const char *text)
{
    if (strlen(text) >= sizeof(struct lh_module_id))
        return false;
    if (lh_text_starts_with(text, digest_prefix))
        text += strlen(digest_prefix);
    else if (lh_text_starts_with(text, path_prefix))
        text += strlen(path_prefix);
    size_t digits = strspn(text, "0123456789abcdef");
    return digits > 0 && digits % 2 == 0 && !text[digits];
}

struct lh_module_id lh_module_id_of_build_id(struct lh_bytes build_id)
{
    struct lh_module_id id = {0};
    build_id.len = LH_MIN(build_id.len, (size_t)LH_MAX_BUILD_ID_BYTES);
    lh_hex_encode(build_id, id.text);
    return id;
}

struct lh_module_id lh_module_id_of_path(const char *path)
{
    struct lh_module_id id = {0};
    snprintf(id.text, sizeof id.text, "%s%016" PRIx64, path_prefix, lh_hash_text(0, path));
    return id;
}

static struct lh_error *open_elf(int fd, struct elf_file *file)
{
    Elf64_Ehdr header = {0};
    ssize_t got = TEMP_FAILURE_RETRY(pread(fd, &header, sizeof header, 0));
    *file = (struct elf_file){fd, header};
    if (got < 0)
        return lh_error_errno(errno, "cannot read");
    const unsigned char *ident = file->header.e_ident;
    if (memcmp(ident, ELFMAG, SELFMAG) != 0)
        return lh_error_new(LH_MALFORMED, "not an ELF file");
    if ((size_t)got < sizeof file->header)
        return lh_error_new(LH_MALFORMED, "the ELF header is cut short");
    if (ident[EI_CLASS] != ELFCLASS64 || ident[EI_DATA] != ELFDATA2LSB)
        return lh_error_new(LH_UNSUPPORTED, "only 64-bit little-endian ELF files are supported");
    return NULL;
}

static struct lh_error *read_section_header(const struct elf_file *file, uint64_t index,
                                            Elf64_Shdr *section)
{
    uint64_t offset = file->header.e_shoff + index * sizeof *section;
    return lh_error_wrap(lh_read_at(file->fd, offset, section, sizeof *section),
                         "reading the ELF section table");
}

static struct lh_error *count_sections(const struct elf_file *file, uint64_t *count)
{
    *count = 0;
    if (!file->header.e_shoff)
        return NULL;
    if (file->header.e_shentsize != sizeof(Elf64_Shdr))
        return lh_error_new(LH_MALFORMED, "ELF section headers have the wrong size");
    // A count that the header has no room for is in the first section.
    Elf64_Shdr first;
    LH_TRY(read_section_header(file, 0, &first));
    if (!file->header.e_shnum && first.sh_size > MAX_SECTIONS)
        return lh_error_new(LH_LIMIT, "the ELF file has more than %d sections", MAX_SECTIONS);
    *count = file->header.e_shnum ? file->header.e_shnum : first.sh_size;
    return NULL;
}

/// For what is worth trying, but whose failure only means looking elsewhere.
static bool succeeded(struct lh_error *error)
{
    bool is_fine = !error;
    lh_error_free(error);
    return is_fine;
}

static bool find_build_id_note(int fd, uint64_t offset, uint64_t size, uint64_t alignment,
                               struct lh_module_id *id)
{
    uint8_t area[MAX_NOTE_AREA_BYTES];
    struct lh_bytes notes = {area, LH_MIN(size, sizeof area)};
    if (!succeeded(lh_read_at(fd, offset, area, notes.len)))
        return false;
    struct lh_bytes build_id = lh_elf_build_id(notes, alignment);
    if (build_id.len)
        *id = lh_module_id_of_build_id(build_id);
    return build_id.len > 0;
}

static bool find_build_id_in_sections(const struct elf_file *file, struct lh_module_id *id)
{
    uint64_t count;
    if (!succeeded(count_sections(file, &count)))
        return false;
    for (uint64_t i = 0, areas = 0; i < count && areas < MAX_NOTE_AREAS; i++) {
        Elf64_Shdr section;
        if (!succeeded(read_section_header(file, i, &section)))
            return false;
        if (section.sh_type != SHT_NOTE)
            continue;
        if (find_build_id_note(file->fd, section.sh_offset, section.sh_size, section.sh_addralign,
                               id))
            return true;
        areas++;
    }
    return false;
}

static bool find_build_id_in_segments(const struct elf_file *file, struct lh_module_id *id)
{
    if (file->header.e_phentsize != sizeof(Elf64_Phdr))
        return false;
    for (uint64_t i = 0, areas = 0; i < file->header.e_phnum && areas < MAX_NOTE_AREAS; i++) {
        Elf64_Phdr segment;
        uint64_t offset = file->header.e_phoff + i * sizeof segment;
        if (!succeeded(lh_read_at(file->fd, offset, &segment, sizeof segment)))
            return false;
        if (segment.p_type != PT_NOTE)
            continue;
        if (find_build_id_note(file->fd, segment.p_offset, segment.p_filesz, segment.p_align, id))
            return true;
        areas++;
    }
    return false;
}

static void free_digest(EVP_MD_CTX **digest)
{
    EVP_MD_CTX_free(*digest);
}

static struct lh_error *id_of_contents(int fd, struct lh_module_id *id)
{
    LH_AUTO(free_digest) EVP_MD_CTX *digest = EVP_MD_CTX_new();
    LH_TRY_ALLOC(digest);
    bool works = EVP_DigestInit_ex(digest, EVP_sha256(), NULL);
    uint8_t chunk[32 * LH_KIB], sum[EVP_MAX_MD_SIZE];
    for (off_t offset = 0; works;) {
        ssize_t got = TEMP_FAILURE_RETRY(pread(fd, chunk, sizeof chunk, offset));
        if (got < 0)
            return lh_error_errno(errno, "cannot read");
        if (got == 0)
            break;
        works = EVP_DigestUpdate(digest, chunk, (size_t)got);
        offset += got;
    }
    if (!works || !EVP_DigestFinal_ex(digest, sum, NULL))
        return lh_error_new(LH_FAILED, "OpenSSL cannot compute a SHA-256");
    *id = (struct lh_module_id){0};
    lh_hex_encode((struct lh_bytes){sum, DIGEST_ID_BYTES}, stpcpy(id->text, digest_prefix));
    return NULL;
}

/// Sections first: a debug file may keep its binary's program headers, which point elsewhere.
static bool find_build_id(const struct elf_file *file, struct lh_module_id *id)
{
    return find_build_id_in_sections(file, id) || find_build_id_in_segments(file, id);
}

struct lh_error *lh_module_id_of_file(int fd, struct lh_module_id *id)
{
    struct elf_file file;
    LH_TRY(open_elf(fd, &file));
    return find_build_id(&file, id) ? NULL : id_of_contents(fd, id);
}

bool lh_build_id_of_file(int fd, struct lh_module_id *id)
{
    struct elf_file file;
    return succeeded(open_elf(fd, &file)) && find_build_id(&file, id);
}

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
        succeeded(lh_read_at(fd, section->sh_offset, &packing, sizeof packing)))
        links->has_zstd |= packing.ch_type == ZSTD_COMPRESSION;
    return NULL;
}

struct lh_error *lh_debug_links_of_file(int fd, struct lh_debug_links *links)
{
    *links = (struct lh_debug_links){0};
    struct elf_file file;
    uint64_t count;
    LH_TRY(open_elf(fd, &file));
    links->is_relocatable = file.header.e_type == ET_REL;
    LH_TRY(count_sections(&file, &count));
    if (!count)
        return NULL;
    Elf64_Shdr section, names;
    LH_TRY(read_section_header(&file, 0, &section));
    uint64_t names_index =
        file.header.e_shstrndx == SHN_XINDEX ? section.sh_link : file.header.e_shstrndx;
    if (names_index >= count)
        return lh_error_new(LH_MALFORMED, "the ELF file lacks its table of section names");
    LH_TRY(read_section_header(&file, names_index, &names));
    for (uint64_t i = 1; i < count; i++) {
        LH_TRY(read_section_header(&file, i, &section));
        LH_TRY(note_section(fd, &names, &section, links));
    }
    return NULL;
}
