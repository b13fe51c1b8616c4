// Renews the node's certificate when it is due, on a connection of its own, and saves it.
// Loop thread only.
#pragma once

#include "proto/link.h"

struct renewer;

/// These must last until renewer_close.
struct renewer_config {
    const struct lh_credentials *credentials;
    struct lh_tls *tls; // is given each new certificate
    const char *(*server_in_use)(const void *owner);
    const void *owner;
};

LH_MUST_USE struct lh_error *renewer_create(uv_loop_t *loop, struct renewer_config config,
                                            struct renewer **renewer);

/// It frees itself as the loop runs on. Accepts NULL.
void renewer_close(struct renewer *renewer);
