// Copies a process's memory to a sink, on as many threads as there are cores. The caller's own
// thread only waits, so no stuck read or write can keep it from letting the process go.
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "agent/control/inspect/layout.h"
#include "agent/control/inspect/sink.h"

/// A chunk is what one page table maps, so that threads seldom meet on a table's lock.
enum { COPY_CHUNK_BYTES = 2 * LH_MIB, COPY_MOST_THREADS = 8 };

struct copy {
    // Set by the caller, with the rest zero. The chunks `first + n * step` of the layout's data go
    // side by side from `sink_offset` on.
    const struct memory *memory;
    const struct layout *layout;
    const struct sink *sink;
    uint64_t sink_offset, first, step, count;

    atomic_uint_fast64_t taken, done, missing_bytes;
    atomic_int errnum; // the first failure, which ends the copy
    pthread_t threads[COPY_MOST_THREADS];
    size_t thread_count;
    sem_t finished;
};

static inline uint64_t copy_chunks_of(const struct layout *layout)
{
    return (layout->data_bytes + COPY_CHUNK_BYTES - 1) / COPY_CHUNK_BYTES;
}

/// How many threads copy so many chunks.
size_t copy_threads_for(uint64_t chunk_count);

/// Until it is done or fails. False if it was broken off at `deadline_us`, by the stopwatch.
bool copy_run(struct copy *copy, int64_t deadline_us);

/// Waits for its threads, and says how they did. Running out of time is no error here.
LH_MUST_USE struct lh_error *copy_finish(struct copy *copy);
