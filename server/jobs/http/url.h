// Which URLs a receiver or a debuginfod may have, and where the server will connect. No I/O.
// A URL may be a secret, so errors name only its scheme, host and port.
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

#include "base/arena.h"
#include "base/error.h"

struct url {
    char *whole;  // normalised
    char *origin; // the scheme, host and port, which anyone may see
    bool is_https, is_loopback;
};

/// Errors are LH_USAGE and name the part at fault. Unless the path ends with `path_end`, which may
/// be NULL, that is added to it.
LH_MUST_USE struct lh_error *url_parse(struct lh_arena *arena, const char *text,
                                       const char *path_end, struct url *url);

/// Why the server will not connect there, as in "a link-local address"; NULL if it will.
/// Loopback and private networks are allowed: that is where most receivers are.
const char *url_address_refusal(const struct sockaddr *address);
