// Threads that allocate, map, fork, load and unload a plug-in, start threads and throw, all at once
// and under a hail of signals whose handler allocates. What is left at the end is known.
#include <atomic>
#include <cerrno>
#include <csignal>
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdexcept>
#include <sys/mman.h>
#include <sys/wait.h>
#include <thread>
#include <vector>

#include "tests/agent/probe/stress.h"
#include "tests/agent/probe/subject.h"

// glibc bears a handler that allocates if that stays within the thread's cache, in a size class
// that nothing else uses.
enum { HANDLER_BYTES = 1000, CHURN_SIZES = 900, PASSING_SLOTS = 64 };

/// With a name that is not mangled.
#define PLAIN_SITE extern "C" SITE

static const char *plugin_path;
static void *(*own_allocate)(size_t, int); // mallocx, or a call that ignores the second argument
static std::atomic<void *> passing[PASSING_SLOTS];
static std::atomic<size_t> signal_count, working_count;

PLAIN_SITE void allocate_in_handler(int)
{
    if (!own_allocate)                     // no other allocator bears it
        free(used(malloc(HANDLER_BYTES))); // NOLINT(bugprone-signal-handler)
    signal_count++;
}

PLAIN_SITE void keep()
{
    used(own_allocate ? own_allocate(STRESS_KEPT_BYTES, 0) : malloc(STRESS_KEPT_BYTES));
}

/// Most of these blocks are freed by another thread.
PLAIN_SITE void pass_around(size_t round)
{
    for (size_t i = round; i < round + PASSING_SLOTS; i++) {
        void *block = used(realloc(used(own_allocate ? own_allocate(8, 0) : malloc(8)),
                                   16 + i * 37 % CHURN_SIZES));
        free(passing[i % PASSING_SLOTS].exchange(block));
    }
}

PLAIN_SITE void throw_from_depth(size_t depth)
{
    std::vector<char> unwound(100 + depth);
    used(unwound.data());
    if (!depth)
        throw std::runtime_error("from the program");
    throw_from_depth(depth - 1);
}

static void expect_throw(void (*thrower)(size_t), size_t argument)
{
    bool was_caught = false;
    try {
        thrower(argument);
    } catch (const std::runtime_error &) {
        was_caught = true;
    }
    CHECK(was_caught);
}

static void use_plugin()
{
    void *plugin = used(dlopen(plugin_path, RTLD_NOW));
    expect_throw((void (*)(size_t))used(dlsym(plugin, "plugin_throw")), 200);
    CHECK(dlclose(plugin) == 0);
}

static inline __attribute__((always_inline)) char *map_pages(size_t bytes)
{
    void *start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED);
    return (char *)start;
}

PLAIN_SITE void map_and_unmap()
{
    size_t page = (size_t)getpagesize();
    char *start = (char *)mremap(map_pages(2 * page), 2 * page, 9 * page, MREMAP_MAYMOVE);
    CHECK(start != MAP_FAILED && munmap(start + 3 * page, 3 * page) == 0);
    CHECK(munmap(start, 3 * page) == 0 && munmap(start + 6 * page, 3 * page) == 0);
}

static void *do_nothing(void *unused)
{
    return unused;
}

PLAIN_SITE void abandon_thread_and_page()
{
    pthread_t thread;
    CHECK(pthread_create(&thread, nullptr, do_nothing, nullptr) == 0);
    size_t page = (size_t)getpagesize();
    CHECK(munmap(map_pages(2 * page), page) == 0);
}

static void use_child(size_t round)
{
    pid_t child = fork();
    if (!child) {
        pass_around(round);
        keep();
        map_and_unmap();
        _exit(0);
    }
    int status;
    CHECK(child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0);
}

PLAIN_SITE void use_thread(size_t round)
{
    std::thread(pass_around, round).join();
}

static void mask_signal(int how)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    CHECK(pthread_sigmask(how, &set, nullptr) == 0);
}

/// glibc may hand out a larger block than was asked for, which would be cached in another class.
static void cache_block_for_handler()
{
    void *block = used(malloc(HANDLER_BYTES));
    if (malloc_usable_size(block) != HANDLER_BYTES)
        cache_block_for_handler();
    free(block);
}

static void work(size_t rounds, size_t first_round)
{
    if (!own_allocate)
        cache_block_for_handler();
    mask_signal(SIG_UNBLOCK);
    for (size_t round = first_round; round < first_round + rounds; round++) {
        keep();
        pass_around(round);
        expect_throw(throw_from_depth, round % 8);
        map_and_unmap();
        if (round % 3 == 0)
            use_plugin();
        if (round % 7 == 0)
            use_thread(round);
        if (round % 11 == 0)
            use_child(round);
    }
    abandon_thread_and_page();
    mask_signal(SIG_BLOCK);
    working_count--;
}

static void stress(size_t rounds, size_t)
{
    CHECK(signal(SIGUSR1, allocate_in_handler) != SIG_ERR);
    mask_signal(SIG_BLOCK);
    working_count = STRESS_THREADS;
    std::vector<std::thread> workers;
    workers.reserve(STRESS_THREADS);
    for (size_t i = 0; i < STRESS_THREADS; i++)
        workers.emplace_back(work, rounds, i);
    for (size_t turn = 0; working_count; turn++) {
        pthread_kill(workers[turn % STRESS_THREADS].native_handle(), SIGUSR1);
        usleep(50);
    }
    for (std::thread &worker : workers)
        worker.join();
    for (std::atomic<void *> &slot : passing)
        free(slot.exchange(nullptr));
    CHECK(signal_count > STRESS_THREADS);
}

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    if (argc > 2)
        own_allocate = (void *(*)(size_t, int))used(dlsym(RTLD_DEFAULT, argv[2]));
    plugin_path = argv[1];
    static const struct step steps[] = {{"stress", stress}, {nullptr, nullptr}};
    return run_steps(steps);
}
