// Answers a request from the files, in this process. Only the sandboxed helper should call it.
#pragma once

#include "server/symbols/protocol.h"
#include "server/symbols/symbolize.h"

/// Uses all that is sound, and names the rest in the reply's warning. It is an error only if
/// neither the binary nor the debug file can be opened.
LH_MUST_USE struct lh_error *resolve(struct lh_arena *arena, struct symbol_files files,
                                     const Lh__SymbolizeRequest *request,
                                     Lh__SymbolizeReply *reply);
