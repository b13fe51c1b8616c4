#include "server/cluster/own_nodes.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/random.h"

struct own_node {
    uint64_t session;
    int64_t joined_boot_ms;
    bool may_have_units, is_news;
    char name[];
};

void own_nodes_init(struct own_nodes *own)
{
    *own = (struct own_nodes){.lock = PTHREAD_MUTEX_INITIALIZER, .name_seed = lh_random()};
}

void own_nodes_deinit(struct own_nodes *own)
{
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&own->nodes, &cursor));)
        free(entry->pointer);
    lh_map_deinit(&own->nodes);
    pthread_mutex_destroy(&own->lock);
}

static struct own_node *find_or_add(struct own_nodes *own, const char *name)
{
    uint64_t key = lh_hash_text(own->name_seed, name);
    struct own_node *node = lh_map_get(&own->nodes, key);
    if (node)
        return node;
    size_t name_bytes = strlen(name) + 1;
    node = malloc(sizeof *node + name_bytes);
    if (!node || !lh_map_put(&own->nodes, key, node)) {
        free(node);
        return NULL;
    }
    memcpy(node->name, name, name_bytes);
    return node;
}

struct lh_error *own_nodes_note(struct own_nodes *own, const char *name, uint64_t session,
                                bool may_have_units)
{
    pthread_mutex_lock(&own->lock);
    struct own_node *node = find_or_add(own, name);
    if (node) {
        node->session = session;
        node->joined_boot_ms = lh_now_boot_ms();
        node->may_have_units = may_have_units;
        node->is_news = own->has_news = true;
    }
    pthread_mutex_unlock(&own->lock);
    return node ? NULL : lh_error_no_memory();
}

static struct lh_error *take_news(struct own_nodes *own, struct lh_arena *arena, bool is_all,
                                  presences *news)
{
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&own->nodes, &cursor));) {
        struct own_node *node = entry->pointer;
        if (!node->is_news && !is_all)
            continue;
        struct presence presence = {lh_arena_strdup(arena, node->name), node->session != 0,
                                    node->may_have_units, node->joined_boot_ms};
        LH_TRY_ALLOC(presence.node && LH_PUSH(arena, news, presence));
        node->is_news = false;
    }
    own->has_news = false;
    for (size_t i = 0; i < news->count; i++) {
        if (news->items[i].is_connected)
            continue;
        uint64_t key = lh_hash_text(own->name_seed, news->items[i].node);
        free(lh_map_get(&own->nodes, key));
        lh_map_remove(&own->nodes, key);
    }
    return NULL;
}

struct lh_error *own_nodes_take_news(struct own_nodes *own, struct lh_arena *arena, bool is_all,
                                     presences *news)
{
    pthread_mutex_lock(&own->lock);
    struct lh_error *err = own->has_news || is_all ? take_news(own, arena, is_all, news) : NULL;
    pthread_mutex_unlock(&own->lock);
    return err;
}

uint64_t own_nodes_outdated_by(struct own_nodes *own, const struct presence *elsewhere)
{
    pthread_mutex_lock(&own->lock);
    const struct own_node *node =
        lh_map_get(&own->nodes, lh_hash_text(own->name_seed, elsewhere->node));
    bool is_outdated =
        node && elsewhere->is_connected && node->joined_boot_ms < elsewhere->joined_boot_ms;
    uint64_t session = is_outdated ? node->session : 0;
    pthread_mutex_unlock(&own->lock);
    return session;
}
