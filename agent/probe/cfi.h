// Boils an image's .eh_frame down to the one rule that steps out of a frame at some address.
// Any thread; every read stays within the image's segments.
#pragma once

#include "agent/probe/image.h"

/// The register to which an offset is added to get the CFA, which is the caller's stack pointer.
enum cfi_base {
    CFI_UNKNOWN,   // no rule, or one that needs more than these two registers
    CFI_OUTERMOST, // the frame has no caller
    CFI_FROM_SP,
    CFI_FROM_FP,
};

/// What became of the caller's frame pointer.
enum cfi_fp { CFI_FP_KEPT, CFI_FP_SAVED, CFI_FP_LOST };

union cfi_rule {
    struct {
        unsigned base : 2; // enum cfi_base
        unsigned fp : 2;   // enum cfi_fp
        signed cfa_offset : 28;
        int16_t return_offset, fp_offset; // from the CFA
    };
    uint64_t bits;
};

union cfi_rule cfi_rule_at(const struct image *image, uintptr_t address);
