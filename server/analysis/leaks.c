#include "server/analysis/leaks.h"

#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/text.h"
#include "server/analysis/countdown.h"
#include "server/analysis/finding.h"
#include "server/analysis/lead.h"

#define NOISE_DEVIATIONS 2.5

struct entrant leaks_entrant(const struct lead *lead)
{
    Lh__Finding *finding = lead->finding;
    return (struct entrant){finding, finding->verdict == LH__VERDICT__SUSPECT &&
                                         finding->kind == LH__KIND__HEAP &&
                                         lead->extent->rival.is_behind};
}

void leaks_report_deinit(struct leaks_report *report)
{
    lh_map_deinit(&report->ids);
    lh_map_deinit(&report->nodes);
    lh_arena_deinit(&report->scratch);
    free(report->entrants.items);
}

static struct lh_error *assign_id(struct leaks_report *report, uint64_t site, Lh__Finding *finding)
{
    enum { ID_MASK = 0xffffff };
    uint64_t hash = lh_hash_add(lh_hash_text(finding->kind, finding->service), site);
    while (lh_map_find(&report->ids, hash & ID_MASK))
        hash = lh_hash_add(hash, 0);
    finding->id = lh_arena_printf(report->arena, "%06x", (unsigned)(hash & ID_MASK));
    LH_TRY_ALLOC(finding->id && lh_map_insert(&report->ids, hash & ID_MASK));
    return NULL;
}

struct level {
    double bytes, variance, age_s;
};

static struct level level_of(const struct lh_snapshot *snapshot, Lh__Kind kind)
{
    struct level level = {.age_s = snapshot_age_s(snapshot)};
    LH_EACH_ROW (at, snapshot)
        if (at.row.kind == kind) {
            double bytes = (double)at.row.live_bytes;
            level.bytes += bytes;
            if (snapshot->sample_bytes > 1)
                level.variance += bytes * bytes / LH_MAX(row_own_samples(snapshot, &at.row), 1);
        }
    return level;
}

/// The least by which the running processes grow, beyond sampling noise and their ups and downs:
/// over the later half of each one's snapshots, from the most in its first third to the least in
/// its last.
static double service_bytes_per_s(const struct service *service, Lh__Kind kind)
{
    double bytes_per_s = 0, variance = 0;
    for (size_t i = 0; i < service->subjects.count; i++) {
        const struct subject *subject = &service->subjects.items[i];
        size_t last = subject->snapshot_count - 1, middle = last / 2, part = (last - middle) / 3;
        if (!subject->running || !last)
            continue;
        struct level most = {.bytes = -INFINITY}, least = {.bytes = INFINITY};
        for (size_t j = 0; j <= part; j++) {
            struct level early = level_of(subject->snapshots[middle + j], kind);
            struct level late = level_of(subject->snapshots[last - j], kind);
            most = early.bytes > most.bytes ? early : most;
            least = late.bytes < least.bytes ? late : least;
        }
        double span_s = fmax(least.age_s - most.age_s, 1e-3);
        bytes_per_s += (least.bytes - most.bytes) / span_s;
        variance += (least.variance + most.variance) / (span_s * span_s);
    }
    return bytes_per_s - NOISE_DEVIATIONS * sqrt(variance);
}

/// What only seems to grow has no share in the service's growth, and reaches no limit.
static bool really_grows(const struct extent *extent, Lh__Kind kind)
{
    return extent->bytes_per_s > 0 &&
           !(kind == LH__KIND__HEAP && extent->rival.standing == STANDING_NEEDLESS);
}

static struct lh_error *judge_kind(struct leaks_report *report, const struct service *service,
                                   Lh__Kind kind)
{
    LH_AUTO(inquiry_deinit)
    struct inquiry inquiry = {.fleet = report->fleet,
                              .service = service,
                              .catalog = {.kind = kind, .arena.wants_huge_pages = true}};
    LH_TRY(inquiry_run(&inquiry));
    if (!inquiry.bugs.count)
        return NULL;
    struct extent *extents;
    LH_TRY(extents_measure(&inquiry, &extents));
    struct countdown *countdowns;
    LH_TRY(countdowns_find(&inquiry, extents, &countdowns));
    double growth = 0, seeming = 0;
    for (size_t i = 0; i < inquiry.bugs.count; i++)
        *(really_grows(&extents[i], kind) ? &growth : &seeming) += extents[i].bytes_per_s;
    growth = fmax(growth, service_bytes_per_s(service, kind) - seeming);
    for (size_t i = 0; i < inquiry.bugs.count; i++) {
        const struct bug *bug = &inquiry.bugs.items[i];
        Lh__Finding *finding = lh_pb_new(report->arena, &lh__finding__descriptor);
        LH_TRY_ALLOC(finding && LH_PB_ADD(report->arena, report->reply, findings, finding));
        LH_TRY(finding_write(report->arena, &inquiry, bug, &extents[i], finding));
        struct lead lead = {finding, &inquiry, bug, &extents[i], &countdowns[i]};
        LH_TRY_ALLOC(LH_PUSH(NULL, &report->entrants, leaks_entrant(&lead)));
        LH_TRY(assign_id(report, inquiry_site(&inquiry, bug), finding));
        if (really_grows(&extents[i], kind)) {
            LH_TRY(finding_set_limit(report->arena, countdowns[i], finding));
            LH_PB_SET(finding, share_of_growth, extents[i].bytes_per_s / growth);
        }
        if (report->observer.visit)
            LH_TRY(report->observer.visit(report->observer.context, &lead));
    }
    return NULL;
}

#define NOTE(format, ...)                                                                          \
    LH_TRY_ALLOC(LH_PB_SAY(report->arena, report->reply, notes, "%s: " format,                     \
                           service->name ? service->name : "The service", ##__VA_ARGS__))

static struct lh_error *add_notes(struct leaks_report *report, const struct service *service)
{
    size_t lossy = 0, rows = 0, ended = 0;
    for (size_t i = 0; i < service->subjects.count; i++) {
        ended += service->subjects.items[i].process->ended;
        lossy += service->subjects.items[i].lossy;
        rows += service->subjects.items[i].last->row_count;
    }
    double wait_s = INFINITY;
    for (size_t i = 0; i < service->groups.count; i++)
        wait_s = fmin(wait_s, trend_wait_s(&service->groups.items[i]));

    if (!service->subjects.count && service->blind_spots.paused)
        NOTE("no snapshot of this window was sampled; an earlier --since may reach some.");
    else if (!service->subjects.count)
        NOTE("it ended before any snapshot but the one at exit, which shows no trend.");
    else if (isinf(wait_s))
        NOTE("too early to tell, as one snapshot without ages shows no trend. Take several more.");
    else if (wait_s > 0 && ended == service->subjects.count)
        NOTE("it ended too early to tell a leak from a warm-up. That takes another %s of uptime.",
             finding_duration(wait_s).text);
    else if (wait_s > 0)
        NOTE("too early to tell a leak from a warm-up. Ask again in %s.",
             finding_duration(wait_s).text);
    if (wait_s > 0 && isfinite(wait_s))
        LH_PB_SET(report->reply, ask_again_seconds,
                  LH_MAX(report->reply->ask_again_seconds, llround(ceil(wait_s))));
    if (service->subjects.count && !rows)
        NOTE("nothing that is live was sampled. A smaller --sample-bytes sees smaller heaps.");
    if (lossy)
        NOTE("%zu of %zu processes lost samples, and what only they show is at most a suspect.",
             lossy, service->subjects.count);
    return blind_spots_say(&service->blind_spots, service->name ? service->name : "The service",
                           report->arena, &report->reply->notes, &report->reply->n_notes);
}

/// Waiting brings no managed snapshot, so it counts those that are lacking in place of a time.
static struct lh_error *add_types_note(struct leaks_report *report, const struct service *service)
{
    double intervals = 0;
    for (size_t i = 0; i < service->groups.count; i++)
        intervals = fmax(intervals, service->groups.items[i].interval_count);
    int lacking = (int)ceil(LEAST_INTERVALS - intervals);
    if (lacking > 0)
        NOTE("too early to tell for its types, which need %d more managed snapshot%s of each "
             "process, spread over time ('leakhound snapshot --kind managed').",
             lacking, lh_plural((uint64_t)lacking));
    return NULL;
}

static struct lh_error *judge_service(struct leaks_report *report,
                                      const struct lh_history *const *processes, size_t count)
{
    struct service service;
    LH_TRY(service_init(&report->scratch, processes, count, &service));
    for (int kind = 0; kind < LH_KIND_COUNT; kind++)
        if (service.holds[kind])
            LH_TRY(judge_kind(report, &service, (Lh__Kind)kind));
    Lh__LeaksReply *reply = report->reply;
    for (size_t i = 0; i < service.subjects.count; i++) {
        const struct subject *subject = &service.subjects.items[i];
        int64_t first_unix_ms = subject->snapshots[0]->time_unix_ms;
        if (!reply->has_since_unix_ms || first_unix_ms < reply->since_unix_ms)
            LH_PB_SET(reply, since_unix_ms, first_unix_ms);
        LH_PB_SET(reply, until_unix_ms, LH_MAX(reply->until_unix_ms, subject->last->time_unix_ms));
    }
    return (processes[0]->is_of_types ? add_types_note : add_notes)(report, &service);
}

static int by_service(const void *left, const void *right)
{
    const struct lh_history *a = *(const struct lh_history *const *)left;
    const struct lh_history *b = *(const struct lh_history *const *)right;
    int order = lh_text_compare(a->service, b->service);
    order = order ? order : LH_COMPARE(a->is_of_types, b->is_of_types);
    return order ? order : LH_COMPARE(a, b);
}

/// Of one service, in that order. A process with both native snapshots and types is one.
static struct lh_error *count_processes(const struct lh_history *const *histories, size_t count,
                                        int64_t *processes)
{
    LH_AUTO(lh_map_deinit) struct lh_map seen = {0};
    for (size_t i = 0; i < count; i++) {
        const struct lh_history *each = histories[i];
        uint64_t key = lh_hash_add(lh_hash_text(0, each->node), (uint64_t)each->pid);
        *processes += !each->is_of_types || !lh_map_find(&seen, key);
        LH_TRY_ALLOC(!histories[count - 1]->is_of_types || lh_map_insert(&seen, key));
    }
    return NULL;
}

/// Types are counted at times of their own, so they are judged apart.
static struct lh_error *judge_sides(struct leaks_report *report,
                                    const struct lh_history *const *histories, size_t count)
{
    size_t native = 0;
    while (native < count && !histories[native]->is_of_types)
        native++;
    if (native)
        LH_TRY(judge_service(report, histories, native));
    if (native < count)
        LH_TRY(judge_service(report, histories + native, count - native));
    return count_processes(histories, count, &report->reply->processes);
}

int leaks_by_importance(const void *left, const void *right)
{
    const struct entrant *one = left, *other = right;
    const Lh__Finding *a = one->finding, *b = other->finding;
    int order = LH_COMPARE(a->verdict, b->verdict);
    order = order ? order : LH_COMPARE(one->may_only_seem_to_grow, other->may_only_seem_to_grow);
    order = order ? order : LH_COMPARE(b->fleet_bytes_per_hour, a->fleet_bytes_per_hour);
    order = order ? order : LH_COMPARE(b->live_bytes, a->live_bytes);
    return order ? order : strcmp(a->id, b->id);
}

struct lh_error *leaks_report_add(struct leaks_report *report, const struct lh_fleet *fleet)
{
    if (!report->reply)
        LH_TRY_ALLOC(report->reply = lh_pb_new(report->arena, &lh__leaks_reply__descriptor));
    report->fleet = fleet;
    size_t count = fleet->processes.count;
    const struct lh_history **processes =
        LH_NEW(&report->scratch, const struct lh_history *, count);
    LH_TRY_ALLOC(processes);
    for (size_t i = 0; i < count; i++) {
        processes[i] = &fleet->processes.items[i];
        LH_TRY_ALLOC(lh_map_insert(&report->nodes, lh_hash_text(0, processes[i]->node)));
    }
    lh_sort(processes, count, sizeof *processes, by_service);
    for (size_t from = 0, to = 0; from < count; from = to) {
        while (to < count && lh_text_equal(processes[to]->service, processes[from]->service))
            to++;
        LH_TRY(judge_sides(report, processes + from, to - from));
    }
    lh_arena_deinit(&report->scratch);
    return NULL;
}

struct lh_error *leaks_report_finish(struct leaks_report *report, const Lh__LeaksQuery *query,
                                     Lh__LeaksReply **reply)
{
    if (!report->reply)
        LH_TRY_ALLOC(report->reply = lh_pb_new(report->arena, &lh__leaks_reply__descriptor));
    Lh__LeaksReply *leaks = *reply = report->reply;
    if (!leaks->processes)
        LH_TRY_ALLOC(LH_PB_SAY(report->arena, leaks, notes, "There are no snapshots to judge."));
    leaks->nodes = (int64_t)report->nodes.count;
    lh_sort(report->entrants.items, report->entrants.count, sizeof(struct entrant),
            leaks_by_importance);
    for (size_t i = 0; i < report->entrants.count; i++)
        leaks->findings[i] = report->entrants.items[i].finding;
    leaks->findings_total = (int64_t)leaks->n_findings;
    leaks->truncated = query->limit && query->limit < leaks->n_findings;
    if (leaks->truncated)
        leaks->n_findings = query->limit;
    return NULL;
}

struct lh_error *leaks_judge(struct lh_arena *arena, const struct lh_fleet *fleet,
                             const Lh__LeaksQuery *query, Lh__LeaksReply **reply)
{
    return leaks_judge_observed(arena, fleet, query, (struct leaks_observer){0}, reply);
}

struct lh_error *leaks_judge_observed(struct lh_arena *arena, const struct lh_fleet *fleet,
                                      const Lh__LeaksQuery *query, struct leaks_observer observer,
                                      Lh__LeaksReply **reply)
{
    LH_AUTO(leaks_report_deinit)
    struct leaks_report report = {.arena = arena, .observer = observer};
    LH_TRY(leaks_report_add(&report, fleet));
    return leaks_report_finish(&report, query, reply);
}
