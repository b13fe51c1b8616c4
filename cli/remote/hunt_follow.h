// Follows a hunt to its end, through restarts of the server.
#pragma once

#include "cli/command.h"
#include "proto/hunt.pb-c.h"

/// Shows its progress on `screen`, and gives its report. `id` is NULL for the newest hunt.
/// `started` is the hunt as the server has just described it, or NULL.
/// SIGINT and SIGTERM end the program meanwhile, with a word on how to stop the hunt.
LH_MUST_USE struct lh_error *hunt_follow(struct invocation *call, char *id, const Lh__Hunt *started,
                                         struct screen *screen, Lh__HuntReport **report);
