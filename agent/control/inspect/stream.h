// The end of a .NET trace, as the inspector reads it once it is confined.
#pragma once

#include "agent/collect/dotnet/diagnostics.h"

/// `stop` is from dotnet_trace_ask_stop. LH_UNAVAILABLE if the stream is cut or late.
/// `ending_us` is how long the runtime took to end the trace after the stream's end.
LH_MUST_USE struct lh_error *stream_read_to_end(struct dotnet_trace *trace,
                                                struct dotnet_trace *stop, struct nettrace *reader,
                                                int64_t timeout_ms, int64_t *ending_us);
