#include "cli/text/hunt_progress.h"

#include "base/buffer.h"
#include "base/calendar.h"
#include "base/clock.h"
#include "base/text.h"

enum { TEXT_COLUMN = sizeof "14:00:00 ! " - 1, MOST_NODE_LINES = 12, STATUS_LINES_A_HUNT = 24 };

struct hunt_progress hunt_progress_on(struct screen *screen)
{
    return (struct hunt_progress){.screen = screen,
                                  .terminal_columns = screen_terminal_columns(screen)};
}

void hunt_progress_clear(struct hunt_progress *progress)
{
    if (progress->terminal_columns)
        screen_erase_line(progress->screen);
}

static void print_line(struct screen *screen, int64_t unix_ms, const char *node, bool is_problem,
                       const char *text)
{
    struct lh_label time = lh_format_local_time(unix_ms);
    const char *space = strchr(time.text, ' ');
    screen_add(screen, STYLE_FAINT, "%s", space ? space + 1 : time.text);
    screen_add(screen, STYLE_WARNING, "%s", is_problem ? " !" : "");
    screen_pad(screen, TEXT_COLUMN);
    if (node)
        screen_add(screen, STYLE_STRONG, "%s:", node);
    screen_flow(screen, TEXT_COLUMN, "%s%s", node ? " " : "", text);
    screen_end_line(screen);
}

static void print_log(struct hunt_progress *progress, const Lh__HuntWatchReply *reply)
{
    char text[128];
    size_t of_nodes[2] = {0}; // by whether they are problems
    const Lh__HuntProgress *line = NULL;
    for (size_t i = 0; i < reply->n_progress; i++) {
        line = reply->progress[i];
        if (line->number > progress->last_number + 1) {
            snprintf(text, sizeof text, "(Earlier lines that are no longer kept: %s.)",
                     lh_format_count(line->number - progress->last_number - 1).text);
            print_line(progress->screen, line->time_unix_ms, NULL, false, text);
        }
        progress->last_number = line->number;
        if (!line->node || ++of_nodes[line->is_problem != 0] <= MOST_NODE_LINES)
            print_line(progress->screen, line->time_unix_ms, line->node, line->is_problem,
                       line->text);
    }
    for (size_t is_problem = 0; line && is_problem < LH_COUNT(of_nodes); is_problem++) {
        if (of_nodes[is_problem] <= MOST_NODE_LINES)
            continue;
        size_t more = of_nodes[is_problem] - MOST_NODE_LINES;
        snprintf(text, sizeof text, "(%zu more %s%s from nodes; the report has each process.)",
                 more, is_problem ? "problem" : "answer", lh_plural(more));
        print_line(progress->screen, line->time_unix_ms, NULL, is_problem, text);
    }
}

static void add_count(struct lh_buffer *status, int64_t count, const char *what, bool has_plural)
{
    if (count)
        lh_buffer_printf(status, ", %s %s%s", lh_format_count(count).text, what,
                         has_plural ? lh_plural((uint64_t)count) : "");
}

/// In ASCII, so that it can be cut anywhere.
static void describe(const Lh__Hunt *hunt, int64_t now_unix_ms, struct lh_buffer *status)
{
    int64_t elapsed_ms = LH_MAX(now_unix_ms - hunt->started_unix_ms, LH_SECOND_MS);
    lh_buffer_printf(status, "%s of %s: ", lh_format_duration(elapsed_ms).text,
                     lh_format_time_between(hunt->started_unix_ms, hunt->until_unix_ms).text);
    if (hunt->state == LH__HUNT__STATE__CHOOSING) {
        lh_buffer_append_text(status, "reading counters");
        return;
    }
    if (hunt->state == LH__HUNT__STATE__SAMPLING)
        lh_buffer_printf(
            status, "sampling %s of %s node%s", lh_format_count(hunt->nodes_sampled).text,
            lh_format_count(hunt->nodes_total).text, lh_plural((uint64_t)hunt->nodes_total));
    else
        lh_buffer_append_text(status, "putting processes back");
    add_count(status, hunt->leaks, "leak", true);
    add_count(status, hunt->suspects, "suspect", true);
    add_count(status, hunt->nodes_refused, "refused", false);
    add_count(status, hunt->nodes_missing, "missing", false);
    if (status->len + strlen(", 100 rounds") <= SCREEN_COLUMNS - TEXT_COLUMN)
        add_count(status, hunt->rounds, "round", true);
}

/// A file or a pipe gets it now and then, so that a quiet hunt is not taken for a stuck one.
static void print_status(struct hunt_progress *progress, const Lh__Hunt *hunt, int64_t now_unix_ms)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer status = {0};
    describe(hunt, now_unix_ms, &status);
    if (progress->terminal_columns) {
        // A line that wrapped could not be erased.
        screen_add(progress->screen, STYLE_STRONG, "%.*s", progress->terminal_columns - 1,
                   lh_buffer_text(&status));
        return;
    }
    int64_t pause_ms = LH_MAX((hunt->until_unix_ms - hunt->started_unix_ms) / STATUS_LINES_A_HUNT,
                              10 * LH_SECOND_MS);
    if (progress->status_unix_ms && now_unix_ms - progress->status_unix_ms < pause_ms)
        return;
    if (progress->status_unix_ms || now_unix_ms - hunt->started_unix_ms >= pause_ms)
        print_line(progress->screen, now_unix_ms, NULL, false, lh_buffer_text(&status));
    progress->status_unix_ms = now_unix_ms;
}

void hunt_progress_show(struct hunt_progress *progress, const Lh__HuntWatchReply *reply,
                        int64_t now_unix_ms)
{
    hunt_progress_clear(progress);
    print_log(progress, reply);
    if (reply->hunt->state != LH__HUNT__STATE__ENDED)
        print_status(progress, reply->hunt, now_unix_ms);
}

void hunt_progress_warn(struct hunt_progress *progress, const char *text, int64_t now_unix_ms)
{
    hunt_progress_clear(progress);
    print_line(progress->screen, now_unix_ms, NULL, true, text);
}
