// Makes a TCP connection without blocking the loop: resolves a host, and tries its addresses in
// turn. Loop thread only.
#pragma once

#include <uv.h>

#include "proto/endpoint.h"

struct lh_dial;

/// Called once, from the loop; the dial is gone after it. Takes the socket, or else `why`
/// (LH_UNAVAILABLE). After a cancellation it gets neither: -1 and NULL.
typedef void lh_dial_done(void *owner, int fd, struct lh_error *why);

LH_MUST_USE struct lh_error *lh_dial_start(uv_loop_t *loop, const struct lh_endpoint *endpoint,
                                           lh_dial_done *done, void *owner,
                                           struct lh_dial **started);

/// A look-up that the resolver has begun must still run to its end.
void lh_dial_cancel(struct lh_dial *dial);
