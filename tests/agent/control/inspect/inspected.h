// Where inspected_subject puts things, and what it fills them with.
#pragma once

#include <stdint.h>

enum { PAGE_BYTES = 4096, AREA_PAGES = 64, SPARSE_PAGE_COUNT = 5 };

enum area { PLAIN, CLOSED, WITHHELD, SHARED, OF_FILE, SPARSE };

#define SPARSE_BYTES (UINT64_C(1) << 40)
#define EPOLL_WORD UINT64_C(0x5eed0123456789ab)

static inline uint64_t page_address(enum area area, uint64_t page)
{
    return UINT64_C(0x200000000000) + area * 2 * SPARSE_BYTES + page * PAGE_BYTES;
}

static inline uint64_t sparse_page(uint64_t n)
{
    return (n + 1) * (SPARSE_BYTES / PAGE_BYTES / (SPARSE_PAGE_COUNT + 1));
}

/// Of AREA_PAGES, these are written: a run, a small hole, a page, a large hole, a page.
static inline int is_written(uint64_t page)
{
    return (page >= 8 && page < 12) || page == 14 || page == 50;
}

static inline uint64_t word_at(uint64_t address)
{
    return address * UINT64_C(0x9e3779b97f4a7c15) | 1;
}
