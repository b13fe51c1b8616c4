// Every query and command under /api/v1, as the JSON of `--json`. See docs/api.md.
#pragma once

#include "server/web/exchange.h"

/// Go's pprof posts here for the names that a profile lacks, and gives up unless that succeeds.
#define REST_SYMBOLS_PATH "/symbolz"

/// For that path, and all under /api/.
web_handler rest_handle;

/// The query that a request leads to, by its path alone; NOT_SET if there is none.
Lh__Query__BodyCase rest_member(const struct web_request *request);
