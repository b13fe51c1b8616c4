#include "server/api/choice.h"

#include <inttypes.h>

#include "base/text.h"
#include "server/store/nodes.h"
#include "server/store/unprobed.h"

static struct lh_error *check_selection(const Lh__Selection *select)
{
    if (select->has_since_unix_ms && select->has_until_unix_ms &&
        select->since_unix_ms > select->until_unix_ms)
        return lh_error_new(LH_USAGE, "--since is later than --until");
    for (size_t i = 0; i < select->n_labels; i++)
        LH_TRY(lh_label_check(select->labels[i]));
    return NULL;
}

struct lh_error *check_selection_of(const Lh__Query *query)
{
    const ProtobufCFieldDescriptor *member =
        protobuf_c_message_descriptor_get_field(&lh__query__descriptor, query->body_case);
    const ProtobufCFieldDescriptor *field =
        member ? protobuf_c_message_descriptor_get_field_by_name(member->descriptor, "select")
               : NULL;
    if (!field)
        return NULL;
    const char *body = *(const char *const *)((const char *)query + member->offset);
    const Lh__Selection *select = *(const Lh__Selection *const *)(body + field->offset);
    return select ? check_selection(select) : NULL;
}

static struct lh_error *check_one_node(const Lh__Selection *select, const stored_processes *chosen)
{
    for (size_t i = 1; select->has_pid && i < chosen->count; i++) {
        const char *first = chosen->items[0].shown.node, *other = chosen->items[i].shown.node;
        if (!lh_text_equal(first, other))
            return lh_error_new(LH_USAGE, "pid %" PRId64 " is on both %s and %s; add --node",
                                select->pid, first, other);
    }
    return NULL;
}

/// With its types, if those were listed.
static void keep_newest(stored_processes *chosen)
{
    struct stored_process newest = {.observed_since_unix_ms = -1};
    for (size_t i = 0; i < chosen->count; i++)
        if (chosen->items[i].observed_since_unix_ms > newest.observed_since_unix_ms)
            newest = chosen->items[i];
    size_t kept = 0;
    for (size_t i = 0; i < chosen->count; i++)
        if (chosen->items[i].owner_id == newest.owner_id)
            chosen->items[kept++] = chosen->items[i];
    chosen->count = kept;
}

struct lh_error *list_matching(struct transaction *tx, struct lh_arena *arena, struct choice choice,
                               stored_processes *chosen)
{
    const Lh__Selection *select = choice.select;
    bool watched_only = choice.prefers_watched && !select->has_pid && !select->service;
    if (choice.with_types)
        return store_list_histories(tx, arena, select, choice.running_only, watched_only, chosen);
    if (watched_only)
        return store_list_watched(tx, arena, select, choice.running_only, chosen);
    return store_list_processes(tx, arena, select, choice.running_only, chosen);
}

struct lh_error *choose_processes(struct transaction *tx, struct lh_arena *arena,
                                  struct choice choice, stored_processes *chosen)
{
    LH_TRY(check_selection(choice.select));
    LH_TRY(list_matching(tx, arena, choice, chosen));
    if (choice.needs_agent)
        stored_processes_keep(chosen, false);
    if (!chosen->count && !choice.select->has_pid && choice.pid_may_have_ended) {
        choice.running_only = false;
        LH_TRY(list_matching(tx, arena, choice, chosen));
        stored_processes_keep(chosen, true);
    }
    bool looks_back = !chosen->count && choice.select->has_pid && choice.pid_may_have_ended;
    choice.running_only = false;
    if (looks_back)
        LH_TRY(list_matching(tx, arena, choice, chosen));
    LH_TRY(check_one_node(choice.select, chosen));
    if (looks_back)
        keep_newest(chosen);
    return NULL;
}

struct lh_error *choose_largest(struct transaction *tx, struct lh_arena *arena,
                                struct choice choice, int64_t most, stored_processes *chosen,
                                int64_t *left_out)
{
    const Lh__Selection *select = choice.select;
    *left_out = 0;
    if (choice.prefers_watched || select->has_pid || select->service || select->node)
        return choose_processes(tx, arena, choice, chosen);
    choice.prefers_watched = true;
    LH_TRY(choose_processes(tx, arena, choice, chosen));
    size_t watched = chosen->count;
    struct unprobed_wish wish = {select, choice.running_only, most};
    LH_TRY(store_list_unprobed(tx, arena, wish, chosen, left_out));
    *left_out -= (int64_t)(chosen->count - watched);
    return NULL;
}

static struct lh_error *list_nodes(const struct asking *asking, struct transaction *tx,
                                   const Lh__Selection *select, bool with_imported,
                                   Lh__NodesReply *chosen)
{
    LH_TRY(check_selection(select));
    lh__nodes_reply__init(chosen);
    LH_TRY((with_imported ? store_list_known_nodes : store_list_nodes)(tx, asking->arena, select,
                                                                       chosen));
    for (size_t i = 0; i < chosen->n_nodes; i++)
        chosen->nodes[i]->connected =
            roster_is_connected(asking->api->roster, chosen->nodes[i]->node);
    return NULL;
}

struct lh_error *choose_nodes(const struct asking *asking, struct transaction *tx,
                              const Lh__Selection *select, Lh__NodesReply *chosen)
{
    return list_nodes(asking, tx, select, false, chosen);
}

struct lh_error *choose_known_nodes(const struct asking *asking, struct transaction *tx,
                                    const Lh__Selection *select, Lh__NodesReply *chosen)
{
    return list_nodes(asking, tx, select, true, chosen);
}
