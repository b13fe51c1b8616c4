#include "agent/probe/redirect.h"

#include <linux/futex.h>
#include <sys/mman.h>

#include "agent/probe/image.h"
#include "agent/probe/system.h"

enum {
    MOST_ROUTES = 256,
    // Pointers to functions are among a program's small variables, not in its arrays of gigabytes.
    MOST_SEARCHED_BSS_BYTES = 4 << 20,
};

/// Whole pages that are writable for now.
struct opening {
    struct address_range pages;
    int protection;
};

static struct address_range pages_of(uintptr_t start, size_t bytes)
{
    uintptr_t mask = -(uintptr_t)system_page_bytes(), first = start & mask;
    return (struct address_range){first, ((start + bytes + ~mask) & mask) - first};
}

static void close_opening(struct opening *opening)
{
    if (opening->pages.bytes)
        SYSTEM_CALL(mprotect, opening->pages.start, opening->pages.bytes, opening->protection);
    *opening = (struct opening){0};
}

/// Closes the earlier pages. Code that shares the new ones stays executable, for other threads.
static bool open_pages(struct opening *opening, struct address_range pages, int protection)
{
    close_opening(opening);
    if (SYSTEM_CALL(mprotect, pages.start, pages.bytes, protection | PROT_WRITE) < 0)
        return false;
    *opening = (struct opening){pages, protection};
    return true;
}

/// As the loader left it, once it was no longer writable.
static int protection_of(const struct image *image, const Elf64_Phdr *segment)
{
    if (!(segment->p_flags & PF_X))
        return PROT_READ;
    return PROT_READ | arch_code_protection(image_gnu_note(image, NT_GNU_PROPERTY_TYPE_0));
}

/// The kernel adds zero to the word, and wakes nobody.
static bool is_writable(void *word)
{
    static uint32_t nowhere;
    return SYSTEM_CALL(futex, &nowhere, FUTEX_WAKE_OP_PRIVATE, 0, 0, word,
                       FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_LT, 0)) >= 0;
}

/// Opens all of the segment, since a part of it would stay a mapping of its own.
static bool open_symbol(struct opening *opening, const Elf64_Sym *entry)
{
    uintptr_t address = (uintptr_t)entry;
    if (address_range_holds(opening->pages, address))
        return true;
    struct image image;
    const Elf64_Phdr *segment =
        image_find(address, &image) ? image_segment_header_at(&image, address) : NULL;
    if (!segment)
        return false;
    if (segment->p_flags & PF_W) // patchelf moves tables to such a segment
        return is_writable((void *)entry);
    return open_pages(opening, pages_of(image.bias + segment->p_vaddr, segment->p_memsz),
                      protection_of(&image, segment));
}

static bool repoint_symbols(struct routes routes)
{
    struct opening opening = {0};
    bool is_whole = true;
    for (const struct route *route = routes.items; route < routes.items + routes.count; route++)
        for (const Elf64_Sym *entry = NULL;
             (entry = symbols_next_version(route->module, route->name, entry));)
            if (ELF64_ST_TYPE(entry->st_info) == STT_FUNC &&
                route->module->l_addr + entry->st_value == route->from)
                is_whole &= open_symbol(&opening, entry) &&
                            symbols_repoint(entry, route->to - route->module->l_addr);
    close_opening(&opening);
    return is_whole;
}

static uintptr_t destination(struct routes routes, uintptr_t address)
{
    for (size_t i = 0; i < routes.count; i++)
        if (routes.items[i].from == address)
            return routes.items[i].to;
    return 0;
}

/// By value, not by relocation: that finds the GOT's slots, pointers that were initialised with a
/// function, and variables that the program has copied one to.
static bool replace_in_segment(struct routes routes, struct address_range sources,
                               const struct image *image, const Elf64_Phdr *segment)
{
    uintptr_t start = image->bias + segment->p_vaddr;
    uintptr_t end = start + LH_MIN(segment->p_memsz, segment->p_filesz + MOST_SEARCHED_BSS_BYTES);
    uintptr_t *word = (uintptr_t *)(start + -start % sizeof *word);
    struct opening opening = {0};
    bool is_whole = true;
    while (is_whole && (uintptr_t)(word + 1) <= end) {
        struct address_range page = pages_of((uintptr_t)word, 1);
        uintptr_t *limit = (uintptr_t *)(LH_MIN(page.start + page.bytes, end) & -sizeof *word);
        if (!system_is_readable(page.start)) // programs put guard pages in their data
            word = limit;
        for (; word < limit && is_whole; word++) {
            uintptr_t from = __atomic_load_n(word, __ATOMIC_RELAXED), to;
            if (!address_range_holds(sources, from) || !(to = destination(routes, from)))
                continue;
            is_whole =
                is_writable(word) || open_pages(&opening, page, protection_of(image, segment));
            if (is_whole)
                __atomic_compare_exchange_n(word, &from, to, false, __ATOMIC_SEQ_CST,
                                            __ATOMIC_RELAXED);
        }
    }
    close_opening(&opening);
    return is_whole;
}

static struct address_range sources_of(struct routes routes)
{
    uintptr_t lowest = UINTPTR_MAX, highest = 0;
    for (size_t i = 0; i < routes.count; i++) {
        lowest = LH_MIN(lowest, routes.items[i].from);
        highest = LH_MAX(highest, routes.items[i].from);
    }
    return (struct address_range){lowest, highest - lowest + 1};
}

static bool replace_addresses(struct routes routes, const struct link_map *skipped)
{
    struct address_range sources = sources_of(routes);
    const struct link_map *own = symbols_own_module();
    bool is_whole = true;
    for (const struct link_map *module = _r_debug.r_map; module; module = module->l_next) {
        struct image image;
        // The loader calls the allocator in states where the hooks must not look at its tables.
        if (module == own || module == skipped || module->l_addr == _r_debug.r_ldbase ||
            !image_find((uintptr_t)module->l_ld, &image))
            continue;
        for (size_t i = 0; i < image.segment_count; i++)
            if (image.segments[i].p_type == PT_LOAD && image.segments[i].p_flags & PF_W)
                is_whole &= replace_in_segment(routes, sources, &image, &image.segments[i]);
    }
    return is_whole;
}

static struct routes find_routes(struct route room[MOST_ROUTES])
{
    struct routes routes = {.items = room};
    const struct link_map *allocator = symbols_find_next("malloc").module;
    struct symbol_export hook;
    for (uint32_t at = 0; routes.count < MOST_ROUTES && symbols_next_export(&at, &hook);) {
        struct symbol next = symbols_find_next(hook.name);
        // The C++ runtime's operators call malloc and free, and are seen there.
        bool is_operator = hook.name[0] == '_' && hook.name[1] == 'Z';
        if (next.address && (!is_operator || next.module == allocator))
            room[routes.count++] =
                (struct route){hook.name, next.module, next.address, hook.address};
    }
    return routes;
}

static bool follow(struct routes routes)
{
    // Symbols first, or a call that is bound between the two steps would get the old address.
    bool has_symbols = repoint_symbols(routes);
    return replace_addresses(routes, NULL) && has_symbols;
}

bool redirect_lookups(void)
{
    struct route room[MOST_ROUTES];
    return repoint_symbols(find_routes(room));
}

bool redirect_all(void)
{
    struct route room[MOST_ROUTES];
    struct routes routes = find_routes(room);
    if (follow(routes))
        return true;
    for (struct route *route = room; route < room + routes.count; route++)
        *route = (struct route){route->name, route->module, route->to, route->from};
    follow(routes);
    return false;
}

static bool write_slot(struct opening *opening, uintptr_t *slot, uintptr_t value)
{
    if (*slot == value)
        return true;
    struct image image;
    if (!is_writable(slot) && image_find((uintptr_t)slot, &image)) {
        const Elf64_Phdr *segment = image_segment_header_at(&image, (uintptr_t)slot);
        if (segment)
            open_pages(opening, pages_of((uintptr_t)slot, 1), protection_of(&image, segment));
    }
    if (!is_writable(slot))
        return false;
    PROBE_STORE(*slot, value);
    return true;
}

static const struct route *route_named(struct routes routes, const char *name)
{
    for (size_t i = 0; i < routes.count; i++)
        if (strcmp(routes.items[i].name, name) == 0)
            return &routes.items[i];
    return NULL;
}

/// An allocator's calls are made of each other, and only the outermost must count.
static bool bind_own_calls(struct routes routes, const struct link_map *module)
{
    struct opening opening = {0};
    bool is_whole = true;
    struct symbol_references references = symbols_references_of(module);
    while (is_whole && symbols_next_reference(&references)) {
        const struct route *route = route_named(routes, symbols_reference_name(&references));
        is_whole = !route || write_slot(&opening, references.slot, route->from);
    }
    close_opening(&opening);
    return is_whole;
}

/// Before the program has run, only the loader has stored these addresses, and going by its
/// relocations is far cheaper than searching all data.
static void rebind_references(struct routes routes, const struct link_map *module)
{
    struct address_range sources = sources_of(routes);
    struct opening opening = {0};
    struct symbol_references references = symbols_references_of(module);
    while (symbols_next_reference(&references)) {
        if (!address_range_holds(sources, *references.slot))
            continue;
        const struct route *route = route_named(routes, symbols_reference_name(&references));
        if (route && *references.slot == route->from)
            write_slot(&opening, references.slot, route->to);
    }
    close_opening(&opening);
}

static bool has_other_definition(const struct route *route)
{
    for (const struct link_map *module = _r_debug.r_map; module; module = module->l_next)
        if (module != route->module && symbols_next_version(module, route->name, NULL))
            return true;
    return false;
}

/// For when the symbols could not be changed, so that lazy binding would lead past the hooks.
/// A plug-in may search its own libraries first, so its calls are bound only if there is no choice.
static void bind_ahead(struct routes routes, const struct link_map *module, bool may_be_plugin)
{
    struct opening opening = {0};
    struct symbol_references references = symbols_references_of(module);
    references.lists[0].count = 0; // only the PLT's are lazy
    while (symbols_next_reference(&references)) {
        const struct route *route = route_named(routes, symbols_reference_name(&references));
        if (route && references.symbol->st_shndx == SHN_UNDEF &&
            !(may_be_plugin && has_other_definition(route)))
            write_slot(&opening, references.slot, route->to);
    }
    close_opening(&opening);
}

void redirect_own_string_calls(void)
{
    if (symbols_find_first("memcmp").module == symbols_find_in_libc("memcmp").module)
        return;
    struct opening opening = {0};
    struct symbol_references references = symbols_references_of(symbols_own_module());
    while (symbols_next_reference(&references)) {
        const char *name = symbols_reference_name(&references);
        if (references.symbol->st_shndx != SHN_UNDEF ||
            (strncmp(name, "mem", strlen("mem")) != 0 && strncmp(name, "str", strlen("str")) != 0))
            continue;
        uintptr_t address = symbols_find_in_libc(name).address;
        if (address)
            write_slot(&opening, references.slot, address);
    }
    close_opening(&opening);
}

void redirect_unexported(struct routes routes)
{
    const struct link_map *definer = routes.count ? routes.items[0].module : NULL;
    if (!definer || !bind_own_calls(routes, definer))
        return;
    // On arm64 they share a segment with code, which a sandbox may forbid to be writable.
    bool has_symbols = repoint_symbols(routes);
    if (symbols_is_loaded_late()) {
        replace_addresses(routes, definer);
        return;
    }
    bool is_past_loader = false; // all that dlopen has added comes after it
    for (const struct link_map *module = _r_debug.r_map; module; module = module->l_next) {
        is_past_loader |= module->l_addr == _r_debug.r_ldbase;
        if (module == definer)
            continue;
        rebind_references(routes, module);
        if (!has_symbols)
            bind_ahead(routes, module, is_past_loader);
    }
}
