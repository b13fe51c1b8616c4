#include "base/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/manager.h"
#include "base/text.h"

/// Closes `fd` by putting /dev/null there. SQLite, if given a standard descriptor for its file,
/// closes it again, and that drops the locks of the whole process on the file.
static void plug(int fd)
{
    int null_fd = open("/dev/null", O_RDWR);
    if (null_fd >= 0 && null_fd != fd) {
        dup2(null_fd, fd);
        close(null_fd);
    }
}

void lh_daemon_prepare(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            plug(fd);
    signal(SIGPIPE, SIG_IGN);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

bool lh_daemon_is_system(const char *name)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, LH_SYSTEM_STATE "/%s", name);
    struct stat status;
    return geteuid() == 0 || (stat(folder, &status) == 0 && status.st_uid == geteuid());
}

/// Both daemons' folders are in it, and the server is not root.
static struct lh_error *make_system_state(void)
{
    enum { MODE = 0755 };
    if (mkdir(LH_SYSTEM_STATE, MODE) == 0 && chmod(LH_SYSTEM_STATE, MODE)) // whatever the umask
        return lh_error_errno(errno, "cannot open up " LH_SYSTEM_STATE);
    return NULL;
}

struct lh_error *lh_daemon_claim_state(struct lh_arena *arena, const char *name, char **folder,
                                       int *lock_fd)
{
    if (!*folder) {
        char *parent = LH_SYSTEM_STATE;
        if (!lh_daemon_is_system(name))
            LH_TRY(lh_error_wrap(lh_user_folder(arena, &parent), "give --state"));
        LH_TRY_ALLOC(*folder = lh_arena_printf(arena, "%s/%s", parent, name));
    }
    if (lh_text_starts_with(*folder, LH_SYSTEM_STATE "/"))
        LH_TRY(make_system_state());
    LH_TRY(lh_folder_make(*folder));
    char *lock = lh_arena_printf(arena, "%s/lock", *folder);
    LH_TRY_ALLOC(lock);
    return lh_error_wrap(lh_file_lock(lock, lock_fd), "each %s needs a --state of its own", name);
}

void lh_daemon_ready(int ready_fd)
{
    if (ready_fd < 0)
        return;
    lh_log_error(LH_LOG_WARNING, lh_write_all(ready_fd, lh_bytes_of_text("\n")), "--ready-fd");
    if (ready_fd <= STDERR_FILENO)
        plug(ready_fd);
    else
        lh_close(&ready_fd);
}

int lh_exit_status(const char *program, struct lh_error *error)
{
    if (!error)
        return 0;
    char message[2048];
    snprintf(message, sizeof message, "%s", error->message);
    lh_text_clean(message);
    if (lh_manager_has_journal())
        lh_log(LH_LOG_ERROR, "%s", message);
    else
        fprintf(stderr, "%s: %s\n", program, message);
    int status = error->code == LH_USAGE ? 2 : 1;
    lh_error_free(error);
    return status;
}
