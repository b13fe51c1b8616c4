// Where a server's store is, and how an empty one is filled from a backup.
#pragma once

#include "base/arena.h"
#include "server/settings.h"
#include "server/store/store.h"

#define STATE_INIT                                                                                 \
    {                                                                                              \
        .folder_lock_fd = -1, .file_lock_fd = -1                                                   \
    }

struct state {
    const char *location; // for store_open
    int folder_lock_fd, file_lock_fd;
};

/// Makes the state folder, sets its name if that is NULL, and keeps other servers out of it and of
/// an SQLite file.
LH_MUST_USE struct lh_error *state_claim(struct lh_arena *arena, struct server_settings *settings,
                                         struct state *state);

/// Refuses to found a new fleet on PostgreSQL beside an SQLite store that awaits its move.
LH_MUST_USE struct lh_error *state_check_moved(struct store *store, const char *folder);

/// Only once the store is closed: closing any descriptor of a file drops SQLite's locks on it.
void state_release(struct state *state);

/// Says on stdout what it did.
LH_MUST_USE struct lh_error *state_restore(struct server_settings settings, const char *backup);
