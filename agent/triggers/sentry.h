// Decides when a node's triggers fire. It has no I/O and no clock of its own.
//
// A process grows only by running, so a look first asks for its CPU time, which is one cheap system
// call, and reads its size only if it has run for long enough to have reached a threshold.
//
// A trigger fires once for all the processes of a service that are over it, and then rests for that
// service. Those processes are spent until they fall back; one that crosses during the rest fires
// after it, if it is still over.
#pragma once

#include <sys/types.h>

#include "agent/triggers/tripwire.h"
#include "base/map.h"

enum { SENTRY_MOST_RESTS = 32 }; // of one trigger; further services wait their turn

/// Each gives -1 if it cannot tell.
struct sentry_senses {
    int64_t (*cpu_ns)(void *context, pid_t pid);
    int64_t (*private_bytes)(void *context, pid_t pid);
    void *context;
};

struct sentry_process {
    uint64_t identity; // the same for as long as it runs under these names
    pid_t pid;
    const char *service, *version;
    int64_t limit_bytes;
};

struct sentry_time {
    int64_t boot_ms, unix_ms;
};

/// Zeroed but for its senses, it has no triggers.
struct sentry {
    struct sentry_senses senses;
    Lh__Trigger *const *triggers;
    size_t trigger_count;
    uint32_t generation, roll; // of the triggers; of the processes
    struct lh_map by_identity;
    LH_VECTOR(struct subject *) subjects;
    LH_VECTOR(struct rest) rests;
    int64_t due_boot_ms; // of the next look
    bool may_fire;
    bool is_unsaved; // sentry_save would give something new
};

void sentry_deinit(struct sentry *sentry);

/// Borrows checked triggers with distinct ids. What is known of those that stay is kept. Call the
/// roll before the next look.
void sentry_set(struct sentry *sentry, Lh__Trigger *const *triggers, size_t count);

/// A roll is a call of sentry_meet for each running process, and then one of sentry_end_roll.
LH_MUST_USE struct lh_error *sentry_meet(struct sentry *sentry,
                                         const struct sentry_process *process);
void sentry_end_roll(struct sentry *sentry);

/// Looks at the processes whose time has come.
void sentry_look(struct sentry *sentry, int64_t now_boot_ms);

/// After a look, gives the next firing, if there is one, without its key and its snapshot. Its
/// service is valid until the next roll.
bool sentry_fire(struct sentry *sentry, struct sentry_time now, Lh__FiringReport *firing);

/// Adds the rests and the spent processes to `state`.
LH_MUST_USE struct lh_error *sentry_save(struct sentry *sentry, struct sentry_time now,
                                         struct lh_arena *arena, Lh__TriggerState *state);

/// Between the first sentry_set and the first roll.
LH_MUST_USE struct lh_error *sentry_restore(struct sentry *sentry, struct sentry_time now,
                                            const Lh__TriggerState *state);
