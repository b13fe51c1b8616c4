// A connection of its own to a shared store, on which a server hears the others (LISTEN and NOTIFY)
// and holds locks for as long as it lives (advisory locks). One thread at a time.
//
// After any failure the line is dead: its locks are gone, and notices may have been missed. Close
// it, open another, and read the store again. PostgreSQL frees the locks of a process that has
// died at once, and those of a host that has vanished in about ten seconds.
#pragma once

#include "server/store/store.h"

struct store_line;

/// LH_UNSUPPORTED unless store_is_shared.
LH_MUST_USE struct lh_error *store_line_open(struct store *store, struct store_line **line);
void store_line_close(struct store_line *line);

/// A channel's name is up to 63 of a-z, 0-9 and _.
LH_MUST_USE struct lh_error *store_line_listen(struct store_line *line, const char *channel);

/// A notice only says "look now". This takes all that have come, this server's own included. It
/// waits for one up to `timeout_ms`, or until `wake_fd`, unless that is -1, is readable; it does
/// not read it.
LH_MUST_USE struct lh_error *store_line_wait(struct store_line *line, int timeout_ms, int wake_fd,
                                             bool *has_heard);

LH_MUST_USE struct lh_error *store_line_notify(struct store_line *line, const char *channel);

/// Does not wait. A lock that the line holds already is held still, until it closes.
LH_MUST_USE struct lh_error *store_line_try_lock(struct store_line *line, const char *name,
                                                 bool *is_held);

/// Whether any line of any server holds the lock now. Never on a store that is not shared.
LH_MUST_USE struct lh_error *store_is_locked(struct transaction *tx, const char *name,
                                             bool *is_locked);
LH_MUST_USE struct lh_error *store_line_is_locked(struct store_line *line, const char *name,
                                                  bool *is_locked);

/// For the store's own files.
struct database *store_line_database(struct store_line *line);
