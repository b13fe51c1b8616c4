// What the environment or the injector asks of the probe. It is read once, since servers overwrite
// their environment.
#pragma once

#include <stdbool.h>

#include "agent/probe/late.h"

struct settings {
    struct ledger_names names;
    uint64_t addressee;
    bool addressed_by_home;
    uint32_t sample_bytes;
    int64_t deadline_boot_ms; // from which sampling is off; 0 for none
    bool attached;
};

extern struct settings settings;

/// Call before settings_read, which then leaves the environment alone.
void settings_take(const struct late_request *request);

void settings_read(void);
