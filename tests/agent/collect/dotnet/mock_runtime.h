// A child that passes for a .NET process. It only listens at its socket: the test shares that, and
// accepts and answers in its place.
#pragma once

#include "agent/collect/dotnet/diagnostics.h"
#include "tests/agent/collect/dotnet/stream.h"
#include "tests/support/child.h"

struct mock_runtime {
    struct child child;
    struct dotnet_process process;
    const char *path; // of its socket
    int listener;
};

/// Call first in main. It does not return in the child.
void mock_runtime_main(int argc, char **argv);

struct mock_runtime mock_runtime_start(void);
void mock_runtime_stop(struct mock_runtime *mock);

/// A socket that is bound to the path, and does not listen yet.
int mock_bind(const char *path);

/// -1 if nobody has connected. Otherwise it reads the command, if `command` is not NULL.
int mock_accept(const struct mock_runtime *mock, struct lh_bytes *command);

/// An `id` of 0 is a success, whose value is the trace's id; any other has an error code.
struct lh_bytes mock_reply(uint8_t id, uint64_t value);

/// Whether the client has closed its end.
bool mock_is_hung_up(int connection);
