#include "server/jobs/audit.h"

#include <stdio.h>

#include "base/log.h"
#include "base/text.h"
#include "proto/audit.h"
#include "proto/token.h"

enum { MAX_TEXT_BYTES = 400 };

void audit_blot(char *text)
{
    lh_token_blot(text);
    while (text && (text = strstr(text, "://"))) {
        text += strlen("://");
        memset(text, 'x', strcspn(text, " "));
    }
}

Lh__AuditEntry audit_entry(const struct caller *caller, const char *action)
{
    Lh__AuditEntry entry = LH__AUDIT_ENTRY__INIT;
    entry.time_unix_ms = lh_now_unix_ms();
    entry.action = (char *)action;
    entry.address = *caller->address ? (char *)caller->address : NULL;
    if (caller->identity.role != LH_ROLE_NONE) {
        entry.who = (char *)caller->identity.name;
        entry.role = entry.address ? (char *)lh_role_name(caller->identity.role) : AUDIT_JOB_ROLE;
    }
    return entry;
}

static struct lh_error *make_safe(struct lh_arena *arena, Lh__AuditEntry *entry)
{
    char **texts[] = {&entry->details, &entry->result};
    for (size_t i = 0; i < LH_COUNT(texts); i++) {
        if (*texts[i])
            LH_TRY_ALLOC(*texts[i] = lh_text_clean_copy(arena, *texts[i], MAX_TEXT_BYTES));
        audit_blot(*texts[i]);
    }
    return NULL;
}

static struct lh_error *put(struct transaction *tx, Lh__AuditEntry entry, struct audit_place *place)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_TRY(make_safe(&arena, &entry));
    return place->number ? store_conclude_audit(tx, *place, &entry)
                         : store_add_audit(tx, &entry, AUDIT_KEPT_PER_SERIES, place);
}

struct lh_error *audit_add(struct transaction *tx, enum audit_series series,
                           const Lh__AuditEntry *entry)
{
    return put(tx, *entry, &(struct audit_place){.series = series});
}

static struct lh_error *commit(struct store *store, const Lh__AuditEntry *entry,
                               struct audit_place *place)
{
    struct audit_place taken = *place;
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(store, &tx));
    LH_TRY(put(&tx, *entry, &taken));
    LH_TRY(transaction_commit(&tx));
    *place = taken;
    return NULL;
}

static const char *or_dash(const char *text)
{
    return text ? text : "-";
}

void audit_save(struct store *store, const Lh__AuditEntry *entry, struct audit_place *place)
{
    struct lh_error *err = commit(store, entry, place);
    char details[MAX_TEXT_BYTES];
    snprintf(details, sizeof details, "%s", or_dash(entry->details));
    audit_blot(details);
    lh_log_error(LH_LOG_ERROR, err, "cannot add to the audit log: %s from %s: %s %s: %s",
                 or_dash(entry->who), or_dash(entry->address), entry->action, details,
                 lh_pb_enum_name(&lh__audit_entry__outcome__descriptor, entry->outcome).text);
}

void audit_order(struct store *store, struct audited_order order)
{
    struct caller job = {.identity.role = LH_ROLE_OPERATOR};
    snprintf(job.identity.name, sizeof job.identity.name, "%s", order.job);
    Lh__AuditEntry entry = audit_entry(&job, order.action);
    entry.details = (char *)order.details;
    entry.outcome = LH__AUDIT_ENTRY__OUTCOME__DONE;
    char result[MAX_TEXT_BYTES];
    if (order.failures) {
        entry.outcome = order.failures < order.orders ? LH__AUDIT_ENTRY__OUTCOME__PARTIAL
                                                      : LH__AUDIT_ENTRY__OUTCOME__FAILED;
        snprintf(result, sizeof result, "%zu of %zu not done: %s", order.failures, order.orders,
                 or_dash(order.example));
        entry.result = result;
    }
    audit_save(store, &entry, &(struct audit_place){.series = AUDIT_JOBS});
}
