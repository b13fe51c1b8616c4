// Copies bytes out of a ledger while its probe writes. A part of the ledger reader; header only.
#pragma once

#include "base/file.h"

/// Keeps reads and writes of the ledger in order, which a system call need not do on arm64.
static inline void ledger_fence(void)
{
#if !defined(__x86_64__)
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
#endif
}

/// No later copy is older than this one.
LH_MUST_USE static inline struct lh_error *ledger_copy(int fd, uint64_t offset, void *to,
                                                       size_t len)
{
    struct lh_error *error = lh_read_at(fd, offset, to, len);
    ledger_fence();
    return error;
}
