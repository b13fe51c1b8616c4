#include "cli/remote/home.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/daemon.h"
#include "base/file.h"
#include "cli/local/local_fleet.h"

#define LOCK_NAME "lock"

// `up` locks these bytes of its lock file. Unlike flock, such a lock can be tested without taking
// it, so a query never gets in the way of an `up` that is starting.
enum lock_byte { CLAIMED_BYTE, READY_BYTE };

static struct flock lock_on(enum lock_byte byte)
{
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

static struct lh_error *make_absolute(struct lh_arena *arena, const char *path, char **absolute)
{
    char here[PATH_MAX] = "";
    if (*path != '/' && !getcwd(here, sizeof here))
        return lh_error_errno(errno, "cannot find the working directory, which %s is in", path);
    LH_TRY_ALLOC(*absolute = lh_arena_printf(arena, "%s%s%s", here, *here ? "/" : "", path));
    return NULL;
}

struct lh_error *home_named(struct lh_arena *arena, char **folder)
{
    const char *named = getenv("LEAKHOUND_HOME");
    *folder = NULL;
    return named && *named ? make_absolute(arena, named, folder) : NULL;
}

struct lh_error *home_find(struct lh_arena *arena, struct home *home)
{
    LH_TRY(home_named(arena, &home->folder));
    home->is_named = home->folder != NULL;
    if (!home->is_named) {
        char *own;
        LH_TRY(lh_error_wrap(lh_user_folder(arena, &own), "set LEAKHOUND_HOME to a folder"));
        LH_TRY(make_absolute(arena, own, &home->folder));
    }
    bool runs_server = !home->is_named && lh_daemon_is_system("server");
    home->system = runs_server ? LH_SYSTEM_STATE "/server/operator" : NULL;
    LH_TRY_ALLOC(home->up = lh_arena_printf(arena, "%s/up", home->folder));
    LH_TRY_ALLOC(home->login = lh_arena_printf(arena, "%s/login", home->folder));
    return NULL;
}

struct lh_error *home_claim_up(struct lh_arena *arena, const struct home *home, int *lock_fd)
{
    LH_TRY(lh_folder_make(home->up));
    char *path = lh_arena_printf(arena, "%s/" LOCK_NAME, home->up);
    LH_TRY_ALLOC(path);
    *lock_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    struct flock lock = lock_on(CLAIMED_BYTE);
    if (*lock_fd >= 0 && fcntl(*lock_fd, F_OFD_SETLK, &lock) == 0)
        return NULL;
    if (errno != EAGAIN)
        return lh_error_errno(errno, "cannot lock %s", path);
    return lh_error_new(LH_UNAVAILABLE,
                        "'leakhound up' is already running for %s; use that one, or set "
                        "LEAKHOUND_HOME to another folder",
                        home->folder);
}

struct lh_error *home_announce_up(int lock_fd)
{
    struct flock lock = lock_on(READY_BYTE);
    if (fcntl(lock_fd, F_OFD_SETLK, &lock))
        return lh_error_errno(errno, "cannot mark the server as running");
    return NULL;
}

bool home_has_running_up(const struct home *home)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" LOCK_NAME, home->up);
    LH_AUTO(lh_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct flock lock = lock_on(READY_BYTE);
    return fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

struct lh_error *home_credentials(struct lh_arena *arena, const struct home *home,
                                  struct lh_credentials *credentials)
{
    if (home_has_running_up(home))
        return local_fleet_credentials(arena, home->up, credentials);
    const char *folders[] = {home->login, home->folder, home->system};
    for (size_t i = 0; i < LH_COUNT(folders) && folders[i]; i++) {
        struct lh_error *err = lh_credentials_load(arena, folders[i], credentials);
        if (err && access(home->folder, X_OK) && errno == EACCES)
            return lh_error_wrap(err, "set LEAKHOUND_HOME to a folder of your own");
        if (!err || err->code != LH_NOT_FOUND)
            return err;
        lh_error_free(err);
    }
    return lh_error_new(LH_UNAVAILABLE,
                        "there is no server to ask (looked in %s); start one here with 'leakhound "
                        "up', or join a fleet's with 'leakhound login'",
                        home->folder);
}
