// All that the probe knows about the processor. A port adds its own branch here.
#pragma once

#include <stdbool.h>
#include <stdint.h>

/// What unwinding needs of a frame: the registers just after the call in it returns.
struct frame {
    uintptr_t pc, sp, fp;
};

#if defined(__x86_64__)

enum { ARCH_DWARF_FP = 6, ARCH_DWARF_SP = 7, ARCH_SMALLEST_PAGE_BYTES = 4096 };

#define ARCH_VDSO_CLOCK "__vdso_clock_gettime"

/// The frame of the caller of the function that this is written in, which must not be inlined.
#define ARCH_CALLER()                                                                              \
    ((struct frame){.pc = (uintptr_t)__builtin_return_address(0),                                  \
                    .sp = (uintptr_t)__builtin_frame_address(0) + 16,                              \
                    .fp = *(const uintptr_t *)__builtin_frame_address(0)})

/// Subtracts `bytes`, and tells whether that used the countdown up. Compilers need twice as many
/// instructions for this, which is most of what a malloc costs us.
static inline bool arch_count_down(uint64_t *countdown, uint64_t bytes)
{
    bool used_up;
    __asm__("subq %2, %0" : "+m"(*countdown), "=@ccbe"(used_up) : "r"(bytes));
    return used_up;
}

static inline void arch_pause(void)
{
    __builtin_ia32_pause();
}

static inline uintptr_t arch_resolve_ifunc(uintptr_t resolver)
{
    return ((uintptr_t(*)(void))resolver)();
}

/// Gives minus the error number on failure.
static inline long arch_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

#else
#error "the probe has not been ported to this architecture"
#endif
