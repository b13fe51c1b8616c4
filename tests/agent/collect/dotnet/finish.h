// Ends a trace in the steps that the inspector takes.
#pragma once

#include "agent/collect/dotnet/diagnostics.h"

/// Reads the rest of the stream, and closes the trace in any case.
static inline struct lh_error *finish_trace(struct dotnet_trace *trace, struct nettrace *reader,
                                            int64_t deadline_boot_ms)
{
    LH_AUTO(dotnet_trace_close) struct dotnet_trace stop = DOTNET_TRACE_INIT;
    struct lh_error *err = dotnet_trace_ask_stop(trace, &stop);
    err = err ? err : dotnet_trace_read(trace, reader, deadline_boot_ms);
    err = err ? err : dotnet_trace_await_reply(&stop, deadline_boot_ms);
    dotnet_trace_close(trace);
    return err;
}
