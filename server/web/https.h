// TLS 1.3 for the web, under the operator's certificate or one from the fleet's CA. Either is
// renewed as a handshake or a request finds it due, with no restart. One thread at a time.
#pragma once

#include <openssl/ssl.h>

#include "proto/certificate.h"
#include "server/web/place.h"

/// It borrows all of this.
struct https_plan {
    const struct web_settings *settings;
    const struct web_place *place;
    const struct lh_authority *authority;
    const char *state_folder;
    const char *groups;               // NULL for the system's choice
    _Atomic int64_t *expires_unix_ms; // set to that of the certificate in use
};

struct https;

/// After a failure it still needs to be destroyed.
LH_MUST_USE struct lh_error *https_create(struct https_plan plan, struct https **https);
void https_destroy(struct https *https);

/// Takes on a renewed certificate, if there is one. It looks at most once a second.
void https_keep_current(struct https *https);

SSL_CTX *https_context(const struct https *https);
