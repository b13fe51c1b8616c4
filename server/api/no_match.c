#include "server/api/no_match.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/calendar.h"
#include "base/text.h"
#include "server/analysis/blind_spots.h"
#include "server/store/nodes.h"

enum { MOST_SERVICES_LISTED = 12, MOST_NODES_LISTED = 12, MOST_SERVICES_COMPARED = 2000 };

struct lh_error *explain_imported(const struct asking *asking, struct transaction *tx,
                                  const Lh__Selection *select, char **explanation)
{
    Lh__NodesReply nodes;
    LH_TRY(choose_known_nodes(asking, tx, select, &nodes));
    bool is_imported = nodes.n_nodes != 0;
    for (size_t i = 0; i < nodes.n_nodes; i++)
        is_imported &= nodes.nodes[i]->imported != 0;
    stored_processes matches = {0};
    if (!is_imported && (select->service || select->has_pid))
        LH_TRY(store_list_processes(tx, asking->arena, select, false, &matches));
    *explanation = NULL;
    if (is_imported || stored_processes_are_imported(&matches))
        *explanation = "What matches is known only from imported files, and no agent watches it; "
                       "'leakhound import' adds newer ones.";
    return NULL;
}

/// `*likely` is `typed` itself if that runs, and NULL if nothing like it does.
static struct lh_error *find_likely_service(struct transaction *tx, struct lh_arena *arena,
                                            const char *typed, const char **likely)
{
    service_names services = {0};
    if (typed)
        LH_TRY(store_list_running_services(tx, arena, MOST_SERVICES_COMPARED, &services));
    *likely = typed ? lh_text_likeliest(typed, services.items, services.count) : NULL;
    for (size_t i = 0; i < services.count; i++)
        if (lh_text_equal(services.items[i], typed))
            *likely = typed;
    return NULL;
}

struct lh_error *suggest_service(struct transaction *tx, struct lh_arena *arena,
                                 const Lh__Selection *select, char **note)
{
    const char *likely;
    LH_TRY(find_likely_service(tx, arena, select->service, &likely));
    if (likely && likely != select->service)
        LH_TRY_ALLOC(*note = lh_arena_printf(arena, "%s Did you mean '%s'?", *note, likely));
    return NULL;
}

struct lh_error *improve_refusal(const struct asking *asking, const Lh__Selection *select,
                                 struct lh_error *err)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    char *explanation = NULL;
    const char *likely = NULL;
    struct lh_error *failure = store_begin_read(asking->api->store, &tx);
    failure = failure ?: explain_imported(asking, &tx, select, &explanation);
    lh_error_free(failure ?: find_likely_service(&tx, asking->arena, select->service, &likely));
    struct lh_error *better = NULL;
    if (explanation)
        better = lh_error_new(LH_NOT_FOUND, "%s", explanation);
    else if (likely && likely != select->service)
        better = lh_error_new(err->code, "%s; did you mean '%s'?", err->message, likely);
    if (better)
        lh_error_free(err);
    return better ?: err;
}

/// Names or labels, each once, with "..." for those that there is no room for.
struct listing {
    const char *items[MOST_NODES_LISTED + 1];
    size_t count;
};

static void listing_add(struct listing *listing, const char *item)
{
    for (size_t i = 0; i < listing->count; i++)
        if (lh_text_equal(listing->items[i], item))
            return;
    if (listing->count < MOST_NODES_LISTED)
        listing->items[listing->count++] = item;
    else if (listing->count == MOST_NODES_LISTED)
        listing->items[listing->count++] = "...";
}

static void listing_print(const struct listing *listing, const char *what, struct lh_buffer *text)
{
    lh_buffer_printf(text, " The %s are: %s", what, listing->count ? "" : "none");
    for (size_t i = 0; i < listing->count; i++)
        lh_buffer_printf(text, "%s%s", i ? ", " : "", listing->items[i]);
    if (listing->count <= MOST_NODES_LISTED)
        lh_buffer_append_text(text, ".");
}

static struct lh_error *explain_no_node(struct transaction *tx, struct lh_arena *arena,
                                        const Lh__Selection *select, char **explanation)
{
    Lh__NodesReply all = LH__NODES_REPLY__INIT;
    LH_TRY(store_list_known_nodes(tx, arena, &(Lh__Selection)LH__SELECTION__INIT, &all));
    if (!all.n_nodes) {
        *explanation =
            "No node has joined yet; 'leakhound token' prints the command that joins one.";
        return NULL;
    }
    struct listing names = {0}, labels = {0};
    LH_VECTOR(const char *) every_name = {0};
    for (size_t i = 0; i < all.n_nodes; i++) {
        LH_TRY_ALLOC(LH_PUSH(arena, &every_name, all.nodes[i]->node));
        listing_add(&names, all.nodes[i]->node);
        for (size_t j = 0; j < all.nodes[i]->n_labels; j++)
            listing_add(&labels, all.nodes[i]->labels[j]);
    }
    LH_AUTO(lh_buffer_deinit) struct lh_buffer text = {0};
    lh_buffer_append_text(&text, "No node matches; see 'leakhound nodes'.");
    const char *likely = select->node && !select->n_labels
                             ? lh_text_likeliest(select->node, every_name.items, every_name.count)
                             : NULL;
    if (likely)
        lh_buffer_printf(&text, " Did you mean '%s'?", likely);
    if (select->node)
        listing_print(&names, "nodes", &text);
    if (select->n_labels)
        listing_print(&labels, "labels", &text);
    LH_TRY_ALLOC(*explanation = lh_arena_strdup(arena, lh_buffer_text(&text)));
    return NULL;
}

/// `*explanation` stays as it is unless something matches at another time.
static struct lh_error *explain_range(struct transaction *tx, struct lh_arena *arena,
                                      const Lh__Selection *select, char **explanation)
{
    if (!select->has_since_unix_ms && !select->has_until_unix_ms)
        return NULL;
    Lh__Selection ever = *select;
    ever.has_since_unix_ms = ever.has_until_unix_ms = false;
    stored_processes others = {0};
    LH_TRY(list_matching(tx, arena, (struct choice){.select = &ever, .prefers_watched = true},
                         &others));
    if (!others.count)
        return NULL;
    bool since = select->has_since_unix_ms, until = select->has_until_unix_ms;
    LH_TRY_ALLOC(*explanation =
                     lh_arena_printf(arena,
                                     "Nothing that matches ran in the time range%s%s%s%s; widen "
                                     "it, or leave out --since and --until.",
                                     since ? " from " : "",
                                     since ? lh_format_rfc3339(select->since_unix_ms).text : "",
                                     until ? " up to " : "",
                                     until ? lh_format_rfc3339(select->until_unix_ms).text : ""));
    return NULL;
}

static struct lh_error *explain_no_service(struct transaction *tx, struct lh_arena *arena,
                                           const Lh__Selection *select, const char *services,
                                           char **explanation)
{
    const char *likely;
    LH_TRY(find_likely_service(tx, arena, select->service, &likely));
    if (likely && likely == select->service)
        *explanation = lh_arena_printf(arena,
                                       "%s runs, but no process of it matches the rest of the "
                                       "selection; 'leakhound ps' with only --service lists them.",
                                       likely);
    else if (likely)
        *explanation = lh_arena_printf(
            arena, "No probed process matches. Did you mean '%s'? The services are: %s.", likely,
            services);
    else
        *explanation = lh_arena_printf(
            arena, "No probed process matches; see 'leakhound ps --all'. The services are: %s.",
            services);
    return NULL;
}

struct lh_error *explain_no_process(const struct asking *asking, struct transaction *tx,
                                    const Lh__Selection *select, char **explanation)
{
    struct lh_arena *arena = asking->arena;
    Lh__NodesReply nodes;
    LH_TRY(choose_known_nodes(asking, tx, select, &nodes));
    stored_processes ended = {0};
    LH_TRY(list_matching(tx, arena, (struct choice){.select = select, .prefers_watched = true},
                         &ended));
    *explanation = NULL;
    if (!ended.count)
        LH_TRY(explain_range(tx, arena, select, explanation));
    bool has_running = false;
    for (size_t i = 0; i < ended.count; i++)
        has_running |= !ended.items[i].shown.has_ended_unix_ms;
    if (has_running)
        LH_TRY(explain_imported(asking, tx, select, explanation));
    if (*explanation)
        return NULL;
    char *services;
    LH_TRY(store_list_services(tx, arena, MOST_SERVICES_LISTED, &services));
    if (!nodes.n_nodes)
        LH_TRY(explain_no_node(tx, arena, select, explanation));
    else if (select->has_pid && !ended.count)
        *explanation =
            lh_arena_printf(arena,
                            "No process with pid %1$" PRId64
                            " matches. One with no probe is listed only after up to a minute; "
                            "'leakhound snapshot --pid %1$" PRId64 "' looks at it now.",
                            select->pid);
    else if (!ended.count && select->node && nodes.nodes[0]->imported)
        *explanation = "No snapshot that matches was imported for this node; 'leakhound ps --all' "
                       "lists its processes, and 'leakhound triage' judges their counters.";
    else if (!*services)
        *explanation = "No process has the probe yet; start one with "
                       "'leakhound exec --service NAME -- COMMAND', or use " ATTACH_ADVICE ".";
    else if (ended.count)
        *explanation = "All that matches has ended; 'leakhound ps --all' lists it, and "
                       "'leakhound top --pid PID' shows a last snapshot.";
    else
        LH_TRY(explain_no_service(tx, arena, select, services, explanation));
    return *explanation ? NULL : lh_error_no_memory();
}

struct lh_error *explain_absent_nodes(const struct asking *asking, const stored_processes *chosen,
                                      char **warning)
{
    size_t count = 0;
    const char *example = NULL;
    for (size_t i = 0; i < chosen->count; i++) {
        const Lh__Process *process = &chosen->items[i].shown;
        if (!process->has_ended_unix_ms && !process->imported &&
            !roster_is_connected(asking->api->roster, process->node)) {
            count++;
            example = process->node;
        }
    }
    *warning = NULL;
    if (count)
        LH_TRY_ALLOC(*warning = lh_arena_printf(
                         asking->arena,
                         "%zu of %zu processes may be out of date: the agent of %s%s is not "
                         "connected. See 'leakhound nodes'.",
                         count, chosen->count, example, count > 1 ? ", for one," : ""));
    return NULL;
}
