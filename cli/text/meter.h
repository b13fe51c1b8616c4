// The progress of long work: one line that is redrawn, and only on a terminal. It is given the
// time.
#pragma once

#include <stdint.h>

#include "cli/text/screen.h"

struct meter {
    struct screen *screen;
    int terminal_columns; // 0 if it is not one
    const char *doing;    // "Downloading"
    int64_t first_bytes, total_bytes;
    int64_t began_boot_ms, shown_boot_ms;
};

struct meter meter_on(struct screen *screen);

/// Starts a stage that has `done_bytes` behind it. With a total of 0, only its time is shown.
void meter_begin(struct meter *meter, const char *doing, int64_t done_bytes, int64_t total_bytes,
                 int64_t now_boot_ms);

void meter_show(struct meter *meter, int64_t done_bytes, int64_t now_boot_ms);

/// Before anything else is written to its screen.
void meter_clear(struct meter *meter);
