// A client of the .NET runtime's diagnostics socket. It finds the socket in the process's own
// namespaces, and trusts it only if that process is its peer.
#pragma once

#include <sys/types.h>

#include "base/arena.h"
#include "base/clock.h"
#include "base/error.h"

#define DOTNET_RUNTIME_PROVIDER "Microsoft-Windows-DotNETRuntime"

enum { DOTNET_INFORMATIONAL = 4, DOTNET_VERBOSE = 5 }; // a provider's levels

/// For a command that a healthy runtime answers at once.
enum { DOTNET_COMMAND_TIMEOUT_MS = 10 * LH_SECOND_MS };

struct dotnet_process {
    pid_t pid;
    uint64_t start_ticks; // so that a later process with its pid is left alone
};

struct dotnet_provider {
    const char *name;
    uint64_t keywords;
    uint32_t level;
    const char *arguments; // may be NULL
};

struct dotnet_order {
    const struct dotnet_provider *providers;
    size_t provider_count;
    uint32_t buffer_mib; // in the process, taken as it is needed
    bool rundown;        // at the end, the runtime describes its methods
};

/// One recording. Closing its descriptor ends it in the runtime too, by its next event, so no
/// exit leaves one open.
struct dotnet_trace {
    struct dotnet_process process;
    int fd; // does not block; the stream for nettrace.h
    uint64_t id;
    uint64_t received_bytes; // of the stream
    bool has_begun;          // the runtime's reply has come
    uint8_t reply[28], reply_len;
};

#define DOTNET_TRACE_INIT                                                                          \
    {                                                                                              \
        .fd = -1                                                                                   \
    }

/// Waits for the runtime's reply until the deadline. Errors say why there is no socket or no
/// answer, and what to do. LH_NOT_FOUND if the process has ended, and LH_UNSUPPORTED if it is not
/// .NET or has diagnostics switched off.
LH_MUST_USE struct lh_error *dotnet_trace_start(struct dotnet_process process,
                                                const struct dotnet_order *order,
                                                int64_t deadline_boot_ms,
                                                struct dotnet_trace *trace);

struct nettrace;

/// Feeds the stream to `reader` until the deadline, with no error then, or until its end.
LH_MUST_USE struct lh_error *dotnet_trace_read(struct dotnet_trace *trace, struct nettrace *reader,
                                               int64_t deadline_boot_ms);

struct lh_buffer;

/// Appends the stream to `held`, unread, until the deadline or until that has about `most_bytes`.
LH_MUST_USE struct lh_error *dotnet_trace_hold(struct dotnet_trace *trace, int64_t deadline_boot_ms,
                                               size_t most_bytes, struct lh_buffer *held);

/// `command` stands for the request, and must be closed. Its reply comes once the trace is gone,
/// which takes reading any stream that is more than a socket holds.
LH_MUST_USE struct lh_error *dotnet_trace_ask_stop(const struct dotnet_trace *trace,
                                                   struct dotnet_trace *command);
LH_MUST_USE struct lh_error *dotnet_trace_await_reply(struct dotnet_trace *trace,
                                                      int64_t deadline_boot_ms);

/// For an event loop: as dotnet_trace_start, but it leaves the reply to dotnet_trace_step.
LH_MUST_USE struct lh_error *dotnet_trace_request(struct dotnet_process process,
                                                  const struct dotnet_order *order,
                                                  struct dotnet_trace *trace);

/// Takes up to 64 KiB of what has arrived, and never waits. `is_idle` if there was nothing.
LH_MUST_USE struct lh_error *dotnet_trace_step(struct dotnet_trace *trace, struct nettrace *reader,
                                               bool *is_idle);

/// Safe to call twice.
void dotnet_trace_close(struct dotnet_trace *trace);
