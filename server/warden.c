#include "server/warden.h"

#include <openssl/crypto.h>
#include <stdlib.h>

#include "base/log.h"
#include "proto/renewal.h"
#include "server/api/members.h"
#include "server/jobs/audit.h"
#include "server/store/members.h"
#include "server/trust.h"

enum { TICK_MS = 250, ROUND_MS = LH_SECOND_MS, RETRY_MS = LH_MINUTE_MS };

static const struct lh_identity first_operator = {LH_ROLE_OPERATOR, FIRST_OPERATOR};

/// What was issued while the clock was far ahead is not valid yet once that is set right.
static bool is_due(struct reissue reissue)
{
    int64_t now_unix_ms = lh_now_unix_ms();
    return now_unix_ms >= reissue.due_unix_ms || now_unix_ms < reissue.done_unix_ms;
}

static struct lh_error *certify_server(struct warden *warden)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_credentials own = {0};
    struct lh_term term;
    struct lh_tls **tls = &warden->plan.sessions->tls;
    int64_t now_unix_ms = lh_now_unix_ms();
    warden->of_server = (struct reissue){now_unix_ms, now_unix_ms + RETRY_MS};
    LH_TRY(trust_issue(&arena, &warden->plan.api->authority,
                       &(struct lh_identity){LH_ROLE_SERVER, "server"}, now_unix_ms, &own, &term));
    LH_TRY(*tls ? lh_tls_use(*tls, &own) : lh_tls_create_server(&own, tls));
    warden->of_server.due_unix_ms = lh_renewal_due_unix_ms(own.certificate, term);
    return NULL;
}

/// Whoever can read the state folder has the CA's key anyway, so these credentials lie there.
static struct lh_error *certify_operator(struct warden *warden)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_AUTO(transaction_end) struct transaction tx = {0};
    struct stored_member member = {.who = first_operator};
    LH_TRY(store_begin_write(warden->plan.api->store, &tx));
    LH_TRY(store_find_member(&tx, &member));
    int64_t joined_unix_ms = member.joined_unix_ms > member.void_until_unix_ms
                                 ? member.joined_unix_ms
                                 : LH_MAX(lh_now_unix_ms(), member.void_until_unix_ms + 1);
    struct lh_credentials credentials = {.server = warden->plan.local_address};
    struct lh_term term;
    LH_TRY(trust_issue(&arena, &warden->plan.api->authority, &first_operator, joined_unix_ms,
                       &credentials, &term));
    LH_TRY(store_put_member(&tx, &first_operator, term));
    LH_TRY(transaction_commit(&tx));
    LH_TRY(lh_credentials_save(warden->plan.operator_folder, &credentials));
    warden->operator_joined_unix_ms = joined_unix_ms;
    warden->of_operator = (struct reissue){term.issued_unix_ms,
                                           lh_renewal_due_unix_ms(credentials.certificate, term)};
    return NULL;
}

static struct lh_error *learn_revocations(struct warden *warden)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_AUTO(transaction_end) struct transaction tx = {0};
    stored_members revoked = {0};
    int64_t revision = warden->revision;
    LH_TRY(store_begin_read(warden->plan.api->store, &tx));
    LH_TRY(store_list_revocations(&tx, &arena, &revision, &revoked));
    for (size_t i = 0; i < revoked.count; i++)
        LH_TRY(revocations_add(warden->plan.api->revocations, &revoked.items[i].who,
                               revoked.items[i].void_until_unix_ms));
    warden->revision = revision;
    return NULL;
}

static struct lh_error *save_refusals(const struct warden *warden)
{
    if (!warden->refusals.count)
        return NULL;
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(warden->plan.api->store, &tx));
    for (size_t i = 0; i < warden->refusals.count; i++) {
        struct refusal *refusal = &warden->refusals.items[i];
        Lh__AuditEntry entry = audit_entry(&refusal->caller, refusal->action);
        entry.time_unix_ms = refusal->time_unix_ms;
        entry.outcome = LH__AUDIT_ENTRY__OUTCOME__REFUSED;
        entry.result = refusal->why;
        LH_TRY(audit_add(&tx, AUDIT_REFUSALS, &entry));
    }
    return transaction_commit(&tx);
}

static void flush_refusals(struct warden *warden)
{
    lh_log_error(LH_LOG_ERROR, save_refusals(warden), "cannot add %zu refusals to the audit log",
                 warden->refusals.count);
    free(warden->refusals.items);
    warden->refusals = (refusal_list){0};
}

static struct lh_error *keep_up(struct warden *warden)
{
    LH_TRY(lh_error_wrap(learn_revocations(warden), "looking for revocations"));
    if (!is_due(warden->of_operator) &&
        warden->operator_joined_unix_ms >
            revocations_void_until(warden->plan.api->revocations, &first_operator))
        return NULL;
    return lh_error_wrap(certify_operator(warden), "writing the credentials of " FIRST_OPERATOR);
}

static void run_round(uv_work_t *round)
{
    struct warden *warden = round->data;
    struct lh_error *err = keep_up(warden);
    enum lh_log_level level = warden->is_failing ? LH_LOG_DEBUG : LH_LOG_ERROR;
    warden->is_failing = err != NULL;
    lh_log_error(level, err, "will keep trying");
    flush_refusals(warden);
    // libuv's threads end after OpenSSL's exit handler, too late to free what it keeps for them.
    OPENSSL_thread_stop();
}

static void end_round(uv_work_t *round, LH_UNUSED int status)
{
    ((struct warden *)round->data)->is_in_round = false;
}

static void on_tick(uv_timer_t *timer)
{
    struct warden *warden = timer->data;
    struct gate *gate = warden->plan.sessions->gate;
    gate_tick(gate);
    if (is_due(warden->of_server))
        lh_log_error(LH_LOG_ERROR, certify_server(warden), "cannot renew the server's certificate");
    if (warden->is_in_round || lh_now_boot_ms() < warden->round_due_boot_ms)
        return;
    warden->round_due_boot_ms = lh_now_boot_ms() + ROUND_MS;
    warden->refusals = gate_take_refusals(gate);
    warden->is_in_round = true;
    uv_queue_work(timer->loop, &warden->round, run_round, end_round);
}

/// Those of an earlier start will do for now, so that a full disk does not keep the server down.
static bool has_operator_credentials(const struct warden *warden)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    return lh_succeeded(
        lh_credentials_load(&arena, warden->plan.operator_folder, &(struct lh_credentials){0}));
}

struct lh_error *warden_start(struct warden *warden, struct warden_plan plan)
{
    *warden = (struct warden){.plan = plan, .round.data = warden};
    LH_TRY(certify_server(warden));
    LH_TRY(learn_revocations(warden));
    struct lh_error *err = keep_up(warden);
    if (err && !has_operator_credentials(warden))
        return err;
    warden->is_failing = err != NULL;
    lh_log_error(LH_LOG_ERROR, err, "will keep trying");
    uv_timer_init(plan.sessions->loop, &warden->timer);
    warden->timer.data = warden;
    uv_timer_start(&warden->timer, on_tick, TICK_MS, TICK_MS);
    return NULL;
}

void warden_stop(struct warden *warden)
{
    if (!warden->timer.data)
        return;
    uv_close((uv_handle_t *)&warden->timer, NULL);
    while (warden->is_in_round)
        uv_run(warden->plan.sessions->loop, UV_RUN_ONCE);
    warden->refusals = gate_take_refusals(warden->plan.sessions->gate);
    flush_refusals(warden);
}
