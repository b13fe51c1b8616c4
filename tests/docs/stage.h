// The one fleet on which the manual's examples are run. Its nodes, services and files have the
// names that the manual uses; what cannot be chosen, such as an id, is swapped into each example.
#pragma once

#include "tests/support/child.h"

/// Starts a server, two nodes and leaking programs, and makes the files.
void stage_set(void);

/// Waits until the server tracks the leak, which takes some 20 s from stage_set.
void stage_await_finding(void);

/// Whether the example needs that.
bool stage_needs_finding(const char *script);

/// Gives the example its real counterparts, and makes what it takes for granted.
char *stage_adapt(const char *example);

/// Runs an adapted example in bash, in a folder and with a home of its own, until the first
/// failure. Then ends what it started, and removes what it added to the server.
struct child stage_perform(const char *script);
