// A connection carries one command. A message is a header, then its payload; after the reply to
// CollectTracing2 the same connection carries the stream.
#include "agent/collect/dotnet/diagnostics.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "agent/collect/dotnet/nettrace.h"
#include "agent/collect/dotnet/runtime.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/file.h"

#define MAGIC "DOTNET_IPC_V1"

struct header {
    char magic[sizeof MAGIC];
    uint16_t bytes; // with the header
    uint8_t set, id;
    uint16_t reserved;
};

enum {
    SET_EVENT_PIPE = 2,
    STOP_TRACING = 1,
    COLLECT_TRACING_2 = 3, // the newest that .NET 8 knows
    SET_REPLY = 0xff,
    REPLY_OK = 0,
    FORMAT_NETTRACE = 1,
    PIECE_BYTES = 64 * LH_KIB,
    EXIT_GRACE_MS = 50,
};

#define UNKNOWN_COMMAND UINT32_C(0x80131385)
#define PUT(out, type, value) lh_buffer_append(out, &(type){value}, sizeof(type))

/// Ours are ASCII.
static void put_text(struct lh_buffer *out, const char *text)
{
    size_t units = text && *text ? strlen(text) + 1 : 0;
    PUT(out, uint32_t, (uint32_t)units);
    for (size_t i = 0; i < units; i++)
        PUT(out, uint16_t, (uint8_t)text[i]);
}

static struct lh_error *explain_break(struct dotnet_process process, const char *when)
{
    struct lh_error *ended = dotnet_check_alive(process);
    if (!ended)
        return lh_error_new(LH_UNAVAILABLE, "its runtime closed the connection %s", when);
    lh_error_free(ended);
    return lh_error_new(LH_NOT_FOUND, "process %d ended %s", process.pid, when);
}

static struct lh_error *send_command(struct dotnet_process process, uint8_t id,
                                     struct lh_bytes payload, struct dotnet_trace *trace)
{
    *trace = (struct dotnet_trace){.process = process, .fd = -1};
    size_t bytes = sizeof(struct header) + payload.len;
    if (bytes > UINT16_MAX)
        return lh_error_new(LH_LIMIT, "a command of %zu bytes is too long for the runtime", bytes);
    struct header header = {MAGIC, (uint16_t)bytes, SET_EVENT_PIPE, id, 0};
    struct iovec parts[] = {{&header, sizeof header}, {(void *)payload.data, payload.len}};
    LH_TRY(dotnet_connect(process, &trace->fd));
    // A new connection has room for all of it.
    if (sendmsg(trace->fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = LH_COUNT(parts)},
                MSG_NOSIGNAL) == (ssize_t)bytes)
        return NULL;
    dotnet_trace_close(trace);
    return explain_break(process, "before it answered");
}

struct lh_error *dotnet_trace_request(struct dotnet_process process,
                                      const struct dotnet_order *order, struct dotnet_trace *trace)
{
    *trace = (struct dotnet_trace)DOTNET_TRACE_INIT;
    LH_AUTO(lh_buffer_deinit) struct lh_buffer out = {0};
    PUT(&out, uint32_t, order->buffer_mib);
    PUT(&out, uint32_t, FORMAT_NETTRACE);
    PUT(&out, uint8_t, order->rundown);
    PUT(&out, uint32_t, (uint32_t)order->provider_count);
    for (size_t i = 0; i < order->provider_count; i++) {
        PUT(&out, uint64_t, order->providers[i].keywords);
        PUT(&out, uint32_t, order->providers[i].level);
        put_text(&out, order->providers[i].name);
        put_text(&out, order->providers[i].arguments);
    }
    LH_TRY(lh_buffer_error(&out));
    return send_command(process, COLLECT_TRACING_2, lh_buffer_bytes(&out), trace);
}

/// Gives 0 bytes if none are waiting.
static struct lh_error *receive(struct dotnet_trace *trace, void *bytes, size_t most,
                                const char *when, size_t *len)
{
    ssize_t got = recv(trace->fd, bytes, most, 0);
    *len = got > 0 ? (size_t)got : 0;
    if (got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR)))
        return NULL;
    return explain_break(trace->process, when);
}

/// Reads no further than `wanted`, since the stream follows.
static struct lh_error *receive_reply(struct dotnet_trace *trace, size_t wanted)
{
    size_t len = 0;
    if (trace->reply_len < wanted)
        LH_TRY(receive(trace, trace->reply + trace->reply_len, wanted - trace->reply_len,
                       "before it answered", &len));
    trace->reply_len += (uint8_t)len;
    return NULL;
}

static struct lh_error *take_reply(struct dotnet_trace *trace)
{
    struct header header;
    LH_TRY(receive_reply(trace, sizeof header));
    if (trace->reply_len < sizeof header)
        return NULL;
    struct lh_reader in = lh_reader_of((struct lh_bytes){trace->reply, sizeof trace->reply});
    lh_read_into(&in, &header, sizeof header);
    size_t bytes = sizeof header + (header.id == REPLY_OK ? sizeof(uint64_t) : sizeof(uint32_t));
    if (memcmp(header.magic, MAGIC, sizeof MAGIC) != 0 || header.set != SET_REPLY ||
        header.bytes < bytes || (header.id == REPLY_OK && header.bytes != bytes))
        return lh_error_new(LH_MALFORMED, "its answer is not of the .NET diagnostics protocol");
    LH_TRY(receive_reply(trace, bytes));
    if (trace->reply_len < bytes)
        return NULL;
    if (header.id == REPLY_OK) {
        trace->id = lh_read_u64le(&in);
        trace->has_begun = true;
        return NULL;
    }
    uint32_t code = lh_read_u32le(&in);
    if (code == UNKNOWN_COMMAND)
        return lh_error_new(LH_UNSUPPORTED, "its runtime is too old; .NET 8 and later are known");
    return lh_error_new(LH_UNAVAILABLE,
                        "its runtime refused the trace with error 0x%08x; it may be starting or "
                        "ending, or have too many traces open",
                        code);
}

struct lh_error *dotnet_trace_step(struct dotnet_trace *trace, struct nettrace *reader,
                                   bool *is_idle)
{
    *is_idle = true;
    if (!trace->has_begun)
        LH_TRY(take_reply(trace));
    if (!trace->has_begun || nettrace_has_ended(reader))
        return NULL;
    uint8_t piece[PIECE_BYTES];
    size_t len;
    LH_TRY(receive(trace, piece, sizeof piece, "in the middle of its trace", &len));
    *is_idle = !len;
    trace->received_bytes += len;
    return nettrace_feed(reader, (struct lh_bytes){piece, len});
}

/// False at the deadline.
static bool await(int fd, int64_t deadline_boot_ms)
{
    struct pollfd polled = {.fd = fd, .events = POLLIN};
    int64_t left_ms = deadline_boot_ms - lh_now_boot_ms();
    if (left_ms > 0)
        poll(&polled, 1, (int)LH_MIN(left_ms, LH_MINUTE_MS));
    return left_ms > 0;
}

/// A runtime that shuts down closes its connections a moment before its process ends.
static struct lh_error *blame_exit(struct dotnet_process process, struct lh_error *err)
{
    if (!err || err->code != LH_UNAVAILABLE)
        return err;
    poll(NULL, 0, EXIT_GRACE_MS);
    struct lh_error *ended = dotnet_check_alive(process);
    if (ended)
        lh_error_free(err);
    return ended ? ended : err;
}

struct lh_error *dotnet_trace_await_reply(struct dotnet_trace *trace, int64_t deadline_boot_ms)
{
    while (!trace->has_begun) {
        if (!await(trace->fd, deadline_boot_ms))
            return lh_error_new(LH_UNAVAILABLE, "its runtime did not answer in time: it is "
                                                "stopped, busy, or stuck with another "
                                                "diagnostics tool");
        LH_TRY(take_reply(trace));
    }
    return NULL;
}

struct lh_error *dotnet_trace_start(struct dotnet_process process, const struct dotnet_order *order,
                                    int64_t deadline_boot_ms, struct dotnet_trace *trace)
{
    LH_TRY(dotnet_trace_request(process, order, trace));
    struct lh_error *err = dotnet_trace_await_reply(trace, deadline_boot_ms);
    if (err)
        dotnet_trace_close(trace);
    return blame_exit(process, err);
}

struct lh_error *dotnet_trace_read(struct dotnet_trace *trace, struct nettrace *reader,
                                   int64_t deadline_boot_ms)
{
    bool is_idle;
    while (!nettrace_has_ended(reader) && await(trace->fd, deadline_boot_ms))
        LH_TRY(blame_exit(trace->process, dotnet_trace_step(trace, reader, &is_idle)));
    return NULL;
}

struct lh_error *dotnet_trace_hold(struct dotnet_trace *trace, int64_t deadline_boot_ms,
                                   size_t most_bytes, struct lh_buffer *held)
{
    while (held->len < most_bytes && await(trace->fd, deadline_boot_ms)) {
        uint8_t piece[PIECE_BYTES];
        size_t len;
        LH_TRY(blame_exit(trace->process,
                          receive(trace, piece, sizeof piece, "in the middle of its trace", &len)));
        trace->received_bytes += len;
        lh_buffer_append(held, piece, len);
        LH_TRY(lh_buffer_error(held));
    }
    return NULL;
}

struct lh_error *dotnet_trace_ask_stop(const struct dotnet_trace *trace,
                                       struct dotnet_trace *command)
{
    return send_command(trace->process, STOP_TRACING,
                        (struct lh_bytes){(const uint8_t *)&trace->id, sizeof trace->id}, command);
}

void dotnet_trace_close(struct dotnet_trace *trace)
{
    lh_close(&trace->fd);
}
