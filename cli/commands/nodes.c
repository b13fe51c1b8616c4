#include "base/buffer.h"
#include "base/calendar.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/remote/remote.h"
#include "cli/text/table.h"
#include "proto/question.h"

static struct lh_error *add_node(struct table *table, const Lh__Node *node)
{
    table_add(table, node->node);
    if (node->connected)
        table_add(table, "connected");
    else if (node->imported)
        table_add(table, "imported");
    else if (node->health == LH__NODE__HEALTH__REVOKED)
        table_add(table, "revoked");
    else if (node->health == LH__NODE__HEALTH__EXPIRED)
        table_add(table, "certificate expired");
    else if (node->has_last_seen_unix_ms)
        table_printf(table, "away for %s",
                     lh_format_time_between(node->last_seen_unix_ms, lh_now_unix_ms()).text);
    else
        table_add(table, "never seen");
    table_add(table, node->agent_version);
    table_add(table, node->imported ? NULL : lh_format_count(node->processes_probed).text);
    table_add(table, node->backlog_bytes ? lh_format_size(node->backlog_bytes).text : NULL);
    table_add(table,
              node->dropped_snapshots ? lh_format_count(node->dropped_snapshots).text : NULL);
    LH_AUTO(lh_buffer_deinit) struct lh_buffer labels = {0};
    for (size_t i = 0; i < node->n_labels; i++)
        lh_buffer_printf(&labels, "%s%s", i ? " " : "", node->labels[i]);
    table_add(table, lh_buffer_text(&labels));
    return lh_buffer_error(&labels);
}

static struct lh_error *explain_none(struct invocation *call)
{
    Lh__NodesQuery query = LH__NODES_QUERY__INIT;
    query.select = &(Lh__Selection)LH__SELECTION__INIT;
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(NODES, nodes, &query), &answer));
    LH_VECTOR(const char *) names = {0};
    for (size_t i = 0; i < answer->nodes->n_nodes; i++)
        LH_TRY_ALLOC(LH_PUSH(&call->arena, &names, answer->nodes->nodes[i]->node));
    const char *typed = call->shared.select.node;
    const char *likely = typed ? lh_text_likeliest(typed, names.items, names.count) : NULL;
    if (!names.count)
        screen_say(&call->err,
                   "No node has joined. 'leakhound token' prints the command that joins one.");
    else if (likely && !call->shared.select.n_labels)
        screen_say(&call->err, "No node matches. Did you mean '%s'?", likely);
    else
        screen_say(&call->err, "No node matches. 'leakhound nodes' lists them all.");
    return NULL;
}

static struct lh_error *run_nodes(struct invocation *call)
{
    Lh__NodesQuery query = LH__NODES_QUERY__INIT;
    query.select = &call->shared.select;
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(NODES, nodes, &query), &answer));
    const Lh__NodesReply *reply = answer->nodes;
    if (call->shared.json)
        return screen_json(&call->out, &reply->base);
    if (!reply->n_nodes)
        return explain_none(call);
    static const struct column columns[] = {{"NODE", COLUMN_TEXT},      {"STATE", COLUMN_TEXT},
                                            {"AGENT", COLUMN_TEXT},     {"PROBED", COLUMN_NUMBER},
                                            {"BACKLOG", COLUMN_NUMBER}, {"DROPPED", COLUMN_NUMBER},
                                            {"LABELS", COLUMN_TEXT}};
    struct table table = TABLE_OF(&call->arena, columns);
    for (size_t i = 0; i < reply->n_nodes; i++)
        LH_TRY(add_node(&table, reply->nodes[i]));
    LH_TRY(table_print(&table, &call->out));
    for (size_t i = 0; reply->n_nodes == 1 && i < reply->nodes[0]->n_problems; i++) {
        const Lh__Problem *problem = reply->nodes[0]->problems[i];
        screen_say(&call->out, "%s. %s", problem->what, problem->advice);
    }
    return NULL;
}

const struct command nodes_command = {
    .name = "nodes",
    .summary = "List the nodes that have joined",
    .description = "PROBED counts the processes being sampled. BACKLOG is what waited in the "
                   "agent's spool when it last reported. DROPPED counts the snapshots that it has "
                   "lost in all, to a full spool or to damage. Of a single node it also says why "
                   "it does not report.",
    .examples = {{"All of them", "leakhound nodes"},
                 {"Those with a label", "leakhound nodes --label zone=west"}},
    .takes = TAKES_NODES | TAKES_JSON,
    .run = run_nodes,
};
