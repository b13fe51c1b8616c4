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

/// A new process has a new inode. Since Linux 6.2 its folder's size is the number of descriptors,
/// and a new ledger then `shows` in the signature.
static uint32_t signature_of(pid_t pid, bool *shows)
{
    struct stat folder;
    if (stat(proc_path(pid, "fd").text, &folder))
        return 0;
    *shows = folder.st_size && folder.st_size < MOST_COUNTED_DESCRIPTORS;
    return (uint32_t)lh_hash_add(folder.st_ino, LH_MIN(folder.st_size, MOST_COUNTED_DESCRIPTORS));
}

/// The second search is for a ledger whose header was not finished at the first.
static bool is_due(uint32_t walks, pid_t pid, bool ledger_shows)
{
    if (walks < SCANNER_LONGEST_REST && !ledger_shows)
        return (walks & (walks - 1)) == 0 || walks == SCANNER_LONGEST_REST - 1;
    return walks < 2 || (walks + (uint32_t)pid) % SCANNER_LONGEST_REST == 0;
}

struct walk {
    const struct lh_map *earlier;
    struct lh_map sightings;
    bool is_thorough;
    scanner_search_fn *search;
    void *context;
};

static void sight(void *context, pid_t pid)
{
    struct walk *walk = context;
    const struct lh_map_entry *earlier = lh_map_find(walk->earlier, (uint64_t)pid);
    union sighting last = {.packed = earlier ? earlier->number : 0};
    bool ledger_shows = false;
    union sighting now = {.signature = signature_of(pid, &ledger_shows)};
    if (earlier && last.signature == now.signature)
        now.walks = last.walks + 1;
    if ((walk->is_thorough || is_due(now.walks, pid, ledger_shows)) &&
        !walk->search(walk->context, pid) && ledger_shows)
        now.walks = LH_MAX(now.walks, 1U); // it needs no second search
    struct lh_map_entry *kept = lh_map_insert(&walk->sightings, (uint64_t)pid);
    if (kept)
        kept->number = now.packed;
}

struct lh_error *scanner_walk(struct scanner *scanner, bool thorough, scanner_search_fn *search,
                              void *context)
{
    struct walk walk = {&scanner->sightings, {0}, thorough, search, context};
    LH_TRY(proc_walk(sight, &walk));
    lh_map_deinit(&scanner->sightings);
    scanner->sightings = walk.sightings;
    return NULL;
}
