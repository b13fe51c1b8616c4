#include "agent/control/inject/linkage.h"

#include <link.h>
#include <pthread.h>
#include <stdio.h>

#include "agent/collect/proc/procfs.h"
#include "agent/control/inject/arch.h"
#include "base/file.h"
#include "base/text.h"

enum {
    MOST_LIBRARIES = 8192,
    MOST_SEGMENTS = 64,
    MOST_DYNAMIC_ENTRIES = 1024,
    MOST_RELOCATIONS = 256,
    MOST_CHAIN_STEPS = 4096,
    MOST_LOADER_DATA_BYTES = 16 << 10,
    MOST_LOCK_DEPTH = 64,
};

static bool is_definition_of(const struct memory *memory, const struct library *library,
                             uint32_t index, const char *name, struct span *found)
{
    Elf64_Sym symbol;
    char text[64];
    if (!memory_read(memory, library->symbols + index * sizeof symbol, &symbol, sizeof symbol) ||
        symbol.st_shndx == SHN_UNDEF)
        return false;
    memory_text(memory, library->names + symbol.st_name, text, sizeof text);
    if (!lh_text_equal(text, name))
        return false;
    found->start = library->bias + symbol.st_value;
    found->end = found->start + symbol.st_size;
    return true;
}

static uint32_t table_entry(const struct memory *memory, uint64_t table, uint64_t index)
{
    uint32_t entry;
    return memory_read(memory, table + index * sizeof entry, &entry, sizeof entry) ? entry : 0;
}

static struct span find_by_gnu_hash(const struct memory *memory, const struct library *library,
                                    const char *name)
{
    struct span found = {0};
    struct {
        uint32_t bucket_count, first_hashed, filter_words, shift;
    } head;
    if (!memory_read(memory, library->gnu_hash, &head, sizeof head) || !head.bucket_count)
        return found;
    uint32_t hash = 5381;
    for (const char *c = name; *c; c++)
        hash = hash * 33 + (uint8_t)*c;
    uint64_t buckets = library->gnu_hash + sizeof head + head.filter_words * sizeof(uint64_t);
    uint32_t index = table_entry(memory, buckets, hash % head.bucket_count);
    for (int steps = 0; index && steps < MOST_CHAIN_STEPS; steps++, index++)
        if (is_definition_of(memory, library, index, name, &found) ||
            table_entry(memory, buckets, (uint64_t)head.bucket_count + index - head.first_hashed) &
                1)
            break;
    return found;
}

static struct span find_by_old_hash(const struct memory *memory, const struct library *library,
                                    const char *name)
{
    struct span found = {0};
    uint32_t bucket_count = table_entry(memory, library->old_hash, 0), hash = 0;
    for (const char *c = name; *c; c++) {
        hash = (hash << 4) + (uint8_t)*c;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    uint32_t index =
        bucket_count ? table_entry(memory, library->old_hash, 2 + hash % bucket_count) : 0;
    for (int steps = 0; index && steps < MOST_CHAIN_STEPS &&
                        !is_definition_of(memory, library, index, name, &found);
         steps++)
        index = table_entry(memory, library->old_hash, UINT64_C(2) + bucket_count + index);
    return found;
}

struct span library_symbol(const struct memory *memory, const struct library *library,
                           const char *name)
{
    return library->gnu_hash ? find_by_gnu_hash(memory, library, name)
                             : find_by_old_hash(memory, library, name);
}

static void read_tables(const struct memory *memory, uint64_t address, struct library *library)
{
    Elf64_Dyn entries[MOST_DYNAMIC_ENTRIES];
    size_t count = memory_read_some(memory, address, entries, sizeof entries) / sizeof *entries;
    for (const Elf64_Dyn *entry = entries; entry < entries + count && entry->d_tag; entry++) {
        uint64_t *table = entry->d_tag == DT_SYMTAB     ? &library->symbols
                          : entry->d_tag == DT_STRTAB   ? &library->names
                          : entry->d_tag == DT_GNU_HASH ? &library->gnu_hash
                          : entry->d_tag == DT_HASH     ? &library->old_hash
                          : entry->d_tag == DT_JMPREL   ? &library->call_relocations
                                                        : NULL;
        if (entry->d_tag == DT_PLTRELSZ)
            library->call_relocation_bytes = entry->d_un.d_val;
        if (table) // glibc adds the bias in place, where the section is writable
            *table = entry->d_un.d_ptr + (entry->d_un.d_ptr < library->bias ? library->bias : 0);
    }
}

struct segments {
    Elf64_Phdr items[MOST_SEGMENTS];
    size_t count;
};

static struct segments read_segments(const struct memory *memory, uint64_t address, size_t count)
{
    struct segments segments = {.count = LH_MIN(count, MOST_SEGMENTS)};
    if (!memory_read(memory, address, segments.items, segments.count * sizeof(Elf64_Phdr)))
        segments.count = 0;
    return segments;
}

/// Those of a library, which begins with its ELF header.
static struct segments segments_at(const struct memory *memory, uint64_t base)
{
    Elf64_Ehdr header;
    if (!memory_read(memory, base, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return (struct segments){0};
    return read_segments(memory, base + header.e_phoff, header.e_phnum);
}

static struct library describe(const struct memory *memory, uint64_t bias,
                               const struct segments *segments)
{
    struct library library = {.bias = bias};
    for (size_t i = 0; i < segments->count; i++) {
        const Elf64_Phdr *segment = &segments->items[i];
        uint64_t start = bias + segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type == PT_DYNAMIC)
            read_tables(memory, start, &library);
        if (segment->p_type == PT_GNU_EH_FRAME)
            library.unwind_index = start;
        if (segment->p_type != PT_LOAD)
            continue;
        library.extent = (struct span){library.extent.end ? library.extent.start : start, end};
        if (start < library.spare_code.end)
            library.spare_code = (struct span){0};
        if (segment->p_flags == (PF_R | PF_X))
            library.spare_code = (struct span){end, end + -end % ARCH_PAGE_BYTES};
    }
    return library;
}

/// From the auxiliary vector.
struct start_up {
    uint64_t loader_base, segments, segment_count, vdso;
};

static struct lh_error *read_start_up(pid_t tid, struct start_up *start_up)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct lh_bytes bytes;
    LH_TRY(lh_file_read(&scratch, proc_path(tid, "auxv").text, LH_MIB, &bytes));
    *start_up = (struct start_up){0};
    Elf64_auxv_t entry;
    for (size_t at = 0; at + sizeof entry <= bytes.len; at += sizeof entry) {
        memcpy(&entry, bytes.data + at, sizeof entry);
        if (entry.a_type == AT_BASE)
            start_up->loader_base = entry.a_un.a_val;
        else if (entry.a_type == AT_PHDR)
            start_up->segments = entry.a_un.a_val;
        else if (entry.a_type == AT_PHNUM)
            start_up->segment_count = entry.a_un.a_val;
        else if (entry.a_type == AT_SYSINFO_EHDR)
            start_up->vdso = entry.a_un.a_val;
    }
    return start_up->segments ? NULL : lh_error_new(LH_UNAVAILABLE, "it is still starting");
}

static struct lh_error *find_loader(const struct memory *memory, const struct start_up *start_up,
                                    struct linkage *linkage)
{
    // With no interpreter, the program is static or is itself the loader.
    uint64_t base = start_up->loader_base ? start_up->loader_base
                                          : start_up->segments & -(uint64_t)ARCH_PAGE_BYTES;
    struct segments segments = segments_at(memory, base);
    linkage->loader = describe(memory, base, &segments);
    linkage->loader_data = library_symbol(memory, &linkage->loader, "_rtld_global");
    if (linkage->loader_data.start)
        return NULL;
    if (library_symbol(memory, &linkage->loader, "__dls3").start)
        return lh_error_new(LH_UNSUPPORTED, "it uses musl, and the probe needs glibc");
    if (start_up->loader_base)
        return lh_error_new(LH_UNSUPPORTED, "it uses another C library than glibc");
    return lh_error_new(LH_UNSUPPORTED, "it is statically linked, so it cannot load the probe");
}

static struct library read_library(const struct memory *memory, const struct start_up *start_up,
                                   const struct link_map *map)
{
    bool is_program = !map->l_prev && start_up->loader_base;
    struct segments segments =
        is_program ? read_segments(memory, start_up->segments, start_up->segment_count)
                   : segments_at(memory, map->l_addr);
    struct library library = describe(memory, map->l_addr, &segments);
    if (!library.symbols)
        read_tables(memory, (uintptr_t)map->l_ld, &library);
    if (span_holds(library.extent, start_up->vdso))
        library.spare_code = (struct span){0};
    char path[1024];
    memory_text(memory, (uintptr_t)map->l_name, path, sizeof path);
    snprintf(library.name, sizeof library.name, "%.127s", lh_base_name(path));
    library.defines_malloc = library_symbol(memory, &library, "malloc").start;
    return library;
}

static struct lh_error *find_libc(const struct memory *memory, struct linkage *linkage)
{
    for (size_t i = 0; i < linkage->libraries.count && !linkage->libc; i++)
        if (library_symbol(memory, &linkage->libraries.items[i], "gnu_get_libc_version").start)
            linkage->libc = &linkage->libraries.items[i];
    if (!linkage->libc)
        return lh_error_new(LH_UNAVAILABLE, "it has not loaded glibc");
    if (!library_symbol(memory, linkage->libc, "fcntl64").start) // new in that release
        return lh_error_new(LH_UNSUPPORTED, "its glibc is older than 2.28, which the probe needs");
    return NULL;
}

struct lh_error *linkage_read(struct lh_arena *arena, const struct memory *memory,
                              struct linkage *linkage)
{
    *linkage = (struct linkage){0};
    struct start_up start_up;
    LH_TRY(read_start_up(memory->tid, &start_up));
    LH_TRY(find_loader(memory, &start_up, linkage));
    uint64_t debug = library_symbol(memory, &linkage->loader, "_r_debug").start;
    linkage->loader_state = debug + offsetof(struct r_debug, r_state);
    struct link_map map;
    for (uint64_t at = memory_word(memory, debug + offsetof(struct r_debug, r_map));
         at && linkage->libraries.count < MOST_LIBRARIES; at = (uintptr_t)map.l_next) {
        if (!memory_read(memory, at, &map, sizeof map))
            return lh_error_new(LH_UNAVAILABLE, "its list of libraries cannot be read");
        LH_TRY_ALLOC(LH_PUSH(arena, &linkage->libraries, read_library(memory, &start_up, &map)));
    }
    return find_libc(memory, linkage);
}

/// By the sorted table in .eh_frame_hdr, in the one encoding that linkers give it.
static uint64_t function_start(const struct memory *memory, uint64_t index, uint64_t pc)
{
    enum { USUAL_ENCODINGS = 0x3b031b01, COUNT_AT = 2, PAIRS_AT = 3 };
    if (table_entry(memory, index, 0) != USUAL_ENCODINGS)
        return 0;
    uint64_t found = 0;
    for (uint64_t low = 0, high = table_entry(memory, index, COUNT_AT); low < high;) {
        uint64_t middle = (low + high) / 2;
        uint64_t start = index + (int32_t)table_entry(memory, index, PAIRS_AT + 2 * middle);
        if (start <= pc) {
            found = start;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

bool library_has_chosen_code_at(const struct memory *memory, const struct library *library,
                                uint64_t pc)
{
    enum { NEAR_BYTES = 192 }; // a variant may be a few instructions that jump into the next one
    uint64_t start = function_start(memory, library->unwind_index, pc);
    Elf64_Rela relocations[MOST_RELOCATIONS];
    size_t len = memory_read_some(memory, library->call_relocations, relocations,
                                  LH_MIN(library->call_relocation_bytes, sizeof relocations));
    for (size_t i = 0; start && i < len / sizeof *relocations; i++)
        if (ELF64_R_TYPE(relocations[i].r_info) == ARCH_CHOSEN_CODE_RELOCATION &&
            start - memory_word(memory, library->bias + relocations[i].r_offset) <= NEAR_BYTES)
            return true;
    return false;
}

const struct library *linkage_library_at(const struct linkage *linkage, uint64_t address)
{
    for (size_t i = 0; i < linkage->libraries.count; i++)
        if (span_holds(linkage->libraries.items[i].extent, address))
            return &linkage->libraries.items[i];
    return NULL;
}

/// Before glibc 2.34, a program without threads only counts, and leaves `__lock` at zero.
static bool is_held_lock(const uint8_t *bytes)
{
    struct __pthread_mutex_s lock;
    memcpy(&lock, bytes, sizeof lock);
    return lock.__kind == PTHREAD_MUTEX_RECURSIVE && (unsigned)lock.__lock <= 2 &&
           lock.__count >= 1 && lock.__count <= MOST_LOCK_DEPTH && lock.__nusers <= 1 &&
           !lock.__spins && !lock.__list.__prev && !lock.__list.__next;
}

bool linkage_loader_is_busy(const struct memory *memory, const struct linkage *linkage)
{
    uint32_t state;
    uint8_t data[MOST_LOADER_DATA_BYTES];
    size_t len = LH_MIN(linkage->loader_data.end - linkage->loader_data.start, sizeof data);
    if (!memory_read(memory, linkage->loader_state, &state, sizeof state) ||
        state != RT_CONSISTENT || !memory_read(memory, linkage->loader_data.start, data, len))
        return true;
    // The locks' places differ from one release to the next, but their shape does not.
    for (size_t at = 0; at + sizeof(pthread_mutex_t) <= len; at += _Alignof(pthread_mutex_t))
        if (is_held_lock(data + at))
            return true;
    return false;
}
