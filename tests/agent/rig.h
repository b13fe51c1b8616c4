// The real agent, a fake server and probed programs, for one test at a time.
#pragma once

#include "tests/agent/fake_server.h"
#include "tests/support/child.h"

/// What step `k` of agent_subject.c keeps.
enum { KEPT_BYTES = 1000000 };

extern struct rig {
    struct fake_server server;
    struct child agent;
    const char *folder; // the agent's state, and the address of its processes
} rig;

/// For cmocka. The agent must stop cleanly.
int set_up(void **state);
int tear_down(void **state);

/// Polls the server until the condition holds.
#define serve_until(condition) wait_until(fake_server_poll(&rig.server) && (condition))

/// Joins if need be, and waits until it is ready. Its interval is an hour unless `options` says.
void start_agent(const char *const *options);
int stop_agent(void);

/// Starts a program under the probe in exact mode, and waits until it runs.
struct child start_probed(const char *const *argv, const char *address);
struct child start_subject(void);
void run_steps(struct child *subject, const char *steps);

/// Of one process, or of all if `pid` is 0.
Lh__Command snapshot_command(pid_t pid);
Lh__CommandResult *ask_snapshot(pid_t pid);

/// These wait until the server has the process's `image`-th program, or its end.
struct stored_process *await_process(pid_t pid, int image);
struct stored_process *await_end(pid_t pid, int image);

/// How many times step `k` shows in its latest snapshot.
int64_t keeps_of(const struct stored_process *process);
