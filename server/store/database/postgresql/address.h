// From a postgresql:// URL to a connection. No error from here shows the password.
#pragma once

#include <libpq-fe.h>
#include <stdbool.h>

#include "base/error.h"

/// Of several hosts it takes the first that is writable. LH_USAGE if the URL is malformed, and
/// LH_UNAVAILABLE if no host will have us.
LH_MUST_USE struct lh_error *address_connect(const char *url, PGconn **connection);

/// Whether the host at the other end answers a new connection.
bool address_responds(PGconn *connection);

/// libpq's message, which may have several lines, as one.
LH_MUST_USE struct lh_error *address_error(enum lh_code code, const char *what,
                                           const char *message);
