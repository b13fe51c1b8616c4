#include "server/symbols/helper/resolve.h"

#include "server/symbols/helper/dwarf_frames.h"
#include "server/symbols/helper/dwarf_name.h"
#include "server/symbols/helper/elf_image.h"
#include "server/symbols/helper/readable.h"
#include "server/symbols/helper/symbol_table.h"
#include "server/symbols/helper/unwind_table.h"

enum source { DEBUG_FILE, BINARY, MINI_DEBUG, SHARED_DEBUG_FILE, SOURCE_COUNT };

static const char *const source_names[SOURCE_COUNT] = {
    [DEBUG_FILE] = "the debug file",
    [BINARY] = "the binary",
    [MINI_DEBUG] = "the binary's MiniDebugInfo",
    [SHARED_DEBUG_FILE] = "the shared debug file",
};

struct resolver {
    struct lh_arena *arena;
    struct elf_image images[SOURCE_COUNT];
    struct symbol_tables symbols;
    range_index unwind_table;
    struct dwarf_index dwarf;
    struct lh_buffer warnings;
};

static void resolver_deinit(struct resolver *resolver)
{
    dwarf_index_close(&resolver->dwarf);
    for (size_t i = 0; i < SOURCE_COUNT; i++)
        elf_image_close(&resolver->images[i]);
    lh_buffer_deinit(&resolver->warnings);
}

static void warn(struct resolver *resolver, const char *text)
{
    lh_buffer_printf(&resolver->warnings, "%s%s", resolver->warnings.len ? "; " : "", text);
}

/// Turns an error into a warning, unless it is a lack of memory, which leaves tables half built.
static struct lh_error *tolerate(struct resolver *resolver, enum source source,
                                 struct lh_error *err)
{
    if (!err || err->code == LH_NO_MEMORY)
        return err;
    err = lh_error_wrap(err, "%s", source_names[source]);
    warn(resolver, err->message);
    lh_error_free(err);
    return NULL;
}

static struct lh_error *open_file(struct resolver *resolver, enum source source, int fd)
{
    return fd < 0 ? NULL : elf_image_open(fd, &resolver->images[source]);
}

/// The names in another build's debug file would all be wrong.
static void drop_foreign_debug_file(struct resolver *resolver)
{
    struct elf_image *binary = &resolver->images[BINARY], *debug = &resolver->images[DEBUG_FILE];
    if (!binary->elf || !debug->elf)
        return;
    struct lh_bytes id = elf_build_id(binary->elf), debug_id = elf_build_id(debug->elf);
    if (id.len && (id.len != debug_id.len || memcmp(id.data, debug_id.data, id.len) != 0)) {
        warn(resolver, "the debug file is of another build than the binary");
        elf_image_close(debug);
    }
}

static struct lh_error *open_files(struct resolver *resolver, struct symbol_files files)
{
    struct elf_image *images = resolver->images;
    struct lh_error *err = open_file(resolver, DEBUG_FILE, files.debug);
    if (err && files.binary < 0)
        return lh_error_wrap(err, "%s", source_names[DEBUG_FILE]);
    LH_TRY(tolerate(resolver, DEBUG_FILE, err));
    err = open_file(resolver, BINARY, files.binary);
    if (err && !images[DEBUG_FILE].elf)
        return lh_error_wrap(err, "%s", source_names[BINARY]);
    LH_TRY(tolerate(resolver, BINARY, err));
    drop_foreign_debug_file(resolver);
    if (images[BINARY].elf)
        LH_TRY(tolerate(resolver, MINI_DEBUG,
                        elf_image_open_mini_debug(images[BINARY].elf, &images[MINI_DEBUG])));
    return tolerate(resolver, SHARED_DEBUG_FILE,
                    open_file(resolver, SHARED_DEBUG_FILE, files.shared_debug));
}

static struct lh_error *build_indexes(struct resolver *resolver, bool use_dwarf)
{
    Elf *shared = resolver->images[SHARED_DEBUG_FILE].elf;
    for (enum source source = DEBUG_FILE; source <= MINI_DEBUG; source++) {
        Elf *elf = resolver->images[source].elf;
        if (!elf)
            continue;
        LH_TRY(
            tolerate(resolver, source, symbol_table_add(resolver->arena, &resolver->symbols, elf)));
        LH_TRY(tolerate(resolver, source,
                        unwind_table_add(resolver->arena, &resolver->unwind_table, elf)));
        if (use_dwarf && !resolver->dwarf.dwarf)
            LH_TRY(tolerate(resolver, source, dwarf_index_open(&resolver->dwarf, elf, shared)));
    }
    range_index_seal(&resolver->symbols.functions);
    range_index_seal(&resolver->symbols.variables);
    range_index_seal(&resolver->unwind_table);
    return NULL;
}

/// The symbol names the outermost function even where DWARF could, so that the name does not
/// change when a debug file arrives.
static struct lh_error *name_by_symbol(struct lh_arena *arena, const struct symbol *symbol,
                                       char *name, Lh__Location *location)
{
    if (!location->n_functions) {
        Lh__Function *function = lh_pb_new(arena, &lh__function__descriptor);
        LH_TRY_ALLOC(function && LH_PB_ADD(arena, location, functions, function));
    }
    Lh__Function *outermost = location->functions[location->n_functions - 1];
    LH_TRY_ALLOC(outermost->name = name);
    LH_PB_SET(location, function_start, symbol->start);
    return NULL;
}

static struct lh_error *locate(struct resolver *resolver, Lh__Location *location)
{
    struct dwarf_place place;
    LH_TRY(dwarf_index_find(&resolver->dwarf, location->offset, &place));
    const char *hint = place.function ? dwarf_symbol_name(place.function) : NULL;
    const struct symbol *symbol =
        symbol_table_find(&resolver->symbols.functions, location->offset, hint);
    if (place.function || (place.unit && symbol))
        LH_TRY(dwarf_frames_add(&resolver->dwarf, place, location));
    if (symbol)
        return name_by_symbol(resolver->arena, symbol, readable_name(resolver->arena, symbol->name),
                              location);
    const struct range *extent = range_index_find(&resolver->unwind_table, location->offset);
    if (extent)
        LH_PB_SET(location, function_start, extent->start);
    if (extent || place.function)
        return NULL;
    symbol = symbol_table_find(&resolver->symbols.variables, location->offset, NULL);
    if (!symbol)
        return NULL;
    return name_by_symbol(resolver->arena, symbol, readable_variable(resolver->arena, symbol->name),
                          location);
}

static Lh__NameQuality quality_of(const struct resolver *resolver, bool lacks_shared)
{
    if (resolver->dwarf.units.count)
        return resolver->dwarf.is_split || lacks_shared ? LH__NAME_QUALITY__LINES
                                                        : LH__NAME_QUALITY__INLINES;
    GElf_Shdr header;
    for (enum source source = DEBUG_FILE; source <= MINI_DEBUG; source++) {
        Elf *elf = resolver->images[source].elf;
        if (elf && elf_section_named(elf, ".symtab", &header))
            return LH__NAME_QUALITY__FUNCTIONS;
    }
    return LH__NAME_QUALITY__EXPORTS;
}

struct lh_error *resolve(struct lh_arena *arena, struct symbol_files files,
                         const Lh__SymbolizeRequest *request, Lh__SymbolizeReply *reply)
{
    LH_AUTO(resolver_deinit) struct resolver resolver = {.arena = arena, .dwarf.arena = arena};
    LH_TRY(open_files(&resolver, files));
    LH_TRY(build_indexes(&resolver, request->use_dwarf));
    for (size_t i = 0; i < request->n_offsets; i++) {
        Lh__Location *location = lh_pb_new(arena, &lh__location__descriptor);
        LH_TRY_ALLOC(location && LH_PB_ADD(arena, reply, locations, location));
        location->offset = request->offsets[i];
        LH_TRY(locate(&resolver, location));
    }
    bool lacks_shared = resolver.dwarf.shared_problem && request->n_offsets;
    LH_PB_SET(reply, quality, quality_of(&resolver, lacks_shared));
    if (lacks_shared)
        warn(&resolver, resolver.dwarf.shared_problem);
    else if (resolver.dwarf.problem)
        warn(&resolver, resolver.dwarf.problem);
    if (resolver.warnings.len)
        LH_TRY_ALLOC(reply->warning = lh_arena_strdup(arena, lh_buffer_text(&resolver.warnings)));
    return NULL;
}
