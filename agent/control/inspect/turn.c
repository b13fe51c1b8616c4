#include "agent/control/inspect/turn.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>

#include "agent/collect/procfs.h"
#include "base/clock.h"
#include "base/file.h"

/// The wait has an end because the process itself could hold the lock.
enum { PATIENCE_MS = 30 * LH_SECOND_MS, NAP_MS = 5 };

int turn_take(pid_t pid)
{
    // Only those who may trace the process can open this file.
    int fd = open(proc_path(pid, "mem").text, O_RDONLY | O_CLOEXEC);
    int64_t deadline_boot_ms = lh_now_boot_ms() + PATIENCE_MS;
    while (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0) {
        if (errno == EWOULDBLOCK && lh_now_boot_ms() < deadline_boot_ms)
            poll(NULL, 0, NAP_MS);
        else
            lh_close(&fd);
    }
    return fd;
}
