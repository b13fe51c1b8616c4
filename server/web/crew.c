#include "server/web/crew.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

struct crew {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    STAILQ_HEAD(, task) line;
    size_t unfinished, thread_count, most_threads;
    bool is_stopping;
    pthread_t threads[];
};

struct lh_error *crew_create(size_t most_threads, struct crew **crew)
{
    LH_TRY_ALLOC(*crew = malloc(sizeof **crew + most_threads * sizeof(pthread_t)));
    **crew = (struct crew){.lock = PTHREAD_MUTEX_INITIALIZER,
                           .changed = PTHREAD_COND_INITIALIZER,
                           .most_threads = most_threads};
    STAILQ_INIT(&(*crew)->line);
    return NULL;
}

void crew_destroy(struct crew *crew)
{
    if (!crew)
        return;
    pthread_mutex_lock(&crew->lock);
    crew->is_stopping = true;
    pthread_cond_broadcast(&crew->changed);
    pthread_mutex_unlock(&crew->lock);
    for (size_t i = 0; i < crew->thread_count; i++)
        pthread_join(crew->threads[i], NULL);
    pthread_cond_destroy(&crew->changed);
    pthread_mutex_destroy(&crew->lock);
    free(crew);
}

static void *work(void *argument)
{
    struct crew *crew = argument;
    pthread_mutex_lock(&crew->lock);
    for (struct task *task; (task = STAILQ_FIRST(&crew->line)) || !crew->is_stopping;) {
        if (!task) {
            pthread_cond_wait(&crew->changed, &crew->lock);
            continue;
        }
        STAILQ_REMOVE_HEAD(&crew->line, in_line);
        pthread_mutex_unlock(&crew->lock);
        task->run(task);
        pthread_mutex_lock(&crew->lock);
        crew->unfinished--;
    }
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

struct lh_error *crew_add(struct crew *crew, struct task *task)
{
    int status = 0;
    pthread_mutex_lock(&crew->lock);
    if (crew->unfinished >= crew->thread_count && crew->thread_count < crew->most_threads) {
        status = pthread_create(&crew->threads[crew->thread_count], NULL, work, crew);
        crew->thread_count += !status;
    }
    bool has_thread = crew->thread_count > 0;
    if (has_thread) {
        STAILQ_INSERT_TAIL(&crew->line, task, in_line);
        crew->unfinished++;
        pthread_cond_signal(&crew->changed);
    }
    pthread_mutex_unlock(&crew->lock);
    return has_thread ? NULL : lh_error_errno(status, "cannot start a thread");
}
