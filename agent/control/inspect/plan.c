#include "agent/control/inspect/plan.h"

#include <unistd.h>

#include "agent/control/inspect/copy.h"
#include "agent/control/inspect/core_head.h"
#include "agent/control/inspect/epoll_words.h"
#include "agent/control/inspect/room.h"
#include "agent/control/inspect/stopwatch.h"

enum {
    REHEARSALS = 3, // the middle one counts, since other work disturbs any one
    CHUNKS_A_THREAD = 4,
    REHEARSAL_PATIENCE_US = 2 * SECOND_US,
    // What cannot be rehearsed: to stop a thread, read its registers and let it go.
    FIXED_US = 300,
    US_A_THREAD = 35,
};

struct rehearsal {
    const struct subject *subject;
    const struct layout *layout;
    struct sink sink;
    uint64_t bytes, blocks; // so far
    double us_a_byte[REHEARSALS];
};

static bool is_chunk_size(uint64_t word)
{
    enum { PREVIOUS_IS_IN_USE = 1, NEVER_SET = 2 | 8, SMALLEST = 32 };
    return (word & (PREVIOUS_IS_IN_USE | NEVER_SET)) == PREVIOUS_IS_IN_USE && word >= SMALLEST;
}

/// A size is the second word of a chunk, and leads to the next one's.
uint64_t plan_count_blocks(const uint64_t *words, size_t count)
{
    uint64_t blocks = 0;
    for (size_t at = 1; at < count;) {
        uint64_t chunk_words = words[at] / (2 * sizeof *words) * 2;
        bool is_block = is_chunk_size(words[at]) && chunk_words < count - at &&
                        chunk_words <= ARCH_PAGE_BYTES && is_chunk_size(words[at + chunk_words]);
        blocks += is_block;
        at += is_block ? chunk_words : 2;
    }
    return blocks;
}

/// Each turn has chunks from all over the memory, and a part of the sink to itself.
static struct lh_error *rehearse(struct rehearsal *rehearsal, uint64_t count, uint64_t turn)
{
    uint64_t step = copy_chunks_of(rehearsal->layout) / count;
    struct copy copy = {.memory = &rehearsal->subject->memory,
                        .layout = rehearsal->layout,
                        .sink = &rehearsal->sink,
                        .sink_offset = turn * count * COPY_CHUNK_BYTES,
                        .first = step * turn / REHEARSALS,
                        .step = step,
                        .count = count};
    int64_t began_us = stopwatch_us();
    copy_run(&copy, began_us + REHEARSAL_PATIENCE_US);
    int64_t took_us = stopwatch_us() - began_us; // a pause does not wait for the threads to end
    LH_TRY(copy_finish(&copy));
    uint64_t taken = LH_MAX(LH_MIN((uint64_t)copy.taken, count), 1);
    uint64_t from_last_bytes =
        rehearsal->layout->data_bytes - (copy.first + (taken - 1) * step) * COPY_CHUNK_BYTES;
    uint64_t bytes =
        (taken - 1) * COPY_CHUNK_BYTES + LH_MIN(from_last_bytes, (uint64_t)COPY_CHUNK_BYTES);
    rehearsal->us_a_byte[turn] = (double)took_us / (double)bytes;
    rehearsal->bytes += bytes;
    if (rehearsal->sink.memory)
        rehearsal->blocks +=
            plan_count_blocks((const uint64_t *)(rehearsal->sink.memory + copy.sink_offset),
                              bytes / sizeof(uint64_t));
    return NULL;
}

/// What the page cache will not take goes at the pace of the disk.
static double disk_wait_us(const struct rehearsal *rehearsal)
{
    uint64_t cached = room_in_page_cache(), bytes = rehearsal->layout->data_bytes;
    int64_t began_us = stopwatch_us();
    if (bytes <= cached || fdatasync(rehearsal->sink.fd) != 0)
        return 0;
    return (double)(stopwatch_us() - began_us) / (double)rehearsal->bytes *
           (double)(bytes - cached);
}

static struct lh_error *time_copy(struct rehearsal *rehearsal, const char *folder,
                                  struct plan *plan)
{
    uint64_t chunks = copy_chunks_of(rehearsal->layout);
    if (!chunks)
        return threads_ended();
    uint64_t most = copy_threads_for(chunks) * CHUNKS_A_THREAD;
    uint64_t count = LH_MAX(LH_MIN(chunks / REHEARSALS, most), 1);
    if (folder)
        LH_TRY(sink_open_file(folder, &rehearsal->sink));
    LH_TRY(sink_reserve(&rehearsal->sink, REHEARSALS * count * COPY_CHUNK_BYTES));
    for (uint64_t turn = 0; turn < REHEARSALS; turn++)
        LH_TRY(rehearse(rehearsal, count, turn));
    lh_sort_doubles(rehearsal->us_a_byte, REHEARSALS);
    double bytes = (double)rehearsal->layout->data_bytes;
    plan->pause_us += (int64_t)(rehearsal->us_a_byte[REHEARSALS / 2] * bytes +
                                (folder ? disk_wait_us(rehearsal) : 0));
    plan->blocks = (uint64_t)((double)rehearsal->blocks * bytes / (double)rehearsal->bytes);
    return NULL;
}

struct lh_error *plan_make(const struct subject *subject, const char *folder, struct plan *plan)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct layout layout;
    word_list words;
    int64_t began_us = stopwatch_us();
    LH_TRY(
        layout_make(&arena, subject->memory.tid, subject->withholds, &subject->regions, &layout));
    LH_TRY(epoll_words_read(&arena, subject->memory.tid, &words));
    size_t threads = subject->threads.count;
    *plan = (struct plan){
        .bytes = layout.data_bytes + core_head_expected_bytes(&layout, threads, words.count),
        .pause_us = stopwatch_us() - began_us + FIXED_US + (int64_t)threads * US_A_THREAD};
    // Even the rehearsal needs some.
    LH_TRY(folder ? room_check_disk(folder, plan->bytes) : room_check_memory(plan->bytes, "copy"));
    struct rehearsal rehearsal = {subject, &layout, .sink = SINK_IN_MEMORY};
    struct lh_error *error = time_copy(&rehearsal, folder, plan);
    sink_close(&rehearsal.sink);
    return error;
}
