// What to do next about a process on Windows, where there is no probe to attach.
#pragma once

#include "server/analysis/triage/indicator.h"

/// Adds a sentence on the tool that finds the code behind `told->cause`, if there is one.
LH_MUST_USE struct lh_error *windows_advise(struct lh_arena *arena, Lh__ProcessTriage *told);
