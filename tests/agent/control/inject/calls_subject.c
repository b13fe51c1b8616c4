// Reaches the allocator in each of the ways that a late probe has to redirect.
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "tests/agent/probe/subject.h"

enum { PAGE_BYTES = 4096, MOST_THREADS = 8, CHURN_SLOTS = 64 };

typedef void free_fn(void *);

static void *blocks[1000];
static free_fn *volatile initialised_free = free, *volatile copied_free;
static free_fn *const constant_frees[] = {free, NULL};
static _Alignas(PAGE_BYTES) char guard[PAGE_BYTES];
static void *plugin;
static pthread_t threads[MOST_THREADS];
static size_t thread_count;
static atomic_bool is_ending;

static void begin(size_t first, size_t second)
{
    (void)first, (void)second;
    copied_free = (free_fn *)dlsym(RTLD_DEFAULT, "free");
    CHECK(mprotect(guard, sizeof guard, PROT_NONE) == 0);
}

static SITE void keep(size_t count, size_t bytes)
{
    while (count--)
        blocks[count] = used(malloc(bytes));
}

static SITE void grow(size_t count, size_t bytes)
{
    while (count--)
        blocks[count] = used(realloc(blocks[count], bytes));
}

static SITE void grow_arrays(size_t count, size_t bytes)
{
    while (count--)
        blocks[count] = used(reallocarray(blocks[count], bytes, 1));
}

static void start_sanitizer(size_t first, size_t second)
{
    (void)first, (void)second;
    ((void (*)(const char *))used(dlsym(RTLD_DEFAULT, "__sanitizer_set_report_path")))("");
}

static SITE void copy_text(size_t count, size_t unused)
{
    (void)unused;
    while (count--)
        blocks[count] = used(strdup(used("fifteen letters")));
}

static void *in_plugin(const char *name)
{
    return used(dlsym(plugin, name));
}

static SITE void drop(size_t count, size_t way)
{
    enum { DIRECTLY, INITIALISED, CONSTANT, COPIED, LOOKED_UP, IN_PLUGIN };
    free_fn *const *constant = used((void *)constant_frees);
    while (count--) {
        void *block = blocks[count];
        if (way == DIRECTLY)
            free(block);
        else if (way == INITIALISED)
            initialised_free(block);
        else if (way == CONSTANT)
            constant[0](block);
        else if (way == COPIED)
            copied_free(block);
        else if (way == LOOKED_UP)
            ((free_fn *)used(dlsym(RTLD_DEFAULT, "free")))(block);
        else
            ((free_fn *)in_plugin("plugin_free"))(block);
    }
}

/// Found only by this program's own RUNPATH.
static void *open_plugin(int flags)
{
    return used(dlopen("libattach_plugin.so", flags));
}

static void load(size_t is_deep, size_t is_lazy)
{
    if (plugin)
        CHECK(dlclose(plugin) == 0);
    plugin = open_plugin((is_lazy ? RTLD_LAZY : RTLD_NOW) | (is_deep ? RTLD_DEEPBIND : 0));
}

static void keep_in_plugin(size_t count, size_t bytes)
{
    while (count--)
        blocks[count] = ((void *(*)(size_t))in_plugin("plugin_allocate"))(bytes);
}

static void keep_in_child(size_t count, size_t bytes)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        keep(count, bytes);
        _exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

/// Trades blocks with the other threads, so that they contend for each other's arenas.
static SITE void *churn(void *loads_plugins)
{
    static void *_Atomic slots[CHURN_SLOTS];
    for (unsigned turn = 1; !is_ending; turn = turn * 1103515245 + 12345) {
        size_t bytes = 8 + (turn >> 8) % 5000;
        void *block = used(turn >> 30 ? malloc(bytes) : calloc(1, bytes));
        if (turn >> 29 == 7)
            block = used(realloc(block, 2 * bytes));
        free(atomic_exchange(&slots[(turn >> 16) % CHURN_SLOTS], block));
        if (loads_plugins && (turn >> 12) % 256 == 0) {
            void *library = open_plugin(RTLD_NOW);
            ((free_fn *)used(dlsym(library, "plugin_free")))(used(malloc(bytes)));
            CHECK(dlclose(library) == 0);
        }
    }
    for (size_t i = 0; i < CHURN_SLOTS; i++)
        free(atomic_exchange(&slots[i], NULL));
    return NULL;
}

static void start_churn(size_t count, size_t loads_plugins)
{
    for (is_ending = false; thread_count < count; thread_count++)
        CHECK(pthread_create(&threads[thread_count], NULL, churn,
                             (void *)(thread_count ? 0 : loads_plugins)) == 0);
}

static void end_churn(size_t first, size_t second)
{
    (void)first, (void)second;
    for (is_ending = true; thread_count;)
        CHECK(pthread_join(threads[--thread_count], NULL) == 0);
}

static void note_end(int signal_number)
{
    (void)signal_number;
    is_ending = true;
}

/// Answers at once, and again after SIGUSR1. No thread of the process sleeps in between.
static void join_churn(size_t first, size_t second)
{
    signal(SIGUSR1, note_end);
    start_churn(first, second);
    CHECK(write(STDOUT_FILENO, ".", 1) == 1);
    churn(NULL);
    end_churn(0, 0);
}

int main(void)
{
    static const struct step steps[] = {{"begin", begin},
                                        {"keep", keep},
                                        {"grow", grow},
                                        {"grow_arrays", grow_arrays},
                                        {"start_sanitizer", start_sanitizer},
                                        {"copy_text", copy_text},
                                        {"drop", drop},
                                        {"load", load},
                                        {"keep_in_plugin", keep_in_plugin},
                                        {"keep_in_child", keep_in_child},
                                        {"start_churn", start_churn},
                                        {"end_churn", end_churn},
                                        {"join_churn", join_churn},
                                        {0}};
    return run_steps(steps);
}
