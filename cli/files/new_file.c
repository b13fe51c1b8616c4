#include "cli/files/new_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

void new_file_deinit(struct new_file *file)
{
    if (file->passing_name)
        unlink(file->passing_name);
    lh_close(&file->fd);
}

static struct lh_error *check_absent(const struct new_file *file)
{
    const char *path = file->path;
    struct stat status;
    if (lstat(path, &status) == 0)
        return lh_error_new(LH_USAGE, "%s exists; %s needs the name of a new file", path,
                            file->what);
    return errno == ENOENT ? NULL : lh_error_errno(errno, "cannot create %s", path);
}

struct lh_error *new_file_open(struct lh_arena *arena, struct new_file *file)
{
    const char *path = file->path;
    if (!*path || path[strlen(path) - 1] == '/' || strcmp(path, "-") == 0)
        return lh_error_new(LH_USAGE, "'%s' is not the name of a file", path);
    LH_TRY(check_absent(file));
    char *copy = lh_arena_strdup(arena, path);
    char *passing_name = lh_arena_printf(arena, "%s.partial-XXXXXX", path);
    LH_TRY_ALLOC(copy && passing_name);
    file->folder = dirname(copy);
    file->fd = open(file->folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (file->fd < 0 && (file->fd = mkostemp(passing_name, O_CLOEXEC)) >= 0)
        file->passing_name = passing_name;
    return file->fd < 0 ? lh_error_errno(errno, "cannot create %s", path) : NULL;
}

struct lh_error *new_file_publish(struct new_file *file)
{
    const char *path = file->path;
    if (fsync(file->fd))
        return lh_error_errno(errno, "cannot write %s", path);
    LH_TRY(check_absent(file));
    char by_number[32];
    snprintf(by_number, sizeof by_number, "/proc/self/fd/%d", file->fd);
    if (file->passing_name ? rename(file->passing_name, path)
                           : linkat(AT_FDCWD, by_number, AT_FDCWD, path, AT_SYMLINK_FOLLOW))
        return lh_error_errno(errno, "cannot create %s", path);
    file->passing_name = NULL;
    LH_AUTO(lh_close) int folder = open(file->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0 && fsync(folder) && errno != EINVAL)
        return lh_error_errno(errno, "%s may not be on the disk", path);
    return NULL;
}
