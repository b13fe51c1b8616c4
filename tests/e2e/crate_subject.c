// A program of two threads to take cores of. It answers each byte of its input with a line:
//   k  keeps 100 more blocks of 1,000 bytes
//   f  forks a child that allocates nothing, and ends with its parent; the line is its pid
//   a  aborts
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile newest_crate;

static inline __attribute__((always_inline)) void **make_crate(void)
{
    return malloc(1000);
}

static __attribute__((noinline)) void keep_crates(void)
{
    for (int i = 0; i < 100; i++) {
        void **crate = make_crate();
        *crate = newest_crate;
        newest_crate = crate;
    }
}

static void *idle(void *unused)
{
    while (pause())
        continue;
    return unused;
}

static pid_t fork_idler(void)
{
    pid_t child = fork();
    if (!child) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        kill(getpid(), SIGSTOP);
        _exit(0);
    }
    waitpid(child, NULL, WUNTRACED);
    return child;
}

int main(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); // gdb is not its ancestor
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    pthread_create(&(pthread_t){0}, &small, idle, NULL);
    for (char order; read(STDIN_FILENO, &order, 1) == 1;) {
        if (order == 'k')
            keep_crates();
        if (order == 'a')
            abort();
        printf("%d\n", order == 'f' ? fork_idler() : 0);
        fflush(stdout);
    }
    return 0;
}
