#include "agent/collect/scanner.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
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
static uint32_t signature_of(DIR *proc, pid_t pid)
{
    char path[24];
    snprintf(path, sizeof path, "%d/fd", pid);
    struct stat folder;
    if (fstatat(dirfd(proc), path, &folder, 0))
        return 0;
    return (uint32_t)lh_hash_add(folder.st_ino, LH_MIN(folder.st_size, MOST_COUNTED_DESCRIPTORS));
}

static bool is_due(uint32_t walks, pid_t pid)
{
    if (walks < SCANNER_LONGEST_REST)
        return (walks & (walks - 1)) == 0 || walks == SCANNER_LONGEST_REST - 1;
    return (walks + (uint32_t)pid) % SCANNER_LONGEST_REST == 0;
}

struct lh_error *scanner_walk(struct scanner *scanner, bool thorough, scanner_visit_fn *visit,
                              void *context)
{
    DIR *proc = opendir("/proc");
    if (!proc)
        return lh_error_errno(errno, "cannot list /proc");
    struct lh_map sightings = {0};
    for (const struct dirent *entry; (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid <= 0)
            continue;
        const struct lh_map_entry *earlier = lh_map_find(&scanner->sightings, (uint64_t)pid);
        union sighting last = {.packed = earlier ? earlier->number : 0};
        union sighting now = {.signature = signature_of(proc, pid)};
        if (earlier && last.signature == now.signature)
            now.walks = last.walks + 1;
        struct lh_map_entry *kept = lh_map_insert(&sightings, (uint64_t)pid);
        if (kept)
            kept->number = now.packed;
        if (thorough || is_due(now.walks, pid))
            visit(context, pid);
    }
    closedir(proc);
    lh_map_deinit(&scanner->sightings);
    scanner->sightings = sightings;
    return NULL;
}
