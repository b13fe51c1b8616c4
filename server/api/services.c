#include "server/api/services.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/map.h"
#include "base/text.h"
#include "server/api/choice.h"
#include "server/api/findings.h"
#include "server/api/no_match.h"
#include "server/api/service_trend.h"
#include "server/store/counters/filing.h"

enum { MOST_VERSIONS = 32, MOST_FINDINGS = 5 };
enum { TREND_NODES_IN_ALL = 400, TREND_NODES_OF_A_SERVICE = 8 };
enum { MOST_REFRESHED = 2000 }; // processes; each costs a reading of its node's bundles

#define USUAL_RANGE_MS (7 * LH_DAY_MS)
#define MOST_SUM_BYTES (INT64_C(1) << 62)

struct service {
    struct service_members members;
    Lh__ServiceSummary *summary;
    size_t urgency; // the place of its first finding among all; SIZE_MAX if it has none
};

typedef LH_VECTOR(struct service) service_list;

static int by_service_node_and_end(const void *left, const void *right)
{
    const Lh__Process *a = &((const struct stored_process *)left)->shown;
    const Lh__Process *b = &((const struct stored_process *)right)->shown;
    int order = lh_text_compare(a->service, b->service);
    order = order ? order : lh_text_compare(a->node, b->node);
    order = order ? order : LH_COMPARE(a->has_ended_unix_ms, b->has_ended_unix_ms);
    order = order ? order : LH_COMPARE(b->ended_unix_ms, a->ended_unix_ms);
    return order ? order : LH_COMPARE(a->pid, b->pid);
}

/// A process with no probe is a member too once its types have been counted.
static struct lh_error *choose_counted(struct transaction *tx, struct lh_arena *arena,
                                       const Lh__Selection *select, stored_processes *chosen)
{
    stored_processes all = {0};
    struct choice choice = {select, .prefers_watched = true, .with_types = true};
    LH_TRY(choose_processes(tx, arena, choice, &all));
    LH_AUTO(lh_map_deinit) struct lh_map members = {0};
    for (size_t i = 0; i < all.count; i++)
        if (!all.items[i].is_of_types)
            LH_TRY_ALLOC(lh_map_insert(&members, (uint64_t)all.items[i].id));
    *chosen = all;
    chosen->count = 0;
    for (size_t i = 0; i < all.count; i++) {
        struct stored_process each = all.items[i];
        if (!each.is_of_types) {
            chosen->items[chosen->count++] = each;
        } else if (!lh_map_find(&members, (uint64_t)each.owner_id)) {
            LH_TRY_ALLOC(lh_map_insert(&members, (uint64_t)each.owner_id));
            stored_processes owner = {0};
            LH_TRY(store_get_process(tx, arena, each.owner_id, &owner));
            chosen->items[chosen->count++] = *owner.items;
        }
    }
    return NULL;
}

/// Those of the last week or, if all is older, as imported files may be, those of any time.
static struct lh_error *choose_members(struct transaction *tx, struct lh_arena *arena,
                                       const Lh__Selection *select, stored_processes *chosen)
{
    int64_t until_unix_ms = select->has_until_unix_ms ? select->until_unix_ms : lh_now_unix_ms();
    Lh__Selection recent = *select;
    if (!select->has_since_unix_ms && until_unix_ms > USUAL_RANGE_MS)
        LH_PB_SET(&recent, since_unix_ms, until_unix_ms - USUAL_RANGE_MS);
    LH_TRY(choose_counted(tx, arena, &recent, chosen));
    if (!chosen->count)
        LH_TRY(choose_counted(tx, arena, select, chosen));
    lh_sort(chosen->items, chosen->count, sizeof *chosen->items, by_service_node_and_end);
    return NULL;
}

static struct lh_error *refresh_sizes(struct transaction *tx, struct lh_arena *arena,
                                      const stored_processes *chosen, Lh__ServicesReply *reply)
{
    size_t stale = 0;
    for (size_t i = 0; i < chosen->count; i++)
        stale += chosen->items[i].unposted && !chosen->items[i].shown.has_ended_unix_ms;
    if (stale <= MOST_REFRESHED)
        return store_refresh_sizes(tx, chosen);
    LH_TRY_ALLOC(LH_PB_SAY(
        arena, reply, notes,
        "For so many processes, private and resident bytes may be %d reports old.", MOST_UNPOSTED));
    return NULL;
}

static bool is_running(const Lh__Selection *select, const Lh__Process *process)
{
    if (!process->has_ended_unix_ms)
        return true;
    return select->has_until_unix_ms && process->ended_unix_ms > select->until_unix_ms;
}

#define ADD_SIZE(summary, process, field)                                                          \
    ((summary)->has_##field |= (process)->has_##field,                                             \
     (summary)->field = LH_MIN((summary)->field + (process)->field, MOST_SUM_BYTES))

static void add_up(const Lh__Selection *select, struct service_members members,
                   Lh__ServiceSummary *summary)
{
    const char *counted_node = NULL;
    summary->imported = true;
    for (size_t i = 0; i < members.count; i++) {
        const Lh__Process *process = &members.items[i].shown;
        summary->imported &= process->imported;
        if (members.items[i].last_snapshot_unix_ms > summary->last_snapshot_unix_ms)
            LH_PB_SET(summary, last_snapshot_unix_ms, members.items[i].last_snapshot_unix_ms);
        if (!is_running(select, process)) {
            summary->processes_ended++;
            continue;
        }
        summary->processes++;
        summary->nodes += !lh_text_equal(counted_node, process->node);
        counted_node = process->node;
        if (select->has_until_unix_ms) // the sizes are the latest, and not of that time
            continue;
        ADD_SIZE(summary, process, live_bytes);
        ADD_SIZE(summary, process, private_bytes);
        ADD_SIZE(summary, process, resident_bytes);
    }
}

static struct lh_error *group(struct lh_arena *arena, const Lh__Selection *select,
                              const stored_processes *chosen, service_list *services)
{
    for (size_t from = 0, to = 0; from < chosen->count; from = to) {
        char *name = chosen->items[from].shown.service;
        while (to < chosen->count && lh_text_equal(chosen->items[to].shown.service, name))
            to++;
        struct service service = {{&chosen->items[from], to - from},
                                  lh_pb_new(arena, &lh__service_summary__descriptor),
                                  SIZE_MAX};
        LH_TRY_ALLOC(service.summary && LH_PUSH(arena, services, service));
        service.summary->service = name;
        add_up(select, service.members, service.summary);
    }
    return NULL;
}

static int name_against_service(const void *name, const void *service)
{
    return lh_text_compare(name, ((const struct service *)service)->summary->service);
}

/// The services are still in order of name.
static struct lh_error *add_findings(struct lh_arena *arena, const Lh__FindingsListReply *open,
                                     const service_list *services)
{
    for (size_t i = 0; services->count && i < open->n_findings; i++) {
        const Lh__Finding *finding = open->findings[i]->finding;
        struct service *service = bsearch(finding->service, services->items, services->count,
                                          sizeof *services->items, name_against_service);
        if (!service || service->summary->findings_total++ >= MOST_FINDINGS)
            continue;
        service->urgency = LH_MIN(service->urgency, i);
        Lh__ServiceFinding *brief = lh_pb_new(arena, &lh__service_finding__descriptor);
        LH_TRY_ALLOC(brief && LH_PB_ADD(arena, service->summary, findings, brief));
        brief->id = finding->id;
        brief->state = finding->state;
        brief->soon_fatal = open->findings[i]->soon_fatal;
        brief->fleet_bytes_per_hour = finding->fleet_bytes_per_hour;
        if (finding->has_seconds_to_limit)
            LH_PB_SET(brief, seconds_to_limit, finding->seconds_to_limit);
    }
    return NULL;
}

static int64_t size_of(const Lh__ServiceSummary *summary)
{
    return summary->has_private_bytes ? summary->private_bytes : summary->live_bytes;
}

static int by_urgency_then_size(const void *left, const void *right)
{
    const struct service *a = left, *b = right;
    int order = LH_COMPARE(a->urgency, b->urgency);
    order = order ? order : LH_COMPARE(size_of(b->summary), size_of(a->summary));
    return order ? order : lh_text_compare(a->summary->service, b->summary->service);
}

static int oldest_first(const void *left, const void *right)
{
    const Lh__ServiceVersion *a = *(Lh__ServiceVersion *const *)left;
    const Lh__ServiceVersion *b = *(Lh__ServiceVersion *const *)right;
    int order = LH_COMPARE(a->first_started_unix_ms, b->first_started_unix_ms);
    return order ? order : lh_text_compare(a->version, b->version);
}

static struct lh_error *add_versions(struct lh_arena *arena, const Lh__Selection *select,
                                     struct service_members members, Lh__ServiceSummary *summary)
{
    LH_AUTO(lh_map_deinit) struct lh_map by_name = {0};
    for (size_t i = 0; i < members.count; i++) {
        const Lh__Process *process = &members.items[i].shown;
        if (!process->version)
            continue;
        struct lh_map_entry *entry = lh_map_insert(&by_name, lh_hash_text(0, process->version));
        LH_TRY_ALLOC(entry);
        Lh__ServiceVersion *version = entry->pointer;
        if (!version) {
            version = entry->pointer = lh_pb_new(arena, &lh__service_version__descriptor);
            LH_TRY_ALLOC(version && LH_PB_ADD(arena, summary, versions, version));
            version->version = process->version;
            version->first_started_unix_ms = INT64_MAX;
        }
        version->processes += is_running(select, process);
        version->first_started_unix_ms =
            LH_MIN(version->first_started_unix_ms, member_started_unix_ms(&members.items[i]));
    }
    lh_sort(summary->versions, summary->n_versions, sizeof *summary->versions, oldest_first);
    if (summary->n_versions > MOST_VERSIONS) {
        summary->versions += summary->n_versions - MOST_VERSIONS;
        summary->n_versions = MOST_VERSIONS;
    }
    return NULL;
}

static struct lh_error *list_services(struct transaction *tx, struct lh_arena *arena,
                                      const Lh__ServicesQuery *query, const service_list *services,
                                      Lh__ServicesReply *reply)
{
    reply->services_total = (int64_t)services->count;
    reply->truncated = query->limit && query->limit < services->count;
    size_t count = reply->truncated ? query->limit : services->count;
    for (size_t i = 0; i < count; i++) {
        const struct service *service = &services->items[i];
        LH_TRY_ALLOC(LH_PB_ADD(arena, reply, services, service->summary));
        LH_TRY(add_versions(arena, query->select, service->members, service->summary));
        size_t nodes = LH_MIN(LH_MAX(TREND_NODES_IN_ALL / count, 1), TREND_NODES_OF_A_SERVICE);
        if (i < TREND_NODES_IN_ALL)
            LH_TRY(
                service_trend(tx, arena, query->select, service->members, nodes, service->summary));
    }
    LH_TRY_ALLOC(count <= TREND_NODES_IN_ALL ||
                 LH_PB_SAY(arena, reply, notes, "Only the first %d services have their trend.",
                           TREND_NODES_IN_ALL));
    return NULL;
}

struct lh_error *answer_services(const struct asking *asking, const Lh__ServicesQuery *query,
                                 Lh__ServicesReply **answer)
{
    struct lh_arena *arena = asking->arena;
    Lh__ServicesReply *reply = *answer = lh_pb_new(arena, &lh__services_reply__descriptor);
    LH_TRY_ALLOC(reply);
    Lh__FindingsListQuery wanted = LH__FINDINGS_LIST_QUERY__INIT;
    wanted.select = query->select;
    Lh__FindingsListReply *open;
    LH_TRY(answer_findings_list(asking, &wanted, &open));

    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    stored_processes chosen = {0};
    LH_TRY(choose_members(&tx, arena, query->select, &chosen));
    LH_TRY(refresh_sizes(&tx, arena, &chosen, reply));
    service_list services = {0};
    LH_TRY(group(arena, query->select, &chosen, &services));
    LH_TRY(add_findings(arena, open, &services));
    lh_sort(services.items, services.count, sizeof *services.items, by_urgency_then_size);
    LH_TRY(list_services(&tx, arena, query, &services, reply));
    char *note;
    LH_TRY(chosen.count ? explain_absent_nodes(asking, &chosen, &note)
                        : explain_no_process(asking, &tx, query->select, &note));
    LH_TRY_ALLOC(!note || LH_PB_ADD(arena, reply, notes, note));
    return NULL;
}
