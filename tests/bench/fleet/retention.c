// What retention costs beside ingest, on a few synthetic nodes under a fake clock. The spans are
// cut to one, two and three days, so that on the fourth day every stage has its full work.
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#include "base/units.h"
#include "tests/bench/fleet/cast.h"
#include "tests/bench/fleet/parts.h"
#include "tests/server/retention/rig.h"
#include "tests/support/postgres.h"

enum { AGENTS_A_NODE = 500, DAYS = 4, DAY_STEPS = 1440, STEPS_A_ROUND = 20 };

#define MOST_SHARE_OF_A_CORE 0.1

struct costs {
    double ingest_us, retention_us, retention_wall_us;
    int64_t longest_wait_ms;
};

/// Stands for ingest: it asks for the writer's turn again and again.
struct rival {
    struct store *store;
    atomic_bool is_done;
    int64_t longest_wait_ms;
};

static double clock_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static void *compete(void *argument)
{
    struct rival *rival = argument;
    while (!rival->is_done) {
        int64_t began_ms = lh_now_boot_ms();
        struct transaction tx = {0};
        lh_error_free(store_begin_write(rival->store, &tx));
        transaction_end(&tx);
        rival->longest_wait_ms = LH_MAX(rival->longest_wait_ms, lh_now_boot_ms() - began_ms);
        usleep(2000);
    }
    return NULL;
}

/// The cast would keep every snapshot of the four days, so its nodes all send one heap's instead.
static void report_step(struct rig *rig, struct cast *cast, struct heap_segment *segments,
                        int64_t step, struct costs *costs)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct heap_take take;
    assert_ok(heap_take(cast->services.items[0].tapes[0].heap, &arena, &take));
    for (size_t i = 0; i < cast->plan.nodes; i++) {
        if (!step)
            segments[i] = node_first_segment(&cast->nodes[i]);
        Lh__Report report;
        assert_ok(node_report(&cast->nodes[i], step, &take,
                              heap_segment_wants_keyframe(&segments[i], &take), &arena, &report));
        if (!step) {
            rig_greet(rig, cast->nodes[i].name);
            assert_ok(
                program_stack_table(cast->nodes[i].program, &arena, 0, SIZE_MAX, &report.stacks));
        }
        costs->ingest_us -= clock_us(CLOCK_THREAD_CPUTIME_ID);
        Lh__Ack ack = rig_ingest(rig, &arena, cast->nodes[i].name, &report);
        costs->ingest_us += clock_us(CLOCK_THREAD_CPUTIME_ID);
        assert_int_equal(ack.n_missing_stacks + ack.n_restart_processes, 0);
    }
}

static void finish_round(struct rig *rig, struct costs *costs)
{
    costs->ingest_us -= clock_us(CLOCK_THREAD_CPUTIME_ID);
    rig_commit(rig);
    costs->ingest_us += clock_us(CLOCK_THREAD_CPUTIME_ID);
    struct rival rival = {.store = rig->store};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, compete, &rival), 0);
    costs->retention_us -= clock_us(CLOCK_THREAD_CPUTIME_ID);
    costs->retention_wall_us -= clock_us(CLOCK_MONOTONIC);
    rig_settle(rig);
    costs->retention_wall_us += clock_us(CLOCK_MONOTONIC);
    costs->retention_us += clock_us(CLOCK_THREAD_CPUTIME_ID);
    rival.is_done = true;
    pthread_join(thread, NULL);
    costs->longest_wait_ms = LH_MAX(costs->longest_wait_ms, rival.longest_wait_ms);
}

static int64_t store_bytes(struct rig *rig)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    int64_t bytes = 0;
    assert_ok(store_begin_read(rig->store, &tx));
    assert_ok(store_size(&tx, &bytes));
    return bytes;
}

void retention_part(LH_UNUSED void **state)
{
    size_t nodes = (size_t)LH_MIN(fleet_sizes.agents / AGENTS_A_NODE + 1, CAST_SERVICE_NODES);
    LH_AUTO(cast_deinit)
    struct cast cast = {.plan = {.nodes = nodes,
                                 .bystanders = NODE_BYSTANDERS,
                                 .stacks = HEAP_STACKS,
                                 .interval_ms = LH_MINUTE_MS}};
    assert_ok(cast_init(&cast));
    struct retention_policy policy = {LH_DAY_MS, 2 * LH_DAY_MS, 3 * LH_DAY_MS};
    struct rig *rig = rig_open(test_store_location(), policy, lh_now_unix_ms());
    cast_schedule(&cast, rig->now_unix_ms);
    struct heap_segment *segments = LH_NEW(test_arena(), struct heap_segment, nodes);
    double us_a_snapshot = 0, snapshots = (double)(nodes * DAY_STEPS);
    for (int64_t day = 1, step = 0; day <= DAYS; day++) {
        struct costs costs = {0};
        while (step < day * DAY_STEPS) {
            rig->now_unix_ms += LH_MINUTE_MS;
            report_step(rig, &cast, segments, step++, &costs);
            if (step % STEPS_A_ROUND == 0)
                finish_round(rig, &costs);
        }
        us_a_snapshot = costs.retention_us / snapshots;
        printf("  day %d: %s a node; CPU a snapshot: storing %.0f us, retention %.0f us "
               "(%.0f us by the clock); longest wait to write %s\n",
               (int)day, lh_format_size(store_bytes(rig) / (int64_t)nodes).text,
               costs.ingest_us / snapshots, us_a_snapshot, costs.retention_wall_us / snapshots,
               lh_format_duration(costs.longest_wait_ms).text);
    }
    rig_close(rig);
    double share = us_a_snapshot * 10000 / 60e6;
    printf("  at that rate, 10,000 agents need %.1f%% of a core for retention\n", 100 * share);
    assert_true(share <= MOST_SHARE_OF_A_CORE);
}
