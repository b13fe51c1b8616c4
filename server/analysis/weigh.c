#include "server/analysis/weigh.h"

#include <inttypes.h>

#include "base/text.h"
#include "server/analysis/diff.h"
#include "server/analysis/show/holdings.h"
#include "server/analysis/tally.h"

bool weigh_wants_diff(const Lh__ExportQuery *query, Lh__DiffQuery *diff)
{
    lh__diff_query__init(diff);
    diff->select = query->select;
    diff->limit = 1; // only its notes are used
    LH_PB_SET(diff, kind, query->kind);
    diff->from_version = query->from_version;
    diff->to_version = query->to_version;
    if (query->n_snapshot_ids == 2) {
        diff->before_id = query->snapshot_ids[0];
        diff->after_id = query->snapshot_ids[1];
    }
    return query->diff || diff->before_id || diff->from_version || diff->to_version;
}

struct lh_error *weigh_check(const Lh__ExportQuery *query)
{
    Lh__DiffQuery diff;
    bool is_diff = weigh_wants_diff(query, &diff);
    if (query->n_snapshot_ids > 2)
        return lh_error_new(LH_USAGE, "give the id of one snapshot, or of two for a diff");
    if (query->finding_id && (is_diff || query->n_snapshot_ids))
        return lh_error_new(LH_USAGE, "export a finding, a snapshot or a diff, but only one");
    if (is_diff && query->n_snapshot_ids == 1)
        return lh_error_new(LH_USAGE, "a snapshot id can be compared only with a second id");
    return diff_check(&diff);
}

/// By what the processes of the later side have in common.
static char *name_processes(struct lh_arena *arena, const struct tally *tally)
{
    const struct lh_history *first = NULL;
    bool is_one_service = true;
    for (size_t i = 0; i < tally->sources.count; i++) {
        const struct tally_source *source = &tally->sources.items[i];
        if (source->side != SIDE_AFTER)
            continue;
        first = first ? first : source->process;
        is_one_service &= lh_text_equal(first->service, source->process->service);
    }
    size_t count = tally->source_counts[SIDE_AFTER];
    const char *service = first && is_one_service && first->service ? first->service : "";
    const char *comma = *service ? ", " : "";
    if (!first || count > 1)
        return lh_arena_printf(arena, "%s%s%zu processes", service, comma, count);
    const char *on = first->node ? " on " : "", *node = first->node ? first->node : "";
    if (!first->pid)
        return lh_arena_printf(arena, "%s%s%s", *service ? service : "one process", on, node);
    return lh_arena_printf(arena, "%s%spid %" PRId64 "%s%s", service, comma, first->pid, on, node);
}

static struct lh_weight weight_of(const struct tally_line *line, enum side side)
{
    return (struct lh_weight){line->sides[side].all.bytes, line->sides[side].all.count};
}

static struct lh_error *take_tally(struct lh_arena *arena, const struct tally *tally,
                                   struct lh_weighing *weighing)
{
    weighing->kind = tally->catalog.kind;
    weighing->lacks_counts = tally->total.sides[SIDE_BEFORE].all.count_unknown ||
                             tally->total.sides[SIDE_AFTER].all.count_unknown;
    LH_TRY_ALLOC(weighing->subject = name_processes(arena, tally));
    for (size_t i = 0; i < tally->sources.count; i++) {
        const struct tally_source *source = &tally->sources.items[i];
        weighing->sample_bytes = LH_MAX(weighing->sample_bytes, source->snapshot->sample_bytes);
        if (source->side == SIDE_AFTER)
            weighing->after_unix_ms =
                LH_MAX(weighing->after_unix_ms, source->snapshot->time_unix_ms);
    }
    LH_TRY_ALLOC(LH_RESERVE(arena, &weighing->stacks, tally->lines.count));
    for (size_t i = 0; i < tally->lines.count; i++) {
        const struct tally_line *line = &tally->lines.items[i];
        struct lh_weighed_stack weighed = {.stack = line->group.path->stack,
                                           .blame = line->group.frame,
                                           .before = weight_of(line, SIDE_BEFORE),
                                           .after = weight_of(line, SIDE_AFTER),
                                           .is_noise = tally->measures_noise &&
                                                       diff_is_within_noise(tally, line)};
        if (weighed.before.bytes || weighed.after.bytes)
            weighing->stacks.items[weighing->stacks.count++] = weighed;
    }
    return NULL;
}

/// With nothing of the kind asked for, the user most likely meant the kind that is there.
static struct lh_error *say_other_kind(struct lh_arena *arena, const struct tally *tally,
                                       struct lh_weighing *weighing)
{
    for (size_t i = 0; !weighing->stacks.count && i < tally->sources.count; i++) {
        LH_EACH_ROW (at, tally->sources.items[i].snapshot) {
            if (at.row.kind == weighing->kind || !at.row.live_bytes)
                continue;
            LH_TRY_ALLOC(LH_PB_SAY(arena, weighing, notes,
                                   "There is memory of another kind: try --kind %s.",
                                   lh_pb_enum_name(&lh__kind__descriptor, at.row.kind).text));
            return NULL;
        }
    }
    return NULL;
}

struct lh_error *weigh_latest(struct lh_arena *arena, const struct lh_fleet *fleet, Lh__Kind kind,
                              struct lh_weighing *weighing)
{
    LH_AUTO(tally_deinit) struct tally tally = {.catalog.kind = kind};
    LH_TRY(tally_add_latest(&tally, fleet, SIDE_AFTER));
    LH_TRY(tally_finish(&tally));
    LH_TRY(take_tally(arena, &tally, weighing));
    LH_TRY(say_other_kind(arena, &tally, weighing));
    return tally_say_gaps(&tally, arena, &weighing->notes, &weighing->n_notes);
}

/// Adds the process, with no snapshots yet. NULL if there is no memory.
static struct lh_history *excerpt_process(struct lh_arena *arena, const struct lh_fleet *fleet,
                                          const struct lh_history *process,
                                          struct lh_fleet *excerpt)
{
    excerpt->stacks = fleet->stacks;
    excerpt->nodes = fleet->nodes;
    struct lh_history bare = *process;
    memset(&bare.snapshots, 0, sizeof bare.snapshots);
    return LH_PUSH(arena, &excerpt->processes, bare)
               ? &excerpt->processes.items[excerpt->processes.count - 1]
               : NULL;
}

static struct lh_error *excerpt_sources(struct lh_arena *arena, const struct tally *tally,
                                        struct lh_weighing *weighing)
{
    const struct tally_source *sources = tally->sources.items;
    struct lh_history *process = NULL;
    for (size_t i = 0; i < tally->sources.count; i++) {
        struct lh_fleet *excerpt = &weighing->excerpts[sources[i].fleet != sources[0].fleet];
        if (!i || sources[i].process != sources[i - 1].process)
            process = excerpt_process(arena, sources[i].fleet, sources[i].process, excerpt);
        LH_TRY_ALLOC(process && LH_PUSH(arena, &process->snapshots, *sources[i].snapshot));
    }
    return NULL;
}

struct lh_error *weigh_diff(struct lh_arena *arena, const struct lh_fleet *before,
                            const struct lh_fleet *after, const Lh__DiffQuery *query,
                            struct lh_weighing *weighing)
{
    LH_AUTO(tally_deinit) struct tally tally = {0};
    Lh__DiffReply *diff;
    LH_TRY(diff_tally(arena, before, after, query, &tally, &diff));
    LH_TRY(take_tally(arena, &tally, weighing));
    weighing->is_diff = true;
    weighing->before_unix_ms = diff->before_time_unix_ms;
    weighing->notes = diff->notes;
    weighing->n_notes = diff->n_notes;
    if (query->from_version)
        LH_TRY_ALLOC(weighing->subject =
                         lh_arena_printf(arena, "the mean process, from version %s to %s",
                                         query->from_version, query->to_version));
    LH_TRY(say_other_kind(arena, &tally, weighing));
    return excerpt_sources(arena, &tally, weighing);
}

static struct lh_error *keep_rows_of(struct lh_arena *arena, const struct lead *lead,
                                     struct lh_snapshot *snapshot)
{
    LH_VECTOR(struct lh_row) rows = {0};
    LH_EACH_ROW (at, snapshot) {
        if (!lead_path_of_row(lead, &at.row))
            continue;
        struct lh_cohort cohorts[LH_MAX_COHORTS];
        struct lh_row row = lh_cursor_whole_row(&at, cohorts);
        LH_TRY(lh_rows_copy_cohorts(arena, &row, 1));
        LH_TRY_ALLOC(LH_PUSH(arena, &rows, row));
    }
    snapshot->packed_rows = NULL;
    snapshot->rows = rows.items;
    snapshot->row_count = rows.count;
    return NULL;
}

static struct lh_error *excerpt_subject(struct lh_arena *arena, const struct lead *lead,
                                        const struct subject *subject, struct lh_fleet *excerpt)
{
    struct lh_history *process =
        excerpt_process(arena, lead->inquiry->fleet, subject->process, excerpt);
    LH_TRY_ALLOC(process);
    for (size_t i = 0; i < subject->snapshot_count; i++) {
        struct lh_snapshot snapshot = *subject->snapshots[i];
        LH_TRY(keep_rows_of(arena, lead, &snapshot));
        LH_TRY_ALLOC(LH_PUSH(arena, &process->snapshots, snapshot));
    }
    return NULL;
}

struct lh_error *weigh_finding(struct lh_arena *arena, const struct lead *lead, const char *id,
                               struct lh_weighing *weighing)
{
    LH_AUTO(holdings_deinit) struct holdings holdings = {0};
    LH_TRY(holdings_gather(lead, &holdings));
    const struct service *service = lead->inquiry->service;
    struct lh_fleet *excerpt = &weighing->excerpts[0];
    for (size_t i = 0; i < service->subjects.count; i++)
        LH_TRY(excerpt_subject(arena, lead, &service->subjects.items[i], excerpt));

    LH_AUTO(tally_deinit) struct tally tally = {.catalog.kind = lead->inquiry->catalog.kind};
    for (size_t i = 0; i < service->subjects.count; i++) {
        const struct lh_history *process = &excerpt->processes.items[i];
        const struct lh_snapshot *last = &process->snapshots.items[process->snapshots.count - 1];
        if (service->subjects.items[i].running != holdings.are_of_ended)
            LH_TRY(
                tally_add(&tally, (struct tally_source){excerpt, process, last, SIDE_AFTER, NULL}));
    }
    LH_TRY(tally_finish(&tally));
    LH_TRY(take_tally(arena, &tally, weighing));
    LH_TRY_ALLOC(weighing->subject =
                     lh_arena_printf(arena, "finding %s in %s", id, weighing->subject));
    if (holdings.are_of_ended)
        LH_TRY_ALLOC(LH_PB_SAY(arena, weighing, notes,
                               "No running process holds any of it, so the figures are of those "
                               "that have ended."));
    return tally_say_gaps(&tally, arena, &weighing->notes, &weighing->n_notes);
}
