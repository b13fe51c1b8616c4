// Makes every kind of call that the probe stands in front of, with nothing that an old libc lacks.
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "tests/agent/probe/subject.h"

static SITE void *keep(void *result)
{
    for (int i = 0; i < 10; i++) {
        void *aligned;
        CHECK(posix_memalign(&aligned, 64, 100) == 0);
        free(used(aligned));
        used(realloc(used(calloc(1, 8)), 100));
    }
    return result;
}

static SITE void *in_thread(void *result)
{
    return keep(result);
}

static SITE void map(void)
{
    char *start = mmap(NULL, 2 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED && munmap(start, 1 << 20) == 0);
}

int main(void)
{
    pthread_t thread;
    void *result;
    keep(NULL);
    map();
    CHECK(pthread_create(&thread, NULL, in_thread, "whole") == 0);
    CHECK(pthread_join(thread, &result) == 0);
    pid_t child = fork();
    if (!child)
        _exit(keep(NULL) != NULL);
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    puts(result);
    return 0;
}
