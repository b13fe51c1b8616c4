#include "server/web/porter.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/log.h"
#include "base/random.h"
#include "server/hub/allowance.h"
#include "server/hub/gate.h"
#include "server/jobs/audit.h"
#include "server/web/crew.h"

enum rate { QUERIES, FAILURES, LOGINS, REPEATS, NOTES, RATES };

struct porter {
    struct store *store;
    struct crew *scribe;
    atomic_size_t notes_waiting;
    uint64_t seed;
    pthread_mutex_t lock;
    struct allowance rates[RATES];
};

struct note {
    struct task task;
    struct porter *porter;
    struct refusal refusal;
};

struct lh_error *porter_create(struct store *store, int64_t query_rate, struct porter **porter)
{
    LH_TRY_ALLOC(*porter = malloc(sizeof **porter));
    **porter = (struct porter){
        .store = store,
        .seed = lh_random(),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .rates = {[QUERIES] = {.per_second = (double)query_rate, .burst_ms = QUERY_BURST_MS},
                  [FAILURES] = allowance_per_minute(PORTER_FAILURES_PER_MINUTE),
                  [LOGINS] = allowance_per_minute(PORTER_LOGINS_PER_MINUTE),
                  [REPEATS] = allowance_per_minute(1),
                  [NOTES] = {.per_second = NOTES_PER_SECOND, .burst_ms = QUERY_BURST_MS}}};
    return crew_create(1, &(*porter)->scribe);
}

void porter_destroy(struct porter *porter)
{
    if (!porter)
        return;
    crew_destroy(porter->scribe);
    for (size_t i = 0; i < RATES; i++)
        allowance_deinit(&porter->rates[i]);
    pthread_mutex_destroy(&porter->lock);
    free(porter);
}

void porter_set_query_rate(struct porter *porter, int64_t query_rate)
{
    pthread_mutex_lock(&porter->lock);
    porter->rates[QUERIES].per_second = (double)query_rate;
    pthread_mutex_unlock(&porter->lock);
}

static bool take(struct porter *porter, enum rate rate, uint64_t key)
{
    pthread_mutex_lock(&porter->lock);
    bool is_allowed = allowance_take(&porter->rates[rate], key, lh_now_boot_ms());
    pthread_mutex_unlock(&porter->lock);
    return is_allowed;
}

static uint64_t key_of(const struct porter *porter, const struct lh_identity *who)
{
    return lh_hash_text(lh_hash_add(porter->seed, who->role), who->name);
}

static void write_note(struct task *task)
{
    struct note *note = LH_CONTAINER_OF(task, struct note, task);
    Lh__AuditEntry entry = audit_entry(&note->refusal.caller, note->refusal.action);
    entry.time_unix_ms = note->refusal.time_unix_ms;
    entry.outcome = LH__AUDIT_ENTRY__OUTCOME__REFUSED;
    entry.result = note->refusal.why;
    audit_save(note->porter->store, &entry, &(struct audit_place){.series = AUDIT_REFUSALS});
    note->porter->notes_waiting--;
    free(note);
}

void porter_note(struct porter *porter, const struct caller *caller, uint64_t source,
                 const char *action, const char *why)
{
    uint64_t key = lh_hash_text(lh_hash_add(key_of(porter, &caller->identity), source), why);
    bool is_due = porter->notes_waiting < MOST_NOTES_WAITING && take(porter, REPEATS, key) &&
                  take(porter, NOTES, 0);
    struct note *note = is_due ? malloc(sizeof *note) : NULL;
    if (!note)
        return;
    *note = (struct note){
        .task.run = write_note,
        .porter = porter,
        .refusal = {.time_unix_ms = lh_now_unix_ms(), .caller = *caller, .action = action}};
    snprintf(note->refusal.why, sizeof note->refusal.why, "%s", why);
    porter->notes_waiting++;
    struct lh_error *err = crew_add(porter->scribe, &note->task);
    if (!err)
        return;
    lh_log_error(LH_LOG_ERROR, err, "cannot note a refusal");
    porter->notes_waiting--;
    free(note);
}

bool porter_allows_failure(struct porter *porter, uint64_t source)
{
    return take(porter, FAILURES, source);
}

bool porter_allows_login(struct porter *porter, const struct lh_identity *who)
{
    return take(porter, LOGINS, key_of(porter, who));
}

bool porter_allows_query(struct porter *porter, const struct lh_identity *who)
{
    return take(porter, QUERIES, key_of(porter, who));
}
