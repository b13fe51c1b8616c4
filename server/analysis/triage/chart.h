// The counters and snapshots of one process or node, as curves.
#pragma once

#include "proto/fleet.h"
#include "server/analysis/triage/curve.h"

/// What the probe saw of one kind, over its latest unbroken stretch of sampling.
struct live {
    struct curve bytes, blocks, samples;
    struct curve large_bytes; // the part in blocks that malloc may give mappings of their own
};

/// Its curves are made as they are asked for. Without memory they are empty, and `failed` is set.
struct chart {
    struct lh_arena *scratch;
    const struct lh_counters *counters;
    double from_s, until_s; // in which it was watched
    double interval_s;      // at which its node reads counters; 0 if there is no telling
    bool failed;
    bool is_on_windows; // of a process

    struct live live[LH_KIND_COUNT];
    double sample_bytes;
    bool began_late; // blocks from before an attach or a pause are unseen
};

struct chart chart_of_node(struct lh_arena *scratch, const struct lh_node_history *node);

/// `node` is NULL if it has no counters.
struct chart chart_of_process(struct lh_arena *scratch, const struct lh_history *process,
                              const struct lh_node_history *node);

/// Just what was read. NULL gives an empty curve.
struct curve chart_readings(struct chart *chart, const struct lh_series *series);

/// With the marks that an agent saved itself, as it does not report what has not changed.
struct curve chart_filled(struct chart *chart, struct curve readings);

/// The two in turn, for a counter.
struct curve chart_curve(struct chart *chart, enum lh_counter counter);

/// At the times of `a`: a + factor * b.
struct curve chart_sum(struct chart *chart, struct curve a, double factor, struct curve b);

/// The time of its last counter or snapshot.
int64_t history_last_seen_unix_ms(const struct lh_history *process);
