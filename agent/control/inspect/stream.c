#include "agent/control/inspect/stream.h"

#include "agent/collect/dotnet/nettrace.h"
#include "agent/control/inspect/stopwatch.h"
#include "base/clock.h"

struct lh_error *stream_read_to_end(struct dotnet_trace *trace, struct dotnet_trace *stop,
                                    struct nettrace *reader, int64_t timeout_ms, int64_t *ending_us)
{
    struct lh_error *error = dotnet_trace_read(trace, reader, lh_now_boot_ms() + timeout_ms);
    // With no access to /proc, any process seems to have ended. The agent can tell.
    if (error && error->code == LH_NOT_FOUND) {
        lh_error_free(error);
        return lh_error_new(LH_UNAVAILABLE, "its runtime cut the stream short");
    }
    LH_TRY(error);
    if (!nettrace_has_ended(reader))
        return lh_error_new(LH_UNAVAILABLE, "its runtime did not end the trace in time");
    int64_t ended_us = stopwatch_us();
    // The next graph must not begin before this trace is gone, but this one is whole in any case.
    lh_error_free(dotnet_trace_await_reply(stop, lh_now_boot_ms() + DOTNET_COMMAND_TIMEOUT_MS));
    *ending_us = stopwatch_us() - ended_us;
    return NULL;
}
