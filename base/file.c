#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/buffer.h"

void lh_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

struct lh_error *lh_write_all(int fd, struct lh_bytes bytes)
{
    for (size_t done = 0; done < bytes.len;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, bytes.data + done, bytes.len - done));
        if (written < 0)
            return lh_error_errno(errno, "cannot write");
        done += (size_t)written;
    }
    return NULL;
}

int lh_write_at(int fd, uint64_t offset, struct lh_bytes bytes)
{
    for (size_t done = 0; done < bytes.len;) {
        ssize_t put = TEMP_FAILURE_RETRY(
            pwrite(fd, bytes.data + done, bytes.len - done, (off_t)(offset + done)));
        if (put <= 0)
            return put ? errno : ENOSPC;
        done += (size_t)put;
    }
    return 0;
}

struct lh_error *lh_read_at(int fd, uint64_t offset, void *data, size_t len)
{
    if (len > INT64_MAX || offset > INT64_MAX - len)
        return lh_error_new(LH_MALFORMED, "no file has a byte %" PRIu64, offset);
    for (size_t done = 0; done < len;) {
        ssize_t got =
            TEMP_FAILURE_RETRY(pread(fd, (char *)data + done, len - done, (off_t)(offset + done)));
        if (got < 0)
            return lh_error_errno(errno, "cannot read");
        if (got == 0)
            return lh_error_new(LH_MALFORMED, "cut short before byte %" PRIu64, offset + len);
        done += (size_t)got;
    }
    return NULL;
}

struct lh_error *lh_file_read(struct lh_arena *arena, const char *path, size_t max_bytes,
                              struct lh_bytes *bytes)
{
    LH_AUTO(lh_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return lh_error_errno(errno, "cannot open %s", path);
    LH_AUTO(lh_buffer_deinit) struct lh_buffer contents = {0};
    char chunk[8 * LH_KIB];
    for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk)));) {
        if (got < 0)
            return lh_error_errno(errno, "cannot read %s", path);
        if ((size_t)got > max_bytes - contents.len)
            return lh_error_new(LH_LIMIT, "%s is larger than %zu bytes", path, max_bytes);
        lh_buffer_append(&contents, chunk, (size_t)got);
        LH_TRY(lh_buffer_error(&contents));
    }
    *bytes = (struct lh_bytes){lh_arena_copy(arena, contents.data, contents.len), contents.len};
    return bytes->data ? NULL : lh_error_no_memory();
}

struct lh_error *lh_file_check_private(const char *path)
{
    struct stat status;
    if (stat(path, &status))
        return lh_error_errno(errno, "cannot open %s", path);
    if (!(status.st_mode & (S_IRWXG | S_IRWXO)))
        return NULL;
    return lh_error_new(LH_DENIED,
                        "%s holds a secret, but its mode %04o lets other users in; 'chmod 600' it",
                        path, status.st_mode & ALLPERMS);
}

struct lh_error *lh_file_replace(const char *path, struct lh_bytes bytes, mode_t mode)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    char *draft = lh_arena_printf(&arena, "%s.XXXXXX", path);
    LH_TRY_ALLOC(draft);
    LH_AUTO(lh_close) int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return lh_error_errno(errno, "cannot create %s", path);
    struct lh_error *err = lh_error_wrap(lh_write_all(fd, bytes), "%s", path);
    if (!err && (fchmod(fd, mode) || fsync(fd) || rename(draft, path)))
        err = lh_error_errno(errno, "cannot save %s", path);
    if (err)
        unlink(draft);
    return err;
}

struct lh_error *lh_folder_make(const char *path)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    char *partial = lh_arena_printf(&arena, "%s/", path);
    LH_TRY_ALLOC(partial);
    for (char *slash = partial; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(partial, 0700) && errno != EEXIST)
            return lh_error_errno(errno, "cannot make the folder %s", partial);
    }
    // What was there already may be a file, or a link that leads nowhere.
    if (access(*path ? partial : path, F_OK))
        return lh_error_errno(errno, "cannot make the folder %s", path);
    return NULL;
}

static int remove_entry(const char *path, LH_UNUSED const struct stat *status, LH_UNUSED int type,
                        LH_UNUSED struct FTW *position)
{
    return remove(path);
}

struct lh_error *lh_folder_remove(const char *path)
{
    enum { MOST_OPEN_FOLDERS = 16 };
    if (nftw(path, remove_entry, MOST_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) && errno != ENOENT)
        return lh_error_errno(errno, "cannot remove %s", path);
    return NULL;
}

struct lh_error *lh_free_space(const char *path, int64_t *bytes)
{
    struct statvfs space;
    if (statvfs(path, &space))
        return lh_error_errno(errno, "cannot find the free space of %s", path);
    if (__builtin_mul_overflow(space.f_bavail, space.f_frsize, bytes))
        *bytes = INT64_MAX;
    return NULL;
}

struct lh_error *lh_file_lock(const char *path, int *fd)
{
    *fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (*fd < 0 && errno == EROFS && (*fd = open(path, O_RDONLY | O_CLOEXEC)) < 0)
        errno = EROFS;
    if (*fd < 0)
        return lh_error_errno(errno, "cannot open %s", path);
    if (flock(*fd, LOCK_EX | LOCK_NB) == 0)
        return NULL;
    struct lh_error *err = errno == EWOULDBLOCK
                               ? lh_error_new(LH_UNAVAILABLE, "another process holds %s", path)
                               : lh_error_errno(errno, "cannot lock %s", path);
    lh_close(fd);
    return err;
}

struct lh_error *lh_user_folder(struct lh_arena *arena, char **path)
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (state && *state == '/')
        *path = lh_arena_printf(arena, "%s/leakhound", state);
    else if (home && *home)
        *path = lh_arena_printf(arena, "%s/.local/state/leakhound", home);
    else
        return lh_error_new(LH_NOT_FOUND, "neither HOME nor XDG_STATE_HOME is set");
    return *path ? NULL : lh_error_no_memory();
}

struct lh_error *lh_installed_path(struct lh_arena *arena, const char *relative, char **path)
{
    char program[PATH_MAX] = "";
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        return lh_error_errno(errno, "cannot find this program through /proc/self/exe");
    *path = lh_arena_printf(arena, "%s/%s", dirname(dirname(program)), relative);
    LH_TRY_ALLOC(*path);
    if (access(*path, R_OK))
        return lh_error_errno(errno, "leakhound's installation lacks %s", *path);
    return NULL;
}
