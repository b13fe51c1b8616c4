#include "agent/collect/target.h"

#include "agent/collect/coverage.h"
#include "agent/collect/origin.h"
#include "agent/collect/service/control_group.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

struct listing {
    const struct roster *roster;
    const Lh__SnapshotCommand *which;
    struct lh_arena *arena;
    targets *found;
    struct lh_error *failure;
};

bool target_matches(const Lh__SnapshotCommand *which, pid_t pid, const char *service,
                    const char *version)
{
    return (!which->has_pid || which->pid == pid) &&
           (!which->service || lh_text_equal(which->service, service)) &&
           (!which->version || lh_text_equal(which->version, version ? version : ""));
}

Lh__SnapshotCommand target_which(const Lh__ProcessMatch *match)
{
    Lh__SnapshotCommand which = LH__SNAPSHOT_COMMAND__INIT;
    which.has_pid = match->has_pid;
    which.pid = match->pid;
    which.service = match->service;
    which.version = match->version;
    return which;
}

bool target_is_named(const Lh__SnapshotCommand *which)
{
    return which->has_pid || which->service || which->version;
}

static struct lh_error *add_target(struct listing *listing, struct target target)
{
    const char **texts[] = {&target.service, &target.command, &target.version, &target.obstacle};
    for (size_t i = 0; i < LH_COUNT(texts); i++)
        if (*texts[i])
            LH_TRY_ALLOC(*texts[i] = lh_arena_strdup(listing->arena, *texts[i]));
    target.unit = control_group_read(listing->arena, target.pid).unit;
    LH_TRY_ALLOC(LH_PUSH(listing->arena, listing->found, target));
    return NULL;
}

static struct lh_error *list_watched(struct listing *listing, const struct watch *watch)
{
    const struct ledger_identity *identity = &watch->identity;
    if (!target_matches(listing->which, watch->process.pid, identity->service, identity->version))
        return NULL;
    struct ledger_order order = {0};
    if (watch->ledger->reader)
        order = ledger_read_order(watch->ledger->reader, lh_now_boot_ms());
    return add_target(listing,
                      (struct target){.pid = watch->process.pid,
                                      .start_ticks = watch->process.start_ticks,
                                      .uid = watch->process.user.uid,
                                      .service = identity->service,
                                      .command = identity->command,
                                      .version = *identity->version ? identity->version : NULL,
                                      .is_addressed_here = true,
                                      .addressee = identity->addressee,
                                      .has_probe = true,
                                      .attached = identity->attached,
                                      .mode = watch->mode,
                                      .order = order,
                                      .obstacle = watch->ledger->reader ? NULL : watch->fault});
}

static void note_ledger(void *has_ledger, LH_UNUSED pid_t pid, int fd)
{
    *(bool *)has_ledger = true;
    lh_close(&fd);
}

static const char *find_obstacle(pid_t pid, const struct proc_stat *stat,
                                 const struct origin *origin)
{
    if (!origin->maps_probe)
        return coverage_obstacle(pid);
    bool has_ledger = false;
    memfd_search(pid, note_ledger, &has_ledger);
    return has_ledger ? NULL : coverage_why_no_ledger(pid, stat);
}

static struct lh_error *list_unwatched(struct listing *listing, pid_t pid)
{
    const struct roster *roster = listing->roster;
    struct proc_stat stat;
    struct proc_status status;
    if (!proc_try_stat(pid, &stat) || !proc_is_live(&stat) || !proc_try_status(pid, &status))
        return NULL;
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct origin origin;
    LH_TRY(origin_find(roster, pid, &stat, &scratch, &origin));
    if (!target_matches(listing->which, pid, origin.service, origin.version))
        return NULL;
    bool is_ours = origin_is_ours(&origin, roster, status.user.uid);
    if (!is_ours && !listing->which->has_pid)
        return NULL;
    bool keeps_address = is_ours && !origin.address.is_home;
    return add_target(listing, (struct target){.pid = pid,
                                               .start_ticks = stat.start_ticks,
                                               .uid = status.user.uid,
                                               .service = origin.service,
                                               .command = origin.command,
                                               .version = origin.version,
                                               .is_addressed_here = is_ours,
                                               .addressee = keeps_address ? origin.address.addressee
                                                                          : roster->addressees[0],
                                               .has_probe = origin.maps_probe,
                                               .obstacle = find_obstacle(pid, &stat, &origin)});
}

static void list_one(void *context, pid_t pid)
{
    struct listing *listing = context;
    // A walk, since /proc also answers to the id of a thread.
    if (listing->failure || (listing->which->has_pid && listing->which->pid != pid))
        return;
    const struct watch *watch = roster_running(listing->roster, pid);
    listing->failure = watch ? list_watched(listing, watch) : list_unwatched(listing, pid);
}

struct lh_error *target_list(const struct roster *roster, const Lh__SnapshotCommand *which,
                             struct lh_arena *arena, targets *found)
{
    struct listing listing = {roster, which, arena, found, NULL};
    LH_TRY(proc_walk(list_one, &listing));
    return listing.failure;
}
