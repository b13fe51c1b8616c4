// arch.h for arm64. It runs on any ARMv8.0, where the newer instructions here do nothing or are
// not reached.
#pragma once

#include <elf.h>
#include <sys/auxv.h>

enum { ARCH_DWARF_FP = 29, ARCH_DWARF_SP = 31, ARCH_DWARF_PC = 32, ARCH_DWARF_REGISTERS = 33 };
enum { ARCH_SMALLEST_PAGE_BYTES = 4096, ARCH_LONGEST_CALL_BYTES = 4 };
enum { ARCH_HAS_LINK_REGISTER = true, ARCH_GENERATED_SHIFT = 2 };

#define ARCH_CHEAPEST_LOAD __ATOMIC_RELAXED

typedef uint64_t arch_register_set;

#define ARCH_VDSO_CLOCK "__kernel_clock_gettime"

// The frame record is not at the top of its frame, so the compiler must say where that is.
#ifdef __clang__
#define ARCH_SP_ON_ENTRY() __builtin_sponentry()
#else
#define ARCH_SP_ON_ENTRY() __builtin_dwarf_cfa()
#endif

#define ARCH_CALLER()                                                                              \
    ((struct frame){.pc = arch_return_address((uintptr_t)__builtin_return_address(0)),             \
                    .sp = (uintptr_t)ARCH_SP_ON_ENTRY(),                                           \
                    .fp = *(const uintptr_t *)__builtin_frame_address(0)})

/// Overwriting x30 makes the compiler save the return address first, where the table finds it.
// NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes to it
__attribute__((always_inline)) static inline arch_register_set
arch_read_registers(uintptr_t *values)
{
    __asm__ volatile("stp x19, x20, [%0, 19*8]; stp x21, x22, [%0, 21*8]; stp x23, x24, [%0, 23*8];"
                     "stp x25, x26, [%0, 25*8]; stp x27, x28, [%0, 27*8]; str x29, [%0, 29*8];"
                     "mov x30, sp; str x30, [%0, 31*8]; adr x30, .; str x30, [%0, 32*8]"
                     :
                     : "r"(values)
                     : "x30", "memory");
    return UINT64_C(0x7ff) << 19 | UINT64_C(3) << ARCH_DWARF_SP;
}

/// The size of a frame that holds SVE vectors is in terms of their length, in words.
static inline uint64_t arch_constant_register(uint64_t number)
{
    enum { DWARF_VECTOR_WORDS = 46 };
    if (number != DWARF_VECTOR_WORDS || !(getauxval(AT_HWCAP) & HWCAP_SVE))
        return 0;
    register uint64_t words __asm__("x0");
    __asm__ volatile(".inst 0x04e0e3e0" : "=r"(words)); // cntd x0
    return words;
}

/// An address that was never signed comes out as it was, so nothing need track which were.
static inline uintptr_t arch_return_address(uintptr_t saved)
{
    register uintptr_t address __asm__("x30") = saved;
    __asm__("hint 7" : "+r"(address)); // xpaclri
    return address;
}

static inline uintptr_t arch_untagged(uintptr_t address)
{
    return address << 8 >> 8;
}

static inline int arch_code_protection(struct lh_bytes properties)
{
    struct {
        uint32_t type, bytes, bits;
    } property;
    for (size_t at = 0; at + sizeof property <= properties.len;
         at += 8 + (((size_t)property.bytes + 7) & ~(size_t)7)) {
        memcpy(&property, properties.data + at, sizeof property);
        if (property.type == GNU_PROPERTY_AARCH64_FEATURE_1_AND &&
            property.bits & GNU_PROPERTY_AARCH64_FEATURE_1_BTI && getauxval(AT_HWCAP2) & HWCAP2_BTI)
            return PROT_EXEC | PROT_BTI;
    }
    return PROT_EXEC;
}

/// bl; or blr, with or without authentication.
static inline bool arch_follows_call(const uint8_t *end)
{
    uint32_t call;
    memcpy(&call, end - sizeof call, sizeof call);
    return (uintptr_t)end % sizeof call == 0 &&
           ((call & 0xfc000000) == 0x94000000 || (call & 0xfefff000) == 0xd63f0000);
}

static inline bool arch_count_down(uint64_t *countdown, uint64_t bytes)
{
    uint64_t before = *countdown;
    *countdown = before - bytes;
    return before <= bytes;
}

#define ARCH_ADDRESS_BITS(address, first, count)                                                   \
    ((address) >> (first) & ((UINT64_C(1) << (count)) - 1))

static inline char *arch_thread_pointer(void)
{
    return __builtin_thread_pointer();
}

/// `yield` takes no time on most cores, and a spin would be over before the lock's holder is done.
static inline void arch_pause(void)
{
    __asm__ volatile("isb");
}

/// With the arguments that the loader gives it.
static inline uintptr_t arch_resolve_ifunc(uintptr_t resolver)
{
    const uint64_t has_second_argument = UINT64_C(1) << 62;
    const uint64_t features[] = {3 * sizeof(uint64_t), getauxval(AT_HWCAP), getauxval(AT_HWCAP2)};
    return ((uintptr_t(*)(uint64_t, const uint64_t *))resolver)(features[1] | has_second_argument,
                                                                features);
}

static inline long arch_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}
