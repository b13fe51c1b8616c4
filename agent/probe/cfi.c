// The formats are those of the Linux Standard Base ("Exception Frames") and of DWARF 5, 6.4.
#include "agent/probe/cfi.h"

#include "agent/probe/cursor.h"

enum { MOST_REMEMBERED = 4, LARGEST_CFA_OFFSET = (1 << 26) - 1 };

enum pointer_encoding {
    ABSOLUTE = 0x00,
    ULEB128 = 0x01,
    UDATA2 = 0x02,
    UDATA4 = 0x03,
    UDATA8 = 0x04,
    SLEB128 = 0x09,
    SDATA2 = 0x0a,
    SDATA4 = 0x0b,
    SDATA8 = 0x0c,
    FORMAT_BITS = 0x0f,
    FROM_HERE = 0x10,
    FROM_INDEX = 0x30,
    ORIGIN_BITS = 0xf0,
};

enum instruction {
    NOP,
    SET_LOC,
    ADVANCE_LOC1,
    ADVANCE_LOC2,
    ADVANCE_LOC4,
    OFFSET_EXTENDED,
    RESTORE_EXTENDED,
    UNDEFINED,
    SAME_VALUE,
    REGISTER,
    REMEMBER_STATE,
    RESTORE_STATE,
    DEF_CFA,
    DEF_CFA_REGISTER,
    DEF_CFA_OFFSET,
    DEF_CFA_EXPRESSION,
    EXPRESSION,
    OFFSET_EXTENDED_SF,
    DEF_CFA_SF,
    DEF_CFA_OFFSET_SF,
    VAL_OFFSET,
    VAL_OFFSET_SF,
    VAL_EXPRESSION,
    // On arm64, these say that the return address is signed from here on, or no longer.
    NEGATE_RA_STATE_WITH_PC = 0x2c,
    NEGATE_RA_STATE,
    GNU_ARGS_SIZE,
    GNU_NEGATIVE_OFFSET_EXTENDED,
    // These three have an operand in their low bits.
    ADVANCE_LOC = 0x40,
    OFFSET = 0x80,
    RESTORE = 0xc0,
    OPERAND_BITS = 0x3f,
};

/// A CIE, with what its instructions and an FDE's have done so far.
struct machine {
    struct cfi_row *row;
    uint64_t code_factor, data_factor;
    uint8_t address_encoding;
    bool has_augmentation;
    uintptr_t location;
    size_t remembered_count;
    struct cfi_places initial, *remembered;
};

static uint64_t read_number(struct cursor *in, uint8_t encoding)
{
    switch (encoding & FORMAT_BITS) {
    case ABSOLUTE:
    case UDATA8:
    case SDATA8:
        return cursor_fixed(in, 8);
    case UDATA4:
        return cursor_fixed(in, 4);
    case SDATA4:
        return (uint64_t)(int32_t)cursor_fixed(in, 4);
    case UDATA2:
        return cursor_fixed(in, 2);
    case SDATA2:
        return (uint64_t)(int16_t)cursor_fixed(in, 2);
    case ULEB128:
        return cursor_unsigned(in);
    case SLEB128:
        return cursor_signed(in);
    default:
        in->failed = true;
        return 0;
    }
}

static uintptr_t read_address(struct cursor *in, uint8_t encoding)
{
    uintptr_t origin = (encoding & ORIGIN_BITS) == FROM_HERE ? (uintptr_t)in->rest.data : 0;
    in->failed |= !origin && encoding & ORIGIN_BITS;
    return origin + read_number(in, encoding);
}

static uintptr_t index_entry(struct lh_bytes index, const uint8_t *table, size_t word)
{
    int32_t offset;
    memcpy(&offset, table + word * sizeof offset, sizeof offset);
    return (uintptr_t)index.data + (uintptr_t)(intptr_t)offset;
}

/// The last FDE that starts at or before `address`, or 0.
static uintptr_t find_fde(struct lh_bytes index, uintptr_t address)
{
    struct cursor in = {.rest = index};
    uint8_t version = cursor_fixed(&in, 1), section_encoding = cursor_fixed(&in, 1);
    uint8_t count_encoding = cursor_fixed(&in, 1), table_encoding = cursor_fixed(&in, 1);
    read_number(&in, section_encoding);
    size_t low = 0, high = read_number(&in, count_encoding);
    if (in.failed || version != 1 || table_encoding != (FROM_INDEX | SDATA4) ||
        high > in.rest.len / 8)
        return 0;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (index_entry(index, in.rest.data, 2 * middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? index_entry(index, in.rest.data, 2 * low - 1) : 0;
}

/// The body of the CIE or FDE at `address`.
static struct cursor open_record(const struct image *image, uintptr_t address)
{
    struct cursor in = {.rest = image_bytes_from(image, address)};
    uint64_t len = cursor_fixed(&in, 4);
    return cursor_take(&in, len);
}

static bool read_augmentation(struct cursor letters, struct cursor data, struct machine *machine)
{
    for (uint64_t letter; (letter = cursor_fixed(&letters, 1));) {
        if (letter == 'R')
            machine->address_encoding = cursor_fixed(&data, 1);
        else if (letter == 'P')
            read_number(&data, cursor_fixed(&data, 1));
        else if (letter == 'L')
            cursor_take(&data, 1);
        else if (letter == 'S')
            machine->row->is_signal_frame = true;
        else if (letter != 'B' && letter != 'G') // arm64: the other signing key; a tagged stack
            return false;
    }
    return !data.failed;
}

/// Leaves `in` at the CIE's instructions.
static bool read_cie(struct cursor *in, struct machine *machine)
{
    uint64_t id = cursor_fixed(in, 4), version = cursor_fixed(in, 1);
    struct cursor letters = *in;
    while (cursor_fixed(in, 1))
        continue;
    machine->code_factor = cursor_unsigned(in);
    machine->data_factor = cursor_signed(in);
    uint64_t return_register = version == 1 ? cursor_fixed(in, 1) : cursor_unsigned(in);
    if (in->failed || id != 0 || (version != 1 && version != 3) ||
        return_register >= ARCH_DWARF_REGISTERS)
        return false;
    machine->row->return_register = (uint8_t)return_register;
    uint64_t first_letter = cursor_fixed(&letters, 1);
    machine->has_augmentation = first_letter == 'z';
    if (!machine->has_augmentation)
        return first_letter == 0;
    return read_augmentation(letters, cursor_take(in, cursor_unsigned(in)), machine);
}

static struct cfi_place place_of(enum cfi_how how, uint64_t number)
{
    bool fits = (int64_t)number == (int32_t)number;
    return (struct cfi_place){.how = fits ? how : CFI_NOWHERE, .number = (int32_t)number};
}

static struct cfi_place read_expression(struct machine *machine, enum cfi_how how,
                                        struct cursor *in)
{
    struct lh_bytes code = cursor_take(in, cursor_unsigned(in)).rest;
    struct cfi_place place = place_of(code.len <= UINT16_MAX ? how : CFI_NOWHERE,
                                      (uintptr_t)code.data - machine->row->origin);
    place.expression_bytes = (uint16_t)code.len;
    return place;
}

/// Vector registers and the like are of no use in finding a caller.
static void set_place(struct machine *machine, uint64_t number, struct cfi_place place)
{
    if (number < ARCH_DWARF_REGISTERS)
        machine->row->places.registers[number] = place;
}

static void set_offset(struct machine *machine, uint64_t number, enum cfi_how how,
                       uint64_t factored_offset)
{
    set_place(machine, number, place_of(how, factored_offset * machine->data_factor));
}

static void restore_register(struct machine *machine, uint64_t number)
{
    if (number < ARCH_DWARF_REGISTERS)
        set_place(machine, number, machine->initial.registers[number]);
}

/// The instructions whose first operand is the register that they describe.
static bool place_register(struct machine *machine, uint8_t instruction, struct cursor *in)
{
    uint64_t number = cursor_unsigned(in);
    switch (instruction) {
    case OFFSET_EXTENDED:
    case OFFSET_EXTENDED_SF:
        set_offset(machine, number, CFI_AT_OFFSET,
                   cursor_leb128(in, instruction == OFFSET_EXTENDED_SF));
        return true;
    case GNU_NEGATIVE_OFFSET_EXTENDED:
        set_offset(machine, number, CFI_AT_OFFSET, -cursor_unsigned(in));
        return true;
    case VAL_OFFSET:
    case VAL_OFFSET_SF:
        set_offset(machine, number, CFI_IS_OFFSET, cursor_leb128(in, instruction == VAL_OFFSET_SF));
        return true;
    case RESTORE_EXTENDED:
        restore_register(machine, number);
        return true;
    case UNDEFINED:
    case SAME_VALUE:
        set_place(machine, number,
                  place_of(instruction == UNDEFINED ? CFI_NOWHERE : CFI_UNCHANGED, 0));
        return true;
    case REGISTER:
        set_place(machine, number, place_of(CFI_IN_REGISTER, cursor_unsigned(in)));
        return true;
    case EXPRESSION:
        set_place(machine, number, read_expression(machine, CFI_AT_EXPRESSION, in));
        return true;
    case VAL_EXPRESSION:
        set_place(machine, number, read_expression(machine, CFI_IS_EXPRESSION, in));
        return true;
    default:
        return false;
    }
}

static bool execute_extended(struct machine *machine, uint8_t instruction, struct cursor *in)
{
    struct cfi_places *now = &machine->row->places;
    if (instruction == DEF_CFA || instruction == DEF_CFA_SF || instruction == DEF_CFA_REGISTER)
        now->cfa = place_of(CFI_IN_REGISTER, cursor_unsigned(in));
    switch (instruction) {
    case NOP:
    case DEF_CFA_REGISTER:
    case NEGATE_RA_STATE:
    case NEGATE_RA_STATE_WITH_PC:
        return true;
    case DEF_CFA:
    case DEF_CFA_OFFSET:
        now->cfa_offset = (int64_t)cursor_unsigned(in);
        return true;
    case DEF_CFA_SF:
    case DEF_CFA_OFFSET_SF:
        now->cfa_offset = (int64_t)(cursor_signed(in) * machine->data_factor);
        return true;
    case DEF_CFA_EXPRESSION:
        now->cfa = read_expression(machine, CFI_IS_EXPRESSION, in);
        return true;
    case SET_LOC:
        machine->location = read_address(in, machine->address_encoding);
        return true;
    case ADVANCE_LOC1:
    case ADVANCE_LOC2:
    case ADVANCE_LOC4:
        machine->location +=
            cursor_fixed(in, (size_t)1 << (instruction - ADVANCE_LOC1)) * machine->code_factor;
        return true;
    case REMEMBER_STATE:
        if (machine->remembered_count == MOST_REMEMBERED)
            return false;
        machine->remembered[machine->remembered_count++] = *now;
        return true;
    case RESTORE_STATE:
        if (machine->remembered_count == 0)
            return false;
        *now = machine->remembered[--machine->remembered_count];
        return true;
    case GNU_ARGS_SIZE:
        cursor_unsigned(in);
        return true;
    default:
        return place_register(machine, instruction, in);
    }
}

static bool run_until(struct machine *machine, struct cursor in, uintptr_t address)
{
    while (in.rest.len && !in.failed && machine->location <= address) {
        uint8_t instruction = cursor_fixed(&in, 1), operand = instruction & OPERAND_BITS;
        if (instruction >= RESTORE)
            restore_register(machine, operand);
        else if (instruction >= OFFSET)
            set_offset(machine, operand, CFI_AT_OFFSET, cursor_unsigned(&in));
        else if (instruction >= ADVANCE_LOC)
            machine->location += operand * machine->code_factor;
        else if (!execute_extended(machine, instruction, &in))
            return false;
    }
    return !in.failed;
}

bool cfi_row_at(const struct image *image, uintptr_t address, struct cfi_row *row)
{
    *row = (struct cfi_row){.origin = find_fde(image_unwind_index(image), address)};
    struct cursor fde = open_record(image, row->origin);
    uintptr_t cie_pointer = (uintptr_t)fde.rest.data;
    struct cursor cie = open_record(image, cie_pointer - cursor_fixed(&fde, 4));
    struct cfi_places remembered[MOST_REMEMBERED];
    struct machine machine = {.row = row, .remembered = remembered};
    if (fde.failed || !read_cie(&cie, &machine))
        return false;

    uintptr_t start = read_address(&fde, machine.address_encoding);
    uint64_t code_bytes = read_number(&fde, machine.address_encoding);
    if (machine.has_augmentation)
        cursor_take(&fde, cursor_unsigned(&fde));
    if (address - start >= code_bytes || !run_until(&machine, cie, UINTPTR_MAX))
        return false;
    machine.initial = row->places;
    machine.location = start;
    return run_until(&machine, fde, address);
}

static bool is_near_cfa(struct cfi_place place)
{
    return place.how == CFI_AT_OFFSET && place.number >= INT16_MIN && place.number < 0;
}

static bool has_plain_cfa(const struct cfi_places *places)
{
    return places->cfa.how == CFI_IN_REGISTER &&
           (places->cfa.number == ARCH_DWARF_SP || places->cfa.number == ARCH_DWARF_FP) &&
           places->cfa_offset >= 0 && places->cfa_offset <= LARGEST_CFA_OFFSET &&
           places->registers[ARCH_DWARF_SP].how == CFI_UNCHANGED;
}

union cfi_rule cfi_rule_at(const struct image *image, uintptr_t address)
{
    struct cfi_row row;
    if (!cfi_row_at(image, address, &row))
        return (union cfi_rule){.base = CFI_NO_ROW};
    struct cfi_place back = row.places.registers[row.return_register];
    struct cfi_place fp = row.places.registers[ARCH_DWARF_FP];
    if (back.how == CFI_NOWHERE)
        return (union cfi_rule){.base = CFI_OUTERMOST};
    if (row.is_signal_frame || !has_plain_cfa(&row.places) || !is_near_cfa(back) ||
        (fp.how > CFI_NOWHERE && !is_near_cfa(fp)))
        return (union cfi_rule){.base = CFI_NEEDS_ROW};
    union cfi_rule rule = {.base =
                               row.places.cfa.number == ARCH_DWARF_SP ? CFI_FROM_SP : CFI_FROM_FP,
                           .cfa_offset = (int)row.places.cfa_offset,
                           .return_offset = (int16_t)back.number,
                           .fp_offset = (int16_t)fp.number};
    if (fp.how != CFI_UNCHANGED)
        rule.fp = fp.how == CFI_NOWHERE ? CFI_FP_LOST : CFI_FP_SAVED;
    return rule;
}
