// The receiving end of NOTIFY.
#pragma once

#include "server/store/database/database.h"

/// As store_line_wait.
LH_MUST_USE struct lh_error *notices_wait(struct database *database, int timeout_ms, int wake_fd,
                                          bool *has_heard);
