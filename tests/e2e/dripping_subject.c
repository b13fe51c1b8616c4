// Opens a session every 10 ms until its input ends. With the argument "leak" it closes none.
#include <poll.h>
#include <stdlib.h>
#include <string.h>

enum { SESSION_BYTES = 8192, MOST_SESSIONS = 30000 };

static void *volatile session;

__attribute__((noinline)) static void open_session(void)
{
    session = calloc(1, SESSION_BYTES);
}

int main(int argc, char **argv)
{
    int leaks = argc > 1 && strcmp(argv[1], "leak") == 0;
    for (int i = 0; i < MOST_SESSIONS && !poll(&(struct pollfd){.events = POLLIN}, 1, 10); i++) {
        open_session();
        if (!leaks)
            free(session);
    }
    return 0;
}
