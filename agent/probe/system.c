#include "agent/probe/system.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "agent/probe/symbols.h"

enum { FIRST_CHUNK_BYTES = 64 << 10, LARGEST_CHUNK_BYTES = 4 << 20 };
// Only millions of exact records come to this. They then fault less, and are quicker to copy.
enum { HUGE_PAGES_FROM_BYTES = 8 << 20, HUGE_PAGE_BYTES = 2 << 20 };
enum { ADVICE_POPULATE_WRITE = 23 }; // older headers lack MADV_POPULATE_WRITE

typedef int clock_fn(clockid_t, struct timespec *);
typedef unsigned long auxiliary_fn(unsigned long);

struct chunk {
    struct tables_chunk head;
    size_t used_bytes;
};

struct probe_tables probe_tables;

static clock_fn *read_clock;
static auxiliary_fn *read_auxiliary;
static size_t page_bytes;
static struct chunk *chunk;
static size_t kept_bytes;

static int read_clock_by_system_call(clockid_t clock, struct timespec *now)
{
    return (int)SYSTEM_CALL(clock_gettime, clock, now);
}

bool system_start(void)
{
    // Linked to, it would keep a program from starting on a glibc before 2.16.
    read_auxiliary = (auxiliary_fn *)symbols_find_in_libc("getauxval").address;
    if (!read_auxiliary)
        return false;
    uintptr_t in_vdso = symbols_find_first(ARCH_VDSO_CLOCK).address;
    read_clock = in_vdso ? (clock_fn *)in_vdso : read_clock_by_system_call;
    page_bytes = system_auxiliary(AT_PAGESZ);
    return true;
}

uintptr_t system_auxiliary(unsigned long type)
{
    return read_auxiliary(type);
}

size_t system_page_bytes(void)
{
    return page_bytes;
}

int64_t system_now_ns(clockid_t clock)
{
    struct timespec now = {0};
    read_clock(clock, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void *map_pages(size_t bytes)
{
    long start = SYSTEM_CALL(mmap, NULL, bytes, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return start < 0 ? NULL : (void *)start;
}

void *system_map(size_t bytes)
{
    struct tables_area *area = probe_tables.areas;
    while (area < probe_tables.areas + TABLES_MOST_AREAS && area->start)
        area++;
    void *start = area < probe_tables.areas + TABLES_MOST_AREAS ? map_pages(bytes) : NULL;
    if (start)
        *area = (struct tables_area){(uintptr_t)start, bytes};
    return start;
}

static void advise(void *start, size_t bytes, int advice)
{
    size_t skipped = -(uintptr_t)start % page_bytes;
    SYSTEM_CALL(madvise, (char *)start + skipped, (bytes - skipped) / page_bytes * page_bytes,
                advice);
}

void system_avoid_huge_pages(void *start, size_t bytes)
{
    advise(start, bytes, MADV_NOHUGEPAGE);
}

void system_populate(void *start, size_t bytes)
{
    advise(start, bytes, ADVICE_POPULATE_WRITE);
}

bool system_is_readable(uintptr_t address)
{
    // Asked to wake and move no waiters, this call only compares the word. Every sandbox allows it.
    static uint32_t nowhere;
    long result =
        SYSTEM_CALL(futex, address & ~(uintptr_t)3, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, &nowhere, 0);
    return result == 0 || result == -EAGAIN;
}

/// Older kernels do not align a mapping by themselves.
static void *map_huge_pages(size_t bytes)
{
    char *start = map_pages(bytes + HUGE_PAGE_BYTES);
    if (!start)
        return NULL;
    size_t skipped = -(uintptr_t)start % HUGE_PAGE_BYTES;
    if (skipped)
        SYSTEM_CALL(munmap, start, skipped);
    SYSTEM_CALL(munmap, start + skipped + bytes, HUGE_PAGE_BYTES - skipped);
    advise(start + skipped, bytes, MADV_HUGEPAGE);
    return start + skipped;
}

static PROBE_RARE bool add_chunk(void)
{
    size_t bytes = chunk ? LH_MIN(2 * chunk->head.bytes, LARGEST_CHUNK_BYTES) : FIRST_CHUNK_BYTES;
    struct chunk *fresh =
        kept_bytes >= HUGE_PAGES_FROM_BYTES ? map_huge_pages(bytes) : map_pages(bytes);
    if (!fresh)
        return false;
    kept_bytes += bytes;
    *fresh = (struct chunk){{bytes, (uintptr_t)chunk}, sizeof *fresh};
    PROBE_STORE(probe_tables.last_chunk, (uintptr_t)fresh);
    PROBE_STORE(chunk, fresh);
    return true;
}

void *system_keep(size_t bytes)
{
    bytes = (bytes + 7) & ~(size_t)7;
    if ((!chunk || chunk->head.bytes - chunk->used_bytes < bytes) && !add_chunk())
        return NULL;
    void *kept = (char *)chunk + chunk->used_bytes;
    chunk->used_bytes += bytes;
    return kept;
}
