// An allocator in front of glibc's. It ends the process if a thread enters it twice, as a real one
// would hang, or if it is given a block that it did not make. While the file $GATE exists, it
// makes $GATE_REACHED and waits.
#include <fcntl.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/select.h>
#include <sys/syscall.h>

#include "tests/agent/probe/subject.h"

enum { HEADER_WORDS = 2, TAG = 0x7a67 };

void *__libc_malloc(size_t size);
void __libc_free(void *block);

static __thread volatile bool is_inside __attribute__((tls_model("initial-exec")));

static void wait_at_gate(void)
{
    const char *gate = getenv("GATE"), *reached = getenv("GATE_REACHED");
    while (gate && reached && access(gate, F_OK) == 0) {
        close(open(reached, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
        // Not by select itself, which the injector knows that no allocator calls.
        syscall(SYS_select, 0, NULL, NULL, NULL, &(struct timeval){.tv_usec = 1000});
    }
}

static void *make(size_t size)
{
    CHECK(!is_inside);
    is_inside = true;
    wait_at_gate();
    size_t *header = used(__libc_malloc(size + HEADER_WORDS * sizeof *header));
    header[0] = TAG;
    header[1] = size;
    is_inside = false;
    return used(header + HEADER_WORDS);
}

void *malloc(size_t size)
{
    return make(size);
}

void free(void *ptr)
{
    size_t *header = ptr ? (size_t *)ptr - HEADER_WORDS : NULL;
    CHECK(!is_inside && (!header || header[0] == TAG));
    is_inside = true;
    __libc_free(header);
    is_inside = false;
}

void *calloc(size_t nmemb, size_t size)
{
    return memset(make(nmemb * size), 0, nmemb * size);
}

void *realloc(void *ptr, size_t size)
{
    void *block = make(size);
    size_t old_size = ptr ? ((size_t *)ptr)[-1] : 0;
    if (ptr)
        memcpy(block, ptr, old_size < size ? old_size : size);
    free(ptr);
    return block;
}
