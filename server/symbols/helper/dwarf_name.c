#include "server/symbols/helper/dwarf_name.h"

#include <dwarf.h>

#include "base/buffer.h"
#include "server/symbols/helper/readable.h"
#include "server/symbols/protocol.h"

enum { MAX_REFERENCES = 16, MAX_STEPS = 512 };

struct writer {
    struct lh_arena *arena;
    struct lh_buffer text;
    int steps; // bounds the work, as a damaged file's references may run in circles
};

static void write_entity(struct writer *out, Dwarf_Die die);
static void write_type(struct writer *out, Dwarf_Die *type);

static void write_text(struct writer *out, const char *text)
{
    if (out->text.len < SYMBOLS_MAX_TEXT_BYTES)
        lh_buffer_append_text(&out->text, text);
}

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *linkage_name(Dwarf_Die *die)
{
    const char *name = text_attribute(die, DW_AT_linkage_name);
    return name ? name : text_attribute(die, DW_AT_MIPS_linkage_name);
}

const char *dwarf_symbol_name(Dwarf_Die *function)
{
    const char *name = linkage_name(function);
    return name ? name : text_attribute(function, DW_AT_name);
}

/// NULL stands for void.
static Dwarf_Die *type_of(Dwarf_Die *die, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    return die ? dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type) : NULL;
}

/// The entry that sits in the entity's own scope.
static Dwarf_Die declaration_of(Dwarf_Die die)
{
    Dwarf_Attribute link;
    Dwarf_Die target;
    for (int i = 0; i < MAX_REFERENCES; i++) {
        if ((!dwarf_attr(&die, DW_AT_abstract_origin, &link) &&
             !dwarf_attr(&die, DW_AT_specification, &link)) ||
            !dwarf_formref_die(&link, &target))
            break;
        die = target;
    }
    return die;
}

/// The namespace, class or function around `die`. Entries have no link upward, but they lie in the
/// order of a walk, so the way down is always through the last child that is not past it.
static bool find_scope(Dwarf_Die *die, Dwarf_Die *scope)
{
    Dwarf_Off target = dwarf_dieoffset(die);
    Dwarf_Die parent, child, sibling;
    if (!dwarf_diecu(die, &parent, NULL, NULL))
        return false;
    for (bool is_found = false; dwarf_child(&parent, &child) == 0; parent = child) {
        while (dwarf_dieoffset(&child) < target && dwarf_siblingof(&child, &sibling) == 0 &&
               dwarf_dieoffset(&sibling) <= target)
            child = sibling;
        if (dwarf_dieoffset(&child) >= target)
            return is_found;
        if (dwarf_tag(&child) != DW_TAG_lexical_block) {
            *scope = child;
            is_found = true;
        }
    }
    return false;
}

static bool is_cpp(Dwarf_Die *die)
{
    enum { CPP_17 = 0x2a, CPP_20 = 0x2b }; // older headers lack them
    Dwarf_Die unit;
    int language = dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 ||
           language == CPP_17 || language == CPP_20;
}

/// False for main and for extern "C", whose symbols are their bare names.
static bool needs_composing(Dwarf_Die *function)
{
    Dwarf_Die declaration = declaration_of(*function), scope;
    if (linkage_name(function) || !(is_cpp(function) || is_cpp(&declaration)))
        return false;
    const char *name = text_attribute(function, DW_AT_name);
    return !dwarf_hasattr_integrate(function, DW_AT_external) || (name && strchr(name, '<')) ||
           (find_scope(&declaration, &scope) && dwarf_tag(&scope) != DW_TAG_namespace);
}

static const char *base_type_name(const char *name)
{
    static const char *const spellings[][2] = {
        {"short int", "short"},
        {"short unsigned int", "unsigned short"},
        {"long int", "long"},
        {"long unsigned int", "unsigned long"},
        {"long long int", "long long"},
        {"long long unsigned int", "unsigned long long"},
        {"__int128 unsigned", "unsigned __int128"},
    };
    for (size_t i = 0; i < LH_COUNT(spellings); i++)
        if (strcmp(name, spellings[i][0]) == 0)
            return spellings[i][1];
    return name;
}

static Dwarf_Die *skip_qualifiers(Dwarf_Die *type)
{
    for (int i = 0; type && i < MAX_REFERENCES; i++) {
        int tag = dwarf_tag(type);
        if (tag != DW_TAG_const_type && tag != DW_TAG_volatile_type && tag != DW_TAG_restrict_type)
            break;
        type = type_of(type, type);
    }
    return type;
}

static bool points_to_const(Dwarf_Die *parameter)
{
    Dwarf_Die type;
    return type_of(skip_qualifiers(type_of(parameter, &type)), &type) &&
           dwarf_tag(&type) == DW_TAG_const_type;
}

struct parameters {
    size_t count;
    bool has_const_this;
};

static void write_each_parameter(struct writer *out, Dwarf_Die *list, struct parameters *seen)
{
    Dwarf_Die die, type;
    for (int status = dwarf_child(list, &die); status == 0 && out->steps < MAX_STEPS;
         status = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_GNU_formal_parameter_pack) {
            out->steps++;
            write_each_parameter(out, &die, seen);
        } else if (tag == DW_TAG_unspecified_parameters) {
            write_text(out, seen->count++ ? ", ..." : "...");
        } else if (tag == DW_TAG_formal_parameter && dwarf_hasattr(&die, DW_AT_artificial)) {
            seen->has_const_this |= points_to_const(&die);
        } else if (tag == DW_TAG_formal_parameter) {
            write_text(out, seen->count++ ? ", " : "");
            write_type(out, skip_qualifiers(type_of(&die, &type)));
        }
    }
}

static void write_parameters(struct writer *out, Dwarf_Die *function)
{
    struct parameters seen = {0};
    write_text(out, "(");
    write_each_parameter(out, function, &seen);
    write_text(out, seen.has_const_this ? ") const" : ")");
}

/// `mark` is what follows the inner type, or goes inside it if that is a function.
static void write_derived_type(struct writer *out, Dwarf_Die *type, const char *mark)
{
    Dwarf_Die storage, result, *inner = type_of(type, &storage);
    if (inner && dwarf_tag(inner) == DW_TAG_subroutine_type) {
        write_type(out, type_of(inner, &result));
        lh_buffer_printf(&out->text, " (%s)", mark);
        write_parameters(out, inner);
    } else {
        write_type(out, inner);
        write_text(out, mark);
    }
}

/// A typedef is spelled out, unless it is the only name that a struct or an enum has.
static void write_typedef(struct writer *out, Dwarf_Die *type)
{
    Dwarf_Die storage, *inner = type_of(type, &storage);
    int tag = inner ? dwarf_tag(inner) : DW_TAG_base_type;
    if ((tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
         tag == DW_TAG_enumeration_type) &&
        !dwarf_diename(inner))
        write_entity(out, *type);
    else
        write_type(out, inner);
}

static void write_type(struct writer *out, Dwarf_Die *type)
{
    static const struct {
        int tag;
        const char *mark;
    } derived[] = {
        {DW_TAG_pointer_type, "*"},
        {DW_TAG_reference_type, "&"},
        {DW_TAG_rvalue_reference_type, "&&"},
        {DW_TAG_const_type, " const"},
        {DW_TAG_volatile_type, " volatile"},
        {DW_TAG_restrict_type, " restrict"},
        {DW_TAG_array_type, "[]"},
    };
    if (++out->steps > MAX_STEPS)
        return;
    if (!type) {
        write_text(out, "void");
        return;
    }
    for (size_t i = 0; i < LH_COUNT(derived); i++) {
        if (derived[i].tag == dwarf_tag(type)) {
            write_derived_type(out, type, derived[i].mark);
            return;
        }
    }
    if (dwarf_tag(type) == DW_TAG_typedef)
        write_typedef(out, type);
    else if (dwarf_tag(type) == DW_TAG_base_type && dwarf_diename(type))
        write_text(out, base_type_name(dwarf_diename(type)));
    else
        write_entity(out, *type);
}

/// gcc gives a lambda's class no name, but calls its members "<lambda>" or "~<lambda>", or has
/// none but the call operator.
static const char *name_of_nameless(Dwarf_Die *die)
{
    if (dwarf_tag(die) == DW_TAG_namespace)
        return "(anonymous namespace)";
    Dwarf_Die member;
    for (int status = dwarf_child(die, &member); status == 0;
         status = dwarf_siblingof(&member, &member)) {
        const char *name = dwarf_diename(&member);
        if (name && (strstr(name, "<lambda>") || strstr(name, "operator()")))
            return "{lambda}";
    }
    return "{unnamed type}";
}

static void write_entity(struct writer *out, Dwarf_Die die)
{
    if (++out->steps > MAX_STEPS)
        return;
    bool is_function =
        dwarf_tag(&die) == DW_TAG_subprogram || dwarf_tag(&die) == DW_TAG_inlined_subroutine;
    if (is_function && dwarf_symbol_name(&die) && !needs_composing(&die)) {
        const char *name = readable_name(out->arena, dwarf_symbol_name(&die));
        out->text.failed |= !name;
        write_text(out, name ? name : "");
        return;
    }
    Dwarf_Die declaration = declaration_of(die), scope;
    if (find_scope(&declaration, &scope)) {
        write_entity(out, scope);
        write_text(out, "::");
    }
    const char *name = text_attribute(&die, DW_AT_name);
    write_text(out, name ? name : name_of_nameless(&die));
    if (is_function)
        write_parameters(out, &declaration);
}

struct lh_error *dwarf_function_name(struct lh_arena *arena, Dwarf_Die *function, char **name)
{
    *name = NULL;
    if (!dwarf_symbol_name(function))
        return NULL;
    struct writer out = {.arena = arena};
    write_entity(&out, *function);
    if (!out.text.failed)
        *name = lh_arena_copy(arena, out.text.data,
                              LH_MIN(out.text.len, (size_t)SYMBOLS_MAX_TEXT_BYTES));
    lh_buffer_deinit(&out.text);
    return *name ? NULL : lh_error_no_memory();
}
