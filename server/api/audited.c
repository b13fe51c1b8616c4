#include "server/api/audited.h"

#include <inttypes.h>

#include "base/text.h"
#include "proto/audit.h"
#include "proto/why.h"
#include "server/api/describe.h"
#include "server/jobs/audit.h"

static void sum_up_control(struct lh_arena *arena, const Lh__ControlReply *reply,
                           Lh__AuditEntry *entry)
{
    size_t refused = 0;
    const char *reason = reply->n_unanswered ? reply->unanswered[0]->reason : NULL;
    for (size_t i = 0; i < reply->n_processes; i++)
        if (reply->processes[i]->outcome == LH__OUTCOME__REFUSED && !refused++)
            reason = reply->processes[i]->reason;
    for (size_t i = 0; i < reply->n_units; i++)
        if (reply->units[i]->outcome == LH__OUTCOME__REFUSED && !refused++)
            reason = reply->units[i]->reason;
    size_t done = reply->n_processes + reply->n_units - refused;
    if (reply->complete) {
        entry->result = lh_arena_printf(arena, "%zu done", done);
        return;
    }
    entry->outcome = done ? LH__AUDIT_ENTRY__OUTCOME__PARTIAL : LH__AUDIT_ENTRY__OUTCOME__FAILED;
    entry->result =
        lh_arena_printf(arena, "%zu done, %zu refused, %zu unanswered%s%s", done, refused,
                        reply->n_unanswered, reason ? ": " : "", reason ? reason : "");
}

static char *name_process(struct lh_arena *arena, const Lh__Dump *dump)
{
    return lh_arena_printf(arena, "%s, pid %" PRId64, dump->service, dump->pid);
}

static char *sum_up_import(struct lh_arena *arena, const Lh__ImportReply *reply)
{
    char *node = reply->n_snapshots  ? reply->snapshots[0]->node
                 : reply->n_counters ? reply->counters[0]->node
                                     : NULL;
    return lh_arena_printf(arena, "added %" PRId64 " snapshot%s and %" PRId64 " sample%s%s%s",
                           reply->snapshots_added, lh_plural((uint64_t)reply->snapshots_added),
                           reply->samples_added, lh_plural((uint64_t)reply->samples_added),
                           node ? ", the first on " : "", node ? node : "");
}

static void sum_up(struct lh_arena *arena, const Lh__Answer *answer, Lh__AuditEntry *entry)
{
    entry->outcome = LH__AUDIT_ENTRY__OUTCOME__DONE;
    if (answer->body_case == LH__ANSWER__BODY_CONTROL)
        sum_up_control(arena, answer->control, entry);
    else if (answer->body_case == LH__ANSWER__BODY_NOTIFY_TEST && !answer->notify_test->delivered)
        entry->outcome = LH__AUDIT_ENTRY__OUTCOME__FAILED;
    else if (answer->body_case == LH__ANSWER__BODY_TOKEN)
        entry->result = lh_arena_printf(arena, "token %s", answer->token->id);
    else if (answer->body_case == LH__ANSWER__BODY_HUNT_START)
        entry->result = lh_arena_printf(arena, "hunt %s", answer->hunt_start->id);
    else if (answer->body_case == LH__ANSWER__BODY_IMPORT_FILES)
        entry->result = sum_up_import(arena, answer->import_files);
    else if (answer->body_case == LH__ANSWER__BODY_WHY)
        entry->result =
            lh_arena_printf(arena, "paused for %s", lh_format_pause(answer->why->pause_us).text);
    else if (answer->body_case == LH__ANSWER__BODY_DUMP_TAKE)
        entry->result = name_process(arena, answer->dump_take);
    else if (answer->body_case == LH__ANSWER__BODY_DUMP_OPEN)
        entry->result = name_process(arena, answer->dump_open->dump);
    else if (answer->body_case == LH__ANSWER__BODY_SYMBOLS_ADD)
        entry->result = lh_arena_strdup(arena, lh_pb_enum_name(&lh__added_file__outcome__descriptor,
                                                               answer->symbols_add->outcome)
                                                   .text);
    else if (answer->body_case == LH__ANSWER__BODY_SNAPSHOT)
        entry->result = lh_arena_printf(arena, "%zu snapshot%s", answer->snapshot->n_snapshots,
                                        lh_plural(answer->snapshot->n_snapshots));
}

static struct caller caller_of(const struct asking *asking)
{
    struct caller caller = {.identity = *asking->caller};
    snprintf(caller.address, sizeof caller.address, "%s", asking->address ? asking->address : "");
    return caller;
}

struct lh_error *check_unread_query(const struct asking *asking, const struct rule *rule)
{
    struct lh_error *err = rule_check(rule, asking->caller);
    if (!err)
        return NULL;
    struct caller caller = caller_of(asking);
    Lh__AuditEntry entry = audit_entry(&caller, rule->action);
    entry.outcome = LH__AUDIT_ENTRY__OUTCOME__REFUSED;
    entry.result = (char *)err->message;
    audit_save(asking->api->store, &entry, &(struct audit_place){.series = AUDIT_REFUSALS});
    return err;
}

struct lh_error *answer_audited(const struct asking *asking, const Lh__Query *query,
                                answer_fn *handle, Lh__Answer *answer)
{
    const struct rule *rule = rule_of(query);
    struct lh_error *err = rule_check(rule, asking->caller);
    if (!err && !rule->is_audited)
        return handle(asking, query, answer);

    struct caller caller = caller_of(asking);
    LH_AUTO(lh_buffer_deinit) struct lh_buffer details = {0};
    describe_query(query, &details);
    Lh__AuditEntry entry = audit_entry(&caller, rule ? rule->action : AUDIT_QUERY);
    entry.details = details.len ? (char *)lh_buffer_text(&details) : NULL;
    struct audit_place place = {.series = asking->address ? AUDIT_COMMANDS : AUDIT_JOBS};
    if (err) {
        place.series = AUDIT_REFUSALS;
        entry.outcome = LH__AUDIT_ENTRY__OUTCOME__REFUSED;
    } else {
        audit_save(asking->api->store, &entry, &place);
        entry.outcome = LH__AUDIT_ENTRY__OUTCOME__FAILED;
        err = handle(asking, query, answer);
    }
    if (err)
        entry.result = (char *)err->message;
    else
        sum_up(asking->arena, answer, &entry);
    audit_save(asking->api->store, &entry, &place);
    return err;
}

struct lh_error *answer_audit(const struct asking *asking, const Lh__AuditQuery *query,
                              Lh__AuditReply **reply)
{
    if (query->has_since_unix_ms && query->has_until_unix_ms &&
        query->since_unix_ms > query->until_unix_ms)
        return lh_error_new(LH_USAGE, "--since is later than --until");
    LH_TRY_ALLOC(*reply = lh_pb_new(asking->arena, &lh__audit_reply__descriptor));
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    return store_list_audit(&tx, asking->arena, query, *reply);
}
