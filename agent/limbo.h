// An agent before it has joined. One that a person started fails at once. One that has its token
// from a file or a variable waits for the server, and a service also waits for a token.
#pragma once

#include "base/config/settings.h"

/// Returns once the folder has credentials. It reloads on request, and a request to stop is an
/// exit.
LH_MUST_USE struct lh_error *limbo_await_joining(struct lh_settings *settings,
                                                 const char *state_folder);
