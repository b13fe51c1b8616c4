#include "server/hub/work_queue.h"

#include <pthread.h>
#include <stdlib.h>

#include "server/hub/deadline.h"

struct worker {
    struct work_queue *queue;
    pthread_t thread;
    struct work *in_hand;
};

struct work_queue {
    work_fn *handle;
    void *context;
    size_t batch;
    struct work_rations rations;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct work *first, **last_next;
    size_t count;
    atomic_size_t bytes;
    int64_t due_boot_ms; // the earliest end of any queued work's patience
    bool is_stopping;
    size_t worker_count;
    struct worker workers[];
};

static void destroy_list(struct work *list)
{
    for (struct work *next; list; list = next) {
        next = list->next;
        lh_message_destroy(list->message);
        free(list);
    }
}

static bool may_begin(const struct work_queue *queue, const struct work *work)
{
    if (!queue->rations.sort_of)
        return true;
    size_t busy = 0;
    for (size_t i = 0; i < queue->worker_count; i++)
        busy += queue->workers[i].in_hand && queue->workers[i].in_hand->sort == work->sort;
    return busy < queue->rations.most_threads[work->sort];
}

/// NULL if no work may begin.
static struct work *take_batch(struct work_queue *queue)
{
    struct work **link = &queue->first;
    while (*link && !may_begin(queue, *link))
        link = &(*link)->next;
    struct work *batch = *link, *last = batch;
    if (!batch)
        return NULL;
    for (size_t taken = 1; taken < queue->batch && last->next; taken++)
        last = last->next;
    *link = last->next;
    if (!*link)
        queue->last_next = link;
    last->next = NULL;
    for (const struct work *work = batch; work; work = work->next) {
        queue->count--;
        queue->bytes -= work->message->arena.reserved_bytes;
    }
    return batch;
}

static void await_batch(struct work_queue *queue)
{
    while (!queue->is_stopping && queue->count < queue->batch) {
        int64_t wait_ms = queue->due_boot_ms - lh_now_boot_ms();
        if (!queue->first)
            pthread_cond_wait(&queue->changed, &queue->lock);
        else if (wait_ms > 0)
            deadline_wait(&queue->changed, &queue->lock, deadline_in(wait_ms));
        else
            return;
    }
}

/// Waits for the worker's next batch; NULL once the queue stops.
static struct work *next_batch(struct worker *worker)
{
    struct work_queue *queue = worker->queue;
    pthread_mutex_lock(&queue->lock);
    for (await_batch(queue); !queue->is_stopping; await_batch(queue)) {
        if ((worker->in_hand = take_batch(queue)))
            break;
        pthread_cond_wait(&queue->changed, &queue->lock);
    }
    struct work *batch = worker->in_hand;
    // The sort that this thread has just left may have work waiting, further down the queue.
    if (queue->first)
        pthread_cond_signal(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    return batch;
}

static void *run_worker(void *argument)
{
    struct worker *worker = argument;
    struct work_queue *queue = worker->queue;
    for (struct work *batch; (batch = next_batch(worker)); destroy_list(batch)) {
        queue->handle(queue->context, batch);
        pthread_mutex_lock(&queue->lock);
        worker->in_hand = NULL;
        pthread_mutex_unlock(&queue->lock);
    }
    return NULL;
}

struct lh_error *work_queue_create(size_t threads, size_t batch, work_fn *handle, void *context,
                                   struct work_queue **created)
{
    struct work_queue *queue = calloc(1, sizeof *queue + threads * sizeof *queue->workers);
    LH_TRY_ALLOC(queue);
    *queue = (struct work_queue){.handle = handle,
                                 .context = context,
                                 .batch = batch,
                                 .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .last_next = &queue->first};
    deadline_condition_init(&queue->changed);
    for (; queue->worker_count < threads; queue->worker_count++) {
        struct worker *worker = &queue->workers[queue->worker_count];
        worker->queue = queue;
        int status = pthread_create(&worker->thread, NULL, run_worker, worker);
        if (status) {
            work_queue_destroy(queue);
            return lh_error_errno(status, "cannot start a thread");
        }
    }
    *created = queue;
    return NULL;
}

void work_queue_ration(struct work_queue *queue, struct work_rations rations)
{
    pthread_mutex_lock(&queue->lock);
    queue->rations = rations;
    pthread_mutex_unlock(&queue->lock);
}

void work_queue_destroy(struct work_queue *queue)
{
    if (!queue)
        return;
    pthread_mutex_lock(&queue->lock);
    queue->is_stopping = true;
    for (size_t i = 0; i < queue->worker_count; i++)
        for (struct work *work = queue->workers[i].in_hand; work; work = work->next)
            work->is_cancelled = true;
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    for (size_t i = 0; i < queue->worker_count; i++)
        pthread_join(queue->workers[i].thread, NULL);
    destroy_list(queue->first);
    pthread_cond_destroy(&queue->changed);
    pthread_mutex_destroy(&queue->lock);
    free(queue);
}

struct lh_error *work_queue_add(struct work_queue *queue, uint64_t session,
                                const struct caller *caller, struct lh_message *message,
                                int64_t patience_ms)
{
    struct work *work = malloc(sizeof *work);
    if (!work) {
        lh_message_destroy(message);
        return lh_error_no_memory();
    }
    *work = (struct work){
        .origin = {session, message->frame_bytes}, .caller = *caller, .message = message};
    int64_t due_boot_ms = lh_now_boot_ms() + patience_ms;
    pthread_mutex_lock(&queue->lock);
    bool is_due_sooner = !queue->first || due_boot_ms < queue->due_boot_ms;
    if (is_due_sooner)
        queue->due_boot_ms = due_boot_ms;
    work->sort = queue->rations.sort_of ? queue->rations.sort_of(message->envelope) : 0;
    *queue->last_next = work;
    queue->last_next = &work->next;
    queue->bytes += message->arena.reserved_bytes;
    if (++queue->count >= queue->batch || is_due_sooner)
        pthread_cond_signal(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

void work_queue_name(struct work_queue *queue, const char *name)
{
    for (size_t i = 0; i < queue->worker_count; i++)
        pthread_setname_np(queue->workers[i].thread, name);
}

void work_queue_hurry(struct work_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->due_boot_ms = 0;
    if (queue->first)
        pthread_cond_signal(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
}

size_t work_queue_bytes(const struct work_queue *queue)
{
    return queue->bytes;
}

static void cancel_in(struct work *list, uint64_t session, const uint64_t *request)
{
    for (struct work *work = list; work; work = work->next) {
        const Lh__Envelope *envelope = work->message->envelope;
        bool is_request = envelope->body_case == LH__ENVELOPE__BODY_REQUEST;
        if (work->origin.session == session &&
            (!request || (is_request && envelope->request->id == *request)))
            work->is_cancelled = true;
    }
}

void work_queue_cancel(struct work_queue *queue, uint64_t session, const uint64_t *request)
{
    pthread_mutex_lock(&queue->lock);
    cancel_in(queue->first, session, request);
    for (size_t i = 0; i < queue->worker_count; i++)
        cancel_in(queue->workers[i].in_hand, session, request);
    pthread_mutex_unlock(&queue->lock);
}
