// GET /metrics. It judges nothing and asks no agent.
#pragma once

#include "server/web/exchange.h"

web_handler metrics_handle;
