// A listening TCP socket.
#pragma once

#include <stdbool.h>

#include "proto/endpoint.h"

/// It does not block. `option` is the setting to name in an error. `*fd` comes as -1, and may need
/// closing after a failure too.
LH_MUST_USE struct lh_error *socket_listen(const struct lh_endpoint *wanted, const char *option,
                                           int *fd, struct lh_endpoint *bound);

/// Whether it stands for every address of the machine.
bool socket_is_wildcard(const struct lh_endpoint *endpoint);
