#include "server/cluster/relay.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"

enum { MOST_CALLS = 100000 };

struct relayed_call {
    struct agent_call call;
    LIST_ENTRY(relayed_call) among_all;
    struct relayed_call *next_answered;
    int64_t sender, deadline_boot_ms;
    uint64_t id; // the sender's
    char node[];
};

static void forget(struct relay *relay, struct relayed_call *relayed)
{
    roster_end(relay->roster, &relayed->call);
    agent_call_deinit(&relayed->call);
    LIST_REMOVE(relayed, among_all);
    relay->call_count--;
    free(relayed);
}

void relay_deinit(struct relay *relay)
{
    for (struct relayed_call *relayed = LIST_FIRST(&relay->calls), *next; relayed; relayed = next) {
        next = LIST_NEXT(relayed, among_all);
        forget(relay, relayed);
    }
}

static void send_failure(struct relay *relay, struct peer *peer, uint64_t id,
                         const struct lh_error *why)
{
    Lh__Failure failure = lh_failure_of_error(why);
    Lh__CommandResult result = LH__COMMAND_RESULT__INIT;
    result.id = id;
    result.failure = &failure;
    peers_send_result(relay->peers, peer, &result);
}

static struct lh_error *begin_call(struct relay *relay, const struct peer *sender,
                                   const Lh__RelayedCommand *order, const Lh__Command *command,
                                   int64_t left_ms)
{
    if (!command)
        return lh_error_new(LH_UNSUPPORTED, "the server of its agent cannot read the command");
    if (left_ms <= 0)
        return lh_error_new(LH_UNAVAILABLE, "the command reached the server of its agent too late");
    if (relay->call_count >= MOST_CALLS)
        return lh_error_new(LH_LIMIT, "the server of its agent has too many commands in hand");
    size_t node_bytes = strlen(order->node) + 1;
    struct relayed_call *relayed = calloc(1, sizeof *relayed + node_bytes);
    LH_TRY_ALLOC(relayed);
    relayed->call.node = memcpy(relayed->node, order->node, node_bytes);
    relayed->sender = sender->server.id;
    relayed->deadline_boot_ms = lh_now_boot_ms() + left_ms;
    relayed->id = order->id;
    LIST_INSERT_HEAD(&relay->calls, relayed, among_all);
    relay->call_count++;
    struct lh_error *err = roster_begin(relay->roster, command, &relayed->call);
    if (err)
        forget(relay, relayed);
    return err;
}

static struct lh_error *take_result(struct relay *relay, const struct peer *sender,
                                    struct lh_bytes packed)
{
    struct lh_message *message = malloc(sizeof *message);
    LH_TRY_ALLOC(message);
    // An agent wrote it.
    *message = (struct lh_message){.arena = lh_pb_arena_for(packed.len), .frame_bytes = packed.len};
    struct lh_error *err =
        lh_pb_unpack(&message->arena, &lh__envelope__descriptor, packed, &message->envelope);
    if (!err && message->envelope->body_case == LH__ENVELOPE__BODY_RESULT)
        roster_take_result(relay->roster, peer_session(sender->server.id), message);
    else
        lh_message_destroy(message);
    return err;
}

void relay_take(struct relay *relay, struct peer *sender, const Lh__Parcel *parcel,
                int64_t sender_boot_ms)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    Lh__Command *command = NULL;
    for (size_t i = 0; i < parcel->n_commands; i++) {
        const Lh__RelayedCommand *order = parcel->commands[i];
        struct lh_error *err = NULL;
        if (order->has_command) {
            command = NULL;
            err = lh_pb_unpack(&arena, &lh__command__descriptor, lh_bytes_of_pb(order->command),
                               &command);
        }
        if (!err)
            err = begin_call(relay, sender, order, command, order->deadline_ms - sender_boot_ms);
        if (err)
            send_failure(relay, sender, order->id, err);
        lh_error_free(err);
    }
    for (size_t i = 0; i < parcel->n_results; i++)
        lh_log_error(LH_LOG_WARNING, take_result(relay, sender, lh_bytes_of_pb(parcel->results[i])),
                     "an agent's answer from the server %s", sender->name);
}

void relay_note_answer(struct relay *relay, struct agent_call *call)
{
    struct relayed_call *relayed = LH_CONTAINER_OF(call, struct relayed_call, call);
    struct relayed_call *top = relay->answered;
    do
        relayed->next_answered = top;
    while (!atomic_compare_exchange_weak(&relay->answered, &top, relayed));
}

void relay_send_answers(struct relay *relay)
{
    for (struct relayed_call *relayed = atomic_exchange(&relay->answered, NULL), *next; relayed;
         relayed = next) {
        next = relayed->next_answered;
        struct peer *sender = peers_get(relay->peers, relayed->sender);
        if (sender && relayed->call.error) {
            send_failure(relay, sender, relayed->id, relayed->call.error);
        } else if (sender) {
            Lh__CommandResult result = *relayed->call.result;
            result.id = relayed->id;
            peers_send_result(relay->peers, sender, &result);
        }
        forget(relay, relayed);
    }
}

void relay_expire(struct relay *relay)
{
    int64_t now_boot_ms = lh_now_boot_ms();
    for (struct relayed_call *relayed = LIST_FIRST(&relay->calls), *next; relayed; relayed = next) {
        next = LIST_NEXT(relayed, among_all);
        if (relayed->deadline_boot_ms > now_boot_ms)
            continue;
        roster_end(relay->roster, &relayed->call);
        // Otherwise it is on the stack of those answered.
        if (!relayed->call.result && !relayed->call.error)
            forget(relay, relayed);
    }
}
