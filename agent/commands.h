// Carries out the server's typed commands. A result that tells of processes waits until the server
// has stored all that went before it. Loop thread only.
#pragma once

#include "agent/collect/collector.h"
#include "agent/control/controller.h"
#include "agent/control/dumper.h"
#include "agent/reporter.h"
#include "agent/triggers/lookout.h"
#include "agent/type_rows.h"
#include "agent/uplink.h"

/// Zeroed but for the parts that it borrows, it has nothing waiting.
struct commands {
    struct collector *collector;
    struct controller *controller;
    struct dumper *dumper;
    struct lookout *lookout;
    struct modules *modules;
    struct reporter *reporter;
    struct outbox *outbox;
    struct uplink *uplink;
    struct type_names *type_names;
    LH_VECTOR(struct waiting_result) waiting;
    LH_VECTOR(struct stored_sample) samples;
    LH_VECTOR(struct waiting_fetch) fetches; // oldest first
};

/// Drops the results that wait, as when the connection is lost. It stays usable.
void commands_deinit(struct commands *commands);

void commands_run(struct commands *commands, const Lh__Command *command);

/// Answers fetches, as far as the uplink has room, and takes the samples that waited for .NET
/// counters. Call it in each turn of the loop.
void commands_pump(struct commands *commands);

/// The controller's `done`, whose owner is the struct commands.
void commands_conclude(void *owner, struct task *task, struct lh_error *failure);

/// Call once the reporter has had the Ack.
void commands_acknowledge(struct commands *commands, const Lh__Ack *ack);
