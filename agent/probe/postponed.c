#include "agent/probe/postponed.h"

#include "agent/probe/blocks.h"
#include "agent/probe/mirror.h"

enum { MOST_POSTPONED_FREES = 4096, MOST_POSTPONED_UNMAPS = 256 };

bool postponed_has_work;

/// Freed blocks are marked, so those that find no room here are found by a search.
static PROBE_TABLE struct {
    bool has_overflowed, have_unmaps_overflowed;
    uint32_t next;
    uintptr_t addresses[MOST_POSTPONED_FREES];
    struct postponed_unmap {
        enum { VACANT, BEING_FILLED, FILLED } state;
        struct address_range pages;
        uint64_t ticket;
    } unmaps[MOST_POSTPONED_UNMAPS];
} postponed;

PROBE_RARE void postponed_add_free(uintptr_t address)
{
    uintptr_t marked = blocks_mark_freed(address);
    if (!marked)
        return;
    uint32_t index = __atomic_fetch_add(&postponed.next, 1, __ATOMIC_RELAXED);
    if (!__atomic_compare_exchange_n(&postponed.addresses[index % MOST_POSTPONED_FREES],
                                     &(uintptr_t){0}, marked, false, __ATOMIC_SEQ_CST,
                                     __ATOMIC_RELAXED))
        __atomic_store_n(&postponed.has_overflowed, true, __ATOMIC_SEQ_CST);
    __atomic_store_n(&postponed_has_work, true, __ATOMIC_SEQ_CST);
}

void postponed_add_unmap(struct address_range pages, uint64_t ticket)
{
    for (size_t i = 0; i < MOST_POSTPONED_UNMAPS; i++) {
        struct postponed_unmap *unmap = &postponed.unmaps[i];
        if (!__atomic_compare_exchange_n(&unmap->state, &(__typeof__(unmap->state)){VACANT},
                                         BEING_FILLED, false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
            continue;
        unmap->pages = pages;
        unmap->ticket = ticket;
        __atomic_store_n(&unmap->state, FILLED, __ATOMIC_SEQ_CST);
        __atomic_store_n(&postponed_has_work, true, __ATOMIC_SEQ_CST);
        return;
    }
    mirror_count_lost(1);
    __atomic_store_n(&postponed.have_unmaps_overflowed, true, __ATOMIC_SEQ_CST);
    __atomic_store_n(&postponed_has_work, true, __ATOMIC_SEQ_CST);
}

PROBE_RARE void postponed_apply(void (*forget)(uintptr_t marked))
{
    __atomic_store_n(&postponed_has_work, false, __ATOMIC_SEQ_CST);
    if (__atomic_exchange_n(&postponed.has_overflowed, false, __ATOMIC_SEQ_CST))
        blocks_for_each_marked(forget);
    for (size_t i = 0; i < MOST_POSTPONED_FREES; i++)
        if (__atomic_load_n(&postponed.addresses[i], __ATOMIC_SEQ_CST))
            forget(__atomic_exchange_n(&postponed.addresses[i], 0, __ATOMIC_SEQ_CST));
    for (size_t i = 0; i < MOST_POSTPONED_UNMAPS; i++) {
        struct postponed_unmap *unmap = &postponed.unmaps[i];
        if (__atomic_load_n(&unmap->state, __ATOMIC_SEQ_CST) == FILLED) {
            ranges_remove(unmap->pages, unmap->ticket);
            PROBE_STORE(unmap->state, VACANT);
        }
    }
    // Any range may be one that is gone, and would pass for a leak if it were kept.
    if (__atomic_exchange_n(&postponed.have_unmaps_overflowed, false, __ATOMIC_SEQ_CST))
        ranges_remove((struct address_range){0, UINTPTR_MAX}, RANGES_OF_ANY_AGE);
}
