// All that a node or a person needs to reach the server, and the folder that keeps it:
// `server` (HOST:PORT), `ca.pem`, and `identity.pem` (the certificate and its key; mode 0600).
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct lh_credentials {
    const char *server;
    const char *authority, *certificate, *key; // PEM
    const char *folder;                        // that they were loaded from, or NULL
};

/// LH_NOT_FOUND if the folder holds none; LH_DENIED if other users could read the key.
LH_MUST_USE struct lh_error *lh_credentials_load(struct lh_arena *arena, const char *folder,
                                                 struct lh_credentials *credentials);

/// Makes the folder if need be.
LH_MUST_USE struct lh_error *lh_credentials_save(const char *folder,
                                                 const struct lh_credentials *credentials);

/// Saves renewed credentials over those in the folder, and leaves its `server` alone.
LH_MUST_USE struct lh_error *lh_credentials_update(const char *folder,
                                                   const struct lh_credentials *credentials);
