#include "server/api/turns.h"

#include <stdlib.h>

#include "server/hub/deadline.h"

enum { CANCEL_LOOK_MS = 100 };

struct waiter {
    struct waiter *next;
};

struct turns {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct waiter *waiters;
    pthread_t holder;
    size_t held; // all by the holder
};

struct lh_error *turns_create(struct turns **turns)
{
    LH_TRY_ALLOC(*turns = malloc(sizeof **turns));
    **turns = (struct turns){.lock = PTHREAD_MUTEX_INITIALIZER};
    deadline_condition_init(&(*turns)->changed);
    return NULL;
}

void turns_destroy(struct turns *turns)
{
    if (!turns)
        return;
    pthread_cond_destroy(&turns->changed);
    pthread_mutex_destroy(&turns->lock);
    free(turns);
}

static struct waiter **link_to(struct turns *turns, const struct waiter *waiter)
{
    struct waiter **link = &turns->waiters;
    while (*link != waiter)
        link = &(*link)->next;
    return link;
}

/// False if it was cancelled first.
static bool wait_in_line(struct turns *turns, const atomic_bool *is_cancelled)
{
    struct waiter own = {0};
    *link_to(turns, NULL) = &own;
    while ((turns->held || turns->waiters != &own) && !*is_cancelled)
        deadline_wait(&turns->changed, &turns->lock, deadline_in(CANCEL_LOOK_MS));
    bool is_next = !turns->held && turns->waiters == &own;
    *link_to(turns, &own) = own.next;
    pthread_cond_broadcast(&turns->changed);
    return is_next;
}

struct lh_error *turn_take(struct turns *turns, const atomic_bool *is_cancelled, struct turn *turn)
{
    if (turn->turns)
        return NULL;
    pthread_mutex_lock(&turns->lock);
    if ((turns->held && pthread_equal(turns->holder, pthread_self())) ||
        wait_in_line(turns, is_cancelled)) {
        turns->holder = pthread_self();
        turns->held++;
        turn->turns = turns;
    }
    pthread_mutex_unlock(&turns->lock);
    return turn->turns ? NULL : lh_error_new(LH_FAILED, "the query was cancelled");
}

void turn_end(struct turn *turn)
{
    struct turns *turns = turn->turns;
    if (!turns)
        return;
    turn->turns = NULL;
    pthread_mutex_lock(&turns->lock);
    turns->held--;
    pthread_cond_broadcast(&turns->changed);
    pthread_mutex_unlock(&turns->lock);
}
