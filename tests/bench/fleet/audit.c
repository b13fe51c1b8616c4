#include "tests/bench/fleet/audit.h"

#include "server/store/counters/samples.h"
#include "server/store/snapshots.h"

enum { MOST_NODES_IN_DEPTH = 100 };

struct audit {
    struct transaction *tx;
    struct cast *cast;
    size_t node;
    int64_t steps; // that were acknowledged
    struct lh_arena arena;
};

static int64_t acknowledged_steps(const struct actor *actor)
{
    int64_t steps = 0;
    for (size_t i = 0; i < actor->acknowledged; i++)
        steps += actor->errands.items[i].kind == ERRAND_STEP;
    return steps;
}

static struct process_tail find_process(struct audit *audit, uint64_t key)
{
    struct process_tail tail;
    assert_ok(store_find_tail(audit->tx, audit->cast->nodes[audit->node].name, key, &tail));
    assert_true(tail.id);
    return tail;
}

static void compare_rows(struct audit *audit, const struct snapshot_place *place,
                         struct lh_bytes keyframe, int64_t time_unix_ms)
{
    struct lh_replay *replay = lh_replay_create();
    struct lh_snapshot snapshot;
    struct lh_bytes stored, sent;
    assert_ok(store_replay(audit->tx, place->keyframe_age_ms, place, replay));
    assert_ok(lh_replay_current(replay, &audit->arena, &snapshot));
    lh_replay_destroy(replay);
    assert_ok(lh_delta_encode(&audit->arena, NULL, &snapshot, &stored));
    assert_ok(heap_body_at(&audit->arena, keyframe, time_unix_ms, &sent));
    assert_int_equal(stored.len, sent.len);
    assert_memory_equal(stored.data, sent.data, sent.len);
}

static void compare_snapshots(struct audit *audit, bool in_depth)
{
    const struct synthetic_node *node = &audit->cast->nodes[audit->node];
    int64_t process = find_process(audit, node_process_key(node, 0)).id;
    struct snapshot_place place = {0};
    for (int64_t step = 0; step < audit->steps; step++) {
        struct heap_take take;
        assert_ok(cast_take(audit->cast, audit->node, step, &take));
        assert_ok(store_find_snapshot_from(audit->tx, process, place.age_ms + 1, &place));
        assert_int_equal(place.age_ms, take.age_ms);
        if (in_depth)
            compare_rows(audit, &place, take.keyframe, node_time_unix_ms(node, step));
    }
}

static void compare_sample(struct audit *audit, const Lh__CounterReport *sent)
{
    struct sample_owner owner = {.node = audit->cast->nodes[audit->node].name};
    if (sent->has_process)
        owner = (struct sample_owner){.process = find_process(audit, sent->process).id};
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_counters stored = {0};
    assert_ok(store_load_samples(audit->tx, owner,
                                 (struct time_range){sent->time_unix_ms, sent->time_unix_ms}, 1,
                                 &arena, &stored));
    struct lh_sample sample;
    assert_ok(lh_sample_unpack(&arena, lh_bytes_of_pb(sent->body), &sample));
    assert_int_equal(stored.series.count, sample.count);
    for (size_t i = 0; i < sample.count; i++) {
        assert_int_equal(stored.series.items[i].counter, sample.readings[i].counter);
        assert_int_equal(stored.series.items[i].points.items[0].value, sample.readings[i].value);
    }
}

static void compare_processes(struct audit *audit)
{
    struct synthetic_node *node = &audit->cast->nodes[audit->node];
    Lh__Selection select = LH__SELECTION__INIT;
    select.node = node->name;
    stored_processes running = {0};
    assert_ok(store_list_processes(audit->tx, &audit->arena, &select, true, &running));
    assert_int_equal(running.count, 1 + node->bystanders);
    for (int64_t step = 0; step < audit->steps; step++) {
        Lh__Report report;
        assert_ok(cast_report(audit->cast, audit->node, step, &audit->arena, &report));
        for (size_t i = 0; i < report.n_counters; i++)
            compare_sample(audit, report.counters[i]);
    }
}

int64_t audit_store(struct fleet_load *load)
{
    struct store *store = NULL;
    struct transaction tx;
    assert_ok(store_open(load_store_path(load->state), &store));
    assert_ok(store_begin_read(store, &tx));
    size_t nodes = load->stage.cast.plan.nodes;
    size_t stride = (nodes - 1) / MOST_NODES_IN_DEPTH + 1;
    int64_t snapshots = 0;
    for (size_t i = 0; i < nodes; i++) {
        struct audit audit = {&tx, &load->stage.cast, i, acknowledged_steps(&load->actors[i]), {0}};
        assert_true(audit.steps > 0);
        bool in_depth = i % stride == i / stride % stride; // not always of one service
        compare_snapshots(&audit, in_depth);
        if (in_depth)
            compare_processes(&audit);
        lh_arena_deinit(&audit.arena);
        snapshots += audit.steps;
    }
    transaction_end(&tx);
    store_close(store);
    return snapshots;
}
