#include "server/jobs/hunts/choose.h"

#include <inttypes.h>
#include <math.h>

#include "base/hash.h"
#include "base/map.h"
#include "base/text.h"

enum {
    USUAL_LEAST_NODES = 5,
    USUAL_MOST_NODES = 50,
    /// Where so many more nodes refuse than are wanted, the whole fleet is likely to.
    SPARE_REFUSALS = 10,
    /// Agents need a while to find a server that has just started.
    PATIENCE_FOR_NODES_MS = 2 * LH_MINUTE_MS,
};

struct guest {
    const struct hunt_candidate *candidate;
    Lh__HuntProcess__Role role;
    int64_t bytes_per_hour;
};

/// A node and its processes, the most promising first.
struct host {
    const char *name;
    const struct guest *guests;
    size_t count;
    double bytes_per_hour;
    bool has_failed; // it seems connected, but did not answer
};

struct choosing {
    struct hunt *hunt;
    const struct hunt_survey *survey;
    LH_VECTOR(struct host) hosts;
    int64_t growing, unknown, taken_by_others;
    int64_t added[TARGET_ROLE(CHILD)]; // nodes, by role
};

static int promise(Lh__HuntProcess__Role role)
{
    return role == TARGET_ROLE(GROWING) ? 2 : role == TARGET_ROLE(UNKNOWN);
}

static int compare_guests(const void *left, const void *right)
{
    const struct guest *a = left, *b = right;
    const Lh__Process *first = a->candidate->shown, *second = b->candidate->shown;
    int order = strcmp(first->node, second->node);
    order = order ? order : promise(b->role) - promise(a->role);
    order = order ? order : LH_COMPARE(b->bytes_per_hour, a->bytes_per_hour);
    order = order ? order : LH_COMPARE(second->private_bytes, first->private_bytes);
    return order ? order : LH_COMPARE(first->pid, second->pid);
}

static int compare_hosts(const void *left, const void *right)
{
    const struct host *a = left, *b = right;
    int order = a->has_failed - b->has_failed;
    order = order ? order : promise(b->guests->role) - promise(a->guests->role);
    order = order ? order : LH_COMPARE(b->bytes_per_hour, a->bytes_per_hour);
    order = order ? order
                  : LH_COMPARE(b->guests->candidate->shown->private_bytes,
                               a->guests->candidate->shown->private_bytes);
    return order ? order : strcmp(a->name, b->name);
}

static uint64_t key_of(const char *node, int64_t pid)
{
    return lh_hash_text((uint64_t)pid, node ? node : "");
}

static struct guest *rank_guests(struct hunt *hunt, const struct hunt_survey *survey)
{
    LH_AUTO(lh_map_deinit) struct lh_map judged = {0};
    for (size_t i = 0; i < survey->triage->n_processes; i++) {
        Lh__ProcessTriage *process = survey->triage->processes[i];
        if (!process->has_ended_unix_ms &&
            !lh_map_put(&judged, key_of(process->node, process->pid), process))
            return NULL;
    }
    struct guest *guests = LH_NEW(hunt->arena, struct guest, survey->candidates.count);
    for (size_t i = 0; guests && i < survey->candidates.count; i++) {
        const struct hunt_candidate *candidate = &survey->candidates.items[i];
        const Lh__ProcessTriage *told =
            lh_map_get(&judged, key_of(candidate->shown->node, candidate->shown->pid));
        guests[i] = (struct guest){candidate, TARGET_ROLE(UNKNOWN), 0};
        if (told && survey_is_huntable(hunt, told))
            guests[i] = (struct guest){candidate, TARGET_ROLE(GROWING), told->bytes_per_hour};
        else if (told && told->cause != LH__BYTES_BY_CAUSE__CAUSE__UNKNOWN)
            guests[i].role = TARGET_ROLE(COMPARISON);
    }
    if (guests)
        lh_sort(guests, survey->candidates.count, sizeof *guests, compare_guests);
    return guests;
}

static bool has_target(const Lh__HuntRecord *record, const char *node,
                       bool (*test)(const Lh__HuntTarget *))
{
    FOR_TARGETS (target, record)
        if (test(target) && target_is_on(target, node))
            return true;
    return false;
}

static bool is_missing(const Lh__HuntTarget *target)
{
    return target->shown->state == TARGET_STATE(MISSING);
}

static bool is_refused(const Lh__HuntTarget *target)
{
    return target->shown->state == TARGET_STATE(REFUSED);
}

static bool is_live_other(const Lh__HuntTarget *target)
{
    return target_is_live(target) && target->shown->role != TARGET_ROLE(COMPARISON);
}

/// Lists the connected nodes, and notes the others as missing.
static bool rank_hosts(struct choosing *choosing)
{
    struct hunt *hunt = choosing->hunt;
    Lh__HuntRecord *record = hunt->record;
    const struct guest *guests = rank_guests(hunt, choosing->survey);
    size_t count = choosing->survey->candidates.count;
    int64_t total = 0;
    record->missing_unnamed = 0;
    for (size_t i = 0; guests && i < count; total++) {
        struct host host = {.name = guests[i].candidate->shown->node, .guests = &guests[i]};
        for (; i < count && strcmp(guests[i].candidate->shown->node, host.name) == 0; i++) {
            host.count++;
            host.bytes_per_hour += (double)guests[i].bytes_per_hour;
        }
        if (!host.guests->candidate->is_connected) {
            hunt_note_missing(hunt, host.name, "its agent is not connected");
            record->missing_unnamed += !hunt_is_missing(hunt, host.name);
            continue;
        }
        host.has_failed = has_target(record, host.name, is_missing);
        if (!host.has_failed && !has_target(record, host.name, target_is_live))
            hunt_note_missing(hunt, host.name, NULL);
        choosing->growing += host.guests->role == TARGET_ROLE(GROWING);
        choosing->unknown += host.guests->role == TARGET_ROLE(UNKNOWN);
        if (!LH_PUSH(hunt->arena, &choosing->hosts, host))
            return false;
    }
    record->hunt->nodes_total = LH_MAX(record->hunt->nodes_total, total);
    lh_sort(choosing->hosts.items, choosing->hosts.count, sizeof(struct host), compare_hosts);
    return guests;
}

static int64_t nodes_wanted(const Lh__HuntRecord *record)
{
    int64_t total = record->hunt->nodes_total;
    int64_t wanted = LH_MIN(LH_MAX((total + 9) / 10, USUAL_LEAST_NODES), USUAL_MOST_NODES);
    if (record->has_nodes)
        wanted = record->nodes;
    // Less a little, or 7% of 100 would be 8.
    if (record->has_share_of_nodes)
        wanted = (int64_t)fmax(1, ceil(record->share_of_nodes * (double)total - 1e-9));
    return LH_MIN(LH_MIN(wanted, total), HUNT_MOST_NODES);
}

static bool is_taken_by_another(const struct choosing *choosing, const char *node)
{
    const Lh__Hunt *own = choosing->hunt->record->hunt;
    const hunt_records *hunts = choosing->survey->hunts;
    for (size_t i = 0; i < hunts->count; i++)
        if (!lh_text_equal(hunts->items[i]->hunt->id, own->id) &&
            hunt_holds(hunts->items[i], node, own->service))
            return true;
    return false;
}

/// False if the hunt has had it before, other than as missing.
static bool take_guest(struct hunt *hunt, const struct guest *guest)
{
    const Lh__Process *process = guest->candidate->shown;
    Lh__HuntTarget *taken = NULL;
    FOR_TARGETS (target, hunt->record) {
        if (target->shown->pid != process->pid || !target_is_on(target, process->node) ||
            target->end_is_known)
            continue;
        if (!is_missing(target))
            return false;
        taken = target;
    }
    if (!taken && !(taken = hunt_add_target(hunt, process->node, process->pid)))
        return false;
    taken->process_id = guest->candidate->id;
    taken->shown->state = TARGET_STATE(CHOSEN);
    taken->shown->reason = NULL;
    taken->shown->role = guest->role;
    taken->shown->has_bytes_per_hour = guest->role != TARGET_ROLE(UNKNOWN);
    taken->shown->bytes_per_hour = guest->bytes_per_hour;
    return true;
}

/// Whether it took any.
static bool take_guests(struct hunt *hunt, const struct host *host)
{
    int64_t live = 0, refused = 0;
    FOR_TARGETS (target, hunt->record) {
        live += target_is_on(target, host->name) && target_is_live(target);
        refused += target_is_on(target, host->name) && is_refused(target);
    }
    int64_t room = HUNT_PROCESSES_PER_NODE - live - refused, taken = 0;
    for (size_t i = 0; i < host->count && taken < room; i++)
        taken += take_guest(hunt, &host->guests[i]);
    return taken;
}

static void take_hosts(struct choosing *choosing, bool comparisons_only, int64_t most)
{
    struct hunt *hunt = choosing->hunt;
    choosing->taken_by_others = 0;
    for (size_t i = 0; i < choosing->hosts.count && most > 0; i++) {
        const struct host *host = &choosing->hosts.items[i];
        if (comparisons_only && (host->guests->role != TARGET_ROLE(COMPARISON) || host->has_failed))
            continue;
        if (has_target(hunt->record, host->name, target_is_live) ||
            has_target(hunt->record, host->name, is_refused))
            continue;
        if (is_taken_by_another(choosing, host->name)) {
            choosing->taken_by_others++;
        } else if (take_guests(hunt, host)) {
            choosing->added[host->guests->role]++;
            most--;
        }
    }
}

/// A quarter of the places are kept for comparison, and filled last so that the nodes which grow
/// are changed first.
static void fill_places(struct choosing *choosing)
{
    const Lh__HuntRecord *record = choosing->hunt->record;
    int64_t wanted = record->hunt->nodes_wanted, level = 0;
    for (size_t i = 0; i < choosing->hosts.count; i++) {
        const struct host *host = &choosing->hosts.items[i];
        if (has_target(record, host->name, target_is_live))
            take_guests(choosing->hunt, host);
        else
            level += host->guests->role == TARGET_ROLE(COMPARISON);
    }
    if (hunt_count_nodes(record, is_refused) >= 2 * wanted + SPARE_REFUSALS)
        return;
    int64_t live = hunt_count_nodes(record, target_is_live);
    int64_t compared = live - hunt_count_nodes(record, is_live_other);
    int64_t kept = (wanted < 2 ? 0 : LH_MAX(wanted / 4, 1)) - compared;
    kept = LH_MAX(LH_MIN(LH_MIN(kept, level), wanted - live), 0);
    take_hosts(choosing, false, wanted - live - kept);
    take_hosts(choosing, true, kept);
    take_hosts(choosing, false, wanted - hunt_count_nodes(record, target_is_live));
}

static void explain_choice(const struct choosing *choosing, bool is_first)
{
    static const char *const phrases[] = {
        [TARGET_ROLE(GROWING)] = "where counters grow most",
        [TARGET_ROLE(COMPARISON)] = "where they are level, for comparison",
        [TARGET_ROLE(UNKNOWN)] = "with too few counters to tell",
    };
    struct hunt *hunt = choosing->hunt;
    const char *parts = "";
    int64_t count = 0;
    for (size_t role = 0; role < LH_COUNT(phrases); role++) {
        bool stands_alone = role == TARGET_ROLE(COMPARISON) && !count;
        if (choosing->added[role])
            parts = hunt_text(hunt, "%s%s %" PRId64 " %s", parts, count ? ";" : "",
                              choosing->added[role],
                              stands_alone ? "where counters are level" : phrases[role]);
        count += choosing->added[role];
    }
    int64_t total = hunt->record->hunt->nodes_total;
    if (count && is_first)
        survey_explain(hunt, hunt_text(hunt, "Chose %" PRId64 " of %" PRId64 " node%s:%s.", count,
                                       total, lh_plural((uint64_t)total), parts));
    else if (count)
        hunt_log(hunt, NULL, "Chose %" PRId64 " more node%s:%s.", count, lh_plural((uint64_t)count),
                 parts);
    if (is_first && count && choosing->taken_by_others)
        survey_explain(hunt, hunt_text(hunt, "Left %" PRId64 " to another hunt, which has them.",
                                       choosing->taken_by_others));
}

static char *explain_no_process(const struct choosing *choosing)
{
    struct hunt *hunt = choosing->hunt;
    const Lh__HuntRecord *record = hunt->record;
    FOR_TARGETS (target, record)
        if (is_refused(target))
            return hunt_text(hunt, "No process could be sampled; %s refused: %s.",
                             target->shown->node, target->shown->reason);
    if (choosing->taken_by_others)
        return "Another hunt has every node that matches; see 'leakhound hunt list'.";
    if (record->n_missing)
        return hunt_text(hunt, "No process could be sampled; %s is missing: %s.",
                         record->missing[0]->node, record->missing[0]->reason);
    return "All that matches has ended.";
}

/// A service that was sampled may start again, so its hunt goes on.
static void end_if_hopeless(const struct choosing *choosing)
{
    struct hunt *hunt = choosing->hunt;
    const Lh__HuntRecord *record = hunt->record;
    const Lh__Hunt *shown = record->hunt;
    if (hunt_count_nodes(record, target_is_live) ||
        (record->has_sampling_since_unix_ms && !shown->select->has_pid))
        return;
    bool awaits_nodes = record->n_missing && !hunt_count_nodes(record, is_refused) &&
                        hunt->now_unix_ms - shown->started_unix_ms <
                            LH_MIN(PATIENCE_FOR_NODES_MS, hunt_duration_ms(shown) / 2);
    if (awaits_nodes)
        hunt->record->next_survey_unix_ms =
            LH_MIN(record->next_survey_unix_ms, hunt->now_unix_ms + 5 * LH_SECOND_MS);
    else if (!survey_move_on(hunt, explain_no_process(choosing)))
        hunt_begin_ending(hunt, HUNT_ENDING(NO_PROCESS), explain_no_process(choosing));
}

void choose_targets(struct hunt *hunt, const struct hunt_survey *survey)
{
    Lh__HuntRecord *record = hunt->record;
    Lh__Hunt *shown = record->hunt;
    struct choosing choosing = {.hunt = hunt, .survey = survey};
    if (!rank_hosts(&choosing)) {
        hunt->lacks_memory = true;
        return;
    }
    shown->nodes_wanted = nodes_wanted(record);
    bool is_first = shown->state == HUNT_STATE(CHOOSING);
    if (is_first && shown->nodes_wanted < (int64_t)choosing.hosts.count && choosing.unknown &&
        choosing.growing < shown->nodes_wanted && survey_may_wait(hunt)) {
        if (record->surveys == 1)
            hunt_log(hunt, NULL, "Reading counters, to see which nodes grow most.");
        survey_again(hunt);
        return;
    }
    fill_places(&choosing);
    explain_choice(&choosing, is_first);
    if (record->n_targets && is_first)
        survey_point_to_managed(hunt, survey);
    if (record->n_targets)
        shown->state = HUNT_STATE(SAMPLING);
    record->wants_survey = hunt_count_nodes(record, target_is_live) < shown->nodes_wanted ||
                           record->n_missing || !record->n_targets;
    record->next_survey_unix_ms = hunt->now_unix_ms + shown->every_ms;
    end_if_hopeless(&choosing);
}
