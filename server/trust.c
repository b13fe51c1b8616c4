#include "server/trust.h"

#include "base/clock.h"
#include "server/store/access.h"

struct lh_error *trust_load_authority(struct store *store, struct lh_arena *arena,
                                      struct lh_authority *authority)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(store, &tx));
    LH_TRY(store_get_authority(&tx, arena, authority));
    if (authority->key)
        return NULL;
    LH_TRY(lh_authority_create(arena, lh_now_unix_ms(), authority));
    LH_TRY(store_set_authority(&tx, authority));
    return transaction_commit(&tx);
}

struct lh_error *trust_issue(struct lh_arena *arena, const struct lh_authority *authority,
                             const struct lh_identity *to, struct lh_credentials *credentials)
{
    char *key, *request, *certificate;
    LH_TRY(lh_key_create(arena, &key, &request));
    LH_TRY(lh_authority_issue(arena, authority, request, to, lh_now_unix_ms(), &certificate));
    credentials->authority = authority->certificate;
    credentials->certificate = certificate;
    credentials->key = key;
    return NULL;
}
