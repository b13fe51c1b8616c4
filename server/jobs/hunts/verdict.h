// What a hunt makes of each round's findings, and when they are firm enough to end it.
#pragma once

#include "server/jobs/hunts/record.h"

/// `leaks` is in the hunt's arena, as the record keeps it.
void verdict_take(struct hunt *hunt, Lh__LeaksReply *leaks);

/// "open_session (src/session.cpp:88)".
const char *verdict_name(struct hunt *hunt, const Lh__Finding *finding);
