// For commands that make queries as fast as they can, and so may pass the server's max-query-rate.
#pragma once

#include "proto/client.h"

/// As lh_client_ask, but a query that is refused for its rate is made again, for up to a minute.
LH_MUST_USE struct lh_error *ask_patiently(struct lh_client *client, struct lh_arena *arena,
                                           const Lh__Query *query, Lh__Answer **answer);
