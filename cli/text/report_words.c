#include "cli/text/report_words.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/calendar.h"
#include "base/text.h"
#include "cli/text/findings.h"

static char *keep(struct lh_arena *arena, const struct lh_buffer *text)
{
    return text->failed ? NULL : lh_arena_strdup(arena, lh_buffer_text(text));
}

static void add_selector(struct lh_buffer *text, const char *name, const char *value)
{
    if (value)
        lh_buffer_printf(text, "%s%s %s", text->len ? ", " : "", name, value);
}

char *report_words_scope(struct lh_arena *arena, const Lh__Selection *select)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer text = {0};
    if (select) {
        add_selector(&text, "service", select->service);
        add_selector(&text, "version", select->version);
        add_selector(&text, "node", select->node);
        for (size_t i = 0; i < select->n_labels; i++)
            add_selector(&text, "label", select->labels[i]);
        if (select->has_pid)
            lh_buffer_printf(&text, "%spid %" PRId64, text.len ? ", " : "", select->pid);
    }
    if (!text.len)
        lh_buffer_append_text(&text, "every service");
    return keep(arena, &text);
}

char *report_words_preface(struct lh_arena *arena, const Lh__ScheduleReport *report,
                           struct lh_label (*format_time)(int64_t unix_ms))
{
    const char *scope = report_words_scope(arena, report->select);
    if (!scope)
        return NULL;
    LH_AUTO(lh_buffer_deinit) struct lh_buffer text = {0};
    lh_buffer_printf(&text, "Run at %s for %s", format_time(report->time_unix_ms).text, scope);
    if (report->cause == LH__SCHEDULE_REPORT__CAUSE__MADE_UP)
        lh_buffer_append_text(&text, ", to make up for a missed run");
    lh_buffer_append_text(&text, ".");
    if (report->previous_report_id)
        lh_buffer_printf(
            &text, " Compared with report %s, from %s earlier.", report->previous_report_id,
            lh_format_time_between(report->previous_time_unix_ms, report->time_unix_ms).text);
    else if (report->state == LH__SCHEDULE_REPORT__STATE__DONE)
        lh_buffer_append_text(&text, " There is no previous run to compare with.");
    return keep(arena, &text);
}

const char *report_words_heading(Lh__ReportedLeak__Status status)
{
    static const char *const headings[] = {"New leaks", "Continuing leaks", "Fixed leaks",
                                           "Unconfirmed leaks", "Muted leaks"};
    return (size_t)status < LH_COUNT(headings) ? headings[status] : "Other leaks";
}

char *report_words_leak(struct lh_arena *arena, const Lh__ScheduleReport *report,
                        const Lh__ReportedLeak *leak)
{
    const Lh__Finding *finding = leak->finding;
    bool is_past = leak->status == LH__REPORTED_LEAK__STATUS__FIXED ||
                   leak->status == LH__REPORTED_LEAK__STATUS__UNCONFIRMED;
    bool is_fleet = finding->nodes_total > 1;
    int64_t node_rate = finding->fleet_bytes_per_hour / LH_MAX(finding->nodes_growing, 1);
    LH_AUTO(lh_buffer_deinit) struct lh_buffer text = {0};
    lh_buffer_printf(&text, "%s%s%s", is_past ? "was " : "",
                     findings_format_change(finding, node_rate).text, findings_per_hour(finding));
    if (is_fleet)
        lh_buffer_printf(&text, " a node, on %s of %s nodes",
                         lh_format_count(finding->nodes_growing).text,
                         lh_format_count(finding->nodes_total).text);
    if (finding->since_version)
        lh_buffer_printf(&text, ", since %s", finding->since_version);
    if (!is_past)
        lh_buffer_printf(&text, "; %s live", lh_format_size(finding->live_bytes).text);
    if (!is_past && leak->has_previous_live_bytes)
        lh_buffer_printf(&text, " (%s last time)", lh_format_size(leak->previous_live_bytes).text);
    if (!is_past && finding->has_seconds_to_limit && finding->seconds_to_limit < INT32_MAX / 24)
        lh_buffer_printf(&text, "; memory limit %s",
                         findings_format_time_left(finding->seconds_to_limit).text);
    if (leak->first_reported_unix_ms < report->time_unix_ms)
        lh_buffer_printf(
            &text, "; first reported %s earlier",
            lh_format_time_between(leak->first_reported_unix_ms, report->time_unix_ms).text);
    if (leak->remark)
        lh_buffer_printf(&text, ". %s", leak->remark);
    return keep(arena, &text);
}

static bool has_new_versions(const Lh__ReportedService *service)
{
    size_t shared = 0;
    for (size_t i = 0; i < service->n_versions; i++)
        for (size_t j = 0; j < service->n_previous_versions; j++)
            shared += lh_text_equal(service->versions[i], service->previous_versions[j]);
    return service->n_versions && service->n_previous_versions &&
           shared < LH_MAX(service->n_versions, service->n_previous_versions);
}

static void add_list(struct lh_buffer *text, const char *lead, char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        lh_buffer_printf(text, "%s%s", i ? ", " : lead, names[i]);
}

char *report_words_service(struct lh_arena *arena, const Lh__ReportedService *service)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer text = {0};
    if (service->processes)
        lh_buffer_printf(&text, "%s in %s process%s", lh_format_size(service->live_bytes).text,
                         lh_format_count(service->processes).text,
                         service->processes == 1 ? "" : "es");
    else
        lh_buffer_append_text(&text,
                              service->has_managed_bytes ? "no native snapshot" : "no snapshot");
    if (service->has_previous_live_bytes)
        lh_buffer_printf(&text, " (was %s in %s)",
                         lh_format_size(service->previous_live_bytes).text,
                         lh_format_count(service->previous_processes).text);
    if (service->has_managed_bytes)
        lh_buffer_printf(&text, "; %s managed", lh_format_size(service->managed_bytes).text);
    if (service->has_managed_bytes && service->has_previous_managed_bytes)
        lh_buffer_printf(&text, " (was %s)", lh_format_size(service->previous_managed_bytes).text);
    if (service->processes_started || service->processes_ended)
        lh_buffer_printf(&text, "; %s started and %s ended",
                         lh_format_count(service->processes_started).text,
                         lh_format_count(service->processes_ended).text);
    if (has_new_versions(service)) {
        add_list(&text, "; version ", service->previous_versions, service->n_previous_versions);
        add_list(&text, " became ", service->versions, service->n_versions);
    }
    return keep(arena, &text);
}

char *report_words_missing(struct lh_arena *arena, const Lh__ScheduleReport *report,
                           const Lh__MissingNode *node)
{
    if (!node->has_last_seen_unix_ms)
        return lh_arena_strdup(arena, node->reason);
    return lh_arena_printf(
        arena, "%s, last heard %s before this run", node->reason,
        lh_format_time_between(node->last_seen_unix_ms, report->time_unix_ms).text);
}

size_t report_count_suspects(const Lh__ScheduleReport *report)
{
    size_t count = 0;
    for (size_t i = 0; i < report->n_findings; i++)
        count += report->findings[i]->verdict == LH__VERDICT__SUSPECT;
    return count;
}
