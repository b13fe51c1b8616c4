#include "server/api/counter_loading.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/units.h"
#include "server/api/no_match.h"
#include "server/store/counters/samples.h"
#include "server/store/history.h"

enum { FEWEST_SAMPLES = 8, FEWEST_SNAPSHOTS = 4, MOST_UNPROBED = 50000 };

struct loading {
    const struct asking *asking;
    const struct counter_plan *plan;
    struct transaction *tx;
    stored_processes processes;
    const struct stored_process **by_id; // as they lie in the store, so that each page is read once
    LH_VECTOR(const char *) nodes;
    bool has_agents_node;
    struct time_range range;
    int64_t most_samples, most_snapshots;
    struct loaded *loaded;
};

static struct lh_error *choose(struct loading *loading)
{
    struct loaded *loaded = loading->loaded;
    int64_t left_out;
    LH_TRY(choose_largest(loading->tx, &loaded->fleet.arena, loading->plan->choice, MOST_UNPROBED,
                          &loading->processes, &left_out));
    if (!left_out)
        return NULL;
    char *note = lh_arena_printf(loading->asking->arena,
                                 "Of so many processes with no probe, the smallest %s were not "
                                 "read. Add --service, --label or --node to read all.",
                                 lh_format_count(left_out).text);
    LH_TRY_ALLOC(note && LH_PUSH(loading->asking->arena, &loaded->notes, note));
    return NULL;
}

static int lowest_id_first(const void *left, const void *right)
{
    const struct stored_process *const *a = left, *const *b = right;
    return LH_COMPARE((*a)->id, (*b)->id);
}

static struct lh_error *order_by_id(struct loading *loading)
{
    size_t count = loading->processes.count;
    LH_TRY_ALLOC(loading->by_id =
                     LH_NEW(loading->asking->arena, const struct stored_process *, count + 1));
    for (size_t i = 0; i < count; i++)
        loading->by_id[i] = &loading->processes.items[i];
    lh_sort((void *)loading->by_id, count, sizeof *loading->by_id, lowest_id_first);
    return NULL;
}

static struct lh_error *list_nodes(struct loading *loading)
{
    const Lh__Selection *select = loading->plan->choice.select;
    bool takes_all = !select->service && !select->has_pid && !select->version;
    LH_AUTO(lh_map_deinit) struct lh_map hosts = {0};
    for (size_t i = 0; i < loading->processes.count; i++)
        LH_TRY_ALLOC(
            lh_map_insert(&hosts, lh_hash_text(0, loading->processes.items[i].shown.node)));
    Lh__NodesReply nodes;
    LH_TRY(choose_known_nodes(loading->asking, loading->tx, select, &nodes));
    for (size_t i = 0; i < nodes.n_nodes; i++) {
        if (!takes_all && !lh_map_find(&hosts, lh_hash_text(0, nodes.nodes[i]->node)))
            continue;
        LH_TRY_ALLOC(LH_PUSH(loading->asking->arena, &loading->nodes, nodes.nodes[i]->node));
        loading->has_agents_node |= !nodes.nodes[i]->imported;
    }
    return NULL;
}

static struct lh_error *note_newest(const struct loading *loading, struct sample_owner owner,
                                    int64_t *newest_unix_ms)
{
    // Only a later one matters, which spares nearly all owners the unpacking of their bundles.
    struct time_range later = {*newest_unix_ms + 1, loading->range.until_unix_ms};
    int64_t last_unix_ms;
    LH_TRY(store_find_last_sample(loading->tx, owner, later, &last_unix_ms));
    *newest_unix_ms = LH_MAX(*newest_unix_ms, last_unix_ms);
    return NULL;
}

static struct lh_error *set_window(struct loading *loading)
{
    const struct counter_plan *plan = loading->plan;
    const Lh__Selection *select = plan->choice.select;
    loading->range =
        (struct time_range){select->has_since_unix_ms ? select->since_unix_ms : 0,
                            select->has_until_unix_ms ? select->until_unix_ms : INT64_MAX};
    bool is_imported = loading->processes.count ? stored_processes_are_imported(&loading->processes)
                                                : !loading->has_agents_node;
    if (!plan->default_window_ms || select->has_since_unix_ms || is_imported)
        return NULL;
    int64_t newest_unix_ms = 0;
    for (size_t i = 0; i < loading->processes.count; i++)
        LH_TRY(note_newest(loading, (struct sample_owner){loading->by_id[i]->id, NULL},
                           &newest_unix_ms));
    for (size_t i = 0; !loading->processes.count && i < loading->nodes.count; i++)
        LH_TRY(note_newest(loading, (struct sample_owner){0, loading->nodes.items[i]},
                           &newest_unix_ms));
    // A node whose clock is far ahead must not push all the others out of the window.
    loading->range.since_unix_ms =
        LH_MIN(newest_unix_ms, lh_now_unix_ms()) - plan->default_window_ms;
    return NULL;
}

struct ranked {
    size_t index;
    double growth;
};

typedef LH_VECTOR(struct ranked) ranking;

static int most_growth_first(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    return a->growth != b->growth ? LH_COMPARE(b->growth, a->growth)
                                  : LH_COMPARE(a->index, b->index);
}

/// Chooses which to load. If there are too many, the first and last samples of each decide.
static struct lh_error *rank(const struct loading *loading, bool of_nodes, ranking *chosen,
                             int64_t *left_out)
{
    size_t count = of_nodes ? loading->nodes.count : loading->processes.count;
    size_t most = loading->plan->most_owners ? loading->plan->most_owners : count;
    for (size_t i = 0; i < count && !*loading->asking->is_cancelled; i++) {
        LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
        struct lh_counters ends = {0};
        struct sample_owner owner = {of_nodes ? 0 : loading->by_id[i]->id,
                                     of_nodes ? loading->nodes.items[i] : NULL};
        size_t index = of_nodes ? i : (size_t)(loading->by_id[i] - loading->processes.items);
        if (count > most)
            LH_TRY(store_load_samples(loading->tx, owner, loading->range, 2, &scratch, &ends));
        double growth = loading->plan->counts_any_growth ? lh_counters_any_growth(&ends)
                                                         : lh_counters_growth(&ends);
        if (count <= most || ends.series.count)
            LH_TRY_ALLOC(
                LH_PUSH(&loading->loaded->fleet.arena, chosen, (struct ranked){index, growth}));
    }
    lh_sort(chosen->items, chosen->count, sizeof *chosen->items, most_growth_first);
    *left_out = (int64_t)(chosen->count - LH_MIN(chosen->count, most));
    chosen->count = LH_MIN(chosen->count, most);
    return NULL;
}

static struct lh_error *load_process(const struct loading *loading,
                                     const struct stored_process *process)
{
    struct lh_fleet *fleet = &loading->loaded->fleet;
    struct lh_counters counters = {0};
    LH_TRY(store_load_samples(loading->tx, (struct sample_owner){process->id, NULL}, loading->range,
                              loading->most_samples, &fleet->arena, &counters));
    if (!counters.series.count)
        return NULL;
    size_t index = fleet->processes.count;
    if (loading->plan->most_snapshots && process->last_snapshot_unix_ms) {
        struct history_plan snapshots = {.range = loading->range,
                                         .most_snapshots = loading->most_snapshots,
                                         .totals_only = true};
        int64_t unreadable = 0;
        LH_TRY(history_load(loading->tx, process, &snapshots, fleet, &unreadable));
    }
    if (index == fleet->processes.count)
        LH_TRY_ALLOC(LH_PUSH(&fleet->arena, &fleet->processes,
                             history_begin(process, loading->range.until_unix_ms)));
    fleet->processes.items[index].counters = counters;
    return NULL;
}

static struct lh_error *load_node(const struct loading *loading, const char *name)
{
    struct lh_fleet *fleet = &loading->loaded->fleet;
    struct lh_node_history node = {.name = name};
    LH_TRY(store_load_samples(loading->tx, (struct sample_owner){0, name}, loading->range,
                              loading->most_samples, &fleet->arena, &node.counters));
    LH_TRY_ALLOC(!node.counters.series.count || LH_PUSH(&fleet->arena, &fleet->nodes, node));
    return NULL;
}

static struct lh_error *explain(const struct loading *loading, char **note)
{
    const Lh__Selection *select = loading->plan->choice.select;
    const struct lh_fleet *fleet = &loading->loaded->fleet;
    if (fleet->processes.count || fleet->nodes.count)
        return explain_absent_nodes(loading->asking, &loading->processes, note);
    bool is_by_name = (select->service || select->version) && !select->has_pid;
    if (!loading->processes.count && !is_by_name)
        return explain_no_process(loading->asking, loading->tx, select, note);
    if (select->has_since_unix_ms || select->has_until_unix_ms)
        *note = "Nothing that matches has counters in this time range; widen it.";
    else if (loading->processes.count)
        *note = "There are no counters yet; 'leakhound counters --now' reads them.";
    else
        *note = "No running process matches; 'leakhound ps --all' lists them, with those that "
                "ended. One with no probe is listed only after up to a minute, or by "
                "'leakhound counters --now'.";
    return suggest_service(loading->tx, loading->asking->arena, select, note);
}

static int64_t afford_snapshots(const struct loading *loading, const ranking *chosen)
{
    const struct counter_plan *plan = loading->plan;
    int64_t rows = 0;
    for (size_t i = 0; i < chosen->count; i++)
        rows += loading->processes.items[chosen->items[i].index].last_row_count;
    int64_t share = plan->most_rows && rows ? plan->most_rows / rows : INT64_MAX;
    return LH_MIN(plan->most_snapshots, LH_MAX(FEWEST_SNAPSHOTS, share));
}

struct lh_error *load_counters(const struct asking *asking, const struct counter_plan *plan,
                               struct loaded *loaded)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    struct loading loading = {.asking = asking, .plan = plan, .tx = &tx, .loaded = loaded};
    LH_TRY(choose(&loading));
    LH_TRY(order_by_id(&loading));
    LH_TRY(list_nodes(&loading));
    LH_TRY(set_window(&loading));
    ranking processes = {0}, nodes = {0};
    LH_TRY(rank(&loading, false, &processes, &loaded->processes_left_out));
    LH_TRY(rank(&loading, true, &nodes, &loaded->nodes_left_out));
    int64_t owners = (int64_t)(processes.count + nodes.count);
    int64_t share = plan->most_in_all && owners ? plan->most_in_all / owners : INT64_MAX;
    loading.most_samples = LH_MIN(plan->most_samples, LH_MAX(FEWEST_SAMPLES, share));
    loading.most_snapshots = afford_snapshots(&loading, &processes);
    for (size_t i = 0; i < processes.count && !*asking->is_cancelled; i++)
        LH_TRY(load_process(&loading, &loading.processes.items[processes.items[i].index]));
    for (size_t i = 0; i < nodes.count && !*asking->is_cancelled; i++)
        LH_TRY(load_node(&loading, loading.nodes.items[nodes.items[i].index]));
    if (*asking->is_cancelled)
        return lh_error_new(LH_FAILED, "the query was cancelled");
    char *note;
    LH_TRY(explain(&loading, &note));
    LH_TRY_ALLOC(!note || LH_PUSH(asking->arena, &loaded->notes, note));
    return NULL;
}
