#include "server/symbols/helper/sandbox.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum { CPU_SECONDS = 60, MEMORY_GIB = 4 };

#if defined(__x86_64__)
#define OWN_ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define OWN_ARCHITECTURE AUDIT_ARCH_AARCH64
#else
#error "the sandbox knows only x86-64 and AArch64"
#endif

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ALLOW(call)                                                                                \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1),                                         \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

/// A limit that is already lower stays.
static struct lh_error *lower_limit(int resource, rlim_t soft, rlim_t hard)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0) {
        limit = (struct rlimit){LH_MIN(limit.rlim_cur, soft), LH_MIN(limit.rlim_max, hard)};
        if (setrlimit(resource, &limit) == 0)
            return NULL;
    }
    return lh_error_errno(errno, "the symbolizer cannot limit itself");
}

/// Where the kernel or an emulator has no seccomp, the resource limits are all there is.
static void filter_system_calls(void)
{
    struct sock_filter rules[] = {
        LOAD(arch),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OWN_ARCHITECTURE, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        LOAD(nr),
        ALLOW(brk),
        ALLOW(clock_gettime),
        ALLOW(exit_group),
        ALLOW(fcntl),
        ALLOW(fstat),
        ALLOW(futex),
        ALLOW(getrandom),
        ALLOW(mmap),
        ALLOW(mremap),
        ALLOW(munmap),
        ALLOW(newfstatat),
        ALLOW(pread64),
        ALLOW(sysinfo), // qsort asks before it takes a large buffer
        ALLOW(write),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };
    struct sock_fprog program = {LH_COUNT(rules), rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

struct lh_error *sandbox_enter(uint64_t mapped_bytes)
{
    LH_TRY(lower_limit(RLIMIT_CPU, CPU_SECONDS, CPU_SECONDS + 1));
    LH_TRY(lower_limit(RLIMIT_CORE, 0, 0));
    LH_TRY(lower_limit(RLIMIT_FSIZE, 0, 0));
    LH_TRY(lower_limit(RLIMIT_NOFILE, 0, 0));
    // Sanitizers reserve terabytes, and make system calls of their own.
    if (LH_SANITIZED)
        return NULL;
    rlim_t memory_bytes = MEMORY_GIB * LH_GIB + mapped_bytes;
    LH_TRY(lower_limit(RLIMIT_AS, memory_bytes, memory_bytes));
    filter_system_calls();
    return NULL;
}
