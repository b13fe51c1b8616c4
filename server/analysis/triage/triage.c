#include "server/analysis/triage/triage.h"

#include "base/calendar.h"
#include "base/hash.h"
#include "base/shell.h"
#include "base/text.h"
#include "server/analysis/triage/node.h"
#include "server/analysis/triage/process.h"

enum { MOST_NAMED_FILES = 8 };

struct round {
    struct lh_arena *arena;
    const struct lh_fleet *fleet;
    struct origin origin;
    struct lh_map nodes;     // a name's hash to 1 + its index in the fleet
    struct lh_map newest;    // a service on a node to the time at which it was last seen
    struct tenants *tenants; // of each node
    Lh__TriageReply *reply;
};

static void round_deinit(struct round *round)
{
    lh_map_deinit(&round->nodes);
    lh_map_deinit(&round->newest);
}

static uint64_t hash_name(uint64_t seed, const char *name)
{
    return lh_hash_text(seed, name ? name : "");
}

static uint64_t post_of(const struct lh_history *process)
{
    return hash_name(hash_name(0, process->node), process->service);
}

static struct lh_error *index_fleet(struct round *round, const Lh__Selection *select)
{
    const struct lh_fleet *fleet = round->fleet;
    LH_TRY_ALLOC(round->tenants = LH_NEW(round->arena, struct tenants, fleet->nodes.count));
    for (size_t i = 0; i < fleet->nodes.count; i++) {
        struct lh_map_entry *entry =
            lh_map_insert(&round->nodes, hash_name(0, fleet->nodes.items[i].name));
        LH_TRY_ALLOC(entry);
        entry->number = i + 1;
        round->tenants[i].are_all = !select->service && !select->has_pid && !select->version;
    }
    for (size_t i = 0; i < fleet->processes.count; i++) {
        const struct lh_history *process = &fleet->processes.items[i];
        struct lh_map_entry *entry = lh_map_insert(&round->newest, post_of(process));
        LH_TRY_ALLOC(entry);
        uint64_t seen_ms = (uint64_t)history_last_seen_unix_ms(process);
        entry->number = LH_MAX(entry->number, seen_ms);
    }
    return NULL;
}

/// Whether it ended and another of its service ran on after it. A file may not say that it ended.
static bool was_replaced(const struct round *round, const struct lh_history *process)
{
    int64_t seen_ms = history_last_seen_unix_ms(process);
    int64_t since_ms = (int64_t)lh_map_find(&round->newest, post_of(process))->number - seen_ms;
    // A log is often stopped soon after the restart that it was to explain.
    if (process->first_instance && since_ms < seen_ms - process->observed_since_unix_ms)
        return false;
    if (process->ended || process->end_is_reported)
        return process->ended && since_ms > 0;
    size_t count = process->snapshots.count;
    int64_t step_ms = count > 1 ? seen_ms - process->snapshots.items[count - 2].time_unix_ms : 0;
    return count && since_ms > 2 * step_ms;
}

static void widen_window(Lh__TriageReply *reply, int64_t first_ms, int64_t last_ms)
{
    if (!reply->has_since_unix_ms || first_ms < reply->since_unix_ms)
        LH_PB_SET(reply, since_unix_ms, first_ms);
    if (!reply->has_until_unix_ms || last_ms > reply->until_unix_ms)
        LH_PB_SET(reply, until_unix_ms, last_ms);
}

static void cover_counters(Lh__TriageReply *reply, const struct lh_counters *counters)
{
    for (size_t i = 0; i < counters->series.count; i++) {
        const struct lh_series *series = &counters->series.items[i];
        widen_window(reply, series->points.items[0].time_unix_ms,
                     series->points.items[series->points.count - 1].time_unix_ms);
    }
}

static void add_to_totals(Lh__TriageTotals *totals, cause_t cause, size_t spikes)
{
    totals->level += cause == CAUSE(NONE);
    totals->spiked += cause == CAUSE(NONE) && spikes;
    totals->unknown += cause == CAUSE(UNKNOWN);
    totals->growing += cause != CAUSE(NONE) && cause != CAUSE(UNKNOWN);
}

static void ask_again_by(Lh__TriageReply *reply, int64_t unix_ms)
{
    if (unix_ms && (!reply->has_ask_again_unix_ms || unix_ms < reply->ask_again_unix_ms))
        LH_PB_SET(reply, ask_again_unix_ms, unix_ms);
}

static void add_tenant(struct tenants *tenants, const struct lh_history *process,
                       const Lh__ProcessTriage *told)
{
    if (process->ended || !lh_text_equal(told->measured_by, lh_counter_name(LH_COUNTER_PRIVATE)))
        return;
    tenants->bytes_per_hour += (double)told->bytes_per_hour;
    if (!tenants->fastest || told->bytes_per_hour > tenants->fastest->bytes_per_hour)
        tenants->fastest = told;
}

static struct lh_error *add_process(struct round *round, const struct lh_history *process)
{
    Lh__TriageReply *reply = round->reply;
    const struct lh_map_entry *host = lh_map_find(&round->nodes, hash_name(0, process->node));
    Lh__ProcessTriage *told;
    LH_TRY(triage_process(round->arena, process,
                          host ? &round->fleet->nodes.items[host->number - 1] : NULL, round->origin,
                          &told));
    LH_TRY_ALLOC(LH_PB_ADD(round->arena, reply, processes, told));
    if (host)
        add_tenant(&round->tenants[host->number - 1], process, told);
    add_to_totals(reply->process_totals, told->cause, told->n_spikes);
    ask_again_by(reply, told->ask_again_unix_ms);
    cover_counters(reply, &process->counters);
    if (process->snapshots.count)
        widen_window(reply, process->snapshots.items[0].time_unix_ms,
                     history_last_seen_unix_ms(process));
    return NULL;
}

static struct lh_error *add_node(struct round *round, size_t index)
{
    Lh__TriageReply *reply = round->reply;
    const struct lh_node_history *node = &round->fleet->nodes.items[index];
    Lh__NodeTriage *told;
    LH_TRY(triage_node(round->arena, node, &round->tenants[index], round->origin, &told));
    LH_TRY_ALLOC(LH_PB_ADD(round->arena, reply, nodes, told));
    add_to_totals(reply->node_totals, told->cause, told->n_spikes);
    if (!reply->n_processes) {
        ask_again_by(reply, told->ask_again_unix_ms);
        cover_counters(reply, &node->counters);
    }
    return NULL;
}

/// The smaller, the more it matters.
struct rank {
    int group;
    int64_t seconds_to_limit;
};

static struct rank rank_of(cause_t cause, size_t spikes, const Lh__Forecast *first_limit)
{
    int group = cause == CAUSE(UNKNOWN) ? 3 : cause != CAUSE(NONE) ? 0 : spikes ? 1 : 2;
    return (struct rank){group, first_limit ? first_limit->seconds_to_limit : INT64_MAX};
}

static int compare_ranks(struct rank a, struct rank b)
{
    return a.group != b.group ? a.group - b.group
                              : LH_COMPARE(a.seconds_to_limit, b.seconds_to_limit);
}

static int compare_processes(const void *left, const void *right)
{
    const Lh__ProcessTriage *a = *(void *const *)left, *b = *(void *const *)right;
    int order = compare_ranks(rank_of(a->cause, a->n_spikes, a->first_limit),
                              rank_of(b->cause, b->n_spikes, b->first_limit));
    order = order ? order : LH_COMPARE(b->bytes_per_hour, a->bytes_per_hour);
    order = order ? order : LH_COMPARE(b->private_bytes, a->private_bytes);
    order = order ? order : lh_text_compare(a->node, b->node);
    order = order ? order : LH_COMPARE(a->pid, b->pid);
    return order ? order : lh_text_compare(a->service, b->service);
}

static int compare_nodes(const void *left, const void *right)
{
    const Lh__NodeTriage *a = *(void *const *)left, *b = *(void *const *)right;
    int order = compare_ranks(rank_of(a->cause, a->n_spikes, a->first_limit),
                              rank_of(b->cause, b->n_spikes, b->first_limit));
    return order ? order : lh_text_compare(a->node, b->node);
}

static struct lh_error *fold(Lh__TriageReply *reply)
{
    LH_AUTO(lh_map_deinit) struct lh_map firsts = {0};
    size_t kept = 0;
    for (size_t i = 0; i < reply->n_processes; i++) {
        Lh__ProcessTriage *process = reply->processes[i];
        bool has_only_spiked = process->cause == CAUSE(NONE) && process->n_spikes;
        struct lh_map_entry *entry = lh_map_insert(
            &firsts, hash_name(2 * (uint64_t)process->cause + has_only_spiked, process->service));
        LH_TRY_ALLOC(entry);
        if (entry->pointer && process->service)
            ((Lh__ProcessTriage *)entry->pointer)->folded++;
        else
            entry->pointer = reply->processes[kept++] = process;
    }
    reply->n_processes = kept;
    return NULL;
}

static struct lh_error *order_and_cut(Lh__TriageReply *reply, const Lh__TriageQuery *query)
{
    size_t limit = query->limit ? query->limit : SIZE_MAX;
    lh_sort((void *)reply->processes, reply->n_processes, sizeof(void *), compare_processes);
    lh_sort((void *)reply->nodes, reply->n_nodes, sizeof(void *), compare_nodes);
    if (query->fold)
        LH_TRY(fold(reply));
    reply->truncated = reply->n_processes > limit || reply->n_nodes > limit;
    reply->n_processes = LH_MIN(reply->n_processes, limit);
    reply->n_nodes = LH_MIN(reply->n_nodes, limit);
    return NULL;
}

/// A long list would not be read, so it is left for the user to fill in.
static const char *name_files(struct lh_arena *arena, char *const *paths, size_t count)
{
    if (count > MOST_NAMED_FILES)
        return " FILE...";
    const char *words = "";
    for (size_t i = 0; words && i < count; i++) {
        const char *word = lh_shell_word(arena, paths[i]);
        bool is_like_option = paths[i][0] == '-' && paths[i][1];
        words = word ? lh_arena_printf(arena, "%s %s%s", words, is_like_option ? "./" : "", word)
                     : NULL;
    }
    return words;
}

static const char *name_window(struct lh_arena *arena, const Lh__Selection *select)
{
    bool since = select->has_since_unix_ms, until = select->has_until_unix_ms;
    return lh_arena_printf(arena, "%s%s%s%s", since ? " --since " : "",
                           since ? lh_format_rfc3339(select->since_unix_ms).text : "",
                           until ? " --until " : "",
                           until ? lh_format_rfc3339(select->until_unix_ms).text : "");
}

struct lh_error *triage_judge(struct lh_arena *arena, const struct lh_fleet *fleet,
                              const Lh__TriageQuery *query, char *const *paths, size_t path_count,
                              Lh__TriageReply **reply)
{
    LH_AUTO(round_deinit) struct round round = {.arena = arena, .fleet = fleet};
    LH_TRY_ALLOC((*reply = round.reply = lh_pb_new(arena, &lh__triage_reply__descriptor)) &&
                 (round.reply->process_totals = lh_pb_new(arena, &lh__triage_totals__descriptor)) &&
                 (round.reply->node_totals = lh_pb_new(arena, &lh__triage_totals__descriptor)));
    LH_TRY_ALLOC(!path_count || (round.origin.files = name_files(arena, paths, path_count)));
    LH_TRY_ALLOC(round.origin.window = name_window(arena, query->select));
    LH_TRY(index_fleet(&round, query->select));
    for (size_t i = 0; i < fleet->processes.count; i++)
        if (!was_replaced(&round, &fleet->processes.items[i]))
            LH_TRY(add_process(&round, &fleet->processes.items[i]));
    for (size_t i = 0; i < fleet->nodes.count; i++)
        LH_TRY(add_node(&round, i));
    return order_and_cut(round.reply, query);
}
