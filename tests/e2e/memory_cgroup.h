// Real cgroups with memory limits. They lie inside the test's own, so that every limit on that
// still holds.
#pragma once

#include <sys/types.h>

#include "tests/support/check.h"

/// Skips the test if this machine or user cannot.
void make_cgroup(int64_t limit_bytes);

/// The same, with a name that ends in a container's id.
void make_container_cgroup(int64_t limit_bytes);

/// Moves the process into the latest.
void confine(pid_t pid);

/// A teardown for cmocka.
int remove_cgroup(void **state);
