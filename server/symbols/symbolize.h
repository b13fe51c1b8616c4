// Addresses to names. ELF files come from the fleet and are untrusted, so the work is done by a
// child process with limits on memory and time; a corrupt file costs one error. Any thread.
#pragma once

#include "proto/pb.h"

/// Open descriptors, or -1 for a file that is not to be had. One of the first two is needed.
struct symbol_files {
    int binary, debug, shared_debug;
};

struct symbol_result {
    Lh__Location **locations; // one for each offset, in order; with no functions if none covers it
    const char *warning;      // what was there but could not be used, or NULL
    Lh__NameQuality quality;
};

/// `offsets` are as in struct lh_address. Blocks until the child is done. With none, it tells
/// what the files are worth, and does not miss a dwz file.
LH_MUST_USE struct lh_error *symbolize(struct lh_arena *arena, struct symbol_files files,
                                       const uint64_t *offsets, size_t count,
                                       struct symbol_result *result);
