// A hunt as it happens: its log, line by line, and on a terminal a status line below that is
// redrawn.
#pragma once

#include "cli/text/screen.h"
#include "proto/hunt.pb-c.h"

struct hunt_progress {
    struct screen *screen;
    int terminal_columns; // 0 if it is no terminal, or one that cannot redraw
    int64_t last_number;  // of the log's lines
    int64_t status_unix_ms;
};

struct hunt_progress hunt_progress_on(struct screen *screen);

/// Adds the lines that are new. Of a flood of them, only the first and a count are shown.
void hunt_progress_show(struct hunt_progress *progress, const Lh__HuntWatchReply *reply,
                        int64_t now_unix_ms);

/// Adds a line of the watcher's own.
void hunt_progress_warn(struct hunt_progress *progress, const char *text, int64_t now_unix_ms);

/// Erases the status line.
void hunt_progress_clear(struct hunt_progress *progress);
