// The receivers of notifications, as text.
#pragma once

#include "base/arena.h"
#include "cli/text/screen.h"
#include "proto/notify.pb-c.h"

/// A table, and then what each one is limited to and what has gone wrong with it.
LH_MUST_USE struct lh_error *receivers_print(struct lh_arena *arena,
                                             const Lh__NotifyListReply *list, int64_t now_unix_ms,
                                             struct screen *screen);
