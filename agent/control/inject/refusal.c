#include "agent/control/inject/refusal.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/collect/maps.h"
#include "agent/probe/late.h"
#include "agent/probe/rendezvous.h"
#include "base/file.h"
#include "base/text.h"
#include "proto/executable.h"

struct lh_error *refusal_to_trace(pid_t pid, const struct thread *thread)
{
    if (thread->process != pid)
        return lh_error_new(LH_FAILED, "it is a thread of process %d", thread->process);
    if (thread->is_of_kernel)
        return lh_error_new(LH_UNSUPPORTED, "it is a kernel thread");
    if (thread->tracer)
        return lh_error_new(LH_UNAVAILABLE, "it is already traced, by process %d", thread->tracer);
    return NULL;
}

static struct lh_error *refusal_of_thread(const struct thread *thread, bool allows_filter)
{
    if (thread->seccomp_mode == SECCOMP_MODE_STRICT)
        return lh_error_new(LH_DENIED, "it runs under strict seccomp, which would kill it for "
                                       "loading a library");
    if (thread->seccomp_mode != SECCOMP_MODE_DISABLED && !allows_filter)
        return lh_error_new(LH_DENIED, "it runs under a seccomp filter, which may kill it for the "
                                       "probe's system calls, and such processes are not allowed");
    if (thread->state == 'T')
        return lh_error_new(LH_UNAVAILABLE, "it is stopped; continue it first");
    if (thread->has_shadow_stack)
        return lh_error_new(LH_UNSUPPORTED, "it runs with a hardware shadow stack");
    return NULL;
}

struct lh_error *refusal_of_threads(pid_t pid, const thread_list *threads, bool allows_filter)
{
    for (size_t i = 0; i < threads->count; i++) {
        LH_TRY(refusal_to_trace(pid, &threads->items[i]));
        LH_TRY(refusal_of_thread(&threads->items[i], allows_filter));
    }
    return NULL;
}

static bool is_ledger(LH_UNUSED void *context, const struct mapping *mapping)
{
    return lh_text_equal(mapping->path, RENDEZVOUS_LEDGER_PATH);
}

static struct lh_error *has_probe(void)
{
    return lh_error_new(LH_FAILED, "it already has the probe");
}

struct lh_error *refusal_of_program(const struct memory *memory)
{
    LH_AUTO(lh_close) int fd = open(proc_path(memory->tid, "exe").text, O_RDONLY | O_CLOEXEC);
    struct lh_executable program = fd < 0 ? (struct lh_executable){0} : lh_executable_examine(fd);
    if (program.is_go)
        return lh_error_new(LH_UNSUPPORTED, "it is a Go program, whose threads cannot be borrowed; "
                                            "use Go's own heap profiler");
    if (program.is_32_bit)
        return lh_error_new(LH_UNSUPPORTED, "%s", lh_executable_obstacle(&program));
    return maps_search(memory->tid, is_ledger, NULL) ? has_probe() : NULL;
}

struct lh_error *refusal_of_libraries(const struct memory *memory, const struct linkage *linkage)
{
    if (linkage->libraries.items[0].defines_malloc)
        return lh_error_new(LH_UNSUPPORTED, "its allocator is linked into the program, where the "
                                            "probe cannot see its calls");
    for (const struct library *library = linkage->libraries.items; library < linkage->libc;
         library++) {
        if (lh_text_equal(library->name, LATE_PROBE_NAME))
            return has_probe();
        if (library_symbol(memory, library, "__sanitizer_set_report_path").start &&
            library->defines_malloc)
            return lh_error_new(LH_UNSUPPORTED, "it runs under a sanitizer");
    }
    return NULL;
}

struct rights refusal_read_rights(uid_t target)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, sets);
    LH_AUTO(lh_close) int fd = open("/proc/sys/kernel/yama/ptrace_scope", O_RDONLY | O_CLOEXEC);
    char scope;
    return (struct rights){.yama_scope = fd >= 0 && read(fd, &scope, 1) == 1 ? scope - '0' : 0,
                           .has_ptrace_capability = sets[0].effective >> CAP_SYS_PTRACE & 1,
                           .is_same_user = target == getuid()};
}

struct lh_error *refusal_of_kernel(struct rights rights)
{
    enum { YAMA_NO_ATTACH = 3 };
    if (rights.yama_scope >= YAMA_NO_ATTACH)
        return lh_error_new(LH_DENIED, "Yama forbids all attaching until the next boot "
                                       "(kernel.yama.ptrace_scope is 3)");
    if (rights.has_ptrace_capability)
        return lh_error_new(LH_DENIED, "a security module, a seccomp filter or a user namespace "
                                       "denies the right to trace it");
    if (!rights.is_same_user)
        return lh_error_new(LH_DENIED, "it is another user's, and the right to trace it needs "
                                       "root or CAP_SYS_PTRACE");
    if (rights.yama_scope)
        return lh_error_new(LH_DENIED,
                            "Yama lets only root or CAP_SYS_PTRACE trace it "
                            "(kernel.yama.ptrace_scope is %d)",
                            rights.yama_scope);
    return lh_error_new(LH_DENIED, "it is not dumpable or has privileges of its own, and the right "
                                   "to trace it needs root or CAP_SYS_PTRACE");
}

struct lh_error *refusal_of_errno(const struct thread *thread, int errnum)
{
    if (errnum == EACCES || errnum == EPERM)
        return refusal_of_kernel(refusal_read_rights(thread->uid));
    return errnum == ENOENT || errnum == ESRCH ? threads_ended()
                                               : lh_error_errno(errnum, "opening its memory");
}
