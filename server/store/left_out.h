// Counts of the short-lived processes that agents did not report; see agent/collect/crowd.h.
#pragma once

#include "proto/pb.h"
#include "server/store/store.h"

/// A count only rises, so one that is sent again changes nothing.
LH_MUST_USE struct lh_error *store_put_left_out(struct transaction *tx, const char *node,
                                                const Lh__LeftOut *count, int64_t now_unix_ms);

struct left_out_sum {
    int64_t processes, failures;
    int64_t since_unix_ms;
    const char *service; // of the largest count; NULL if there is none
    bool has_other_services;
};

/// Of the counts that match the selection's service, node and labels, and rose after that time.
LH_MUST_USE struct lh_error *store_sum_left_out(struct transaction *tx, struct lh_arena *arena,
                                                const Lh__Selection *select, int64_t after_unix_ms,
                                                struct left_out_sum *sum);

LH_MUST_USE struct lh_error *store_forget_left_out(struct transaction *tx, int64_t before_unix_ms,
                                                   int64_t most, bool *has_more);
