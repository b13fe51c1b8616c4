// Every query and command under /api/v1, as the JSON of `--json`. See docs/api.md.
#pragma once

#include "server/web/exchange.h"

web_handler rest_handle;

/// The query that a request leads to, by its path alone; NOT_SET if there is none.
Lh__Query__BodyCase rest_member(const struct web_request *request);
