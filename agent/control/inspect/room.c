#include "agent/control/inspect/room.h"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "agent/collect/counters/cgroups.h"
#include "agent/collect/counters/kernel_text.h"
#include "agent/collect/counters/node.h"
#include "agent/collect/proc/procfs.h"
#include "agent/control/inject/arch.h"
#include "base/file.h"
#include "base/units.h"

enum {
    MEMORY_RESERVE_BYTES = 16 * LH_MIB,
    DISK_RESERVE_BYTES = 256 * LH_MIB,
    WORST_GROWTH_DIVISOR = 128, // of data that zstd cannot compress
};

static const char *read_text(struct lh_arena *arena, const char *path)
{
    const char *text = skips_read(&(struct skips){0}, arena, path);
    return text ? text : "";
}

int64_t room_in_node(void)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_sample sample = {0};
    node_parse_meminfo(read_text(&arena, "/proc/meminfo"), &sample);
    int64_t bytes = lh_sample_get(&sample, LH_COUNTER_NODE_AVAILABLE);
    return bytes < 0 ? INT64_MAX : bytes;
}

int64_t room_in_cgroup(pid_t pid)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct skips skips = {0};
    struct cgroups cgroups = {.mount = cgroup_mount_find(&arena, &skips), .skips = &skips};
    const char *folder = cgroup_folder_parse(&arena, &cgroups.mount,
                                             read_text(&arena, proc_path(pid, "cgroup").text));
    struct cgroup *cgroup = folder ? cgroups_get(&cgroups, folder) : NULL;
    struct lh_sample sample = {0};
    if (cgroup)
        cgroup_read(cgroup, &sample);
    cgroup_release(cgroup);
    cgroups_deinit(&cgroups);
    int64_t limit = lh_sample_get(&sample, LH_COUNTER_CGROUP_LIMIT);
    int64_t used = lh_sample_get(&sample, LH_COUNTER_CGROUP_USED);
    return limit < 0 ? INT64_MAX : LH_MAX(limit - used, 0);
}

uint64_t room_in_memory(void)
{
    int64_t node = room_in_node(), cgroup = room_in_cgroup(getpid());
    return (uint64_t)LH_MIN(node, cgroup);
}

uint64_t room_in_page_cache(void)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    const char *text = read_text(&arena, "/proc/vmstat");
    // Writers run freely up to midway between the two thresholds.
    int64_t free_pages = (kernel_field(text, "nr_dirty_threshold") +
                          kernel_field(text, "nr_dirty_background_threshold")) /
                             2 -
                         kernel_field(text, "nr_dirty");
    uint64_t bytes = (uint64_t)LH_MAX(free_pages, 0) * ARCH_PAGE_BYTES, most = room_in_memory();
    return LH_MIN(bytes, most);
}

struct lh_error *room_check_memory(uint64_t bytes, const char *purpose)
{
    int64_t needed = (int64_t)bytes + MEMORY_RESERVE_BYTES;
    int64_t node = room_in_node(), cgroup = room_in_cgroup(getpid());
    if (needed <= LH_MIN(node, cgroup))
        return NULL;
    return lh_error_new(LH_LIMIT, "the %s needs about %s of memory, and %s has only %s to spare",
                        purpose, lh_format_size(needed).text,
                        cgroup < node ? "the agent's cgroup" : "the node",
                        lh_format_size(LH_MIN(node, cgroup)).text);
}

struct lh_error *room_check_disk(const char *folder, uint64_t core_bytes)
{
    int64_t free_bytes, needed = (int64_t)(core_bytes + core_bytes / WORST_GROWTH_DIVISOR);
    LH_TRY(lh_free_space(folder, &free_bytes));
    if (needed + DISK_RESERVE_BYTES > free_bytes)
        return lh_error_new(LH_LIMIT,
                            "the dump needs %s of disk space and must leave %s, but %s has only "
                            "%s free",
                            lh_format_size(needed).text, lh_format_size(DISK_RESERVE_BYTES).text,
                            folder, lh_format_size(free_bytes).text);
    struct statfs system;
    bool is_in_memory = statfs(folder, &system) == 0 && system.f_type == TMPFS_MAGIC;
    return is_in_memory ? room_check_memory((uint64_t)needed, "dump, whose folder is a tmpfs,")
                        : NULL;
}
