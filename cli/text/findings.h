// The screen that answers "what leaks?".
#pragma once

#include "base/units.h"
#include "cli/text/next_step.h"

/// With the reply's notes, which are the answer when nothing was found. `next` is NULL if the
/// snapshots will be gone, so that there is nothing to show.
void findings_print(const Lh__LeaksReply *reply, const struct next_step *next,
                    struct screen *screen);

/// The first line of a leak or a suspect.
void findings_print_headline(const Lh__Finding *finding, struct screen *screen);

/// "in 11 h", or "now".
struct lh_label findings_format_time_left(int64_t seconds);

/// As a percentage. Rounding turns neither a few into none, nor most into all.
struct lh_label findings_format_share(double share);

/// A thread's stack is mostly never touched, so their number says more than their bytes.
bool findings_counts_threads(const Lh__Finding *finding);

/// Some of a finding's bytes as a size or, if it counts threads, as a bare number of those.
struct lh_label findings_format_amount(const Lh__Finding *finding, int64_t bytes);

/// The same with a sign.
struct lh_label findings_format_change(const Lh__Finding *finding, int64_t bytes);

/// What follows such an amount to make it a rate.
const char *findings_per_hour(const Lh__Finding *finding);

/// How many of the findings listed have this verdict.
size_t findings_count(const Lh__LeaksReply *reply, Lh__Verdict verdict);

/// Whether any listed is a leak that is not muted.
bool findings_fail_check(const Lh__LeaksReply *reply);

/// An indented line or two, if a server tracks or mutes the finding.
void findings_print_state(const Lh__Finding *finding, struct screen *screen);
