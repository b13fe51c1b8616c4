// Holds a heap like a server's: blocks of many sizes, from a thousand stacks, in threads that stay.
// It also asks jemalloc's profiler and tcmalloc's sampler what they have recorded of it.
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <string>

#include "tests/agent/probe/subject.h"

enum { BRANCH_DEPTH = 10, LARGEST_BLOCK_BYTES = 8192 };

static sem_t has_filled;

/// Each value of `path` is a different stack.
static SITE void *allocate_by(unsigned path, int depth, size_t bytes)
{
    if (!depth)
        return memset(used(malloc(bytes)), 1, bytes);
    if (path & 1)
        return used(allocate_by(path / 2, depth - 1, bytes));
    void *volatile block = allocate_by(path / 2, depth - 1, bytes);
    return block;
}

static void *fill_and_stay(void *share)
{
    unsigned random = (unsigned)(size_t)&random;
    for (size_t held = 0; held < (size_t)share;) {
        random = random * 1664525 + 1013904223;
        size_t bytes = 16 + (random >> 8) % LARGEST_BLOCK_BYTES;
        free(allocate_by(random >> 20, BRANCH_DEPTH, bytes / 2));
        allocate_by(random >> 22, BRANCH_DEPTH, bytes);
        held += bytes;
    }
    sem_post(&has_filled);
    for (;;)
        pause();
}

static void hold(size_t mebibytes, size_t thread_count)
{
    CHECK(sem_init(&has_filled, 0, 0) == 0);
    for (size_t i = 0; i < thread_count; i++) {
        pthread_t thread;
        void *share = (void *)((mebibytes << 20) / thread_count);
        CHECK(pthread_create(&thread, nullptr, fill_and_stay, share) == 0);
    }
    for (size_t i = 0; i < thread_count; i++)
        sem_wait(&has_filled);
}

static void print_jemalloc_profile(size_t, size_t)
{
    using control = int(const char *, void *, size_t *, void *, size_t);
    auto *mallctl = (control *)used(dlsym(RTLD_DEFAULT, "mallctl"));
    const char *path = "/proc/self/fd/2";
    CHECK(mallctl("prof.dump", nullptr, nullptr, (void *)&path, sizeof path) == 0);
}

/// By MallocExtension's mangled names, so that the build needs no tcmalloc.
static void print_tcmalloc_profile(size_t, size_t)
{
    auto *instance = (void *(*)())used(dlsym(RTLD_DEFAULT, "_ZN15MallocExtension8instanceEv"));
    auto *get_heap_sample = (void (*)(void *, std::string *))used(
        dlsym(RTLD_DEFAULT, "_ZN15MallocExtension13GetHeapSampleEPNSt7__cxx1112basic_stringIcSt11"
                            "char_traitsIcESaIcEEE"));
    std::string profile;
    get_heap_sample(instance(), &profile);
    fputs(profile.c_str(), stderr);
}

int main()
{
    static const struct step steps[] = {{"hold", hold},
                                        {"print_jemalloc_profile", print_jemalloc_profile},
                                        {"print_tcmalloc_profile", print_tcmalloc_profile},
                                        {nullptr, nullptr}};
    return run_steps(steps);
}
