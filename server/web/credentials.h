// Who shows a secret over HTTPS: an API token, the code of a login link, or a session's cookie.
// All are looked up in the store at each use, so any server takes them and a revocation holds at
// once. A refusal is LH_DENIED, and names the holder in `caller` if the secret was once good.
#pragma once

#include "proto/token.h"
#include "server/hub/work_queue.h"
#include "server/store/store.h"

#define SESSION_LIFETIME_MS LH_DAY_MS

/// Each of these two fills in the identity and term of `caller`.
LH_MUST_USE struct lh_error *credentials_check_token(struct store *store, const char *token,
                                                     struct caller *caller);
LH_MUST_USE struct lh_error *credentials_check_pass(struct store *store, enum lh_secret_kind kind,
                                                    const char *secret, struct caller *caller);

/// Uses the code up, begins a session, and records that in the audit log.
LH_MUST_USE struct lh_error *credentials_log_in(struct store *store, const char *code,
                                                struct caller *caller,
                                                struct lh_token_text *session);

LH_MUST_USE struct lh_error *credentials_log_out(struct store *store, const char *session);
