#include "tests/bench/fleet/fill.h"

#include <stdio.h>

#include "base/clock.h"
#include "server/ingest/report.h"
#include "server/store/modules.h"
#include "server/store/nodes.h"
#include "tests/bench/fleet/node.h"

enum { REPORTS_A_COMMIT = 4096, USUAL_DISTINCT_HEAPS = 16 };

struct filling {
    struct store *store;
    struct fill_plan plan;
    struct lh_arena arena;
    struct transaction tx;
    size_t reports;
    struct program *program;
    LH_VECTOR(struct heap *) heaps;
    struct synthetic_node *nodes;
    struct heap_segment *segments;
};

static void filling_deinit(struct filling *filling)
{
    transaction_end(&filling->tx);
    for (size_t i = 0; i < filling->heaps.count; i++)
        heap_destroy(filling->heaps.items[i]);
    lh_arena_deinit(&filling->arena);
}

static struct lh_error *store_report(struct filling *filling, struct lh_arena *arena,
                                     const char *node, Lh__Report *report, int64_t time_unix_ms)
{
    struct checked_report checked;
    Lh__Ack ack = LH__ACK__INIT;
    LH_TRY(report_check(arena, node, report, &checked));
    LH_TRY(report_store(&filling->tx, arena, &checked, time_unix_ms, &ack));
    if (ack.n_restart_processes || ack.n_missing_stacks)
        return lh_error_new(LH_FAILED, "the store did not take all of a report of %s", node);
    if (++filling->reports % REPORTS_A_COMMIT)
        return NULL;
    LH_TRY(transaction_commit(&filling->tx));
    return store_begin_write(filling->store, &filling->tx);
}

static struct lh_error *name_module(struct filling *filling, int64_t module)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct address_page page = {.module = module, .most = INT32_MAX, .next = INT64_MIN};
    LH_TRY(store_list_addresses(&filling->tx, &arena, &page));
    for (size_t i = 0; i < page.offsets.count; i++) {
        Lh__Location *location;
        LH_TRY(program_name(filling->program, &arena, page.offsets.items[i], &location));
        LH_TRY(store_name_location(&filling->tx, module, location));
    }
    return NULL;
}

static struct lh_error *store_program(struct filling *filling)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    const struct synthetic_node *node = filling->nodes;
    Lh__Report report = LH__REPORT__INIT;
    LH_TRY(program_stack_table(filling->program, &arena, 0, SIZE_MAX, &report.stacks));
    LH_TRY(store_report(filling, &arena, node->name, &report, node->first_unix_ms));
    stored_modules modules = {0};
    LH_TRY(store_list_unnamed_modules(&filling->tx, &arena, &modules));
    for (size_t i = 0; i < modules.count; i++)
        for (size_t j = 0; j < PROGRAM_MODULES; j++)
            if (strcmp(modules.items[i].module_id, filling->program->modules[j].id) == 0)
                LH_TRY(name_module(filling, modules.items[i].id));
    return NULL;
}

static struct lh_error *add_nodes(struct filling *filling)
{
    const struct fill_plan *plan = &filling->plan;
    filling->nodes = LH_NEW(&filling->arena, struct synthetic_node, plan->processes);
    filling->segments = LH_NEW(&filling->arena, struct heap_segment, plan->processes);
    LH_TRY_ALLOC(filling->nodes && filling->segments);
    Lh__Hello hello = LH__HELLO__INIT;
    hello.version = LH_VERSION;
    hello.boot = "synthetic";
    for (size_t i = 0; i < plan->processes; i++) {
        struct synthetic_node *node = &filling->nodes[i];
        int64_t early_ms =
            plan->interval_ms * (int64_t)(plan->processes - 1 - i) / (int64_t)plan->processes;
        *node = (struct synthetic_node){.program = filling->program,
                                        .bystanders = plan->bystanders,
                                        .version = plan->version,
                                        .run = plan->run,
                                        .first_unix_ms = plan->last_unix_ms - early_ms -
                                                         (plan->snapshots - 1) * plan->interval_ms,
                                        .first_age_ms = plan->first_age_ms,
                                        .interval_ms = plan->interval_ms};
        snprintf(node->name, sizeof node->name, "%.24s-%zu", plan->node_prefix,
                 plan->first_node + i);
        filling->segments[i] = node_first_segment(node);
        LH_TRY(store_greet_node(&filling->tx, node->name, &hello, node->first_unix_ms));
    }
    return NULL;
}

static struct lh_error *add_heaps(struct filling *filling)
{
    const struct fill_plan *plan = &filling->plan;
    for (size_t i = 0; i < LH_MIN(plan->distinct_heaps, plan->processes); i++) {
        LH_TRY_ALLOC(LH_RESERVE(&filling->arena, &filling->heaps, 1));
        struct heap_plan heap = {filling->program, i, plan->first_age_ms, plan->interval_ms,
                                 i < plan->healthy_heaps ? 0
                                                         : LH_MAX(plan->leak_bytes_per_hour, 0)};
        LH_TRY(heap_create(&heap, &filling->heaps.items[i]));
        filling->heaps.count++;
    }
    return NULL;
}

static struct lh_error *store_step(struct filling *filling, int64_t step)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct heap_take *takes = LH_NEW(&arena, struct heap_take, filling->heaps.count);
    LH_TRY_ALLOC(takes);
    for (size_t i = 0; i < filling->heaps.count; i++)
        LH_TRY(heap_take(filling->heaps.items[i], &arena, &takes[i]));
    for (size_t i = 0; i < filling->plan.processes; i++) {
        LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
        struct synthetic_node *node = &filling->nodes[i];
        const struct heap_take *take = &takes[i % filling->plan.distinct_heaps];
        if (!step && filling->plan.room_bytes)
            node->limit_bytes = node_private_bytes(take) + filling->plan.room_bytes;
        node->ends = filling->plan.ends && step + 1 == filling->plan.snapshots;
        bool as_keyframe = heap_segment_wants_keyframe(&filling->segments[i], take);
        Lh__Report report;
        LH_TRY(node_report(node, step, take, as_keyframe, &scratch, &report));
        LH_TRY(store_report(filling, &scratch, node->name, &report, node_time_unix_ms(node, step)));
    }
    const struct fill_plan *plan = &filling->plan;
    if (!plan->watch || step < plan->snapshots - plan->watched_steps)
        return NULL;
    LH_TRY(transaction_commit(&filling->tx));
    LH_TRY(plan->watch(plan->watcher));
    return store_begin_write(filling->store, &filling->tx);
}

#define DEFAULT(field, value) ((field) = (field) ? (field) : (value))

struct lh_error *fill_store(struct store *store, struct fill_plan plan)
{
    DEFAULT(plan.interval_ms, LH_MINUTE_MS);
    DEFAULT(plan.last_unix_ms, lh_now_unix_ms());
    DEFAULT(plan.first_age_ms, plan.interval_ms);
    DEFAULT(plan.node_prefix, plan.service);
    DEFAULT(plan.stacks, HEAP_STACKS);
    DEFAULT(plan.distinct_heaps, USUAL_DISTINCT_HEAPS);
    DEFAULT(plan.leak_bytes_per_hour, (int64_t)(2 * LH_MIB));
    if (!plan.processes || plan.stacks < 100)
        return lh_error_new(LH_USAGE, "a synthetic service needs a process and 100 stacks");
    LH_AUTO(filling_deinit) struct filling filling = {.store = store, .plan = plan};
    LH_TRY(program_create(&filling.arena, plan.service, plan.stacks + plan.stacks / 20,
                          &filling.program));
    if (plan.leaking_function)
        filling.program->leaking_function = plan.leaking_function;
    LH_TRY(add_heaps(&filling));
    LH_TRY(store_begin_write(store, &filling.tx));
    LH_TRY(add_nodes(&filling));
    LH_TRY(store_program(&filling));
    for (int64_t step = 0; step < plan.snapshots; step++)
        LH_TRY(store_step(&filling, step));
    return transaction_commit(&filling.tx);
}
