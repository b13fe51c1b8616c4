// The replies of `symbols`, for people.
#pragma once

#include "cli/text/screen.h"
#include "proto/pb.h"

LH_MUST_USE struct lh_error *symbols_print_added(struct lh_arena *arena,
                                                 const Lh__SymbolsAddReport *report,
                                                 struct screen *screen);

LH_MUST_USE struct lh_error *
symbols_print_list(struct lh_arena *arena, const Lh__SymbolsListReply *list, struct screen *screen);

void symbols_print_missing(const Lh__SymbolsMissingReply *reply, struct screen *screen);

size_t symbols_count_outcome(const Lh__SymbolsAddReport *report, Lh__AddedFile__Outcome outcome);
