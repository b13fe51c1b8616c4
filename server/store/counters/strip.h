// A strip: samples of one owner that follow one another, as one value. For each it has two varints,
// the time since the one before and twice the body's size plus 1 if it is in depth, then the body.
#pragma once

#include "base/buffer.h"
#include "base/clock.h"
#include "base/reader.h"
#include "base/vector.h"

/// No strip crosses a multiple of this, so a search knows how far back to look, and each strip lies
/// within one of PostgreSQL's partitions.
#define STRIP_SPAN_MS ((int64_t)LH_DAY_MS)

/// Unless it has only one sample. SQLite gives a row of over about 1,000 bytes a page of its own.
enum { STRIP_MOST_BYTES = 880 };

struct stored_sample {
    int64_t process, time_unix_ms;
    bool is_in_depth;
    struct lh_bytes body;
    int place;    // of its bundle, while it waits
    uint64_t key; // the agent's, of the process; only while it waits
};

typedef LH_VECTOR(struct stored_sample) stored_samples;

/// Appends a strip of as many of the samples as fit, and gives their number. Their times must rise.
size_t strip_write(const struct stored_sample *samples, size_t count, struct lh_buffer *strip);

struct strip_reader {
    struct lh_reader in;
    struct stored_sample sample; // its body is a view into the strip
};

/// A strip does not hold the time of its first sample.
struct strip_reader strip_reader_of(int64_t first_unix_ms, struct lh_bytes strip);

/// False at the end, or at damage, which fails `in`. The times that it gives rise.
bool strip_next(struct strip_reader *reader);
