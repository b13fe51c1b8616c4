// Recognises a .NET process, and connects to its diagnostics socket.
#pragma once

#include "agent/collect/dotnet/diagnostics.h"

/// Goes by the names that the runtime gives its threads, which also holds for an application that
/// is published as one file, and needs no rights.
bool dotnet_runs_in(pid_t pid);

/// LH_NOT_FOUND unless it is still the same process, and not on its way out.
LH_MUST_USE struct lh_error *dotnet_check_alive(struct dotnet_process process);

/// Never waits. The descriptor does not block, and its peer is the process.
LH_MUST_USE struct lh_error *dotnet_connect(struct dotnet_process process, int *fd);
