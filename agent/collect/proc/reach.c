#include "agent/collect/proc/reach.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/collect/proc/procfs.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"

static int pin_anything(pid_t pid, const char *path, int flags)
{
    flags |= O_PATH | O_CLOEXEC;
    bool is_absolute = *path == '/';
    if (!pid)
        return is_absolute ? open(path, flags) : -1;
    LH_AUTO(lh_close)
    int start = open(proc_path(pid, is_absolute ? "root" : "cwd").text, O_PATH | O_CLOEXEC);
    if (start < 0)
        return -1;
    if (is_absolute) {
        // This keeps a container's absolute links inside it. Older kernels and filters refuse it.
        struct open_how how = {.flags = (uint64_t)flags, .resolve = RESOLVE_IN_ROOT};
        int pin = (int)syscall(SYS_openat2, start, path, &how, sizeof how);
        if (pin >= 0 || (errno != ENOSYS && errno != EPERM && errno != EAGAIN))
            return pin;
    }
    return openat(start, path + strspn(path, "/"), flags);
}

int reach_pin(pid_t pid, const char *path)
{
    int pin = pin_anything(pid, path, 0);
    struct stat file;
    // What /proc shows has no size, and reading some of it has effects.
    if (pin >= 0 && (fstat(pin, &file) || !S_ISREG(file.st_mode) || !file.st_size))
        lh_close(&pin);
    return pin;
}

int reach_pin_entry(pid_t pid, const char *path)
{
    return pin_anything(pid, path, O_NOFOLLOW);
}

int reach_open(int pin)
{
    return pin < 0 ? -1 : open(proc_path_of_fd(pin).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

/// `right` is S_IROTH or S_IXOTH.
static bool has_right(const struct proc_user *user, int pin, mode_t right)
{
    struct stat file;
    if (fstat(pin, &file))
        return false;
    if (user->uid == 0)
        return true;
    if (user->uid == file.st_uid)
        return file.st_mode & right << 6;
    for (size_t i = 0; i < user->group_count; i++)
        if (user->groups[i] == file.st_gid)
            return file.st_mode & right << 3;
    return file.st_mode & right;
}

bool reach_may_read(const struct proc_user *user, int pin)
{
    return has_right(user, pin, S_IROTH);
}

static bool are_one_file(int a, int b)
{
    struct stat first, second;
    return fstat(a, &first) == 0 && fstat(b, &second) == 0 && lh_is_same_file(&first, &second);
}

bool reach_may_find(const struct proc_user *user, pid_t pid, int pin)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    char *path = reach_true_path(&arena, pin);
    if (!path)
        return false;
    LH_AUTO(lh_close) int at = open(pid ? proc_path(pid, "root").text : "/", O_PATH | O_CLOEXEC);
    for (const char *name; (name = strtok_r(path, "/", &path));) {
        if (!has_right(user, at, S_IXOTH))
            return false;
        int next = openat(at, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        lh_close(&at);
        at = next;
    }
    return are_one_file(at, pin);
}

char *reach_true_path(struct lh_arena *arena, int pin)
{
    char path[PATH_MAX] = "";
    if (pin < 0 || readlink(proc_path_of_fd(pin).text, path, sizeof path - 1) <= 0)
        return NULL;
    size_t len = strlen(path) - (lh_text_ends_with(path, PROC_DELETED) ? strlen(PROC_DELETED) : 0);
    return lh_arena_copy(arena, path, len);
}

uint64_t reach_stamp(const struct stat *file)
{
    uint64_t stamp = lh_hash_add(lh_hash_add(file->st_dev, file->st_ino), (uint64_t)file->st_size);
    stamp = lh_hash_add(stamp, (uint64_t)file->st_ctim.tv_sec);
    return lh_hash_add(stamp, (uint64_t)file->st_ctim.tv_nsec) | 1;
}
