// Sends the server those files of a survey that it wants, and waits until stored stacks have their
// names.
#pragma once

#include "cli/command.h"
#include "proto/pb.h"

/// Settles the outcome of each file that is marked ADDED. One that the server refuses is FAILED,
/// and the others go on.
LH_MUST_USE struct lh_error *symbol_upload(struct invocation *call, Lh__SymbolsAddReport *report);
