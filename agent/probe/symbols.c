#include "agent/probe/symbols.h"

#include "agent/probe/arch.h"
#include "base/macros.h"

enum { VERSION_IS_HIDDEN = 0x8000, MOST_REPOINTED = 256 };

struct tables {
    const Elf64_Sym *symbols;
    const char *names;
    const Elf64_Half *versions;
    const uint32_t *gnu_hash, *old_hash;
};

struct old_value {
    const Elf64_Sym *entry;
    Elf64_Addr value;
};

static struct {
    size_t count;
    struct old_value items[MOST_REPOINTED];
} repointed;

/// Where musl keeps what glibc calls _r_debug.
extern __attribute__((weak)) struct r_debug *_dl_debug_addr;

bool symbols_are_glibcs(void)
{
    return &_r_debug != NULL;
}

static const struct link_map *first_module(void)
{
    return symbols_are_glibcs() ? _r_debug.r_map : _dl_debug_addr->r_map;
}

static const void *table_at(const struct link_map *module, Elf64_Sxword tag)
{
    uintptr_t bias = module->l_addr;
    for (const Elf64_Dyn *entry = module->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag) // the loader adds the bias, except where the section is read-only
            return (const void *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < bias ? bias : 0));
    return NULL;
}

/// Not strcmp: another preloaded library's could allocate, before there is a malloc to call.
static bool is_same_name(const char *a, const char *b)
{
    for (; *a && *a == *b; a++, b++)
        continue;
    return *a == *b;
}

static struct tables tables_of(const struct link_map *module)
{
    if (!module->l_ld)
        return (struct tables){0};
    return (struct tables){.symbols = table_at(module, DT_SYMTAB),
                           .names = table_at(module, DT_STRTAB),
                           .versions = table_at(module, DT_VERSYM),
                           .gnu_hash = table_at(module, DT_GNU_HASH),
                           .old_hash = table_at(module, DT_HASH)};
}

static bool is_definition(const Elf64_Sym *symbol)
{
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL;
}

static bool defines(const struct tables *tables, uint32_t index, const char *name)
{
    const Elf64_Sym *symbol = &tables->symbols[index];
    return is_definition(symbol) && is_same_name(tables->names + symbol->st_name, name);
}

static const uint32_t *gnu_buckets(const struct tables *tables)
{
    return tables->gnu_hash + 4 + 2 * (size_t)tables->gnu_hash[2];
}

/// The symbol's hash, whose lowest bit marks the end of a chain.
static uint32_t gnu_link(const struct tables *tables, uint32_t index)
{
    return gnu_buckets(tables)[tables->gnu_hash[0] + index - tables->gnu_hash[1]];
}

static uint32_t gnu_hash_of(const char *name)
{
    uint32_t hash = 5381;
    for (; *name; name++)
        hash = hash * 33 + (uint8_t)*name;
    return hash;
}

/// Asks the module's Bloom filter, which spares nearly every module's other tables.
static bool may_define(const struct link_map *module, uint32_t hash)
{
    const uint32_t *table = module->l_ld ? table_at(module, DT_GNU_HASH) : NULL;
    if (!table || !table[0] || !table[2])
        return true;
    uint64_t word = ((const uint64_t *)(table + 4))[hash / 64 & (table[2] - 1)];
    return word >> hash % 64 & word >> (hash >> table[3] % 32) % 64 & 1;
}

static uint32_t find_by_gnu_hash(const struct tables *tables, const char *name, uint32_t after)
{
    uint32_t bucket_count = tables->gnu_hash[0], hash = gnu_hash_of(name);
    for (uint32_t index = bucket_count ? gnu_buckets(tables)[hash % bucket_count] : 0; index;
         index++) {
        uint32_t link = gnu_link(tables, index);
        if (index > after && (link | 1) == (hash | 1) && defines(tables, index, name))
            return index;
        if (link & 1)
            break;
    }
    return 0;
}

static uint32_t find_by_scan(const struct tables *tables, const char *name, uint32_t after)
{
    uint32_t symbol_count = tables->old_hash ? tables->old_hash[1] : 0;
    for (uint32_t index = after + 1; index < symbol_count; index++)
        if (defines(tables, index, name))
            return index;
    return 0;
}

/// The index of the next definition, or 0.
static uint32_t find_after(const struct tables *tables, const char *name, uint32_t after)
{
    if (!tables->symbols || !tables->names)
        return 0;
    return tables->gnu_hash ? find_by_gnu_hash(tables, name, after)
                            : find_by_scan(tables, name, after);
}

static const Elf64_Sym *find_in(const struct link_map *module, const char *name)
{
    struct tables tables = tables_of(module);
    for (uint32_t index = 0; (index = find_after(&tables, name, index));)
        if (!(tables.versions && tables.versions[index] & VERSION_IS_HIDDEN))
            return &tables.symbols[index];
    return NULL;
}

static Elf64_Addr first_value(const Elf64_Sym *entry)
{
    for (size_t i = 0; i < __atomic_load_n(&repointed.count, __ATOMIC_ACQUIRE); i++)
        if (repointed.items[i].entry == entry)
            return repointed.items[i].value;
    return entry->st_value;
}

static struct symbol find_from(const struct link_map *module, const struct link_map *skipped,
                               const char *name)
{
    for (uint32_t hash = gnu_hash_of(name); module; module = module->l_next) {
        const Elf64_Sym *symbol =
            module != skipped && may_define(module, hash) ? find_in(module, name) : NULL;
        if (!symbol)
            continue;
        uintptr_t address = module->l_addr + first_value(symbol);
        if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
            return (struct symbol){arch_resolve_ifunc(address), 0, module};
        return (struct symbol){address, symbol->st_size, module};
    }
    return (struct symbol){0};
}

struct symbol symbols_find_first(const char *name)
{
    return find_from(first_module(), NULL, name);
}

struct symbol symbols_find_ahead(const char *name)
{
    struct symbol first = symbols_find_first(name);
    bool is_ahead =
        first.module != symbols_own_module() && first.module != symbols_find_next(name).module;
    return is_ahead ? first : (struct symbol){0};
}

struct symbol symbols_find_in_libc(const char *name)
{
    return find_from(symbols_find_first("gnu_get_libc_version").module, NULL, name);
}

struct symbol symbols_find_next(const char *name)
{
    const struct link_map *own = symbols_own_module();
    if (!own)
        return (struct symbol){0};
    return find_from(symbols_is_loaded_late() ? first_module()->l_next : own->l_next, own, name);
}

const struct link_map *symbols_own_module(void)
{
    const struct link_map *module = first_module();
    while (module && module->l_ld != _DYNAMIC)
        module = module->l_next;
    return module;
}

bool symbols_is_loaded_late(void)
{
    static enum { UNKNOWN, EARLY, LATE } known;
    if (known == UNKNOWN) {
        const struct link_map *module = first_module();
        while (module && module->l_ld != _DYNAMIC && !find_in(module, "gnu_get_libc_version"))
            module = module->l_next;
        known = module && module->l_ld != _DYNAMIC ? LATE : EARLY;
    }
    return known == LATE;
}

static uint32_t count_symbols(const struct tables *tables)
{
    if (!tables->gnu_hash)
        return tables->old_hash ? tables->old_hash[1] : 0;
    uint32_t last = 0;
    for (uint32_t bucket = tables->gnu_hash[0]; bucket && !last; bucket--)
        last = gnu_buckets(tables)[bucket - 1];
    while (last && !(gnu_link(tables, last) & 1))
        last++;
    return last + 1;
}

bool symbols_next_export(uint32_t *at, struct symbol_export *export)
{
    const struct link_map *own = symbols_own_module();
    struct tables tables = own ? tables_of(own) : (struct tables){0};
    for (uint32_t count = tables.symbols ? count_symbols(&tables) : 0; *at < count;) {
        const Elf64_Sym *symbol = &tables.symbols[(*at)++];
        if (is_definition(symbol) && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC) {
            *export = (struct symbol_export){tables.names + symbol->st_name,
                                             own->l_addr + symbol->st_value};
            return true;
        }
    }
    return false;
}

const Elf64_Sym *symbols_next_version(const struct link_map *module, const char *name,
                                      const Elf64_Sym *after)
{
    struct tables tables = tables_of(module);
    uint32_t index = find_after(&tables, name, after ? (uint32_t)(after - tables.symbols) : 0);
    return index ? &tables.symbols[index] : NULL;
}

bool symbols_repoint(const Elf64_Sym *entry, Elf64_Addr value)
{
    if (first_value(entry) == entry->st_value) {
        if (repointed.count == LH_COUNT(repointed.items))
            return false;
        repointed.items[repointed.count] = (struct old_value){entry, entry->st_value};
        __atomic_store_n(&repointed.count, repointed.count + 1, __ATOMIC_RELEASE);
    }
    __atomic_store_n(&((Elf64_Sym *)entry)->st_value, value, __ATOMIC_SEQ_CST);
    return true;
}

static size_t number_at(const struct link_map *module, Elf64_Sxword tag)
{
    for (const Elf64_Dyn *entry = module->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

struct symbol_references symbols_references_of(const struct link_map *module)
{
    struct tables tables = tables_of(module);
    if (!tables.symbols || !tables.names)
        return (struct symbol_references){0};
    // The relocations that name no symbol come first, and are by far the most.
    return (struct symbol_references){
        .symbols = tables.symbols,
        .names = tables.names,
        .bias = module->l_addr,
        .lists = {
            {table_at(module, DT_RELA), number_at(module, DT_RELACOUNT),
             number_at(module, DT_RELASZ) / sizeof(Elf64_Rela)},
            {table_at(module, DT_JMPREL), 0, number_at(module, DT_PLTRELSZ) / sizeof(Elf64_Rela)}}};
}

bool symbols_next_reference(struct symbol_references *references)
{
    for (size_t i = 0; i < LH_COUNT(references->lists); i++)
        while (references->lists[i].at < references->lists[i].count) {
            const Elf64_Rela *entry = &references->lists[i].items[references->lists[i].at++];
            if (!ELF64_R_SYM(entry->r_info) || entry->r_addend ||
                entry->r_offset % sizeof(uintptr_t))
                continue;
            references->slot = (uintptr_t *)(references->bias + entry->r_offset);
            references->symbol = &references->symbols[ELF64_R_SYM(entry->r_info)];
            return true;
        }
    return false;
}
