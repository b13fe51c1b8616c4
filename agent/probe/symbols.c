#include "agent/probe/symbols.h"

#include <link.h>
#include <string.h>

#include "agent/probe/arch.h"

enum { VERSION_IS_HIDDEN = 0x8000 };

struct tables {
    const Elf64_Sym *symbols;
    const char *names;
    const Elf64_Half *versions;
    const uint32_t *gnu_hash, *old_hash;
};

struct search {
    const char *name;
    bool waits_for_probe;
    struct symbol found;
};

static const Elf64_Dyn *dynamic_section(const struct dl_phdr_info *module)
{
    for (size_t i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_DYNAMIC)
            return (const Elf64_Dyn *)(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr);
    return NULL;
}

static const void *table_at(const Elf64_Dyn *entry, Elf64_Sxword tag, uintptr_t bias)
{
    for (; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag) // the loader adds the bias, except where the section is read-only
            return (const void *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < bias ? bias : 0));
    return NULL;
}

static bool defines(const struct tables *tables, uint32_t index, const char *name)
{
    const Elf64_Sym *symbol = &tables->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL &&
           !(tables->versions && tables->versions[index] & VERSION_IS_HIDDEN) &&
           strcmp(tables->names + symbol->st_name, name) == 0;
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

static int search_module(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    const Elf64_Dyn *dynamic = dynamic_section(module);
    if (!dynamic)
        return 0;
    if (search->waits_for_probe) {
        search->waits_for_probe = dynamic != symbols_own_module();
        return 0;
    }
    uintptr_t bias = module->dlpi_addr;
    struct tables tables = {.symbols = table_at(dynamic, DT_SYMTAB, bias),
                            .names = table_at(dynamic, DT_STRTAB, bias),
                            .versions = table_at(dynamic, DT_VERSYM, bias),
                            .gnu_hash = table_at(dynamic, DT_GNU_HASH, bias),
                            .old_hash = table_at(dynamic, DT_HASH, bias)};
    if (!tables.symbols || !tables.names)
        return 0;
    const Elf64_Sym *symbol = tables.gnu_hash ? find_by_gnu_hash(&tables, search->name)
                                              : find_by_scan(&tables, search->name);
    if (!symbol)
        return 0;
    search->found = (struct symbol){bias + symbol->st_value, symbol->st_size, dynamic};
    if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
        search->found = (struct symbol){arch_resolve_ifunc(search->found.address), 0, dynamic};
    return 1;
}

struct symbol symbols_find_first(const char *name)
{
    struct search search = {.name = name};
    dl_iterate_phdr(search_module, &search);
    return search.found;
}

struct symbol symbols_find_next(const char *name)
{
    struct search search = {.name = name, .waits_for_probe = true};
    dl_iterate_phdr(search_module, &search);
    return search.found;
}

const void *symbols_own_module(void)
{
    return _DYNAMIC;
}
