// Takes the probe down each of its paths under a seccomp filter, which is in place before the probe
// starts. The first argument is a system call that fails, or -1. The others are those allowed
// besides this program's own; any other call kills.
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "tests/agent/probe/subject.h"

enum { MOST_CALLS = 100, THREAD_COUNT = 3, FD_LIMIT = 1020, MAPPING_BYTES = 1 << 20 };

static const long own_calls[] = {
    SYS_brk,   SYS_write,    SYS_exit,         SYS_exit_group,      SYS_clone,          SYS_clone3,
    SYS_wait4, SYS_mprotect, SYS_rt_sigaction, SYS_set_robust_list, SYS_rt_sigprocmask, SYS_rseq};

static struct sock_filter rules[2 * MOST_CALLS + 2];
static unsigned short rule_count;
static long failing_call;

static void add_rule(long call, unsigned action)
{
    CHECK(rule_count < 2 * MOST_CALLS);
    rules[rule_count++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, (unsigned)call, 0, 1);
    rules[rule_count++] = (struct sock_filter)BPF_STMT(BPF_RET, action);
}

static void enter_sandbox(int argc, char **argv)
{
    rules[rule_count++] =
        (struct sock_filter)BPF_STMT(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, nr));
    failing_call = strtol(argv[1], NULL, 10);
    add_rule(failing_call, SECCOMP_RET_ERRNO | EPERM);
    for (int i = 2; i < argc; i++)
        add_rule(strtol(argv[i], NULL, 10), SECCOMP_RET_ALLOW);
    for (size_t i = 0; i < sizeof own_calls / sizeof *own_calls; i++)
        add_rule(own_calls[i], SECCOMP_RET_ALLOW);
    rules[rule_count++] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS);
    CHECK(prctl(PR_SET_DUMPABLE, 0) == 0); // a kill is to leave no core file
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){rule_count, rules}) == 0);
}

__attribute__((section(".preinit_array"), used)) static void (*preinit)(int,
                                                                        char **) = enter_sandbox;

static SITE void branch(size_t depth)
{
    if (!depth) {
        used(malloc(100));
        free(used(malloc(100)));
        return;
    }
    branch(depth - 1);
    branch(depth - 1);
}

static void *contend(void *unused)
{
    for (int i = 0; i < 50000; i++)
        free(used(malloc(1000)));
    char *mapping = mmap(NULL, MAPPING_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mapping != MAP_FAILED && munmap(mapping, MAPPING_BYTES / 2) == 0);
    return unused;
}

static void run_threads(void)
{
    pthread_t threads[THREAD_COUNT];
    for (size_t i = 0; i < THREAD_COUNT; i++)
        CHECK(pthread_create(&threads[i], NULL, contend, NULL) == 0);
    for (size_t i = 0; i < THREAD_COUNT; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}

int main(void)
{
    branch(10);
    if (failing_call < 0) // libc's threads need some of the calls that are made to fail
        run_threads();
    pid_t child = fork();
    if (!child) {
        branch(8);
        for (int fd = STDERR_FILENO + 1; fd < FD_LIMIT; fd++)
            close(fd);
        branch(11);
        return 0;
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    return 0;
}
