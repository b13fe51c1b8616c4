#include "cli/text/import.h"

#include <inttypes.h>

#include "base/calendar.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/text/next_step.h"
#include "cli/text/table.h"

static void add_owner(struct table *table, const char *node, const char *service, int64_t pid)
{
    table_add(table, node);
    if (pid)
        table_printf(table, "%" PRId64, pid);
    else
        table_add(table, NULL);
    table_add(table, service ? service : "(the node)");
}

static struct lh_error *end_table(const struct table *table, size_t shown, size_t total,
                                  const char *things, struct screen *screen)
{
    LH_TRY(table_print(table, screen));
    if (shown < total)
        screen_truncated(screen, shown, (int64_t)total, things);
    if (total)
        screen_end_line(screen);
    return NULL;
}

static struct lh_error *print_snapshots(struct lh_arena *arena, const Lh__ImportReply *reply,
                                        size_t limit, struct screen *screen)
{
    static const struct column columns[] = {{"ID", COLUMN_NUMBER},  {"NODE", COLUMN_TEXT},
                                            {"PID", COLUMN_NUMBER}, {"SERVICE", COLUMN_TEXT},
                                            {"TIME", COLUMN_TEXT},  {"LIVE", COLUMN_NUMBER},
                                            {"KIND", COLUMN_TEXT},  {"STORED", COLUMN_TEXT}};
    struct table table = TABLE_OF(arena, columns);
    size_t shown = LH_MIN(reply->n_snapshots, limit);
    for (size_t i = 0; i < shown; i++) {
        const Lh__ImportedSnapshot *snapshot = reply->snapshots[i];
        table_add(&table, snapshot->id);
        add_owner(&table, snapshot->node, snapshot->service, snapshot->pid);
        table_add(&table, lh_format_local_time(snapshot->time_unix_ms).text);
        table_add(&table, lh_format_size(snapshot->live_bytes).text);
        table_add(&table, snapshot->kind == LH__KIND__HEAP
                              ? NULL
                              : lh_pb_enum_name(&lh__kind__descriptor, (int)snapshot->kind).text);
        table_add(&table, !reply->snapshots_known ? NULL : snapshot->added ? "now" : "before");
    }
    return end_table(&table, shown, reply->n_snapshots, "snapshots", screen);
}

static struct lh_error *print_counters(struct lh_arena *arena, const Lh__ImportReply *reply,
                                       size_t limit, struct screen *screen)
{
    static const struct column columns[] = {{"NODE", COLUMN_TEXT},    {"PID", COLUMN_NUMBER},
                                            {"SERVICE", COLUMN_TEXT}, {"SAMPLES", COLUMN_NUMBER},
                                            {"FROM", COLUMN_TEXT},    {"FOR", COLUMN_NUMBER}};
    struct table table = TABLE_OF(arena, columns);
    size_t shown = LH_MIN(reply->n_counters, limit);
    for (size_t i = 0; i < shown; i++) {
        const Lh__ImportedCounters *owner = reply->counters[i];
        add_owner(&table, owner->node, owner->service, owner->pid);
        table_add(&table, lh_format_count(owner->samples).text);
        table_add(&table, lh_format_local_time(owner->since_unix_ms).text);
        table_add(&table, lh_format_time_between(owner->since_unix_ms, owner->until_unix_ms).text);
    }
    return end_table(&table, shown, reply->n_counters, "processes and nodes", screen);
}

static char *count_both(struct lh_arena *arena, int64_t snapshots, int64_t samples)
{
    char *first = lh_arena_printf(arena, "%s snapshot%s", lh_format_count(snapshots).text,
                                  lh_plural((uint64_t)snapshots));
    if (!first || !samples)
        return first;
    return lh_arena_printf(arena, "%s%s%s sample%s of counters", snapshots ? first : "",
                           snapshots ? " and " : "", lh_format_count(samples).text,
                           lh_plural((uint64_t)samples));
}

static struct lh_error *print_totals(struct lh_arena *arena, const Lh__ImportReply *reply,
                                     struct screen *screen)
{
    char *added = count_both(arena, reply->snapshots_added, reply->samples_added);
    char *known = count_both(arena, reply->snapshots_known, reply->samples_known);
    LH_TRY_ALLOC(added && known);
    bool has_known = reply->snapshots_known || reply->samples_known;
    if (!reply->has_kept_whole_until_unix_ms) {
        screen_say(screen, "Nothing changed%s%s.", has_known ? ": the server already had " : "",
                   has_known ? known : "");
        return NULL;
    }
    screen_say(screen, "Stored %s%s%s. Retention will thin this history from %.10s.", added,
               has_known ? "; the server already had " : "", has_known ? known : "",
               lh_format_local_time(reply->kept_whole_until_unix_ms).text);
    return NULL;
}

/// The options that pick the first owner, and with it as many of the others as share a name.
struct scope {
    const char *node, *service;
    bool has_other_nodes, has_other_services;
};

static void scope_add(struct scope *scope, const char *node, const char *service)
{
    if (!scope->node)
        *scope = (struct scope){.node = node, .service = service};
    scope->has_other_nodes |= !lh_text_equal(node, scope->node);
    scope->has_other_services |= !lh_text_equal(service, scope->service);
}

static char *scope_options(struct lh_arena *arena, struct scope scope)
{
    bool by_service = scope.service && (!scope.has_other_services || scope.has_other_nodes);
    char *word = next_step_word(arena, by_service ? scope.service : scope.node);
    return word ? lh_arena_printf(arena, "--%s %s", by_service ? "service" : "node", word) : NULL;
}

static void print_step(struct screen *screen, bool is_first, const char *command, const char *words,
                       const char *kind)
{
    screen_add(screen, STYLE_FAINT, "%s leakhound %s %s%s%s", is_first ? "next:" : "     ", command,
               words, kind ? " --kind " : "", kind ? kind : "");
    screen_end_line(screen);
}

static struct lh_error *print_heap_steps(struct lh_arena *arena, const Lh__ImportReply *reply,
                                         struct screen *screen)
{
    const Lh__ImportedSnapshot *first = reply->snapshots[0], *last = first;
    struct scope scope = {0};
    for (size_t i = 0; i < reply->n_snapshots; i++) {
        const Lh__ImportedSnapshot *each = reply->snapshots[i];
        scope_add(&scope, each->node, each->service);
        // A process's snapshots are listed together, oldest first.
        if (i && last == reply->snapshots[i - 1] && each->time_unix_ms >= last->time_unix_ms &&
            each->pid == first->pid && lh_text_equal(each->node, first->node) &&
            lh_text_equal(each->service, first->service))
            last = each;
    }
    struct lh_enum_name name = lh_pb_enum_name(&lh__kind__descriptor, (int)last->kind);
    const char *kind = last->kind == LH__KIND__HEAP ? NULL : name.text;
    char *options = scope_options(arena, scope);
    char *ids = lh_arena_printf(arena, "%s %s", first->id, last->id);
    LH_TRY_ALLOC(options && ids);
    print_step(screen, true, "top", options, kind);
    if (last != first)
        print_step(screen, false, "diff", ids, kind);
    print_step(screen, false, "leaks", options, NULL);
    return NULL;
}

struct lh_error *import_print(struct lh_arena *arena, const Lh__ImportReply *reply, size_t limit,
                              struct screen *screen)
{
    LH_TRY(print_snapshots(arena, reply, limit ? limit : SIZE_MAX, screen));
    LH_TRY(print_counters(arena, reply, limit ? limit : SIZE_MAX, screen));
    LH_TRY(print_totals(arena, reply, screen));
    if (reply->n_snapshots)
        LH_TRY(print_heap_steps(arena, reply, screen));
    if (!reply->n_counters)
        return NULL;
    struct scope scope = {0};
    for (size_t i = 0; i < reply->n_counters; i++)
        scope_add(&scope, reply->counters[i]->node, reply->counters[i]->service);
    char *options = scope_options(arena, scope);
    LH_TRY_ALLOC(options);
    print_step(screen, !reply->n_snapshots, "triage", options, NULL);
    return NULL;
}
