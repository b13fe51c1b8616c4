// What a self-contained report holds: the replies that the web page would ask a server for.
// The server and the CLI load the fleets, and both fill a dossier from them here. No I/O, no clock.
#pragma once

#include "server/analysis/leaks.h"

enum {
    DOSSIER_FINDINGS = 100, // that are listed
    DOSSIER_CASES = 20,     // the first of them, which have their evidence
    DOSSIER_LISTED = 20,    // stacks in a table, and a case's nodes, callers and callees
};

struct dossier_case {
    Lh__ShowReply *show;
    Lh__FlameReply *flame;
    struct entrant entrant; // unless it is the only one
};

/// Set the first four fields and zero the rest. It is in `arena`, and borrows nothing from a fleet.
struct dossier {
    struct lh_arena *arena;
    const Lh__ExportQuery *query;
    const char *source; // the files that it was made from; NULL for a server
    int64_t made_unix_ms;

    const char *service; // if it is about only one
    Lh__LeaksReply *leaks;
    LH_VECTOR(struct dossier_case) cases;
    Lh__TopReply *top;
    Lh__DiffReply *diff;
    Lh__FlameReply *flame; // of `top` or `diff`
};

/// Opens a case for each finding that may turn out to be among the first.
struct leaks_observer dossier_observer(struct dossier *dossier);

/// `leaks` is the reply that the observer saw being made. Keeps the cases of its first findings.
LH_MUST_USE struct lh_error *dossier_set_leaks(struct dossier *dossier, Lh__LeaksReply *leaks);

/// For a dossier of one finding.
LH_MUST_USE struct lh_error *dossier_set_case(struct dossier *dossier, struct dossier_case only);

/// The last snapshot of every process.
LH_MUST_USE struct lh_error *dossier_set_latest(struct dossier *dossier,
                                                const struct lh_fleet *fleet, Lh__Kind kind);

/// The fleets are as for diff_between.
LH_MUST_USE struct lh_error *dossier_set_diff(struct dossier *dossier,
                                              const struct lh_fleet *before,
                                              const struct lh_fleet *after, Lh__DiffQuery query);
