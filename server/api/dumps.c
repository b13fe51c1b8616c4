#include "server/api/dumps.h"

#include <errno.h>
#include <sys/random.h>

#include "base/calendar.h"
#include "base/text.h"
#include "proto/dump.h"
#include "proto/sample.h"
#include "server/api/control.h"
#include "server/api/one_process.h"
#include "server/jobs/fan_out.h"

enum {
    ANSWER_TIMEOUT_MS = 30 * LH_SECOND_MS,
    LIST_TIMEOUT_MS = 10 * LH_SECOND_MS,
    MOST_PIECES = LH_DUMP_MOST_READ_BYTES / LH_FILE_PIECE_BYTES,
    MOST_LISTED = 4 * LH_MAX_DUMPS, // of one node
    MOST_TEXT_BYTES = 512,
};

static struct lh_error *error_of(const struct agent_call *call)
{
    if (!call->error)
        return NULL;
    return lh_error_new(call->error->code, "%s: %.*s", call->node, MOST_TEXT_BYTES,
                        call->error->message);
}

static struct lh_error *nonsense_from(const char *node)
{
    return lh_error_new(LH_MALFORMED, "%s: its agent's answer makes no sense", node);
}

static bool is_size(int64_t value)
{
    return value >= 0 && value <= LH_MOST_READING;
}

static bool is_time(int64_t unix_ms)
{
    return unix_ms >= 0 && unix_ms <= LH_LATEST_UNIX_MS;
}

static bool is_sensible(const Lh__Dump *told)
{
    bool has_name = lh_succeeded(lh_dump_name_parse(told->id, &(struct lh_dump_name){""}));
    bool has_sizes = told->core_bytes > 0 && told->compressed_bytes > 0;
    return has_name && (unsigned)told->state <= LH__DUMP__STATE__FAILED &&
           (has_sizes || told->state != LH__DUMP__STATE__READY) && is_size(told->pid) &&
           is_size(told->core_bytes) && is_size(told->compressed_bytes) &&
           is_size(told->pause_us) && is_time(told->time_unix_ms) && is_time(told->expires_unix_ms);
}

/// A checked copy, as people see it.
static struct lh_error *adopt(struct lh_arena *arena, const char *node, const Lh__Dump *told,
                              Lh__Dump **adopted)
{
    if (!is_sensible(told))
        return nonsense_from(node);
    Lh__Dump *dump = *adopted = lh_arena_copy(arena, told, sizeof *told);
    LH_TRY_ALLOC(dump);
    dump->base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(told->base.descriptor);
    dump->id = lh_dump_id_format(arena, node, told->id);
    dump->node = lh_arena_strdup(arena, node);
    LH_TRY_ALLOC(dump->id && dump->node && fan_out_adopt_text(arena, &dump->service) &&
                 fan_out_adopt_text(arena, &dump->trigger) &&
                 fan_out_adopt_text(arena, &dump->failure));
    return NULL;
}

/// For a command whose answer is the facts of its dump.
static struct lh_error *ask_about(const struct asking *asking, const struct lh_dump_id *id,
                                  const Lh__Command *command, Lh__Dump **dump)
{
    LH_AUTO(agent_call_deinit) struct agent_call call = {.node = id->node};
    roster_call(asking->api->roster, command, ANSWER_TIMEOUT_MS, NULL, &call, 1);
    LH_TRY(error_of(&call));
    if (call.result->n_dumps != 1 || !lh_text_equal(call.result->dumps[0]->id, id->name.text))
        return nonsense_from(id->node);
    return adopt(asking->arena, id->node, call.result->dumps[0], dump);
}

struct lh_error *answer_dump_plan(const struct asking *asking, const Lh__DumpPlanQuery *query,
                                  Lh__DumpPlan **reply)
{
    LH_TRY(lh_max_pause_check(query->max_pause_ms));
    const Lh__ProcessOutcome *process;
    LH_TRY(ask_for_one_process(asking, query->select, &process));
    struct lh_dump_name name = lh_dump_name_new();
    Lh__DumpOrder order = LH__DUMP_ORDER__INIT;
    order.id = name.text;
    order.pid = process->pid;
    LH_AUTO(agent_call_deinit) struct agent_call call = {.node = process->node};
    LH_TRY(call_until_cancelled(asking, *COMMAND(PLAN_DUMP, plan_dump, &order),
                                LH_CONTROL_TIMEOUT_MS, &call));
    const Lh__DumpPlan *told = call.result->dump_plan;
    if (!told || !is_size(told->bytes) || !is_size(told->pause_us))
        return nonsense_from(process->node);
    Lh__DumpPlan *plan = *reply = lh_pb_new(asking->arena, &lh__dump_plan__descriptor);
    LH_TRY_ALLOC(plan && (plan->id = lh_dump_id_format(asking->arena, process->node, name.text)));
    plan->node = process->node;
    plan->pid = process->pid;
    plan->start_ticks = told->start_ticks;
    plan->service = process->service;
    plan->bytes = told->bytes;
    plan->pause_us = told->pause_us;
    return permit_pause(
        (struct planned_pause){plan->node, plan->service, plan->pid, plan->bytes, plan->pause_us},
        query->max_pause_ms);
}

struct lh_error *answer_dump_take(const struct asking *asking, const Lh__DumpOrder *query,
                                  Lh__Dump **reply)
{
    struct lh_dump_id id;
    LH_TRY(lh_dump_id_parse(query->id, &id));
    LH_TRY(lh_max_pause_check(query->max_pause_ms));
    Lh__DumpOrder order = *query;
    order.id = id.name.text;
    return ask_about(asking, &id, COMMAND(TAKE_DUMP, take_dump, &order), reply);
}

static bool selects(const Lh__Selection *select, const Lh__Dump *dump)
{
    return (!select->has_pid || select->pid == dump->pid) &&
           (!select->service || lh_text_equal(select->service, dump->service));
}

static struct lh_error *gather(struct lh_arena *arena, const Lh__Selection *select,
                               const struct agent_call *call, Lh__DumpListReply *reply)
{
    const char *trouble = call->error ? call->error->message : NULL;
    for (size_t i = 0; !trouble && i < call->result->n_dumps; i++) {
        Lh__Dump *dump = call->result->dumps[i];
        if (i == MOST_LISTED || !is_sensible(dump)) {
            trouble = "its agent's answer makes no sense";
        } else if (selects(select, dump)) {
            LH_TRY(adopt(arena, call->node, dump, &dump));
            LH_TRY_ALLOC(LH_PB_ADD(arena, reply, dumps, dump));
        }
    }
    if (!trouble)
        return NULL;
    Lh__NodeFailure *failure = lh_pb_new(arena, &lh__node_failure__descriptor);
    LH_TRY_ALLOC(failure && LH_PB_ADD(arena, reply, unanswered, failure));
    failure->node = (char *)call->node;
    LH_TRY_ALLOC(failure->reason = lh_text_clean_copy(arena, trouble, MOST_TEXT_BYTES));
    return NULL;
}

static int compare_newest_first(const void *a, const void *b)
{
    const Lh__Dump *first = *(Lh__Dump *const *)a, *second = *(Lh__Dump *const *)b;
    int order = LH_COMPARE(second->time_unix_ms, first->time_unix_ms);
    return order ? order : strcmp(first->id, second->id);
}

static struct lh_error *list_selection(const struct asking *asking, const Lh__Selection *select,
                                       Lh__DumpListReply *reply)
{
    lh_texts nodes = {0};
    LH_TRY(name_nodes(asking, select, &nodes));
    LH_AUTO(agent_calls_deinit) agent_calls calls = {0};
    for (size_t i = 0; i < nodes.count; i++)
        LH_TRY(agent_calls_add(asking->arena, &calls, nodes.items[i], NULL));
    Lh__ListDumpsCommand all = LH__LIST_DUMPS_COMMAND__INIT;
    LH_TRY(agent_calls_make(asking->api->roster, COMMAND(LIST_DUMPS, list_dumps, &all),
                            LIST_TIMEOUT_MS, asking->is_cancelled, &calls));
    for (size_t i = 0; i < calls.count; i++)
        LH_TRY(gather(asking->arena, select, &calls.items[i], reply));
    lh_sort(reply->dumps, reply->n_dumps, sizeof(Lh__Dump *), compare_newest_first);
    return NULL;
}

struct lh_error *answer_dump_list(const struct asking *asking, const Lh__DumpListQuery *query,
                                  Lh__DumpListReply **reply)
{
    static const Lh__Selection everything = LH__SELECTION__INIT;
    LH_TRY_ALLOC(*reply = lh_pb_new(asking->arena, &lh__dump_list_reply__descriptor));
    if (!query->id)
        return list_selection(asking, query->select ? query->select : &everything, *reply);
    struct lh_dump_id id;
    LH_TRY(lh_dump_id_parse(query->id, &id));
    Lh__ListDumpsCommand one = LH__LIST_DUMPS_COMMAND__INIT;
    one.name = id.name.text;
    Lh__Dump *dump;
    LH_TRY(ask_about(asking, &id, COMMAND(LIST_DUMPS, list_dumps, &one), &dump));
    LH_TRY_ALLOC(LH_PB_ADD(asking->arena, *reply, dumps, dump));
    return NULL;
}

/// The node remembers the ticket, so any server can relay the pieces.
struct lh_error *answer_dump_open(const struct asking *asking, const Lh__DumpOpenQuery *query,
                                  Lh__DumpOpenReply **reply)
{
    struct lh_dump_id id;
    LH_TRY(lh_dump_id_parse(query->id, &id));
    Lh__OpenDumpCommand command = LH__OPEN_DUMP_COMMAND__INIT;
    command.name = id.name.text;
    if (getentropy(&command.ticket, sizeof command.ticket))
        return lh_error_errno(errno, "cannot make a ticket");
    LH_TRY_ALLOC(*reply = lh_pb_new(asking->arena, &lh__dump_open_reply__descriptor));
    (*reply)->ticket = command.ticket;
    return ask_about(asking, &id, COMMAND(OPEN_DUMP, open_dump, &command), &(*reply)->dump);
}

static struct lh_error *pass_on(struct lh_arena *arena, struct agent_call *call,
                                Lh__DumpReadReply *reply)
{
    LH_TRY(error_of(call));
    const Lh__FilePiece *piece = call->result->piece;
    uint64_t offset = call->command->read_dump->offset;
    if (piece && piece->file_bytes <= offset)
        return lh_error_new(LH_USAGE, "the dump ends before that offset");
    if (!piece ||
        piece->data.len != LH_MIN(piece->file_bytes - offset, (uint64_t)LH_FILE_PIECE_BYTES))
        return nonsense_from(call->node);
    agent_call_hand_over(call, arena);
    LH_TRY_ALLOC(LH_PB_ADD(arena, reply, pieces, piece->data));
    return NULL;
}

struct lh_error *answer_dump_read(const struct asking *asking, const Lh__DumpReadQuery *query,
                                  Lh__DumpReadReply **reply)
{
    struct lh_dump_id id;
    LH_TRY(lh_dump_id_parse(query->id, &id));
    if (!is_size(query->offset) || query->bytes < 1 || query->bytes > LH_DUMP_MOST_READ_BYTES)
        return lh_error_new(LH_USAGE, "the offset or the count of bytes is out of range");
    LH_TRY_ALLOC(*reply = lh_pb_new(asking->arena, &lh__dump_read_reply__descriptor));
    Lh__ReadDumpCommand reads[MOST_PIECES];
    LH_AUTO(agent_calls_deinit) agent_calls calls = {0};
    for (int64_t asked = 0; asked < query->bytes; asked += LH_FILE_PIECE_BYTES) {
        Lh__ReadDumpCommand *read = &reads[calls.count];
        lh__read_dump_command__init(read);
        read->ticket = query->ticket;
        read->offset = (uint64_t)(query->offset + asked);
        LH_TRY(
            agent_calls_add(asking->arena, &calls, id.node, COMMAND(READ_DUMP, read_dump, read)));
    }
    roster_call(asking->api->roster, NULL, ANSWER_TIMEOUT_MS, NULL, calls.items, calls.count);
    struct lh_error *err = NULL;
    for (size_t i = 0; !err && i < calls.count; i++)
        err = pass_on(asking->arena, &calls.items[i], *reply);
    if (!(*reply)->n_pieces)
        return err;
    // What has arrived is not wasted, and a failure that lasts is met again by the next query.
    lh_error_free(err);
    return NULL;
}

struct lh_error *answer_dump_remove(const struct asking *asking, const Lh__DumpRemoveQuery *query,
                                    Lh__Dump **reply)
{
    struct lh_dump_id id;
    LH_TRY(lh_dump_id_parse(query->id, &id));
    return ask_about(asking, &id, COMMAND(REMOVE_DUMP, remove_dump, id.name.text), reply);
}
