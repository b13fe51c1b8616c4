#include "server/api/findings.h"

#include "base/text.h"
#include "server/analysis/identity/lookup.h"
#include "server/api/choice.h"
#include "server/api/no_match.h"
#include "server/jobs/findings/lifecycle.h"
#include "server/jobs/findings/mutes.h"
#include "server/store/findings.h"

#define STATE(name) LH__FINDING__STATE__##name

enum { STATE_COUNT = STATE(LAPSED) + 1 };

static struct lh_error *get_opened(struct transaction *tx, struct lh_arena *arena, const char *id,
                                   Lh__StoredFinding **stored)
{
    LH_TRY(store_get_tracked(tx, arena, id, stored));
    if (*stored && lifecycle_is_candidate(*stored))
        *stored = NULL;
    return NULL;
}

struct lh_error *findings_resolve(struct transaction *tx, struct lh_arena *arena, const char *typed,
                                  bool must_be_tracked, struct named_finding *named)
{
    struct lh_label prefix;
    LH_TRY(lookup_parse(typed, &prefix));
    lh_known_findings known = {0};
    LH_TRY(store_findings_like(tx, arena, prefix.text, &known));
    if (!known.count)
        return lh_error_new(LH_NOT_FOUND,
                            "there is no finding %s; 'leakhound findings --all' lists them",
                            prefix.text);
    if (known.count > 1)
        return lh_error_new(LH_USAGE, "the ids of %zu findings begin with %s, such as %s and %s",
                            known.count, prefix.text, finding_id_text(known.items[0].id).text,
                            finding_id_text(known.items[1].id).text);
    named->service = (char *)known.items->service;
    LH_TRY_ALLOC(named->id = lh_arena_strdup(arena, finding_id_text(known.items->id).text));
    LH_TRY(get_opened(tx, arena, named->id, &named->stored));
    if (must_be_tracked && !named->stored)
        return lh_error_new(LH_NOT_FOUND,
                            "finding %1$s has not been opened, which takes several verdicts of "
                            "leak; 'leakhound show %1$s' gives its verdict now",
                            named->id);
    return NULL;
}

struct lh_error *findings_add_states(const struct asking *asking, Lh__Finding *const *findings,
                                     size_t count)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    int64_t now_unix_ms = lh_now_unix_ms();
    stored_mutes mutes = {0};
    LH_TRY(store_list_mutes(&tx, asking->arena, now_unix_ms, &mutes));
    for (size_t i = 0; i < count; i++) {
        Lh__Finding *finding = findings[i];
        Lh__StoredFinding *stored;
        LH_TRY(get_opened(&tx, asking->arena, finding->id, &stored));
        Lh__Mute *mute = mutes_find(mutes.items, mutes.count, finding, now_unix_ms);
        if (stored) {
            // Only this copy: the job may be yet to notice that a mute has run out.
            const Lh__Finding *tracked = stored->shown->finding;
            mute = mute ? mute : mutes_find(mutes.items, mutes.count, tracked, now_unix_ms);
            LH_TRY(lifecycle_settle(asking->arena, stored, mute, NULL, now_unix_ms));
            LH_PB_SET(finding, state, tracked->state);
            finding->state_note = tracked->state_note;
            finding->fixed_version = tracked->fixed_version;
        }
        bool is_covered = finding->verdict == LH__VERDICT__LEAK ||
                          (finding->verdict == LH__VERDICT__SUSPECT && !stored);
        if (mute && is_covered && finding->state != STATE(MUTED)) {
            LH_PB_SET(finding, state, STATE(MUTED));
            LH_TRY_ALLOC(finding->state_note = mute_describe(asking->arena, mute));
        }
    }
    return NULL;
}

static int rank_of(const Lh__TrackedFinding *tracked)
{
    static const int ranks[STATE_COUNT] = {[STATE(OPEN)] = 1,         [STATE(REOPENED)] = 1,
                                           [STATE(ACKNOWLEDGED)] = 2, [STATE(MUTED)] = 3,
                                           [STATE(LAPSED)] = 4,       [STATE(FIXED)] = 5};
    Lh__Finding__State state = tracked->finding->state;
    return tracked->soon_fatal && state != STATE(MUTED) ? 0 : ranks[state];
}

static int64_t seconds_left(const Lh__Finding *finding)
{
    return finding->has_seconds_to_limit ? finding->seconds_to_limit : INT64_MAX;
}

static int by_urgency(const void *left, const void *right)
{
    const Lh__TrackedFinding *a = *(Lh__TrackedFinding *const *)left;
    const Lh__TrackedFinding *b = *(Lh__TrackedFinding *const *)right;
    int order = LH_COMPARE(rank_of(a), rank_of(b));
    order = order ? order : LH_COMPARE(seconds_left(a->finding), seconds_left(b->finding));
    order = order ? order
                  : LH_COMPARE(b->finding->fleet_bytes_per_hour, a->finding->fleet_bytes_per_hour);
    return order ? order : strcmp(a->finding->id, b->finding->id);
}

/// The services and nodes of the processes that a selection picks.
struct places {
    bool is_everywhere;
    struct lh_map keys;
};

static void places_deinit(struct places *places)
{
    lh_map_deinit(&places->keys);
}

static uint64_t place_key(const char *service, const char *node)
{
    return lh_hash_text(lh_hash_text(0, service), node);
}

static struct lh_error *find_places(const struct asking *asking, struct transaction *tx,
                                    const Lh__Selection *select, struct places *places,
                                    char **explanation)
{
    places->is_everywhere = !select->node && !select->n_labels && !select->has_pid;
    if (places->is_everywhere && !select->service && !select->version && !select->has_since_unix_ms)
        return NULL;
    stored_processes chosen = {0};
    struct choice choice = {.select = select, .prefers_watched = true, .with_types = true};
    LH_TRY(choose_processes(tx, asking->arena, choice, &chosen));
    for (size_t i = 0; i < chosen.count; i++) {
        const Lh__Process *process = &chosen.items[i].shown;
        LH_TRY_ALLOC(lh_map_insert(&places->keys, place_key(process->service, process->node)));
    }
    return chosen.count ? NULL : explain_no_process(asking, tx, select, explanation);
}

static bool is_selected(const Lh__Selection *select, const struct places *places,
                        const Lh__StoredFinding *stored)
{
    const Lh__TrackedFinding *shown = stored->shown;
    const Lh__Finding *finding = shown->finding;
    bool is_placed = places->is_everywhere, has_version = !select->version;
    for (size_t i = 0; i < finding->n_nodes_with; i++)
        is_placed |=
            lh_map_find(&places->keys, place_key(finding->service, finding->nodes_with[i])) != NULL;
    for (size_t i = 0; i < stored->profile->n_releases; i++)
        has_version |= lh_text_equal(stored->profile->releases[i], select->version);
    return is_placed && has_version &&
           (!select->has_until_unix_ms || shown->opened_unix_ms <= select->until_unix_ms) &&
           (!select->has_since_unix_ms || lifecycle_is_live(stored) ||
            shown->changed_unix_ms >= select->since_unix_ms);
}

static bool is_wanted(const Lh__FindingsListQuery *query, Lh__Finding__State state)
{
    for (size_t i = 0; i < query->n_states; i++)
        if (query->states[i] == state)
            return true;
    if (query->all || query->n_states)
        return query->all;
    return state == STATE(OPEN) || state == STATE(REOPENED) || state == STATE(ACKNOWLEDGED);
}

static struct lh_error *note_left_out(struct lh_arena *arena, const size_t *left_out,
                                      size_t candidates, Lh__FindingsListReply *reply)
{
    const char *counts = "";
    for (int state = 0; state < STATE_COUNT; state++)
        if (left_out[state])
            LH_TRY_ALLOC(counts = lh_arena_printf(
                             arena, "%s%s%zu %s", counts, *counts ? ", " : "", left_out[state],
                             lh_pb_enum_name(&lh__finding__state__descriptor, state).text));
    if (*counts)
        LH_TRY_ALLOC(LH_PB_SAY(arena, reply, notes, "Not listed: %s. --all lists them.", counts));
    if (candidates)
        LH_TRY_ALLOC(LH_PB_SAY(arena, reply, notes,
                               "%zu leak%s yet to last long enough to be opened; see 'leakhound "
                               "leaks'.",
                               candidates, candidates == 1 ? " has" : "s have"));
    return NULL;
}

struct lh_error *answer_findings_list(const struct asking *asking,
                                      const Lh__FindingsListQuery *query,
                                      Lh__FindingsListReply **answer)
{
    if (query->all && query->n_states)
        return lh_error_new(LH_USAGE, "--all lists every state, so leave out either it or --state");
    struct lh_arena *arena = asking->arena;
    Lh__FindingsListReply *reply = *answer = lh_pb_new(arena, &lh__findings_list_reply__descriptor);
    LH_TRY_ALLOC(reply);
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    LH_AUTO(places_deinit) struct places places = {0};
    char *explanation = NULL;
    LH_TRY(find_places(asking, &tx, query->select, &places, &explanation));
    stored_findings tracked = {0};
    LH_TRY(store_list_tracked(&tx, arena, query->select->service, &tracked));
    size_t left_out[STATE_COUNT] = {0}, candidates = 0;
    for (size_t i = 0; i < tracked.count; i++) {
        Lh__TrackedFinding *shown = tracked.items[i]->shown;
        if (!is_selected(query->select, &places, tracked.items[i]))
            continue;
        if (lifecycle_is_candidate(tracked.items[i]))
            candidates++;
        else if ((unsigned)shown->finding->state >= STATE_COUNT)
            return lh_error_new(LH_MALFORMED, "finding %s is damaged", shown->finding->id);
        else if (is_wanted(query, shown->finding->state))
            LH_TRY_ALLOC(LH_PB_ADD(arena, reply, findings, shown));
        else
            left_out[shown->finding->state]++;
    }
    lh_sort(reply->findings, reply->n_findings, sizeof *reply->findings, by_urgency);
    reply->findings_total = (int64_t)reply->n_findings;
    reply->truncated = query->limit && query->limit < reply->n_findings;
    if (reply->truncated)
        reply->n_findings = query->limit;
    if (explanation && !reply->n_findings)
        LH_TRY_ALLOC(LH_PB_ADD(arena, reply, notes, explanation));
    return note_left_out(arena, left_out, candidates, reply);
}

struct lh_error *answer_findings_mutes(const struct asking *asking, Lh__FindingsMutesReply **reply)
{
    LH_TRY_ALLOC(*reply = lh_pb_new(asking->arena, &lh__findings_mutes_reply__descriptor));
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    stored_mutes mutes = {0};
    LH_TRY(store_list_mutes(&tx, asking->arena, lh_now_unix_ms(), &mutes));
    (*reply)->mutes = mutes.items;
    (*reply)->n_mutes = mutes.count;
    return NULL;
}

struct lh_error *answer_findings_history(const struct asking *asking,
                                         const Lh__FindingIdQuery *query,
                                         Lh__FindingsHistoryReply **reply)
{
    LH_TRY_ALLOC(*reply = lh_pb_new(asking->arena, &lh__findings_history_reply__descriptor));
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    struct named_finding named = {0};
    LH_TRY(findings_resolve(&tx, asking->arena, query->id, true, &named));
    (*reply)->tracked = named.stored->shown;
    (*reply)->changes = named.stored->changes;
    (*reply)->n_changes = named.stored->n_changes;
    (*reply)->truncated = named.stored->changes_dropped;
    return NULL;
}
