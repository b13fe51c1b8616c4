// The one error convention: what can fail returns NULL on success, or an error that the caller
// owns. Each layer wraps it with what it was doing; whoever handles it reports it once and frees
// it.
#pragma once

#include <stdbool.h>

#include "base/macros.h"

/// These numbers travel on the wire: add to the end only.
enum lh_code {
    LH_FAILED = 1,  // nothing more specific is known
    LH_NO_MEMORY,   // the system's, or an arena's limit
    LH_USAGE,       // the person asked for something that makes no sense
    LH_MALFORMED,   // bytes from outside break their format
    LH_LIMIT,       // well formed, but beyond a stated limit
    LH_NOT_FOUND,   //
    LH_DENIED,      // credentials, role or policy
    LH_UNAVAILABLE, // the other side is away; trying again may work
    LH_UNSUPPORTED, // a version or feature that this build does not know
    LH_DISPLACED,   // another with the same identity has taken this one's place
};

struct lh_error {
    enum lh_code code;
    const char *message;
};

LH_MUST_USE LH_PRINTF(2, 3)
    __attribute__((returns_nonnull)) struct lh_error *lh_error_new(enum lh_code code,
                                                                   const char *format, ...);

/// "FORMAT: what `errnum` means", with a code to match.
LH_MUST_USE LH_PRINTF(2, 3)
    __attribute__((returns_nonnull)) struct lh_error *lh_error_errno(int errnum, const char *format,
                                                                     ...);

/// Needs no memory itself.
LH_MUST_USE __attribute__((returns_nonnull)) struct lh_error *lh_error_no_memory(void);

#ifdef __clang_analyzer__ // it ignores returns_nonnull, and would take a failure for a success
#define LH_NEVER_NULL(call) ((call) ?: (__builtin_unreachable(), (struct lh_error *)0))
#define lh_error_new(...) LH_NEVER_NULL(lh_error_new(__VA_ARGS__))
#define lh_error_errno(...) LH_NEVER_NULL(lh_error_errno(__VA_ARGS__))
#define lh_error_no_memory() LH_NEVER_NULL(lh_error_no_memory())
#endif

/// Takes `cause` and returns "FORMAT: its message" with its code. NULL stays NULL.
LH_MUST_USE LH_PRINTF(2, 3) struct lh_error *lh_error_wrap(struct lh_error *cause,
                                                           const char *format, ...);

void lh_error_free(struct lh_error *error);

/// Frees the error. For a call whose failure needs no explaining.
LH_MUST_USE bool lh_succeeded(struct lh_error *error);

/// Returns the error of `call`, if it has one, from the enclosing function.
#define LH_TRY(call)                                                                               \
    do {                                                                                           \
        struct lh_error *tried_ = (call);                                                          \
        if (tried_)                                                                                \
            return tried_;                                                                         \
    } while (0)

/// Returns "out of memory" from the enclosing function unless `allocation` gave something.
#define LH_TRY_ALLOC(allocation)                                                                   \
    do {                                                                                           \
        if (!(allocation))                                                                         \
            return lh_error_no_memory();                                                           \
    } while (0)
