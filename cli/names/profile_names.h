// Names for the raw addresses of other tools' profiles, from the binaries on this machine. What it
// has learnt serves all the files of a series.
#pragma once

#include "cli/names/module_search.h"
#include "server/formats/binaries.h"

struct profile_names {
    struct binaries binaries; // for `hints`
    const struct invocation *call;
    struct module_search search;
    bool has_search;
    struct lh_map known; // by the hash of a module and an address, to its struct lh_stack
};

/// It reads nothing until a profile asks.
struct profile_names profile_names_for(const struct invocation *call);
void profile_names_deinit(struct profile_names *names);
