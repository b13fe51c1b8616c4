// What `status` says of a core file.
#pragma once

#include "cli/command.h"

/// As text or JSON. It fails only if the file cannot be read as a core.
LH_MUST_USE struct lh_error *core_status_print(struct invocation *call, const char *path);
