#include "tests/agent/fake_store.h"

#include "base/hash.h"
#include "base/text.h"
#include "tests/support/check.h"

void fake_store_forget(struct fake_store *store)
{
    for (size_t i = 0; i < store->processes.count; i++)
        lh_replay_destroy(store->processes.items[i]->replay);
    store->processes.count = 0;
    lh_map_deinit(&store->stacks);
}

void fake_store_deinit(struct fake_store *store)
{
    fake_store_forget(store);
    lh_map_deinit(&store->module_ids);
    lh_arena_deinit(&store->arena);
    *store = (struct fake_store){0};
}

struct stored_process *fake_store_find(const struct fake_store *store, uint64_t key)
{
    for (size_t i = 0; i < store->processes.count; i++)
        if (store->processes.items[i]->description->key == key)
            return store->processes.items[i];
    return NULL;
}

struct stored_process *fake_store_find_pid(const struct fake_store *store, int64_t pid, int image)
{
    for (size_t i = 0; i < store->processes.count; i++)
        if (store->processes.items[i]->description->pid == pid && image-- == 0)
            return store->processes.items[i];
    return NULL;
}

bool fake_store_has_age(const struct stored_process *process, int64_t age_ms)
{
    for (size_t i = 0; i < process->ages.count; i++)
        if (process->ages.items[i] == age_ms)
            return true;
    return false;
}

bool fake_store_has_stacks_of(const struct fake_store *store, const struct stored_process *process)
{
    for (size_t i = 0; i < process->latest.row_count; i++)
        if (!lh_map_find(&store->stacks, process->latest.rows[i].stack))
            return false;
    return true;
}

static void add_process(struct fake_store *store, const Lh__ProcessReport *description)
{
    struct stored_process *process = fake_store_find(store, description->key);
    if (!process) {
        process = LH_NEW(&store->arena, struct stored_process, 1);
        assert_true(process && LH_PUSH(&store->arena, &store->processes, process));
        process->replay = lh_replay_create();
    }
    struct lh_bytes packed;
    assert_ok(lh_pb_pack(&store->arena, &description->base, &packed));
    assert_ok(lh_pb_unpack(&store->arena, &lh__process_report__descriptor, packed,
                           &process->description));
}

static void add_stacks(struct fake_store *store, const Lh__StackTable *table)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_raw_stack *stacks;
    assert_ok(lh_stack_table_read(&arena, table, &stacks));
    for (size_t i = 0; i < table->n_stacks; i++)
        assert_non_null(lh_map_insert(&store->stacks, lh_raw_stack_id(&stacks[i])));
    for (size_t i = 0; i < table->n_modules; i++)
        assert_true(lh_map_put(&store->module_ids,
                               lh_hash_text(0, lh_base_name(table->modules[i]->path)),
                               lh_arena_strdup(&store->arena, table->modules[i]->id)));
    store->stacks_received += (int)table->n_stacks;
}

static void add_snapshot(struct fake_store *store, const Lh__SnapshotReport *snapshot, Lh__Ack *ack)
{
    struct lh_arena *arena = &store->arena;
    struct lh_delta_summary summary;
    assert_ok(lh_delta_inspect(arena, lh_bytes_of_pb(snapshot->body), &summary));
    struct stored_process *process = fake_store_find(store, snapshot->process);
    if (process && fake_store_has_age(process, summary.age_ms))
        return;
    if (!process || (!summary.is_keyframe &&
                     (!process->ages.count || summary.base_age_ms != process->latest.age_ms))) {
        assert_true(LH_PB_ADD(arena, ack, restart_processes, snapshot->process));
        store->restarts++;
        return;
    }
    assert_true(!process->ages.count || summary.age_ms > process->latest.age_ms);
    assert_ok(lh_replay_apply(process->replay, lh_bytes_of_pb(snapshot->body)));
    assert_ok(lh_replay_current(process->replay, arena, &process->latest));
    assert_true(LH_PUSH(arena, &process->ages, summary.age_ms));
    ++*(summary.is_keyframe ? &process->keyframes : &process->deltas);
    for (size_t i = 0; i < summary.added_count; i++)
        if (!lh_map_find(&store->stacks, summary.added_stacks[i]))
            assert_true(LH_PB_ADD(arena, ack, missing_stacks, summary.added_stacks[i]));
}

Lh__Ack *fake_store_add(struct fake_store *store, const Lh__Report *report)
{
    Lh__Ack *ack = lh_pb_new(&store->arena, &lh__ack__descriptor);
    assert_non_null(ack);
    ack->sequence = report->sequence;
    for (size_t i = 0; i < report->n_processes; i++)
        add_process(store, report->processes[i]);
    if (report->stacks)
        add_stacks(store, report->stacks);
    for (size_t i = 0; i < report->n_snapshots; i++)
        add_snapshot(store, report->snapshots[i], ack);
    for (size_t i = 0; i < report->n_counters; i++) {
        struct stored_process *process = fake_store_find(store, report->counters[i]->process);
        if (process)
            assert_ok(lh_sample_unpack(&store->arena, lh_bytes_of_pb(report->counters[i]->body),
                                       &process->counters));
    }
    if (report->inventory) {
        store->inventories++;
        store->inventory_count = report->inventory->n_processes;
    }
    store->dropped_snapshots = report->dropped_snapshots;
    return ack;
}
