#include "base/text.h"
#include "server/api/choice.h"
#include "server/api/node_health.h"
#include "server/store/members.h"
#include "server/web/metrics/parts.h"

static void put_nodes(const Lh__NodesReply *list, struct exposition *out)
{
    double by_health[LH__NODE__HEALTH__REPORTING + 1] = {0};
    double connected = 0, probed = 0, backlog_bytes = 0, backlog_snapshots = 0, dropped = 0;
    for (size_t i = 0; i < list->n_nodes; i++) {
        const Lh__Node *node = list->nodes[i];
        by_health[node->health]++;
        connected += node->connected;
        probed += (double)node->processes_probed;
        backlog_bytes += (double)node->backlog_bytes;
        backlog_snapshots += (double)node->backlog_snapshots;
        dropped += (double)node->dropped_snapshots;
    }
    exposition_gauge(out, "agents_connected", "Agents connected to any server.", connected);
    exposition_family(out, "nodes", "gauge", "Nodes, by whether they report and why not.");
    for (int health = 0; health < (int)LH_COUNT(by_health); health++)
        exposition_sample(
            out, LABELS({"health", lh_pb_enum_name(&lh__node__health__descriptor, health).text}),
            by_health[health]);
    exposition_gauge(out, "processes_probed", "Running processes that are sampled.", probed);
    exposition_gauge(out, "spool_backlog_bytes",
                     "What waited in agents' spools at their last reports.", backlog_bytes);
    exposition_gauge(out, "spool_backlog_snapshots", "The same, in snapshots.", backlog_snapshots);
    exposition_gauge(out, "spool_dropped_snapshots",
                     "Snapshots that the nodes have lost in all, to a full or damaged spool.",
                     dropped);
}

/// One that has expired counts among the nodes, and would hold an alert here for good.
static void put_first_expiry(const Lh__AccessListReply *list, const char *role,
                             struct exposition *out)
{
    int64_t first_unix_ms = INT64_MAX;
    for (size_t i = 0; i < list->n_members; i++) {
        const Lh__Member *member = list->members[i];
        if (lh_text_equal(member->role, role) && member->state != LH__MEMBER__STATE__REVOKED &&
            member->state != LH__MEMBER__STATE__EXPIRED)
            first_unix_ms = LH_MIN(first_unix_ms, member->expires_unix_ms);
    }
    if (first_unix_ms != INT64_MAX)
        exposition_sample(out, LABELS({"holder", role}), (double)first_unix_ms / LH_SECOND_MS);
}

static struct lh_error *put_certificates(const struct asking *asking, struct transaction *tx,
                                         struct exposition *out)
{
    struct lh_term term;
    LH_TRY(lh_certificate_term(asking->api->authority.certificate, &term));
    Lh__AccessListReply list = LH__ACCESS_LIST_REPLY__INIT;
    LH_TRY(store_list_members(tx, asking->arena, &(Lh__AccessListQuery)LH__ACCESS_LIST_QUERY__INIT,
                              lh_now_unix_ms(), &list));
    exposition_family(out, "certificate_expiry_timestamp_seconds", "gauge",
                      "When the CA expires, and the first valid certificate of each role.");
    exposition_sample(out, LABELS({"holder", "authority"}),
                      (double)term.expires_unix_ms / LH_SECOND_MS);
    static const enum lh_role roles[] = {LH_ROLE_AGENT, LH_ROLE_VIEWER, LH_ROLE_OPERATOR};
    for (size_t i = 0; i < LH_COUNT(roles); i++)
        put_first_expiry(&list, lh_role_name(roles[i]), out);
    return NULL;
}

struct lh_error *metrics_of_fleet(const struct asking *asking, struct exposition *out)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    int64_t store_bytes = 0;
    LH_TRY(store_size(&tx, &store_bytes));
    exposition_gauge(out, "store_size_bytes", "The size of the database.", (double)store_bytes);
    Lh__NodesReply list;
    LH_TRY(choose_known_nodes(asking, &tx, &(Lh__Selection)LH__SELECTION__INIT, &list));
    LH_TRY(node_health_assess(asking, &tx, &list, &(struct node_troubles *){NULL}));
    put_nodes(&list, out);
    return put_certificates(asking, &tx, out);
}
