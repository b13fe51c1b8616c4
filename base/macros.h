// Compiler attributes and small generic helpers. Header only, so the probe may use it too.
#pragma once

#include <stddef.h>

#define LH_MUST_USE __attribute__((warn_unused_result))
#define LH_UNUSED __attribute__((unused))
#define LH_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/// Calls `release(&variable)` when the variable leaves its scope.
#define LH_AUTO(release) __attribute__((cleanup(release)))

#define LH_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define LH_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define LH_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define LH_CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

// These three evaluate their arguments twice.
#define LH_MIN(a, b) ((a) < (b) ? (a) : (b))
#define LH_MAX(a, b) ((a) > (b) ? (a) : (b))
#define LH_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define LH_KIB ((size_t)1 << 10)
#define LH_MIB ((size_t)1 << 20)
#define LH_GIB ((size_t)1 << 30)
