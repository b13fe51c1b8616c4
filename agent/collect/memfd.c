#include "agent/collect/memfd.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "agent/collect/maps.h"
#include "agent/collect/proc/procfs.h"
#include "agent/probe/rendezvous.h"
#include "base/file.h"
#include "base/text.h"

#define LEDGER_LINK RENDEZVOUS_LEDGER_PATH PROC_DELETED

enum { MOST_LEDGERS = 8 };
// To read a link takes the kernel about as long as several lines of a process's maps.
enum { MANY_DESCRIPTORS = 64, MAPPINGS_A_DESCRIPTOR = 4 };

struct ledger_numbers {
    int items[MOST_LEDGERS];
    size_t count;
};

static bool links_to_ledger(int folder, const char *path)
{
    char target[sizeof LEDGER_LINK];
    ssize_t len = readlinkat(folder, path, target, sizeof target);
    return len == sizeof LEDGER_LINK - 1 && memcmp(target, LEDGER_LINK, (size_t)len) == 0;
}

/// Anyone can give a file a memfd's name, but not put it on the kernel's own hidden mount.
static bool is_on_memfd_mount(const struct statx *file)
{
    LH_AUTO(lh_close) int sample = memfd_create("leakhound-sample", MFD_CLOEXEC);
    struct stat status;
    return sample >= 0 && fstat(sample, &status) == 0 &&
           status.st_dev == makedev(file->stx_dev_major, file->stx_dev_minor);
}

bool memfd_is_ledger(int fd, struct memfd_facts *facts)
{
    struct statx file;
    if (!links_to_ledger(AT_FDCWD, proc_path_of_fd(fd).text) ||
        statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &file) ||
        !S_ISREG(file.stx_mode) || !is_on_memfd_mount(&file))
        return false;
    *facts = (struct memfd_facts){.inode = file.stx_ino, .owner = file.stx_uid};
    return true;
}

static struct ledger_numbers list_ledgers(pid_t pid)
{
    struct ledger_numbers numbers = {0};
    DIR *folder = opendir(proc_path(pid, "fd").text);
    if (!folder)
        return numbers;
    for (const struct dirent *entry; numbers.count < MOST_LEDGERS && (entry = readdir(folder));)
        if (entry->d_type == DT_LNK && links_to_ledger(dirfd(folder), entry->d_name))
            numbers.items[numbers.count++] = (int)strtol(entry->d_name, NULL, 10);
    closedir(folder);
    return numbers;
}

struct mapping_search {
    char inode[32]; // between spaces; empty for any ledger
    int64_t lines_left;
    enum memfd_hold hold;
};

static bool take_mapping(void *context, char *line, LH_UNUSED bool is_whole)
{
    struct mapping_search *search = context;
    if (!search->lines_left--)
        search->hold = MEMFD_UNKNOWN;
    else if (lh_text_ends_with(line, LEDGER_LINK) && strstr(line, search->inode))
        search->hold = MEMFD_MAPPED;
    else
        search->hold = MEMFD_GONE;
    return search->hold != MEMFD_GONE;
}

/// Of any ledger, if `inode` is 0. Unknown if the process has more than `most_lines` mappings.
static enum memfd_hold find_mapping(pid_t pid, ino_t inode, int64_t most_lines)
{
    struct mapping_search search = {.lines_left = most_lines, .hold = MEMFD_UNKNOWN};
    if (inode)
        snprintf(search.inode, sizeof search.inode, " %llu ", (unsigned long long)inode);
    return maps_read_lines(pid, "maps", take_mapping, &search) ? MEMFD_UNKNOWN : search.hold;
}

/// A probe maps its ledger, which spares the search of a busy server's sockets. Since Linux 6.2 the
/// folder's size is their number.
static bool surely_has_none(pid_t pid)
{
    struct stat folder;
    return stat(proc_path(pid, "fd").text, &folder) == 0 && folder.st_size >= MANY_DESCRIPTORS &&
           find_mapping(pid, 0, folder.st_size * MAPPINGS_A_DESCRIPTOR) == MEMFD_GONE;
}

static struct proc_path path_of(pid_t pid, int number)
{
    char name[24];
    snprintf(name, sizeof name, "fd/%d", number);
    return proc_path(pid, name);
}

/// O_PATH pins the file without opening it, so it cannot be swapped after it has been checked.
static int pin_ledger(pid_t pid, int number, struct memfd_facts *facts)
{
    int pin = open(path_of(pid, number).text, O_PATH | O_CLOEXEC);
    if (pin >= 0 && !memfd_is_ledger(pin, facts))
        lh_close(&pin);
    return pin;
}

bool memfd_search(pid_t pid, memfd_found_fn *found, void *context)
{
    if (surely_has_none(pid))
        return false;
    struct ledger_numbers numbers = list_ledgers(pid);
    for (size_t i = 0; i < numbers.count; i++) {
        struct memfd_facts facts;
        LH_AUTO(lh_close) int pin = pin_ledger(pid, numbers.items[i], &facts);
        // Writing is for the control page. Without O_NONBLOCK, a lease would hold us up.
        int fd = pin < 0 ? -1 : open(proc_path_of_fd(pin).text, O_RDWR | O_NONBLOCK | O_CLOEXEC);
        if (fd >= 0)
            found(context, pid, fd);
    }
    return numbers.count > 0;
}

/// A lookalike would only keep a ledger watched, as the process could by holding on to the real
/// one.
static bool is_open_as(pid_t pid, int number, ino_t inode)
{
    struct proc_path path = path_of(pid, number);
    struct statx file;
    return links_to_ledger(AT_FDCWD, path.text) &&
           statx(AT_FDCWD, path.text, AT_STATX_DONT_SYNC, STATX_INO, &file) == 0 &&
           file.stx_ino == inode;
}

enum memfd_hold memfd_hold(pid_t pid, ino_t inode, int *number)
{
    if (*number >= 0 && is_open_as(pid, *number, inode))
        return MEMFD_OPEN;
    struct ledger_numbers numbers = list_ledgers(pid);
    for (size_t i = 0; i < numbers.count; i++) {
        *number = numbers.items[i];
        if (is_open_as(pid, *number, inode))
            return MEMFD_OPEN;
    }
    *number = -1;
    enum memfd_hold hold = find_mapping(pid, inode, INT64_MAX);
    if (hold != MEMFD_GONE)
        return hold;
    // An exit cuts the list of mappings short.
    struct proc_stat stat;
    bool lives_on = lh_succeeded(proc_read_stat(pid, &stat)) && !stat.is_exiting;
    return lives_on ? MEMFD_GONE : MEMFD_UNKNOWN;
}
