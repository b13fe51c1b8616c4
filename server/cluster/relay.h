// Gives other servers' commands to this server's agents and sends their answers back, and hands
// the answers to this server's own commands to its roster. The cluster's thread only.
#pragma once

#include <sys/queue.h>

#include "server/cluster/peers.h"
#include "server/hub/roster.h"

/// Zeroed but for its first two fields, it is ready.
struct relay {
    struct roster *roster;
    struct peers *peers;
    LIST_HEAD(, relayed_call) calls;
    size_t call_count;
    struct relayed_call *_Atomic answered; // a stack
};

void relay_deinit(struct relay *relay);

/// Takes the commands and the results. `sender_boot_ms` is what the sender's clock shows now.
void relay_take(struct relay *relay, struct peer *sender, const Lh__Parcel *parcel,
                int64_t sender_boot_ms);

/// As in struct roster_outside. Any thread.
void relay_note_answer(struct relay *relay, struct agent_call *call);

void relay_send_answers(struct relay *relay);

/// Forgets the calls whose callers have given up.
void relay_expire(struct relay *relay);
