// Picks from files and folders the best file of each build, and says why others are of no use.
#pragma once

#include "base/options.h"
#include "proto/pb.h"

/// Those worth offering have the outcome ADDED, and their `file`.
LH_MUST_USE struct lh_error *symbol_tree_survey(struct lh_arena *arena, const lh_texts *paths,
                                                Lh__SymbolsAddReport *report);
