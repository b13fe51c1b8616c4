// The life of one finding, as a pure state machine. See docs/findings.md.
//
// Judgements and people move it between stages. After either, lifecycle_settle applies mutes and
// the passing of time, and announce.h compares the result with what the outbox was last told.
// A finding borrows from what it is given, and grows in the arena.
#pragma once

#include "base/clock.h"
#include "server/analysis/identity/recovery.h"

#define SOON_FATAL_SECONDS (INT64_C(24) * 3600)
#define LAPSE_MS (7 * LH_DAY_MS)

/// What one judgement of its service says of one finding. LEVEL also stands for "not listed".
struct observation {
    const char *id;
    int64_t until_unix_ms; // of the newest sampled snapshot
    Lh__Verdict verdict;
    Lh__Verdict running_verdict; // of only the processes that run now
    Lh__Finding *finding;        // unless `verdict` is LEVEL
    Lh__LeakProfile *profile;    // if either verdict is LEAK
    const char *merged_into;     // the growing finding that has taken in its stacks
    const Lh__Finding *renamed;  // the stored one, if late symbols have given it better frames
    struct recovery recovery;
    bool is_imported; // all that was judged came from files
};

/// A candidate, for an observation whose verdict is LEAK. Observe that next.
LH_MUST_USE struct lh_error *lifecycle_begin(struct lh_arena *arena, const struct observation *seen,
                                             int64_t now_unix_ms, Lh__StoredFinding **stored);

/// To observe the same snapshots again moves nothing on.
LH_MUST_USE struct lh_error *lifecycle_observe(struct lh_arena *arena, Lh__StoredFinding *stored,
                                               const struct observation *seen, int64_t now_unix_ms);

/// These two fail with LH_USAGE in a state where they make no sense.
LH_MUST_USE struct lh_error *lifecycle_acknowledge(struct lh_arena *arena,
                                                   Lh__StoredFinding *stored, const char *user,
                                                   int64_t now_unix_ms);
LH_MUST_USE struct lh_error *lifecycle_reopen(struct lh_arena *arena, Lh__StoredFinding *stored,
                                              const char *user, int64_t now_unix_ms);

/// `mute` is the one that covers it now, or NULL. `user` is whoever caused this call, or NULL.
LH_MUST_USE struct lh_error *lifecycle_settle(struct lh_arena *arena, Lh__StoredFinding *stored,
                                              Lh__Mute *mute, const char *user,
                                              int64_t now_unix_ms);

/// When it must be settled again, if nothing else happens.
int64_t lifecycle_due_unix_ms(const Lh__StoredFinding *stored);

/// A candidate that came to nothing, or a finding that ended long ago.
bool lifecycle_is_forgotten(const Lh__StoredFinding *stored, int64_t now_unix_ms);

/// Open or reopened, whether or not it is acknowledged or muted.
static inline bool lifecycle_is_live(const Lh__StoredFinding *stored)
{
    return stored->stage == LH__STORED_FINDING__STAGE__OPEN ||
           stored->stage == LH__STORED_FINDING__STAGE__REOPENED;
}

static inline bool lifecycle_is_candidate(const Lh__StoredFinding *stored)
{
    return stored->stage == LH__STORED_FINDING__STAGE__CANDIDATE;
}
