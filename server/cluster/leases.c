#include "server/cluster/leases.h"

#include <stdlib.h>

#include "base/log.h"

/// A peer's ticket, which is served once one of this server's is.
struct promise {
    int64_t peer;
    uint64_t their_ticket, our_ticket;
};

struct lease {
    bool is_held;
    struct job_standing told; // to the peers
    LH_VECTOR(struct promise) promises;
};

struct lh_error *leases_init(struct leases *leases, struct runner *runner, struct peers *peers)
{
    size_t count = runner_job_count(runner);
    struct lease *list = calloc(count, sizeof *list);
    LH_TRY_ALLOC(list);
    for (size_t i = 0; i < count; i++)
        list[i].told.name = runner_standing(runner, i).name;
    *leases = (struct leases){runner, peers, list, count};
    return NULL;
}

void leases_deinit(struct leases *leases)
{
    for (size_t i = 0; i < leases->count; i++)
        free(leases->list[i].promises.items);
    free(leases->list);
}

struct lh_error *leases_take_free(struct leases *leases, struct store_line *line,
                                  const struct stored_server *own)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_AUTO(lh_buffer_deinit) struct lh_buffer held = {0}, taken = {0};
    for (size_t i = 0; i < leases->count; i++) {
        struct lease *lease = &leases->list[i];
        if (!lease->is_held) {
            char *lock = lh_arena_printf(&arena, "job %s", lease->told.name);
            LH_TRY_ALLOC(lock);
            LH_TRY(store_line_try_lock(line, lock, &lease->is_held));
            if (!lease->is_held)
                continue;
            runner_set_lease(leases->runner, i, own->session);
            lh_buffer_printf(&taken, "%s%s", taken.len ? ", " : "", lease->told.name);
        }
        lh_buffer_printf(&held, "%s\n", lease->told.name);
    }
    LH_TRY(lh_buffer_error(&held));
    if (!taken.len)
        return NULL;
    lh_log(LH_LOG_INFO, "this server now runs the jobs %s", lh_buffer_text(&taken));
    return store_set_server_jobs(line, own->id, lh_buffer_text(&held));
}

void leases_lose_all(struct leases *leases)
{
    for (size_t i = 0; i < leases->count; i++) {
        runner_set_lease(leases->runner, i, 0);
        leases->list[i].is_held = false;
        leases->list[i].promises.count = 0;
    }
}

/// A step in hand and the one after it are all that can be awaited, so a peer needs two at most.
static void promise(struct lease *lease, struct promise made)
{
    bool has_first = false;
    for (size_t i = 0; i < lease->promises.count; i++) {
        if (lease->promises.items[i].peer != made.peer)
            continue;
        if (has_first) {
            lease->promises.items[i] = made;
            return;
        }
        has_first = true;
    }
    if (!LH_PUSH(NULL, &lease->promises, made))
        lh_log(LH_LOG_ERROR, "no memory to note that a server waits for %s", lease->told.name);
}

void leases_hear(struct leases *leases, const struct peer *sender, const Lh__JobNews *news)
{
    for (size_t i = 0; i < leases->count; i++) {
        struct lease *lease = &leases->list[i];
        if (strcmp(lease->told.name, news->job) != 0)
            continue;
        if (news->has_served)
            runner_hear_step(leases->runner, i, news->served);
        else if (lease->is_held && news->has_ticket)
            promise(lease, (struct promise){sender->server.id, news->ticket,
                                            runner_take_ticket(leases->runner, i)});
        else if (lease->is_held && news->is_woken)
            runner_wake(leases->runner, news->job);
    }
}

static void tell_of_step(struct leases *leases, struct lease *lease, struct job_standing now)
{
    for (size_t i = 0; i < leases->peers->list.count; i++) {
        struct peer *peer = leases->peers->list.items[i];
        Lh__JobNews news = LH__JOB_NEWS__INIT;
        news.job = (char *)now.name;
        news.has_served = true;
        for (size_t j = 0; j < lease->promises.count; j++) {
            const struct promise *made = &lease->promises.items[j];
            if (made->peer == peer->server.id && made->our_ticket <= now.served)
                news.served = LH_MAX(news.served, made->their_ticket);
        }
        peers_send_news(leases->peers, peer, &news);
    }
    size_t kept = 0;
    for (size_t i = 0; i < lease->promises.count; i++)
        if (lease->promises.items[i].our_ticket > now.served)
            lease->promises.items[kept++] = lease->promises.items[i];
    lease->promises.count = kept;
}

static void tell_of_wake(struct leases *leases, struct job_standing now)
{
    Lh__JobNews news = LH__JOB_NEWS__INIT;
    news.job = (char *)now.name;
    LH_PB_SET(&news, is_woken, true);
    if (now.tickets > now.served)
        LH_PB_SET(&news, ticket, now.tickets);
    for (size_t i = 0; i < leases->peers->list.count; i++)
        peers_send_news(leases->peers, leases->peers->list.items[i], &news);
}

void leases_send_news(struct leases *leases, bool repeats)
{
    for (size_t i = 0; i < leases->count; i++) {
        struct lease *lease = &leases->list[i];
        struct job_standing now = runner_standing(leases->runner, i);
        bool is_woken = now.wakes != lease->told.wakes || (repeats && now.tickets > now.served);
        if (lease->is_held && now.steps != lease->told.steps)
            tell_of_step(leases, lease, now);
        else if (!lease->is_held && is_woken)
            tell_of_wake(leases, now);
        lease->told = now;
    }
}
