// The screen that answers "what leaks?".
#pragma once

#include "cli/text/screen.h"
#include "proto/query.pb-c.h"

/// With the reply's notes, which are the answer when nothing was found.
void findings_print(const Lh__LeaksReply *reply, struct screen *screen);

/// How many of the findings listed have this verdict.
size_t findings_count(const Lh__LeaksReply *reply, Lh__Verdict verdict);
