// The user's own folder: $LEAKHOUND_HOME, or else lh_user_folder. It holds
//
//   up/      the state of `leakhound up`, laid out by local/local_fleet.h
//   login/   the credentials from `leakhound login`
//
// or is itself a folder of credentials, such as the one that a server makes for its operator.
#pragma once

#include <stdbool.h>

#include "proto/credentials.h"

/// Absolute paths. Nothing need exist there.
struct home {
    char *folder, *up, *login;
    const char *system; // the operator's folder of this machine's server, or NULL if not the user's
    bool is_named;      // by $LEAKHOUND_HOME
};

LH_MUST_USE struct lh_error *home_find(struct lh_arena *arena, struct home *home);

/// $LEAKHOUND_HOME made absolute, as the probe does it; NULL if it is unset or empty.
LH_MUST_USE struct lh_error *home_named(struct lh_arena *arena, char **folder);

/// Makes `up` and keeps others from claiming it until `*lock_fd` is closed.
LH_MUST_USE struct lh_error *home_claim_up(struct lh_arena *arena, const struct home *home,
                                           int *lock_fd);

/// Sends queries to the claimed `up`, until `lock_fd` is closed.
LH_MUST_USE struct lh_error *home_announce_up(int lock_fd);

bool home_has_running_up(const struct home *home);

/// Those of a running `up`, or else the login's, or else the folder's own, or else the system's. If
/// there are none, the error says how to get a server.
LH_MUST_USE struct lh_error *home_credentials(struct lh_arena *arena, const struct home *home,
                                              struct lh_credentials *credentials);
