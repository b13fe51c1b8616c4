// What leakhound-attach asks of a probe that it loads into a running process. Header only.
//
// The probe starts in its constructor, while dlopen holds the loader's lock, so that no library
// comes or goes meanwhile. A constructor takes no argument, so the request lies at a page boundary
// just above the stack that dlopen is called on. Loaded late with no request, the probe stays idle.
#pragma once

#include "agent/probe/ledger.h"

#define LATE_MAGIC UINT64_C(0x313074616c68686c) // change it with the layout

/// The probe's soname, and the name of the memfd that stands in for its file.
#define LATE_PROBE_NAME "libleakhound.so"

enum { LATE_STACK_BYTES = 256 << 10 };

enum late_outcome {
    LATE_UNSEEN, // no constructor has found the request
    LATE_STARTING,
    LATE_STARTED,
    LATE_CANCELLED,
    LATE_NO_MEMORY,
    LATE_NO_LEDGER,
    LATE_PROTECTED, // the process may not make its own tables writable
};

struct late_request {
    uint64_t magic;
    uint32_t outcome;      // the probe sets LATE_STARTING, and then reads is_cancelled
    uint32_t is_cancelled; // the injector sets this, and then reads the outcome
    uint64_t addressee;
    int64_t deadline_boot_ms; // 0 for none
    uint32_t sample_bytes;
    struct ledger_names names; // the probe fills in the command
};
