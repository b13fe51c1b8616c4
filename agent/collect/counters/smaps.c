#include "agent/collect/counters/smaps.h"

#include <errno.h>
#include <stdlib.h>

#include "agent/collect/counters/kernel_text.h"
#include "agent/collect/counters/malloc_tops.h"
#include "base/text.h"

enum {
    ARENA_BYTES = 64 * LH_MIB,
    LARGEST_GUARD_BYTES = 64 * LH_KIB,
    SMALLEST_STACK_BYTES = 16 * LH_KIB,
    SMALLEST_UNMARKED_STACK_BYTES = 64 * LH_KIB,
};

static void add_bytes(int64_t *total, uint64_t bytes)
{
    *total = LH_MIN(*total + (int64_t)LH_MIN(bytes, (uint64_t)LH_MOST_READING), LH_MOST_READING);
}

static bool is_guard(const struct smaps_region *region)
{
    return region->backing == REGION_ANONYMOUS && region->is_closed;
}

/// Where it ends with its closed part, if it is an arena or several that adjoin; otherwise 0.
static uint64_t arena_end(const struct smaps_region *region, const struct smaps_region *next)
{
    if (region->start % ARENA_BYTES || !region->reserves_no_swap)
        return 0;
    if (region->end % ARENA_BYTES == 0)
        return region->end;
    bool is_closed_off = is_guard(next) && next->start == region->end &&
                         next->end % ARENA_BYTES == 0 && next->end - next->start < ARENA_BYTES;
    return is_closed_off ? next->end : 0;
}

/// Since Linux 6.7 MAP_STACK shuns huge pages, and since 6.13 a guard may lie inside its mapping.
static bool is_thread_stack(const struct smaps *smaps, const struct smaps_region *region)
{
    uint64_t bytes = region->end - region->start;
    bool is_guarded = smaps->guard_end == region->start;
    if (region->shuns_huge_pages)
        return (is_guarded || region->has_guard_inside) && bytes >= SMALLEST_STACK_BYTES;
    return is_guarded && !region->reserves_no_swap && bytes >= SMALLEST_UNMARKED_STACK_BYTES;
}

static int64_t *total_for(struct smaps *smaps, const struct smaps_region *region,
                          const struct smaps_region *next)
{
    if (region->backing == REGION_BRK)
        return &smaps->brk_bytes;
    if (region->backing == REGION_FILE)
        return &smaps->file_bytes;
    if (region->backing == REGION_STACK)
        return &smaps->stack_bytes;
    if (region->is_closed) {
        if (region->end - region->start <= LARGEST_GUARD_BYTES && region->end != smaps->arena_end)
            smaps->guard_end = region->end;
        return &smaps->anonymous_bytes;
    }
    if ((smaps->arena_end = arena_end(region, next)))
        return &smaps->arena_bytes;
    return is_thread_stack(smaps, region) ? &smaps->stack_bytes : &smaps->anonymous_bytes;
}

static void move_on(struct smaps *smaps)
{
    const struct smaps_region *region = &smaps->waiting;
    if (region->backing != REGION_NONE && !region->is_shared) {
        int64_t *total = total_for(smaps, region, &smaps->reading);
        add_bytes(total, (uint64_t)region->private_bytes);
        if (total == &smaps->stack_bytes) {
            smaps->stacks++;
            add_bytes(&smaps->stacks_virtual_bytes, region->end - region->start);
        }
    }
    smaps->waiting = smaps->reading;
    smaps->reading = (struct smaps_region){0};
}

/// "START-END RIGHTS OFFSET DEVICE INODE NAME".
static void take_heading(struct smaps *smaps, const char *line)
{
    char *at;
    struct smaps_region region = {.start = strtoull(line, &at, 16)};
    if (*at != '-')
        return;
    region.end = strtoull(at + 1, &at, 16);
    if (strnlen(at, 5) < 5 || region.end <= region.start)
        return;
    region.is_closed = lh_text_starts_with(at, " ---");
    region.is_shared = at[4] == 's';
    const char *name = at + strcspn(at, "/[");
    if (lh_text_starts_with(name, "[vsyscall]")) // the kernel's own, and no mapping
        return;
    region.backing = *name == '/'                          ? REGION_FILE
                     : lh_text_starts_with(name, "[heap]") ? REGION_BRK
                     : lh_text_starts_with(name, "[stack") ? REGION_STACK
                                                           : REGION_ANONYMOUS;
    move_on(smaps);
    smaps->reading = region;
    smaps->mappings++;
}

static uint64_t bytes_after_colon(const char *line)
{
    int64_t bytes = kernel_times(kernel_number(strchr(line, ':') + 1), LH_KIB);
    return (uint64_t)LH_MAX(bytes, 0);
}

static bool is_heading(const char *line)
{
    return *line < 'A' || *line > 'Z';
}

/// A mapping has some 25 lines, and their first letters rule out most of them.
static inline bool has_label(const char *line, const char *label)
{
    return line[0] == label[0] && line[1] == label[1] && lh_text_starts_with(line, label);
}

void smaps_take_line(struct smaps *smaps, const char *line)
{
    struct smaps_region *region = &smaps->reading;
    if (is_heading(line)) {
        take_heading(smaps, line);
    } else if (has_label(line, "Anonymous:") || has_label(line, "Swap:")) {
        add_bytes(&region->private_bytes, bytes_after_colon(line));
    } else if (has_label(line, "LazyFree:")) {
        add_bytes(&smaps->lazy_free_bytes, bytes_after_colon(line));
    } else if (has_label(line, "VmFlags:")) {
        region->reserves_no_swap |= strstr(line, " nr") != NULL;
        region->shuns_huge_pages |= strstr(line, " nh") != NULL;
        region->has_guard_inside |= strstr(line, " gu") != NULL;
    }
}

void smaps_finish(struct smaps *smaps)
{
    move_on(smaps);
    move_on(smaps);
}

static void add_split(const struct smaps *smaps, struct lh_sample *sample)
{
    lh_sample_add(sample, LH_COUNTER_IN_BRK, smaps->brk_bytes);
    lh_sample_add(sample, LH_COUNTER_IN_ARENAS, smaps->arena_bytes);
    lh_sample_add(sample, LH_COUNTER_IN_STACKS, smaps->stack_bytes);
    lh_sample_add(sample, LH_COUNTER_IN_ANONYMOUS, smaps->anonymous_bytes);
    lh_sample_add(sample, LH_COUNTER_IN_FILES, smaps->file_bytes);
    lh_sample_add(sample, LH_COUNTER_LAZY_FREE, smaps->lazy_free_bytes);
    lh_sample_add(sample, LH_COUNTER_STACKS, smaps->stacks);
    lh_sample_add(sample, LH_COUNTER_STACKS_VIRTUAL, smaps->stacks_virtual_bytes);
}

struct reading {
    bool in_depth;
    struct smaps smaps;
    struct malloc_libraries libraries;
};

static bool take_line(void *context, char *line, bool is_whole)
{
    struct reading *reading = context;
    smaps_take_line(&reading->smaps, line);
    struct mapping mapping;
    if (reading->in_depth && is_heading(line) && is_whole && maps_parse_line(line, &mapping))
        malloc_libraries_note(&reading->libraries, &mapping);
    return false;
}

void smaps_read(pid_t pid, bool in_depth, struct skips *skips, struct lh_sample *sample)
{
    struct reading reading = {.in_depth = in_depth};
    int errnum = maps_read_lines(pid, in_depth ? "smaps" : "maps", take_line, &reading);
    if (errnum || !reading.smaps.mappings) {
        skips_count_errno(skips, errnum ? errnum : ESRCH);
        return;
    }
    smaps_finish(&reading.smaps);
    lh_sample_add(sample, LH_COUNTER_MAPPINGS, reading.smaps.mappings);
    if (!in_depth)
        return;
    add_split(&reading.smaps, sample);
    malloc_tops_read(pid, &reading.libraries, sample);
}
