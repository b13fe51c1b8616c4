#include "server/symbols/helper/dwarf_index.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

#include "server/symbols/helper/elf_image.h"

enum { MAX_NESTING = 256, ZSTD_COMPRESSION = 2 };

struct unit {
    Dwarf_Die die;
    bool is_indexed;
    range_index functions;
};

static void note(struct dwarf_index *index, const char *problem)
{
    if (!index->problem)
        index->problem = problem;
}

void dwarf_index_note_damage(struct dwarf_index *index)
{
    if (!index->problem)
        index->problem =
            lh_arena_printf(index->arena, "the debug information is damaged: %s", dwarf_errmsg(-1));
}

static struct lh_error *index_code(struct dwarf_index *index, Elf *elf)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR))
            LH_TRY_ALLOC(range_index_add(index->arena, &index->code, header.sh_addr,
                                         header.sh_addr + header.sh_size, NULL));
    range_index_seal(&index->code);
    return NULL;
}

static struct lh_error *add_ranges(struct dwarf_index *index, range_index *ranges, Dwarf_Die *die,
                                   void *owner)
{
    Dwarf_Addr base, start, end;
    ptrdiff_t cursor = 0;
    // Code that the linker discarded keeps its DWARF, moved to address 0, over code that is there.
    while ((cursor = dwarf_ranges(die, cursor, &base, &start, &end)) > 0)
        if (range_index_find(&index->code, start))
            LH_TRY_ALLOC(range_index_add(index->arena, ranges, start, end, owner));
    if (cursor < 0)
        dwarf_index_note_damage(index);
    return NULL;
}

/// libdw zeroes the entry of a unit whose version it does not know.
static bool is_unit(Dwarf_Die *die)
{
    int tag = die->addr ? dwarf_tag(die) : 0;
    return tag == DW_TAG_compile_unit || tag == DW_TAG_partial_unit || tag == DW_TAG_type_unit ||
           tag == DW_TAG_skeleton_unit;
}

static struct lh_error *index_units(struct dwarf_index *index)
{
    Dwarf_CU *cursor = NULL;
    Dwarf_Die die;
    uint8_t type;
    int status;
    while ((status = dwarf_get_units(index->dwarf, cursor, &cursor, NULL, &type, &die, NULL)) ==
           0) {
        if (!is_unit(&die))
            note(index, "the debug information is damaged: a unit cannot be read");
        index->is_split |= type == DW_UT_skeleton;
        if (type == DW_UT_skeleton)
            note(index, "split DWARF (.dwo files) is not read, so inlined frames are missing");
        if (type != DW_UT_compile && type != DW_UT_skeleton)
            continue;
        struct unit *unit = LH_NEW(index->arena, struct unit, 1);
        LH_TRY_ALLOC(unit);
        unit->die = die;
        LH_TRY(add_ranges(index, &index->units, &die, unit));
    }
    if (status < 0)
        dwarf_index_note_damage(index);
    range_index_seal(&index->units);
    return NULL;
}

static void attach_shared(struct dwarf_index *index, Elf *shared)
{
    const char *path;
    const void *wanted;
    ssize_t wanted_len = dwelf_dwarf_gnu_debugaltlink(index->dwarf, &path, &wanted);
    struct lh_bytes id = shared ? elf_build_id(shared) : (struct lh_bytes){0};
    bool fits =
        wanted_len <= 0 || (id.len == (size_t)wanted_len && memcmp(id.data, wanted, id.len) == 0);
    if (shared && fits)
        index->shared = dwarf_begin_elf(shared, DWARF_C_READ, NULL);
    if (index->shared)
        dwarf_setalt(index->dwarf, index->shared);
    else if (wanted_len > 0)
        index->shared_problem =
            shared ? "the shared debug file (dwz) is damaged or of another build, so inlined "
                     "functions may lack names"
                   : "the shared debug file (dwz) is missing, so inlined functions may lack names";
}

/// libdw passes over a section that it cannot unpack, which would look like having no DWARF.
static struct lh_error *unpack_section(Elf_Scn *section, const GElf_Shdr *header)
{
    GElf_Chdr packing;
    if (!(header->sh_flags & SHF_COMPRESSED) || elf_compress(section, 0, 0) >= 0)
        return NULL;
    if (gelf_getchdr(section, &packing) && packing.ch_type == ZSTD_COMPRESSION)
        return lh_error_new(LH_UNSUPPORTED, "this libelf does not support zstd-compressed DWARF");
    return lh_error_new(LH_MALFORMED, "the compressed DWARF is damaged");
}

struct lh_error *dwarf_index_open(struct dwarf_index *index, Elf *elf, Elf *shared)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_section_named(elf, ".debug_info", &header);
    if (!section && !(section = elf_section_named(elf, ".zdebug_info", &header)))
        return NULL;
    LH_TRY(unpack_section(section, &header));
    index->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    if (!index->dwarf)
        return lh_error_new(LH_MALFORMED, "the DWARF is damaged: %s", dwarf_errmsg(-1));
    attach_shared(index, shared);
    LH_TRY(index_code(index, elf));
    return index_units(index);
}

void dwarf_index_close(struct dwarf_index *index)
{
    dwarf_end(index->dwarf);
    dwarf_end(index->shared);
    *index = (struct dwarf_index){.arena = index->arena};
}

/// Goes into everything: functions are also found in namespaces, classes and other functions.
static struct lh_error *index_functions(struct dwarf_index *index, struct unit *unit,
                                        Dwarf_Die *parent, int nesting)
{
    Dwarf_Die die;
    int status = nesting < MAX_NESTING ? dwarf_child(parent, &die) : 1;
    for (; status == 0; status = dwarf_siblingof(&die, &die)) {
        if (dwarf_tag(&die) == DW_TAG_subprogram &&
            (dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges))) {
            Dwarf_Die *function = lh_arena_copy(index->arena, &die, sizeof die);
            LH_TRY_ALLOC(function);
            LH_TRY(add_ranges(index, &unit->functions, function, function));
        }
        LH_TRY(index_functions(index, unit, &die, nesting + 1));
    }
    if (status < 0)
        dwarf_index_note_damage(index);
    return NULL;
}

struct lh_error *dwarf_index_find(struct dwarf_index *index, uint64_t address,
                                  struct dwarf_place *place)
{
    *place = (struct dwarf_place){0};
    for (const struct range *range = range_index_find(&index->units, address);
         range && !place->function; range = range_index_next(&index->units, address, range)) {
        struct unit *unit = range->owner;
        if (!unit->is_indexed) {
            LH_TRY(index_functions(index, unit, &unit->die, 0));
            range_index_seal(&unit->functions);
            unit->is_indexed = true;
        }
        const struct range *function = range_index_find(&unit->functions, address);
        if (function || !place->unit)
            *place = (struct dwarf_place){&unit->die, function ? function->owner : NULL};
    }
    return NULL;
}
