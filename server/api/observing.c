#include "server/api/observing.h"

#include "base/text.h"
#include "server/analysis/identity/renaming.h"
#include "server/api/finding_ids.h"
#include "server/api/heap.h"
#include "server/store/findings.h"

/// The histories that can show a finding, of which each has an entry in `is_away`.
struct witnesses {
    struct lh_fleet fleet;
    LH_VECTOR(bool) is_away;
};

struct look {
    struct lh_arena *arena;
    const struct lh_fleet *fleet;
    bool *is_away;
    struct witnesses native, managed;
    int64_t until_unix_ms;
    sighting_list sightings;
    lh_known_findings known;
    LH_VECTOR(const Lh__Finding *) rivals;
    bool has_agents_process;
    bool has_judged_running;
    sighting_list running_sightings;
    struct stack_index *index;
};

static struct lh_error *judge_fleet(struct lh_arena *arena, const struct lh_fleet *fleet,
                                    sighting_list *sightings, Lh__LeaksReply **reply)
{
    Lh__Selection all = LH__SELECTION__INIT;
    Lh__LeaksQuery query = LH__LEAKS_QUERY__INIT;
    query.select = &all;
    return sightings_judge(arena, fleet, &query, sightings, reply);
}

static bool is_running(const struct look *look, size_t index)
{
    const struct lh_history *process = &look->fleet->processes.items[index];
    return !process->ended && !look->is_away[index] &&
           !process->snapshots.items[process->snapshots.count - 1].final;
}

/// A second verdict costs as much as the first, so it is made only when a finding needs it.
static struct lh_error *judge_running(struct look *look)
{
    if (look->has_judged_running)
        return NULL;
    look->has_judged_running = true;
    struct lh_fleet running = {.nodes = look->fleet->nodes, .stacks = look->fleet->stacks};
    for (size_t i = 0; i < look->fleet->processes.count; i++)
        if (is_running(look, i))
            LH_TRY_ALLOC(LH_PUSH(look->arena, &running.processes, look->fleet->processes.items[i]));
    if (running.processes.count == look->fleet->processes.count) {
        look->running_sightings = look->sightings;
        return NULL;
    }
    Lh__LeaksReply *reply;
    return judge_fleet(look->arena, &running, &look->running_sightings, &reply);
}

static const struct lh_known_finding *find_known(const struct look *look, const char *id)
{
    for (size_t i = 0; i < look->known.count; i++)
        if (strcmp(finding_id_text(look->known.items[i].id).text, id) == 0)
            return &look->known.items[i];
    return NULL;
}

/// The gravest of those that grow and hold the known finding, under whatever id.
static const struct sighting *find_heir(const sighting_list *sightings,
                                        const struct lh_known_finding *known)
{
    const struct sighting *heir = NULL;
    for (size_t i = 0; known && i < sightings->count; i++) {
        const struct sighting *sighting = &sightings->items[i];
        bool is_alike = sighting->finding->kind == known->kind && sighting->site == known->site;
        if (sighting->finding->verdict < (heir ? heir->finding->verdict : LH__VERDICT__LEVEL) &&
            (is_alike || sighting_includes(sighting, known)))
            heir = sighting;
    }
    return heir;
}

static struct leak_search search_for(const struct look *look, const Lh__Finding *finding)
{
    const struct witnesses *side =
        finding->kind == LH__KIND__MANAGED ? &look->managed : &look->native;
    return (struct leak_search){&side->fleet,       side->is_away.items, finding,
                                look->rivals.items, look->rivals.count,  look->index};
}

/// A table of types that has grown old confirms nothing, however many native snapshots follow it.
static int64_t seen_until_unix_ms(const struct look *look, const Lh__Finding *finding)
{
    const struct lh_fleet *fleet = &look->managed.fleet;
    if (finding->kind != LH__KIND__MANAGED || !fleet->processes.count)
        return look->until_unix_ms;
    int64_t newest_unix_ms = 0;
    for (size_t i = 0; i < fleet->processes.count; i++) {
        const struct lh_history *process = &fleet->processes.items[i];
        newest_unix_ms = LH_MAX(
            newest_unix_ms, process->snapshots.items[process->snapshots.count - 1].time_unix_ms);
    }
    return LH_MIN(newest_unix_ms, look->until_unix_ms);
}

static bool needs_running_verdict(const Lh__StoredFinding *stored, const struct observation *seen)
{
    if (lifecycle_is_candidate(stored) || (!seen->finding && !seen->merged_into))
        return false;
    enum leak_sight sight = seen->recovery.sight;
    if (stored->stage == LH__STORED_FINDING__STAGE__FIXED && sight == SIGHT_CLEAR)
        return seen->verdict == LH__VERDICT__LEAK;
    return sight == SIGHT_CLEAR || !lifecycle_is_live(stored);
}

/// Either of `stored` and `sighting` may be NULL, but not both.
static struct lh_error *observe(struct look *look, const Lh__StoredFinding *stored,
                                const struct sighting *sighting, struct observation *seen)
{
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a list of findings holds no NULL
    const Lh__Finding *last = stored ? stored->shown->finding : sighting->finding;
    *seen = (struct observation){.id = last->id,
                                 .until_unix_ms = seen_until_unix_ms(look, last),
                                 .verdict = LH__VERDICT__LEVEL,
                                 .running_verdict = LH__VERDICT__LEVEL,
                                 .is_imported = !look->has_agents_process};
    if (stored)
        LH_TRY(finding_renamed(look->arena, look->fleet, last, &seen->renamed));
    last = seen->renamed ? seen->renamed : last;
    const struct lh_known_finding *known = find_known(look, last->id);
    const struct sighting *heir = find_heir(&look->sightings, known);
    if (sighting) {
        seen->finding = sighting->finding;
        seen->verdict = sighting->finding->verdict;
        struct leak_search search = search_for(look, sighting->finding);
        LH_TRY(recovery_learn(look->arena, &search, sighting->event_bytes,
                              stored ? stored->profile : NULL, &seen->profile));
    } else if (heir) {
        seen->merged_into = heir->finding->id;
    }
    struct leak_search search = search_for(look, last);
    LH_TRY(recovery_judge(look->arena, &search, stored ? stored->profile : seen->profile,
                          &seen->recovery));
    if (!stored || !needs_running_verdict(stored, seen))
        return NULL;
    LH_TRY(judge_running(look));
    heir = find_heir(&look->running_sightings, known);
    // Under another's id it can keep a finding from being fixed, but cannot reopen it.
    if (heir)
        seen->running_verdict = sighting ? heir->finding->verdict : LH__VERDICT__SUSPECT;
    return NULL;
}

/// The view outlives the fleet.
static struct lh_error *add_observation(struct look *look, const Lh__StoredFinding *stored,
                                        const struct sighting *sighting, struct service_view *view)
{
    struct observation seen;
    LH_TRY(observe(look, stored, sighting, &seen));
    const char **texts[] = {&seen.recovery.release, &seen.recovery.version, &seen.recovery.node};
    for (size_t i = 0; i < LH_COUNT(texts); i++)
        LH_TRY_ALLOC(!*texts[i] || (*texts[i] = lh_arena_strdup(look->arena, *texts[i])));
    LH_TRY_ALLOC(LH_PUSH(look->arena, &view->observations, seen));
    return NULL;
}

/// A native snapshot has no types, which must not pass for the end of a managed leak; or the
/// reverse.
static struct lh_error *find_witnesses(struct look *look, bool of_types, struct witnesses *side)
{
    side->fleet = (struct lh_fleet){.nodes = look->fleet->nodes, .stacks = look->fleet->stacks};
    for (size_t i = 0; i < look->fleet->processes.count; i++) {
        const struct lh_history *process = &look->fleet->processes.items[i];
        if (process->is_imported || process->is_of_types == of_types)
            LH_TRY_ALLOC(LH_PUSH(look->arena, &side->fleet.processes, *process) &&
                         LH_PUSH(look->arena, &side->is_away, look->is_away[i]));
    }
    return NULL;
}

static struct lh_error *observe_all(struct look *look, const stored_findings *tracked,
                                    struct service_view *view)
{
    LH_TRY(find_witnesses(look, false, &look->native));
    LH_TRY(find_witnesses(look, true, &look->managed));
    const struct sighting *sightings = look->sightings.items;
    bool *is_tracked = LH_NEW(look->arena, bool, look->sightings.count);
    LH_TRY_ALLOC(is_tracked);
    for (size_t i = 0; i < look->sightings.count; i++)
        LH_TRY_ALLOC(LH_PUSH(look->arena, &look->rivals, sightings[i].finding));
    for (size_t i = 0; i < tracked->count; i++) {
        const struct sighting *own = NULL;
        for (size_t j = 0; j < look->sightings.count; j++)
            if (sightings[j].finding->verdict != LH__VERDICT__LEVEL &&
                lh_text_equal(sightings[j].finding->id, tracked->items[i]->shown->finding->id)) {
                own = &sightings[j];
                is_tracked[j] = true;
            }
        LH_TRY(add_observation(look, tracked->items[i], own, view));
    }
    for (size_t i = 0; i < look->sightings.count; i++)
        if (!is_tracked[i] && sightings[i].finding->verdict == LH__VERDICT__LEAK)
            LH_TRY(add_observation(look, NULL, &sightings[i], view));
    return NULL;
}

static struct lh_error *identify(struct look *look, struct store *store, const char *service)
{
    char *warning;
    LH_TRY(finding_ids_assign(store, look->arena, &look->sightings, look->until_unix_ms, &warning));
    if (warning)
        return lh_error_new(LH_UNAVAILABLE, "%s", warning);
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(store, &tx));
    return store_findings_of(&tx, look->arena, service, &look->known);
}

/// Files seldom tell of an end, which the store then infers from a later start. A verdict does so
/// for itself, so this comes after it.
static void end_superseded_imports(struct lh_fleet *fleet)
{
    for (size_t i = 0; i < fleet->processes.count; i++) {
        struct lh_history *process = &fleet->processes.items[i];
        process->ended |= process->is_imported && process->ended_unix_ms;
    }
}

struct lh_error *observe_service(const struct job_context *context, struct lh_arena *arena,
                                 const char *service, const stored_findings *tracked,
                                 struct service_view *view)
{
    struct asking asking = {
        .api = context->answerer, .arena = arena, .is_cancelled = context->is_stopping};
    Lh__Selection select = LH__SELECTION__INIT;
    select.service = (char *)service;
    LH_AUTO(loaded_deinit) struct loaded loaded = loaded_init();
    struct load_plan plan = verdict_plan(&select);
    plan.is_background = true;
    LH_TRY(load_selection(&asking, &plan, &loaded));
    LH_AUTO(stack_index_deinit) struct stack_index index = {0};
    struct look look = {.arena = arena, .fleet = &loaded.fleet, .index = &index};
    LH_TRY_ALLOC(look.is_away = LH_NEW(arena, bool, loaded.fleet.processes.count));
    for (size_t i = 0; i < loaded.fleet.processes.count; i++) {
        const struct lh_history *process = &loaded.fleet.processes.items[i];
        look.is_away[i] =
            !process->is_imported && !roster_is_connected(context->roster, process->node);
        look.has_agents_process |= !process->is_imported;
        view->sampled_processes +=
            is_running(&look, i) && !process->snapshots.items[process->snapshots.count - 1].paused;
    }
    Lh__LeaksReply *reply;
    LH_TRY(judge_fleet(arena, &loaded.fleet, &look.sightings, &reply));
    // A node whose clock is far ahead must not stop time for the others.
    look.until_unix_ms = LH_MIN(reply->until_unix_ms, lh_now_unix_ms());
    bool has_leak = reply->n_findings && reply->findings[0]->verdict == LH__VERDICT__LEAK;
    if (!has_leak && !tracked->count)
        return NULL;
    LH_TRY(identify(&look, context->store, service));
    end_superseded_imports(&loaded.fleet);
    return observe_all(&look, tracked, view);
}
