#include "agent/probe/registers.h"

#include "agent/probe/expression.h"
#include "agent/probe/ledger.h"
#include "agent/probe/stubs.h"

enum { MOST_OWN_FRAMES = 32 };

struct step {
    struct cfi_row row;
    const struct registers *callee;
    struct readable memory;
    uintptr_t cfa;
};

static bool copy_register(const struct registers *registers, int64_t number, uintptr_t *value)
{
    if (!registers_know(registers, (uint64_t)number))
        return false;
    *value = registers->values[number];
    return true;
}

static bool evaluate(struct step *step, struct cfi_place place, const uintptr_t *first,
                     uintptr_t *value)
{
    return expression_evaluate(cfi_expression(&step->row, place), first, step->callee,
                               &step->memory, value);
}

static bool find_cfa(struct step *step)
{
    const struct cfi_places *places = &step->row.places;
    if (places->cfa.how == CFI_IS_EXPRESSION)
        return evaluate(step, places->cfa, NULL, &step->cfa);
    if (places->cfa.how != CFI_IN_REGISTER ||
        !copy_register(step->callee, places->cfa.number, &step->cfa))
        return false;
    step->cfa += (uintptr_t)places->cfa_offset;
    return true;
}

static bool recover(struct step *step, int number, uintptr_t *value)
{
    struct cfi_place place = step->row.places.registers[number];
    *value = step->cfa + (uintptr_t)(intptr_t)place.number;
    switch (place.how) {
    case CFI_UNCHANGED:
        return number == ARCH_DWARF_SP ||
               (number != ARCH_DWARF_PC && copy_register(step->callee, number, value));
    case CFI_AT_OFFSET:
        return readable_word(&step->memory, *value, value);
    case CFI_IS_OFFSET:
        return true;
    case CFI_IN_REGISTER:
        return copy_register(step->callee, place.number, value);
    case CFI_AT_EXPRESSION:
        return evaluate(step, place, &step->cfa, value) &&
               readable_word(&step->memory, *value, value);
    case CFI_IS_EXPRESSION:
        return evaluate(step, place, &step->cfa, value);
    default:
        return false;
    }
}

/// Some kernels give their trampoline a table that skips the interrupted function.
static bool find_row(const struct registers *registers, struct cfi_row *row)
{
    uintptr_t pc = registers->values[ARCH_DWARF_PC], address = pc - !registers->is_interrupted;
    struct image image;
    bool has_row = image_find(address, &image) && cfi_row_at(&image, address, row);
    return (has_row && !row->is_signal_frame) || stubs_row_at(pc, registers->is_interrupted, row) ||
           has_row;
}

/// glibc's table for lazy binding on arm64 leaves out the two words that the PLT has pushed, and so
/// has the return address above the CFA.
static size_t bytes_left_out(const struct cfi_row *row)
{
    struct cfi_place back = row->places.registers[row->return_register];
    bool is_above = !row->is_signal_frame && back.how == CFI_AT_OFFSET && back.number >= 0;
    return is_above && ARCH_HAS_LINK_REGISTER ? (size_t)back.number + sizeof(uintptr_t) : 0;
}

bool registers_step_out(struct registers *registers)
{
    struct step step = {.callee = registers,
                        .memory = readable_from(registers->values[ARCH_DWARF_SP])};
    if (!find_row(registers, &step.row) || !find_cfa(&step))
        return false;
    struct registers caller = {.is_interrupted = step.row.is_signal_frame};
    for (int number = 0; number < ARCH_DWARF_REGISTERS; number++)
        caller.known |= (arch_register_set)recover(&step, number, &caller.values[number]) << number;
    if (!registers_know(&caller, ARCH_DWARF_SP) ||
        !copy_register(&caller, step.row.return_register, &caller.values[ARCH_DWARF_PC]))
        return false;
    caller.values[ARCH_DWARF_SP] += bytes_left_out(&step.row);
    caller.values[ARCH_DWARF_PC] = arch_return_address(caller.values[ARCH_DWARF_PC]);
    // The call overwrote the caller's own link register.
    caller.known &= ~registers_bit(step.row.return_register);
    caller.known |= registers_bit(ARCH_DWARF_PC);
    *registers = caller;
    return true;
}

// Hooks note only three registers, to stay fast. The others are found by unwinding from here.
PROBE_OUT_OF_LINE bool registers_catch_up(struct registers *registers, uintptr_t sp)
{
    if (!registers->known) {
        registers->known = arch_read_registers(registers->values);
        registers->is_interrupted = true;
    }
    for (int steps = 0; registers->values[ARCH_DWARF_SP] != sp; steps++)
        if (steps == MOST_OWN_FRAMES + LEDGER_MAX_DEPTH || !registers_step_out(registers))
            return false;
    return true;
}
