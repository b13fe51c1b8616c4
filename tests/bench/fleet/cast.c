#include "tests/bench/fleet/cast.h"

#include <stdio.h>

#include "base/clock.h"

enum { STACKS_A_REPORT = 1300 }; // about where an agent finds its draft full

#define FIRST_AGE_MS (3 * LH_DAY_MS)

static struct lh_error *pack_stacks(struct cast *cast, struct cast_service *service)
{
    for (size_t first = 0; first < service->program->stack_count; first += STACKS_A_REPORT) {
        LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
        Lh__Report report = LH__REPORT__INIT;
        report.sequence = service->stack_reports.count + 1;
        LH_TRY(program_stack_table(service->program, &scratch, first, STACKS_A_REPORT,
                                   &report.stacks));
        Lh__Envelope envelope = LH__ENVELOPE__INIT;
        envelope.body_case = LH__ENVELOPE__BODY_REPORT;
        envelope.report = &report;
        struct lh_bytes packed;
        LH_TRY(lh_pb_pack(&cast->arena, &envelope.base, &packed));
        LH_TRY_ALLOC(LH_PUSH(&cast->arena, &service->stack_reports, packed));
    }
    return NULL;
}

static struct lh_error *add_service(struct cast *cast)
{
    char name[24];
    snprintf(name, sizeof name, "sim%zu", cast->services.count);
    LH_TRY_ALLOC(LH_PUSH(&cast->arena, &cast->services, (struct cast_service){0}));
    struct cast_service *service = &cast->services.items[cast->services.count - 1];
    LH_TRY(program_create(&cast->arena, name, cast->plan.stacks + cast->plan.stacks / 20,
                          &service->program));
    for (size_t i = 0; i < CAST_HEAPS; i++)
        LH_TRY(heap_create(&(struct heap_plan){service->program, i, FIRST_AGE_MS,
                                               cast->plan.interval_ms, 2 * LH_MIB},
                           &service->tapes[i].heap));
    return pack_stacks(cast, service);
}

struct lh_error *cast_init(struct cast *cast)
{
    while (cast->services.count * CAST_SERVICE_NODES < cast->plan.nodes)
        LH_TRY(add_service(cast));
    LH_TRY_ALLOC(cast->nodes = LH_NEW(&cast->arena, struct synthetic_node, cast->plan.nodes));
    for (size_t i = 0; i < cast->plan.nodes; i++) {
        struct synthetic_node *node = &cast->nodes[i];
        *node = (struct synthetic_node){.program = cast_service_of(cast, i)->program,
                                        .bystanders = cast->plan.bystanders,
                                        .first_age_ms = FIRST_AGE_MS,
                                        .interval_ms = cast->plan.interval_ms};
        snprintf(node->name, sizeof node->name, "%s-%zu", node->program->service,
                 i / cast->services.count);
    }
    return NULL;
}

void cast_deinit(struct cast *cast)
{
    for (size_t i = 0; i < cast->services.count; i++)
        for (size_t j = 0; j < CAST_HEAPS; j++)
            heap_destroy(cast->services.items[i].tapes[j].heap);
    lh_arena_deinit(&cast->arena);
}

void cast_schedule(struct cast *cast, int64_t start_unix_ms)
{
    for (size_t i = 0; i < cast->plan.nodes; i++)
        cast->nodes[i].first_unix_ms =
            start_unix_ms + cast->plan.interval_ms * (int64_t)i / (int64_t)cast->plan.nodes;
}

static struct lh_error *record(struct cast *cast, size_t node, int64_t step,
                               const struct heap_take **takes)
{
    struct cast_tape *tape =
        &cast_service_of(cast, node)->tapes[node / cast->services.count % CAST_HEAPS];
    while (tape->takes.count <= (size_t)step) {
        struct heap_take take;
        LH_TRY(heap_take(tape->heap, &cast->arena, &take));
        LH_TRY_ALLOC(LH_PUSH(&cast->arena, &tape->takes, take));
    }
    *takes = tape->takes.items;
    return NULL;
}

struct lh_error *cast_take(struct cast *cast, size_t node, int64_t step, struct heap_take *take)
{
    const struct heap_take *takes;
    LH_TRY(record(cast, node, step, &takes));
    *take = takes[step];
    return NULL;
}

struct lh_error *cast_report(struct cast *cast, size_t node, int64_t step, struct lh_arena *arena,
                             Lh__Report *report)
{
    const struct heap_take *takes;
    LH_TRY(record(cast, node, step, &takes));
    struct heap_segment segment = node_first_segment(&cast->nodes[node]);
    bool as_keyframe = true;
    for (int64_t i = 1; i <= step; i++)
        as_keyframe = heap_segment_wants_keyframe(&segment, &takes[i]);
    return node_report(&cast->nodes[node], step, &takes[step], as_keyframe, arena, report);
}
