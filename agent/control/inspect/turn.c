#include "agent/control/inspect/turn.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>

#include "agent/collect/proc/procfs.h"
#include "base/clock.h"
#include "base/file.h"

/// The wait has an end because the process itself could hold the lock.
enum { PATIENCE_MS = 30 * LH_SECOND_MS, NAP_MS = 5 };

/// Takes `fd`, and gives it back locked, or else -1.
static int lock(int fd)
{
    int64_t deadline_boot_ms = lh_now_boot_ms() + PATIENCE_MS;
    while (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0) {
        if (errno == EWOULDBLOCK && lh_now_boot_ms() < deadline_boot_ms)
            poll(NULL, 0, NAP_MS);
        else
            lh_close(&fd);
    }
    return fd;
}

int turn_take(pid_t pid)
{
    // Only those who may trace the process can open this file.
    return lock(open(proc_path(pid, "mem").text, O_RDONLY | O_CLOEXEC));
}

struct lh_error *turn_take_for_graph(pid_t pid, int *fd)
{
    // Only its own user and root can open this one, as with its diagnostics socket.
    int opened = open(proc_path(pid, "environ").text, O_RDONLY | O_CLOEXEC);
    *fd = lock(opened);
    if (opened >= 0 && *fd < 0)
        return lh_error_new(LH_UNAVAILABLE,
                            "another graph or recording of it is under way; try again later");
    return NULL;
}
