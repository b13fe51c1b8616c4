#include "agent/collect/counters/malloc_tops.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

// In words, within the `malloc_state` of a 64-bit glibc from 2.27 on.
enum { TOP_WORD = 12, NEXT_WORD = 270 };
enum { MOST_DATA_WORDS = 2048, MOST_ARENAS = 2048, SMALLEST_PAGE = 4096, SIZE_FLAGS = 7 };

void malloc_libraries_note(struct malloc_libraries *found, const struct mapping *mapping)
{
    static const char *const others[] = {"libjemalloc", "libtcmalloc", "libmimalloc"};
    const char *name = lh_base_name(mapping->path);
    for (size_t i = 0; i < LH_COUNT(others); i++)
        found->has_other_malloc |= lh_text_starts_with(name, others[i]);
    if (mapping->offset &&
        (lh_text_starts_with(name, "libc.so") || lh_text_starts_with(name, "libc-2."))) {
        found->data_start = mapping->start;
        found->data_end = mapping->end;
    }
}

struct reader {
    int memory, pagemap;
    int arenas_left; // for all the rings that are tried, as any of them may be endless
};

/// The process chooses the addresses. To read any other page could bring it back from swap, wait
/// for a file system while the process's mappings are locked, or touch a device.
static bool is_resident_and_private(const struct reader *reader, uint64_t address)
{
    enum { FILE_OR_SHARED_BIT = 61, PRESENT_BIT = 63 };
    uint64_t entry, page = address / (uint64_t)sysconf(_SC_PAGESIZE);
    return pread(reader->pagemap, &entry, sizeof entry, (off_t)(page * sizeof entry)) ==
               sizeof entry &&
           (entry >> PRESENT_BIT & 1) && !(entry >> FILE_OR_SHARED_BIT & 1);
}

/// The words must lie in one page.
static bool read_words(const struct reader *reader, uint64_t address, uint64_t *words, size_t count)
{
    size_t len = count * sizeof *words;
    return address <= INT64_MAX && address % sizeof *words == 0 &&
           is_resident_and_private(reader, address) &&
           pread(reader->memory, words, len, (off_t)address) == (ssize_t)len;
}

static bool read_word(const struct reader *reader, uint64_t base, uint64_t index, uint64_t *word)
{
    return read_words(reader, base + index * sizeof *word, word, 1);
}

/// A top chunk ends where its heap does, on a page. 0 for anything else.
static uint64_t size_of_top(uint64_t top, uint64_t header)
{
    uint64_t size = header & ~(uint64_t)SIZE_FLAGS;
    return size < LH_MOST_READING / MOST_ARENAS && (top + size) % SMALLEST_PAGE == 0 ? size : 0;
}

/// Arenas form a ring. -1 if `first` is not on one, or part of it cannot be read.
static int64_t add_up_ring(struct reader *reader, uint64_t first)
{
    uint64_t arena = first, total = 0, top, header;
    while (reader->arenas_left-- > 0 && read_word(reader, arena, TOP_WORD, &top) &&
           read_word(reader, top, 1, &header) && read_word(reader, arena, NEXT_WORD, &arena)) {
        total += size_of_top(top, header);
        if (arena == first)
            return total ? (int64_t)total : -1;
    }
    return -1;
}

/// The main arena has no symbol. It is known by its bins: an empty one points twice to itself, less
/// two words, and the very last is never used. The search runs backwards to meet that one first,
/// as the others would lead into the program's blocks.
static int64_t add_up_tops(struct reader *reader, const struct malloc_libraries *found)
{
    enum { LAST_BIN_WORD = NEXT_WORD - 4, PAGE_WORDS = SMALLEST_PAGE / sizeof(uint64_t) };
    uint64_t words[MOST_DATA_WORDS] = {0};
    size_t count = LH_MIN(found->data_end - found->data_start, sizeof words) / sizeof *words;
    // A page that is passed over stays zero, and so has no bins.
    for (size_t i = 0; i + PAGE_WORDS <= count; i += PAGE_WORDS)
        read_words(reader, found->data_start + i * sizeof *words, &words[i], PAGE_WORDS);
    for (size_t next = count; next-- > NEXT_WORD;) {
        size_t i = next - NEXT_WORD + LAST_BIN_WORD;
        uint64_t bin = found->data_start + (i - 2) * sizeof *words;
        bool is_empty_bin = words[i] == bin && words[i + 1] == bin;
        if (is_empty_bin && words[i + 2] != bin + 2 * sizeof *words) {
            int64_t total =
                add_up_ring(reader, found->data_start + (i - LAST_BIN_WORD) * sizeof *words);
            if (total >= 0)
                return total;
        }
    }
    return -1;
}

void malloc_tops_read(pid_t pid, const struct malloc_libraries *found, struct lh_sample *sample)
{
    if (found->has_other_malloc)
        lh_sample_add(sample, LH_COUNTER_OTHER_MALLOC, 1);
    if (found->data_end <= found->data_start || found->data_end > INT64_MAX)
        return;
    LH_AUTO(lh_close) int memory = open(proc_path(pid, "mem").text, O_RDONLY | O_CLOEXEC);
    LH_AUTO(lh_close) int pagemap = open(proc_path(pid, "pagemap").text, O_RDONLY | O_CLOEXEC);
    struct reader reader = {memory, pagemap, MOST_ARENAS};
    int64_t total = memory < 0 || pagemap < 0 ? -1 : add_up_tops(&reader, found);
    if (total >= 0)
        lh_sample_add(sample, LH_COUNTER_MALLOC_TOP, total);
}
