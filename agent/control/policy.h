// What a node lets its server do. Only the node's own config widens it, and a refusal names the key
// that would.
#pragma once

#include "proto/control.h"

#define POLICY_ATTACH_KEY "allow-attach"
#define POLICY_ENABLE_KEY "allow-enable"
#define POLICY_DUMP_KEY "allow-dump"
#define POLICY_WHY_KEY "allow-why"
#define POLICY_HEAP_GRAPH_KEY "allow-heap-graph"
#define POLICY_SECCOMP_FILTER_KEY "allow-seccomp-filter"
#define POLICY_MIN_SAMPLE_BYTES_KEY "min-sample-bytes"

enum permission {
    POLICY_ATTACH,
    POLICY_ENABLE,
    POLICY_SECCOMP_FILTER,
    POLICY_DUMP,
    POLICY_WHY,
    POLICY_HEAP_GRAPH,
    POLICY_PERMISSIONS
};

/// Zeroed, it allows nothing.
struct policy {
    bool allows[POLICY_PERMISSIONS];
    int64_t min_sample_bytes;
    const char *config_path; // for messages; may be NULL
};

/// Refusals are LH_DENIED.
LH_MUST_USE struct lh_error *policy_permit(const struct policy *policy, enum permission permission);
LH_MUST_USE struct lh_error *policy_permit_sampling(const struct policy *policy,
                                                    const Lh__Sampling *sampling);

/// The rate that was ordered; or else `usual`, thinned to what the node allows.
int64_t policy_sample_bytes(const struct policy *policy, const Lh__Sampling *sampling,
                            int64_t usual);

/// Whether `after` lacks a permission that `before` has.
bool policy_withdraws(const struct policy *before, const struct policy *after);
