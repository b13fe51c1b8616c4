// Lets a subject print where it is, so that tests need no other symbolizer to compare with.
#pragma once

#include <link.h>
#include <stdint.h>
#include <stdio.h>

#define INLINED static inline __attribute__((always_inline))
#define APART __attribute__((noinline))

/// Prints "LABEL OFFSET LINE" for its call.
static APART void mark(const char *label, int line)
{
    uintptr_t call = (uintptr_t)__builtin_return_address(0) - 1;
    printf("%s %zx %d\n", label, call - _r_debug.r_map->l_addr, line);
}

/// The same for an address of data, with no line.
static inline void mark_data(const char *label, const void *address)
{
    printf("%s %zx 0\n", label, (uintptr_t)address - _r_debug.r_map->l_addr);
}

// The barrier keeps the call from becoming a jump.
#define MARK(label)                                                                                \
    do {                                                                                           \
        mark(label, __LINE__);                                                                     \
        __asm__ volatile("" ::: "memory");                                                         \
    } while (0)
