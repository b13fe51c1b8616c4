#include "agent/collect/roster.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"

enum { MOST_REFUSALS_KEPT = 1024, MS_A_WARNING = LH_SECOND_MS, WARNINGS_AT_ONCE = 20 };

/// A ledger on its way in. What is still here in the end is released.
struct candidate {
    pid_t pid;
    const struct ucred *peer; // NULL if a search found it
    struct process process;
    struct opened_ledger *ledger;
    struct lh_error *fault; // why the ledger has no reader
};

static void candidate_deinit(struct candidate *candidate)
{
    process_deinit(&candidate->process);
    opened_ledger_destroy(candidate->ledger);
    lh_error_free(candidate->fault);
}

void roster_deinit(struct roster *roster)
{
    for (size_t i = 0; i < roster->watches.count; i++)
        watch_destroy(roster->watches.items[i]);
    free(roster->watches.items);
    lh_map_deinit(&roster->by_key);
    lh_map_deinit(&roster->refused);
    quota_deinit(&roster->quota);
}

struct watch *roster_running(const struct roster *roster, pid_t pid)
{
    for (size_t i = roster->watches.count; i-- > 0;) {
        struct watch *watch = roster->watches.items[i];
        if (watch->process.pid == pid && watch->fate == WATCH_RUNNING)
            return watch;
    }
    return NULL;
}

const struct ledger_identity *roster_recall(const struct roster *roster, ino_t inode)
{
    for (size_t i = 0; i < roster->watches.count; i++)
        if (roster->watches.items[i]->ledger->file.inode == inode)
            return &roster->watches.items[i]->identity;
    for (size_t i = 0; i < LH_MIN(roster->departures, ROSTER_MOST_RECALLED); i++)
        if (roster->departed[i].inode == inode)
            return &roster->departed[i].identity;
    return NULL;
}

void roster_remove(struct roster *roster, uint64_t key)
{
    struct watch *watch = lh_map_get(&roster->by_key, key);
    if (!watch)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < roster->watches.count; i++)
        if (roster->watches.items[i] != watch)
            roster->watches.items[kept++] = roster->watches.items[i];
    roster->watches.count = kept;
    lh_map_remove(&roster->by_key, key);
    roster->departed[roster->departures++ % ROSTER_MOST_RECALLED] =
        (struct departed){watch->ledger->file.inode, watch->identity};
    lh_error_free(quota_charge(&roster->quota, watch->process.user.uid, 0, &watch->charged_bytes));
    quota_release(&roster->quota, watch->process.user.uid);
    watch_destroy(watch);
}

/// Warns once of each ledger, and not so often that a user could flood the log.
static void warn_of(struct roster *roster, pid_t pid, ino_t inode, struct lh_error *why)
{
    int64_t now_boot_ms = lh_now_boot_ms();
    if (roster->refused.count >= MOST_REFUSALS_KEPT)
        lh_map_deinit(&roster->refused);
    bool is_news = !lh_map_find(&roster->refused, inode) &&
                   roster->quiet_until_boot_ms - now_boot_ms < WARNINGS_AT_ONCE * MS_A_WARNING &&
                   lh_map_insert(&roster->refused, inode);
    if (is_news)
        roster->quiet_until_boot_ms =
            LH_MAX(roster->quiet_until_boot_ms, now_boot_ms) + MS_A_WARNING;
    lh_log_error(is_news ? LH_LOG_WARNING : LH_LOG_DEBUG, why, "cannot watch process %d", pid);
}

static bool is_addressed_here(const struct roster *roster, uint64_t addressee)
{
    for (size_t i = 0; i < roster->addressee_count; i++)
        if (roster->addressees[i] == addressee)
            return true;
    return false;
}

bool roster_takes(const struct roster *roster, struct address address, uid_t uid)
{
    return is_addressed_here(roster, address.addressee) ||
           (address.is_home && is_addressed_here(roster, 0) &&
            !offers_are_heard(address.addressee, uid));
}

/// The user is the one whom the kernel names as the ledger's source, since anyone can hand a forged
/// ledger to a setuid program.
static void identify_process(struct candidate *candidate)
{
    struct process *process = &candidate->process;
    process_init(process, candidate->pid, process->pidfd);
    const struct ucred *peer = candidate->peer;
    uid_t uid = peer ? peer->uid : candidate->ledger->file.owner;
    if (process->user.uid != uid)
        process->user = (struct proc_user){
            .uid = uid, .groups = {peer ? peer->gid : 0}, .group_count = peer != NULL};
}

static struct lh_error *renew(struct watch *watch, struct candidate *candidate)
{
    uint64_t start_ticks = candidate->process.start_ticks;
    if (watch->process.pid != candidate->pid ||
        (start_ticks && watch->process.start_ticks && start_ticks != watch->process.start_ticks))
        return lh_error_new(LH_DENIED, "it claims the identity of process %d", watch->process.pid);
    if (!watch->is_finished && watch->ledger->reader &&
        ledger_identity(candidate->ledger->reader)->generation > watch->identity.generation) {
        watch_replace_ledger(watch, candidate->ledger);
        candidate->ledger = NULL;
    }
    return NULL;
}

/// A process runs one image at a time. Offers come in order, but a search may overtake one, so
/// what the process holds now decides where it can be seen.
static struct lh_error *order_images(struct watch *known, struct candidate *candidate,
                                     bool *replaces, bool *is_stale)
{
    uint64_t start_ticks = candidate->process.start_ticks;
    if (start_ticks ? start_ticks != known->process.start_ticks
                    : !process_has_ended(&known->process))
        return NULL; // two processes have had this pid
    enum memfd_hold hold = watch_hold(known);
    *replaces = hold == MEMFD_GONE || hold == MEMFD_UNKNOWN;
    if (*replaces)
        return NULL;
    struct opened_ledger *ledger = candidate->ledger;
    *is_stale = memfd_hold(candidate->pid, ledger->file.inode, &ledger->number) == MEMFD_GONE;
    return *is_stale ? NULL : lh_error_new(LH_DENIED, "the process already has another");
}

static struct lh_error *enlist(struct roster *roster, struct candidate *candidate)
{
    struct watch *known = roster_running(roster, candidate->pid);
    bool replaces = false, is_stale = false;
    if (known)
        LH_TRY(order_images(known, candidate, &replaces, &is_stale));
    LH_TRY_ALLOC(LH_RESERVE(NULL, &roster->watches, 1));
    uid_t uid = candidate->process.user.uid;
    LH_TRY(quota_admit(&roster->quota, uid, lh_now_boot_ms()));
    struct watch *watch =
        watch_create(roster->modules, roster->meter, candidate->process, candidate->ledger);
    candidate->process.pidfd = -1;
    candidate->ledger = NULL;
    if (!watch || !lh_map_put(&roster->by_key, watch->identity.instance, watch)) {
        watch_destroy(watch);
        quota_release(&roster->quota, uid);
        return lh_error_no_memory();
    }
    roster->watches.items[roster->watches.count++] = watch;
    if (is_stale)
        watch->fate = WATCH_REPLACED;
    if (replaces)
        known->fate = WATCH_REPLACED;
    if (!candidate->fault)
        return NULL;
    snprintf(watch->fault, sizeof watch->fault, "%s", candidate->fault->message);
    return lh_error_new(candidate->fault->code, "%s", candidate->fault->message);
}

static struct lh_error *consider(struct roster *roster, struct candidate *candidate)
{
    if (candidate->fault) {
        // Without a header, only an offer shows that the ledger is this process's and meant for us.
        if (candidate->peer && candidate->ledger) {
            identify_process(candidate);
            return enlist(roster, candidate);
        }
        // One that may be anyone's is for the node's own agent to complain of.
        if (candidate->fault->code == LH_UNAVAILABLE || !is_addressed_here(roster, 0))
            return NULL;
        return lh_error_new(candidate->fault->code, "%s", candidate->fault->message);
    }
    const struct ledger_identity *identity = ledger_identity(candidate->ledger->reader);
    struct watch *same = lh_map_get(&roster->by_key, identity->instance);
    struct address address = {identity->addressee, identity->addressed_by_home};
    if (!same && candidate->pid != roster->claimed &&
        !roster_takes(roster, address, candidate->ledger->file.owner))
        return NULL;
    identify_process(candidate);
    int64_t inner_pid = candidate->process.inner_pid;
    // A forked child shows its parent's ledger for a while.
    if (inner_pid ? inner_pid != identity->pid
                  : !candidate->peer && candidate->pid != identity->pid)
        return NULL;
    return same ? renew(same, candidate) : enlist(roster, candidate);
}

static void admit(struct roster *roster, pid_t pid, const struct ucred *peer, int pidfd, int fd)
{
    LH_AUTO(candidate_deinit)
    struct candidate candidate = {.pid = pid, .peer = peer, .process.pidfd = pidfd};
    const struct watch *known = roster_running(roster, pid);
    struct memfd_facts file;
    if (!memfd_is_ledger(fd, &file) || (known && known->ledger->file.inode == file.inode)) {
        lh_close(&fd);
        return;
    }
    candidate.fault = opened_ledger_create(fd, file, &candidate.ledger);
    struct lh_error *err = consider(roster, &candidate);
    if (err)
        warn_of(roster, pid, file.inode, err);
}

void roster_admit_offered(void *roster, struct offer offer)
{
    admit(roster, offer.peer.pid, &offer.peer, offer.pidfd, offer.fd);
}

void roster_admit_found(void *roster, pid_t pid, int fd)
{
    admit(roster, pid, NULL, -1, fd);
}
