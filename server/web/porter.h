// Holds HTTPS clients to their rates, and writes their refusals to the audit log on a thread of
// its own; docs/security.md lists the limits. Any thread.
#pragma once

#include "server/hub/work_queue.h"
#include "server/store/store.h"

enum { PORTER_FAILURES_PER_MINUTE = 60, PORTER_LOGINS_PER_MINUTE = 60 };

struct porter;

LH_MUST_USE struct lh_error *porter_create(struct store *store, int64_t query_rate,
                                           struct porter **porter);

/// Waits until its notes are written.
void porter_destroy(struct porter *porter);

void porter_set_query_rate(struct porter *porter, int64_t query_rate);

/// Once a minute for each caller and reason. `source` is as handshake_source gives it.
void porter_note(struct porter *porter, const struct caller *caller, uint64_t source,
                 const char *action, const char *why);

/// Each counts one, and is false if that is too many.
bool porter_allows_failure(struct porter *porter, uint64_t source);
bool porter_allows_login(struct porter *porter, const struct lh_identity *who);
bool porter_allows_query(struct porter *porter, const struct lh_identity *who);
