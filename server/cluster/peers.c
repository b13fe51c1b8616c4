#include "server/cluster/peers.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/random.h"

void peers_init(struct peers *peers)
{
    *peers = (struct peers){.lock = PTHREAD_MUTEX_INITIALIZER, .name_seed = lh_random()};
}

void peers_deinit(struct peers *peers)
{
    while (peers->list.count)
        peers_remove(peers, peers->list.items[0]);
    free(peers->list.items);
    pthread_mutex_destroy(&peers->lock);
}

struct peer *peers_get(const struct peers *peers, int64_t id)
{
    for (size_t i = 0; i < peers->list.count; i++)
        if (peers->list.items[i]->server.id == id)
            return peers->list.items[i];
    return NULL;
}

struct lh_error *peers_add(struct peers *peers, const struct stored_server *server,
                           struct peer **added)
{
    size_t name_bytes = strlen(server->name) + 1;
    struct peer *peer = calloc(1, sizeof *peer + name_bytes);
    LH_TRY_ALLOC(peer);
    memcpy(peer->name, server->name, name_bytes);
    peer->server = (struct stored_server){.id = server->id, .name = peer->name};
    // It may remember our parcels from before we took it for dead, so the numbers must still rise.
    peer->parcels_sent = lh_now_boot_ms() << 10;
    pthread_mutex_lock(&peers->lock);
    bool is_added = LH_PUSH(NULL, &peers->list, peer);
    pthread_mutex_unlock(&peers->lock);
    if (!is_added) {
        free(peer);
        return lh_error_no_memory();
    }
    *added = peer;
    return NULL;
}

void peers_remove(struct peers *peers, struct peer *peer)
{
    pthread_mutex_lock(&peers->lock);
    for (size_t i = 0; i < peers->list.count; i++)
        if (peers->list.items[i] == peer)
            peers->list.items[i] = peers->list.items[--peers->list.count];
    pthread_mutex_unlock(&peers->lock);
    lh_map_deinit(&peer->nodes);
    outgoing_deinit(&peer->outgoing);
    free(peer);
}

// A node's entry is twice the time at which it joined, plus 1 if it may have units.

static struct lh_error *update_nodes(const struct peers *peers, struct peer *peer,
                                     const presences *changes)
{
    for (size_t i = 0; i < changes->count; i++) {
        const struct presence *change = &changes->items[i];
        uint64_t key = lh_hash_text(peers->name_seed, change->node);
        if (!change->is_connected) {
            lh_map_remove(&peer->nodes, key);
            continue;
        }
        struct lh_map_entry *entry = lh_map_insert(&peer->nodes, key);
        LH_TRY_ALLOC(entry);
        entry->number = (uint64_t)change->joined_boot_ms << 1 | change->may_have_units;
    }
    return NULL;
}

struct lh_error *peers_update_nodes(struct peers *peers, struct peer *peer,
                                    const presences *changes, bool is_all)
{
    pthread_mutex_lock(&peers->lock);
    if (is_all)
        lh_map_deinit(&peer->nodes);
    struct lh_error *err = update_nodes(peers, peer, changes);
    pthread_mutex_unlock(&peers->lock);
    return err;
}

static struct peer *holder_of(const struct peers *peers, const char *node, bool *may_have_units)
{
    uint64_t key = lh_hash_text(peers->name_seed, node);
    struct peer *holder = NULL;
    int64_t latest = 0;
    for (size_t i = 0; i < peers->list.count; i++) {
        const struct lh_map_entry *entry = lh_map_find(&peers->list.items[i]->nodes, key);
        if (entry && (!holder || (int64_t)entry->number > latest)) {
            holder = peers->list.items[i];
            latest = (int64_t)entry->number;
        }
    }
    *may_have_units = (uint64_t)latest & 1;
    return holder;
}

bool peers_find_node(struct peers *peers, const char *node, bool *may_have_units)
{
    pthread_mutex_lock(&peers->lock);
    bool is_found = holder_of(peers, node, may_have_units);
    pthread_mutex_unlock(&peers->lock);
    return is_found;
}

struct lh_error *peers_forward(struct peers *peers, const char *node, const Lh__Command *command,
                               int64_t timeout_ms, uint64_t *session)
{
    struct lh_error *err = NULL;
    pthread_mutex_lock(&peers->lock);
    struct peer *holder = peers->is_closed ? NULL : holder_of(peers, node, &(bool){0});
    if (holder) {
        *session = peer_session(holder->server.id);
        err = outgoing_add_command(&holder->outgoing, node, command, lh_now_boot_ms() + timeout_ms);
    }
    pthread_mutex_unlock(&peers->lock);
    return err;
}

void peers_close(struct peers *peers)
{
    pthread_mutex_lock(&peers->lock);
    peers->is_closed = true;
    pthread_mutex_unlock(&peers->lock);
}

void peers_send_result(struct peers *peers, struct peer *peer, const Lh__CommandResult *result)
{
    pthread_mutex_lock(&peers->lock);
    struct lh_error *err = outgoing_add_result(&peer->outgoing, result);
    pthread_mutex_unlock(&peers->lock);
    lh_log_error(LH_LOG_WARNING, err, "dropped an agent's answer to the server %s", peer->name);
}

void peers_send_news(struct peers *peers, struct peer *peer, const Lh__JobNews *news)
{
    pthread_mutex_lock(&peers->lock);
    struct lh_error *err = outgoing_add_news(&peer->outgoing, news);
    pthread_mutex_unlock(&peers->lock);
    lh_log_error(LH_LOG_WARNING, err, "dropped news of a job to the server %s", peer->name);
}

struct lh_error *peers_flush(struct peers *peers, struct peer *peer, struct store_line *line,
                             int64_t own_id)
{
    pthread_mutex_lock(&peers->lock);
    size_t count = peer->outgoing.parcels.count;
    pthread_mutex_unlock(&peers->lock);
    for (; count; count--) {
        struct stored_parcel parcel = {
            .sender = own_id, .recipient = peer->server.id, .number = peer->parcels_sent + 1};
        pthread_mutex_lock(&peers->lock);
        parcel.body = outgoing_first(&peer->outgoing);
        pthread_mutex_unlock(&peers->lock);
        LH_TRY(store_send_parcel(line, &parcel));
        peer->parcels_sent++;
        pthread_mutex_lock(&peers->lock);
        outgoing_pop(&peer->outgoing);
        pthread_mutex_unlock(&peers->lock);
    }
    return NULL;
}
