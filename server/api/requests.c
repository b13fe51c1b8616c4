#include "server/api/requests.h"

#include "base/log.h"
#include "proto/varint.h"
#include "server/api/enrolment.h"
#include "server/jobs/audit.h"

enum { PIECE_BYTES = 256 * LH_KIB, WIRE_TYPE_BITS = 3 };

#define MAX_ANSWER_BYTES LH_GIB

/// `arena` must be zeroed.
static struct lh_error *unpack_query(const Lh__Envelope *envelope, struct lh_arena *arena,
                                     Lh__Query **query)
{
    struct lh_bytes packed = lh_bytes_of_pb(envelope->request->query);
    *arena = lh_pb_arena_for(packed.len);
    return lh_pb_unpack(arena, &lh__query__descriptor, packed, query);
}

static struct lh_error *compute(const struct api *api, const struct work *work,
                                struct lh_arena *arena, struct lh_bytes *packed)
{
    if (work->is_cancelled)
        return lh_error_new(LH_FAILED, "the query was cancelled");
    // It may have waited for a thread since the gate let it by.
    if (work->caller.term.joined_unix_ms <=
        revocations_void_until(api->revocations, &work->caller.identity))
        return revocation_error(&work->caller.identity);
    struct asking asking = {api,
                            &work->caller.identity,
                            arena,
                            &work->is_cancelled,
                            work->caller.address,
                            work->caller.term.joined_unix_ms};
    LH_AUTO(lh_arena_deinit) struct lh_arena question = {0};
    Lh__Query *query;
    LH_TRY(unpack_query(work->message->envelope, &question, &query));
    Lh__Answer answer;
    LH_TRY(api_answer(&asking, query, &answer));
    return lh_pb_pack(arena, &answer.base, packed);
}

static void handle_request(const struct requests *requests, const struct work *work)
{
    Lh__Reply reply = LH__REPLY__INIT;
    reply.id = work->message->envelope->request->id;
    Lh__Envelope envelope = LH__ENVELOPE__INIT;
    envelope.body_case = LH__ENVELOPE__BODY_REPLY;
    envelope.reply = &reply;

    LH_AUTO(lh_arena_deinit) struct lh_arena arena = lh_arena_with_limit(MAX_ANSWER_BYTES);
    struct lh_bytes rest = {0};
    struct lh_error *err = compute(requests->api, work, &arena, &rest);
    if (err && err->code == LH_NO_MEMORY)
        err = lh_error_wrap(err, "the answer is too large; select fewer processes or less time");
    for (; rest.len > PIECE_BYTES; rest.data += PIECE_BYTES, rest.len -= PIECE_BYTES) {
        LH_PB_SET(&reply, piece, lh_pb_of_bytes((struct lh_bytes){rest.data, PIECE_BYTES}));
        mailbox_send(requests->mailbox, work->origin.session, &envelope);
    }
    Lh__Failure failure;
    if (err) {
        failure = lh_failure_of_error(err);
        reply.failure = &failure;
    } else {
        LH_PB_SET(&reply, piece, lh_pb_of_bytes(rest));
    }
    reply.last = true;
    mailbox_answer(requests->mailbox, work->origin, &envelope);
    if (!err)
        return;
    char why[512];
    snprintf(why, sizeof why, "%s", err->message);
    lh_error_free(err);
    audit_blot(why);
    lh_log(LH_LOG_DEBUG, "a query of %s: %s", work->caller.identity.name, why);
}

static void handle_enrolment(const struct requests *requests, const struct work *work)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    Lh__Enrolled enrolled = LH__ENROLLED__INIT;
    enrolled.authority = (char *)requests->api->authority.certificate;
    const Lh__Envelope *request = work->message->envelope;
    struct lh_error *err =
        request->body_case == LH__ENVELOPE__BODY_ENROL
            ? enrol(requests->api, &arena, &work->caller, request->enrol, &enrolled.certificate)
            : renew(requests->api, &arena, &work->caller, request->renew, &enrolled.certificate);
    if (err) {
        mailbox_refuse(requests->mailbox, work->origin, err);
        return;
    }
    Lh__Envelope envelope = LH__ENVELOPE__INIT;
    envelope.body_case = LH__ENVELOPE__BODY_ENROLLED;
    envelope.enrolled = &enrolled;
    mailbox_answer(requests->mailbox, work->origin, &envelope);
}

static void handle_all(void *requests, struct work *list)
{
    for (const struct work *work = list; work; work = work->next) {
        if (work->message->envelope->body_case != LH__ENVELOPE__BODY_REQUEST)
            handle_enrolment(requests, work);
        else
            handle_request(requests, work);
    }
}

enum query_sort requests_sort_of(Lh__Query__BodyCase member)
{
    switch (member) {
    case LH__QUERY__BODY_SNAPSHOT:
    case LH__QUERY__BODY_CONTROL:
    case LH__QUERY__BODY_BACKUP:
    case LH__QUERY__BODY_BACKUP_PIECE:
    case LH__QUERY__BODY_DUMP_PLAN:
    case LH__QUERY__BODY_DUMP_TAKE:
    case LH__QUERY__BODY_DUMP_LIST:
    case LH__QUERY__BODY_DUMP_OPEN:
    case LH__QUERY__BODY_DUMP_READ:
    case LH__QUERY__BODY_DUMP_REMOVE:
    case LH__QUERY__BODY_HUNT_START:
    case LH__QUERY__BODY_NOTIFY_TEST:
    case LH__QUERY__BODY_SCHEDULE_RUN:
    case LH__QUERY__BODY_SCHEDULE_REPORT:
    case LH__QUERY__BODY_SYMBOLS_PIECE:
    case LH__QUERY__BODY_SYMBOLS_ADD:
    case LH__QUERY__BODY_SYMBOLS_WAIT:
    case LH__QUERY__BODY_TRIGGER_ADD:
    case LH__QUERY__BODY_TRIGGER_REMOVE:
    case LH__QUERY__BODY_WHY:
    case LH__QUERY__BODY_WHY_PLAN:
        return SORT_WAITING;
    case LH__QUERY__BODY_COUNTERS:
    case LH__QUERY__BODY_TOP:
    case LH__QUERY__BODY_DIFF:
    case LH__QUERY__BODY_LEAKS:
    case LH__QUERY__BODY_SHOW:
    case LH__QUERY__BODY_IMPORT_FILES:
    case LH__QUERY__BODY_SYMBOLS_MISSING:
    case LH__QUERY__BODY_TRIAGE:
    case LH__QUERY__BODY_EXPORT_FILE:
    case LH__QUERY__BODY_FLAME:
        return SORT_LOADING;
    default:
        return SORT_QUICK;
    }
}

/// By its tag alone. None if anything follows it, which could replace it.
static Lh__Query__BodyCase sole_member(struct lh_bytes query)
{
    struct lh_reader in = lh_reader_of(query);
    uint64_t tag = lh_pb_read_varint(&in), len = lh_pb_read_varint(&in);
    bool is_sole = !in.failed && tag <= UINT32_MAX && len == lh_reader_left(&in);
    return is_sole ? (Lh__Query__BodyCase)(tag >> WIRE_TYPE_BITS) : LH__QUERY__BODY__NOT_SET;
}

/// This runs on the loop's thread, so it unpacks a query only where a field decides.
static size_t sort_of(const Lh__Envelope *envelope)
{
    if (envelope->body_case != LH__ENVELOPE__BODY_REQUEST)
        return SORT_QUICK;
    Lh__Query__BodyCase member = sole_member(lh_bytes_of_pb(envelope->request->query));
    if (member && member != LH__QUERY__BODY_COUNTERS && member != LH__QUERY__BODY_WHY_PLAN)
        return requests_sort_of(member);
    LH_AUTO(lh_arena_deinit) struct lh_arena question = {0};
    Lh__Query *query;
    if (!lh_succeeded(unpack_query(envelope, &question, &query)))
        return SORT_QUICK; // its thread finds the flaw again, and answers with it
    if (query->body_case == LH__QUERY__BODY_COUNTERS && query->counters->now)
        return SORT_WAITING;
    if (query->body_case == LH__QUERY__BODY_WHY_PLAN && query->why_plan->id)
        return SORT_LOADING;
    return requests_sort_of(query->body_case);
}

/// A query can wait a minute for agents, or long for its turn to load. Each sort has threads of its
/// own, so that such waits hold up only their like.
struct lh_error *requests_start(struct requests *requests, struct work_queue **queue)
{
    static const size_t threads[SORT_COUNT] = {
        [SORT_QUICK] = 8, [SORT_WAITING] = 16, [SORT_LOADING] = 8};
    size_t total = threads[SORT_QUICK] + threads[SORT_WAITING] + threads[SORT_LOADING];
    LH_TRY(work_queue_create(total, 1, handle_all, requests, queue));
    work_queue_ration(*queue, (struct work_rations){sort_of, threads});
    return NULL;
}
