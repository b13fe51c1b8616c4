#include "server/api/status.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/calendar.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/text.h"
#include "base/units.h"
#include "proto/audit.h"
#include "server/api/control.h"
#include "server/api/gaps.h"
#include "server/api/node_health.h"
#include "server/api/notify.h"
#include "server/api/retention.h"
#include "server/store/audit.h"
#include "server/store/modules.h"
#include "server/store/servers.h"

enum { GIVING_UP_IS_NEWS_MS = LH_DAY_MS };
enum { MOST_RUNTIME_REASONS = 5 }; // the last stands for all the rest

#define CLONE_IS_NEWS_MS (3 * LH_MINUTE_MS)
#define AUTHORITY_END_IS_NEWS_MS (60 * LH_DAY_MS)

/// One line of `status` stands for any number of things with the same trouble.
struct trouble {
    size_t count;
    const char *example;
};

static void count_trouble(struct trouble *trouble, const char *example)
{
    if (!trouble->count++)
        trouble->example = example;
}

struct lh_error *add_problem(struct lh_arena *arena, Lh__StatusReply *reply, const char *what,
                             const char *advice)
{
    Lh__Problem *problem = lh_pb_new(arena, &lh__problem__descriptor);
    LH_TRY_ALLOC(what && problem && LH_PB_ADD(arena, reply, problems, problem));
    problem->what = (char *)what;
    problem->advice = (char *)advice;
    return NULL;
}

static struct lh_error *add_trouble(struct lh_arena *arena, Lh__StatusReply *reply,
                                    const char *heading, struct trouble trouble, const char *advice)
{
    if (!trouble.count)
        return NULL;
    LH_TRY_ALLOC(trouble.example);
    char *what = trouble.count == 1 ? lh_arena_printf(arena, "%s: %s", heading, trouble.example)
                                    : lh_arena_printf(arena, "%s: %s, and %zu more", heading,
                                                      trouble.example, trouble.count - 1);
    return add_problem(arena, reply, what, advice);
}

static struct lh_error *check_ingest(const struct asking *asking, Lh__StatusReply *reply)
{
    struct setback_cause cause = setback_read(asking->api->setback, lh_now_boot_ms());
    if (!*cause.text)
        return NULL;
    return add_problem(asking->arena, reply,
                       lh_arena_printf(asking->arena, "Cannot store reports: %s", cause.text),
                       TURNED_AWAY_ADVICE);
}

static struct lh_error *check_servers(const struct asking *asking, struct transaction *tx,
                                      Lh__StatusReply *reply)
{
    if (!store_is_shared(tx->store))
        return NULL;
    LH_TRY(store_describe_servers(tx, asking->arena, asking->api->server_id, reply));
    struct trouble lost = {0};
    for (size_t i = 0; i < reply->n_servers; i++)
        if (reply->servers[i]->has_lost_unix_ms)
            count_trouble(&lost, reply->servers[i]->name);
    return add_trouble(asking->arena, reply, "A server was lost", lost,
                       "Its jobs have moved. Check that it runs and can reach PostgreSQL. This "
                       "notice ends when it is back, or after an hour.");
}

static struct lh_error *add_node_trouble(struct lh_arena *arena, const Lh__NodesReply *list,
                                         const struct node_troubles *troubles,
                                         enum node_trouble kind, Lh__StatusReply *reply)
{
    struct trouble trouble = {0};
    for (size_t i = 0; i < list->n_nodes; i++) {
        const char *node = list->nodes[i]->node, *detail = troubles[i].details[kind];
        if (detail)
            count_trouble(&trouble, trouble.count || kind == NODE_ABSENT
                                        ? node
                                        : lh_arena_printf(arena, "%s (%s)", node, detail));
    }
    struct trouble_words words = node_trouble_words(kind);
    return add_trouble(arena, reply, words.heading, trouble, words.advice);
}

static struct lh_error *check_nodes(const struct asking *asking, struct transaction *tx,
                                    Lh__StatusReply *reply)
{
    Lh__NodesReply list;
    LH_TRY(choose_nodes(asking, tx, &(Lh__Selection)LH__SELECTION__INIT, &list));
    for (size_t i = 0; i < list.n_nodes; i++) {
        const Lh__Node *node = list.nodes[i];
        reply->processes_probed += node->processes_probed;
        reply->nodes_connected += node->connected;
        reply->dropped_snapshots += node->dropped_snapshots;
        reply->backlog_bytes += node->backlog_bytes;
    }
    reply->nodes_total = (int64_t)list.n_nodes;
    if (!list.n_nodes)
        return add_problem(asking->arena, reply, "No node has joined",
                           "Run 'leakhound token', and on each node the command that it prints.");
    struct node_troubles *troubles;
    LH_TRY(node_health_assess(asking, tx, &list, &troubles));
    for (enum node_trouble kind = 0; kind < NODE_TROUBLES; kind++)
        if (kind != NODE_REVOKED) // such a node is not missed
            LH_TRY(add_node_trouble(asking->arena, &list, troubles, kind, reply));
    return NULL;
}

/// `what` ends with the reason, whose advice, if it has any, follows a semicolon.
static struct lh_error *add_reasoned(struct lh_arena *arena, Lh__StatusReply *reply, char *what,
                                     const char *reason)
{
    LH_TRY_ALLOC(what);
    char *cut = strstr(what + strlen(what) - strlen(reason), "; ");
    if (!cut)
        return add_problem(arena, reply, what, "'leakhound ps' gives the reason for each process.");
    *cut = '\0';
    char *advice = lh_arena_printf(arena, "%s.", cut + 2);
    LH_TRY_ALLOC(advice);
    *advice = (char)toupper((unsigned char)*advice);
    return add_problem(arena, reply, what, advice);
}

static struct lh_error *explain_idleness(struct lh_arena *arena, size_t turned_off,
                                         Lh__StatusReply *reply)
{
    if (!turned_off)
        return add_problem(arena, reply, "No running process has the probe",
                           "Start one with 'leakhound exec --service NAME -- COMMAND', or use "
                           "'leakhound attach' on one that runs.");
    return add_problem(arena, reply, "Sampling is off in every process that has the probe",
                       "They were detached, or their time ran out; 'leakhound attach' turns it on "
                       "again.");
}

static struct lh_error *check_processes(struct lh_arena *arena, struct transaction *tx,
                                        Lh__StatusReply *reply)
{
    stored_processes running = {0};
    LH_TRY(store_list_watched(tx, arena, &(Lh__Selection)LH__SELECTION__INIT, true, &running));
    stored_processes_keep(&running, false);
    gap_groups groups = {0};
    size_t turned_off = 0;
    for (size_t i = 0; i < running.count; i++) {
        const Lh__Process *shown = &running.items[i].shown;
        if (running.items[i].last_snapshot_unix_ms > reply->last_snapshot_unix_ms)
            LH_PB_SET(reply, last_snapshot_unix_ms, running.items[i].last_snapshot_unix_ms);
        turned_off += shown->gap == LH__GAP__SAMPLING_OFF;
        // A person who attached or detached knows it, and there is nothing to mend.
        if (shown->reason && shown->gap != LH__GAP__SAMPLING_OFF &&
            shown->gap != LH__GAP__LATE_START)
            LH_TRY(gaps_add(arena, shown, &groups));
    }
    if (reply->nodes_total && !reply->processes_probed)
        LH_TRY(explain_idleness(arena, turned_off, reply));
    for (size_t i = 0; i < groups.count; i++)
        LH_TRY(add_reasoned(arena, reply, gaps_sentence(arena, groups.items[i]),
                            groups.items[i].example->reason));
    return NULL;
}

static struct lh_error *check_runtimes(struct lh_arena *arena, struct transaction *tx,
                                       Lh__StatusReply *reply)
{
    stored_processes lacking = {0};
    LH_TRY(store_list_without_counters(tx, arena, &lacking));
    for (size_t first = 0, end, told = 0; first < lacking.count; first = end, told++) {
        const Lh__Process *shown = &lacking.items[first].shown;
        end = told + 1 == MOST_RUNTIME_REASONS ? lacking.count : first + 1;
        while (end < lacking.count &&
               lh_text_equal(lacking.items[end].shown.runtime_reason, shown->runtime_reason))
            end++;
        const char *others =
            end - first > 1 ? lh_arena_printf(arena, " and %zu more", end - first - 1) : "";
        LH_TRY_ALLOC(others);
        LH_TRY(add_reasoned(
            arena, reply,
            lh_arena_printf(arena, "No .NET counters from %s (pid %" PRId64 " on %s)%s: %s",
                            shown->service, shown->pid, shown->node, others, shown->runtime_reason),
            shown->runtime_reason));
    }
    return NULL;
}

static struct lh_error *check_symbols(struct lh_arena *arena, struct transaction *tx,
                                      Lh__StatusReply *reply)
{
    stored_modules modules = {0};
    LH_TRY(store_list_troubled_modules(tx, arena, &modules));
    struct trouble unnamed = {0};
    for (size_t i = 0; i < modules.count; i++)
        count_trouble(&unnamed, lh_arena_printf(arena, "%s (%s)", modules.items[i].name,
                                                modules.items[i].problem));
    return add_trouble(arena, reply, "Symbols are lacking", unnamed,
                       "A missing file is fetched once a connected node has it. 'leakhound symbols "
                       "missing' says what lacks, and 'leakhound symbols add' uploads it.");
}

static struct lh_error *check_receivers(struct lh_arena *arena, struct transaction *tx,
                                        Lh__StatusReply *reply)
{
    Lh__NotifyListReply list;
    LH_TRY(list_receivers(tx, arena, &list));
    struct trouble failing = {0}, lossy = {0};
    for (size_t i = 0; i < list.n_receivers; i++) {
        const Lh__Receiver *receiver = list.receivers[i];
        if (receiver->health == LH__RECEIVER__HEALTH__FAILING)
            count_trouble(&failing,
                          lh_arena_printf(arena, "%s (%s)", receiver->name, receiver->last_error));
        if (receiver->given_up &&
            lh_now_unix_ms() - receiver->last_given_up_unix_ms < GIVING_UP_IS_NEWS_MS)
            count_trouble(&lossy, lh_arena_printf(arena, "%s (%s in all)", receiver->name,
                                                  lh_format_count(receiver->given_up).text));
    }
    LH_TRY(add_trouble(arena, reply, "Notifications are not getting through", failing,
                       "'leakhound notify list' shows what is pending. Once the receiver is "
                       "mended, 'leakhound notify test NAME' sends it at once."));
    return add_trouble(arena, reply, "Notifications were given up", lossy,
                       "They were refused, or waited too long; 'leakhound findings' has what is "
                       "open now. This notice ends a day after the last one.");
}

/// The clone that waits tries again and again, and is noted once a minute.
static struct lh_error *check_clones(struct lh_arena *arena, struct transaction *tx,
                                     Lh__StatusReply *reply)
{
    Lh__AuditQuery query = LH__AUDIT_QUERY__INIT;
    query.action = AUDIT_DUPLICATE;
    LH_PB_SET(&query, since_unix_ms, lh_now_unix_ms() - CLONE_IS_NEWS_MS);
    Lh__AuditReply found = LH__AUDIT_REPLY__INIT;
    LH_TRY(store_list_audit(tx, arena, &query, &found));
    LH_AUTO(lh_map_deinit) struct lh_map seen = {0};
    struct trouble cloned = {0};
    for (size_t i = 0; i < found.n_entries; i++) {
        const Lh__AuditEntry *entry = found.entries[i];
        struct lh_map_entry *name = lh_map_insert(&seen, lh_hash_text(0, entry->who));
        LH_TRY_ALLOC(name);
        if (!name->number++)
            count_trouble(&cloned, lh_arena_printf(arena, "%s (the one at %s is kept out)",
                                                   entry->who, entry->address));
    }
    return add_trouble(arena, reply, "Two agents have one identity", cloned,
                       "A machine was probably cloned after it had joined. Join the clone with a "
                       "new token and a --name of its own; 'leakhound audit --action duplicate' "
                       "lists them.");
}

static struct lh_error *check_authority(const struct asking *asking, Lh__StatusReply *reply)
{
    struct lh_term term;
    LH_TRY(lh_certificate_term(asking->api->authority.certificate, &term));
    if (term.expires_unix_ms - lh_now_unix_ms() > AUTHORITY_END_IS_NEWS_MS)
        return NULL;
    return add_problem(asking->arena, reply,
                       lh_arena_printf(asking->arena, "The CA expires at %s",
                                       lh_format_rfc3339(term.expires_unix_ms).text),
                       "Every certificate ends with it. Have it issued again for the same subject "
                       "and key, and restart the server.");
}

static struct lh_error *check_units(const struct asking *asking, Lh__StatusReply *reply)
{
    struct lh_arena *arena = asking->arena;
    Lh__ControlReply told;
    LH_TRY(ask_for_units(asking, &told));
    reply->units = told.units;
    reply->n_units = told.n_units;
    struct trouble stale = {0}, bare = {0}, silent = {0};
    for (size_t i = 0; i < told.n_units; i++) {
        const Lh__UnitOutcome *unit = told.units[i];
        if (unit->processes_needing_restart || (unit->processes && !unit->processes_probed))
            count_trouble(unit->processes_needing_restart ? &stale : &bare,
                          lh_arena_printf(arena, "%s on %s", unit->unit, unit->node));
    }
    for (size_t i = 0; i < told.n_unanswered; i++)
        count_trouble(&silent, lh_arena_printf(arena, "%s (%s)", told.unanswered[i]->node,
                                               told.unanswered[i]->reason));
    LH_TRY(add_trouble(arena, reply, "Enabled, but still needs a restart", stale,
                       "Restart the unit when it suits you, or load the probe now with "
                       "'leakhound attach'."));
    LH_TRY(add_trouble(arena, reply, "Started since it was enabled, yet without the probe", bare,
                       "A static or set-uid program ignores LD_PRELOAD, a start script may reset "
                       "it, and the unit's sandbox may hide the probe's file; see its journal."));
    return add_trouble(arena, reply, "Did not list its enabled units", silent,
                       "Its agent may be busy; try again, and read its log.");
}

struct lh_error *answer_status(const struct asking *asking, Lh__StatusReply **answer)
{
    Lh__StatusReply *reply = *answer = lh_pb_new(asking->arena, &lh__status_reply__descriptor);
    LH_TRY_ALLOC(reply);
    reply->server_version = LH_VERSION;
    reply->started_unix_ms = asking->api->started_unix_ms;
    reply->web_url = (char *)asking->api->web_url;
    reply->user = (char *)asking->caller->name;
    reply->role = (char *)lh_role_name(asking->caller->role);
    LH_TRY(check_units(asking, reply));
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    LH_TRY(store_size(&tx, &reply->store_bytes));
    LH_TRY(check_ingest(asking, reply));
    LH_TRY(check_servers(asking, &tx, reply));
    LH_TRY(check_nodes(asking, &tx, reply));
    LH_TRY(check_clones(asking->arena, &tx, reply));
    LH_TRY(check_authority(asking, reply));
    LH_TRY(check_processes(asking->arena, &tx, reply));
    LH_TRY(check_runtimes(asking->arena, &tx, reply));
    LH_TRY(describe_history(&tx, asking->arena, reply));
    LH_TRY(check_receivers(asking->arena, &tx, reply));
    return check_symbols(asking->arena, &tx, reply);
}
