// Gets the node's credentials: from its state folder, or from the server with a token.
#pragma once

#include "proto/credentials.h"

/// All but the folder may be NULL.
struct join_request {
    const char *folder;
    const char *server; // in place of the saved one
    const char *token;
    const char *name; // the host's name by default
};

/// A token is used only if the folder has no credentials, or they are for another name or CA, or
/// the token is new and the server refuses them. So the command that joins a node can be run again.
LH_MUST_USE struct lh_error *join_fleet(const struct join_request *request);

/// LH_NOT_FOUND, with what to do, if the node has not joined.
LH_MUST_USE struct lh_error *join_load(struct lh_arena *arena, const char *folder,
                                       struct lh_credentials *credentials);

bool join_is_done(const char *folder);

/// It changes when the node joins or its server moves, but not when its certificate is renewed.
uint64_t join_mark(const char *folder);
