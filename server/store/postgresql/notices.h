// NOTIFY, and its other end. A notice's text travels in hexadecimal, since PostgreSQL takes only
// what is valid in the database's encoding.
#pragma once

#include "server/store/database.h"
#include "server/store/line.h"

LH_MUST_USE struct lh_error *notices_send(struct database *database, const char *channel,
                                          const char *text);

/// As store_line_wait.
LH_MUST_USE struct lh_error *notices_wait(struct database *database, int timeout_ms, int wake_fd,
                                          struct lh_arena *arena, struct store_notice *notice);
