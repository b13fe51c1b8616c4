// The listening socket. Loop thread only.
#pragma once

#include "proto/endpoint.h"
#include "server/hub/sessions.h"

struct listener;

/// Port 0 is any that is free. The host "::" takes IPv4 too, and only that if there is no IPv6.
/// It leaves `others_files` of the limit on open files, at most a quarter, to other listeners.
LH_MUST_USE struct lh_error *listener_create(struct sessions *sessions,
                                             const struct lh_endpoint *wanted, size_t others_files,
                                             struct listener **listener, struct lh_endpoint *bound);

/// The loop frees it.
void listener_close(struct listener *listener);
