#include <fcntl.h>
#include <unistd.h>

#include "cli/dispatch.h"

/// Otherwise a socket could take the number of a closed stdout, and be sent the results. The
/// stand-in fails writes as a closed descriptor does, and is closed again in a program that we run.
static void fill_closed_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY | O_CLOEXEC);
}

int main(int argc, char **argv)
{
    fill_closed_standard_descriptors();
    // Whole lines, since other programs may share it.
    setvbuf(stderr, NULL, _IOLBF, 0);
    return dispatch(argc, argv, stdout, stderr);
}
