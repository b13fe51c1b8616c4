// The input is an image's .eh_frame_hdr and all that follows. So that the fuzzer need not find a
// valid index and CIE by chance, it is also tried as the instructions of a well-formed FDE.
#include <stdlib.h>
#include <sys/auxv.h>

#include "agent/probe/expression.h"
#include "agent/probe/system.h"
#include "tests/fuzz/fuzz.h"

enum { CODE_OFFSET = 0x1000, FDE_OFFSET = 44 };

// clang-format off
static const uint8_t preamble[] = {
    1, 0x1b, 0x03, 0x3b,  0, 0, 0, 0,  1, 0, 0, 0,  0, 0x10, 0, 0,  FDE_OFFSET, 0, 0, 0, // the index
    20, 0, 0, 0,  0, 0, 0, 0,  1, 'z', 'R', 0,  1, 0x78, 16, 1, 0x1b,  0x0c, 7, 8, 0x90, 1, 0, 0, // a CIE
    0, 0, 0, 0,  28, 0, 0, 0,  0xcc, 0x0f, 0, 0,  0, 1, 0, 0,  0, // an FDE, but for its length
};
// clang-format on

static void evaluate(const struct cfi_row *row, struct cfi_place place)
{
    if (place.how != CFI_AT_EXPRESSION && place.how != CFI_IS_EXPRESSION)
        return;
    // A sanitizer would object to reads of memory that the kernel calls readable, so there is none
    // but this.
    static const uintptr_t words[64] = {1, 2, 3};
    struct readable memory = {
        .origin = (uintptr_t)words, .room_bytes = sizeof words, .checked_page = UINTPTR_MAX};
    struct registers registers = {.values = {[ARCH_DWARF_SP] = (uintptr_t)words}, .known = 0xff};
    expression_evaluate(cfi_expression(row, place), &memory.origin, &registers, &memory,
                        &(uintptr_t){0});
}

/// These two stand in for the probe's own.
bool system_is_readable(LH_UNUSED uintptr_t address)
{
    return false;
}

uintptr_t system_auxiliary(unsigned long type)
{
    return getauxval(type);
}

static void read_table(const uint8_t *table, size_t size)
{
    const Elf64_Phdr segments[] = {{.p_type = PT_LOAD, .p_flags = PF_R, .p_memsz = size},
                                   {.p_type = PT_GNU_EH_FRAME, .p_memsz = size}};
    struct image image = {(uintptr_t)table, "", segments, LH_COUNT(segments)};
    for (uintptr_t offset = CODE_OFFSET; offset < CODE_OFFSET + 256; offset += 85) {
        struct cfi_row row;
        bool has_row = cfi_row_at(&image, image.bias + offset, &row);
        if (has_row != (cfi_rule_at(&image, image.bias + offset).base != CFI_NO_ROW))
            abort();
        if (!has_row)
            continue;
        evaluate(&row, row.places.cfa);
        for (size_t i = 0; i < ARCH_DWARF_REGISTERS; i++)
            evaluate(&row, row.places.registers[i]);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_table(data, size);
    uint8_t *table = malloc(sizeof preamble + size);
    if (!table)
        return 0;
    memcpy(table, preamble, sizeof preamble);
    memcpy(table + sizeof preamble, data, size);
    uint32_t fde_bytes = (uint32_t)(sizeof preamble + size - FDE_OFFSET - sizeof fde_bytes);
    memcpy(table + FDE_OFFSET, &fde_bytes, sizeof fde_bytes);
    read_table(table, sizeof preamble + size);
    free(table);
    return 0;
}
