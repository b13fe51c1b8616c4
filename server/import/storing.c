#include "server/import/storing.h"

#include <inttypes.h>

#include "base/calendar.h"
#include "base/text.h"
#include "base/units.h"
#include "server/import/matching.h"
#include "server/store/counters/import_samples.h"
#include "server/store/retention.h"
#include "server/store/stack_use.h"

enum { STACKS_AT_ONCE = 2048, STACK_BYTES_AT_ONCE = 16 * LH_MIB };

struct storing {
    const struct import_order *order;
    struct transaction tx;
    struct lh_arena *arena;
    Lh__ImportReply *reply;
    struct retention_policy policy;
    int64_t used_unix_ms, vouched_unix_ms; // dates for stacks, and for a process that has them
    int64_t due_unix_ms;
    int64_t oldest_unix_ms; // of all that was added
    int64_t samples_differing, snapshots_renamed;
    struct lh_map claimed; // the stored processes that this import's have been matched with
    size_t agents_processes, agents_nodes; // that were left out
};

static void storing_deinit(struct storing *storing)
{
    transaction_end(&storing->tx);
    lh_map_deinit(&storing->claimed);
}

static struct lh_error *check_wanted(const struct storing *storing)
{
    return *storing->order->is_cancelled ? lh_error_new(LH_FAILED, "the query was cancelled")
                                         : NULL;
}

static struct lh_error *set_dates(struct storing *storing)
{
    struct retention_state retention;
    LH_TRY(store_begin_read(storing->order->store, &storing->tx));
    LH_TRY(store_load_retention(&storing->tx, &retention));
    transaction_end(&storing->tx);
    int64_t now_unix_ms = storing->order->now_unix_ms;
    int64_t clock_unix_ms = retention.turn ? retention.clock_unix_ms : now_unix_ms;
    storing->policy = retention.turn ? retention.in_force : storing->order->usual_policy;
    storing->used_unix_ms = LH_MAX(now_unix_ms, clock_unix_ms);
    storing->vouched_unix_ms = LH_MIN(now_unix_ms, clock_unix_ms);
    storing->due_unix_ms = storing->used_unix_ms + storing->policy.hourly_ms;
    return NULL;
}

/// Moves `*next` past them. Ingest has its turn while the next ones are packed.
static struct lh_error *store_some_stacks(struct storing *storing, size_t *next)
{
    const struct checked_import *checked = storing->order->checked;
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_VECTOR(struct file_stack) stacks = {0};
    for (; *next < checked->import->n_stacks && stacks.count < STACKS_AT_ONCE &&
           arena.reserved_bytes < STACK_BYTES_AT_ONCE;
         ++*next) {
        const Lh__FileStack *given = checked->import->stacks[*next];
        struct file_stack stack = {.id = checked->stack_ids[*next],
                                   .truncated = given->truncated,
                                   .depth = given->n_frames,
                                   .frames = LH_NEW(&arena, Lh__FileFrame *, given->n_frames)};
        LH_TRY_ALLOC(stack.frames);
        for (size_t i = 0; i < stack.depth; i++)
            stack.frames[i] = &checked->frames[given->frames[i]];
        LH_TRY(file_stack_pack(&arena, &stack));
        LH_TRY_ALLOC(LH_PUSH(&arena, &stacks, stack));
    }
    LH_TRY(check_wanted(storing));
    LH_TRY(store_begin_write(storing->order->store, &storing->tx));
    LH_TRY(store_add_file_stacks(&storing->tx, stacks.items, stacks.count, storing->used_unix_ms));
    return transaction_commit(&storing->tx);
}

/// Whose snapshots and samples they are. The texts are in the reply's arena.
struct owner {
    char *node;
    int64_t pid;
    struct imported_process stored; // zeroed for a node
};

static struct lh_error *refuse_clash(const struct owner *owner, int64_t time_unix_ms, int64_t id)
{
    return lh_error_new(LH_MALFORMED,
                        "%s on %s already has a different snapshot (%" PRId64 ") at the time %s; "
                        "if they are two processes, give each its own --node or --service, and if "
                        "they are two moments, each its own --time",
                        owner->stored.service, owner->node, id,
                        lh_format_rfc3339(time_unix_ms).text);
}

static struct lh_error *store_snapshot(struct storing *storing, const struct owner *owner,
                                       const struct file_snapshot *snapshot)
{
    const struct lh_delta_summary *summary = &snapshot->summary;
    int64_t id = 0;
    enum import_outcome outcome;
    LH_TRY(store_import_snapshot(&storing->tx, &owner->stored, snapshot, &id, &outcome));
    if (outcome == IMPORT_CLASHES)
        return refuse_clash(owner, summary->time_unix_ms, id);
    Lh__ImportReply *reply = storing->reply;
    Lh__ImportedSnapshot *told = lh_pb_new(storing->arena, &lh__imported_snapshot__descriptor);
    LH_TRY_ALLOC(told && LH_PB_ADD(storing->arena, reply, snapshots, told) &&
                 (told->id = lh_arena_printf(storing->arena, "%" PRId64, id)));
    told->node = owner->node;
    told->service = (char *)owner->stored.service;
    told->has_pid = (told->pid = owner->pid) != 0;
    told->time_unix_ms = summary->time_unix_ms;
    for (int kind = 0; kind < LH_KIND_COUNT; kind++)
        if (summary->live_bytes[kind] > summary->live_bytes[told->kind])
            told->kind = (Lh__Kind)kind;
    told->live_bytes = summary->live_bytes[told->kind];
    told->added = outcome == IMPORT_ADDED;
    reply->snapshots_added += told->added;
    reply->snapshots_known += !told->added;
    storing->snapshots_renamed += outcome == IMPORT_RENAMED;
    if (told->added)
        storing->oldest_unix_ms = LH_MIN(storing->oldest_unix_ms, summary->time_unix_ms);
    return NULL;
}

static struct lh_error *store_samples(struct storing *storing, const struct owner *owner,
                                      const Lh__FileSamples *samples)
{
    if (!samples->n_bodies)
        return NULL;
    struct sample_owner whose = {owner->stored.id, owner->stored.id ? NULL : owner->node};
    struct sample_tally tally;
    LH_TRY(store_import_samples(&storing->tx, whose, owner->stored.service, samples, &tally));
    Lh__ImportReply *reply = storing->reply;
    Lh__ImportedCounters *told = lh_pb_new(storing->arena, &lh__imported_counters__descriptor);
    LH_TRY_ALLOC(told && LH_PB_ADD(storing->arena, reply, counters, told));
    told->node = owner->node;
    told->service = (char *)owner->stored.service;
    told->has_pid = (told->pid = owner->pid) != 0;
    told->since_unix_ms = samples->times_unix_ms[0];
    told->until_unix_ms = samples->times_unix_ms[samples->n_bodies - 1];
    told->samples = (int64_t)samples->n_bodies;
    told->samples_added = tally.added;
    reply->samples_added += tally.added;
    reply->samples_known += tally.known;
    storing->samples_differing += tally.differing;
    if (tally.added)
        storing->oldest_unix_ms = LH_MIN(storing->oldest_unix_ms, told->since_unix_ms);
    return NULL;
}

static int64_t count_added(const struct storing *storing)
{
    return storing->reply->snapshots_added + storing->reply->samples_added;
}

static struct lh_error *touch_process(struct storing *storing, const struct file_process *process,
                                      const struct owner *owner)
{
    struct transaction *tx = &storing->tx;
    const Lh__FileProcess *given = process->given;
    LH_TRY(store_touch_imported(tx, owner->stored.id, process, storing->due_unix_ms));
    if (given->n_snapshots)
        LH_TRY(store_vouch_first(tx, owner->stored.id, storing->vouched_unix_ms));
    Lh__FileNode node = LH__FILE_NODE__INIT;
    node.name = given->node;
    node.labels = given->labels;
    node.n_labels = given->n_labels;
    LH_TRY(store_touch_imported_node(tx, &node, storing->order->now_unix_ms, storing->due_unix_ms));
    if (given->service && !lh_text_equal(given->service, owner->stored.service))
        LH_TRY(store_settle_imported_ends(tx, given->node, given->service));
    return store_settle_imported_ends(tx, given->node, owner->stored.service);
}

static struct lh_error *store_process(struct storing *storing,
                                      const struct checked_process *checked)
{
    const Lh__FileProcess *given = checked->process.given;
    bool has_agent, is_agents = false;
    LH_TRY(store_add_imported_node(&storing->tx, given->node, &has_agent));
    if (has_agent)
        LH_TRY(store_has_from_agent(&storing->tx, given, &is_agents));
    storing->agents_processes += is_agents;
    if (is_agents)
        return NULL;
    struct owner owner = {.node = lh_arena_strdup(storing->arena, given->node), .pid = given->pid};
    LH_TRY(match_process(&storing->tx, storing->arena, &checked->process, &storing->claimed,
                         &owner.stored));
    LH_TRY_ALLOC(owner.node &&
                 (owner.stored.service = lh_arena_strdup(storing->arena, owner.stored.service)));
    int64_t added_before = count_added(storing);
    for (size_t i = 0; i < checked->snapshots.count; i++)
        LH_TRY(store_snapshot(storing, &owner, &checked->snapshots.items[i]));
    LH_TRY(store_samples(storing, &owner, given->samples));
    return count_added(storing) == added_before ? NULL
                                                : touch_process(storing, &checked->process, &owner);
}

static struct lh_error *store_node(struct storing *storing, const Lh__FileNode *node)
{
    if (!node->samples->n_bodies)
        return NULL;
    bool has_agent;
    LH_TRY(store_add_imported_node(&storing->tx, node->name, &has_agent));
    storing->agents_nodes += has_agent;
    if (has_agent)
        return NULL;
    struct owner owner = {.node = lh_arena_strdup(storing->arena, node->name)};
    LH_TRY_ALLOC(owner.node);
    int64_t added_before = count_added(storing);
    LH_TRY(store_samples(storing, &owner, node->samples));
    if (count_added(storing) == added_before)
        return NULL;
    return store_touch_imported_node(&storing->tx, node, storing->order->now_unix_ms,
                                     storing->due_unix_ms);
}

static struct lh_error *explain_retention(const struct storing *storing)
{
    if (!count_added(storing))
        return NULL;
    Lh__ImportReply *reply = storing->reply;
    LH_PB_SET(reply, kept_whole_until_unix_ms, storing->due_unix_ms);
    if (storing->oldest_unix_ms >= storing->due_unix_ms - storing->policy.daily_ms)
        return NULL;
    LH_TRY_ALLOC(LH_PB_SAY(storing->arena, reply, notes,
                           "Keep the files: they go back to %.10s, and on %.10s the server deletes "
                           "what is older than %s (its keep-daily).",
                           lh_format_rfc3339(storing->oldest_unix_ms).text,
                           lh_format_rfc3339(storing->due_unix_ms).text,
                           lh_format_duration(storing->policy.daily_ms).text));
    return NULL;
}

static struct lh_error *explain(const struct storing *storing)
{
    struct lh_arena *arena = storing->arena;
    Lh__ImportReply *reply = storing->reply;
    size_t processes = storing->agents_processes, nodes = storing->agents_nodes;
    if (processes)
        LH_TRY_ALLOC(LH_PB_SAY(arena, reply, notes,
                               "Left out %zu process%s that an agent has reported to this server.",
                               processes, processes == 1 ? "" : "es"));
    if (nodes)
        LH_TRY_ALLOC(LH_PB_SAY(arena, reply, notes,
                               "Left out the counters of %zu node%s that an agent reports for.",
                               nodes, lh_plural(nodes)));
    if (storing->samples_differing)
        LH_TRY_ALLOC(LH_PB_SAY(arena, reply, notes,
                               "In %s sample%s a counter already had another value, which stays.",
                               lh_format_count(storing->samples_differing).text,
                               lh_plural((uint64_t)storing->samples_differing)));
    if (storing->snapshots_renamed)
        LH_TRY_ALLOC(LH_PB_SAY(arena, reply, notes,
                               "For %s snapshot%s the server had the same total under other names, "
                               "which stay; 'leakhound symbols add' names what has none.",
                               lh_format_count(storing->snapshots_renamed).text,
                               lh_plural((uint64_t)storing->snapshots_renamed)));
    return explain_retention(storing);
}

struct lh_error *import_store(const struct import_order *order, struct lh_arena *arena,
                              Lh__ImportReply *reply)
{
    const Lh__Import *import = order->checked->import;
    LH_AUTO(storing_deinit)
    struct storing storing = {
        .order = order, .arena = arena, .reply = reply, .oldest_unix_ms = INT64_MAX};
    LH_TRY(set_dates(&storing));
    for (size_t next = 0; next < import->n_stacks;)
        LH_TRY(store_some_stacks(&storing, &next));
    LH_TRY(check_wanted(&storing));
    LH_TRY(store_begin_write(order->store, &storing.tx));
    for (size_t i = 0; i < import->n_processes; i++)
        LH_TRY(store_process(&storing, &order->checked->processes[i]));
    for (size_t i = 0; i < import->n_nodes; i++)
        LH_TRY(store_node(&storing, import->nodes[i]));
    LH_TRY(explain(&storing));
    return transaction_commit(&storing.tx);
}
