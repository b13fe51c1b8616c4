// A program for the agent to watch. It writes a dot when it starts, and one after the step that
// each letter on stdin names.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/probe/ledger.h"

static void *volatile last;

/// Keeps 1,000,000 bytes.
static void keep(void)
{
    for (int i = 0; i < 100; i++)
        last = malloc(10000);
}

/// The child writes its pid, and lives as long as its parent.
static void start_child(int keeps)
{
    int ends[2];
    if (pipe(ends) || fork())
        return;
    close(ends[1]);
    if (keeps)
        keep();
    dprintf(STDERR_FILENO, "%d\n", getpid());
    _exit((int)read(ends[0], &(char){0}, 1));
}

static struct ledger_header *find_ledger(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    for (char line[512]; maps && fgets(line, sizeof line, maps);) {
        if (strstr(line, "leakhound-ledger") && strstr(line, " rw-s 00000000 ")) {
            fclose(maps);
            return (struct ledger_header *)strtoul(line, NULL, 16);
        }
    }
    abort();
}

static void run_step(char step, char *program)
{
    if (step == 'k')
        keep();
    if (step == 'K')
        raise(SIGKILL);
    if (step == 'x')
        exit(3);
    if (step == 'u')
        unsetenv("LD_PRELOAD");
    if (step == 'e')
        execl(program, program, NULL);
    if (step == 'f' || step == 'F')
        start_child(step == 'F');
    if (step == 'c')
        closefrom(3);
    if (step == 's')
        memset(find_ledger(), 0xa5, sizeof(struct ledger_header));
    if (step == 'l')
        find_ledger()->lost_samples = 2;
}

int main(int argc, char **argv)
{
    for (const char *step = argc > 1 ? argv[1] : ""; *step; step++)
        run_step(*step, argv[0]);
    for (char step; write(STDOUT_FILENO, ".", 1) == 1 && read(STDIN_FILENO, &step, 1) == 1;)
        run_step(step, argv[0]);
    return 0;
}
