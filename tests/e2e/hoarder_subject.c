// Grows in the way that each byte of its input names, and answers each with a line.
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MIB = 1 << 20, STEP_BYTES = 8 * MIB, BLOCK_BYTES = 4096, DESCRIPTORS = 20, MOST_STEPS = 64 };

static void *volatile hoard;
static sem_t thread_is_done;

__attribute__((noinline)) static void hoard_blocks(void)
{
    for (int i = 0; i < STEP_BYTES / BLOCK_BYTES; i++) {
        void **block = malloc(BLOCK_BYTES);
        if (!block)
            exit(1);
        memset(block, 1, BLOCK_BYTES);
        *block = hoard;
        hoard = block;
    }
}

static void *hoard_in_thread(void *unused)
{
    volatile char on_stack[MIB];
    for (size_t i = 0; i < sizeof on_stack; i += BLOCK_BYTES)
        on_stack[i] = 1;
    hoard_blocks();
    sem_post(&thread_is_done);
    pause();
    return unused;
}

static void *map_and_write(int fd)
{
    void *pages = mmap(NULL, STEP_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
    if (pages == MAP_FAILED)
        exit(1);
    return memset(pages, 1, STEP_BYTES);
}

static void obey(int order)
{
    pthread_t thread;
    if (order == 'h')
        hoard_blocks();
    if (order == 't' && pthread_create(&thread, NULL, hoard_in_thread, NULL) == 0)
        sem_wait(&thread_is_done);
    if (order == 'a')
        map_and_write(-1);
    if (order == 'r' && getrandom(map_and_write(-1), STEP_BYTES, 0) != STEP_BYTES)
        exit(1);
    if (order == 'm') {
        int fd = memfd_create("hoard", 0);
        if (ftruncate(fd, STEP_BYTES) == 0)
            map_and_write(fd);
    }
    for (int i = 0; order == 'f' && i < DESCRIPTORS; i++)
        open("/etc/passwd", O_RDONLY);
    for (int i = 0; order == 's' && i < DESCRIPTORS; i++)
        socket(AF_UNIX, SOCK_STREAM, 0);
    for (int i = 0; order == 'o' && i < MOST_STEPS; i++)
        hoard_blocks();
}

int main(void)
{
    sem_init(&thread_is_done, 0, 0);
    for (int order; (order = getchar()) != EOF;) {
        obey(order);
        putchar('\n');
        fflush(stdout);
    }
    return 0;
}
