// One line on stderr for each event, from any thread. Lines are cleaned, so a peer's text cannot
// forge one. Programs log; libraries return errors.
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum lh_log_level { LH_LOG_ERROR, LH_LOG_WARNING, LH_LOG_INFO, LH_LOG_DEBUG };

/// May be called again, to change the level. `program` must outlive the logging.
void lh_log_init(const char *program, enum lh_log_level most_detailed);

/// "error", "warning", "info" or "debug".
LH_MUST_USE struct lh_error *lh_log_parse_level(const char *text, enum lh_log_level *level);

/// For lines that cost much to work out.
bool lh_log_shows(enum lh_log_level level);

LH_PRINTF(2, 3) void lh_log(enum lh_log_level level, const char *format, ...);

/// Logs "FORMAT: its message" and frees `error`. Does nothing with NULL.
LH_PRINTF(3, 4)
void lh_log_error(enum lh_log_level level, struct lh_error *error, const char *format, ...);
