// What a daemon tells the service manager that started it, by systemd's notify protocol. With no
// manager these do nothing. Main thread only, but for lh_manager_has_journal.
#pragma once

#include <stdbool.h>

#include "base/macros.h"

/// Takes NOTIFY_SOCKET out of the environment, so that no child speaks for the daemon, and reads
/// JOURNAL_STREAM. Call before any thread starts.
void lh_manager_connect(void);

bool lh_manager_is_listening(void);

/// Whether stderr is the journal's stream, and not something that a parent put in its place.
bool lh_manager_has_journal(void);

/// The line that `systemctl status` shows. It is sent only if it has changed.
LH_PRINTF(1, 2) void lh_manager_status(const char *format, ...);

/// Only the first call counts.
void lh_manager_ready(void);

void lh_manager_reloading(void);

/// `complaint` stays in the status until the next reload. NULL for none.
void lh_manager_reloaded(const char *complaint);

/// The status is "Stopping" from then on.
void lh_manager_stopping(void);
