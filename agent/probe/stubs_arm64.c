#include <signal.h>

#include "agent/probe/stubs.h"
#include "agent/probe/system.h"

#if defined(__aarch64__)

enum { INSTRUCTION_BYTES = 4, LINK_REGISTER = 30, LONGEST_PLT_ENTRY = 6 };

#define MOV_X8_RT_SIGRETURN 0xd2801168U
#define SVC 0xd4000001U
#define PUSH_X16_X30 0xa9bf7bf0U
#define BTI_C 0xd503245fU
#define AUTIA1716 0xd503219fU
#define BR_X16 0xd61f0200U
#define BR_X17 0xd61f0220U

/// What the stack pointer points to when a handler returns.
struct signal_frame {
    siginfo_t info;
    ucontext_t context;
};

/// 0, which is no instruction, outside the code of a file. An emulator's trampoline is in no file,
/// but begins a page; so generated code is spared the system call.
static uint32_t instruction_at(uintptr_t pc)
{
    struct image image;
    bool is_readable =
        image_find(pc, &image)
            ? image_bytes_from(&image, pc).len >= INSTRUCTION_BYTES
            : pc % ARCH_SMALLEST_PAGE_BYTES <= INSTRUCTION_BYTES && system_is_readable(pc);
    return is_readable && pc % INSTRUCTION_BYTES == 0 ? *(const uint32_t *)pc : 0;
}

static bool is_trampoline(uintptr_t pc)
{
    return instruction_at(pc) == MOV_X8_RT_SIGRETURN &&
           instruction_at(pc + INSTRUCTION_BYTES) == SVC;
}

/// The kernel saves x0 to x30, sp and pc in a row, which is also how DWARF numbers them.
static void describe_signal_frame(struct cfi_row *row)
{
    *row = (struct cfi_row){.places.cfa = {.how = CFI_IN_REGISTER, .number = ARCH_DWARF_SP},
                            .return_register = ARCH_DWARF_PC,
                            .is_signal_frame = true};
    const size_t first = offsetof(struct signal_frame, context.uc_mcontext.regs);
    for (size_t number = 0; number < ARCH_DWARF_REGISTERS; number++)
        row->places.registers[number] = (struct cfi_place){
            .how = CFI_AT_OFFSET, .number = (int32_t)(first + number * sizeof(uintptr_t))};
}

/// adrp x16; ldr x17, [x16, N]; add x16, x16, N; and the hints that protect them.
static bool prepares_jump(uint32_t instruction)
{
    return (instruction & 0x9f00001f) == 0x90000010 || (instruction & 0xffc003ff) == 0xf9400211 ||
           (instruction & 0xffc003ff) == 0x91000210 || instruction == BTI_C ||
           instruction == AUTIA1716;
}

/// A PLT entry, or a veneer for a distant call: it works out an address and jumps there.
static bool only_jumps_on(uintptr_t pc)
{
    for (int i = 0; i < LONGEST_PLT_ENTRY; i++, pc += INSTRUCTION_BYTES) {
        uint32_t instruction = instruction_at(pc);
        if (!prepares_jump(instruction) && instruction != PUSH_X16_X30)
            return instruction == BR_X16 || instruction == BR_X17;
    }
    return false;
}

/// The PLT's first entry, which leads to lazy binding, begins by pushing two words.
static bool has_pushed(uintptr_t pc)
{
    for (int i = 0; i < LONGEST_PLT_ENTRY; i++) {
        uint32_t instruction = instruction_at(pc -= INSTRUCTION_BYTES);
        if (!prepares_jump(instruction))
            return instruction == PUSH_X16_X30;
    }
    return false;
}

bool stubs_row_at(uintptr_t pc, bool is_interrupted, struct cfi_row *row)
{
    if (is_trampoline(pc) || (is_interrupted && is_trampoline(pc - INSTRUCTION_BYTES))) {
        describe_signal_frame(row);
        return true;
    }
    if (!is_interrupted || !only_jumps_on(pc))
        return false;
    *row = (struct cfi_row){.places.cfa = {.how = CFI_IN_REGISTER, .number = ARCH_DWARF_SP},
                            .places.cfa_offset = has_pushed(pc) ? 2 * sizeof(uintptr_t) : 0,
                            .return_register = LINK_REGISTER};
    return true;
}

#endif
