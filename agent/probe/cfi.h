// Reads what an image's .eh_frame says about stepping out of a frame at some address.
// Any thread; every read stays within the image's segments.
#pragma once

#include "agent/probe/arch.h"
#include "agent/probe/image.h"

/// Where the caller's value of a register is. The CFA is the caller's stack pointer.
enum cfi_how {
    CFI_UNCHANGED,
    CFI_NOWHERE,
    CFI_AT_OFFSET, // from the CFA
    CFI_IS_OFFSET,
    CFI_IN_REGISTER,
    CFI_AT_EXPRESSION,
    CFI_IS_EXPRESSION,
};

struct cfi_place {
    uint16_t how; // enum cfi_how
    uint16_t expression_bytes;
    int32_t number; // an offset, a register, or where an expression is
};

struct cfi_places {
    struct cfi_place cfa; // CFI_IN_REGISTER, to which the offset is added, or CFI_IS_EXPRESSION
    int64_t cfa_offset;
    struct cfi_place registers[ARCH_DWARF_REGISTERS];
};

/// All that the table says of one address.
struct cfi_row {
    struct cfi_places places;
    uintptr_t origin; // of the expressions' places
    uint8_t return_register;
    bool is_signal_frame; // the frame beyond it was interrupted, and made no call
};

/// False if the table has no row for the address, or one that makes no sense.
bool cfi_row_at(const struct image *image, uintptr_t address, struct cfi_row *row);

static inline struct lh_bytes cfi_expression(const struct cfi_row *row, struct cfi_place place)
{
    return (struct lh_bytes){(const uint8_t *)(row->origin + (uintptr_t)(intptr_t)place.number),
                             place.expression_bytes};
}

/// How a rule finds the CFA.
enum cfi_base {
    CFI_NO_ROW,
    CFI_OUTERMOST, // the frame has no caller
    CFI_NEEDS_ROW, // it takes an expression, or some third register
    CFI_FROM_SP,
    CFI_FROM_FP,
};

/// What became of the caller's frame pointer.
enum cfi_fp { CFI_FP_KEPT, CFI_FP_SAVED, CFI_FP_LOST };

/// A row boiled down to one word, which is enough for nearly every frame.
union cfi_rule {
    struct {
        unsigned base : 3; // enum cfi_base
        unsigned fp : 2;   // enum cfi_fp
        signed cfa_offset : 27;
        int16_t return_offset, fp_offset; // from the CFA
    };
    uint64_t bits;
};

union cfi_rule cfi_rule_at(const struct image *image, uintptr_t address);
