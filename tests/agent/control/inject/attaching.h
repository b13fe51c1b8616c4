// Runs leakhound-attach on a subject that was started without the probe.
#pragma once

#include "tests/agent/probe/watched.h"

/// Starts a subject of the tests' folder, and waits until it has done `first_step`.
struct watched start_unprobed(const char *subject, const char *const *environment,
                              const char *first_step);

/// LD_PRELOAD of allocator.c.
const char *preload_test_allocator(void);

/// In exact mode, unless `options` says otherwise; that may be NULL.
struct child start_injector(const struct watched *subject, const char *const *options);

/// Gives its exit status, or skips the test if Yama stood in its way.
int wait_for_injector(struct child *injector);

/// It must succeed. Takes the ledger.
void attach_to(struct watched *subject, const char *const *options);

/// It must fail with one line that has `cause` in it, and publish nothing.
void assert_refused(struct watched *subject, const char *const *options, const char *cause);

/// A file under /proc/PID.
char *proc_text(pid_t pid, const char *name);

/// Frees the descriptors of a subject that has ended, for tests that start many.
void finish_attached(struct watched *subject);
