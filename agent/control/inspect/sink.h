// Where a core is written: private memory, or a file with no name. Either starts out as zeros.
#pragma once

#include "base/bytes.h"
#include "base/error.h"

struct sink {
    int fd;          // -1 for memory
    uint8_t *memory; // NULL for a file
    uint64_t capacity;
};

#define SINK_IN_MEMORY ((struct sink){.fd = -1})

/// Makes `sink` a file that only its owner may read.
LH_MUST_USE struct lh_error *sink_open_file(const char *folder, struct sink *sink);
void sink_close(struct sink *sink);

/// Takes the memory or the disk space now, which makes writing fast. The memory may move.
LH_MUST_USE struct lh_error *sink_reserve(struct sink *sink, uint64_t bytes);

/// Within what is reserved. Gives 0 or an errno. Any thread.
int sink_write(const struct sink *sink, uint64_t offset, struct lh_bytes bytes);
