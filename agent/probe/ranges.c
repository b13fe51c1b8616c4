// A skip list, because unlike a balanced tree it is usable after each store: see lock.h.
#include "agent/probe/ranges.h"

#include "agent/probe/mirror.h"
#include "agent/probe/system.h"
#include "base/hash.h"

enum { LEVELS = 10, MOST_RANGES = 1 << 20 };

struct range {
    uintptr_t start, end;
    struct row *row;
    uint64_t is_allocators : 1, ticket : 55, height : 8;
    struct range *next[];
};

_Static_assert(offsetof(struct range, row) == offsetof(struct tables_range, row) &&
                   offsetof(struct range, next) == offsetof(struct tables_range, next),
               "others read these");

/// For each level, the link that leads to the first range that ends above some address.
struct path {
    struct range **links[LEVELS];
};

static struct range *heads[LEVELS];
static struct range *spares[LEVELS]; // by height
static uint32_t range_count;
static uint64_t last_ticket, draws;

uint64_t ranges_ticket(void)
{
    return PROBE_LOAD(last_ticket);
}

static struct range *seek(uintptr_t address, struct path *path)
{
    struct range **links = heads;
    for (int level = LEVELS - 1; level >= 0; level--) {
        while (links[level] && links[level]->end <= address)
            links = links[level]->next;
        path->links[level] = &links[level];
    }
    return links[0];
}

static struct range *take_range(void)
{
    if (range_count >= MOST_RANGES)
        return NULL;
    // A quarter of the ranges of each level reach the next.
    int top = __builtin_ctzll(lh_hash_mix(++draws) | UINT64_C(1) << 2 * (LEVELS - 1)) / 2;
    struct range *range = spares[top];
    if (range)
        PROBE_STORE(spares[top], range->next[0]);
    else if (!(range = system_keep(sizeof *range + (size_t)(top + 1) * sizeof(struct range *))))
        return NULL;
    range->height = (uint8_t)(top + 1);
    range_count++;
    return range;
}

static bool insert(uintptr_t start, uintptr_t end, struct row *row, bool is_allocators,
                   uint64_t ticket)
{
    struct range *range = take_range();
    if (!range)
        return false;
    range->start = start;
    range->end = end;
    range->row = row;
    range->is_allocators = is_allocators;
    range->ticket = ticket & (UINT64_MAX >> 9);
    struct path path;
    seek(start, &path);
    for (int level = 0; level < range->height; level++) {
        range->next[level] = *path.links[level];
        PROBE_STORE(*path.links[level], range);
    }
    return true;
}

bool ranges_add(struct address_range addresses, enum range_state state, struct row *row)
{
    probe_tables.first_range_at = (uintptr_t)heads;
    PROBE_STORE(last_ticket, last_ticket + 1);
    return insert(addresses.start, addresses.start + addresses.bytes, row,
                  state == RANGE_OF_ALLOCATOR, last_ticket);
}

static void discard(struct range *range, const struct path *path)
{
    int top = range->height - 1;
    for (int level = top; level >= 0; level--)
        if (*path->links[level] == range) // a fork may have caught it half linked
            PROBE_STORE(*path->links[level], range->next[level]);
    PROBE_STORE(range->next[0], spares[top]);
    PROBE_STORE(spares[top], range);
    range_count--;
    if (range->row)
        rows_subtract(range->row, range->end - range->start, true);
}

/// Takes out a part, which is not the whole.
static void cut(struct range *range, uintptr_t start, uintptr_t end)
{
    uintptr_t old_end = range->end;
    bool has_two_pieces = start > range->start && end < old_end;
    if (start > range->start)
        PROBE_STORE(range->end, start);
    else
        PROBE_STORE(range->start, end);
    if (range->row)
        rows_cut(range->row, end - start, has_two_pieces);
    if (has_two_pieces && !insert(end, old_end, range->row, range->is_allocators, range->ticket)) {
        if (range->row)
            rows_subtract(range->row, old_end - end, false);
        mirror_count_lost(1);
    }
}

void ranges_remove(struct address_range addresses, uint64_t ticket)
{
    for (uintptr_t at = addresses.start, end = at + addresses.bytes; at < end;) {
        struct path path;
        struct range *range = seek(at, &path);
        if (!range || range->start >= end)
            return;
        uintptr_t from = LH_MAX(at, range->start);
        at = LH_MIN(end, range->end);
        if (range->ticket > ticket)
            continue;
        if (from == range->start && at == range->end)
            discard(range, &path);
        else
            cut(range, from, at);
    }
}

static enum range_state state_of(const struct range *range)
{
    if (range->is_allocators)
        return RANGE_OF_ALLOCATOR;
    return range->row ? RANGE_OPEN : RANGE_RESERVED;
}

struct address_range ranges_find_run(struct address_range within, enum range_state state)
{
    uintptr_t limit = within.start + within.bytes;
    struct path path;
    const struct range *range = seek(within.start, &path);
    while (range && range->start < limit && state_of(range) != state)
        range = range->next[0];
    if (!range || range->start >= limit)
        return (struct address_range){0};
    uintptr_t start = LH_MAX(within.start, range->start), end = range->start;
    for (; range && range->start == end && end < limit && state_of(range) == state;
         range = range->next[0])
        end = range->end;
    return (struct address_range){start, LH_MIN(end, limit) - start};
}
