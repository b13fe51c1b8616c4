// Programs that a test starts. None outlives the test program.
#pragma once

#include <sys/types.h>

#include "tests/support/check.h"

/// A NULL-ended list of strings.
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct child_options {
    const char *const *environment; // NAME=VALUE to set, NAME to unset
    bool as_nobody;                 // only root can; for anyone else it changes nothing
};

struct child {
    pid_t pid;
    int input;                   // the write end of its stdin
    const char *output, *errors; // the files that its stdout and stderr go to
    bool has_ended;
    int status; // once ended: the exit status, or 128 + the signal
};

struct child child_start(const char *const *argv, struct child_options options);

/// Starts it, closes its stdin and waits for its end.
struct child child_run(const char *const *argv, struct child_options options);

/// The same, and fails the test with what it said unless its status is 0. Gives its output.
char *child_succeed(const char *const *argv);

void child_write(struct child *child, const char *text);

/// What it has written so far.
char *child_output(const struct child *child);
char *child_errors(const struct child *child);

bool child_has_ended(struct child *child);

/// Close its stdin, wait for its end and give its status; child_stop signals it first.
int child_wait(struct child *child);
int child_stop(struct child *child, int signal_number);
