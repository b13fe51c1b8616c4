#include "tests/agent/probe/stepper.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"

#if defined(__x86_64__)

// With its trap flag set, the processor does it all.
__asm__(".text\n.globl step_through\nstep_through:\n.cfi_startproc\n"
        " pushf\n .cfi_adjust_cfa_offset 8\n pushf\n .cfi_adjust_cfa_offset 8\n"
        " orw $0x100, (%rsp)\n popf\n .cfi_adjust_cfa_offset -8\n"
        " call *%rsi\n popf\n .cfi_adjust_cfa_offset -8\n ret\n.cfi_endproc\n");

void stepper_arrive(void)
{
}

void stepper_go_on(LH_UNUSED const ucontext_t *context)
{
}

#elif defined(__aarch64__)

// There is no such flag, so a breakpoint goes wherever each instruction may lead.
#define BREAKPOINT 0xd4200000U

static struct {
    uint32_t *place, instruction;
} planted[2];
static size_t planted_count;
static uintptr_t last_pc;

static void overwrite(uint32_t *place, uint32_t instruction)
{
    *place = instruction;
    __builtin___clear_cache((char *)place, (char *)(place + 1));
}

static void plant(uint32_t *place)
{
    uintptr_t page_bytes = (uintptr_t)getpagesize();
    if ((uintptr_t)place == last_pc || *place == BREAKPOINT)
        return;
    if (mprotect((void *)((uintptr_t)place & -page_bytes), page_bytes,
                 PROT_READ | PROT_WRITE | PROT_EXEC))
        abort();
    planted[planted_count].place = place;
    planted[planted_count++].instruction = *place;
    overwrite(place, BREAKPOINT);
}

void step_through(void (*callback)(void), caller_fn *function)
{
    last_pc = 0;
    plant((uint32_t *)(uintptr_t)function);
    function(callback);
}

void stepper_arrive(void)
{
    for (; planted_count; planted_count--)
        overwrite(planted[planted_count - 1].place, planted[planted_count - 1].instruction);
}

static int32_t signed_field(uint32_t instruction, int first, int count)
{
    return (int32_t)(instruction << (32 - first - count)) >> (32 - count);
}

void stepper_go_on(const ucontext_t *context)
{
    const mcontext_t *registers = &context->uc_mcontext;
    uint32_t *pc = (uint32_t *)registers->pc, instruction = *pc;
    if (!last_pc)
        last_pc = registers->regs[30];
    if ((instruction & 0x3fc00000) == 0x08400000) { // a trap would make the exclusive store fail
        while ((*pc & 0x3fc00000) != 0x08000000)
            pc++;
        instruction = *pc;
    }
    if ((instruction & 0x7c000000) == 0x14000000) { // b, bl
        plant(pc + signed_field(instruction, 0, 26));
    } else if ((instruction & 0xff9ffc1f) == 0xd61f0000) { // br, blr, ret
        plant((uint32_t *)registers->regs[instruction >> 5 & 31]);
    } else {
        bool tests_bit = (instruction & 0x7e000000) == 0x36000000;
        plant(pc + 1);
        if (tests_bit || (instruction & 0x7e000000) == 0x34000000 || instruction >> 24 == 0x54)
            plant(pc + signed_field(instruction, 5, tests_bit ? 14 : 19));
    }
}

#endif
