// Turns a core in an unnamed file into a dump: one zstd frame, with its size and a checksum.
#pragma once

#include "agent/control/inspect/sink.h"

/// `path`, in `folder`, appears only once it is whole and on disk, and replaces nothing. The core's
/// own space is given back on the way, so the two together take little more than the larger.
LH_MUST_USE struct lh_error *archive_save(const struct sink *core, uint64_t core_bytes,
                                          const char *folder, const char *path,
                                          uint64_t *compressed_bytes);
