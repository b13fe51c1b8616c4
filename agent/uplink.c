#include "agent/uplink.h"

#include <inttypes.h>
#include <stdlib.h>

#include "agent/redial.h"
#include "agent/renewer.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/manager.h"
#include "base/random.h"
#include "base/text.h"
#include "proto/endpoint.h"

enum { WELCOME_PATIENCE_MS = 30 * LH_SECOND_MS };
enum { ENOUGH_UNSENT_BYTES = 16 * LH_KIB }; // the rest waits in the spool, and not in memory

struct window {
    struct {
        uint64_t sequence;
        size_t bytes;
    } reports[UPLINK_WINDOW_REPORTS]; // a ring
    size_t first, count, bytes;
    uint64_t last_sequence;
};

struct uplink {
    struct uplink_config config;
    struct lh_tls *tls;
    struct renewer *renewer;
    struct lh_link *link;
    uv_timer_t timer; // until the next try, or until the welcome is overdue
    struct lh_endpoint_list servers;
    struct redial redial;
    struct window window;
    bool is_welcomed, is_reconnecting, is_closing, has_timer;
};

static void free_if_done(struct uplink *uplink)
{
    if (uplink->link || uplink->has_timer)
        return;
    lh_tls_destroy(uplink->tls);
    free(uplink);
}

static const char *server_of(const struct uplink *uplink)
{
    return uplink->servers.items[uplink->redial.server].text;
}

static void on_redial_due(uv_timer_t *timer);

static void plan_redial(struct uplink *uplink, struct lh_error *why)
{
    int64_t now_boot_ms = lh_now_boot_ms();
    const char *server = server_of(uplink);
    bool is_news = redial_failed(&uplink->redial, why->code, now_boot_ms, lh_random());
    lh_manager_status("Spooling, with no server: %s", why->message);
    lh_log_error(is_news ? LH_LOG_WARNING : LH_LOG_DEBUG, why,
                 "%s the server at %s, and will keep trying",
                 uplink->is_welcomed ? "lost" : "cannot reach", server);
    uv_timer_start(&uplink->timer, on_redial_due,
                   (uint64_t)(uplink->redial.due_boot_ms - now_boot_ms), 0);
}

static void on_welcome_overdue(uv_timer_t *timer)
{
    struct uplink *uplink = timer->data;
    lh_link_refuse(uplink->link, lh_error_new(LH_UNAVAILABLE, "no welcome came"));
}

static void on_opened(void *owner)
{
    struct uplink *uplink = owner;
    Lh__Envelope envelope = LH__ENVELOPE__INIT;
    envelope.body_case = LH__ENVELOPE__BODY_HELLO;
    envelope.hello = uplink->config.hello;
    lh_link_send(uplink->link, &envelope);
    uv_timer_start(&uplink->timer, on_welcome_overdue, WELCOME_PATIENCE_MS, 0);
}

/// Dialling again would only cost the busy server a handshake. The link notices if it dies.
static void take_place_in_queue(struct uplink *uplink)
{
    uv_timer_stop(&uplink->timer);
    lh_log(LH_LOG_INFO, "%s is busy with other nodes' reports; waiting for a turn",
           server_of(uplink));
}

static void take_welcome(struct uplink *uplink)
{
    uv_timer_stop(&uplink->timer);
    uplink->is_welcomed = true;
    uplink->config.hello->has_was_displaced = false;
    uplink->window = (struct window){0};
    lh_log(LH_LOG_INFO, "%s the server at %s",
           redial_welcomed(&uplink->redial) ? "regained" : "connected to", server_of(uplink));
    lh_manager_status("Connected to %s", server_of(uplink));
    uplink->config.events->welcomed(uplink->config.owner);
}

static struct lh_error *take_ack(struct uplink *uplink, const Lh__Ack *ack)
{
    struct window *window = &uplink->window;
    if (!window->count || window->reports[window->first].sequence != ack->sequence)
        return lh_error_new(LH_MALFORMED, "report %" PRIu64 " was acknowledged out of turn",
                            ack->sequence);
    window->bytes -= window->reports[window->first].bytes;
    window->first = (window->first + 1) % UPLINK_WINDOW_REPORTS;
    window->count--;
    redial_acknowledged(&uplink->redial);
    uplink->config.events->acknowledged(uplink->config.owner, ack);
    return NULL;
}

static struct lh_error *take_envelope(struct uplink *uplink, const Lh__Envelope *envelope)
{
    if (!uplink->is_welcomed && envelope->body_case == LH__ENVELOPE__BODY_WELCOME)
        take_welcome(uplink);
    else if (!uplink->is_welcomed && envelope->body_case == LH__ENVELOPE__BODY_QUEUED)
        take_place_in_queue(uplink);
    else if (uplink->is_welcomed && envelope->body_case == LH__ENVELOPE__BODY_ACK)
        return take_ack(uplink, envelope->ack);
    else if (uplink->is_welcomed && envelope->body_case == LH__ENVELOPE__BODY_COMMAND)
        uplink->config.events->commanded(uplink->config.owner, envelope->command);
    else
        return lh_error_new(LH_MALFORMED, "an agent does not expect message %d now",
                            envelope->body_case);
    return NULL;
}

static void on_received(void *owner, struct lh_message *message)
{
    struct uplink *uplink = owner;
    struct lh_error *err = take_envelope(uplink, message->envelope);
    lh_message_destroy(message);
    if (err)
        lh_link_refuse(uplink->link, err);
}

static void on_closed(void *owner, struct lh_error *why)
{
    struct uplink *uplink = owner;
    uplink->link = NULL;
    uplink->is_reconnecting = false;
    if (uplink->is_closing) {
        lh_error_free(why);
        free_if_done(uplink);
        return;
    }
    if (why && why->code == LH_DISPLACED)
        LH_PB_SET(uplink->config.hello, was_displaced, true);
    if (why)
        plan_redial(uplink, why);
    else // see uplink_reconnect
        uv_timer_start(&uplink->timer, on_redial_due, 0, 0);
    if (uplink->is_welcomed) {
        uplink->is_welcomed = false;
        uplink->config.events->lost(uplink->config.owner);
    }
}

static void on_redial_due(uv_timer_t *timer)
{
    static const struct lh_link_events events = {
        .opened = on_opened, .received = on_received, .closed = on_closed};
    struct uplink *uplink = timer->data;
    struct lh_link *link = NULL;
    struct lh_error *err =
        lh_link_dial(timer->loop, uplink->tls, server_of(uplink), &events, uplink, &link);
    if (err)
        plan_redial(uplink, err);
    else
        uplink->link = link;
}

static const char *server_in_use(const void *uplink)
{
    return server_of(uplink);
}

struct lh_error *uplink_create(uv_loop_t *loop, const struct uplink_config *config,
                               struct uplink **uplink)
{
    struct lh_endpoint_list servers;
    LH_TRY(lh_endpoint_list_parse(config->credentials->server, &servers));
    struct lh_tls *tls;
    LH_TRY(lh_tls_create_client(config->credentials, &tls));
    struct uplink *made = malloc(sizeof *made);
    if (!made) {
        lh_tls_destroy(tls);
        return lh_error_no_memory();
    }
    *made = (struct uplink){.config = *config, .tls = tls, .has_timer = true};
    made->servers = servers;
    made->redial =
        (struct redial){.other_servers = servers.count - 1, .server = lh_random() % servers.count};
    uv_timer_init(loop, &made->timer);
    made->timer.data = made;
    uv_timer_start(&made->timer, on_redial_due, 0, 0);
    *uplink = made;
    lh_manager_status("Connecting to %s", server_of(made));
    return renewer_create(loop,
                          (struct renewer_config){config->credentials, tls, server_in_use, made},
                          &made->renewer);
}

static void on_timer_closed(uv_handle_t *handle)
{
    struct uplink *uplink = handle->data;
    uplink->has_timer = false;
    free_if_done(uplink);
}

void uplink_close(struct uplink *uplink)
{
    if (!uplink)
        return;
    uplink->is_closing = true;
    renewer_close(uplink->renewer);
    uv_close((uv_handle_t *)&uplink->timer, on_timer_closed);
    if (uplink->link)
        lh_link_close(uplink->link);
}

void uplink_reconnect(struct uplink *uplink)
{
    if (!uplink->link)
        return;
    uplink->is_reconnecting = true;
    lh_link_close(uplink->link);
}

bool uplink_is_welcomed(const struct uplink *uplink)
{
    return uplink->is_welcomed;
}

bool uplink_has_room(const struct uplink *uplink)
{
    return uplink->is_welcomed && !uplink->is_reconnecting &&
           lh_link_unsent_bytes(uplink->link) < ENOUGH_UNSENT_BYTES;
}

/// A report may have waited for days, so the state of the spool is added only as it leaves.
static void send_stamped(struct uplink *uplink, struct lh_arena *arena,
                         const struct outbox_entry *entry)
{
    enum { MOST_PROBLEM_BYTES = 500 };
    const struct outbox *outbox = uplink->config.outbox;
    struct outbox_backlog backlog = outbox_backlog(outbox, entry->sequence);
    struct lh_bytes report;
    if ((!backlog.bytes && !outbox_losses(outbox).snapshots && !outbox_problem(outbox)) ||
        !lh_envelope_report(entry->envelope, &report)) {
        lh_link_send_packed(uplink->link, entry->envelope);
        return;
    }
    Lh__Report stamp = LH__REPORT__INIT;
    stamp.sequence = entry->sequence;
    if (outbox_losses(outbox).snapshots)
        LH_PB_SET(&stamp, dropped_snapshots, outbox_losses(outbox).snapshots);
    if (backlog.bytes) {
        LH_PB_SET(&stamp, backlog_bytes, backlog.bytes);
        LH_PB_SET(&stamp, backlog_snapshots, backlog.snapshots);
    }
    if (outbox_problem(outbox))
        stamp.spool_problem = lh_text_clean_copy(arena, outbox_problem(outbox), MOST_PROBLEM_BYTES);
    LH_AUTO(lh_buffer_deinit) struct lh_buffer stamped = {0};
    lh_pb_begin_field(&stamped, LH__ENVELOPE__BODY_REPORT,
                      report.len + lh__report__get_packed_size(&stamp));
    lh_buffer_append(&stamped, report.data, report.len);
    lh_pb_append(&stamped, &stamp.base);
    lh_link_send_packed(uplink->link, stamped.failed ? entry->envelope : lh_buffer_bytes(&stamped));
}

bool uplink_pump(struct uplink *uplink)
{
    struct window *window = &uplink->window;
    size_t count = window->count;
    while (uplink_has_room(uplink) && window->count < UPLINK_WINDOW_REPORTS &&
           window->bytes < UPLINK_WINDOW_BYTES) {
        LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
        struct outbox_entry entry;
        if (!outbox_next(uplink->config.outbox, window->last_sequence, &arena, &entry))
            return false;
        size_t slot = (window->first + window->count++) % UPLINK_WINDOW_REPORTS;
        window->reports[slot].sequence = window->last_sequence = entry.sequence;
        window->reports[slot].bytes = entry.envelope.len;
        window->bytes += entry.envelope.len;
        send_stamped(uplink, &arena, &entry);
    }
    return window->count > count;
}

void uplink_answer(struct uplink *uplink, Lh__CommandResult *result)
{
    Lh__Envelope envelope = LH__ENVELOPE__INIT;
    envelope.body_case = LH__ENVELOPE__BODY_RESULT;
    envelope.result = result;
    lh_link_send(uplink->link, &envelope);
}
