#include "agent/collect/counters/malloc_tops.h"

#include <fcntl.h>
#include <unistd.h>

#include "agent/collect/maps.h"
#include "base/file.h"
#include "base/text.h"

// In words, within the `malloc_state` of a 64-bit glibc from 2.27 on.
enum { TOP_WORD = 12, NEXT_WORD = 270 };
enum { MOST_DATA_WORDS = 2048, MOST_ARENAS = 512, SMALLEST_PAGE = 4096, SIZE_FLAGS = 7 };

struct libraries {
    uint64_t data_start, data_end; // libc's variables: its last mapping
    bool has_other_malloc;
};

static bool note_library(void *context, const struct mapping *mapping)
{
    static const char *const others[] = {"libjemalloc", "libtcmalloc", "libmimalloc"};
    struct libraries *found = context;
    const char *name = lh_base_name(mapping->path);
    for (size_t i = 0; i < LH_COUNT(others); i++)
        found->has_other_malloc |= lh_text_starts_with(name, others[i]);
    if (mapping->offset &&
        (lh_text_starts_with(name, "libc.so") || lh_text_starts_with(name, "libc-2."))) {
        found->data_start = mapping->start;
        found->data_end = mapping->end;
    }
    return false;
}

/// 0 if it cannot be read.
static uint64_t read_word(int memory, uint64_t base, uint64_t index)
{
    uint64_t word, address = base + index * sizeof word;
    bool is_read =
        address <= INT64_MAX && pread(memory, &word, sizeof word, (off_t)address) == sizeof word;
    return is_read ? word : 0;
}

/// A top chunk ends where its heap does, on a page. 0 for anything else.
static uint64_t size_of_top(int memory, uint64_t top)
{
    uint64_t size = read_word(memory, top, 1) & ~(uint64_t)SIZE_FLAGS;
    return size < LH_MOST_READING / MOST_ARENAS && (top + size) % SMALLEST_PAGE == 0 ? size : 0;
}

/// Arenas form a ring. -1 if `first` is not on one.
static int64_t add_up_ring(int memory, uint64_t first)
{
    uint64_t arena = first, total = 0;
    for (int i = 0; arena && i < MOST_ARENAS; i++) {
        total += size_of_top(memory, read_word(memory, arena, TOP_WORD));
        arena = read_word(memory, arena, NEXT_WORD);
        if (arena == first)
            return total ? (int64_t)total : -1;
    }
    return -1;
}

/// The main arena has no symbol. It is known by its bins: an empty one points twice to itself, less
/// two words, and the very last is never used.
static int64_t add_up_tops(int memory, const struct libraries *found)
{
    enum { LAST_BIN_WORD = NEXT_WORD - 4 };
    uint64_t words[MOST_DATA_WORDS];
    size_t wanted = LH_MIN(found->data_end - found->data_start, sizeof words);
    ssize_t len = pread(memory, words, wanted, (off_t)found->data_start);
    for (size_t i = LAST_BIN_WORD; len > 0 && i + 4 < (size_t)len / sizeof *words; i++) {
        uint64_t bin = found->data_start + (i - 2) * sizeof *words;
        bool is_empty_bin = words[i] == bin && words[i + 1] == bin;
        if (is_empty_bin && words[i + 2] != bin + 2 * sizeof *words) {
            int64_t total =
                add_up_ring(memory, found->data_start + (i - LAST_BIN_WORD) * sizeof *words);
            if (total >= 0)
                return total;
        }
    }
    return -1;
}

void malloc_tops_read(pid_t pid, struct lh_sample *sample)
{
    struct libraries found = {0};
    maps_search(pid, note_library, &found);
    if (found.has_other_malloc)
        lh_sample_add(sample, LH_COUNTER_OTHER_MALLOC, 1);
    if (found.data_end <= found.data_start || found.data_end > INT64_MAX)
        return;
    LH_AUTO(lh_close) int memory = open(proc_path(pid, "mem").text, O_RDONLY | O_CLOEXEC);
    int64_t total = memory < 0 ? -1 : add_up_tops(memory, &found);
    if (total >= 0)
        lh_sample_add(sample, LH_COUNTER_MALLOC_TOP, total);
}
