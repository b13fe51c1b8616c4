// What nodes answered to attach, detach, enable and disable, as text.
#pragma once

#include "base/options.h"
#include "cli/text/screen.h"
#include "proto/pb.h"

LH_MUST_USE struct lh_error *outcomes_print_processes(struct lh_arena *arena,
                                                      const Lh__ControlReply *reply,
                                                      struct screen *screen);

LH_MUST_USE struct lh_error *outcomes_print_units(struct lh_arena *arena,
                                                  Lh__UnitOutcome *const *units, size_t count,
                                                  struct screen *screen);

/// Sentences on what was refused and why, which nodes did not answer, and what to do next.
LH_MUST_USE struct lh_error *outcomes_explain(struct lh_arena *arena, const Lh__ControlQuery *query,
                                              const Lh__ControlReply *reply, lh_texts *notes);
