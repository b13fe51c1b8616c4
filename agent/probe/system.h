// The kernel, reached without libc: no call here changes errno, is a cancellation point, or can be
// interposed by the host.
#pragma once

#include <stddef.h>
#include <sys/syscall.h>
#include <time.h>

#include "agent/probe/arch.h"
#include "agent/probe/tables.h"
#include "base/macros.h"

/// Static TLS, which needs no allocation and no call to reach.
#define PROBE_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define PROBE_OUT_OF_LINE __attribute__((noinline))
#define PROBE_RARE __attribute__((noinline, cold))
/// For a large array. The linker puts these last, so that the small variables share a page or two.
#define PROBE_TABLE __attribute__((section(".bss.tables")))

/// For what other threads read without the lock. A store also keeps earlier stores before it.
#define PROBE_LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define PROBE_STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

/// SYSTEM_CALL(close, fd) gives the result, or minus the error number.
#define SYSTEM_CALL(...) SYSTEM_CALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYSTEM_CALL_PADDED(name, a, b, c, d, e, f, ...)                                            \
    arch_syscall(SYS_##name, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/// Call before anything below. False if glibc is too old.
bool system_start(void);

/// As getauxval.
uintptr_t system_auxiliary(unsigned long type);

size_t system_page_bytes(void);

int64_t system_now_ns(clockid_t clock);

static inline int64_t system_now_ms(clockid_t clock)
{
    return system_now_ns(clock) / 1000000;
}

/// Zeroed private pages, or NULL. They are listed in probe_tables, which has room for few.
void *system_map(size_t bytes);

/// A huge page would make megabytes of a sparse table resident for the sake of one entry.
void system_avoid_huge_pages(void *start, size_t bytes);

/// Makes the whole pages among these resident at once, where the kernel can. Otherwise each page of
/// a table that is read before it is written faults twice.
void system_populate(void *start, size_t bytes);

/// Asks the kernel whether reading this address would succeed.
bool system_is_readable(uintptr_t address);

/// Zeroed memory that is never given back, so a pointer to it is always safe to follow. NULL if
/// there is none. Needs the lock.
void *system_keep(size_t bytes);
