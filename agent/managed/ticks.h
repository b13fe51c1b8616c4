// Sums a .NET runtime's allocation ticks by type and stack, and names their addresses by the list
// of methods that ends the stream. A tick stands for all bytes since the one before, about 100 KB,
// and tells the type and stack of the allocation that reached that amount. Pure.
#pragma once

#include "agent/collect/dotnet/nettrace.h"
#include "base/map.h"
#include "base/vector.h"

#define TICKS_RUNDOWN_PROVIDER "Microsoft-Windows-DotNETRuntimeRundown"

/// Once there are so many sites, a new stack counts only for its type; at twice that, not at all.
enum { TICKS_MOST_SITES = 10000, TICKS_MOST_DEPTH = 100 };

struct tick_site {
    char *type;
    const uint64_t *addresses; // innermost first
    size_t depth;
    int64_t bytes, ticks;
};

struct tick_address {
    uint64_t address;
    char *method; // NULL until it is named
};

/// Zeroed, it is empty.
struct ticks {
    struct lh_arena arena;
    struct lh_map site_by_hash; // to 1 + an index
    LH_VECTOR(struct tick_site) sites;
    bool is_naming;                           // and takes no more ticks
    LH_VECTOR(struct tick_address) addresses; // sorted, once it is naming
};

void ticks_deinit(struct ticks *ticks);

/// A nettrace_event_fn whose owner is a struct ticks.
LH_MUST_USE struct lh_error *ticks_take(void *owner, const struct nettrace_event *event);

/// Namespace.Class.Method for an address of a site, or NULL if no method was said to have it.
char *ticks_method_at(const struct ticks *ticks, uint64_t address);
