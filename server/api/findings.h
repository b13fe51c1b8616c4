// Looking at the tracked findings and the mutes.
#pragma once

#include "server/api/api.h"
#include "server/store/tracked_findings.h"

LH_MUST_USE struct lh_error *answer_findings_list(const struct asking *asking,
                                                  const Lh__FindingsListQuery *query,
                                                  Lh__FindingsListReply **reply);
LH_MUST_USE struct lh_error *answer_findings_mutes(const struct asking *asking,
                                                   Lh__FindingsMutesReply **reply);
LH_MUST_USE struct lh_error *answer_findings_history(const struct asking *asking,
                                                     const Lh__FindingIdQuery *query,
                                                     Lh__FindingsHistoryReply **reply);

/// Puts their states on a verdict's findings, which have their lasting ids.
LH_MUST_USE struct lh_error *findings_add_states(const struct asking *asking,
                                                 Lh__Finding *const *findings, size_t count);

/// A finding that has an id, from the start of that id.
struct named_finding {
    char *id, *service;
    Lh__StoredFinding *stored; // NULL unless it has been opened
};

/// Fails with LH_NOT_FOUND if there is none, or if it `must_be_tracked` and is not.
LH_MUST_USE struct lh_error *findings_resolve(struct transaction *tx, struct lh_arena *arena,
                                              const char *typed, bool must_be_tracked,
                                              struct named_finding *named);
