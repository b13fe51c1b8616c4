// Puts itself where an attach is hard or impossible.
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "tests/agent/probe/subject.h"

#ifdef LOOKS_LIKE_GO
__attribute__((section(".note.go.buildid"), used, aligned(4))) static const struct {
    unsigned name_bytes, value_bytes, type;
    char name[4], value[4];
} go_note = {4, 4, 4, "Go", "id"};
#endif

static SITE void keep(size_t count, size_t bytes)
{
    while (count--)
        used(malloc(bytes));
}

static void *wait_under_strict_seccomp(void *ready)
{
    int *ends = ready, never[2];
    CHECK(pipe(never) == 0);
    char is_strict = prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0;
    syscall(SYS_write, ends[1], &is_strict, 1);
    syscall(SYS_read, never[0], &is_strict, 1);
    return NULL;
}

static void confine_a_thread(size_t first, size_t second)
{
    (void)first, (void)second;
    static int ends[2];
    char is_strict;
    CHECK(pipe(ends) == 0);
    CHECK(pthread_create(&(pthread_t){0}, NULL, wait_under_strict_seccomp, ends) == 0);
    CHECK(read(ends[0], &is_strict, 1) == 1 && is_strict);
}

/// Fails one system call, if its third argument is this or if that is 0.
static void fail_call(size_t number, size_t third_argument)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, third_argument, 0, third_argument != 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                &(struct sock_fprog){sizeof rules / sizeof *rules, rules}) == 0);
}

/// Loads copies of $PLUGIN until one fails.
static void use_up_static_tls(size_t first, size_t second)
{
    (void)first, (void)second;
    int original = open(used(getenv("PLUGIN")), O_RDONLY);
    for (unsigned copies = 0;; copies++) {
        char path[4096];
        snprintf(path, sizeof path, "%s/%u.so", (char *)used(getenv("FOLDER")), copies);
        int copy = open(path, O_WRONLY | O_CREAT, 0700);
        CHECK(sendfile(copy, original, &(off_t){0}, 1 << 20) > 0 && close(copy) == 0);
        if (!dlopen(path, RTLD_NOW))
            break;
    }
    CHECK(strstr(used(dlerror()), "static TLS"));
}

static void limit_descriptors(size_t count, size_t unused)
{
    (void)unused;
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_cur = count;
    CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0);
}

/// Into $FOLDER, as another user. For /proc, it must be in a mount namespace of its own.
static void enter_empty_root(size_t has_proc, size_t user)
{
    CHECK(chroot(used(getenv("FOLDER"))) == 0 && chdir("/") == 0);
    if (has_proc)
        CHECK(mkdir("proc", 0755) == 0 && mount("proc", "proc", "proc", 0, NULL) == 0);
    CHECK(setuid(user) == 0);
}

static void forbid_dumps(size_t first, size_t second)
{
    (void)first, (void)second;
    CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
}

int main(void)
{
    static const struct step steps[] = {{"keep", keep},
                                        {"confine_a_thread", confine_a_thread},
                                        {"fail_call", fail_call},
                                        {"use_up_static_tls", use_up_static_tls},
                                        {"limit_descriptors", limit_descriptors},
                                        {"enter_empty_root", enter_empty_root},
                                        {"forbid_dumps", forbid_dumps},
                                        {0}};
    return run_steps(steps);
}
