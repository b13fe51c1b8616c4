// The screen that answers "why do you say so, and where do I look?".
#pragma once

#include "cli/text/screen.h"
#include "proto/show.pb-c.h"

/// Without the reply's notes.
void evidence_print(const Lh__ShowReply *reply, struct screen *screen);
