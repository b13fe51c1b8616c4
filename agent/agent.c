#include "agent/agent.h"

#include <malloc.h>

#include "agent/join.h"
#include "agent/parts.h"
#include "base/clock.h"
#include "base/daemon.h"
#include "base/log.h"
#include "base/manager.h"
#include "base/signals.h"

enum { LAST_FLUSH_MS = 3 * LH_SECOND_MS, TIDY_MS = LH_SECOND_MS };
enum { YIELD_MS = 2, LONGEST_YIELD_MS = LH_SECOND_MS };
enum { LARGEST_HEAP_BLOCK_BYTES = 4 * LH_MIB, MOST_SPARE_BYTES = 16 * LH_MIB };

struct agent {
    struct agent_plan *plan;
    struct parts parts;
    uint64_t join_mark;
    uint64_t flushed_sequence;
    bool is_stopping;

    uv_loop_t loop;
    uv_poll_t collector_poll, signal_poll;
    uv_fs_event_t state_watch;
    uv_timer_t collector_timer, lookout_timer, tidy_timer, stop_timer;
    uv_prepare_t before_waiting;
};

/// Runs a little after a burst of work, so that an idle agent holds as little as it can.
static void on_tidy_due(uv_timer_t *timer)
{
    struct agent *agent = timer->loop->data;
    if (outbox_is_empty(agent->parts.outbox)) {
        modules_unpin_old(agent->parts.modules, lh_now_boot_ms());
        type_names_deinit(&agent->parts.type_names);
    }
    malloc_trim(0);
}

static void plan_tidy(struct agent *agent)
{
    if (!uv_is_active((uv_handle_t *)&agent->tidy_timer))
        uv_timer_start(&agent->tidy_timer, on_tidy_due, TIDY_MS, 0);
}

static void send_inventory(struct agent *agent)
{
    lookout_report_all(agent->parts.lookout);
    lh_log_error(LH_LOG_WARNING, reporter_add_inventory(agent->parts.reporter, lh_now_unix_ms()),
                 "cannot list the processes");
}

static void on_welcomed(void *owner)
{
    struct agent *agent = owner;
    send_inventory(agent);
    lh_daemon_ready(agent->plan->ready_fd);
    agent->plan->ready_fd = -1;
}

static void on_acknowledged(void *owner, const Lh__Ack *ack)
{
    struct agent *agent = owner;
    if (ack->refused)
        lh_log(LH_LOG_WARNING, "the server refused a report: %s", ack->refused->message);
    lh_log_error(LH_LOG_WARNING, reporter_acknowledge(agent->parts.reporter, ack),
                 "cannot send what the server lacks");
    commands_acknowledge(&agent->parts.commands, ack);
    lookout_acknowledge(agent->parts.lookout, ack);
    plan_tidy(agent);
    // Not in answer to a refusal, or an inventory that is refused would be sent without end.
    if (!ack->refused && reporter_owes_inventory(agent->parts.reporter))
        send_inventory(agent);
}

static void on_commanded(void *owner, const Lh__Command *command)
{
    struct agent *agent = owner;
    commands_run(&agent->parts.commands, command);
    plan_tidy(agent);
}

static void on_lost(void *owner)
{
    struct commands *commands = &((struct agent *)owner)->parts.commands;
    controller_abandon(commands->controller);
    commands_deinit(commands);
}

static void on_collector_due(uv_timer_t *timer)
{
    collector_work(((struct agent *)timer->loop->data)->parts.collector);
}

static void on_collector_readable(uv_poll_t *poll, LH_UNUSED int status, LH_UNUSED int events)
{
    collector_work(((struct agent *)poll->loop->data)->parts.collector);
}

static void on_lookout_due(uv_timer_t *timer)
{
    struct agent *agent = timer->loop->data;
    if (lookout_work(agent->parts.lookout))
        plan_tidy(agent);
}

static void plan_timer(uv_timer_t *timer, uv_timer_cb on_due, int64_t due_boot_ms)
{
    int64_t wait_ms = due_boot_ms - lh_now_boot_ms();
    if (due_boot_ms == INT64_MAX)
        uv_timer_stop(timer);
    else
        uv_timer_start(timer, on_due, (uint64_t)LH_MAX(wait_ms, 0), 0);
}

/// All that one turn of the loop gathered leaves as one report.
static void on_before_waiting(uv_prepare_t *prepare)
{
    struct agent *agent = prepare->loop->data;
    uint64_t sequence = reporter_flush(agent->parts.reporter);
    if (sequence != agent->flushed_sequence)
        plan_tidy(agent);
    agent->flushed_sequence = sequence;
    commands_pump(&agent->parts.commands);
    bool is_sending = uplink_pump(agent->parts.uplink);
    if (agent->is_stopping) {
        if (!uplink_is_welcomed(agent->parts.uplink) || outbox_is_empty(agent->parts.outbox))
            uv_stop(&agent->loop);
        return;
    }
    uv_update_time(&agent->loop);
    // A turn sends one large report, but may make many. So a busy collector lets the uplink go
    // first.
    int64_t due_boot_ms = collector_due_boot_ms(agent->parts.collector);
    if (is_sending && due_boot_ms > lh_now_boot_ms() - LONGEST_YIELD_MS)
        due_boot_ms = LH_MAX(due_boot_ms, lh_now_boot_ms() + YIELD_MS);
    plan_timer(&agent->collector_timer, on_collector_due, due_boot_ms);
    plan_timer(&agent->lookout_timer, on_lookout_due, lookout_due_boot_ms(agent->parts.lookout));
}

static void on_stop_overdue(uv_timer_t *timer)
{
    uv_stop(timer->loop);
}

static void begin_stopping(struct agent *agent)
{
    if (agent->is_stopping)
        return;
    agent->is_stopping = true;
    collector_work(agent->parts.collector);
    collector_tell_left_out(agent->parts.collector);
    uv_poll_stop(&agent->collector_poll);
    uv_timer_stop(&agent->collector_timer);
    uv_timer_stop(&agent->lookout_timer);
    uv_update_time(&agent->loop);
    uv_timer_start(&agent->stop_timer, on_stop_overdue, LAST_FLUSH_MS, 0);
}

static void notice_joining(struct agent *agent)
{
    const char *folder = agent->plan->state_folder;
    if (agent->is_stopping || join_mark(folder) == agent->join_mark || !join_is_done(folder))
        return;
    lh_log(LH_LOG_INFO, "the node has new credentials or a new server; taking them up");
    begin_stopping(agent);
}

static void on_state_changed(uv_fs_event_t *watch, LH_UNUSED const char *name, LH_UNUSED int events,
                             LH_UNUSED int status)
{
    notice_joining(watch->loop->data);
}

static void apply_settings(void *owner, const void *before, const void *after)
{
    struct agent *agent = owner;
    if (!parts_reconfigure(&agent->parts, before, after))
        begin_stopping(agent);
}

static void on_signalled(uv_poll_t *poll, LH_UNUSED int status, LH_UNUSED int events)
{
    struct agent *agent = poll->loop->data;
    enum lh_request request = lh_signals_take();
    if (request == LH_REQUEST_STOP) {
        lh_manager_stopping();
        begin_stopping(agent);
    } else if (request == LH_REQUEST_RELOAD) {
        lh_settings_reload(agent->plan->settings, apply_settings, agent);
        notice_joining(agent);
    }
}

/// Gives a libuv status.
static int start_poll(struct agent *agent, uv_poll_t *poll, int fd, uv_poll_cb on_readable)
{
    int status = uv_poll_init(&agent->loop, poll, fd);
    return status ? status : uv_poll_start(poll, UV_READABLE, on_readable);
}

static struct lh_error *start_handles(struct agent *agent)
{
    uv_loop_t *loop = &agent->loop;
    uv_timer_init(loop, &agent->collector_timer);
    uv_timer_init(loop, &agent->lookout_timer);
    uv_timer_init(loop, &agent->tidy_timer);
    uv_timer_init(loop, &agent->stop_timer);
    uv_prepare_init(loop, &agent->before_waiting);
    uv_prepare_start(&agent->before_waiting, on_before_waiting);
    uv_fs_event_init(loop, &agent->state_watch);
    const char *folder = agent->plan->state_folder;
    int status = uv_fs_event_start(&agent->state_watch, on_state_changed, folder, 0);
    if (status)
        lh_log(LH_LOG_INFO, "cannot watch %s (%s); if the node joins again, reload the agent",
               folder, uv_strerror(status));
    status = start_poll(agent, &agent->collector_poll, collector_fd(agent->parts.collector),
                        on_collector_readable);
    if (!status)
        status = start_poll(agent, &agent->signal_poll, lh_signals_defer(), on_signalled);
    return status ? lh_error_errno(-status, "cannot wait for events") : NULL;
}

static struct lh_error *start(struct agent *agent)
{
    static const struct uplink_events events = {on_welcomed, on_acknowledged, on_commanded,
                                                on_lost};
    agent->join_mark = join_mark(agent->plan->state_folder);
    LH_TRY(parts_init(&agent->parts, agent->plan, &agent->loop, &events, agent));
    LH_TRY(start_handles(agent));
    lh_manager_ready();
    // Before the first inventory, which would otherwise end what an earlier agent reported.
    collector_work(agent->parts.collector);
    notice_joining(agent);
    return NULL;
}

static void close_handle(void *handle)
{
    if (((uv_handle_t *)handle)->loop)
        uv_close(handle, NULL);
}

static void finish(struct agent *agent)
{
    close_handle(&agent->signal_poll);
    close_handle(&agent->state_watch);
    close_handle(&agent->collector_poll);
    close_handle(&agent->collector_timer);
    close_handle(&agent->lookout_timer);
    close_handle(&agent->tidy_timer);
    close_handle(&agent->stop_timer);
    close_handle(&agent->before_waiting);
    parts_close(&agent->parts);
    uv_run(&agent->loop, UV_RUN_DEFAULT);
    parts_deinit(&agent->parts);
}

struct lh_error *agent_run(struct agent_plan *plan, bool *begins_anew)
{
    // Within a burst, each snapshot uses the pages of the one before. Tidying gives them back.
    mallopt(M_MMAP_THRESHOLD, LARGEST_HEAP_BLOCK_BYTES);
    mallopt(M_TRIM_THRESHOLD, MOST_SPARE_BYTES);
    struct agent agent = {.plan = plan};
    int status = uv_loop_init(&agent.loop);
    if (status)
        return lh_error_errno(-status, "cannot make an event loop");
    agent.loop.data = &agent;
    struct lh_error *err = start(&agent);
    if (!err)
        uv_run(&agent.loop, UV_RUN_DEFAULT);
    finish(&agent);
    *begins_anew = !lh_signals_ask_to_stop();
    status = uv_loop_close(&agent.loop);
    return err || !status ? err : lh_error_errno(-status, "cannot close the event loop");
}
