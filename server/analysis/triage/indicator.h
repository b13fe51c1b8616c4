// A named curve with what triage makes of it, and how that is told in a reply.
#pragma once

#include "proto/pb.h"
#include "server/analysis/triage/chart.h"
#include "server/analysis/triage/rise.h"

typedef Lh__BytesByCause__Cause cause_t;
#define CAUSE(name) LH__BYTES_BY_CAUSE__CAUSE__##name

struct indicator {
    const char *name;
    bool in_bytes;
    struct curve curve;
    double least; // the gain that is worth naming
    struct rise rise;
};

/// `least` is raised to a small share of the curve's height.
struct indicator indicator_of(const char *name, bool in_bytes, struct curve curve, double least);
struct indicator indicator_of_series(struct chart *chart, const struct lh_series *series,
                                     double least);
struct indicator indicator_of_counter(struct chart *chart, enum lh_counter counter, double least);

static inline bool indicator_rises(const struct indicator *indicator)
{
    return indicator->rise.course == RISE_STEADY;
}

struct indicator_lists {
    Lh__Rise **rises;
    size_t n_rises;
    Lh__Spike **spikes;
    size_t n_spikes;
};

#define INDICATOR_LISTS_MOVE(message, lists)                                                       \
    ((message)->rises = (lists).rises, (message)->n_rises = (lists).n_rises,                       \
     (message)->spikes = (lists).spikes, (message)->n_spikes = (lists).n_spikes)

/// Each adds an entry if there is something to tell. A rise is told once.
LH_MUST_USE struct lh_error *indicator_tell_rise(struct lh_arena *arena,
                                                 const struct indicator *indicator,
                                                 struct indicator_lists *lists);
LH_MUST_USE struct lh_error *indicator_tell_spike(struct lh_arena *arena,
                                                  const struct indicator *indicator,
                                                  struct spike spike,
                                                  struct indicator_lists *lists);

struct spike indicator_spike(const struct indicator *indicator);

/// When a curve of so many marks will have enough; 0 if there is no telling.
int64_t indicator_ask_again_unix_ms(const struct chart *chart, size_t marks);

/// What makes a next command read the same data as the query. Each word has a space before it.
struct origin {
    const char *files; // NULL if the fleet came from a server
    const char *window;
};
