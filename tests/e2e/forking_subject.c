// A pre-forking server: forking_subject WORKERS. One worker stays until stdin closes. The others
// allocate and end at once, and the last two badly. It prints the pids of the stayer and those two.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { REQUEST_BYTES = 8 << 20 }; // so large that it is always sampled

void *volatile request;

__attribute__((noinline)) static void serve_request(void)
{
    request = malloc(REQUEST_BYTES);
}

static void await_end_of_input(void)
{
    char byte;
    while (read(STDIN_FILENO, &byte, 1) > 0) {
    }
}

static pid_t start_worker(void)
{
    pid_t pid = fork();
    if (pid < 0)
        exit(1);
    if (!pid)
        serve_request();
    return pid;
}

int main(int argc, char **argv)
{
    long workers = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    serve_request();
    for (long i = 0; i < workers; i++) {
        pid_t pid = start_worker();
        if (!pid)
            exit(0);
        waitpid(pid, NULL, 0);
        usleep(1000); // requests come at a pace, and a probe never waits for its agent
    }
    pid_t stayer = start_worker();
    if (!stayer) {
        await_end_of_input();
        exit(0);
    }
    // These two are reaped last: before Linux 6.15 only a zombie shows how it ended.
    pid_t crasher = start_worker();
    if (!crasher) {
        raise(SIGKILL);
    }
    pid_t failer = start_worker();
    if (!failer)
        exit(3);
    printf("%d %d %d\n", stayer, crasher, failer);
    fflush(stdout);
    await_end_of_input();
    while (wait(NULL) > 0) {
    }
    return 0;
}
