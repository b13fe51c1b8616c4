#include "server/hub/handshakes.h"

#include <netinet/in.h>

#include "base/hash.h"

void handshakes_init(struct handshakes *all, size_t most)
{
    *all = (struct handshakes){.most = most};
    TAILQ_INIT(&all->by_age);
}

void handshakes_deinit(struct handshakes *all)
{
    lh_map_deinit(&all->per_source);
}

uint64_t handshake_source(const struct sockaddr_storage *address)
{
    enum { V4_BYTES = 4, V4_IN_V6_AT = 12, V6_NETWORK_BYTES = 8 };
    const struct in_addr *v4 = &((const struct sockaddr_in *)address)->sin_addr;
    const struct in6_addr *v6 = &((const struct sockaddr_in6 *)address)->sin6_addr;
    struct lh_bytes bytes = {v6->s6_addr, V6_NETWORK_BYTES};
    if (address->ss_family != AF_INET6)
        bytes = (struct lh_bytes){(const uint8_t *)v4, V4_BYTES};
    else if (IN6_IS_ADDR_V4MAPPED(v6))
        bytes = (struct lh_bytes){v6->s6_addr + V4_IN_V6_AT, V4_BYTES};
    return lh_hash_bytes(0, bytes);
}

bool handshakes_add(struct handshakes *all, struct handshake *new, struct handshake **ousted)
{
    *ousted = NULL;
    struct lh_map_entry *entry = lh_map_insert(&all->per_source, new->source);
    if (!entry || entry->number >= all->most / 2)
        return false;
    entry->number++;
    new->is_counted = true;
    TAILQ_INSERT_TAIL(&all->by_age, new, by_age);
    if (++all->count > all->most) {
        *ousted = TAILQ_FIRST(&all->by_age);
        handshakes_remove(all, *ousted);
    }
    return true;
}

void handshakes_remove(struct handshakes *all, struct handshake *ended)
{
    if (!ended->is_counted)
        return;
    ended->is_counted = false;
    TAILQ_REMOVE(&all->by_age, ended, by_age);
    all->count--;
    if (!--lh_map_find(&all->per_source, ended->source)->number)
        lh_map_remove(&all->per_source, ended->source);
}
