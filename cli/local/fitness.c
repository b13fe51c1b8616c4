#include "cli/local/fitness.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "proto/executable.h"

// As the kernel has them.
enum { MOST_INTERPRETERS = 4, FIRST_LINE_BYTES = 256 };

static bool is_program(const char *path)
{
    struct stat file;
    return path && stat(path, &file) == 0 && S_ISREG(file.st_mode) && access(path, X_OK) == 0;
}

static const char *find_program(struct lh_arena *arena, const char *name)
{
    if (strchr(name, '/'))
        return is_program(name) ? name : NULL;
    const char *folders = getenv("PATH");
    for (const char *at = folders ? folders : "/bin:/usr/bin";; at++) {
        int len = (int)strcspn(at, ":");
        char *path = lh_arena_printf(arena, "%.*s%s%s", len, at, len ? "/" : "", name);
        if (is_program(path))
            return path;
        at += len;
        if (!*at)
            return NULL;
    }
}

/// NULL unless it is a script.
static const char *interpreter_of(struct lh_arena *arena, int fd)
{
    char line[FIRST_LINE_BYTES] = "";
    if (pread(fd, line, sizeof line - 1, 0) < 0 || !lh_text_starts_with(line, "#!"))
        return NULL;
    const char *path = line + 2 + strspn(line + 2, " \t");
    return lh_arena_copy(arena, path, strcspn(path, " \t\n"));
}

static bool gains_privileges(const char *path)
{
    struct stat file;
    struct statvfs mount;
    if (stat(path, &file) || statvfs(path, &mount) || mount.f_flag & ST_NOSUID ||
        prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
        return false;
    return (file.st_mode & S_ISUID && file.st_uid != getuid()) ||
           (file.st_mode & S_ISGID && file.st_mode & S_IXGRP && file.st_gid != getgid()) ||
           (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
}

char *fitness_warning(struct lh_arena *arena, const char *name)
{
    const char *path = find_program(arena, name);
    for (int i = 0; i <= MOST_INTERPRETERS && is_program(path); i++) {
        LH_AUTO(lh_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
        const char *interpreter = interpreter_of(arena, fd);
        if (interpreter) {
            path = interpreter;
            continue;
        }
        struct lh_executable program = lh_executable_examine(fd);
        const char *reason = lh_executable_obstacle(&program);
        if (!reason)
            reason =
                gains_privileges(path) ? LH_PRIVILEGED_REASON : lh_executable_blind_spot(&program);
        return reason ? lh_arena_printf(arena, "The probe cannot see the heap of %s: %s.",
                                        lh_base_name(path), reason)
                      : NULL;
    }
    return NULL;
}
