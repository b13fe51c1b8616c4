#include "server/hub/revocations.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/map.h"
#include "base/random.h"

struct revocations {
    pthread_mutex_t lock;
    uint64_t seed; // secret, so that nobody can choose a name with another's hash
    struct lh_map void_until;
    _Atomic uint64_t edition;
};

struct lh_error *revocations_create(struct revocations **revocations)
{
    LH_TRY_ALLOC(*revocations = calloc(1, sizeof **revocations));
    pthread_mutex_init(&(*revocations)->lock, NULL);
    (*revocations)->seed = lh_random();
    return NULL;
}

void revocations_destroy(struct revocations *revocations)
{
    if (!revocations)
        return;
    lh_map_deinit(&revocations->void_until);
    pthread_mutex_destroy(&revocations->lock);
    free(revocations);
}

static uint64_t key_of(const struct revocations *revocations, const struct lh_identity *who)
{
    return lh_hash_text(lh_hash_add(revocations->seed, who->role), who->name);
}

struct lh_error *revocations_add(struct revocations *revocations, const struct lh_identity *who,
                                 int64_t until_unix_ms)
{
    pthread_mutex_lock(&revocations->lock);
    struct lh_map_entry *entry = lh_map_insert(&revocations->void_until, key_of(revocations, who));
    if (entry && (uint64_t)until_unix_ms > entry->number) {
        entry->number = (uint64_t)until_unix_ms;
        revocations->edition++;
    }
    pthread_mutex_unlock(&revocations->lock);
    return entry ? NULL : lh_error_no_memory();
}

uint64_t revocations_edition(struct revocations *revocations)
{
    return revocations->edition;
}

int64_t revocations_void_until(struct revocations *revocations, const struct lh_identity *who)
{
    pthread_mutex_lock(&revocations->lock);
    const struct lh_map_entry *entry =
        lh_map_find(&revocations->void_until, key_of(revocations, who));
    int64_t until_unix_ms = entry ? (int64_t)entry->number : 0;
    pthread_mutex_unlock(&revocations->lock);
    return until_unix_ms;
}

struct lh_error *revocation_error(const struct lh_identity *who)
{
    return lh_error_new(LH_DENIED,
                        "this certificate of %s was revoked; to join again, get a new token from "
                        "an operator's 'leakhound token --role %s'",
                        who->name, lh_role_name(who->role));
}
