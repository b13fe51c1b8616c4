#include "cli/text/outcomes.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/calendar.h"
#include "base/text.h"
#include "cli/text/table.h"

enum { MOST_NAMED = 8 }; // of those that share a reason

#define SAY(...)                                                                                   \
    do {                                                                                           \
        char *said_ = lh_arena_printf(arena, __VA_ARGS__);                                         \
        LH_TRY_ALLOC(said_ &&LH_PUSH(arena, notes, said_));                                        \
    } while (0)

static void add_rate(struct lh_buffer *text, int64_t sample_bytes)
{
    if (sample_bytes > 1)
        lh_buffer_printf(text, "every %s", lh_format_size(sample_bytes).text);
    else
        lh_buffer_append_text(text, sample_bytes ? "exact" : "off");
}

static void add_sampling(struct table *table, bool is_known, int64_t sample_bytes,
                         int64_t until_unix_ms, int64_t then_sample_bytes)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer text = {0};
    if (is_known)
        add_rate(&text, sample_bytes);
    if (until_unix_ms)
        lh_buffer_printf(&text, " until %s", lh_format_local_time(until_unix_ms).text);
    if (until_unix_ms && then_sample_bytes) {
        lh_buffer_append_text(&text, ", then ");
        add_rate(&text, then_sample_bytes);
    }
    table->failed |= text.failed;
    table_add(table, lh_buffer_text(&text));
}

static void add_outcome(struct table *table, Lh__Outcome outcome)
{
    table_add(table, lh_pb_enum_name(&lh__outcome__descriptor, (int)outcome).text);
}

struct lh_error *outcomes_print_processes(struct lh_arena *arena, const Lh__ControlReply *reply,
                                          struct screen *screen)
{
    static const struct column columns[] = {{"NODE", COLUMN_TEXT},
                                            {"PID", COLUMN_NUMBER},
                                            {"SERVICE", COLUMN_TEXT},
                                            {"OUTCOME", COLUMN_TEXT},
                                            {"SAMPLING", COLUMN_TEXT}};
    struct table table = TABLE_OF(arena, columns);
    for (size_t i = 0; i < reply->n_processes; i++) {
        const Lh__ProcessOutcome *process = reply->processes[i];
        table_add(&table, process->node);
        table_printf(&table, "%" PRId64, process->pid);
        table_add(&table, process->service);
        add_outcome(&table, process->outcome);
        add_sampling(&table, process->has_sample_bytes, process->sample_bytes,
                     process->until_unix_ms, process->then_sample_bytes);
    }
    return table_print(&table, screen);
}

static void add_running(struct table *table, const Lh__UnitOutcome *unit)
{
    if (unit->outcome == LH__OUTCOME__REFUSED)
        table_add(table, NULL);
    else if (!unit->processes)
        table_add(table, "not running");
    else
        table_printf(table, "%" PRId64 " of %" PRId64 "%s", unit->processes_probed, unit->processes,
                     unit->processes_needing_restart ? ", needs a restart" : "");
}

struct lh_error *outcomes_print_units(struct lh_arena *arena, Lh__UnitOutcome *const *units,
                                      size_t count, struct screen *screen)
{
    static const struct column columns[] = {{"NODE", COLUMN_TEXT},
                                            {"UNIT", COLUMN_TEXT},
                                            {"OUTCOME", COLUMN_TEXT},
                                            {"WITH THE PROBE", COLUMN_TEXT},
                                            {"SAMPLING", COLUMN_TEXT}};
    struct table table = TABLE_OF(arena, columns);
    for (size_t i = 0; i < count; i++) {
        table_add(&table, units[i]->node);
        table_add(&table, units[i]->unit);
        add_outcome(&table, units[i]->outcome);
        add_running(&table, units[i]);
        add_sampling(&table, units[i]->has_sample_bytes, units[i]->sample_bytes,
                     units[i]->until_unix_ms, 0);
    }
    return table_print(&table, screen);
}

/// A fleet mostly fails for one reason, which is then said once.
struct complaint {
    const char *reason;
    char *who;
    size_t count;
};

typedef LH_VECTOR(struct complaint) complaints;

static struct lh_error *complain(struct lh_arena *arena, complaints *list, char *who,
                                 const char *reason)
{
    LH_TRY_ALLOC(who);
    for (size_t i = 0; i < list->count; i++) {
        struct complaint *known = &list->items[i];
        if (!lh_text_equal(known->reason, reason))
            continue;
        if (++known->count <= MOST_NAMED)
            LH_TRY_ALLOC(known->who = lh_arena_printf(arena, "%s, %s", known->who, who));
        return NULL;
    }
    LH_TRY_ALLOC(LH_PUSH(arena, list, (struct complaint){reason, who, 1}));
    return NULL;
}

static struct lh_error *explain_failures(struct lh_arena *arena, const Lh__ControlReply *reply,
                                         lh_texts *notes)
{
    complaints list = {0};
    for (size_t i = 0; i < reply->n_processes; i++) {
        const Lh__ProcessOutcome *one = reply->processes[i];
        if (one->reason)
            LH_TRY(complain(arena, &list,
                            lh_arena_printf(arena, "pid %" PRId64 " on %s", one->pid, one->node),
                            one->reason));
    }
    for (size_t i = 0; i < reply->n_units; i++)
        if (reply->units[i]->reason)
            LH_TRY(complain(arena, &list, reply->units[i]->node, reply->units[i]->reason));
    for (size_t i = 0; i < reply->n_unanswered; i++)
        LH_TRY(complain(arena, &list, reply->unanswered[i]->node, reply->unanswered[i]->reason));
    for (size_t i = 0; i < list.count; i++) {
        const struct complaint *one = &list.items[i];
        if (one->count > MOST_NAMED)
            SAY("%s and %zu more: %s.", one->who, one->count - MOST_NAMED, one->reason);
        else
            SAY("%s: %s.", one->who, one->reason);
    }
    return NULL;
}

static struct lh_error *advise_on_processes(struct lh_arena *arena, const Lh__ControlQuery *query,
                                            const Lh__ControlReply *reply, lh_texts *notes)
{
    bool is_new = false, keeps_name = false;
    for (size_t i = 0; i < reply->n_processes; i++) {
        const Lh__ProcessOutcome *one = reply->processes[i];
        is_new |= one->outcome == LH__OUTCOME__ATTACHED;
        keeps_name |= query->sampling->service && one->has_previous_sample_bytes &&
                      !lh_text_equal(one->service, query->sampling->service);
    }
    if (is_new)
        SAY("Blocks from before the attach are unseen. 'leakhound leaks' judges the new ones.");
    if (keeps_name)
        SAY("A process that has the probe keeps its service's name, whatever --as says.");
    return NULL;
}

static struct lh_error *advise_on_units(struct lh_arena *arena, const Lh__ControlReply *reply,
                                        lh_texts *notes)
{
    const char *to_restart = NULL, *still_probed = NULL;
    for (size_t i = 0; i < reply->n_units; i++) {
        const Lh__UnitOutcome *unit = reply->units[i];
        if (unit->processes_needing_restart)
            to_restart = unit->unit;
        if (unit->processes_probed)
            still_probed = unit->unit;
    }
    if (to_restart)
        SAY("Nothing was restarted: the probe is loaded when %s next starts. 'leakhound attach' "
            "loads it now.",
            to_restart);
    if (still_probed)
        SAY("The processes of %s that have the probe go on as they were until they restart. "
            "'leakhound attach' and 'leakhound detach' change them now.",
            still_probed);
    return NULL;
}

struct lh_error *outcomes_explain(struct lh_arena *arena, const Lh__ControlQuery *query,
                                  const Lh__ControlReply *reply, lh_texts *notes)
{
    LH_TRY(explain_failures(arena, reply, notes));
    LH_TRY(advise_on_processes(arena, query, reply, notes));
    LH_TRY(advise_on_units(arena, reply, notes));
    for (size_t i = 0; i < reply->n_notes; i++)
        LH_TRY_ALLOC(LH_PUSH(arena, notes, reply->notes[i]));
    return NULL;
}
