#include "proto/executable.h"

#include <unistd.h>

#include "base/text.h"

enum { MOST_DYNAMIC_ENTRIES = 256, LONGEST_CHAIN = 256, GO_BUILD_ID_NOTE = 4 };

struct elf {
    int fd;
    struct lh_segments segments;
    uint64_t symbols, names, gnu_hash, hash; // offsets in the file; 0 if absent
    bool has_soname;
};

static bool read_at(const struct elf *elf, uint64_t offset, void *data, size_t len)
{
    return offset <= INT64_MAX && pread(elf->fd, data, len, (off_t)offset) == (ssize_t)len;
}

/// 0 if it cannot be read, which ends any chain.
static uint32_t word_at(const struct elf *elf, uint64_t table, uint64_t index)
{
    uint32_t word;
    return read_at(elf, table + index * sizeof word, &word, sizeof word) ? word : 0;
}

static const Elf64_Phdr *find_segment(const struct elf *elf, uint32_t type)
{
    for (size_t i = 0; i < elf->segments.count; i++)
        if (elf->segments.items[i].p_type == type)
            return &elf->segments.items[i];
    return NULL;
}

static uint64_t offset_of(const struct elf *elf, uint64_t address)
{
    for (size_t i = 0; i < elf->segments.count; i++) {
        const Elf64_Phdr *segment = &elf->segments.items[i];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return segment->p_offset + (address - segment->p_vaddr);
    }
    return 0;
}

static void read_dynamic(struct elf *elf)
{
    const Elf64_Phdr *segment = find_segment(elf, PT_DYNAMIC);
    Elf64_Dyn entries[MOST_DYNAMIC_ENTRIES];
    size_t count = segment ? LH_MIN(segment->p_filesz / sizeof *entries, LH_COUNT(entries)) : 0;
    if (!count || !read_at(elf, segment->p_offset, entries, count * sizeof *entries))
        return;
    for (const Elf64_Dyn *entry = entries; entry < entries + count && entry->d_tag; entry++) {
        uint64_t offset = offset_of(elf, entry->d_un.d_ptr);
        if (entry->d_tag == DT_SYMTAB)
            elf->symbols = offset;
        else if (entry->d_tag == DT_STRTAB)
            elf->names = offset;
        else if (entry->d_tag == DT_GNU_HASH)
            elf->gnu_hash = offset;
        else if (entry->d_tag == DT_HASH)
            elf->hash = offset;
        elf->has_soname |= entry->d_tag == DT_SONAME;
    }
}

static bool is_malloc(const struct elf *elf, uint64_t index)
{
    Elf64_Sym symbol;
    char name[sizeof "malloc"];
    return read_at(elf, elf->symbols + index * sizeof symbol, &symbol, sizeof symbol) &&
           symbol.st_shndx != SHN_UNDEF &&
           read_at(elf, elf->names + symbol.st_name, name, sizeof name) &&
           memcmp(name, "malloc", sizeof name) == 0;
}

static bool gnu_table_has_malloc(const struct elf *elf)
{
    const uint32_t hash_of_malloc = 0x0d39ad3d;
    uint64_t table = elf->gnu_hash;
    uint64_t bucket_count = word_at(elf, table, 0), first = word_at(elf, table, 1);
    uint64_t buckets = 4 + 2 * (uint64_t)word_at(elf, table, 2); // past the Bloom filter
    uint64_t index =
        bucket_count ? word_at(elf, table, buckets + hash_of_malloc % bucket_count) : 0;
    for (int steps = 0; index && index >= first && steps < LONGEST_CHAIN; steps++, index++) {
        if (is_malloc(elf, index))
            return true;
        if (word_at(elf, table, buckets + bucket_count + index - first) & 1)
            break;
    }
    return false;
}

static bool old_table_has_malloc(const struct elf *elf)
{
    const uint32_t hash_of_malloc = 0x07383353;
    uint64_t bucket_count = word_at(elf, elf->hash, 0);
    uint64_t index = bucket_count ? word_at(elf, elf->hash, 2 + hash_of_malloc % bucket_count) : 0;
    for (int steps = 0; index && steps < LONGEST_CHAIN; steps++) {
        if (is_malloc(elf, index))
            return true;
        index = word_at(elf, elf->hash, 2 + bucket_count + index);
    }
    return false;
}

static bool has_go_note(const struct elf *elf, const Elf64_Phdr *segment)
{
    enum { MOST_NOTES = 16 };
    struct {
        Elf64_Nhdr header;
        char owner[4];
    } note;
    uint64_t at = 0;
    for (int i = 0; i < MOST_NOTES && at < segment->p_filesz; i++) {
        if (!read_at(elf, segment->p_offset + at, &note, sizeof note))
            return false;
        if (note.header.n_type == GO_BUILD_ID_NOTE && memcmp(note.owner, "Go", sizeof "Go") == 0)
            return true;
        at += sizeof note.header + (note.header.n_namesz + UINT64_C(3)) / 4 * 4 +
              (note.header.n_descsz + UINT64_C(3)) / 4 * 4;
    }
    return false;
}

static bool names_musl(const struct elf *elf, const Elf64_Phdr *interpreter)
{
    char path[256] = "";
    return read_at(elf, interpreter->p_offset, path,
                   LH_MIN(interpreter->p_filesz, sizeof path - 1)) &&
           lh_text_starts_with(lh_base_name(path), "ld-musl");
}

bool lh_executable_segments(int fd, struct lh_segments *segments)
{
    const struct elf elf = {.fd = fd};
    Elf64_Ehdr header;
    *segments = (struct lh_segments){0};
    if (!read_at(&elf, 0, &header, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    segments->header = header;
    if (header.e_ident[EI_CLASS] == ELFCLASS32 || header.e_phentsize != sizeof(Elf64_Phdr) ||
        header.e_phnum > LH_MOST_SEGMENTS ||
        !read_at(&elf, header.e_phoff, segments->items, header.e_phnum * sizeof(Elf64_Phdr)))
        return false;
    segments->count = header.e_phnum;
    return segments->count > 0;
}

struct lh_executable lh_executable_examine(int fd)
{
    struct elf elf = {.fd = fd};
    bool has_segments = lh_executable_segments(fd, &elf.segments);
    struct lh_executable found = {.is_32_bit = elf.segments.header.e_ident[EI_CLASS] == ELFCLASS32};
    if (!has_segments)
        return found;
    read_dynamic(&elf);
    const Elf64_Phdr *interpreter = find_segment(&elf, PT_INTERP);
    // The loader itself, run as a program, has no interpreter but does honour LD_PRELOAD.
    found.is_static = !interpreter && !elf.has_soname;
    found.uses_musl = interpreter && names_musl(&elf, interpreter);
    for (size_t i = 0; i < elf.segments.count; i++)
        found.is_go |=
            elf.segments.items[i].p_type == PT_NOTE && has_go_note(&elf, &elf.segments.items[i]);
    if (elf.symbols && elf.names)
        found.defines_malloc =
            elf.gnu_hash ? gnu_table_has_malloc(&elf) : elf.hash && old_table_has_malloc(&elf);
    return found;
}

const char *lh_executable_obstacle(const struct lh_executable *executable)
{
    if (executable->is_32_bit)
        return "it is a 32-bit program, and the probe is 64-bit";
    if (executable->is_go && executable->is_static)
        return "it is a Go program, which does not use malloc; use Go's own heap profiler";
    if (executable->is_static)
        return "it is statically linked, so no library can be loaded into it; link it dynamically";
    if (executable->uses_musl)
        return "it uses musl, and the probe needs glibc";
    return NULL;
}

const char *lh_executable_blind_spot(const struct lh_executable *executable)
{
    if (executable->is_go)
        return "it is a Go program, so only what its C code allocates is seen; use Go's own heap "
               "profiler for the rest";
    if (executable->defines_malloc)
        return "it has its own malloc linked in, which the probe cannot stand in front of; link "
               "the allocator as a shared library";
    return NULL;
}
