#include "server/api/heap.h"

#include "base/clock.h"
#include "server/analysis/diff.h"
#include "server/analysis/leaks.h"
#include "server/analysis/selection.h"
#include "server/analysis/subject.h"
#include "server/analysis/top.h"
#include "server/analysis/versions.h"
#include "server/api/finding_ids.h"
#include "server/api/findings.h"

// Cohorts carry a process's whole history in each snapshot, so a large fleet needs few of them.
enum { VERDICT_SNAPSHOTS = 64, VERDICT_ROWS = 2000000 };

#define DEFAULT_WINDOW_MS (7 * LH_DAY_MS)

struct load_plan top_plan(const Lh__Selection *select, bool all, enum heap_side side)
{
    return (struct load_plan){
        .choice = {.select = select, .running_only = !all, .pid_may_have_ended = true},
        .side = side,
        .most_snapshots = 1,
        .adds_up = true};
}

Lh__Kind usual_kind(const struct lh_fleet *fleet)
{
    if (fleet->processes.count && fleet->processes.items->is_of_types)
        return LH__KIND__MANAGED;
    for (size_t i = 0; i < fleet->processes.count; i++)
        if (!fleet->processes.items[i].is_imported)
            return LH__KIND__HEAP;
    return selection_has_only_types(fleet) ? LH__KIND__MANAGED : LH__KIND__HEAP;
}

struct lh_error *answer_top(const struct asking *asking, const Lh__TopQuery *query,
                            Lh__TopReply **reply)
{
    struct load_plan plan = top_plan(query->select, query->all, SIDE_OF(query));
    LH_AUTO(loaded_deinit) struct loaded loaded = loaded_init();
    LH_TRY(load_selection(asking, &plan, &loaded));
    Lh__TopQuery asked = *query;
    if (!query->has_kind)
        asked.kind = usual_kind(&loaded.fleet);
    LH_TRY(top_compute(asking->arena, &loaded.fleet, &asked, reply));
    if (asked.kind == LH__KIND__HEAP && !(*reply)->n_stacks && (*reply)->sample_bytes > 1 &&
        !loaded.notes.count && !(*reply)->n_notes)
        LH_TRY_ALLOC(LH_PB_SAY(asking->arena, *reply, notes,
                               "Sampling misses a heap this small; --exact records every block."));
    return loaded_add_notes(&loaded, asking->arena, &(*reply)->notes, &(*reply)->n_notes);
}

/// With `near_age_ms` 0 it loads just enough to tell how old the processes grew.
static struct lh_error *load_version(const struct asking *asking, const Lh__DiffQuery *query,
                                     char *version, int64_t near_age_ms, struct loaded *loaded)
{
    Lh__Selection select = *query->select;
    select.version = version;
    struct load_plan plan = {.choice.select = &select,
                             // Left to themselves, two versions could take different sides.
                             .side = query->has_kind ? SIDE_OF(query) : SIDE_NATIVE,
                             .most_snapshots = 2,
                             .near_age_ms = near_age_ms ? near_age_ms : INT64_MAX,
                             .most_bytes = LOAD_MOST_BYTES / 2};
    return load_selection(asking, &plan, loaded);
}

static struct lh_error *find_common_age(const struct asking *asking, const Lh__DiffQuery *query,
                                        int64_t *age_ms)
{
    LH_AUTO(loaded_deinit) struct loaded from = loaded_init();
    LH_AUTO(loaded_deinit) struct loaded to = loaded_init();
    LH_TRY(load_version(asking, query, query->from_version, 0, &from));
    LH_TRY(load_version(asking, query, query->to_version, 0, &to));
    struct version_pair pair;
    LH_TRY(versions_match(asking->arena, &from.fleet, &to.fleet, query, &pair));
    *age_ms = pair.age_ms;
    return NULL;
}

struct compared compared_init(void)
{
    return (struct compared){.before = loaded_init(), .after = loaded_init()};
}

void compared_deinit(struct compared *compared)
{
    loaded_deinit(&compared->after);
    loaded_deinit(&compared->before);
}

struct lh_error *load_compared(const struct asking *asking, const Lh__DiffQuery *query,
                               struct compared *compared)
{
    LH_TRY(diff_check(query));
    if (query->from_version) {
        int64_t age_ms;
        LH_TRY(find_common_age(asking, query, &age_ms));
        compared->later = &compared->after.fleet;
        LH_TRY(load_version(asking, query, query->from_version, age_ms, &compared->before));
        return load_version(asking, query, query->to_version, age_ms, &compared->after);
    }
    if (!query->before_id != !query->after_id)
        return lh_error_new(LH_USAGE, "a diff needs the ids of two snapshots");
    if (query->before_id) {
        compared->later = &compared->after.fleet;
        LH_TRY(load_snapshot(asking, query->before_id, SIDE_OF(query), &compared->before));
        const struct lh_history *first = compared->before.fleet.processes.items;
        enum heap_side side = first->is_imported   ? SIDE_OF(query)
                              : first->is_of_types ? SIDE_MANAGED
                                                   : SIDE_NATIVE;
        return load_snapshot(asking, query->after_id, side, &compared->after);
    }
    // The earlier programs that had a pid are no part of its change.
    struct load_plan plan = {.choice = {.select = query->select,
                                        .running_only = query->select->has_pid,
                                        .pid_may_have_ended = true},
                             .side = SIDE_OF(query),
                             .most_snapshots = 2,
                             .default_window_ms = DEFAULT_WINDOW_MS};
    return load_selection(asking, &plan, &compared->before);
}

struct lh_error *compared_add_notes(const struct compared *compared, struct lh_arena *arena,
                                    char ***notes, size_t *count)
{
    // The diff itself says which version has no snapshot.
    if (compared->later &&
        (!compared->before.fleet.processes.count || !compared->later->processes.count))
        return NULL;
    return loaded_add_notes(compared->after.notes.count ? &compared->after : &compared->before,
                            arena, notes, count);
}

struct lh_error *answer_diff(const struct asking *asking, const Lh__DiffQuery *query,
                             Lh__DiffReply **reply)
{
    LH_AUTO(compared_deinit) struct compared compared = compared_init();
    LH_TRY(load_compared(asking, query, &compared));
    Lh__DiffQuery asked = *query;
    if (!query->has_kind)
        asked.kind = usual_kind(compared.later ? compared.later : &compared.before.fleet);
    LH_TRY(diff_between(asking->arena, &compared.before.fleet, compared.later, &asked, reply));
    return compared_add_notes(&compared, asking->arena, &(*reply)->notes, &(*reply)->n_notes);
}

struct load_plan verdict_plan(const Lh__Selection *select)
{
    return (struct load_plan){.choice.select = select,
                              .side = SIDE_BOTH,
                              .most_snapshots = VERDICT_SNAPSHOTS,
                              .sampled_only = true,
                              .most_rows = VERDICT_ROWS,
                              .least_snapshots = LEAST_INTERVALS + 1,
                              .default_window_ms = DEFAULT_WINDOW_MS};
}

static struct lh_error *judge_part(void *report, const struct lh_fleet *fleet)
{
    return leaks_report_add(report, fleet);
}

/// So that a limit cannot hide the leak that fails a check. The reply has all, beyond its count.
static void put_muted_leaks_last(Lh__LeaksReply *reply)
{
    Lh__Finding **all = reply->findings;
    size_t unmuted = 0;
    for (size_t i = 0; i < (size_t)reply->findings_total; i++) {
        Lh__Finding *finding = all[i];
        if (finding->verdict != LH__VERDICT__LEAK || finding->state == LH__FINDING__STATE__MUTED)
            continue;
        memmove(all + unmuted + 1, all + unmuted, (i - unmuted) * sizeof *all);
        all[unmuted++] = finding;
    }
}

static struct lh_error *visit_both(void *context, const struct lead *lead)
{
    const struct leaks_observer *both = context;
    LH_TRY(both[0].visit(both[0].context, lead));
    return both[1].visit ? both[1].visit(both[1].context, lead) : NULL;
}

struct lh_error *answer_leaks(const struct asking *asking, const Lh__LeaksQuery *query,
                              Lh__LeaksReply **reply)
{
    return answer_leaks_observed(asking, query, (struct leaks_observer){0}, reply);
}

struct lh_error *answer_leaks_observed(const struct asking *asking, const Lh__LeaksQuery *query,
                                       struct leaks_observer observer, Lh__LeaksReply **reply)
{
    LH_AUTO(loaded_deinit) struct loaded loaded = loaded_init();
    sighting_list sightings = {0};
    struct sighting_collector collector = {asking->arena, &sightings};
    struct leaks_observer both[] = {{sighting_collect, &collector}, observer};
    LH_AUTO(leaks_report_deinit)
    struct leaks_report report = {.arena = asking->arena, .observer = {visit_both, both}};
    struct load_plan plan = verdict_plan(query->select);
    LH_TRY(load_in_parts(asking, &plan, judge_part, &report, &loaded));
    LH_TRY(leaks_report_finish(&report, query, reply));
    char *warning;
    LH_TRY(finding_ids_assign(asking->api->store, asking->arena, &sightings,
                              (*reply)->until_unix_ms, &warning));
    if (warning)
        LH_TRY_ALLOC(LH_PB_ADD(asking->arena, *reply, notes, warning));
    LH_TRY(findings_add_states(asking, (*reply)->findings, (size_t)(*reply)->findings_total));
    put_muted_leaks_last(*reply);
    return loaded_add_notes(&loaded, asking->arena, &(*reply)->notes, &(*reply)->n_notes);
}
