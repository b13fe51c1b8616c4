// A heap with known contents. Each character on stdin is an order, answered by a dot once done.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

static void *volatile newest;

static inline __attribute__((always_inline)) void *new_crate(size_t size)
{
    return newest = malloc(size); // the allocating line
}

__attribute__((noinline)) static void stock_shelves(void)
{
    for (int i = 0; i < 20000; i++)
        new_crate(2000);
}

__attribute__((noinline)) static void pass_through(void)
{
    for (int i = 0; i < 20000; i++)
        free(new_crate(3000));
}

__attribute__((noinline)) static void flood_and_die(void)
{
    for (int i = 0; i < 8; i++)
        new_crate(16 << 20);
    raise(SIGKILL);
}

static void confine(void)
{
    struct sock_filter allow_all = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow_all}))
        abort();
}

int main(void)
{
    for (char order; read(STDIN_FILENO, &order, 1) == 1;) {
        if (order == 's')
            stock_shelves();
        else if (order == 'p')
            pass_through();
        else if (order == 'c')
            confine();
        else if (order == 'f')
            flood_and_die();
        else if (order == 'w' && fork() != 0)
            return pause(); // a worker takes the orders from here on
        if (write(STDOUT_FILENO, ".", 1) != 1)
            return 1;
    }
    return 0;
}
