#include "agent/control/dumper.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

#include "agent/collect/fetch.h"
#include "agent/control/controller.h"
#include "agent/control/inspection.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "proto/why.h"

enum {
    /// The wall clock may step, and the child of a killed agent may leave a file late.
    SWEEP_MS = LH_MINUTE_MS,
    TICKET_IDLE_MS = 5 * LH_MINUTE_MS,
    MOST_TICKETS = 16,
};

struct ticket {
    uint64_t secret;
    struct lh_dump_name name;
    int64_t dump_unix_ms; // so that it does not open a later dump of that name
    int64_t lapses_boot_ms;
};

/// A dump on its way, in the arena of its task.
struct taking {
    struct lh_dump_name name;
    bool is_for_trigger;
    const char *service;
    struct inspection_order order;
    Lh__Inspection *made;
    const char *failure;
    struct task *task;
    LIST_ENTRY(taking) among_all;
};

struct dumper {
    struct dumper_config config;
    struct shelf shelf;
    LIST_HEAD(, taking) takings;
    struct ticket tickets[MOST_TICKETS];
    uv_timer_t timer;
};

static void on_sweep_due(uv_timer_t *timer);

static void plan_sweep(struct dumper *dumper)
{
    int64_t due_unix_ms = shelf_next_expiry_unix_ms(&dumper->shelf);
    if (due_unix_ms == INT64_MAX || uv_is_closing((uv_handle_t *)&dumper->timer))
        return;
    int64_t wait_ms = due_unix_ms - lh_now_unix_ms();
    uv_update_time(dumper->timer.loop);
    uv_timer_start(&dumper->timer, on_sweep_due, (uint64_t)LH_MAX(LH_MIN(wait_ms, SWEEP_MS), 1), 0);
}

static void on_sweep_due(uv_timer_t *timer)
{
    struct dumper *dumper = timer->data;
    shelf_sweep(&dumper->shelf, lh_now_unix_ms());
    plan_sweep(dumper);
}

static struct lh_error *open_shelf(struct dumper *dumper)
{
    LH_TRY(shelf_open(&dumper->shelf, lh_now_unix_ms()));
    plan_sweep(dumper);
    return NULL;
}

struct lh_error *dumper_create(uv_loop_t *loop, const struct dumper_config *config,
                               struct dumper **dumper)
{
    struct dumper *made = *dumper = calloc(1, sizeof *made);
    LH_TRY_ALLOC(made);
    made->config = *config;
    made->shelf.config = config->shelf;
    uv_timer_init(loop, &made->timer);
    made->timer.data = made;
    // Those from before must expire even if the node allows no more.
    if (config->policy->allows[POLICY_DUMP] || access(config->shelf.folder, F_OK) == 0)
        lh_log_error(LH_LOG_WARNING, open_shelf(made), "no dump can be taken");
    return NULL;
}

void dumper_close(struct dumper *dumper)
{
    if (dumper)
        uv_close((uv_handle_t *)&dumper->timer, NULL);
}

void dumper_destroy(struct dumper *dumper)
{
    if (dumper)
        shelf_deinit(&dumper->shelf);
    free(dumper);
}

void dumper_reconfigure(struct dumper *dumper, int64_t keep_ms, int64_t most_dumps)
{
    dumper->shelf.config.keep_ms = keep_ms;
    dumper->shelf.config.most_dumps = most_dumps;
    if (dumper->config.policy->allows[POLICY_DUMP])
        return;
    memset(dumper->tickets, 0, sizeof dumper->tickets);
    for (struct taking *each = LIST_FIRST(&dumper->takings); each;
         each = LIST_NEXT(each, among_all))
        each->task->is_abandoned = true;
}

/// All that a plan and a dump both need to know before they start.
static struct lh_error *prepare(struct dumper *dumper, const Lh__DumpOrder *order,
                                struct lh_arena *arena, struct taking **prepared)
{
    LH_TRY(policy_permit(dumper->config.policy, POLICY_DUMP));
    struct taking *taking = *prepared = LH_NEW(arena, struct taking, 1);
    LH_TRY_ALLOC(taking);
    LH_TRY(lh_dump_name_parse(order->id, &taking->name));
    LH_TRY(open_shelf(dumper));
    Lh__SnapshotCommand which = LH__SNAPSHOT_COMMAND__INIT;
    LH_PB_SET(&which, pid, order->pid);
    targets found = {0};
    LH_TRY(collector_list(dumper->config.collector, &which, arena, &found));
    if (!found.count || (order->has_start_ticks && order->start_ticks != found.items->start_ticks))
        return lh_error_new(LH_NOT_FOUND, "process %" PRId64 " has ended", order->pid);
    taking->service = lh_arena_strdup(arena, found.items->service);
    taking->order = (struct inspection_order){
        .pid = found.items->pid,
        .start_ticks = found.items->start_ticks,
        .dump_path = lh_arena_strdup(arena, shelf_core_path(&dumper->shelf, taking->name).text),
        .max_pause_ms = order->has_max_pause_ms ? order->max_pause_ms : LH_DUMP_USUAL_PAUSE_MS};
    LH_TRY_ALLOC(taking->service && taking->order.dump_path);
    return lh_max_pause_check(taking->order.max_pause_ms);
}

static struct lh_error *begin_plan(struct task *task)
{
    struct taking *taking;
    LH_TRY(prepare(task->node->dumper, task->command->plan_dump, &task->arena, &taking));
    task->notes = taking;
    return shelf_check_room(&task->node->dumper->shelf, false);
}

static struct lh_error *make_plan(struct task *task)
{
    struct taking *taking = task->notes;
    taking->order.only_plans = true;
    taking->order.is_abandoned = &task->is_abandoned;
    LH_TRY(inspection_run(&task->arena, &taking->order, &taking->made));
    Lh__DumpPlan *plan = lh_pb_new(&task->arena, &lh__dump_plan__descriptor);
    LH_TRY_ALLOC(task->result->dump_plan = plan);
    plan->pid = taking->order.pid;
    plan->start_ticks = taking->order.start_ticks;
    plan->service = (char *)taking->service;
    plan->bytes = taking->made->plan->bytes;
    plan->pause_us = taking->made->plan->pause_us;
    return NULL;
}

const struct task_steps plan_dump_steps = {.begin = begin_plan, .work = make_plan};

/// A failure is kept for the last step, which an error would skip.
static struct lh_error *make_dump(struct task *task)
{
    struct taking *taking = task->notes;
    taking->order.is_abandoned = &task->is_abandoned;
    struct lh_error *err =
        task->is_abandoned ? NULL : inspection_run(&task->arena, &taking->order, &taking->made);
    if (err) {
        taking->made = NULL;
        const char *reason = task_reason(task, err);
        taking->failure = task->is_abandoned ? LH_DUMP_STOPPED : reason;
    }
    return NULL;
}

static struct lh_error *end_dump(struct task *task)
{
    struct dumper *dumper = task->node->dumper;
    struct taking *taking = task->notes;
    const char *name = taking->name.text;
    LIST_REMOVE(taking, among_all);
    if (!shelf_find(&dumper->shelf, name))
        taking->failure = "it was removed while it was being taken";
    else if (!taking->made && !taking->failure) // it never began
        taking->failure = LH_DUMP_STOPPED;
    shelf_conclude(&dumper->shelf, name, taking->made, taking->failure, lh_now_unix_ms());
    if (taking->failure)
        lh_log(LH_LOG_WARNING, "no dump of process %d (%s): %s", taking->order.pid, taking->service,
               taking->failure);
    else
        lh_log(LH_LOG_INFO, "the dump %s of process %d (%s) is ready, after a pause of %s", name,
               taking->order.pid, taking->service, lh_format_pause(taking->made->pause_us).text);
    int64_t free_bytes = INT64_MAX;
    lh_error_free(lh_free_space(dumper->config.shelf.folder, &free_bytes));
    shelf_thin(&dumper->shelf, free_bytes);
    plan_sweep(dumper);
    if (taking->is_for_trigger)
        dumper->config.concluded(dumper->config.owner, name, taking->failure);
    return NULL;
}

static struct taking *find_taking(const struct dumper *dumper, const char *name)
{
    struct taking *taking = LIST_FIRST(&dumper->takings);
    while (taking && !lh_text_equal(taking->name.text, name))
        taking = LIST_NEXT(taking, among_all);
    return taking;
}

static struct lh_error *start(struct dumper *dumper, struct controller *controller,
                              const Lh__DumpOrder *order, char *trigger)
{
    static const struct task_steps steps = {.work = make_dump, .end = end_dump};
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct taking *taking;
    LH_TRY(prepare(dumper, order, &arena, &taking));
    if (find_taking(dumper, order->id))
        return lh_error_new(LH_FAILED, "the node is still at work on a dump named %s", order->id);
    taking->is_for_trigger = trigger;
    Lh__Dump dump = LH__DUMP__INIT;
    dump.id = taking->name.text;
    dump.state = LH__DUMP__STATE__TAKING;
    dump.pid = order->pid;
    dump.service = (char *)taking->service;
    dump.time_unix_ms = lh_now_unix_ms();
    dump.trigger = trigger;
    LH_TRY(shelf_begin(&dumper->shelf, &dump));
    struct own_task own = {&steps, &arena, taking, .is_urgent = trigger};
    struct lh_error *err = controller_start_own(controller, own, &taking->task);
    if (err)
        shelf_remove(&dumper->shelf, dump.id);
    else
        LIST_INSERT_HEAD(&dumper->takings, taking, among_all);
    return err;
}

struct lh_error *dumper_fire(struct dumper *dumper, struct controller *controller,
                             const Lh__Trigger *trigger, int64_t pid, const char *name)
{
    Lh__DumpOrder order = LH__DUMP_ORDER__INIT;
    order.id = (char *)name;
    order.pid = pid;
    LH_PB_SET(&order, max_pause_ms, trigger->max_pause_ms);
    return start(dumper, controller, &order, trigger->name);
}

static struct lh_error *find(const struct dumper *dumper, const char *name, const Lh__Dump **dump)
{
    if ((*dump = shelf_find(&dumper->shelf, name)))
        return NULL;
    return lh_error_new(LH_NOT_FOUND, "there is no such dump; it may have been fetched or removed, "
                                      "or have expired");
}

/// A copy, which outlasts the dump.
static struct lh_error *tell_of(const struct dumper *dumper, const char *name,
                                struct lh_arena *arena, Lh__CommandResult *result)
{
    const Lh__Dump *dump;
    LH_TRY(find(dumper, name, &dump));
    Lh__Dump *copy;
    LH_TRY(lh_pb_copy(arena, &dump->base, &copy));
    LH_TRY_ALLOC(LH_PB_ADD(arena, result, dumps, copy));
    return NULL;
}

static struct lh_error *take(struct dumper *dumper, struct controller *controller,
                             const Lh__DumpOrder *order)
{
    const Lh__Dump *earlier = shelf_find(&dumper->shelf, order->id);
    return earlier && earlier->pid == order->pid ? NULL : start(dumper, controller, order, NULL);
}

static struct lh_error *grant(struct dumper *dumper, const Lh__OpenDumpCommand *command)
{
    LH_TRY(policy_permit(dumper->config.policy, POLICY_DUMP));
    const Lh__Dump *dump;
    LH_TRY(find(dumper, command->name, &dump));
    if (dump->state != LH__DUMP__STATE__READY)
        return lh_error_new(LH_FAILED, "the dump is not ready");
    struct ticket *stalest = dumper->tickets;
    for (struct ticket *each = stalest; each < dumper->tickets + MOST_TICKETS; each++)
        if (each->lapses_boot_ms < stalest->lapses_boot_ms)
            stalest = each;
    stalest->secret = command->ticket;
    stalest->dump_unix_ms = dump->time_unix_ms;
    stalest->lapses_boot_ms = lh_now_boot_ms() + TICKET_IDLE_MS;
    return lh_dump_name_parse(dump->id, &stalest->name);
}

static void discard(struct dumper *dumper, const char *name)
{
    struct taking *taking = find_taking(dumper, name);
    if (taking)
        taking->task->is_abandoned = true;
    shelf_remove(&dumper->shelf, name);
    lh_log(LH_LOG_INFO, "removed the dump %s", name);
}

struct lh_error *dumper_run(struct dumper *dumper, struct controller *controller,
                            const Lh__Command *command, struct lh_arena *arena,
                            Lh__CommandResult *result)
{
    switch (command->body_case) {
    case LH__COMMAND__BODY_TAKE_DUMP:
        LH_TRY(take(dumper, controller, command->take_dump));
        return tell_of(dumper, command->take_dump->id, arena, result);
    case LH__COMMAND__BODY_OPEN_DUMP:
        LH_TRY(grant(dumper, command->open_dump));
        return tell_of(dumper, command->open_dump->name, arena, result);
    case LH__COMMAND__BODY_REMOVE_DUMP:
        LH_TRY(tell_of(dumper, command->remove_dump, arena, result));
        discard(dumper, command->remove_dump);
        return NULL;
    default:
        if (command->list_dumps->name)
            return tell_of(dumper, command->list_dumps->name, arena, result);
        result->dumps = dumper->shelf.dumps.items;
        result->n_dumps = dumper->shelf.dumps.count;
        return NULL;
    }
}

struct lh_error *dumper_read(struct dumper *dumper, uint64_t secret, uint64_t offset,
                             struct lh_arena *arena, Lh__FilePiece *piece)
{
    int64_t now_boot_ms = lh_now_boot_ms();
    struct ticket *ticket = dumper->tickets, *end = ticket + MOST_TICKETS;
    while (ticket < end && (ticket->secret != secret || ticket->lapses_boot_ms <= now_boot_ms))
        ticket++;
    const Lh__Dump *dump = NULL;
    if (ticket < end)
        LH_TRY(find(dumper, ticket->name.text, &dump));
    if (!dump || dump->time_unix_ms != ticket->dump_unix_ms)
        return lh_error_new(LH_UNAVAILABLE, "the download's ticket has lapsed");
    ticket->lapses_boot_ms = now_boot_ms + TICKET_IDLE_MS;
    struct shelf_path path = shelf_core_path(&dumper->shelf, ticket->name);
    LH_AUTO(lh_close) int fd = open(path.text, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return lh_error_errno(errno, "cannot open %s", path.text);
    return fetch_piece_of(fd, offset, arena, piece);
}
