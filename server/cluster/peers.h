// The other servers: which agents each has, and what waits to go to it. Only the cluster's thread
// adds and removes peers, so it may keep pointers to them. Other threads find nodes and forward.
#pragma once

#include <pthread.h>

#include "base/map.h"
#include "server/cluster/outgoing.h"
#include "server/store/servers.h"

struct peer {
    struct stored_server server;  // `revision` is the last that was read
    int64_t absent_since_boot_ms; // 0 while it is seen to live
    bool is_listed;               // in the store, at the last look
    int64_t parcels_sent, last_parcel_heard;
    // Under the lock.
    struct lh_map nodes;
    struct outgoing outgoing;
    char name[];
};

struct peers {
    pthread_mutex_t lock;
    uint64_t name_seed;
    LH_VECTOR(struct peer *) list;
    bool is_closed;
};

void peers_init(struct peers *peers);
void peers_deinit(struct peers *peers);

/// What stands for the server in a roster, whose own sessions count from 1.
static inline uint64_t peer_session(int64_t id)
{
    return (uint64_t)id | UINT64_C(1) << 63;
}

/// NULL if it is unknown.
struct peer *peers_get(const struct peers *peers, int64_t id);
LH_MUST_USE struct lh_error *peers_add(struct peers *peers, const struct stored_server *server,
                                       struct peer **peer);
void peers_remove(struct peers *peers, struct peer *peer);

/// With `is_all`, the peer has no other nodes.
LH_MUST_USE struct lh_error *peers_update_nodes(struct peers *peers, struct peer *peer,
                                                const presences *changes, bool is_all);

/// As in struct roster_outside. Of several servers that have a node, the last to get it counts.
bool peers_find_node(struct peers *peers, const char *node, bool *may_have_units);
LH_MUST_USE struct lh_error *peers_forward(struct peers *peers, const char *node,
                                           const Lh__Command *command, int64_t timeout_ms,
                                           uint64_t *session);

/// From now on nothing is forwarded. Any thread.
void peers_close(struct peers *peers);

// These two log a failure: whoever waits for the message has a time-out.
void peers_send_result(struct peers *peers, struct peer *peer, const Lh__CommandResult *result);
void peers_send_news(struct peers *peers, struct peer *peer, const Lh__JobNews *news);

/// Stores the peer's parcels. After a failure the one in hand goes again, under the same number.
LH_MUST_USE struct lh_error *peers_flush(struct peers *peers, struct peer *peer,
                                         struct store_line *line, int64_t own_id);
