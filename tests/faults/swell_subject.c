// A process whose virtual size never stops changing, so that its counters are reported each
// interval though it has no probe. It ends with its stdin.
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

enum { STEP_BYTES = 8 << 20, STEPS = 61, TICK_MS = 10 };

int main(void)
{
    for (size_t tick = 0;; tick++) {
        size_t bytes = (1 + tick % STEPS) * STEP_BYTES;
        void *mapping = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (mapping == MAP_FAILED)
            return 1;
        if (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, TICK_MS))
            return 0;
        munmap(mapping, bytes);
    }
}
