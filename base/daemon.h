// What the agent and the server both do as background programs.
#pragma once

#include "base/arena.h"
#include "base/error.h"

#define LH_SYSTEM_STATE "/var/lib/leakhound"

/// Ignores SIGPIPE, raises the limit on open files as far as it is allowed, and fills any standard
/// descriptor that is closed.
void lh_daemon_prepare(void);

/// Whether this is the machine's own daemon: it runs as root, or as the owner of
/// /var/lib/leakhound/NAME.
bool lh_daemon_is_system(const char *name);

/// Makes and locks the daemon's state folder. If `*folder` is NULL it becomes the default:
/// /var/lib/leakhound/NAME for the machine's own, and NAME in the user's folder for any other.
LH_MUST_USE struct lh_error *lh_daemon_claim_state(struct lh_arena *arena, const char *name,
                                                   char **folder, int *lock_fd);

/// Tells the starter that the program is ready: writes a newline to `ready_fd` and closes it.
/// A negative descriptor means that nobody waits.
void lh_daemon_ready(int ready_fd);

/// Prints and frees `error`, if there is one, and gives the exit status: 0, 1, or 2 for bad usage.
int lh_exit_status(const char *program, struct lh_error *error);
