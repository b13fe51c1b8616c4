// A running process as a command sees it: enough to decide whether and how to switch sampling on.
#pragma once

#include "agent/collect/roster.h"

struct target {
    pid_t pid;
    uint64_t start_ticks;
    uid_t uid;
    const char *service, *command;
    const char *version, *unit; // NULL if it has none; a unit is such as "nginx.service"
    bool is_addressed_here;     // false only for one that was asked for by pid
    uint64_t addressee;         // to give a probe, so that this agent takes it
    bool has_probe;             // so it takes orders, and must not be injected
    bool attached;              // the probe came after its start
    Lh__Mode mode;              // off if there is no probe, or another agent has it
    struct ledger_order order;  // in force; zero unless it has a probe that can be read
    const char *obstacle; // why it can take neither a probe nor an order, as a clause; or NULL
};

typedef LH_VECTOR(struct target) targets;

/// Whether a command that names `which` means a process with these names.
bool target_matches(const Lh__SnapshotCommand *which, pid_t pid, const char *service,
                    const char *version);

/// It borrows the match's texts.
Lh__SnapshotCommand target_which(const Lh__ProcessMatch *match);

/// Whether it names any, and so does not mean them all.
bool target_is_named(const Lh__SnapshotCommand *which);

/// See collector_list. The roster must be up to date.
LH_MUST_USE struct lh_error *target_list(const struct roster *roster,
                                         const Lh__SnapshotCommand *which, struct lh_arena *arena,
                                         targets *found);
