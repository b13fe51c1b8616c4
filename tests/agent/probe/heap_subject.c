// A heap with known contents, made through every C allocation call.
#include <errno.h>
#include <fenv.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>

#include "tests/agent/probe/subject.h"

enum { THREAD_COUNT = 4 };

/// The blocks that `release` will free, linked through their first word.
static void *kept;

static void hold(void *block)
{
    *(void **)used(block) = __atomic_exchange_n(&kept, block, __ATOMIC_ACQ_REL);
}

static SITE void keep(size_t count, size_t bytes)
{
    while (count--)
        hold(malloc(bytes));
}

static SITE void release(size_t count, size_t unused)
{
    (void)unused;
    for (; count && kept; count--) {
        void *block = kept;
        kept = *(void **)block;
        free(block);
    }
}

static SITE void lose(size_t count, size_t bytes)
{
    while (count--)
        used(malloc(bytes));
}

static SITE void churn(size_t count, size_t bytes)
{
    while (count--)
        free(used(malloc(bytes)));
}

static SITE void lose_and_die(size_t count, size_t bytes)
{
    lose(count, bytes);
    raise(SIGKILL);
}

static inline __attribute__((always_inline)) void *aligned_by_posix(size_t bytes)
{
    void *block = NULL;
    CHECK(posix_memalign(&block, 64, bytes) == 0);
    return block;
}

/// Or the compiler would turn a realloc of NULL into a malloc.
static void *volatile nothing;

#define CALLS(X)                                                                                   \
    X(calloc, 16, calloc(bytes / 8, 8))                                                            \
    X(realloc, 16, realloc(nothing, bytes))                                                        \
    X(growing_realloc, 16, realloc(used(malloc(bytes / 2)), bytes))                                \
    X(reallocarray, 16, reallocarray(used(malloc(8)), bytes / 8, 8))                               \
    X(posix_memalign, 64, aligned_by_posix(bytes))                                                 \
    X(aligned_alloc, 64, aligned_alloc(64, bytes))                                                 \
    X(memalign, 64, memalign(64, bytes))                                                           \
    X(valloc, 4096, valloc(bytes))                                                                 \
    X(pvalloc, 4096, pvalloc(bytes))

#define AS_FUNCTION(name, alignment, call)                                                         \
    static SITE void by_##name(size_t count, size_t bytes)                                         \
    {                                                                                              \
        while (count--) {                                                                          \
            void *block = used(call);                                                              \
            CHECK((uintptr_t)block % (alignment) == 0);                                            \
            hold(block);                                                                           \
        }                                                                                          \
    }
CALLS(AS_FUNCTION)

/// Each call fails, says why, and leaves the newest kept block as it is.
static SITE void fail(size_t unused, size_t also_unused)
{
    (void)unused, (void)also_unused;
    volatile size_t sizes[] = {SIZE_MAX, SIZE_MAX / 2 + 1, SIZE_MAX / 4};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        void *block = NULL, *volatile old = kept;
        errno = 0;
        CHECK(!(nothing = malloc(sizes[i])) && errno == ENOMEM);
        CHECK(!(nothing = calloc(sizes[i], 8)));
        CHECK(posix_memalign(&block, 64, sizes[i]) == ENOMEM && !block);
        errno = 0;
        CHECK(!(nothing = realloc(old, sizes[i])) && errno == ENOMEM);
        errno = 0;
        CHECK(!(nothing = reallocarray(old, sizes[i], 8)) && errno == ENOMEM);
    }
}

static SITE void shrink_to_nothing(size_t count, size_t bytes)
{
    while (count--)
        free(realloc(used(malloc(bytes)), 0));
}

static SITE void check_state_is_untouched(size_t count, size_t bytes)
{
    feclearexcept(FE_ALL_EXCEPT);
    volatile int *error = &errno;
    for (*error = EDOM; count--;) {
        free(used(realloc(used(malloc(bytes)), 2 * bytes)));
        CHECK(*error == EDOM);
    }
    CHECK(!fetestexcept(FE_ALL_EXCEPT));
}

struct work {
    size_t count, bytes;
};

static void *keep_and_churn(void *argument)
{
    const struct work *work = argument;
    for (size_t i = 0; i < work->count; i++) {
        keep(1, work->bytes);
        churn(3, work->bytes);
    }
    return NULL;
}

static void in_threads(size_t count, size_t bytes)
{
    pthread_t threads[THREAD_COUNT];
    struct work work = {count / THREAD_COUNT, bytes};
    for (size_t i = 0; i < THREAD_COUNT; i++)
        CHECK(pthread_create(&threads[i], NULL, keep_and_churn, &work) == 0);
    for (size_t i = 0; i < THREAD_COUNT; i++)
        pthread_join(threads[i], NULL);
}

static void *lose_one(void *bytes)
{
    lose(1, (size_t)bytes);
    return NULL;
}

static void a_thread_for_each(size_t count, size_t bytes)
{
    for (pthread_t thread; count--; pthread_join(thread, NULL))
        CHECK(pthread_create(&thread, NULL, lose_one, (void *)bytes) == 0);
}

#define AS_STEP(name, alignment, call) {#name, by_##name},

int main(void)
{
    static const struct step steps[] = {{"keep", keep},
                                        {"release", release},
                                        {"lose", lose},
                                        {"churn", churn},
                                        {"lose_and_die", lose_and_die},
                                        {"fail", fail},
                                        {"shrink_to_nothing", shrink_to_nothing},
                                        {"check_state_is_untouched", check_state_is_untouched},
                                        {"in_threads", in_threads},
                                        {"a_thread_for_each", a_thread_for_each},
                                        CALLS(AS_STEP){NULL, NULL}};
    return run_steps(steps);
}
