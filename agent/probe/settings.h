// What the environment asks of the probe. It is read once, since servers overwrite theirs.
#pragma once

#include <stdbool.h>

#include "agent/probe/ledger.h"

struct settings {
    struct ledger_names names;
    uint64_t addressee;
    bool addressed_by_home;
    uint32_t sample_bytes;
};

extern struct settings settings;

void settings_read(void);
