// What `run` has to say once its program has ended.
#pragma once

#include "cli/shared_options.h"
#include "cli/text/screen.h"
#include "proto/client.h"

struct run_report {
    Lh__LeaksReply *leaks;
    Lh__TopReply *live_at_exit;
    int exit_status;
    char *warning;        // why the probe could not see the program, if that was known; or NULL
    char *unseen;         // the note that was put first in `leaks` to say so; or NULL
    char *snapshots_path; // where they were saved; or NULL
};

/// Waits until the server has all that happened, and asks it. `name` and `pid` are the program's.
/// The caller sets the exit status.
LH_MUST_USE struct lh_error *run_report_gather(struct lh_arena *arena, struct lh_client *client,
                                               const char *name, int64_t pid,
                                               const struct shared_options *options,
                                               struct run_report *report);

LH_MUST_USE struct lh_error *run_report_print(const struct run_report *report,
                                              const struct shared_options *options,
                                              struct screen *screen);
