#include "cli/text/report.h"

#include "base/calendar.h"
#include "base/text.h"
#include "cli/text/next_step.h"
#include "cli/text/report_words.h"
#include "cli/text/stack.h"

enum { INDENT = 2, LEAK_FRAMES = 3, CHANGE_FRAMES = 2 };

static struct lh_error *print_entry(const char *name, const char *sentence, struct screen *screen)
{
    LH_TRY_ALLOC(sentence);
    screen_flow(screen, INDENT, "%s%s:", screen->column ? " " : "", name);
    screen_flow(screen, INDENT, " %s", sentence);
    screen_end_line(screen);
    return NULL;
}

static struct lh_error *print_leaks(struct lh_arena *arena, const Lh__ScheduleReport *report,
                                    struct screen *screen)
{
    for (size_t i = 0; i < report->n_leaks; i++) {
        const Lh__ReportedLeak *leak = report->leaks[i];
        const Lh__Finding *finding = leak->finding;
        if (!i || leak->status != report->leaks[i - 1]->status)
            screen_heading(screen, report_words_heading(leak->status));
        bool is_live = leak->status <= LH__REPORTED_LEAK__STATUS__CONTINUING;
        screen_add(screen, is_live ? STYLE_ALARM : STYLE_PLAIN, "%s ", finding->id);
        LH_TRY(print_entry(finding->service ? finding->service : "a service",
                           report_words_leak(arena, report, leak), screen));
        stack_print(STACK_TEXT_OF(finding), is_live ? LEAK_FRAMES : 1, screen);
        if (is_live)
            next_step_print(&(struct next_step){.select = report->select}, finding, screen);
    }
    size_t suspects = report_count_suspects(report);
    if (suspects) {
        screen_end_line(screen);
        screen_say(screen, "%zu suspect%s not certain yet; see 'leakhound leaks'.", suspects,
                   suspects == 1 ? " is" : "s are");
    }
    return NULL;
}

static void print_changes(const Lh__ScheduleReport *report, struct screen *screen)
{
    if (!report->previous_report_id || !report->n_services)
        return;
    screen_heading(screen, "Largest changes");
    if (!report->n_changes)
        screen_say(screen, "No stack changed by more than sampling noise.");
    for (size_t i = 0; i < report->n_changes; i++) {
        const Lh__DiffStack *stack = report->changes[i]->stack;
        screen_say(screen, "%s in %s (%s to %s)", lh_format_size_change(stack->delta_bytes).text,
                   report->changes[i]->service, lh_format_size(stack->before_bytes).text,
                   lh_format_size(stack->after_bytes).text);
        stack_print(STACK_TEXT_OF(stack), CHANGE_FRAMES, screen);
    }
    if (report->changes_total > (int64_t)report->n_changes)
        screen_say(screen, "These are %zu of %s; 'leakhound diff' shows the rest.",
                   report->n_changes, lh_format_count(report->changes_total).text);
}

static struct lh_error *print_attendance(struct lh_arena *arena, const Lh__ScheduleReport *report,
                                         struct screen *screen)
{
    size_t shown = LH_MIN(report->n_missing_nodes, (size_t)REPORT_MOST_NODES_SHOWN);
    if (shown)
        screen_heading(screen, "Missing nodes");
    for (size_t i = 0; i < shown; i++)
        LH_TRY(print_entry(report->missing_nodes[i]->node,
                           report_words_missing(arena, report, report->missing_nodes[i]), screen));
    if (report->missing_nodes_total > (int64_t)shown)
        screen_say(screen, "These are %zu of %s; --json lists more.", shown,
                   lh_format_count(report->missing_nodes_total).text);
    if (report->n_services)
        screen_heading(screen, "Services");
    for (size_t i = 0; i < report->n_services; i++)
        LH_TRY(print_entry(report->services[i]->service,
                           report_words_service(arena, report->services[i]), screen));
    return NULL;
}

struct lh_error *report_print(struct lh_arena *arena, const Lh__ScheduleReport *report,
                              struct screen *screen)
{
    const char *preface = report_words_preface(arena, report, lh_format_local_time);
    LH_TRY_ALLOC(preface);
    screen_add(screen, STYLE_STRONG, "Report %s of %s:", report->id, report->schedule);
    screen_flow(screen, INDENT, " %s", report->headline ? report->headline : "pending");
    screen_end_line(screen);
    screen_say(screen, "%s", preface);
    LH_TRY(print_leaks(arena, report, screen));
    print_changes(report, screen);
    LH_TRY(print_attendance(arena, report, screen));
    if (report->n_notes)
        screen_end_line(screen);
    screen_notes(screen, report->notes, report->n_notes);
    return NULL;
}
