#include "agent/control/inspect/pages.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "agent/collect/proc/procfs.h"
#include "agent/control/inject/threads.h"
#include "base/file.h"

// The kernel's struct pm_scan_arg and struct page_region, which older headers lack.
struct range_query {
    uint64_t size, flags, start, end, reached, ranges, most_ranges, most_pages;
    uint64_t inverted, all_of, any_of, reported;
};
struct range {
    uint64_t start, end, traits;
};
#define FIND_RANGES _IOWR('f', 16, struct range_query)
enum {
    IS_OF_FILE = 1 << 2,
    IS_PRESENT = 1 << 3,
    IS_SWAPPED = 1 << 4, // or on its way from one place in memory to another
    IS_ZERO_PAGE = 1 << 5,
    IS_GUARD = 1 << 8, // which seems swapped
};

// The bits of an entry in the file.
enum { ENTRY_GUARD = 58, ENTRY_OF_FILE = 61, ENTRY_SWAPPED, ENTRY_PRESENT };

enum { RANGES_A_CALL = 256, ENTRIES_A_CALL = 8192 };

static uint64_t unwanted_traits(enum pages_method method)
{
    return IS_ZERO_PAGE | (method == PAGES_BY_RANGES_WITH_GUARDS ? IS_GUARD : 0);
}

static bool method_works(const struct pages *pages)
{
    struct range_query nothing = {.size = sizeof nothing, .all_of = unwanted_traits(pages->method)};
    return pages->method == PAGES_ONE_BY_ONE || ioctl(pages->fd, FIND_RANGES, &nothing) == 0;
}

static struct lh_error *failure(void)
{
    return errno == ENOENT || errno == ESRCH ? threads_ended()
                                             : lh_error_errno(errno, "cannot read its page tables");
}

struct lh_error *pages_open(pid_t tid, struct pages *pages)
{
    *pages = (struct pages){.fd = open(proc_path(tid, "pagemap").text, O_RDONLY | O_CLOEXEC)};
    if (pages->fd < 0)
        return failure();
    while (!method_works(pages))
        pages->method++;
    return NULL;
}

void pages_close(struct pages *pages)
{
    lh_close(&pages->fd);
}

static bool add(struct lh_arena *arena, span_list *found, uint64_t start, uint64_t end)
{
    if (!found->count || found->items[found->count - 1].end < start)
        return LH_PUSH(arena, found, (struct span){start, end});
    found->items[found->count - 1].end = end;
    return true;
}

/// Each of these two moves the start of `rest` past what it has looked at.
static struct lh_error *find_ranges(const struct pages *pages, struct span *rest,
                                    bool only_modified, struct lh_arena *arena, span_list *found)
{
    struct range ranges[RANGES_A_CALL];
    uint64_t unwanted = unwanted_traits(pages->method) | (only_modified ? IS_OF_FILE : 0);
    struct range_query query = {.size = sizeof query,
                                .start = rest->start,
                                .end = rest->end,
                                .ranges = (uintptr_t)ranges,
                                .most_ranges = LH_COUNT(ranges),
                                .inverted = unwanted,
                                .all_of = unwanted,
                                .any_of = IS_PRESENT | IS_SWAPPED,
                                .reported = IS_PRESENT};
    int count = ioctl(pages->fd, FIND_RANGES, &query);
    if (count < 0)
        return failure();
    for (int i = 0; i < count; i++)
        LH_TRY_ALLOC(add(arena, found, ranges[i].start, ranges[i].end));
    rest->start = count < RANGES_A_CALL ? rest->end : ranges[count - 1].end;
    return NULL;
}

static struct lh_error *find_entries(const struct pages *pages, struct span *rest,
                                     bool only_modified, struct lh_arena *arena, span_list *found)
{
    uint64_t entries[ENTRIES_A_CALL];
    uint64_t wanted = UINT64_C(1) << ENTRY_PRESENT | UINT64_C(1) << ENTRY_SWAPPED;
    uint64_t unwanted = UINT64_C(1) << ENTRY_GUARD | (uint64_t)only_modified << ENTRY_OF_FILE;
    size_t count = LH_MIN((rest->end - rest->start) / ARCH_PAGE_BYTES, LH_COUNT(entries));
    ssize_t got = pread(pages->fd, entries, count * sizeof *entries,
                        (off_t)(rest->start / ARCH_PAGE_BYTES * sizeof *entries));
    if (got <= 0)
        return got ? failure() : threads_ended();
    for (size_t i = 0; i < (size_t)got / sizeof *entries; i++, rest->start += ARCH_PAGE_BYTES)
        if (entries[i] & wanted && !(entries[i] & unwanted))
            LH_TRY_ALLOC(add(arena, found, rest->start, rest->start + ARCH_PAGE_BYTES));
    return NULL;
}

struct lh_error *pages_find(const struct pages *pages, struct span span, bool only_modified,
                            struct lh_arena *arena, span_list *found)
{
    while (span.start < span.end)
        LH_TRY(pages->method == PAGES_ONE_BY_ONE
                   ? find_entries(pages, &span, only_modified, arena, found)
                   : find_ranges(pages, &span, only_modified, arena, found));
    return NULL;
}
