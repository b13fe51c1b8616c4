#include "agent/probe/symbols.h"

#include "agent/probe/arch.h"

enum { VERSION_IS_HIDDEN = 0x8000 };

struct tables {
    const Elf64_Sym *symbols;
    const char *names;
    const Elf64_Half *versions;
    const uint32_t *gnu_hash, *old_hash;
};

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

static bool defines(const struct tables *tables, uint32_t index, const char *name)
{
    const Elf64_Sym *symbol = &tables->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL &&
           !(tables->versions && tables->versions[index] & VERSION_IS_HIDDEN) &&
           is_same_name(tables->names + symbol->st_name, name);
}

static const Elf64_Sym *find_by_gnu_hash(const struct tables *tables, const char *name)
{
    uint32_t bucket_count = tables->gnu_hash[0], first_hashed = tables->gnu_hash[1];
    const uint32_t *buckets = tables->gnu_hash + 4 + 2 * (size_t)tables->gnu_hash[2];
    const uint32_t *chains = buckets + bucket_count;
    uint32_t hash = 5381;
    for (const char *c = name; *c; c++)
        hash = hash * 33 + (uint8_t)*c;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
        uint32_t link = chains[index - first_hashed];
        if ((link | 1) == (hash | 1) && defines(tables, index, name))
            return &tables->symbols[index];
        if (link & 1)
            break;
    }
    return NULL;
}

static const Elf64_Sym *find_by_scan(const struct tables *tables, const char *name)
{
    uint32_t symbol_count = tables->old_hash ? tables->old_hash[1] : 0;
    for (uint32_t index = 0; index < symbol_count; index++)
        if (defines(tables, index, name))
            return &tables->symbols[index];
    return NULL;
}

static const Elf64_Sym *find_in(const struct link_map *module, const char *name)
{
    if (!module->l_ld)
        return NULL;
    struct tables tables = {.symbols = table_at(module, DT_SYMTAB),
                            .names = table_at(module, DT_STRTAB),
                            .versions = table_at(module, DT_VERSYM),
                            .gnu_hash = table_at(module, DT_GNU_HASH),
                            .old_hash = table_at(module, DT_HASH)};
    if (!tables.symbols || !tables.names)
        return NULL;
    return tables.gnu_hash ? find_by_gnu_hash(&tables, name) : find_by_scan(&tables, name);
}

static struct symbol find_from(const struct link_map *module, const char *name)
{
    for (; module; module = module->l_next) {
        const Elf64_Sym *symbol = find_in(module, name);
        if (!symbol)
            continue;
        uintptr_t address = module->l_addr + symbol->st_value;
        if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
            return (struct symbol){arch_resolve_ifunc(address), 0, module};
        return (struct symbol){address, symbol->st_size, module};
    }
    return (struct symbol){0};
}

struct symbol symbols_find_first(const char *name)
{
    return find_from(_r_debug.r_map, name);
}

struct symbol symbols_find_next(const char *name)
{
    const struct link_map *own = symbols_own_module();
    return find_from(own ? own->l_next : NULL, name);
}

const struct link_map *symbols_own_module(void)
{
    const struct link_map *module = _r_debug.r_map;
    while (module && module->l_ld != _DYNAMIC)
        module = module->l_next;
    return module;
}
