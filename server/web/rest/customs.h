// What the CLI's commands add to their queries: defaults, options that they lack, and further
// steps. Most queries need nothing here.
#pragma once

#include "server/web/rest/routes.h"

/// For a rule's words. Never NULL.
const struct custom *custom_of(const char *words);
