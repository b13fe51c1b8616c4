#include "server/symbols/helper/dwarf_frames.h"

#include <dwarf.h>

#include "server/symbols/helper/dwarf_name.h"
#include "server/symbols/helper/readable.h"
#include "server/symbols/protocol.h"

struct source_line {
    const char *file;
    uint32_t line;
};

/// Steps `scope` into its block or inlined call that holds `address`, if there is one.
static bool step_inward(Dwarf_Die *scope, uint64_t address)
{
    Dwarf_Die die;
    for (int status = dwarf_child(scope, &die); status == 0; status = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block ||
             tag == DW_TAG_try_block || tag == DW_TAG_catch_block) &&
            dwarf_haspc(&die, address) > 0) {
            *scope = die;
            return true;
        }
    }
    return false;
}

/// Outermost first.
static size_t find_inline_chain(Dwarf_Die *function, uint64_t address,
                                Dwarf_Die chain[static SYMBOLS_MAX_FUNCTIONS])
{
    size_t count = 0;
    Dwarf_Die scope = chain[count++] = *function;
    while (count < SYMBOLS_MAX_FUNCTIONS && step_inward(&scope, address))
        if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
            chain[count++] = scope;
    return count;
}

static struct source_line line_of_address(struct dwarf_index *index, Dwarf_Die *unit,
                                          uint64_t address)
{
    Dwarf_Lines *lines;
    size_t line_count;
    if (dwarf_hasattr(unit, DW_AT_stmt_list) && dwarf_getsrclines(unit, &lines, &line_count))
        dwarf_index_note_damage(index);
    Dwarf_Line *line = dwarf_getsrc_die(unit, address);
    int number;
    if (!line || dwarf_lineno(line, &number))
        return (struct source_line){0};
    return (struct source_line){dwarf_linesrc(line, NULL, NULL), (uint32_t)LH_MAX(number, 0)};
}

static struct source_line line_of_call(Dwarf_Die *unit, Dwarf_Die *inlined)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) ||
        dwarf_getsrcfiles(unit, &files, NULL))
        return (struct source_line){0};
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line))
        line = 0;
    return (struct source_line){dwarf_filesrc(files, file, NULL, NULL), (uint32_t)line};
}

static struct lh_error *add_function(struct lh_arena *arena, Dwarf_Die *unit, Dwarf_Die *die,
                                     struct source_line source, Lh__Location *location)
{
    Lh__Function *function = lh_pb_new(arena, &lh__function__descriptor);
    LH_TRY_ALLOC(function && LH_PB_ADD(arena, location, functions, function));
    if (die)
        LH_TRY(dwarf_function_name(arena, die, &function->name));
    // libdw's name for "no file".
    if (!source.file || strcmp(source.file, "???") == 0)
        return NULL;
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    LH_TRY_ALLOC(function->file = readable_path(arena, folder, source.file));
    if (source.line)
        LH_PB_SET(function, line, source.line);
    return NULL;
}

struct lh_error *dwarf_frames_add(struct dwarf_index *index, struct dwarf_place place,
                                  Lh__Location *location)
{
    struct source_line source = line_of_address(index, place.unit, location->offset);
    if (!place.function)
        return add_function(index->arena, place.unit, NULL, source, location);
    Dwarf_Die chain[SYMBOLS_MAX_FUNCTIONS];
    for (size_t i = find_inline_chain(place.function, location->offset, chain); i-- > 0;) {
        LH_TRY(add_function(index->arena, place.unit, &chain[i], source, location));
        source = line_of_call(place.unit, &chain[i]);
    }
    return NULL;
}
