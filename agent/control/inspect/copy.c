#include "agent/control/inspect/copy.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "agent/control/inject/threads.h"
#include "agent/control/inspect/stopwatch.h"

enum { CHUNK_PAGES = COPY_CHUNK_BYTES / ARCH_PAGE_BYTES };

/// The parts of runs that lie in one chunk.
struct batch {
    struct iovec here[CHUNK_PAGES], there[CHUNK_PAGES];
    size_t count, bytes;
};

static void fail(struct copy *copy, int errnum)
{
    if (errnum && atomic_compare_exchange_strong(&copy->errnum, &(int){0}, errnum))
        sem_post(&copy->finished);
}

static size_t first_run_past(const struct layout *layout, uint64_t offset)
{
    size_t low = 0;
    for (size_t count = layout->runs.count; count;) {
        const struct run *middle = &layout->runs.items[low + count / 2];
        bool is_before = middle->offset + middle->bytes <= offset;
        low += is_before ? count / 2 + 1 : 0;
        count = is_before ? count - count / 2 - 1 : count / 2;
    }
    return low;
}

static void gather(const struct layout *layout, struct span chunk, uint8_t *to, struct batch *batch)
{
    batch->count = batch->bytes = 0;
    for (size_t i = first_run_past(layout, chunk.start);
         i < layout->runs.count && layout->runs.items[i].offset < chunk.end; i++) {
        const struct run *run = &layout->runs.items[i];
        uint64_t start = LH_MAX(run->offset, chunk.start);
        size_t len = LH_MIN(run->offset + run->bytes, chunk.end) - start;
        batch->here[batch->count] = (struct iovec){to + (start - chunk.start), len};
        batch->there[batch->count++] =
            (struct iovec){(void *)(run->address + start - run->offset), len};
        batch->bytes += len;
    }
}

/// The slower way, which also reads what the process itself may not.
static void read_by_force(struct copy *copy, uint64_t address, uint8_t *to, size_t len)
{
    for (size_t done = 0; done < len && !copy->errnum;) {
        size_t got = memory_read_some(copy->memory, address + done, to + done, len - done);
        if (!got) {
            if (memory_is_gone(copy->memory))
                fail(copy, ESRCH);
            got = LH_MIN(len - done, (size_t)ARCH_PAGE_BYTES);
            memset(to + done, 0, got);
            copy->missing_bytes += got;
        }
        done += got;
    }
}

static void read_batch(struct copy *copy, const struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        size_t left = batch->count - i;
        ssize_t result =
            process_vm_readv(copy->memory->tid, batch->here + i, left, batch->there + i, left, 0);
        size_t got = result < 0 ? 0 : (size_t)result;
        for (; i < batch->count && got >= batch->here[i].iov_len; i++)
            got -= batch->here[i].iov_len;
        if (i < batch->count)
            read_by_force(copy, (uintptr_t)batch->there[i].iov_base + got,
                          (uint8_t *)batch->here[i].iov_base + got, batch->here[i].iov_len - got);
    }
}

/// `buffer` is for a sink that is a file.
static void copy_chunk(struct copy *copy, uint64_t n, uint8_t *buffer)
{
    uint64_t start = (copy->first + n * copy->step) * COPY_CHUNK_BYTES;
    size_t len = LH_MIN(copy->layout->data_bytes - start, (uint64_t)COPY_CHUNK_BYTES);
    uint64_t offset = copy->sink_offset + n * COPY_CHUNK_BYTES;
    struct batch batch;
    gather(copy->layout, (struct span){start, start + len},
           buffer ? buffer : copy->sink->memory + offset, &batch);
    if (buffer && batch.bytes < len)
        memset(buffer, 0, len);
    read_batch(copy, &batch);
    if (buffer)
        fail(copy, sink_write(copy->sink, offset, (struct lh_bytes){buffer, len}));
}

static void *work(void *argument)
{
    struct copy *copy = argument;
    uint8_t *buffer = NULL;
    if (!copy->sink->memory && !(buffer = aligned_alloc(ARCH_PAGE_BYTES, COPY_CHUNK_BYTES)))
        fail(copy, ENOMEM);
    for (uint64_t n; !copy->errnum && (n = copy->taken++) < copy->count;) {
        copy_chunk(copy, n, buffer);
        if (++copy->done == copy->count) // so nobody waits for a thread that has had no turn yet
            sem_post(&copy->finished);
    }
    free(buffer);
    return NULL;
}

size_t copy_threads_for(uint64_t chunk_count)
{
    cpu_set_t cores;
    uint64_t count = COPY_MOST_THREADS;
    if (sched_getaffinity(0, sizeof cores, &cores) == 0)
        count = LH_MIN(count, (uint64_t)CPU_COUNT(&cores));
    return LH_MIN(count, chunk_count);
}

/// Each thread has its own share of the cores, or the scheduler may leave two on one for
/// milliseconds. The last has our own core, since it may take that from us at once.
static void keep_share(cpu_set_t *cores, size_t own_core, size_t share, size_t share_count)
{
    for (size_t i = 0, rank = 0; i < CPU_SETSIZE; i++) {
        size_t core = (own_core + i) % CPU_SETSIZE;
        if (CPU_ISSET(core, cores) && rank++ % share_count != (share + 1) % share_count)
            CPU_CLR(core, cores);
    }
}

static int add_thread(struct copy *copy, size_t own_core, size_t of_count)
{
    pthread_attr_t attributes;
    cpu_set_t cores;
    pthread_attr_init(&attributes);
    if (sched_getaffinity(0, sizeof cores, &cores) == 0) {
        keep_share(&cores, own_core, copy->thread_count, of_count);
        pthread_attr_setaffinity_np(&attributes, sizeof cores, &cores);
    }
    pthread_t *thread = &copy->threads[copy->thread_count];
    int errnum = pthread_create(thread, &attributes, work, copy);
    if (errnum) // a filter may forbid affinities
        errnum = pthread_create(thread, NULL, work, copy);
    pthread_attr_destroy(&attributes);
    copy->thread_count += !errnum;
    return errnum;
}

bool copy_run(struct copy *copy, int64_t deadline_us)
{
    sem_init(&copy->finished, 0, !copy->count);
    int errnum = 0;
    size_t wanted = copy_threads_for(copy->count), own_core = (size_t)sched_getcpu();
    while (!errnum && copy->thread_count < wanted)
        errnum = add_thread(copy, own_core, wanted);
    if (!copy->thread_count)
        fail(copy, errnum);
    struct timespec deadline = stopwatch_timespec(deadline_us);
    if (TEMP_FAILURE_RETRY(sem_clockwait(&copy->finished, CLOCK_MONOTONIC, &deadline)) == 0)
        return true;
    fail(copy, ETIME);
    return false;
}

struct lh_error *copy_finish(struct copy *copy)
{
    while (copy->thread_count)
        pthread_join(copy->threads[--copy->thread_count], NULL);
    if (!copy->errnum || copy->errnum == ETIME)
        return NULL;
    return copy->errnum == ESRCH ? threads_ended()
                                 : lh_error_errno(copy->errnum, "cannot copy its memory");
}
