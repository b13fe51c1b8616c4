#include "cli/text/report_markdown.h"

#include "base/calendar.h"
#include "base/clock.h"
#include "cli/text/markdown.h"
#include "cli/text/report_words.h"
#include "cli/text/short_name.h"
#include "cli/text/stack.h"

enum { MOST_NAME_BYTES = 200, MOST_PLACE_BYTES = 80 };

#define ADD(screen, ...) screen_add(screen, STYLE_PLAIN, __VA_ARGS__)

static struct lh_label format_utc(int64_t unix_ms)
{
    return lh_format_rfc3339(unix_ms - unix_ms % LH_SECOND_MS);
}

static void print_heading(const char *heading, struct screen *screen)
{
    screen_end_line(screen);
    ADD(screen, "## %s", heading);
    screen_end_line(screen);
    screen_end_line(screen);
}

/// Ends a line of a list.
static struct lh_error *print_about(const char *name, const char *sentence, struct screen *screen)
{
    LH_TRY_ALLOC(sentence);
    markdown_add_code(screen, name);
    ADD(screen, ": ");
    markdown_add_text(screen, sentence);
    screen_end_line(screen);
    return NULL;
}

static void print_site(struct stack_text stack, struct screen *screen)
{
    if (stack.blame >= stack.frame_count)
        return;
    const Lh__Frame *frame = stack.frames[stack.blame];
    struct short_name name = short_name_of_frame(frame, MOST_NAME_BYTES);
    struct short_name place = short_name_of_place(frame, MOST_PLACE_BYTES);
    // A page has room for template arguments, unless they run on.
    bool fits = frame->function && strlen(frame->function) <= MOST_NAME_BYTES;
    ADD(screen, "  - ");
    markdown_add_code(screen, fits ? frame->function : name.text);
    if (*place.text) {
        ADD(screen, " in ");
        markdown_add_code(screen, place.text);
    }
    screen_end_line(screen);
}

static struct lh_error *print_leaks(struct lh_arena *arena, const Lh__ScheduleReport *report,
                                    struct screen *screen)
{
    for (size_t i = 0; i < report->n_leaks; i++) {
        const Lh__ReportedLeak *leak = report->leaks[i];
        const Lh__Finding *finding = leak->finding;
        if (!i || leak->status != report->leaks[i - 1]->status)
            print_heading(report_words_heading(leak->status), screen);
        ADD(screen, "- ");
        markdown_add_code(screen, finding->id);
        ADD(screen, " in ");
        LH_TRY(print_about(finding->service ? finding->service : "a service",
                           report_words_leak(arena, report, leak), screen));
        print_site(STACK_TEXT_OF(finding), screen);
    }
    size_t suspects = report_count_suspects(report);
    if (suspects) {
        screen_end_line(screen);
        screen_say(screen, "%zu suspect%s not certain yet; see `leakhound leaks`.", suspects,
                   suspects == 1 ? " is" : "s are");
    }
    return NULL;
}

static void print_changes(const Lh__ScheduleReport *report, struct screen *screen)
{
    if (!report->previous_report_id || !report->n_services)
        return;
    print_heading("Largest changes", screen);
    if (!report->n_changes)
        screen_say(screen, "No stack changed by more than sampling noise.");
    for (size_t i = 0; i < report->n_changes; i++) {
        const Lh__DiffStack *stack = report->changes[i]->stack;
        ADD(screen, "- **%s** in ", lh_format_size_change(stack->delta_bytes).text);
        markdown_add_code(screen, report->changes[i]->service);
        ADD(screen, " (%s to %s)", lh_format_size(stack->before_bytes).text,
            lh_format_size(stack->after_bytes).text);
        screen_end_line(screen);
        print_site(STACK_TEXT_OF(stack), screen);
    }
    if (report->changes_total > (int64_t)report->n_changes)
        screen_say(screen, "- and %s more",
                   lh_format_count(report->changes_total - (int64_t)report->n_changes).text);
}

static struct lh_error *print_attendance(struct lh_arena *arena, const Lh__ScheduleReport *report,
                                         struct screen *screen)
{
    size_t shown = LH_MIN(report->n_missing_nodes, (size_t)REPORT_MOST_NODES_SHOWN);
    if (shown)
        print_heading("Missing nodes", screen);
    for (size_t i = 0; i < shown; i++) {
        ADD(screen, "- ");
        LH_TRY(print_about(report->missing_nodes[i]->node,
                           report_words_missing(arena, report, report->missing_nodes[i]), screen));
    }
    if (report->missing_nodes_total > (int64_t)shown)
        screen_say(screen, "- and %s more",
                   lh_format_count(report->missing_nodes_total - (int64_t)shown).text);
    if (report->n_services)
        print_heading("Services", screen);
    for (size_t i = 0; i < report->n_services; i++) {
        ADD(screen, "- ");
        LH_TRY(print_about(report->services[i]->service,
                           report_words_service(arena, report->services[i]), screen));
    }
    return NULL;
}

struct lh_error *report_print_markdown(struct lh_arena *arena, const Lh__ScheduleReport *report,
                                       struct screen *screen)
{
    const char *preface = report_words_preface(arena, report, format_utc);
    LH_TRY_ALLOC(preface);
    ADD(screen, "# Report ");
    markdown_add_text(screen, report->id);
    ADD(screen, " of ");
    LH_TRY(print_about(report->schedule, report->headline ? report->headline : "pending", screen));
    screen_end_line(screen);
    markdown_add_text(screen, preface);
    screen_end_line(screen);
    LH_TRY(print_leaks(arena, report, screen));
    print_changes(report, screen);
    LH_TRY(print_attendance(arena, report, screen));
    if (report->n_notes)
        print_heading("Notes", screen);
    for (size_t i = 0; i < report->n_notes; i++) {
        ADD(screen, "- Note: ");
        markdown_add_text(screen, report->notes[i]);
        screen_end_line(screen);
    }
    return NULL;
}
