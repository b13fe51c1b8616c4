#include "agent/collect/scanner.h"

#include <sys/stat.h>

#include "base/hash.h"

// Above this, a busy server would be searched on every walk, at a system call a descriptor.
enum { MOST_COUNTED_DESCRIPTORS = 256 };

union sighting {
    uint64_t packed;
    struct {
        uint32_t signature;
        uint32_t walks; // since the signature changed
    };
};

void scanner_deinit(struct scanner *scanner)
{
    lh_map_deinit(&scanner->sightings);
}

/// A new process has a new inode. Since Linux 6.2 its folder's size is the number of descriptors.
static uint32_t signature_of(pid_t pid)
{
    struct stat folder;
    if (stat(proc_path(pid, "fd").text, &folder))
        return 0;
    return (uint32_t)lh_hash_add(folder.st_ino, LH_MIN(folder.st_size, MOST_COUNTED_DESCRIPTORS));
}

static bool is_due(uint32_t walks, pid_t pid)
{
    if (walks < SCANNER_LONGEST_REST)
        return (walks & (walks - 1)) == 0 || walks == SCANNER_LONGEST_REST - 1;
    return (walks + (uint32_t)pid) % SCANNER_LONGEST_REST == 0;
}

struct walk {
    const struct lh_map *earlier;
    struct lh_map sightings;
    bool is_thorough;
    proc_visit_fn *visit;
    void *context;
};

static void sight(void *context, pid_t pid)
{
    struct walk *walk = context;
    const struct lh_map_entry *earlier = lh_map_find(walk->earlier, (uint64_t)pid);
    union sighting last = {.packed = earlier ? earlier->number : 0};
    union sighting now = {.signature = signature_of(pid)};
    if (earlier && last.signature == now.signature)
        now.walks = last.walks + 1;
    struct lh_map_entry *kept = lh_map_insert(&walk->sightings, (uint64_t)pid);
    if (kept)
        kept->number = now.packed;
    if (walk->is_thorough || is_due(now.walks, pid))
        walk->visit(walk->context, pid);
}

struct lh_error *scanner_walk(struct scanner *scanner, bool thorough, proc_visit_fn *visit,
                              void *context)
{
    struct walk walk = {&scanner->sightings, {0}, thorough, visit, context};
    LH_TRY(proc_walk(sight, &walk));
    lh_map_deinit(&scanner->sightings);
    scanner->sightings = walk.sightings;
    return NULL;
}
