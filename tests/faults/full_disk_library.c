// Preloaded where a test may not mount a disk of its own. Beneath a folder that holds a file named
// "filler", no file grows beyond the block that it has begun.
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { BLOCK_BYTES = 4096 };

static bool is_on_full_disk(int fd)
{
    static const char filler[] = "/filler";
    char link[32], path[PATH_MAX + sizeof filler] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, PATH_MAX) <= 0)
        return false;
    // SQLite empties this file and grows it again, in room that a real disk would have got back.
    if (strstr(path, ".db-shm"))
        return false;
    for (char *slash; (slash = strrchr(path, '/')); *slash = '\0') {
        memcpy(slash, filler, sizeof filler);
        if (access(path, F_OK) == 0)
            return true;
    }
    return false;
}

/// Cuts `*len` down to what fits. False, with errno set, if nothing does.
static bool fit(int fd, off_t offset, size_t *len)
{
    struct stat status;
    if (fstat(fd, &status) || !S_ISREG(status.st_mode))
        return true;
    off_t room = (status.st_size + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES - offset;
    if (room >= (off_t)*len || !is_on_full_disk(fd))
        return true;
    *len = (size_t)room;
    errno = ENOSPC;
    return room > 0;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved.
ssize_t pwrite64(int fd, const void *data, size_t len, off64_t offset)
{
    return fit(fd, offset, &len) ? syscall(SYS_pwrite64, fd, data, len, offset) : -1;
}

ssize_t pwrite(int fd, const void *data, size_t len, off_t offset)
{
    return pwrite64(fd, data, len, offset);
}

ssize_t write(int fd, const void *data, size_t len)
{
    return fit(fd, lseek(fd, 0, SEEK_CUR), &len) ? syscall(SYS_write, fd, data, len) : -1;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
