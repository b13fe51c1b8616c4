// A .NET runtime's reply to a command, and the stream after it. The first byte sets how they are
// cut up.
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/collect/dotnet/diagnostics.h"
#include "agent/collect/dotnet/nettrace.h"
#include "base/file.h"
#include "tests/fuzz/fuzz.h"

static struct lh_error *ignore_event(LH_UNUSED void *owner,
                                     LH_UNUSED const struct nettrace_event *event)
{
    return NULL;
}

static struct lh_error *converse(struct lh_reader in, int runtime_fd, struct dotnet_trace *trace,
                                 struct nettrace *reader)
{
    size_t piece_bytes = 1 + (size_t)lh_read_u8(&in);
    while (!in.failed && lh_reader_left(&in) && !nettrace_has_ended(reader)) {
        if (lh_write_all(runtime_fd, lh_read_bytes(&in, LH_MIN(piece_bytes, lh_reader_left(&in)))))
            abort();
        LH_TRY(dotnet_trace_step(trace, reader, &(bool){false}));
        if (trace->reply_len > sizeof trace->reply)
            abort();
    }
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int ends[2];
    struct nettrace *reader;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) ||
        nettrace_create(ignore_event, NULL, &reader))
        abort();
    struct dotnet_trace trace = {.process.pid = getpid(), .fd = ends[0]};
    lh_error_free(converse(lh_reader_of((struct lh_bytes){data, size}), ends[1], &trace, reader));
    nettrace_destroy(reader);
    dotnet_trace_close(&trace);
    lh_close(&ends[1]);
    return 0;
}
