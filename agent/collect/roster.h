// The watched processes, and the rules by which a ledger that turns up joins them: whose it is,
// whether it is addressed to this agent, and whether it follows one that is already known.
#pragma once

#include "agent/collect/offers.h"
#include "agent/collect/quota.h"
#include "agent/collect/watch.h"

enum { ROSTER_MOST_RECALLED = 64 };

/// Which agent a process is for; see rendezvous.h.
struct address {
    uint64_t addressee;
    bool is_home;
};

struct departed {
    ino_t inode; // of its ledger
    struct ledger_identity identity;
};

/// Zeroed but for its first five fields, it is empty.
struct roster {
    const uint64_t *addressees;
    size_t addressee_count;
    struct modules *modules;
    struct meter *meter;
    struct quota quota;
    LH_VECTOR(struct watch *) watches; // in the order in which they came; a new one is due at once
    struct lh_map by_key;
    struct lh_map refused; // the inodes of ledgers that have been warned of
    int64_t quiet_until_boot_ms;
    pid_t claimed; // while it is set, that process is taken whatever its address
    struct departed departed[ROSTER_MOST_RECALLED];
    size_t departures;
};

void roster_deinit(struct roster *roster);

/// An offer_fn and a memfd_found_fn, whose context is the roster. They log what they refuse, and
/// never remove a watch.
void roster_admit_offered(void *roster, struct offer offer);
void roster_admit_found(void *roster, pid_t pid, int fd);

/// The image that process `pid` was last known to run, or NULL.
struct watch *roster_running(const struct roster *roster, pid_t pid);

/// Whether a process of this user with this address is this agent's.
bool roster_takes(const struct roster *roster, struct address address, uid_t uid);

/// Whose ledger this is, or lately was; or NULL. A daemon's parent is soon gone.
const struct ledger_identity *roster_recall(const struct roster *roster, ino_t inode);

void roster_remove(struct roster *roster, uint64_t key);
