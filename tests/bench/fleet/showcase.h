// A fleet to look at and to time the web page's queries on: 1,000 nodes with three days of hourly
// history, releases in waves, restarts, open findings, 20,000 stacks in one service, and hostile
// names in another. Its nodes have no agents, so a server takes them to be away.
#pragma once

#include "server/store/store.h"

#define SHOWCASE_HOSTILE_SERVICE "<img src=x onerror=alert(1)>\"\\"

/// `percent` of each group's nodes, and at least two.
LH_MUST_USE struct lh_error *showcase_fill(struct store *store, size_t percent);
