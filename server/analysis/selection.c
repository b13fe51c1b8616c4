#include "server/analysis/selection.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/text.h"
#include "server/analysis/subject.h"

static bool text_matches(const char *wanted, const char *text)
{
    return !wanted || lh_text_equal(wanted, text);
}

static bool has_label(const struct lh_history *process, const char *label)
{
    for (size_t i = 0; i < process->label_count; i++)
        if (lh_text_equal(process->labels[i], label))
            return true;
    return false;
}

static bool process_matches(const Lh__Selection *select, const struct lh_history *process)
{
    for (size_t i = 0; i < select->n_labels; i++)
        if (!has_label(process, select->labels[i]))
            return false;
    return text_matches(select->service, process->service) &&
           text_matches(select->node, process->node) &&
           text_matches(select->version, process->version) &&
           (!select->has_pid || select->pid == process->pid);
}

static bool time_matches(const Lh__Selection *select, int64_t unix_ms)
{
    return (!select->has_since_unix_ms || unix_ms >= select->since_unix_ms) &&
           (!select->has_until_unix_ms || unix_ms <= select->until_unix_ms);
}

static void keep_counters(const Lh__Selection *select, struct lh_counters *counters)
{
    lh_counters_keep(counters, select->has_since_unix_ms ? select->since_unix_ms : 0,
                     select->has_until_unix_ms ? select->until_unix_ms : INT64_MAX);
}

static void keep_time_range(const Lh__Selection *select, struct lh_history *process)
{
    if (!process->snapshots.count && !time_matches(select, lh_history_end_unix_ms(process)))
        process->ended = false;
    size_t kept = 0;
    for (size_t i = 0; i < process->snapshots.count; i++) {
        struct lh_snapshot snapshot = process->snapshots.items[i];
        if (time_matches(select, snapshot.time_unix_ms))
            process->snapshots.items[kept++] = snapshot;
        else if (kept)
            process->ended = false; // it outlived the window
    }
    process->snapshots.count = kept;
    keep_counters(select, &process->counters);
}

static void keep_nodes(const Lh__Selection *select, struct lh_fleet *fleet)
{
    bool takes_all = !select->service && !select->has_pid && !select->version && !select->n_labels;
    size_t kept = 0;
    for (size_t i = 0; i < fleet->nodes.count; i++) {
        struct lh_node_history node = fleet->nodes.items[i];
        bool is_wanted = takes_all && text_matches(select->node, node.name);
        for (size_t j = 0; !is_wanted && !takes_all && j < fleet->processes.count; j++)
            is_wanted = lh_text_equal(fleet->processes.items[j].node, node.name);
        keep_counters(select, &node.counters);
        if (is_wanted && node.counters.series.count)
            fleet->nodes.items[kept++] = node;
    }
    fleet->nodes.count = kept;
}

struct lh_error *selection_apply(const Lh__Selection *select, struct lh_fleet *fleet)
{
    struct lh_history *processes = fleet->processes.items;
    size_t kept = 0;
    for (size_t i = 0; i < fleet->processes.count; i++) {
        if (!process_matches(select, &processes[i]))
            continue;
        bool has_snapshots = processes[i].snapshots.count;
        keep_time_range(select, &processes[i]);
        if (has_snapshots ? processes[i].snapshots.count : processes[i].counters.series.count)
            processes[kept++] = processes[i];
    }
    fleet->processes.count = kept;
    keep_nodes(select, fleet);
    for (size_t i = 1; select->has_pid && i < kept; i++)
        if (!lh_text_equal(processes[i].node, processes[0].node))
            return lh_error_new(LH_USAGE, "pid %" PRId64 " is on several nodes; add --node",
                                select->pid);
    return NULL;
}

static uint64_t post_of(const struct lh_history *process)
{
    return lh_hash_text(lh_hash_text(0, process->node), process->service);
}

static bool has_ended(const struct lh_history *process, const struct lh_map *newest_starts)
{
    const struct lh_snapshot *last = &process->snapshots.items[process->snapshots.count - 1];
    int64_t newest_unix_ms = (int64_t)lh_map_find(newest_starts, post_of(process))->number;
    return process->ended || last->final ||
           subject_was_replaced(process, last->time_unix_ms, newest_unix_ms);
}

struct lh_error *selection_prefer_running(struct lh_fleet *fleet, size_t *dropped)
{
    struct lh_history *processes = fleet->processes.items;
    LH_AUTO(lh_map_deinit) struct lh_map newest_starts = {0};
    for (size_t i = 0; i < fleet->processes.count; i++) {
        struct lh_map_entry *newest = lh_map_insert(&newest_starts, post_of(&processes[i]));
        LH_TRY_ALLOC(newest);
        newest->number = LH_MAX(newest->number, (uint64_t)processes[i].started_unix_ms);
    }
    size_t running = 0;
    for (size_t i = 0; i < fleet->processes.count; i++)
        if (!has_ended(&processes[i], &newest_starts))
            processes[running++] = processes[i];
    *dropped = running ? fleet->processes.count - running : 0;
    fleet->processes.count -= *dropped;
    return NULL;
}

bool selection_has_only_types(const struct lh_fleet *fleet)
{
    bool has_types = false;
    for (size_t i = 0; i < fleet->processes.count; i++) {
        const struct lh_history *process = &fleet->processes.items[i];
        for (size_t j = 0; j < process->snapshots.count; j++) {
            if (lh_snapshot_live_bytes(&process->snapshots.items[j], LH__KIND__HEAP))
                return false;
            has_types |=
                lh_snapshot_live_bytes(&process->snapshots.items[j], LH__KIND__MANAGED) > 0;
        }
    }
    return has_types;
}
