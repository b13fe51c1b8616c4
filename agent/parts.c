#include "agent/parts.h"

#include "agent/control/enable.h"
#include "agent/join.h"
#include "agent/probe/rendezvous.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

static struct lh_error *on_observed(void *owner, const struct observation *observation)
{
    return reporter_add(((struct parts *)owner)->reporter, observation);
}

static struct lh_error *on_node_observed(void *owner, const Lh__CounterReport *counters)
{
    return reporter_add_node(((struct parts *)owner)->reporter, counters);
}

static struct lh_error *on_left_out(void *owner, const Lh__LeftOut *count)
{
    return reporter_add_left_out(((struct parts *)owner)->reporter, count);
}

static void on_trigger_news(void *owner, const Lh__Report *news)
{
    reporter_add_trigger_news(((struct parts *)owner)->reporter, news);
}

static struct lh_error *start_dump(void *owner, const Lh__Trigger *trigger, int64_t pid,
                                   const char *name)
{
    struct commands *commands = &((struct parts *)owner)->commands;
    return dumper_fire(commands->dumper, commands->controller, trigger, pid, name);
}

static void on_dump_concluded(void *owner, const char *name, const char *failure)
{
    lookout_conclude_dump(((struct parts *)owner)->lookout, name, failure);
}

static struct lh_error *read_stack(void *owner, uint64_t key, struct lh_arena *arena, uint64_t id,
                                   struct lh_raw_stack *stack)
{
    struct parts *parts = owner;
    if (type_names_find(&parts->type_names, id, stack))
        return NULL;
    return collector_read_stack(parts->collector, key, arena, id, stack);
}

static void forget(void *owner, uint64_t key)
{
    collector_forget(((struct parts *)owner)->collector, key);
}

/// Takes what the node says of itself and allows from the settings. True if the server must hear.
static bool describe_node(struct parts *parts, const struct agent_settings *given)
{
    Lh__Hello *hello = &parts->hello;
    parts->node.policy = given->policy;
    parts->node.policy.config_path = parts->plan->config_name;
    bool may_have_units = enable_may_have_units(&parts->node);
    lh_texts labels = {.items = hello->labels, .count = hello->n_labels};
    bool is_news =
        !lh_texts_equal(&labels, &given->labels) || hello->may_have_units != may_have_units;
    hello->labels = given->labels.items;
    hello->n_labels = given->labels.count;
    LH_PB_SET(hello, may_have_units, may_have_units);
    return is_news;
}

static const char *dump_refusal(const struct parts *parts)
{
    return parts->node.policy.allows[POLICY_DUMP] ? NULL : parts->dump_refusal;
}

static struct lh_error *create_collector(struct parts *parts, const struct agent_settings *given)
{
    const lh_texts *addresses = &given->addresses;
    bool takes_unaddressed = given->unaddressed || !addresses->count;
    parts->node.address = takes_unaddressed ? "" : addresses->items[0];
    LH_VECTOR(uint64_t) addressees = {0};
    for (size_t i = 0; i < addresses->count + takes_unaddressed; i++) {
        uint64_t addressee =
            rendezvous_addressee(0, i < addresses->count ? addresses->items[i] : "");
        bool is_repeat = false;
        for (size_t j = 0; j < addressees.count; j++)
            is_repeat |= addressees.items[j] == addressee;
        if (!is_repeat)
            LH_TRY_ALLOC(LH_PUSH(&parts->arena, &addressees, addressee));
    }
    struct collector_config collector = {
        .addressees = addressees.items,
        .addressee_count = addressees.count,
        .cadence = {given->interval_ms, given->first_interval_ms, lh_now_boot_ms()},
        .modules = parts->modules,
        .observed = on_observed,
        .node_observed = on_node_observed,
        .left_out = on_left_out,
        .brief_processes = given->brief_processes,
        .reads_dotnet_counters = given->dotnet_counters,
        .owner = parts,
    };
    return collector_create(&collector, &parts->collector);
}

static struct lh_error *create_lookout(struct parts *parts)
{
    struct lh_error *refusal =
        policy_permit(&(struct policy){.config_path = parts->plan->config_name}, POLICY_DUMP);
    parts->dump_refusal = lh_arena_strdup(&parts->arena, refusal->message);
    lh_error_free(refusal);
    LH_TRY_ALLOC(parts->dump_refusal);
    struct lookout_config lookout = {.state_folder = parts->plan->state_folder,
                                     .collector = parts->collector,
                                     .report = on_trigger_news,
                                     .start_dump = start_dump,
                                     .dump_refusal = dump_refusal(parts),
                                     .owner = parts};
    return lookout_create(&lookout, &parts->lookout);
}

static struct lh_error *create_uplink(struct parts *parts, const struct agent_settings *given,
                                      uv_loop_t *loop, const struct uplink_events *events,
                                      void *owner)
{
    LH_TRY(join_load(&parts->arena, parts->plan->state_folder, &parts->credentials));
    if (given->server)
        LH_TRY_ALLOC(parts->credentials.server = lh_arena_strdup(&parts->arena, given->server));
    parts->hello.version = LH_VERSION;
    LH_TRY(proc_read_boot_id(&parts->arena, &parts->hello.boot));
    struct uplink_config uplink = {&parts->credentials, &parts->hello, parts->outbox, events,
                                   owner};
    return uplink_create(loop, &uplink, &parts->uplink);
}

static struct lh_error *create_controller(struct parts *parts, const struct agent_settings *given,
                                          uv_loop_t *loop)
{
    struct dumper_config dumper = {parts->collector, &parts->node.policy, given->dumps,
                                   on_dump_concluded, parts};
    dumper.shelf.folder = parts->plan->dump_folder;
    LH_TRY(dumper_create(loop, &dumper, &parts->commands.dumper));
    parts->node.collector = parts->collector;
    parts->node.modules = parts->modules;
    parts->node.dumper = parts->commands.dumper;
    return controller_create(loop, &parts->node, commands_conclude, &parts->commands,
                             &parts->commands.controller);
}

struct lh_error *parts_init(struct parts *parts, const struct agent_plan *plan, uv_loop_t *loop,
                            const struct uplink_events *events, void *owner)
{
    const struct agent_settings *given = plan->settings->current;
    parts->plan = plan;
    lh__hello__init(&parts->hello);
    parts->node.systemd = given->systemd;
    LH_TRY_ALLOC(parts->modules = modules_create());
    struct outbox_config outbox = {.spool.folder = plan->spool_folder,
                                   .limit_bytes = (size_t)given->spool_bytes,
                                   .memory_bytes = OUTBOX_MEMORY_BYTES};
    LH_TRY_ALLOC(parts->outbox = outbox_create(&outbox));
    struct reporter_source source = {read_stack, forget, parts};
    LH_TRY_ALLOC(parts->reporter = reporter_create(parts->outbox, source));
    LH_TRY(create_collector(parts, given));
    describe_node(parts, given);
    LH_TRY(create_lookout(parts));
    LH_TRY(create_uplink(parts, given, loop, events, owner));
    parts->commands = (struct commands){.collector = parts->collector,
                                        .lookout = parts->lookout,
                                        .modules = parts->modules,
                                        .reporter = parts->reporter,
                                        .outbox = parts->outbox,
                                        .uplink = parts->uplink,
                                        .type_names = &parts->type_names};
    return create_controller(parts, given, loop);
}

bool parts_reconfigure(struct parts *parts, const struct agent_settings *before,
                       const struct agent_settings *after)
{
    if (!lh_text_equal(before->name, after->name) ||
        (after->token && !lh_text_equal(before->token, after->token)))
        lh_log(LH_LOG_WARNING, "the node has joined; 'join' and 'name' count when it joins again, "
                               "by a restart with a token or by the printed command");
    bool is_news = describe_node(parts, after);
    outbox_set_limit(parts->outbox, (size_t)after->spool_bytes);
    collector_set_pace(parts->collector, after->interval_ms, after->first_interval_ms,
                       after->brief_processes);
    controller_set_policy(parts->commands.controller, &parts->node.policy);
    dumper_reconfigure(parts->commands.dumper, after->dumps.keep_ms, after->dumps.most_dumps);
    lookout_set_dump_refusal(parts->lookout, dump_refusal(parts));
    // A new connection tells the news. It also ends the commands under way, for both sides.
    bool has_withdrawn = policy_withdraws(&before->policy, &after->policy);
    if (has_withdrawn)
        controller_abandon(parts->commands.controller);
    if (is_news || has_withdrawn)
        uplink_reconnect(parts->uplink);
    // A runtime is told its period only when its trace is opened.
    bool changes_traces = before->dotnet_counters != after->dotnet_counters ||
                          (after->dotnet_counters && before->interval_ms != after->interval_ms);
    return !changes_traces && lh_text_equal(before->server, after->server);
}

void parts_close(struct parts *parts)
{
    if (parts->outbox && !outbox_is_empty(parts->outbox))
        lh_log(outbox_problem(parts->outbox) ? LH_LOG_WARNING : LH_LOG_INFO,
               "stopping with reports that the server has not acknowledged; %s",
               outbox_problem(parts->outbox) ? "those in memory are lost" : "the spool keeps them");
    controller_close(parts->commands.controller);
    dumper_close(parts->commands.dumper);
    uplink_close(parts->uplink);
}

void parts_deinit(struct parts *parts)
{
    commands_deinit(&parts->commands);
    dumper_destroy(parts->commands.dumper);
    lookout_destroy(parts->lookout);
    collector_destroy(parts->collector);
    reporter_destroy(parts->reporter);
    type_names_deinit(&parts->type_names);
    outbox_destroy(parts->outbox);
    modules_destroy(parts->modules);
    lh_arena_deinit(&parts->arena);
}
