#include "agent/collect/counters/node.h"

#include <stdlib.h>
#include <unistd.h>

#include "agent/collect/counters/kernel_text.h"

enum {
    MOST_SLAB_CACHES = 12,
    LEAST_SLAB_CHANGE_BYTES = 256 * LH_KIB,
    LEAST_SLAB_CHANGE_DIVISOR = 1024,
    SAMPLES_A_LISTING = 15,
    STRICT_OVERCOMMIT = 2,
    US_A_MS = 1000,
};

static int64_t bytes_of(const char *meminfo, const char *label)
{
    return kernel_times(kernel_field(meminfo, label), LH_KIB);
}

void node_parse_meminfo(const char *text, struct lh_sample *sample)
{
    static const struct {
        const char *label;
        enum lh_counter counter;
    } fields[] = {
        {"MemTotal:", LH_COUNTER_NODE_TOTAL},
        {"MemAvailable:", LH_COUNTER_NODE_AVAILABLE},
        {"Committed_AS:", LH_COUNTER_NODE_COMMITTED},
        {"CommitLimit:", LH_COUNTER_NODE_COMMIT_LIMIT},
        {"AnonPages:", LH_COUNTER_NODE_ANONYMOUS},
        {"Shmem:", LH_COUNTER_NODE_SHARED},
        {"SReclaimable:", LH_COUNTER_NODE_SLAB_RECLAIMABLE},
        {"SUnreclaim:", LH_COUNTER_NODE_SLAB_UNRECLAIMABLE},
        {"VmallocUsed:", LH_COUNTER_NODE_VMALLOC},
        {"PageTables:", LH_COUNTER_NODE_PAGE_TABLES},
        {"KernelStack:", LH_COUNTER_NODE_KERNEL_STACKS},
        {"SwapTotal:", LH_COUNTER_NODE_SWAP_TOTAL},
    };
    for (size_t i = 0; i < LH_COUNT(fields); i++)
        sample_add_known(sample, fields[i].counter, bytes_of(text, fields[i].label));
    int64_t cached = bytes_of(text, "Cached:"), buffers = bytes_of(text, "Buffers:");
    int64_t shared = bytes_of(text, "Shmem:");
    if (cached >= 0)
        lh_sample_add(sample, LH_COUNTER_NODE_CACHE,
                      cached + LH_MAX(buffers, 0) - LH_MAX(shared, 0));
    int64_t swap = bytes_of(text, "SwapTotal:"), swap_free = bytes_of(text, "SwapFree:");
    if (swap >= 0 && swap_free >= 0)
        lh_sample_add(sample, LH_COUNTER_NODE_SWAP_USED, swap - swap_free);
}

void node_parse_vmstat(const char *text, int64_t page_bytes, struct lh_sample *sample)
{
    sample_add_known(sample, LH_COUNTER_NODE_SWAPPED_IN,
                     kernel_times(kernel_field(text, "pswpin"), page_bytes));
    sample_add_known(sample, LH_COUNTER_NODE_SWAPPED_OUT,
                     kernel_times(kernel_field(text, "pswpout"), page_bytes));
    sample_add_known(sample, LH_COUNTER_NODE_MAJOR_FAULTS, kernel_field(text, "pgmajfault"));
    sample_add_known(sample, LH_COUNTER_NODE_OOM_KILLS, kernel_field(text, "oom_kill"));
}

static int64_t stalled_ms(const char *text, const char *label)
{
    const char *line = text ? strstr(text, label) : NULL;
    const char *total = line ? strstr(line, "total=") : NULL;
    int64_t us = total ? kernel_number(total + strlen("total=")) : -1;
    return us < 0 ? -1 : us / US_A_MS;
}

void node_parse_pressure(const char *text, struct lh_sample *sample)
{
    sample_add_known(sample, LH_COUNTER_NODE_PRESSURE_SOME, stalled_ms(text, "some "));
    sample_add_known(sample, LH_COUNTER_NODE_PRESSURE_FULL, stalled_ms(text, "full "));
}

/// "NAME ACTIVE OBJECTS SIZE PER_SLAB PAGES_A_SLAB : tunables A B C : slabdata ACTIVE SLABS D".
static struct lh_reading parse_cache(char *line, int64_t page_bytes)
{
    enum { NAME, PAGES_A_SLAB = 5, SLABS = 14, FIELD_COUNT };
    char *fields[FIELD_COUNT];
    for (size_t i = 0; i < FIELD_COUNT; i++)
        if (!(fields[i] = strtok_r(line, " ", &line)))
            return (struct lh_reading){0};
    int64_t slab_bytes = kernel_times(kernel_number(fields[PAGES_A_SLAB]), page_bytes);
    return (struct lh_reading){LH_COUNTER_NODE_SLAB_CACHE,
                               kernel_times(kernel_number(fields[SLABS]), slab_bytes),
                               fields[NAME]};
}

static int largest_first(const void *left, const void *right)
{
    const struct lh_reading *a = left, *b = right;
    return a->value != b->value ? LH_COMPARE(b->value, a->value) : strcmp(a->detail, b->detail);
}

void node_parse_slabinfo(const char *text, int64_t page_bytes, struct lh_arena *arena,
                         struct lh_sample *sample)
{
    LH_VECTOR(struct lh_reading) caches = {0};
    char *rest = text ? lh_arena_strdup(arena, text) : NULL;
    for (char *line; (line = strsep(&rest, "\n"));) {
        struct lh_reading cache = parse_cache(line, page_bytes);
        if (cache.value > 0 && !LH_PUSH(arena, &caches, cache))
            return;
    }
    lh_sort(caches.items, caches.count, sizeof *caches.items, largest_first);
    for (size_t i = 0; i < LH_MIN(caches.count, MOST_SLAB_CACHES); i++)
        lh_sample_add_detail(sample, LH_COUNTER_NODE_SLAB_CACHE, caches.items[i].detail,
                             caches.items[i].value);
}

static bool is_listing_due(struct node_gauge *gauge, const struct lh_sample *sample, bool in_depth)
{
    int64_t bytes = lh_sample_get(sample, LH_COUNTER_NODE_SLAB_RECLAIMABLE) +
                    lh_sample_get(sample, LH_COUNTER_NODE_SLAB_UNRECLAIMABLE);
    int64_t least_change = LH_MAX(LEAST_SLAB_CHANGE_BYTES, bytes / LEAST_SLAB_CHANGE_DIVISOR);
    if (--gauge->samples_to_listing > 0 && !in_depth &&
        llabs(bytes - gauge->slab_bytes) < least_change)
        return false;
    *gauge = (struct node_gauge){bytes, SAMPLES_A_LISTING};
    return true;
}

void node_read(struct node_gauge *gauge, bool in_depth, struct skips *skips, struct lh_arena *arena,
               struct lh_sample *sample)
{
    node_parse_meminfo(skips_read(skips, arena, "/proc/meminfo"), sample);
    node_parse_vmstat(skips_read_if_there(skips, arena, "/proc/vmstat"), getpagesize(), sample);
    // A kernel that was booted with pressure turned off may have the file, and refuse to read it.
    node_parse_pressure(skips_read(&(struct skips){0}, arena, "/proc/pressure/memory"), sample);
    int64_t overcommit =
        kernel_number(skips_read_if_there(skips, arena, "/proc/sys/vm/overcommit_memory"));
    if (overcommit >= 0)
        lh_sample_add(sample, LH_COUNTER_NODE_COMMIT_IS_STRICT, overcommit == STRICT_OVERCOMMIT);
    if (is_listing_due(gauge, sample, in_depth))
        node_parse_slabinfo(skips_read_if_there(skips, arena, "/proc/slabinfo"), getpagesize(),
                            arena, sample);
    lh_sample_add(sample, LH_COUNTER_NODE_VANISHED, skips->vanished);
    lh_sample_add(sample, LH_COUNTER_NODE_UNREADABLE, skips->unreadable);
}
