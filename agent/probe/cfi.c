// The formats are those of the Linux Standard Base ("Exception Frames") and of DWARF 5, 6.4.
#include "agent/probe/cfi.h"

#include "agent/probe/arch.h"

enum { MOST_REMEMBERED = 8, LARGEST_CFA_OFFSET = (1 << 27) - 1 };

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
    GNU_ARGS_SIZE = 0x2e,
    // These three have an operand in their low bits.
    ADVANCE_LOC = 0x40,
    OFFSET = 0x80,
    RESTORE = 0xc0,
    OPERAND_BITS = 0x3f,
};

/// A read past the end yields zero and marks the cursor failed.
struct cursor {
    struct lh_bytes rest;
    bool failed;
};

/// Where the caller's value of a register is.
struct place {
    enum { UNCHANGED, NOWHERE, ON_STACK, ELSEWHERE } how;
    int64_t offset;
};

struct state {
    uint64_t cfa_register; // UINT64_MAX for an expression
    int64_t cfa_offset;
    struct place fp, return_address;
};

/// A CIE, with what its instructions and an FDE's have done so far.
struct machine {
    uint64_t code_factor, data_factor, return_register;
    uint8_t address_encoding;
    bool has_augmentation;
    uintptr_t location;
    struct state now, initial, remembered[MOST_REMEMBERED];
    size_t remembered_count;
};

static struct cursor take(struct cursor *in, uint64_t len)
{
    if (in->failed || len > in->rest.len) {
        *in = (struct cursor){.failed = true};
        return *in;
    }
    struct cursor part = {.rest = {in->rest.data, len}};
    in->rest = (struct lh_bytes){in->rest.data + len, in->rest.len - len};
    return part;
}

static uint64_t read_fixed(struct cursor *in, size_t len)
{
    struct lh_bytes bytes = take(in, len).rest;
    uint64_t value = 0;
    for (size_t i = 0; i < bytes.len; i++)
        value |= (uint64_t)bytes.data[i] << 8 * i;
    return value;
}

static uint64_t read_leb128(struct cursor *in, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = read_fixed(in, 1);
        value |= (byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return is_signed && byte & 0x40 ? value | -(UINT64_C(0x40) << shift) : value;
    }
    in->failed = true;
    return 0;
}

static uint64_t read_unsigned(struct cursor *in)
{
    return read_leb128(in, false);
}

static uint64_t read_signed(struct cursor *in)
{
    return read_leb128(in, true);
}

static uint64_t read_number(struct cursor *in, uint8_t encoding)
{
    switch (encoding & FORMAT_BITS) {
    case ABSOLUTE:
    case UDATA8:
    case SDATA8:
        return read_fixed(in, 8);
    case UDATA4:
        return read_fixed(in, 4);
    case SDATA4:
        return (uint64_t)(int32_t)read_fixed(in, 4);
    case UDATA2:
        return read_fixed(in, 2);
    case SDATA2:
        return (uint64_t)(int16_t)read_fixed(in, 2);
    case ULEB128:
        return read_unsigned(in);
    case SLEB128:
        return read_signed(in);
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
    uint8_t version = read_fixed(&in, 1), section_encoding = read_fixed(&in, 1);
    uint8_t count_encoding = read_fixed(&in, 1), table_encoding = read_fixed(&in, 1);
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
    uint64_t len = read_fixed(&in, 4);
    return take(&in, len);
}

static bool read_augmentation(struct cursor letters, struct cursor data, struct machine *machine)
{
    for (uint64_t letter; (letter = read_fixed(&letters, 1));) {
        if (letter == 'R')
            machine->address_encoding = read_fixed(&data, 1);
        else if (letter == 'P')
            read_number(&data, read_fixed(&data, 1));
        else if (letter == 'L')
            take(&data, 1);
        else
            return false;
    }
    return !data.failed;
}

/// Leaves `in` at the CIE's instructions.
static bool read_cie(struct cursor *in, struct machine *machine)
{
    uint64_t id = read_fixed(in, 4), version = read_fixed(in, 1);
    struct cursor letters = *in;
    while (read_fixed(in, 1))
        continue;
    machine->code_factor = read_unsigned(in);
    machine->data_factor = read_signed(in);
    machine->return_register = version == 1 ? read_fixed(in, 1) : read_unsigned(in);
    if (in->failed || id != 0 || (version != 1 && version != 3))
        return false;
    uint64_t first_letter = read_fixed(&letters, 1);
    machine->has_augmentation = first_letter == 'z';
    if (!machine->has_augmentation)
        return first_letter == 0;
    return read_augmentation(letters, take(in, read_unsigned(in)), machine);
}

static void set_place(struct machine *machine, uint64_t number, struct place place)
{
    if (number == ARCH_DWARF_FP)
        machine->now.fp = place;
    else if (number == machine->return_register)
        machine->now.return_address = place;
}

static void save_register(struct machine *machine, uint64_t number, uint64_t factored_offset)
{
    set_place(machine, number,
              (struct place){ON_STACK, (int64_t)(factored_offset * machine->data_factor)});
}

static void restore_register(struct machine *machine, uint64_t number)
{
    set_place(machine, number,
              number == ARCH_DWARF_FP ? machine->initial.fp : machine->initial.return_address);
}

/// The instructions whose first operand is the register that they describe.
static bool place_register(struct machine *machine, uint8_t instruction, struct cursor *in)
{
    uint64_t number = read_unsigned(in);
    switch (instruction) {
    case OFFSET_EXTENDED:
    case OFFSET_EXTENDED_SF:
        save_register(machine, number, read_leb128(in, instruction == OFFSET_EXTENDED_SF));
        return true;
    case RESTORE_EXTENDED:
        restore_register(machine, number);
        return true;
    case UNDEFINED:
    case SAME_VALUE:
        set_place(machine, number,
                  (struct place){.how = instruction == UNDEFINED ? NOWHERE : UNCHANGED});
        return true;
    case REGISTER:
    case VAL_OFFSET:
    case VAL_OFFSET_SF:
        read_unsigned(in);
        break;
    case EXPRESSION:
    case VAL_EXPRESSION:
        take(in, read_unsigned(in));
        break;
    default:
        return false;
    }
    set_place(machine, number, (struct place){.how = ELSEWHERE});
    return true;
}

static bool execute_extended(struct machine *machine, uint8_t instruction, struct cursor *in)
{
    struct state *now = &machine->now;
    if (instruction == DEF_CFA || instruction == DEF_CFA_SF || instruction == DEF_CFA_REGISTER)
        now->cfa_register = read_unsigned(in);
    switch (instruction) {
    case NOP:
    case DEF_CFA_REGISTER:
        return true;
    case DEF_CFA:
    case DEF_CFA_OFFSET:
        now->cfa_offset = (int64_t)read_unsigned(in);
        return true;
    case DEF_CFA_SF:
    case DEF_CFA_OFFSET_SF:
        now->cfa_offset = (int64_t)(read_signed(in) * machine->data_factor);
        return true;
    case DEF_CFA_EXPRESSION:
        now->cfa_register = UINT64_MAX;
        take(in, read_unsigned(in));
        return true;
    case SET_LOC:
        machine->location = read_address(in, machine->address_encoding);
        return true;
    case ADVANCE_LOC1:
    case ADVANCE_LOC2:
    case ADVANCE_LOC4:
        machine->location +=
            read_fixed(in, (size_t)1 << (instruction - ADVANCE_LOC1)) * machine->code_factor;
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
        read_unsigned(in);
        return true;
    default:
        return place_register(machine, instruction, in);
    }
}

static bool run_until(struct machine *machine, struct cursor in, uintptr_t address)
{
    while (in.rest.len && !in.failed && machine->location <= address) {
        uint8_t instruction = read_fixed(&in, 1), operand = instruction & OPERAND_BITS;
        if (instruction >= RESTORE)
            restore_register(machine, operand);
        else if (instruction >= OFFSET)
            save_register(machine, operand, read_unsigned(&in));
        else if (instruction >= ADVANCE_LOC)
            machine->location += operand * machine->code_factor;
        else if (!execute_extended(machine, instruction, &in))
            return false;
    }
    return !in.failed;
}

static bool is_near_cfa(struct place place)
{
    return place.how == ON_STACK && place.offset >= INT16_MIN && place.offset <= INT16_MAX;
}

static union cfi_rule rule_of(const struct state *state)
{
    union cfi_rule rule = {.bits = 0};
    if (state->return_address.how == NOWHERE) {
        rule.base = CFI_OUTERMOST;
        return rule;
    }
    if ((state->cfa_register != ARCH_DWARF_SP && state->cfa_register != ARCH_DWARF_FP) ||
        state->cfa_offset < 0 || state->cfa_offset > LARGEST_CFA_OFFSET ||
        !is_near_cfa(state->return_address))
        return rule;
    rule.base = state->cfa_register == ARCH_DWARF_SP ? CFI_FROM_SP : CFI_FROM_FP;
    rule.cfa_offset = (int)state->cfa_offset;
    rule.return_offset = (int16_t)state->return_address.offset;
    if (is_near_cfa(state->fp)) {
        rule.fp = CFI_FP_SAVED;
        rule.fp_offset = (int16_t)state->fp.offset;
    } else if (state->fp.how != UNCHANGED) {
        rule.fp = CFI_FP_LOST;
    }
    return rule;
}

union cfi_rule cfi_rule_at(const struct image *image, uintptr_t address)
{
    const union cfi_rule unknown = {.bits = 0};
    struct cursor fde = open_record(image, find_fde(image_unwind_index(image), address));
    uintptr_t cie_pointer = (uintptr_t)fde.rest.data;
    struct cursor cie = open_record(image, cie_pointer - read_fixed(&fde, 4));
    struct machine machine = {.now.cfa_register = UINT64_MAX};
    if (fde.failed || !read_cie(&cie, &machine))
        return unknown;

    uintptr_t start = read_address(&fde, machine.address_encoding);
    uint64_t code_bytes = read_number(&fde, machine.address_encoding);
    if (machine.has_augmentation)
        take(&fde, read_unsigned(&fde));
    if (address - start >= code_bytes || !run_until(&machine, cie, UINTPTR_MAX))
        return unknown;
    machine.initial = machine.now;
    machine.location = start;
    return run_until(&machine, fde, address) ? rule_of(&machine.now) : unknown;
}
