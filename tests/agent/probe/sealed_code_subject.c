// Frees by a lazily bound free_sized, under a ban on writable code such as systemd's.
// An argument names a plug-in to open before the probe starts.
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "tests/agent/probe/subject.h"

void free_sized(void *block, size_t bytes);

static void *plugin;

static void ban_writable_code(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof rules / sizeof *rules, rules};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

static void before_the_probe(int argc, char **argv, char **environment)
{
    if (argc > 1)
        CHECK(plugin = dlopen(argv[1], RTLD_LAZY | RTLD_DEEPBIND));
    environ = environment; // libc has none yet, and after a dlopen this early would get none
    ban_writable_code();
}

__attribute__((section(".preinit_array"), used)) static void (*preinit)(int, char **,
                                                                        char **) = before_the_probe;

static SITE void keep_last(size_t count, size_t bytes)
{
    void *kept = used(malloc(bytes));
    for (size_t i = 1; i < count; i++) {
        void *block = used(malloc(bytes + i * 16)); // never where a freed one was
        free_sized(kept, bytes);
        kept = block;
    }
}

static void use_plugin(size_t first, size_t second)
{
    (void)first, (void)second;
    ((void (*)(void))dlsym(plugin, "use_pool"))();
}

int main(void)
{
    static const struct step steps[] = {
        {"keep_last", keep_last}, {"use_plugin", use_plugin}, {NULL, NULL}};
    return run_steps(steps);
}
