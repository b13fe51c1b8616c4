#include "agent/collect/counters/cgroups.h"

#include <stdlib.h>

#include "agent/collect/counters/kernel_text.h"
#include "base/hash.h"

enum { DEEPEST_CGROUP = 64 };

struct cgroup_files {
    const char *used, *limit, *events, *active_cache, *inactive_cache;
};

static const struct cgroup_files v1_files = {"memory.usage_in_bytes", "memory.limit_in_bytes",
                                             "memory.oom_control", "total_active_file",
                                             "total_inactive_file"};
static const struct cgroup_files v2_files = {"memory.current", "memory.max", "memory.events",
                                             "active_file", "inactive_file"};

/// Its numbers are -1 where unknown.
struct cgroup {
    struct cgroups *owner;
    struct cgroup *parent; // a reference; NULL at the mount
    size_t references;
    uint64_t limit_turn, use_turn; // 1 + the turns in which they were read
    int64_t limit_bytes, used_bytes, cache_bytes;
    int64_t known_kills;
    int64_t limit_due_boot_ms;
    char folder[];
};

void cgroups_deinit(struct cgroups *cgroups)
{
    lh_map_deinit(&cgroups->by_folder);
}

static const struct cgroup_files *files_of(const struct cgroup *cgroup)
{
    return cgroup->owner->mount.is_v1 ? &v1_files : &v2_files;
}

/// In v2 a cgroup lacks the files unless its parent has turned the controller on.
static const char *read_file(const struct cgroup *cgroup, struct lh_arena *arena, const char *name)
{
    const char *path = lh_arena_printf(arena, "%s/%s", cgroup->folder, name);
    return path ? skips_read_if_there(cgroup->owner->skips, arena, path) : NULL;
}

static int64_t read_kills(const struct cgroup *cgroup)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    return kernel_field(read_file(cgroup, &arena, files_of(cgroup)->events), "oom_kill");
}

/// Takes the reference to `parent`.
static struct cgroup *get_child(struct cgroups *cgroups, struct cgroup *parent, const char *folder,
                                size_t len)
{
    struct cgroup *made = calloc(1, sizeof *made + len + 1), *cgroup = NULL;
    if (made) {
        memcpy(made->folder, folder, len);
        uint64_t key = lh_hash_text(0, made->folder);
        if (!(cgroup = lh_map_get(&cgroups->by_folder, key)) &&
            lh_map_put(&cgroups->by_folder, key, made)) {
            made->owner = cgroups;
            made->parent = parent;
            made->references = 1;
            made->known_kills = read_kills(made);
            return made;
        }
    }
    free(made);
    if (cgroup)
        cgroup->references++;
    cgroup_release(parent);
    return cgroup;
}

struct cgroup *cgroups_get(struct cgroups *cgroups, const char *folder)
{
    size_t len = strlen(cgroups->mount.folder);
    struct cgroup *cgroup = get_child(cgroups, NULL, folder, len);
    for (int depth = 0; cgroup && folder[len] && depth < DEEPEST_CGROUP; depth++) {
        len += 1 + strcspn(folder + len + 1, "/");
        cgroup = get_child(cgroups, cgroup, folder, len);
    }
    return cgroup;
}

void cgroup_release(struct cgroup *cgroup)
{
    while (cgroup && !--cgroup->references) {
        struct cgroup *parent = cgroup->parent;
        lh_map_remove(&cgroup->owner->by_folder, lh_hash_text(0, cgroup->folder));
        free(cgroup);
        cgroup = parent;
    }
}

static bool is_stale(const struct cgroup *cgroup, uint64_t *turn)
{
    bool was_stale = *turn != cgroup->owner->turn + 1;
    *turn = cgroup->owner->turn + 1;
    return was_stale;
}

static bool has_limit(struct cgroup *cgroup)
{
    if (is_stale(cgroup, &cgroup->limit_turn)) {
        LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
        int64_t bytes = kernel_number(read_file(cgroup, &arena, files_of(cgroup)->limit));
        cgroup->limit_bytes = bytes < LH_MOST_READING ? bytes : -1; // v1 has no word for none
    }
    return cgroup->limit_bytes >= 0;
}

int64_t cgroup_least_limit(struct cgroup *cgroup, int64_t most_bytes, int64_t now_boot_ms)
{
    enum { FRESH_MS = 30000 };
    for (struct cgroup *at = cgroup; at; at = at->parent) {
        if (now_boot_ms >= at->limit_due_boot_ms) {
            at->limit_due_boot_ms = now_boot_ms + FRESH_MS;
            has_limit(at);
        }
        if (at->limit_bytes >= 0)
            most_bytes = LH_MIN(most_bytes, at->limit_bytes);
    }
    return most_bytes;
}

static bool has_use(struct cgroup *cgroup)
{
    if (is_stale(cgroup, &cgroup->use_turn)) {
        LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
        const struct cgroup_files *files = files_of(cgroup);
        int64_t bytes = kernel_number(read_file(cgroup, &arena, files->used));
        const char *stat = bytes < 0 ? NULL : read_file(cgroup, &arena, "memory.stat");
        int64_t active = kernel_field(stat, files->active_cache);
        int64_t inactive = kernel_field(stat, files->inactive_cache);
        cgroup->cache_bytes = LH_MAX(active, 0) + LH_MAX(inactive, 0);
        cgroup->used_bytes = bytes < 0 ? -1 : LH_MAX(bytes - cgroup->cache_bytes, 0);
    }
    return cgroup->used_bytes >= 0;
}

static int64_t room_in(const struct cgroup *cgroup)
{
    return cgroup->limit_bytes - cgroup->used_bytes;
}

void cgroup_read(struct cgroup *cgroup, struct lh_sample *sample)
{
    struct cgroup *chosen = NULL;
    for (struct cgroup *at = cgroup; at; at = at->parent)
        if (has_limit(at) && has_use(at) && (!chosen || room_in(at) < room_in(chosen)))
            chosen = at;
    for (struct cgroup *at = cgroup; at && !chosen; at = at->parent)
        if (has_use(at))
            chosen = at;
    if (!chosen)
        return;
    lh_sample_add(sample, LH_COUNTER_CGROUP_USED, chosen->used_bytes);
    lh_sample_add(sample, LH_COUNTER_CGROUP_CACHE, chosen->cache_bytes);
    sample_add_known(sample, LH_COUNTER_CGROUP_LIMIT, chosen->limit_bytes);
}

/// The one that its processes' kills are counted in.
static struct cgroup *keeper_of_kills(struct cgroup *cgroup)
{
    while (cgroup && cgroup->known_kills < 0 && !cgroup->owner->mount.is_v1)
        cgroup = cgroup->parent;
    return cgroup && cgroup->known_kills >= 0 ? cgroup : NULL;
}

int64_t cgroup_new_kills(struct cgroup *cgroup)
{
    struct cgroup *keeper = keeper_of_kills(cgroup);
    int64_t kills = keeper ? read_kills(keeper) : -1;
    if (kills < 0)
        return -1;
    keeper->known_kills = LH_MIN(keeper->known_kills, kills); // it was removed and made again
    return kills - keeper->known_kills;
}

void cgroup_claim_kill(struct cgroup *cgroup)
{
    if (cgroup_new_kills(cgroup) > 0)
        keeper_of_kills(cgroup)->known_kills++;
}

void cgroups_forget_kills(struct cgroups *cgroups)
{
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&cgroups->by_folder, &cursor));) {
        struct cgroup *cgroup = entry->pointer;
        int64_t kills = read_kills(cgroup);
        if (kills >= 0)
            cgroup->known_kills = kills;
    }
}
