// Threads that are joined, detached or forgotten in every way that there is.
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <threads.h>

#include "tests/agent/probe/subject.h"

enum { MOST_THREADS = 200, CREATOR_COUNT = 4 };

static pthread_t threads[MOST_THREADS];
static size_t thread_count;
static sem_t gate, done;

#define STEP(name) static SITE void name(size_t count, __attribute__((unused)) size_t bytes)

static void *echo(void *argument)
{
    return argument;
}

static void *wait_at_gate(void *argument)
{
    sem_wait(&gate);
    pthread_exit(argument);
}

static int echo_number(void *argument)
{
    return (int)(size_t)argument;
}

STEP(start)
{
    pthread_attr_t attributes;
    CHECK(!pthread_attr_init(&attributes) && !pthread_attr_setstacksize(&attributes, bytes));
    while (count--)
        CHECK(!pthread_create(&threads[thread_count++], &attributes, echo, &gate));
}

STEP(start_waiting)
{
    while (count--)
        CHECK(!pthread_create(&threads[thread_count++], NULL, wait_at_gate, &gate));
}

STEP(start_c11)
{
    while (count--)
        CHECK(thrd_create(&threads[thread_count++], echo_number, (void *)7) == thrd_success);
}

/// With `bytes` for a default stack, or with none for threads that start detached.
STEP(set_default)
{
    (void)count;
    pthread_attr_t attributes;
    CHECK(!pthread_attr_init(&attributes));
    CHECK(bytes ? !pthread_attr_setstacksize(&attributes, bytes)
                : !pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED));
    CHECK(!pthread_setattr_default_np(&attributes));
}

STEP(start_detached)
{
    pthread_attr_t attributes;
    CHECK(!pthread_attr_init(&attributes));
    CHECK(!pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED));
    for (pthread_t thread; count--;)
        CHECK(!pthread_create(&thread, &attributes, echo, NULL));
}

STEP(start_impossible)
{
    pthread_attr_t attributes;
    CHECK(!pthread_attr_init(&attributes) && !pthread_attr_setstacksize(&attributes, 1UL << 60));
    for (pthread_t thread; count--;)
        CHECK(pthread_create(&thread, &attributes, echo, NULL));
}

static const struct timespec long_ago = {.tv_sec = 1}, far_off = {.tv_sec = 1L << 32};

#define RELEASE_STEP(name, has_succeeded)                                                          \
    STEP(name)                                                                                     \
    {                                                                                              \
        while (count--) {                                                                          \
            pthread_t thread = threads[--thread_count];                                            \
            void *result = &gate;                                                                  \
            CHECK((has_succeeded) && result == &gate);                                             \
        }                                                                                          \
    }

static int try_until_joined(pthread_t thread, void **result)
{
    int error;
    while ((error = pthread_tryjoin_np(thread, result)) == EBUSY)
        sched_yield();
    return error;
}

static int number_from(thrd_t thread)
{
    int number;
    return thrd_join(thread, &number) == thrd_success ? number : -1;
}

RELEASE_STEP(join, !pthread_join(thread, &result))
RELEASE_STEP(tryjoin, !try_until_joined(thread, &result))
RELEASE_STEP(timedjoin, !pthread_timedjoin_np(thread, &result, &far_off))
RELEASE_STEP(clockjoin, !pthread_clockjoin_np(thread, &result, CLOCK_MONOTONIC, &far_off))
RELEASE_STEP(detach, !pthread_detach(thread))
RELEASE_STEP(join_c11, number_from(thread) == 7)
RELEASE_STEP(detach_c11, thrd_detach(thread) == thrd_success)

STEP(fail_to_join)
{
    while (count--) {
        CHECK(pthread_tryjoin_np(threads[count], NULL) == EBUSY);
        CHECK(pthread_timedjoin_np(threads[count], NULL, &long_ago) == ETIMEDOUT);
        CHECK(pthread_clockjoin_np(threads[count], NULL, CLOCK_REALTIME, &long_ago) == ETIMEDOUT);
    }
}

STEP(open_gate)
{
    while (count--)
        sem_post(&gate);
}

/// Its handle is in place when it begins, and is gone by the time that its creator may look.
static void *detach_self(void *handle)
{
    CHECK(pthread_equal(*(pthread_t *)handle, pthread_self()));
    CHECK(!pthread_detach(pthread_self()) && !munmap(handle, sizeof(pthread_t)));
    sem_post(&done);
    return NULL;
}

static SITE void *create_in_a_race(void *count)
{
    for (size_t i = 0; i < (size_t)count; i++) {
        pthread_t joined, *handle = mmap(NULL, sizeof *handle, PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(handle != MAP_FAILED && !pthread_create(handle, NULL, detach_self, used(handle)));
        CHECK(!pthread_create(&joined, NULL, echo, NULL) && !pthread_join(joined, NULL));
    }
    return NULL;
}

STEP(race)
{
    pthread_t creators[CREATOR_COUNT];
    for (size_t i = 0; i < CREATOR_COUNT; i++)
        CHECK(!pthread_create(&creators[i], NULL, create_in_a_race, (void *)count));
    for (size_t i = 0; i < CREATOR_COUNT; i++)
        CHECK(!pthread_join(creators[i], NULL));
    for (size_t i = 0; i < CREATOR_COUNT * count; i++)
        sem_wait(&done);
}

/// The child takes over the steps.
STEP(become_child)
{
    (void)count;
    int status;
    pid_t child = fork();
    CHECK(child >= 0);
    if (child)
        _exit(wait(&status) != child || status);
}

int main(void)
{
    CHECK(!sem_init(&gate, 0, 0) && !sem_init(&done, 0, 0));
    static const struct step steps[] = {{"start", start},
                                        {"start_waiting", start_waiting},
                                        {"start_c11", start_c11},
                                        {"set_default", set_default},
                                        {"start_detached", start_detached},
                                        {"start_impossible", start_impossible},
                                        {"join", join},
                                        {"tryjoin", tryjoin},
                                        {"timedjoin", timedjoin},
                                        {"clockjoin", clockjoin},
                                        {"detach", detach},
                                        {"join_c11", join_c11},
                                        {"detach_c11", detach_c11},
                                        {"fail_to_join", fail_to_join},
                                        {"open_gate", open_gate},
                                        {"race", race},
                                        {"become_child", become_child},
                                        {NULL, NULL}};
    return run_steps(steps);
}
