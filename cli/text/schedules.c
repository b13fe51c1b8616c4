#include "cli/text/schedules.h"

#include "base/calendar.h"
#include "cli/text/report_words.h"
#include "cli/text/table.h"

enum { INDENT = 4 };

void schedules_print_one(const Lh__Schedule *schedule, struct screen *screen)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    screen_add(screen, STYLE_STRONG, "%s:", schedule->name);
    if (schedule->daily)
        screen_flow(screen, INDENT, " daily at %s", schedule->daily);
    else
        screen_flow(screen, INDENT, " cron '%s'", schedule->cron);
    const char *scope = report_words_scope(&arena, schedule->select);
    screen_flow(screen, INDENT, " in %s, for %s", schedule->zone, scope ? scope : "its selection");
    if (schedule->managed)
        screen_flow(screen, INDENT, " and its managed types");
    screen_end_line(screen);
    if (schedule->problem) {
        screen_add(screen, STYLE_WARNING, "  cannot run:");
        screen_flow(screen, INDENT, " %s", schedule->problem);
    } else {
        screen_add(screen, STYLE_PLAIN, "  next run: %s",
                   schedule->next_run_in_zone ? schedule->next_run_in_zone : "never");
    }
    screen_end_line(screen);
    screen_add(screen, STYLE_PLAIN, "  last run:");
    if (schedule->last_report_id && schedule->last_headline)
        screen_flow(screen, INDENT, " %s, report %s: %s",
                    schedule->last_run_in_zone ? schedule->last_run_in_zone
                                               : lh_format_rfc3339(schedule->last_run_unix_ms).text,
                    schedule->last_report_id, schedule->last_headline);
    else
        screen_flow(screen, INDENT, " none yet");
    screen_end_line(screen);
}

void schedules_print(const Lh__ScheduleListReply *reply, struct screen *screen)
{
    if (!reply->n_schedules)
        screen_say(screen, "There are no schedules; 'leakhound schedule add daily --daily 03:00' "
                           "makes one.");
    for (size_t i = 0; i < reply->n_schedules; i++) {
        if (i)
            screen_end_line(screen);
        schedules_print_one(reply->schedules[i], screen);
    }
}

struct lh_error *schedules_print_reports(struct lh_arena *arena,
                                         const Lh__ScheduleReportsReply *reply,
                                         struct screen *screen)
{
    static const struct column columns[] = {{"ID", COLUMN_NUMBER},
                                            {"SCHEDULE", COLUMN_TEXT},
                                            {"TIME", COLUMN_TEXT},
                                            {"RESULT", COLUMN_TEXT}};
    if (!reply->n_reports)
        screen_say(screen, "There is no report yet; 'leakhound schedule run NAME' makes one now.");
    struct table table = TABLE_OF(arena, columns);
    for (size_t i = 0; i < reply->n_reports; i++) {
        table_add(&table, reply->reports[i]->id);
        table_add(&table, reply->reports[i]->schedule);
        table_add(&table, lh_format_local_time(reply->reports[i]->time_unix_ms).text);
        table_add(&table, reply->reports[i]->headline);
    }
    LH_TRY(table_print(&table, screen));
    if (reply->truncated)
        screen_truncated(screen, reply->n_reports, reply->reports_total, "reports");
    return NULL;
}
