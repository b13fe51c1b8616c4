#include "server/jobs/schedules/event.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/text.h"
#include "base/units.h"

enum { MOST_LEAK_LINES = 8, MOST_CHANGE_LINES = 3, STATUS_COUNT = 5 };

static struct lh_enum_name status_word(int status)
{
    return lh_pb_enum_name(&lh__reported_leak__status__descriptor, status);
}

char *schedule_headline(struct lh_arena *arena, const Lh__ScheduleReport *report, bool is_too_early)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer line = {0};
    for (int status = 0; status < STATUS_COUNT; status++) {
        size_t count = 0;
        for (size_t i = 0; i < report->n_leaks; i++)
            count += (int)report->leaks[i]->status == status;
        if (count && line.len)
            lh_buffer_printf(&line, ", %zu %s", count, status_word(status).text);
        else if (count)
            lh_buffer_printf(&line, "%zu %s leak%s", count, status_word(status).text,
                             lh_plural(count));
    }
    bool has_watched = false;
    for (size_t i = 0; i < report->n_services; i++)
        has_watched |= report->services[i]->processes > 0;
    if (!has_watched)
        lh_buffer_printf(&line, "%snothing was watched", line.len ? "; " : "");
    else if (!line.len)
        lh_buffer_append_text(&line, is_too_early ? "no leak found yet" : "no leak found");
    if (report->missing_nodes_total)
        lh_buffer_printf(&line, "; %s node%s missing",
                         lh_format_count(report->missing_nodes_total).text,
                         lh_plural((uint64_t)report->missing_nodes_total));
    return line.failed ? NULL : lh_arena_strdup(arena, lh_buffer_text(&line));
}

static char *site_of(struct lh_arena *arena, Lh__Frame *const *frames, size_t count, size_t blame)
{
    const Lh__Frame *frame = blame < count ? frames[blame] : NULL;
    if (!frame || (!frame->function && !frame->module))
        return "an unknown stack";
    if (!frame->function)
        return lh_arena_printf(arena, "%s+%s", frame->module, frame->offset ? frame->offset : "?");
    if (!frame->file)
        return lh_arena_printf(arena, "%.200s", frame->function);
    return lh_arena_printf(arena, "%.200s (%s:%" PRIu32 ")", frame->function,
                           lh_base_name(frame->file), frame->line);
}

static struct lh_error *summarize_leaks(struct lh_arena *arena, const Lh__ScheduleReport *report,
                                        Lh__Event *event)
{
    size_t count = 0;
    for (size_t i = 0; i < report->n_leaks; i++) {
        const Lh__ReportedLeak *leak = report->leaks[i];
        if (leak->status == LH__REPORTED_LEAK__STATUS__MUTED || ++count > MOST_LEAK_LINES)
            continue;
        const Lh__Finding *finding = leak->finding;
        const char *site = site_of(arena, finding->frames, finding->n_frames, finding->blame);
        LH_TRY_ALLOC(site &&
                     LH_PB_SAY(arena, event, summary, "%s: %s in %s, %s%s/h at %s",
                               status_word(leak->status).text, finding->id,
                               finding->service ? finding->service : "a service",
                               leak->status >= LH__REPORTED_LEAK__STATUS__FIXED ? "was " : "",
                               lh_format_size_change(finding->fleet_bytes_per_hour).text, site));
    }
    if (count > MOST_LEAK_LINES)
        LH_TRY_ALLOC(LH_PB_SAY(arena, event, summary, "and %zu more", count - MOST_LEAK_LINES));
    return NULL;
}

static struct lh_error *summarize_rest(struct lh_arena *arena, const Lh__ScheduleReport *report,
                                       Lh__Event *event)
{
    for (size_t i = 0; i < report->n_changes && i < MOST_CHANGE_LINES; i++) {
        const Lh__DiffStack *stack = report->changes[i]->stack;
        const char *site = site_of(arena, stack->frames, stack->n_frames, stack->blame);
        LH_TRY_ALLOC(site && LH_PB_SAY(arena, event, summary, "change: %s in %s at %s",
                                       lh_format_size_change(stack->delta_bytes).text,
                                       report->changes[i]->service, site));
    }
    if (report->n_missing_nodes)
        LH_TRY_ALLOC(LH_PB_SAY(arena, event, summary, "missing: %s%s",
                               report->missing_nodes[0]->node,
                               report->missing_nodes_total > 1 ? " and others" : ""));
    return NULL;
}

struct lh_error *schedule_event(struct lh_arena *arena, const Lh__ScheduleReport *report,
                                Lh__Event **made)
{
    Lh__Event *event = *made = lh_pb_new(arena, &lh__event__descriptor);
    LH_TRY_ALLOC(event);
    event->key = lh_arena_printf(arena, "report/%s", report->id);
    event->kind = LH__EVENT__KIND__REPORT;
    event->time_unix_ms = report->time_unix_ms;
    event->service = report->select ? report->select->service : NULL;
    event->subject = report->schedule;
    event->title = lh_arena_printf(arena, "Report %s of %s: %s", report->id, report->schedule,
                                   report->headline);
    event->next = lh_arena_printf(arena, "leakhound schedule report %s", report->id);
    LH_TRY_ALLOC(event->key && event->title && event->next);
    LH_TRY(summarize_leaks(arena, report, event));
    return summarize_rest(arena, report, event);
}
