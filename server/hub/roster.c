#include "server/hub/roster.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/map.h"
#include "base/random.h"
#include "base/text.h"
#include "base/units.h"
#include "proto/control.h"
#include "server/hub/deadline.h"

struct roster {
    struct mailbox *mailbox;
    pthread_mutex_t lock;
    uint64_t name_seed;       // secret, so that a node cannot choose a name with another's hash
    struct lh_map sessions;   // a name's hash to its session
    struct lh_map calls;      // an id to its waiting struct agent_call
    struct lh_map unit_hosts; // the sessions whose nodes may have enabled units
    uint64_t last_call_id;
    struct roster_outside outside; // zeroed unless there may be other servers
};

struct agent_wait {
    pthread_cond_t all_done;
    size_t waiting;
};

struct lh_error *roster_create(struct mailbox *mailbox, struct roster **roster)
{
    LH_TRY_ALLOC(*roster = malloc(sizeof **roster));
    // An agent may answer a command of the server's previous run, so ids start anywhere.
    **roster = (struct roster){.mailbox = mailbox,
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .name_seed = lh_random(),
                               .last_call_id = lh_random()};
    return NULL;
}

void roster_destroy(struct roster *roster)
{
    if (!roster)
        return;
    lh_map_deinit(&roster->sessions);
    lh_map_deinit(&roster->calls);
    lh_map_deinit(&roster->unit_hosts);
    pthread_mutex_destroy(&roster->lock);
    free(roster);
}

static uint64_t key_of(const struct roster *roster, const char *node)
{
    return lh_hash_text(roster->name_seed, node);
}

static uint64_t session_of(const struct roster *roster, const char *node)
{
    const struct lh_map_entry *entry = lh_map_find(&roster->sessions, key_of(roster, node));
    return entry ? entry->number : 0;
}

static bool is_waiting(const struct agent_call *call)
{
    return !call->result && !call->error;
}

static void count_done(const struct roster *roster, struct agent_call *call)
{
    if (!call->wait)
        roster->outside.answered(roster->outside.context, call);
    else if (--call->wait->waiting == 0)
        pthread_cond_signal(&call->wait->all_done);
}

static void fail_calls(struct roster *roster, uint64_t session, const char *who)
{
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&roster->calls, &cursor));) {
        struct agent_call *call = entry->pointer;
        if (call->session == session && is_waiting(call)) {
            call->error = lh_error_new(LH_UNAVAILABLE, "%s went away before it answered", who);
            count_done(roster, call);
        }
    }
}

static void tell_outside(const struct roster *roster, const char *node, uint64_t session,
                         bool may_have_units)
{
    if (roster->outside.changed)
        roster->outside.changed(roster->outside.context, node, session, may_have_units);
}

static bool is_outside(const struct roster *roster, const char *node, bool *may_have_units)
{
    return roster->outside.find &&
           roster->outside.find(roster->outside.context, node, may_have_units);
}

void roster_share(struct roster *roster, struct roster_outside outside)
{
    roster->outside = outside;
}

struct lh_error *roster_join(struct roster *roster, const char *node, uint64_t session,
                             bool may_have_units, uint64_t *replaced)
{
    pthread_mutex_lock(&roster->lock);
    struct lh_map_entry *entry = NULL;
    if (!may_have_units || lh_map_insert(&roster->unit_hosts, session))
        entry = lh_map_insert(&roster->sessions, key_of(roster, node));
    if (entry) {
        *replaced = entry->number;
        entry->number = session;
        tell_outside(roster, node, session, may_have_units);
    }
    pthread_mutex_unlock(&roster->lock);
    return entry ? NULL : lh_error_no_memory();
}

void roster_leave(struct roster *roster, const char *node, uint64_t session)
{
    pthread_mutex_lock(&roster->lock);
    if (session_of(roster, node) == session) {
        lh_map_remove(&roster->sessions, key_of(roster, node));
        tell_outside(roster, node, 0, false);
    }
    lh_map_remove(&roster->unit_hosts, session);
    fail_calls(roster, session, "its agent");
    pthread_mutex_unlock(&roster->lock);
}

void roster_lose_server(struct roster *roster, uint64_t session)
{
    pthread_mutex_lock(&roster->lock);
    fail_calls(roster, session, "the server of its agent");
    pthread_mutex_unlock(&roster->lock);
}

bool roster_take_result(struct roster *roster, uint64_t session, struct lh_message *message)
{
    const Lh__CommandResult *result = message->envelope->result;
    if (result->failure)
        lh_text_clean(result->failure->message);
    pthread_mutex_lock(&roster->lock);
    struct agent_call *call = lh_map_get(&roster->calls, result->id);
    bool is_piece = false;
    if (call && call->session == session && is_waiting(call)) {
        is_piece = call->reads_dump && message->frame_bytes <= LH_FILE_PIECE_BYTES + LH_KIB;
        if (call->reads_dump && !is_piece)
            call->error = lh_error_new(LH_MALFORMED, "its agent sent too large a piece");
        else if (result->failure)
            call->error = lh_error_of_failure(result->failure);
        else
            call->result = result;
        if (is_piece || !call->reads_dump) {
            call->message = message;
            message = NULL;
        }
        count_done(roster, call);
    }
    pthread_mutex_unlock(&roster->lock);
    lh_message_destroy(message);
    return is_piece;
}

bool roster_is_connected(struct roster *roster, const char *node)
{
    pthread_mutex_lock(&roster->lock);
    bool is_connected = session_of(roster, node) || is_outside(roster, node, &(bool){0});
    pthread_mutex_unlock(&roster->lock);
    return is_connected;
}

bool roster_may_have_units(struct roster *roster, const char *node)
{
    pthread_mutex_lock(&roster->lock);
    uint64_t session = session_of(roster, node);
    bool may_have_units = lh_map_find(&roster->unit_hosts, session);
    if (!session)
        is_outside(roster, node, &may_have_units);
    pthread_mutex_unlock(&roster->lock);
    return may_have_units;
}

void agent_call_deinit(struct agent_call *call)
{
    lh_message_destroy(call->message);
    lh_error_free(call->error);
    *call = (struct agent_call){.node = call->node};
}

bool agent_call_was_answered(const struct agent_call *call)
{
    return call->message;
}

void agent_call_hand_over(struct agent_call *call, struct lh_arena *arena)
{
    lh_arena_absorb(arena, &call->message->arena);
}

static struct lh_error *start_call(struct roster *roster, Lh__Command command, int64_t timeout_ms,
                                   struct agent_call *call)
{
    call->session = session_of(roster, call->node);
    call->id = command.id = ++roster->last_call_id;
    call->reads_dump = command.body_case == LH__COMMAND__BODY_READ_DUMP;
    bool is_forwarded = !call->session && call->wait && roster->outside.forward;
    if (is_forwarded)
        LH_TRY(roster->outside.forward(roster->outside.context, call->node, &command, timeout_ms,
                                       &call->session));
    if (!call->session)
        return lh_error_new(LH_UNAVAILABLE, "its agent is not connected");
    LH_TRY_ALLOC(lh_map_put(&roster->calls, call->id, call));
    if (is_forwarded)
        return NULL;
    Lh__Envelope envelope = LH__ENVELOPE__INIT;
    envelope.body_case = LH__ENVELOPE__BODY_COMMAND;
    envelope.command = &command;
    mailbox_send(roster->mailbox, call->session, &envelope);
    return NULL;
}

/// Nothing signals a cancellation, so it is looked for now and then.
static void await_calls(struct roster *roster, struct agent_wait *wait, int64_t timeout_ms,
                        const atomic_bool *is_cancelled)
{
    enum { LOOK_EVERY_MS = 100 };
    do {
        int64_t slice_ms = is_cancelled ? LH_MIN(timeout_ms, LOOK_EVERY_MS) : timeout_ms;
        struct timespec deadline = deadline_in(slice_ms);
        while (wait->waiting && deadline_wait(&wait->all_done, &roster->lock, deadline)) {
        }
        timeout_ms -= slice_ms;
    } while (wait->waiting && timeout_ms > 0 && !(is_cancelled && *is_cancelled));
}

void roster_call(struct roster *roster, const Lh__Command *command, int64_t timeout_ms,
                 const atomic_bool *is_cancelled, struct agent_call *calls, size_t count)
{
    struct agent_wait wait = {0};
    deadline_condition_init(&wait.all_done);
    pthread_mutex_lock(&roster->lock);
    for (size_t i = 0; i < count; i++) {
        calls[i].wait = &wait;
        calls[i].error = start_call(roster, calls[i].command ? *calls[i].command : *command,
                                    timeout_ms, &calls[i]);
        wait.waiting += !calls[i].error;
    }
    await_calls(roster, &wait, timeout_ms, is_cancelled);
    for (size_t i = 0; i < count; i++) {
        lh_map_remove(&roster->calls, calls[i].id);
        calls[i].wait = NULL;
        if (is_waiting(&calls[i]))
            calls[i].error = lh_error_new(LH_UNAVAILABLE, "its agent did not answer in %s",
                                          lh_format_duration(timeout_ms).text);
    }
    pthread_mutex_unlock(&roster->lock);
    pthread_cond_destroy(&wait.all_done);
}

struct lh_error *roster_begin(struct roster *roster, const Lh__Command *command,
                              struct agent_call *call)
{
    pthread_mutex_lock(&roster->lock);
    struct lh_error *err = start_call(roster, *command, 0, call);
    pthread_mutex_unlock(&roster->lock);
    return err;
}

void roster_end(struct roster *roster, const struct agent_call *call)
{
    pthread_mutex_lock(&roster->lock);
    lh_map_remove(&roster->calls, call->id);
    pthread_mutex_unlock(&roster->lock);
}
