// Small fleets built by hand.
#pragma once

#include "proto/fleet.h"
#include "tests/support/check.h"

#define EPOCH_UNIX_MS INT64_C(1790000000000)
#define AUTO_FLEET(name) LH_AUTO(lh_fleet_deinit) struct lh_fleet name = {0}

/// Adds a stack and gives its id. Frames are separated by ';', innermost first. Each is
/// FUNCTION[#LINE][@MODULE], where the module is also its id and the function may be
/// ?START+OFFSET, in hex, for one with no name.
uint64_t fixture_stack(struct lh_fleet *fleet, const char *frames);

/// Of the service "shop". Valid until the next is added.
struct lh_history *fixture_process(struct lh_fleet *fleet, const char *node, int64_t pid);

/// Normalizes a copy of the rows. Valid until the process's next.
struct lh_snapshot *fixture_snapshot(struct lh_fleet *fleet, struct lh_history *process,
                                     double age_s, const struct lh_row *rows, size_t count);

struct holding {
    const char *frames;
    int64_t bytes, count;
    Lh__Kind kind;
};

/// A snapshot of the last process added. The holdings end with one that has no frames.
struct lh_snapshot *fixture_holdings(struct lh_fleet *fleet, double age_s,
                                     const struct holding *holdings);
#define HOLD(fleet, age_s, ...)                                                                    \
    fixture_holdings(fleet, age_s, (const struct holding[]){__VA_ARGS__, {.frames = NULL}})
