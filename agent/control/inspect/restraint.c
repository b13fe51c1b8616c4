#include "agent/control/inspect/restraint.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/collect/proc/procfs.h"
#include "agent/control/inspect/room.h"
#include "base/confine/confine.h"
#include "base/file.h"

enum {
    NOBODY = 65534,
    LEAST_CPU_SECONDS = 60,
    COPY_BYTES_A_CPU_SECOND = 8 * LH_MIB,
    LEAST_SCAN_BYTES = LH_GIB,
    SCAN_BYTES_A_COPY_BYTE = 16,
};

/// The kernel forgets this at each change of user.
static struct lh_error *die_with(pid_t parent)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0)
        return lh_error_errno(errno, "cannot tie itself to the agent");
    return parent && getppid() != parent ? lh_error_new(LH_UNAVAILABLE, "the agent has ended")
                                         : NULL;
}

struct lh_error *restraint_begin(pid_t parent)
{
    LH_AUTO(lh_close) int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (fd >= 0)
        lh_error_free(lh_write_all(fd, lh_bytes_of_text("1000")));
    signal(SIGXFSZ, SIG_IGN);
    // A core would have the other process's memory, and one sent to a pipe ignores the limit.
    prctl(PR_SET_DUMPABLE, 0);
    LH_TRY(lh_lower_limit(RLIMIT_CORE, 0));
    return die_with(parent);
}

void restraint_set_urgency(int usual_niceness, enum urgency urgency)
{
    setpriority(PRIO_PROCESS, 0, usual_niceness + urgency);
}

uint64_t restraint_scan_bytes(uint64_t core_bytes)
{
    uint64_t room = room_in_memory();
    return LH_MIN(room, LEAST_SCAN_BYTES + core_bytes * SCAN_BYTES_A_COPY_BYTE);
}

static bool may_use(const struct __user_cap_data_struct *sets, int capability)
{
    return sets[0].effective >> capability & 1;
}

/// It stays the agent's user if the agent could not kill another's process.
static struct lh_error *drop_privileges(void)
{
    pid_t parent = getppid();
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, sets);
    // A user namespace may have no such ids.
    if (may_use(sets, CAP_KILL) && may_use(sets, CAP_SETUID) && setgroups(0, NULL) == 0 &&
        setresgid(NOBODY, NOBODY, NOBODY) == 0 && setresuid(NOBODY, NOBODY, NOBODY) == 0)
        prctl(PR_SET_DUMPABLE, 0);
    memset(sets, 0, sizeof sets);
    if (syscall(SYS_capset, &header, sets) != 0 && errno != EPERM) // a filter may forbid the call
        return lh_error_errno(errno, "cannot give up its capabilities");
    return die_with(parent);
}

static struct lh_error *enter(uint64_t input_bytes, uint64_t memory_bytes, const int *calls,
                              size_t call_count)
{
    struct proc_status own;
    LH_TRY(proc_read_status(getpid(), &own));
    if (!LH_SANITIZED) // whose check for leaks traces this process
        LH_TRY(drop_privileges());
    return lh_confine(LEAST_CPU_SECONDS + input_bytes / COPY_BYTES_A_CPU_SECOND,
                      (uint64_t)own.virtual_bytes + memory_bytes, calls, call_count);
}

struct lh_error *restraint_enter_stream(uint64_t stream_bytes)
{
    static const int calls[] = {SYS_close, SYS_madvise, SYS_poll, SYS_recvfrom};
    // A list that doubles has twice the address space that it uses.
    return enter(stream_bytes, LEAST_SCAN_BYTES + 2 * stream_bytes, calls, LH_COUNT(calls));
}

struct lh_error *restraint_enter_scan(uint64_t core_bytes, uint64_t scan_bytes)
{
    // The ledger's reader takes a file, and so does that of a perf map.
    static const int calls[] = {SYS_close,      SYS_fcntl,   SYS_fstat,   SYS_ftruncate,
                                SYS_lseek,      SYS_madvise, SYS_pread64, SYS_memfd_create,
                                SYS_newfstatat, SYS_pwrite64};
    return enter(core_bytes, scan_bytes, calls, LH_COUNT(calls));
}
