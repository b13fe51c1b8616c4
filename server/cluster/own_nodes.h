// This server's agents, and which of them the other servers have yet to hear of. Any thread.
#pragma once

#include <pthread.h>

#include "base/map.h"
#include "server/store/servers.h"

struct own_nodes {
    pthread_mutex_t lock;
    uint64_t name_seed;
    struct lh_map nodes;
    bool has_news;
};

void own_nodes_init(struct own_nodes *own);
void own_nodes_deinit(struct own_nodes *own);

/// `session` is 0 if the node has left.
LH_MUST_USE struct lh_error *own_nodes_note(struct own_nodes *own, const char *node,
                                            uint64_t session, bool may_have_units);

/// What has changed since the last call, or with `is_all` every node.
LH_MUST_USE struct lh_error *own_nodes_take_news(struct own_nodes *own, struct lh_arena *arena,
                                                 bool is_all, presences *news);

/// The session of a node that joined here before it joined elsewhere; otherwise 0.
uint64_t own_nodes_outdated_by(struct own_nodes *own, const struct presence *elsewhere);
