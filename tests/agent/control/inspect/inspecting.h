// Runs leakhound-inspect on inspected_subject, and reads what it saves.
#pragma once

#include "agent/control/inspection.h"
#include "agent/core/core.h"
#include "tests/agent/control/inject/attaching.h"
#include "tests/agent/control/inspect/inspected.h"

/// With no probe.
struct watched start_inspected(const char *first_step);

/// With time enough, even on a busy machine. That of a dump has a new folder.
struct inspection_order order_scan(pid_t pid);
struct inspection_order order_dump(pid_t pid);

struct lh_error *try_order(const struct inspection_order *order);

/// It must succeed, unless Yama stands in its way, which skips the test.
Lh__Inspection *carry_out(const struct inspection_order *order);

struct dump {
    Lh__Inspection *inspection;
    const char *path; // of the compressed file
    struct lh_bytes bytes;
    struct core core;
};

struct dump take_dump(pid_t pid);

/// Starts a dump into `folder` without waiting for it.
struct child start_inspector(pid_t pid, const char *folder, int64_t max_pause_ms);

/// How many of its threads are in this state, as ps shows it.
size_t count_threads_in(pid_t pid, char state);

/// No thread is stopped or traced, and it still answers.
void assert_runs_freely(struct watched *subject);
