#include "agent/agent.h"

#include <malloc.h>

#include "agent/commands.h"
#include "agent/control/enable.h"
#include "agent/join.h"
#include "agent/probe/rendezvous.h"
#include "agent/settings.h"
#include "base/clock.h"
#include "base/daemon.h"
#include "base/log.h"
#include "base/manager.h"
#include "base/signals.h"
#include "base/text.h"

enum { LAST_FLUSH_MS = 3 * LH_SECOND_MS, TIDY_MS = LH_SECOND_MS };
enum { YIELD_MS = 2, LONGEST_YIELD_MS = LH_SECOND_MS };
enum { LARGEST_HEAP_BLOCK_BYTES = 4 * LH_MIB, MOST_SPARE_BYTES = 16 * LH_MIB };

struct agent {
    struct agent_plan *plan;
    struct lh_arena arena;
    struct lh_credentials credentials;
    uint64_t join_mark;
    struct node node;
    const char *dump_refusal;
    Lh__Hello hello;
    struct modules *modules;
    struct outbox *outbox;
    struct reporter *reporter;
    struct collector *collector;
    struct lookout *lookout;
    struct uplink *uplink;
    struct commands commands;
    struct type_names type_names;
    uint64_t flushed_sequence;
    bool is_stopping;

    uv_loop_t loop;
    uv_poll_t collector_poll, signal_poll;
    uv_fs_event_t state_watch;
    uv_timer_t collector_timer, lookout_timer, tidy_timer, stop_timer;
    uv_prepare_t before_waiting;
};

static struct lh_error *on_observed(void *owner, const struct observation *observation)
{
    return reporter_add(((struct agent *)owner)->reporter, observation);
}

static struct lh_error *on_node_observed(void *owner, const Lh__CounterReport *counters)
{
    return reporter_add_node(((struct agent *)owner)->reporter, counters);
}

static struct lh_error *on_left_out(void *owner, const Lh__LeftOut *count)
{
    return reporter_add_left_out(((struct agent *)owner)->reporter, count);
}

static void on_trigger_news(void *owner, const Lh__Report *news)
{
    reporter_add_trigger_news(((struct agent *)owner)->reporter, news);
}

static struct lh_error *start_dump(void *owner, const Lh__Trigger *trigger, int64_t pid,
                                   const char *name)
{
    struct commands *commands = &((struct agent *)owner)->commands;
    return dumper_fire(commands->dumper, commands->controller, trigger, pid, name);
}

static void on_dump_concluded(void *owner, const char *name, const char *failure)
{
    lookout_conclude_dump(((struct agent *)owner)->lookout, name, failure);
}

static struct lh_error *read_stack(void *owner, uint64_t key, struct lh_arena *arena, uint64_t id,
                                   struct lh_raw_stack *stack)
{
    struct agent *agent = owner;
    if (type_names_find(&agent->type_names, id, stack))
        return NULL;
    return collector_read_stack(agent->collector, key, arena, id, stack);
}

static void forget(void *owner, uint64_t key)
{
    collector_forget(((struct agent *)owner)->collector, key);
}

/// Runs a little after a burst of work, so that an idle agent holds as little as it can.
static void on_tidy_due(uv_timer_t *timer)
{
    struct agent *agent = timer->loop->data;
    if (outbox_is_empty(agent->outbox)) {
        modules_unpin_old(agent->modules, lh_now_boot_ms());
        type_names_deinit(&agent->type_names);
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
    lookout_report_all(agent->lookout);
    lh_log_error(LH_LOG_WARNING, reporter_add_inventory(agent->reporter, lh_now_unix_ms()),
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
    lh_log_error(LH_LOG_WARNING, reporter_acknowledge(agent->reporter, ack),
                 "cannot send what the server lacks");
    commands_acknowledge(&agent->commands, ack);
    lookout_acknowledge(agent->lookout, ack);
    plan_tidy(agent);
    // Not in answer to a refusal, or an inventory that is refused would be sent without end.
    if (!ack->refused && reporter_owes_inventory(agent->reporter))
        send_inventory(agent);
}

static void on_commanded(void *owner, const Lh__Command *command)
{
    struct agent *agent = owner;
    commands_run(&agent->commands, command);
    plan_tidy(agent);
}

static void on_lost(void *owner)
{
    struct commands *commands = &((struct agent *)owner)->commands;
    controller_abandon(commands->controller);
    commands_deinit(commands);
}

static void on_collector_due(uv_timer_t *timer)
{
    collector_work(((struct agent *)timer->loop->data)->collector);
}

static void on_collector_readable(uv_poll_t *poll, LH_UNUSED int status, LH_UNUSED int events)
{
    collector_work(((struct agent *)poll->loop->data)->collector);
}

static void on_lookout_due(uv_timer_t *timer)
{
    struct agent *agent = timer->loop->data;
    if (lookout_work(agent->lookout))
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
    uint64_t sequence = reporter_flush(agent->reporter);
    if (sequence != agent->flushed_sequence)
        plan_tidy(agent);
    agent->flushed_sequence = sequence;
    commands_pump(&agent->commands);
    bool is_sending = uplink_pump(agent->uplink);
    if (agent->is_stopping) {
        if (!uplink_is_welcomed(agent->uplink) || outbox_is_empty(agent->outbox))
            uv_stop(&agent->loop);
        return;
    }
    uv_update_time(&agent->loop);
    // A turn sends one large report, but may make many. So a busy collector lets the uplink go
    // first.
    int64_t due_boot_ms = collector_due_boot_ms(agent->collector);
    if (is_sending && due_boot_ms > lh_now_boot_ms() - LONGEST_YIELD_MS)
        due_boot_ms = LH_MAX(due_boot_ms, lh_now_boot_ms() + YIELD_MS);
    plan_timer(&agent->collector_timer, on_collector_due, due_boot_ms);
    plan_timer(&agent->lookout_timer, on_lookout_due, lookout_due_boot_ms(agent->lookout));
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
    collector_work(agent->collector);
    collector_tell_left_out(agent->collector);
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

/// Takes what the node says of itself and allows from the settings. True if the server must hear.
static bool describe_node(struct agent *agent, const struct agent_settings *given)
{
    Lh__Hello *hello = &agent->hello;
    agent->node.policy = given->policy;
    agent->node.policy.config_path = agent->plan->config_name;
    bool may_have_units = enable_may_have_units(&agent->node);
    lh_texts labels = {.items = hello->labels, .count = hello->n_labels};
    bool is_news =
        !lh_texts_equal(&labels, &given->labels) || hello->may_have_units != may_have_units;
    hello->labels = given->labels.items;
    hello->n_labels = given->labels.count;
    LH_PB_SET(hello, may_have_units, may_have_units);
    return is_news;
}

static const char *dump_refusal(const struct agent *agent)
{
    return agent->node.policy.allows[POLICY_DUMP] ? NULL : agent->dump_refusal;
}

static void apply_settings(void *owner, const void *old_settings, const void *new_settings)
{
    struct agent *agent = owner;
    const struct agent_settings *before = old_settings, *after = new_settings;
    if (!lh_text_equal(before->name, after->name) ||
        (after->token && !lh_text_equal(before->token, after->token)))
        lh_log(LH_LOG_WARNING, "the node has joined; 'join' and 'name' count when it joins again, "
                               "by a restart with a token or by the printed command");
    bool is_news = describe_node(agent, after);
    outbox_set_limit(agent->outbox, (size_t)after->spool_bytes);
    collector_set_pace(agent->collector, after->interval_ms, after->first_interval_ms,
                       after->brief_processes);
    controller_set_policy(agent->commands.controller, &agent->node.policy);
    dumper_reconfigure(agent->commands.dumper, after->dumps.keep_ms, after->dumps.most_dumps);
    lookout_set_dump_refusal(agent->lookout, dump_refusal(agent));
    // A new connection tells the news. It also ends the commands under way, for both sides.
    bool has_withdrawn = policy_withdraws(&before->policy, &after->policy);
    if (has_withdrawn)
        controller_abandon(agent->commands.controller);
    if (is_news || has_withdrawn)
        uplink_reconnect(agent->uplink);
    // A runtime is told its period only when its trace is opened.
    bool changes_traces = before->dotnet_counters != after->dotnet_counters ||
                          (after->dotnet_counters && before->interval_ms != after->interval_ms);
    if (changes_traces || !lh_text_equal(before->server, after->server))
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

static struct lh_error *create_collector(struct agent *agent, const struct agent_settings *given)
{
    const lh_texts *addresses = &given->addresses;
    bool takes_unaddressed = given->unaddressed || !addresses->count;
    agent->node.address = takes_unaddressed ? "" : addresses->items[0];
    LH_VECTOR(uint64_t) addressees = {0};
    for (size_t i = 0; i < addresses->count + takes_unaddressed; i++) {
        uint64_t addressee =
            rendezvous_addressee(0, i < addresses->count ? addresses->items[i] : "");
        bool is_repeat = false;
        for (size_t j = 0; j < addressees.count; j++)
            is_repeat |= addressees.items[j] == addressee;
        if (!is_repeat)
            LH_TRY_ALLOC(LH_PUSH(&agent->arena, &addressees, addressee));
    }
    struct collector_config collector = {
        .addressees = addressees.items,
        .addressee_count = addressees.count,
        .cadence = {given->interval_ms, given->first_interval_ms, lh_now_boot_ms()},
        .modules = agent->modules,
        .observed = on_observed,
        .node_observed = on_node_observed,
        .left_out = on_left_out,
        .brief_processes = given->brief_processes,
        .reads_dotnet_counters = given->dotnet_counters,
        .owner = agent,
    };
    return collector_create(&collector, &agent->collector);
}

static struct lh_error *create_lookout(struct agent *agent)
{
    struct lh_error *refusal =
        policy_permit(&(struct policy){.config_path = agent->plan->config_name}, POLICY_DUMP);
    agent->dump_refusal = lh_arena_strdup(&agent->arena, refusal->message);
    lh_error_free(refusal);
    LH_TRY_ALLOC(agent->dump_refusal);
    struct lookout_config lookout = {.state_folder = agent->plan->state_folder,
                                     .collector = agent->collector,
                                     .report = on_trigger_news,
                                     .start_dump = start_dump,
                                     .dump_refusal = dump_refusal(agent),
                                     .owner = agent};
    return lookout_create(&lookout, &agent->lookout);
}

static struct lh_error *create_uplink(struct agent *agent, const struct agent_settings *given)
{
    static const struct uplink_events events = {on_welcomed, on_acknowledged, on_commanded,
                                                on_lost};
    agent->join_mark = join_mark(agent->plan->state_folder);
    LH_TRY(join_load(&agent->arena, agent->plan->state_folder, &agent->credentials));
    if (given->server)
        LH_TRY_ALLOC(agent->credentials.server = lh_arena_strdup(&agent->arena, given->server));
    agent->hello.version = LH_VERSION;
    LH_TRY(proc_read_boot_id(&agent->arena, &agent->hello.boot));
    struct uplink_config uplink = {&agent->credentials, &agent->hello, agent->outbox, &events,
                                   agent};
    return uplink_create(&agent->loop, &uplink, &agent->uplink);
}

static struct lh_error *create_controller(struct agent *agent, const struct agent_settings *given)
{
    struct dumper_config dumper = {agent->collector, &agent->node.policy, given->dumps,
                                   on_dump_concluded, agent};
    dumper.shelf.folder = agent->plan->dump_folder;
    LH_TRY(dumper_create(&agent->loop, &dumper, &agent->commands.dumper));
    agent->node.collector = agent->collector;
    agent->node.modules = agent->modules;
    agent->node.dumper = agent->commands.dumper;
    return controller_create(&agent->loop, &agent->node, commands_conclude, &agent->commands,
                             &agent->commands.controller);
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
    status = start_poll(agent, &agent->collector_poll, collector_fd(agent->collector),
                        on_collector_readable);
    if (!status)
        status = start_poll(agent, &agent->signal_poll, lh_signals_defer(), on_signalled);
    return status ? lh_error_errno(-status, "cannot wait for events") : NULL;
}

static struct lh_error *start(struct agent *agent)
{
    const struct agent_settings *given = agent->plan->settings->current;
    lh__hello__init(&agent->hello);
    agent->node.systemd = given->systemd;
    LH_TRY_ALLOC(agent->modules = modules_create());
    struct outbox_config outbox = {.spool.folder = agent->plan->spool_folder,
                                   .limit_bytes = (size_t)given->spool_bytes,
                                   .memory_bytes = OUTBOX_MEMORY_BYTES};
    LH_TRY_ALLOC(agent->outbox = outbox_create(&outbox));
    struct reporter_source source = {read_stack, forget, agent};
    LH_TRY_ALLOC(agent->reporter = reporter_create(agent->outbox, source));
    LH_TRY(create_collector(agent, given));
    describe_node(agent, given);
    LH_TRY(create_lookout(agent));
    LH_TRY(create_uplink(agent, given));
    agent->commands = (struct commands){.collector = agent->collector,
                                        .lookout = agent->lookout,
                                        .modules = agent->modules,
                                        .reporter = agent->reporter,
                                        .outbox = agent->outbox,
                                        .uplink = agent->uplink,
                                        .type_names = &agent->type_names};
    LH_TRY(create_controller(agent, given));
    LH_TRY(start_handles(agent));
    lh_manager_ready();
    // Before the first inventory, which would otherwise end what an earlier agent reported.
    collector_work(agent->collector);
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
    if (agent->outbox && !outbox_is_empty(agent->outbox))
        lh_log(outbox_problem(agent->outbox) ? LH_LOG_WARNING : LH_LOG_INFO,
               "stopping with reports that the server has not acknowledged; %s",
               outbox_problem(agent->outbox) ? "those in memory are lost" : "the spool keeps them");
    close_handle(&agent->signal_poll);
    close_handle(&agent->state_watch);
    close_handle(&agent->collector_poll);
    close_handle(&agent->collector_timer);
    close_handle(&agent->lookout_timer);
    close_handle(&agent->tidy_timer);
    close_handle(&agent->stop_timer);
    close_handle(&agent->before_waiting);
    controller_close(agent->commands.controller);
    dumper_close(agent->commands.dumper);
    uplink_close(agent->uplink);
    uv_run(&agent->loop, UV_RUN_DEFAULT);

    commands_deinit(&agent->commands);
    dumper_destroy(agent->commands.dumper);
    lookout_destroy(agent->lookout);
    collector_destroy(agent->collector);
    reporter_destroy(agent->reporter);
    type_names_deinit(&agent->type_names);
    outbox_destroy(agent->outbox);
    modules_destroy(agent->modules);
    lh_arena_deinit(&agent->arena);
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
