// Does one small errand, named by its argument, and ends:
//
//   keep     keeps 100 blocks of 1,000 bytes
//   serve    does that again, and prints a dot, for each byte of its input
//   leak     leaks steadily until its input ends
//   daemon   leaves a daemon that has no descriptors, keeps blocks and waits for a signal;
//            the daemon makes the file that a second argument names
//   count    prints a dot, and then one `i` for each SIGINT until SIGUSR1 comes
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *volatile last_block;

static __attribute__((noinline)) void keep_blocks(void)
{
    for (int i = 0; i < 100; i++)
        last_block = malloc(1000);
}

static void say(char letter)
{
    if (write(STDOUT_FILENO, &letter, 1) != 1)
        _exit(EXIT_FAILURE);
}

static void serve(void)
{
    for (char request; read(STDIN_FILENO, &request, 1) == 1; say('.'))
        keep_blocks();
}

static void leak(void)
{
    while (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 10) == 0)
        keep_blocks();
}

static void leave_daemon(const char *path)
{
    if (fork() != 0 || setsid() < 0 || fork() != 0)
        return;
    alarm(120); // so that a failed test leaves nothing behind
    closefrom(0);
    keep_blocks();
    close(creat(path, 0600));
    pause();
}

static void count_interrupts(void)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGINT);
    sigaddset(&wanted, SIGUSR1);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    alarm(120);
    say('.');
    while (sigwaitinfo(&wanted, NULL) == SIGINT)
        say('i');
}

int main(int argc, char **argv)
{
    const char *errand = argc > 1 ? argv[1] : "";
    if (strcmp(errand, "keep") == 0)
        keep_blocks();
    else if (strcmp(errand, "serve") == 0)
        serve();
    else if (strcmp(errand, "leak") == 0)
        leak();
    else if (strcmp(errand, "daemon") == 0 && argc > 2)
        leave_daemon(argv[2]);
    else if (strcmp(errand, "count") == 0)
        count_interrupts();
    else
        return EXIT_FAILURE;
    return EXIT_SUCCESS;
}
