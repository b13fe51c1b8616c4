// arch.h for x86-64.
#pragma once

enum { ARCH_DWARF_FP = 6, ARCH_DWARF_SP = 7, ARCH_DWARF_PC = 16, ARCH_DWARF_REGISTERS = 17 };
enum { ARCH_SMALLEST_PAGE_BYTES = 4096, ARCH_LONGEST_CALL_BYTES = 7 };
enum { ARCH_HAS_LINK_REGISTER = false, ARCH_GENERATED_SHIFT = 0 };

#define ARCH_CHEAPEST_LOAD __ATOMIC_ACQUIRE // as every load is

typedef uint32_t arch_register_set;

#define ARCH_VDSO_CLOCK "__vdso_clock_gettime"

#define ARCH_CALLER()                                                                              \
    ((struct frame){.pc = (uintptr_t)__builtin_return_address(0),                                  \
                    .sp = (uintptr_t)__builtin_frame_address(0) + 16,                              \
                    .fp = *(const uintptr_t *)__builtin_frame_address(0)})

// NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes to it
__attribute__((always_inline)) static inline arch_register_set
arch_read_registers(uintptr_t *values)
{
    __asm__ volatile("movq %%rbx, 3*8(%0); movq %%rbp, 6*8(%0); movq %%rsp, 7*8(%0);"
                     "movq %%r12, 12*8(%0); movq %%r13, 13*8(%0); movq %%r14, 14*8(%0);"
                     "movq %%r15, 15*8(%0); leaq 0(%%rip), %%rax; movq %%rax, 16*8(%0)"
                     :
                     : "D"(values)
                     : "rax", "memory");
    return 1U << 3 | 3U << 6 | 0x1fU << 12;
}

static inline uint64_t arch_constant_register(LH_UNUSED uint64_t number)
{
    return 0;
}

static inline uintptr_t arch_return_address(uintptr_t saved)
{
    return saved;
}

static inline uintptr_t arch_untagged(uintptr_t address)
{
    return address;
}

static inline int arch_code_protection(LH_UNUSED struct lh_bytes properties)
{
    return PROT_EXEC;
}

static inline bool arch_follows_call(const uint8_t *end)
{
    for (int bytes = 2; bytes <= ARCH_LONGEST_CALL_BYTES; bytes++)
        if (bytes == 5 ? end[-5] == 0xe8 : end[-bytes] == 0xff && (end[1 - bytes] & 0x38) == 0x10)
            return true;
    return false;
}

/// Compilers need twice as many instructions for this, which is most of what a malloc costs us.
static inline bool arch_count_down(uint64_t *countdown, uint64_t bytes)
{
    bool used_up;
    __asm__("subq %2, %0" : "+m"(*countdown), "=@ccbe"(used_up) : "r"(bytes));
    return used_up;
}

/// Multiplying shifts into another register, which saves an instruction in every free.
#define ARCH_ADDRESS_BITS(address, first, count)                                                   \
    ({                                                                                             \
        uint64_t raised_;                                                                          \
        __asm__("imulq %2, %1, %0"                                                                 \
                : "=r"(raised_)                                                                    \
                : "r"(address), "i"(1 << (64 - (first) - (count)))                                 \
                : "cc");                                                                           \
        raised_ >> (64 - (count));                                                                 \
    })

static inline char *arch_thread_pointer(void)
{
    char *pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

static inline void arch_pause(void)
{
    __builtin_ia32_pause();
}

static inline uintptr_t arch_resolve_ifunc(uintptr_t resolver)
{
    return ((uintptr_t(*)(void))resolver)();
}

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
