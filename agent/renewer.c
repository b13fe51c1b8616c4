#include "agent/renewer.h"

#include <stdlib.h>

#include "base/calendar.h"
#include "base/log.h"
#include "proto/renewal.h"

// It looks at the wall clock at least this often, since that may be set.
enum { FIRST_RETRY_MS = 250, LONGEST_WAIT_MS = 10 * LH_MINUTE_MS, PATIENCE_MS = LH_MINUTE_MS };

struct renewer {
    struct renewer_config config;
    struct lh_arena arena; // of `credentials`
    struct lh_credentials credentials;
    int64_t due_unix_ms, expires_unix_ms;
    int64_t quiet_until_boot_ms; // a failure may last for months, so it is told once a day
    int64_t retry_ms;            // 0 unless the last try failed
    bool has_told_of_expiry, has_timer, is_closing;
    uv_timer_t timer; // until the next look, or until the answer is overdue

    // One try.
    struct lh_arena try_arena;
    struct lh_tls *tls;
    struct lh_link *link;
    char *key;
};

static struct lh_error *adopt(struct renewer *renewer, struct lh_credentials credentials)
{
    struct lh_term term;
    LH_TRY(lh_certificate_term(credentials.certificate, &term));
    struct lh_arena arena = {0};
    credentials.authority = lh_arena_strdup(&arena, credentials.authority);
    credentials.certificate = lh_arena_strdup(&arena, credentials.certificate);
    credentials.key = lh_arena_strdup(&arena, credentials.key);
    if (!credentials.authority || !credentials.certificate || !credentials.key) {
        lh_arena_deinit(&arena);
        return lh_error_no_memory();
    }
    lh_arena_deinit(&renewer->arena);
    renewer->arena = arena;
    renewer->credentials = credentials;
    renewer->expires_unix_ms = term.expires_unix_ms;
    renewer->quiet_until_boot_ms = 0;
    renewer->due_unix_ms = lh_renewal_due_unix_ms(credentials.certificate, term);
    return NULL;
}

static void free_if_done(struct renewer *renewer)
{
    if (renewer->link || renewer->has_timer)
        return;
    lh_arena_deinit(&renewer->arena);
    free(renewer);
}

static void on_look_due(uv_timer_t *timer);

static void look_in(struct renewer *renewer, int64_t wait_ms)
{
    wait_ms = LH_MIN(LH_MAX(wait_ms, FIRST_RETRY_MS), LONGEST_WAIT_MS);
    uv_timer_start(&renewer->timer, on_look_due, (uint64_t)wait_ms, 0);
}

/// Takes `why`, which is NULL if it went well.
static void end_try(struct renewer *renewer, struct lh_error *why)
{
    renewer->link = NULL;
    lh_tls_destroy(renewer->tls);
    renewer->tls = NULL;
    lh_arena_deinit(&renewer->try_arena);
    if (renewer->is_closing) {
        lh_error_free(why);
        free_if_done(renewer);
        return;
    }
    bool is_news = why && lh_now_boot_ms() >= renewer->quiet_until_boot_ms;
    if (is_news)
        renewer->quiet_until_boot_ms = lh_now_boot_ms() + LH_DAY_MS;
    renewer->retry_ms = why ? LH_MIN(2 * renewer->retry_ms + FIRST_RETRY_MS, LONGEST_WAIT_MS) : 0;
    // A clock that is ahead of the server's makes a new certificate look due at once.
    bool seems_due = lh_now_unix_ms() >= renewer->due_unix_ms;
    look_in(renewer, !why && seems_due ? LH_MINUTE_MS : renewer->retry_ms);
    lh_log_error(is_news ? LH_LOG_WARNING : LH_LOG_DEBUG, why,
                 "cannot renew this node's certificate, which ends at %s, and will keep trying",
                 lh_format_rfc3339(renewer->expires_unix_ms).text);
}

static void on_opened(void *owner)
{
    struct renewer *renewer = owner;
    Lh__Envelope request;
    struct lh_error *err = lh_renewal_begin(&renewer->try_arena, &renewer->key, &request);
    if (err)
        lh_link_refuse(renewer->link, err);
    else
        lh_link_send(renewer->link, &request);
}

static struct lh_error *take_answer(struct renewer *renewer, const Lh__Envelope *answer)
{
    struct lh_credentials renewed = renewer->credentials;
    LH_TRY(lh_renewal_finish(&renewer->try_arena, renewer->key, answer, &renewed));
    LH_TRY(lh_credentials_update(renewed.folder, &renewed));
    LH_TRY(lh_tls_use(renewer->config.tls, &renewed));
    LH_TRY(adopt(renewer, renewed));
    lh_log(LH_LOG_INFO, "renewed this node's certificate");
    return NULL;
}

static void on_received(void *owner, struct lh_message *message)
{
    struct renewer *renewer = owner;
    lh_link_refuse(renewer->link, take_answer(renewer, message->envelope));
    lh_message_destroy(message);
}

static void on_closed(void *owner, struct lh_error *why)
{
    end_try(owner, why);
}

static void on_answer_overdue(uv_timer_t *timer)
{
    struct renewer *renewer = timer->data;
    lh_link_refuse(renewer->link, lh_error_new(LH_UNAVAILABLE, "no certificate came"));
}

static struct lh_error *begin_try(struct renewer *renewer)
{
    static const struct lh_link_events events = {
        .opened = on_opened, .received = on_received, .closed = on_closed};
    LH_TRY(lh_tls_create_client(&renewer->credentials, &renewer->tls));
    LH_TRY(lh_link_dial(renewer->timer.loop, renewer->tls,
                        renewer->config.server_in_use(renewer->config.owner), &events, renewer,
                        &renewer->link));
    uv_timer_start(&renewer->timer, on_answer_overdue, PATIENCE_MS, 0);
    return NULL;
}

static void on_look_due(uv_timer_t *timer)
{
    struct renewer *renewer = timer->data;
    int64_t now_unix_ms = lh_now_unix_ms();
    if (now_unix_ms < renewer->due_unix_ms) {
        look_in(renewer, renewer->due_unix_ms - now_unix_ms);
        return;
    }
    // It tries all the same, since only the server's clock counts.
    struct lh_error *err = lh_renewal_check_in_time(&renewer->credentials, now_unix_ms);
    enum lh_log_level level = renewer->has_told_of_expiry ? LH_LOG_DEBUG : LH_LOG_ERROR;
    renewer->has_told_of_expiry = err != NULL;
    lh_log_error(level, err, "this node cannot report");
    if ((err = begin_try(renewer)))
        end_try(renewer, err);
}

struct lh_error *renewer_create(uv_loop_t *loop, struct renewer_config config,
                                struct renewer **created)
{
    struct renewer *renewer = malloc(sizeof *renewer);
    LH_TRY_ALLOC(renewer);
    *renewer = (struct renewer){.config = config, .has_timer = true};
    struct lh_error *err = adopt(renewer, *config.credentials);
    if (err) {
        free(renewer);
        return err;
    }
    uv_timer_init(loop, &renewer->timer);
    renewer->timer.data = renewer;
    uv_timer_start(&renewer->timer, on_look_due, 0, 0);
    *created = renewer;
    return NULL;
}

static void on_timer_closed(uv_handle_t *handle)
{
    struct renewer *renewer = handle->data;
    renewer->has_timer = false;
    free_if_done(renewer);
}

void renewer_close(struct renewer *renewer)
{
    if (!renewer)
        return;
    renewer->is_closing = true;
    uv_close((uv_handle_t *)&renewer->timer, on_timer_closed);
    if (renewer->link)
        lh_link_close(renewer->link);
}
