// Takes dumps, for commands and for triggers, keeps them on the shelf until they expire, and reads
// them out. Loop thread only.
#pragma once

#include <uv.h>

#include "agent/control/dump_shelf.h"
#include "agent/control/task.h"

struct controller;
struct dumper;

/// What it points to must outlive the dumper.
struct dumper_config {
    struct collector *collector;
    const struct policy *policy;
    struct shelf_config shelf;
    /// A trigger's dump is over. `failure` is NULL if it is ready.
    void (*concluded)(void *owner, const char *name, const char *failure);
    void *owner;
};

/// A folder that cannot be used only fails each dump.
LH_MUST_USE struct lh_error *dumper_create(uv_loop_t *loop, const struct dumper_config *config,
                                           struct dumper **dumper);

/// Both accept NULL. Close it with the controller, and destroy it once the loop has run dry.
void dumper_close(struct dumper *dumper);
void dumper_destroy(struct dumper *dumper);

/// Call after a change of the policy too: if that allows no dumps, those that are being taken or
/// read end. `keep_ms` is for the dumps to come.
void dumper_reconfigure(struct dumper *dumper, int64_t keep_ms, int64_t most_dumps);

/// The steps of the command `plan_dump`, which waits its turn as other tasks do.
extern const struct task_steps plan_dump_steps;

/// Takes, lists, opens or removes. What is in `result` is valid until the next call.
LH_MUST_USE struct lh_error *dumper_run(struct dumper *dumper, struct controller *controller,
                                        const Lh__Command *command, struct lh_arena *arena,
                                        Lh__CommandResult *result);

/// Starts a trigger's dump, which waits only for others such. Unless it fails, `concluded` follows
/// in a later turn of the loop.
LH_MUST_USE struct lh_error *dumper_fire(struct dumper *dumper, struct controller *controller,
                                         const Lh__Trigger *trigger, int64_t pid, const char *name);

LH_MUST_USE struct lh_error *dumper_read(struct dumper *dumper, uint64_t ticket, uint64_t offset,
                                         struct lh_arena *arena, Lh__FilePiece *piece);
