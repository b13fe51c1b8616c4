#include "server/trust.h"

#include "base/clock.h"
#include "base/random.h"
#include "proto/own_authority.h"
#include "server/store/access.h"

/// Its key stays in its file. The store has only the number that sets this fleet apart.
static struct lh_error *load_operators(struct transaction *tx, struct lh_arena *arena,
                                       const struct trust_settings *settings,
                                       struct lh_authority *authority)
{
    LH_TRY(lh_own_authority_load(arena, settings->certificate_path, settings->key_path,
                                 lh_now_unix_ms(), authority));
    LH_TRY(store_get_fleet(tx, &authority->fleet));
    if (authority->fleet)
        return NULL;
    authority->fleet = lh_random() | 1;
    return store_set_fleet(tx, authority->fleet);
}

static struct lh_error *load_stored(struct transaction *tx, struct lh_arena *arena,
                                    struct lh_authority *authority)
{
    LH_TRY(store_get_authority(tx, arena, authority));
    if (authority->key)
        return NULL;
    uint64_t fleet;
    LH_TRY(store_get_fleet(tx, &fleet));
    if (fleet)
        return lh_error_new(LH_USAGE, "this store's nodes trust an operator's own CA; give it with "
                                      "--ca-certificate and --ca-key");
    LH_TRY(lh_authority_create(arena, lh_now_unix_ms(), authority));
    return store_set_authority(tx, authority);
}

struct lh_error *trust_load_authority(struct store *store, struct lh_arena *arena,
                                      const struct trust_settings *settings,
                                      struct lh_authority *authority)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(store, &tx));
    LH_TRY(settings->key_path ? load_operators(&tx, arena, settings, authority)
                              : load_stored(&tx, arena, authority));
    authority->lifetime_ms = settings->lifetime_ms;
    return transaction_commit(&tx);
}

struct lh_error *trust_issue(struct lh_arena *arena, const struct lh_authority *authority,
                             const struct lh_identity *to, int64_t joined_unix_ms,
                             struct lh_credentials *credentials, struct lh_term *term)
{
    char *key, *request, *certificate;
    LH_TRY(lh_key_create(arena, &key, &request));
    LH_TRY(lh_authority_certify(arena, authority, request, to, joined_unix_ms, lh_now_unix_ms(),
                                &certificate));
    credentials->authority = authority->certificate;
    credentials->certificate = certificate;
    credentials->key = key;
    return lh_certificate_term(certificate, term);
}
