// A triage as text: what grows or had a spike in full, and the rest in a line.
#pragma once

#include "cli/text/screen.h"
#include "proto/pb.h"

void triage_print(const Lh__TriageReply *reply, struct screen *screen);
