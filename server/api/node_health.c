#include "server/api/node_health.h"

#include "base/calendar.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/units.h"
#include "server/store/members.h"

#define HEALTH(name) LH__NODE__HEALTH__##name

enum { DROP_IS_NEWS_MS = LH_HOUR_MS };
enum { BACKLOG_IS_NEWS_SNAPSHOTS = 100 }; // fewer may just be the rest of one interval's

struct trouble_words node_trouble_words(enum node_trouble trouble)
{
    static const struct trouble_words words[NODE_TROUBLES] = {
        [NODE_REVOKED] = {"Its access was revoked",
                          "To take it back, join it with a token from 'leakhound token --name'."},
        [NODE_EXPIRED] = {"Not connected, and its certificate has expired",
                          "Join it again with a token from 'leakhound token --name'."},
        [NODE_ABSENT] = {"Not connected",
                         "Check that leakhound-agent runs there and can reach the server."},
        [NODE_BEHIND] = {"Still sending what it spooled",
                         "Its newest snapshots come last; 'leakhound nodes' shows the progress."},
        [NODE_DISKLESS] = {"Cannot use its spool",
                           "Its reports wait in memory, where a restart of the agent loses them."},
        [NODE_LOSSY] = {"Dropped snapshots",
                        "Their history has a gap: the spool was full or damaged, as the agent's "
                        "log tells. This notice ends an hour after the last drop."},
    };
    return words[trouble];
}

struct assessment {
    struct lh_arena *arena;
    int64_t now_unix_ms;
    struct setback_cause setback;
    struct lh_map members; // by name; read only if a node is absent
};

static void assessment_deinit(struct assessment *assessment)
{
    lh_map_deinit(&assessment->members);
}

static struct lh_error *read_members(struct transaction *tx, struct assessment *assessment)
{
    Lh__AccessListQuery query = LH__ACCESS_LIST_QUERY__INIT;
    query.role = (char *)lh_role_name(LH_ROLE_AGENT);
    Lh__AccessListReply list = LH__ACCESS_LIST_REPLY__INIT;
    LH_TRY(store_list_members(tx, assessment->arena, &query, assessment->now_unix_ms, &list));
    for (size_t i = 0; i < list.n_members; i++) {
        struct lh_map_entry *entry =
            lh_map_insert(&assessment->members, lh_hash_text(0, list.members[i]->name));
        LH_TRY_ALLOC(entry);
        entry->pointer = list.members[i];
    }
    return NULL;
}

#define NOTE(trouble, ...)                                                                         \
    LH_TRY_ALLOC(troubles->details[trouble] = lh_arena_printf(assessment->arena, __VA_ARGS__))
#define SINCE(unix_ms) lh_format_time_between(unix_ms, assessment->now_unix_ms).text

static struct lh_error *explain_absence(const struct assessment *assessment, Lh__Node *node,
                                        struct node_troubles *troubles)
{
    const Lh__Member *member = lh_map_get(&assessment->members, lh_hash_text(0, node->node));
    if (member && member->state == LH__MEMBER__STATE__REVOKED) {
        node->health = HEALTH(REVOKED);
        NOTE(NODE_REVOKED, "%s ago", SINCE(member->revoked_unix_ms));
    } else if (member && member->state == LH__MEMBER__STATE__EXPIRED) {
        node->health = HEALTH(EXPIRED);
        NOTE(NODE_EXPIRED, "%s ago", SINCE(member->expires_unix_ms));
    } else if (*assessment->setback.text) {
        node->health = HEALTH(TURNED_AWAY);
        NOTE(NODE_ABSENT, "the server cannot store reports: %s", assessment->setback.text);
    } else if (!node->has_last_seen_unix_ms) {
        node->health = HEALTH(NEVER_SEEN);
        NOTE(NODE_ABSENT, "it joined, but its agent has never reported");
    } else {
        node->health = HEALTH(AWAY);
        NOTE(NODE_ABSENT, "last heard %s ago", SINCE(node->last_seen_unix_ms));
    }
    return NULL;
}

static struct lh_error *explain_losses(const struct assessment *assessment, const Lh__Node *node,
                                       struct node_troubles *troubles)
{
    if (node->backlog_snapshots >= BACKLOG_IS_NEWS_SNAPSHOTS)
        NOTE(NODE_BEHIND, "%s snapshots, %s", lh_format_count(node->backlog_snapshots).text,
             lh_format_size(node->backlog_bytes).text);
    if (node->spool_problem)
        NOTE(NODE_DISKLESS, "%s", node->spool_problem);
    if (node->dropped_snapshots &&
        assessment->now_unix_ms - node->last_drop_unix_ms < DROP_IS_NEWS_MS)
        NOTE(NODE_LOSSY, "%s in all", lh_format_count(node->dropped_snapshots).text);
    return NULL;
}

static struct lh_error *assess(const struct assessment *assessment, Lh__Node *node,
                               struct node_troubles *troubles)
{
    struct lh_arena *arena = assessment->arena;
    LH_PB_SET(node, health, node->imported ? HEALTH(IMPORTED) : HEALTH(REPORTING));
    if (!node->connected && !node->imported)
        LH_TRY(explain_absence(assessment, node, troubles));
    LH_TRY(explain_losses(assessment, node, troubles));
    for (enum node_trouble trouble = 0; trouble < NODE_TROUBLES; trouble++) {
        if (!troubles->details[trouble])
            continue;
        struct trouble_words words = node_trouble_words(trouble);
        Lh__Problem *problem = lh_pb_new(arena, &lh__problem__descriptor);
        LH_TRY_ALLOC(problem && LH_PB_ADD(arena, node, problems, problem) &&
                     (problem->what = lh_arena_printf(arena, "%s (%s)", words.heading,
                                                      troubles->details[trouble])));
        problem->advice = trouble == NODE_ABSENT && node->health == HEALTH(TURNED_AWAY)
                              ? TURNED_AWAY_ADVICE
                              : (char *)words.advice;
    }
    if (node->n_problems && node->health == HEALTH(REPORTING))
        node->health = HEALTH(IMPAIRED);
    return NULL;
}

struct lh_error *node_health_assess(const struct asking *asking, struct transaction *tx,
                                    const Lh__NodesReply *list, struct node_troubles **troubles)
{
    LH_AUTO(assessment_deinit)
    struct assessment assessment = {.arena = asking->arena,
                                    .now_unix_ms = lh_now_unix_ms(),
                                    .setback =
                                        setback_read(asking->api->setback, lh_now_boot_ms())};
    bool has_absent = false;
    for (size_t i = 0; i < list->n_nodes; i++)
        has_absent |= !list->nodes[i]->connected && !list->nodes[i]->imported;
    if (has_absent)
        LH_TRY(read_members(tx, &assessment));
    LH_TRY_ALLOC(*troubles = LH_NEW(asking->arena, struct node_troubles, list->n_nodes));
    for (size_t i = 0; i < list->n_nodes; i++)
        LH_TRY(assess(&assessment, list->nodes[i], &(*troubles)[i]));
    return NULL;
}
