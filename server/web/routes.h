// The paths that are queries, and their handlers.
#pragma once

#include "server/web/call.h"

bool routes_has(const char *path);

/// Sets the handler and sort of a call to such a path.
void routes_choose(struct call *call);
