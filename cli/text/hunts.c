#include "cli/text/hunts.h"

#include <inttypes.h>

#include "base/calendar.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/text/allocators.h"
#include "cli/text/findings.h"
#include "cli/text/table.h"
#include "proto/why.h"

#define STATE(name) LH__HUNT_PROCESS__STATE__##name

enum { INDENT = 2, MISSING_SHOWN = 10 };

void hunts_print_plan(const Lh__Hunt *hunt, struct screen *screen)
{
    screen_add(screen, STYLE_STRONG, "Hunt %s", hunt->id);
    if (hunt->service)
        screen_flow(screen, 0, " of %s has started.", hunt->service);
    else
        screen_flow(screen, 0, " has started, and will pick a service by its counters.");
    if (hunt->has_max_pause_ms)
        screen_flow(screen, 0, " It pauses no process that would take over %s.",
                    lh_format_duration(hunt->max_pause_ms).text);
    screen_say(screen, " It takes a snapshot every %s, for at most %s.",
               lh_format_duration(hunt->every_ms).text,
               lh_format_time_between(hunt->started_unix_ms, hunt->until_unix_ms).text);
}

/// An enum's name with spaces for its underscores.
static struct lh_enum_name in_words(const ProtobufCEnumDescriptor *descriptor, int value)
{
    struct lh_enum_name name = lh_pb_enum_name(descriptor, value);
    for (char *at = name.text; (at = strchr(at, '_'));)
        *at = ' ';
    return name;
}

static struct lh_enum_name state_of(const Lh__Hunt *hunt)
{
    if (hunt->state == LH__HUNT__STATE__ENDED && hunt->has_ending)
        return in_words(&lh__hunt__ending__descriptor, (int)hunt->ending);
    return in_words(&lh__hunt__state__descriptor, (int)hunt->state);
}

static void add_hunt(struct table *table, const Lh__Hunt *hunt)
{
    struct lh_label started = lh_format_local_time(hunt->started_unix_ms);
    table_add(table, hunt->id);
    table_add(table, hunt->service);
    table_printf(table, "%.*s", (int)strlen("03-01 14:00"), started.text + strlen("2026-"));
    table_add(table, hunt->has_ended_unix_ms
                         ? lh_format_time_between(hunt->started_unix_ms, hunt->ended_unix_ms).text
                         : NULL);
    table_printf(table, "%" PRId64 "/%" PRId64, hunt->nodes_sampled, hunt->nodes_total);
    table_add(table, state_of(hunt).text);
    int64_t found = hunt->leaks ? hunt->leaks : hunt->suspects;
    if (found)
        table_printf(table, "%" PRId64 " %s%s", found, hunt->leaks ? "leak" : "suspect",
                     lh_plural((uint64_t)found));
    else
        table_add(table, NULL);
    table_add(table, hunt->cause ? hunt->cause : hunt->started_by);
}

struct lh_error *hunts_print_list(struct lh_arena *arena, const Lh__HuntListReply *reply,
                                  struct screen *screen)
{
    static const struct column columns[] = {{"ID", COLUMN_TEXT},      {"SERVICE", COLUMN_TEXT},
                                            {"STARTED", COLUMN_TEXT}, {"TOOK", COLUMN_NUMBER},
                                            {"NODES", COLUMN_NUMBER}, {"STATE", COLUMN_TEXT},
                                            {"FOUND", COLUMN_TEXT},   {"BY", COLUMN_EXTRA}};
    struct table table = TABLE_OF(arena, columns);
    for (size_t i = 0; i < reply->n_hunts; i++)
        add_hunt(&table, reply->hunts[i]);
    LH_TRY(table_print(&table, screen));
    if (reply->truncated) {
        screen_end_line(screen);
        screen_say(screen, "Showing the newest %zu; --limit 0 shows all.", reply->n_hunts);
    }
    return NULL;
}

static bool was_watched(const Lh__HuntProcess *process)
{
    return (process->has_sample_bytes || process->graphs) && process->state != STATE(REFUSED) &&
           process->state != STATE(MISSING) && process->state != STATE(SKIPPED);
}

static void print_verdict(const Lh__HuntReport *report, struct screen *screen)
{
    const Lh__Hunt *hunt = report->hunt;
    Lh__LeaksReply verdict = LH__LEAKS_REPLY__INIT;
    verdict.findings = report->findings;
    verdict.n_findings = report->n_findings;
    verdict.findings_total = report->findings_total;
    verdict.truncated = report->truncated;
    verdict.notes = report->notes;
    verdict.n_notes = report->n_notes;
    verdict.nodes = hunt->nodes_sampled;
    verdict.has_ask_again_seconds = !hunt->has_ended_unix_ms;
    for (size_t i = 0; i < report->n_processes; i++)
        verdict.processes += was_watched(report->processes[i]);
    if (hunt->has_ended_unix_ms)
        LH_PB_SET(&verdict, until_unix_ms, hunt->ended_unix_ms);
    if (!verdict.processes && !verdict.n_findings && !verdict.n_notes)
        return;
    screen_end_line(screen);
    findings_print(&verdict, &(struct next_step){.select = hunt->select}, screen);
}

static bool went_wrong(const Lh__HuntProcess *process)
{
    return process->state == STATE(REFUSED) || process->state == STATE(MISSING) ||
           process->state == STATE(PUTTING_BACK) || process->state == STATE(ENDED);
}

static void add_process(struct table *table, const Lh__HuntProcess *process)
{
    table_add(table, process->node);
    table_printf(table, "%" PRId64, process->pid);
    if (process->has_bytes_per_hour)
        table_printf(table, "%s/h", lh_format_size_change(process->bytes_per_hour).text);
    else
        table_add(table, NULL);
    table_add(table, process->role == LH__HUNT_PROCESS__ROLE__UNKNOWN
                         ? NULL
                         : in_words(&lh__hunt_process__role__descriptor, (int)process->role).text);
    if (process->state == STATE(WATCHED) && !process->reason)
        table_printf(table, "paused %" PRId64 " time%s, at most %s", process->graphs,
                     lh_plural((uint64_t)process->graphs),
                     lh_format_pause(process->longest_pause_us).text);
    else
        table_printf(table, "%s%s%s",
                     in_words(&lh__hunt_process__state__descriptor, (int)process->state).text,
                     process->reason ? ": " : "", process->reason ? process->reason : "");
}

static struct lh_error *print_processes(struct lh_arena *arena, const Lh__HuntReport *report,
                                        size_t limit, struct screen *screen)
{
    static const struct column columns[] = {{"NODE", COLUMN_TEXT},
                                            {"PID", COLUMN_NUMBER},
                                            {"COUNTERS", COLUMN_NUMBER},
                                            {"ROLE", COLUMN_TEXT},
                                            {"STATE", COLUMN_TEXT}};
    struct table table = TABLE_OF(arena, columns);
    size_t shown = 0;
    for (int wrong = 1; wrong >= 0; wrong--) {
        for (size_t i = 0; i < report->n_processes && (!limit || shown < limit); i++) {
            if (went_wrong(report->processes[i]) == wrong) {
                add_process(&table, report->processes[i]);
                shown++;
            }
        }
    }
    if (shown)
        screen_end_line(screen);
    LH_TRY(table_print(&table, screen));
    if (shown < report->n_processes)
        screen_truncated(screen, shown, (int64_t)report->n_processes, "processes");
    return NULL;
}

/// Nodes in a row that have the same reason share it.
static void print_missing(const Lh__HuntReport *report, size_t limit, struct screen *screen)
{
    size_t shown = limit ? LH_MIN(report->n_missing, (size_t)MISSING_SHOWN) : report->n_missing;
    if (!shown)
        return;
    screen_end_line(screen);
    screen_add(screen, STYLE_WARNING, "Missing:");
    for (size_t i = 0; i < shown; i++) {
        const Lh__NodeFailure *node = report->missing[i];
        screen_flow(screen, INDENT, " %s", node->node);
        if (i + 1 == shown || !lh_text_equal(node->reason, report->missing[i + 1]->reason))
            screen_flow(screen, INDENT, " (%s)", node->reason);
        screen_add(screen, STYLE_PLAIN, "%s", i + 1 < shown ? "," : "");
    }
    if (report->hunt->nodes_missing > (int64_t)shown)
        screen_flow(screen, INDENT, " and %s more",
                    lh_format_count(report->hunt->nodes_missing - (int64_t)shown).text);
    screen_end_line(screen);
}

struct lh_error *hunts_print_report(struct lh_arena *arena, const Lh__HuntReport *report,
                                    size_t limit, struct screen *screen)
{
    const Lh__Hunt *hunt = report->hunt;
    screen_add(screen, STYLE_STRONG, "Hunt %s", hunt->id);
    if (hunt->service)
        screen_flow(screen, 0, " of %s", hunt->service);
    screen_flow(screen, 0, ", started %s by %s", lh_format_local_time(hunt->started_unix_ms).text,
                hunt->cause ? hunt->cause : hunt->started_by);
    screen_end_line(screen);
    screen_say(screen, "%s", hunt->summary);
    print_verdict(report, screen);
    allocators_print(report->allocations, NULL, screen);
    if (report->n_choice)
        screen_end_line(screen);
    for (size_t i = 0; i < report->n_choice; i++)
        screen_say(screen, "%s", report->choice[i]);
    LH_TRY(print_processes(arena, report, limit, screen));
    print_missing(report, limit, screen);
    const Lh__Finding *first = report->n_findings ? report->findings[0] : NULL;
    if (first && first->verdict != LH__VERDICT__LEVEL && lh_finding_type(first)) {
        Lh__Selection select = *hunt->select;
        select.service = hunt->service;
        next_step_print_type(&select, lh_finding_type(first), screen);
    }
    return NULL;
}
