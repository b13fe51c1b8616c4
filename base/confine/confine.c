#include "base/confine/confine.h"

#include <assert.h>
#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum { MOST_RULES = 128 };

#if defined(__x86_64__)
#define OWN_ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define OWN_ARCHITECTURE AUDIT_ARCH_AARCH64
#else
#error "the filter knows only x86-64 and AArch64"
#endif

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))

static struct lh_error *lower_limits(int resource, rlim_t soft, rlim_t hard)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0) {
        limit = (struct rlimit){LH_MIN(limit.rlim_cur, soft), LH_MIN(limit.rlim_max, hard)};
        if (setrlimit(resource, &limit) == 0)
            return NULL;
    }
    return lh_error_errno(errno, "cannot limit its own resources");
}

struct lh_error *lh_lower_limit(int resource, uint64_t most)
{
    return lower_limits(resource, most, most);
}

static void allow(struct sock_fprog *program, const int *calls, size_t count)
{
    assert(program->len + 2 * count < MOST_RULES);
    for (size_t i = 0; i < count; i++) {
        program->filter[program->len++] =
            (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)calls[i], 0, 1);
        program->filter[program->len++] =
            (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    }
}

/// Where the kernel or an emulator has no seccomp, the resource limits are all there is.
static void filter_system_calls(const int *calls, size_t count)
{
    // qsort asks sysinfo before it takes a large buffer.
    static const int usual[] = {SYS_brk,       SYS_clock_gettime, SYS_exit_group, SYS_futex,
                                SYS_getrandom, SYS_mmap,          SYS_mremap,     SYS_munmap,
                                SYS_sysinfo,   SYS_write};
    struct sock_filter rules[MOST_RULES] = {
        LOAD(arch),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OWN_ARCHITECTURE, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        LOAD(nr),
    };
    struct sock_fprog program = {4, rules};
    allow(&program, usual, LH_COUNT(usual));
    allow(&program, calls, count);
    rules[program.len++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

struct lh_error *lh_confine(uint64_t cpu_seconds, uint64_t address_bytes, const int *calls,
                            size_t call_count)
{
    LH_TRY(lower_limits(RLIMIT_CPU, cpu_seconds, cpu_seconds + 1));
    LH_TRY(lh_lower_limit(RLIMIT_CORE, 0));
    if (LH_SANITIZED)
        return NULL;
    LH_TRY(lh_lower_limit(RLIMIT_AS, address_bytes));
    filter_system_calls(calls, call_count);
    return NULL;
}
