// Messages on their way from the loop to the threads that work on them. Any thread.
#pragma once

#include <stdatomic.h>

#include "proto/link.h"
#include "server/hub/mailbox.h"

/// Who is at the other end of a connection.
struct caller {
    struct lh_identity identity;
    struct lh_term term; // of its certificate
    char address[INET6_ADDRSTRLEN];
};

struct work {
    struct work *next;
    struct origin origin;
    struct caller caller;
    struct lh_message *message;
    atomic_bool is_cancelled;
    size_t sort; // see work_queue_ration
};

/// Handles a list of work, in the order in which it came. The queue frees it afterwards.
typedef void work_fn(void *context, struct work *list);

struct work_queue;

/// Starts `threads`, each of which takes up to `batch` pieces of work at a time.
LH_MUST_USE struct lh_error *work_queue_create(size_t threads, size_t batch, work_fn *handle,
                                               void *context, struct work_queue **queue);

/// Sorts of work, each of which may have only so many of the threads at once.
struct work_rations {
    size_t (*sort_of)(const Lh__Envelope *envelope); // an index into `most_threads`
    const size_t *most_threads;
};

/// For a queue whose batches are of one, before any work is added.
void work_queue_ration(struct work_queue *queue, struct work_rations rations);

/// Cancels the work in hand, waits for it, and drops the rest.
void work_queue_destroy(struct work_queue *queue);

/// Takes the message, even if it fails. It may wait for `patience_ms` for its batch to fill.
LH_MUST_USE struct lh_error *work_queue_add(struct work_queue *queue, uint64_t session,
                                            const struct caller *caller, struct lh_message *message,
                                            int64_t patience_ms);

/// Names its threads, for `top -H` and profilers; at most 15 characters.
void work_queue_name(struct work_queue *queue, const char *name);

/// What is queued waits no longer for its batch to fill.
void work_queue_hurry(struct work_queue *queue);

/// The memory of the messages that no thread has taken up yet.
size_t work_queue_bytes(const struct work_queue *queue);

/// Marks a session's Request with this id, or all its work if `request` is NULL.
void work_queue_cancel(struct work_queue *queue, uint64_t session, const uint64_t *request);
