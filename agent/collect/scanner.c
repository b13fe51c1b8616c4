#include "agent/collect/scanner.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/clock.h"

// Above this, a busy server would be searched on every walk, at a system call a descriptor.
enum { MOST_COUNTED_DESCRIPTORS = 256 };

void scanner_deinit(struct scanner *scanner)
{
    free(scanner->sightings.items);
}

/// Since Linux 6.2 the folder's size is the number of descriptors, so a new ledger shows there.
static void look_at_descriptors(struct sighting *sighting)
{
    struct stat folder;
    if (stat(proc_path(sighting->pid, "fd").text, &folder))
        return;
    sighting->descriptors = (uint32_t)folder.st_size;
    sighting->inode = (uint32_t)folder.st_ino;
}

/// The second search is for a ledger whose header was not finished at the first.
static bool is_due(uint32_t walks, pid_t pid, bool ledger_shows)
{
    if (walks < SCANNER_LONGEST_REST && !ledger_shows)
        return (walks & (walks - 1)) == 0 || walks == SCANNER_LONGEST_REST - 1;
    return walks < 2 || (walks + (uint32_t)pid) % SCANNER_LONGEST_REST == 0;
}

struct walk {
    const struct scanner *earlier;
    size_t passed; // of its sightings
    struct scanner later;
    bool is_thorough;
    scanner_search_fn *search;
    void *context;
};

static const struct sighting *recall(struct walk *walk, pid_t pid)
{
    const struct sighting *all = walk->earlier->sightings.items;
    size_t count = walk->earlier->sightings.count;
    while (walk->passed < count && all[walk->passed].pid < pid)
        walk->passed++;
    return walk->passed < count && all[walk->passed].pid == pid ? &all[walk->passed] : NULL;
}

/// A new process has a new inode, but so has any other once the kernel has needed the memory.
static bool is_as_before(const struct walk *walk, const struct sighting *last,
                         const struct sighting *now)
{
    if (LH_MIN(last->descriptors, (uint32_t)MOST_COUNTED_DESCRIPTORS) !=
        LH_MIN(now->descriptors, (uint32_t)MOST_COUNTED_DESCRIPTORS))
        return false;
    struct proc_stat stat;
    return last->inode == now->inode ||
           (proc_try_stat(now->pid, &stat) &&
            proc_started_boot_ms(&stat) < walk->earlier->began_boot_ms - LH_SECOND_MS);
}

static void sight(void *context, pid_t pid)
{
    struct walk *walk = context;
    const struct sighting *last = recall(walk, pid);
    struct sighting now = {.pid = pid, .cpu_ns = proc_cpu_ns(pid)};
    if (last && now.cpu_ns > 0 && now.cpu_ns == last->cpu_ns && !walk->is_thorough)
        now = *last; // a process that has not run has opened nothing
    else
        look_at_descriptors(&now);
    if (last && is_as_before(walk, last, &now))
        now.walks = last->walks + 1;
    bool ledger_shows = now.descriptors && now.descriptors < MOST_COUNTED_DESCRIPTORS;
    if ((walk->is_thorough || is_due(now.walks, pid, ledger_shows)) &&
        !walk->search(walk->context, pid) && ledger_shows)
        now.walks = LH_MAX(now.walks, 1U); // it needs no second search
    walk->later.is_whole &= LH_PUSH(NULL, &walk->later.sightings, now);
}

struct lh_error *scanner_walk(struct scanner *scanner, bool thorough, scanner_search_fn *search,
                              void *context)
{
    struct walk walk = {.earlier = scanner,
                        .later = {.latest_pid = proc_latest_pid(),
                                  .began_boot_ms = lh_now_boot_ms(),
                                  .is_whole = true},
                        .is_thorough = thorough,
                        .search = search,
                        .context = context};
    scanner->is_whole = false;
    LH_TRY(proc_walk(sight, &walk));
    scanner_deinit(scanner);
    *scanner = walk.later;
    return NULL;
}
