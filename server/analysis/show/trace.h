// What one process holds of a finding at each step of a time axis that all processes share.
#pragma once

#include "proto/show.pb-c.h"
#include "server/analysis/lead.h"

enum { AXIS_STEPS = 32 };

struct axis {
    Lh__Timeline__Basis basis;
    double since_unix_s, until_unix_s;
    size_t steps; // 1 if the two are equal
};

/// Births, where the snapshots cover too little of the processes' lives to show the growth.
struct axis axis_of(const struct lead *lead);

double axis_unix_s(const struct axis *axis, size_t step);

struct trace {
    double bytes[AXIS_STEPS]; // NAN where it was not watched
    double live_bytes;
};

struct trace trace_of(const struct lead *lead, const struct subject *subject,
                      const struct axis *axis);

/// When the process started or, if that is not known, when it was first watched.
double subject_started_unix_s(const struct subject *subject);
