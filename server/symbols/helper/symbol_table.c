#include "server/symbols/helper/symbol_table.h"

#include <limits.h>

#include "base/text.h"

/// Assembly keeps tables among its code, and may mark a function as an object.
static bool is_in_data(Elf *elf, const GElf_Sym *entry)
{
    GElf_Shdr header;
    return entry->st_shndx < SHN_LORESERVE &&
           gelf_getshdr(elf_getscn(elf, entry->st_shndx), &header) &&
           (header.sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) == SHF_ALLOC;
}

/// NULL if the symbol names no address of the file.
static range_index *table_for(struct symbol_tables *tables, Elf *elf, const GElf_Sym *entry)
{
    int type = GELF_ST_TYPE(entry->st_info);
    if (entry->st_shndx == SHN_UNDEF)
        return NULL;
    if (type == STT_FUNC || type == STT_GNU_IFUNC)
        return &tables->functions;
    return type == STT_OBJECT && is_in_data(elf, entry) ? &tables->variables : NULL;
}

static struct lh_error *add_section(struct lh_arena *arena, struct symbol_tables *tables, Elf *elf,
                                    Elf_Scn *section, size_t names)
{
    Elf_Data *data = elf_getdata(section, NULL);
    if (!data)
        return lh_error_new(LH_MALFORMED, "a symbol table is damaged: %s", elf_errmsg(-1));
    size_t nameless = 0;
    GElf_Sym entry;
    for (int i = 0; i < INT_MAX && gelf_getsym(data, i, &entry); i++) {
        range_index *table = table_for(tables, elf, &entry);
        if (!table)
            continue;
        const char *name = elf_strptr(elf, names, entry.st_name);
        nameless += !name;
        if (!name || !*name)
            continue;
        struct symbol *symbol = LH_NEW(arena, struct symbol, 1);
        LH_TRY_ALLOC(symbol);
        *symbol = (struct symbol){name, entry.st_value, GELF_ST_BIND(entry.st_info) == STB_LOCAL};
        LH_TRY_ALLOC(
            range_index_add(arena, table, entry.st_value, entry.st_value + entry.st_size, symbol));
    }
    if (nameless)
        return lh_error_new(LH_MALFORMED, "a symbol table has lost %zu name%s", nameless,
                            lh_plural(nameless));
    return NULL;
}

struct lh_error *symbol_table_add(struct lh_arena *arena, struct symbol_tables *tables, Elf *elf)
{
    struct lh_error *first = NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) ||
            (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;
        struct lh_error *err = add_section(arena, tables, elf, section, header.sh_link);
        if (first)
            lh_error_free(err);
        else
            first = err;
    }
    return first;
}

/// Leading underscores mark a C name as internal; those of a mangled name say nothing.
static size_t privacy(const char *name)
{
    return lh_text_starts_with(name, "_Z") || lh_text_starts_with(name, "_R") ? 0
                                                                              : strspn(name, "_");
}

static bool is_better(const struct symbol *a, const struct symbol *b, const char *hint)
{
    if (a->is_local != b->is_local)
        return b->is_local;
    if (privacy(a->name) != privacy(b->name))
        return privacy(a->name) < privacy(b->name);
    if (lh_text_equal(a->name, hint) != lh_text_equal(b->name, hint))
        return lh_text_equal(a->name, hint);
    size_t a_len = strcspn(a->name, "@"), b_len = strcspn(b->name, "@");
    return a_len != b_len ? a_len < b_len : strcmp(a->name, b->name) < 0;
}

const struct symbol *symbol_table_find(const range_index *table, uint64_t address, const char *hint)
{
    const struct symbol *best = NULL;
    for (const struct range *range = range_index_find(table, address);
         range && (!best || range->start == best->start);
         range = range_index_next(table, address, range))
        if (!best || is_better(range->owner, best, hint))
            best = range->owner;
    return best;
}
