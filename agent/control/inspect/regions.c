#include "agent/control/inspect/regions.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "agent/collect/maps.h"
#include "agent/control/inject/threads.h"
#include "base/text.h"

struct reading {
    struct lh_arena *arena;
    region_list *regions;
    bool lacks_memory;
};

/// "START-END RIGHTS OFFSET DEVICE INODE NAME".
static bool add_region(struct reading *reading, char *line)
{
    struct region region = {.span.start = strtoull(line, &line, 16)};
    region.span.end = strtoull(line + (*line == '-'), &line, 16);
    if (strlen(line) < strlen(" rwxp "))
        return true;
    region.is_readable = line[1] == 'r';
    region.is_writable = line[2] == 'w';
    region.is_code = line[3] == 'x';
    region.is_shared = line[4] == 's';
    region.file_offset = strtoull(line + strlen(" rwxp "), &line, 16);
    line += strspn(line, " ");
    region.inode = strtoull(line + strcspn(line, " "), &line, 10);
    line += strspn(line, " ");
    region.is_plain = !region.inode && !region.is_shared &&
                      (!*line || lh_text_equal(line, "[heap]") || lh_text_equal(line, "[stack]") ||
                       lh_text_starts_with(line, "[anon:"));
    region.is_vdso = lh_text_equal(line, "[vdso]");
    if ((*line == '/' || region.inode) && !(region.path = lh_arena_strdup(reading->arena, line)))
        return false;
    return LH_PUSH(reading->arena, reading->regions, region);
}

static void take_flags(struct region *region, const char *flags)
{
    region->is_measured = true;
    region->is_withheld = strstr(flags, " dd");
    bool is_of_driver = region->is_withheld && strstr(flags, " de") && !strstr(flags, " ht");
    bool may_be_dropped = strstr(flags, " dp"); // the kernel's state for getrandom
    bool is_vsyscall = region->span.start > INT64_MAX;
    region->is_foreign = strstr(flags, " io") || strstr(flags, " pf") || is_of_driver ||
                         may_be_dropped || is_vsyscall;
}

static void take_field(struct region *region, char *line)
{
    const char *label = strsep(&line, ":");
    if (!line)
        return;
    bool is_huge = lh_text_ends_with(label, "_Hugetlb"); // which the other fields leave out
    if (is_huge || lh_text_equal(label, "Rss"))
        region->resident_bytes += strtoull(line, NULL, 10) * LH_KIB;
    if (is_huge || lh_text_equal(label, "Anonymous"))
        region->modified_bytes += strtoull(line, NULL, 10) * LH_KIB;
    else if (lh_text_equal(label, "Swap"))
        region->swapped_bytes = strtoull(line, NULL, 10) * LH_KIB;
    else if (lh_text_equal(label, "VmFlags"))
        take_flags(region, line);
}

static bool take_line(void *context, char *line, LH_UNUSED bool is_whole)
{
    struct reading *reading = context;
    if (!isupper((unsigned char)*line))
        reading->lacks_memory = !add_region(reading, line);
    else if (reading->regions->count)
        take_field(&reading->regions->items[reading->regions->count - 1], line);
    return reading->lacks_memory;
}

static struct lh_error *read_file(struct lh_arena *arena, pid_t tid, const char *name,
                                  region_list *regions)
{
    *regions = (region_list){0};
    struct reading reading = {arena, regions, false};
    int errnum = maps_read_lines(tid, name, take_line, &reading);
    LH_TRY_ALLOC(!reading.lacks_memory);
    if (errnum && errnum != ENOENT && errnum != ESRCH)
        return lh_error_errno(errnum, "cannot read its mappings");
    return errnum || !regions->count ? threads_ended() : NULL;
}

struct lh_error *regions_read(struct lh_arena *arena, pid_t tid, region_list *regions)
{
    return read_file(arena, tid, "smaps", regions);
}

static bool are_alike(const struct region *a, const struct region *b)
{
    return a->span.start == b->span.start && a->span.end == b->span.end && a->inode == b->inode &&
           a->file_offset == b->file_offset && a->is_shared == b->is_shared &&
           a->is_plain == b->is_plain && lh_text_equal(a->path, b->path);
}

struct lh_error *regions_refresh(struct lh_arena *arena, pid_t tid, const region_list *earlier,
                                 region_list *regions)
{
    LH_TRY(read_file(arena, tid, "maps", regions));
    size_t at = 0;
    for (struct region *now = regions->items; now < regions->items + regions->count; now++) {
        if (now->is_plain)
            continue;
        while (at < earlier->count && earlier->items[at].span.start < now->span.start)
            at++;
        if (at == earlier->count || !are_alike(now, &earlier->items[at]))
            return regions_read(arena, tid, regions);
        now->is_foreign = earlier->items[at].is_foreign;
        now->swapped_bytes = earlier->items[at].swapped_bytes;
    }
    return NULL;
}
