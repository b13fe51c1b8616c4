// What a command says if Ctrl-C or SIGTERM ends it. A handler says it, because that must also work
// while a question waits on a silent server.
#pragma once

#include "base/macros.h"

/// What it is given must be clean.
LH_PRINTF(1, 2) void farewell_set(const char *format, ...);
void farewell_clear(void);
