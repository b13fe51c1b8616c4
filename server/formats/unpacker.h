// The bytes of a file that may be packed with gzip or zstd, as a stream. Members and frames may be
// joined, and a packed file may have been packed again, as a pprof profile in an archive is.
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/error.h"

/// Beyond its allowance a file may unpack to this many times the bytes that were read of it.
enum { UNPACKER_MOST_RATIO = 200 };

struct unpacker;

/// Borrows `file`. Call unpacker_destroy even after a failure.
LH_MUST_USE struct lh_error *unpacker_create(FILE *file, int64_t allowance_bytes,
                                             struct unpacker **unpacker);
void unpacker_destroy(struct unpacker *unpacker);

/// Gives no bytes only at the end. `got` holds also after an error, for the bytes before it.
LH_MUST_USE struct lh_error *unpacker_read(struct unpacker *unpacker, uint8_t *data, size_t room,
                                           size_t *got);

/// How many of the file's own bytes have been read.
int64_t unpacker_file_bytes(const struct unpacker *unpacker);
