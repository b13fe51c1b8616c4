#include "base/zone/zone_files.h"
#include "cli/command.h"
#include "cli/remote/remote.h"
#include "cli/text/report.h"
#include "cli/text/report_markdown.h"
#include "cli/text/schedules.h"
#include "proto/question.h"

struct settings {
    char *daily, *cron, *zone;
    bool markdown, managed;
    int64_t max_pause_ms;
};

static const struct settings defaults = {.max_pause_ms = -1};

static const struct lh_option add_options[] = {
    {"daily", "HH:MM", LH_OPTION_TEXT, offsetof(struct settings, daily),
     "Run each day at this time"},
    {"cron", "EXPR", LH_OPTION_TEXT, offsetof(struct settings, cron),
     "Or by five cron fields, such as '0 8 * * mon-fri'"},
    {"zone", "ZONE", LH_OPTION_TEXT, offsetof(struct settings, zone),
     "Such as Europe/Berlin (default: this machine's)"},
    {"managed", NULL, LH_OPTION_FLAG, offsetof(struct settings, managed),
     "Also count .NET's types, which pauses each process"},
    {"max-pause", "DURATION", LH_OPTION_DURATION, offsetof(struct settings, max_pause_ms),
     "The longest such pause (default: 2s)"},
};

static const struct lh_option report_options[] = {
    {"markdown", NULL, LH_OPTION_FLAG, offsetof(struct settings, markdown),
     "Print the report as Markdown"},
};

static struct lh_error *run_add(struct invocation *call)
{
    const struct settings *settings = call->settings;
    if (!settings->cron == !settings->daily)
        return lh_error_new(LH_USAGE, "give one of --daily HH:MM and --cron EXPR");
    if (call->words.count > 1)
        return lh_error_new(LH_USAGE, "unexpected '%s'%s", call->words.items[1],
                            settings->cron ? "; put the cron expression in quotes" : "");
    Lh__ScheduleAddQuery query = LH__SCHEDULE_ADD_QUERY__INIT;
    query.name = call->words.items[0];
    query.select = &call->shared.select;
    query.cron = settings->cron;
    query.daily = settings->daily;
    query.has_managed = query.managed = settings->managed;
    if (settings->max_pause_ms >= 0)
        LH_PB_SET(&query, max_pause_ms, settings->max_pause_ms);
    query.zone = settings->zone ? settings->zone : (char *)lh_zone_local_name(&call->arena);
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(SCHEDULE_ADD, schedule_add, &query), &answer));
    const Lh__ScheduleReply *reply = answer->schedule_add;
    if (call->shared.json)
        return screen_json(&call->out, &reply->base);
    screen_add(&call->out, STYLE_PLAIN, "Added ");
    schedules_print_one(reply->schedule, &call->out);
    command_notes(call, reply->notes, reply->n_notes);
    return NULL;
}

static struct lh_error *run_list(struct invocation *call)
{
    Lh__ScheduleListQuery query = LH__SCHEDULE_LIST_QUERY__INIT;
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(SCHEDULE_LIST, schedule_list, &query), &answer));
    if (call->shared.json)
        return screen_json(&call->out, &answer->schedule_list->base);
    schedules_print(answer->schedule_list, &call->out);
    return NULL;
}

static struct lh_error *run_remove(struct invocation *call)
{
    Lh__ScheduleNameQuery query = LH__SCHEDULE_NAME_QUERY__INIT;
    query.name = call->words.items[0];
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(SCHEDULE_REMOVE, schedule_remove, &query), &answer));
    if (call->shared.json)
        return screen_json(&call->out, &answer->schedule_remove->base);
    screen_say(&call->out, "Removed %s.%s", query.name,
               answer->schedule_remove->schedule->last_report_id ? " Its reports stay." : "");
    return NULL;
}

static struct lh_error *check_format(const struct invocation *call)
{
    const struct settings *settings = call->settings;
    if (settings->markdown && call->shared.json)
        return lh_error_new(LH_USAGE, "give --markdown or --json, not both");
    return NULL;
}

/// The server holds each question for a moment, so this does not spin.
static struct lh_error *await_report(struct invocation *call, Lh__ScheduleReport **report)
{
    if ((*report)->state != LH__SCHEDULE_REPORT__STATE__PENDING)
        return NULL;
    Lh__ScheduleReportQuery query = LH__SCHEDULE_REPORT_QUERY__INIT;
    query.report = (*report)->id;
    screen_say(&call->err, "Waiting for report %s. It will be stored even if you leave.",
               query.report);
    while ((*report)->state == LH__SCHEDULE_REPORT__STATE__PENDING) {
        Lh__Answer *answer;
        LH_TRY(lh_error_wrap(
            remote_ask(call, LH_QUERY(SCHEDULE_REPORT, schedule_report, &query), &answer),
            "waiting for report %s", query.report));
        *report = answer->schedule_report;
    }
    return NULL;
}

static struct lh_error *print_report(struct invocation *call, const Lh__ScheduleReport *report)
{
    const struct settings *settings = call->settings;
    if (call->shared.json)
        return screen_json(&call->out, &report->base);
    if (settings->markdown)
        return report_print_markdown(&call->arena, report, &call->out);
    return report_print(&call->arena, report, &call->out);
}

static struct lh_error *run_run(struct invocation *call)
{
    LH_TRY(check_format(call));
    Lh__ScheduleNameQuery query = LH__SCHEDULE_NAME_QUERY__INIT;
    query.name = call->words.items[0];
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(SCHEDULE_RUN, schedule_run, &query), &answer));
    Lh__ScheduleReport *report = answer->schedule_run;
    LH_TRY(await_report(call, &report));
    LH_TRY(print_report(call, report));
    if (report->state == LH__SCHEDULE_REPORT__STATE__FAILED)
        return lh_error_new(LH_FAILED, "the run failed; the server's log has each attempt");
    return NULL;
}

static struct lh_error *run_report(struct invocation *call)
{
    LH_TRY(check_format(call));
    Lh__ScheduleReportQuery query = LH__SCHEDULE_REPORT_QUERY__INIT;
    query.report = call->words.items[0];
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(SCHEDULE_REPORT, schedule_report, &query), &answer));
    LH_TRY(await_report(call, &answer->schedule_report));
    return print_report(call, answer->schedule_report);
}

static struct lh_error *run_reports(struct invocation *call)
{
    Lh__ScheduleReportsQuery query = LH__SCHEDULE_REPORTS_QUERY__INIT;
    query.schedule = call->words.items[0];
    query.limit = call->shared.limit;
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(SCHEDULE_REPORTS, schedule_reports, &query), &answer));
    if (call->shared.json)
        return screen_json(&call->out, &answer->schedule_reports->base);
    return schedules_print_reports(&call->arena, answer->schedule_reports, &call->out);
}

static const struct command add_command = {
    .name = "schedule add",
    .words_usage = "NAME",
    .summary = "Add a schedule",
    .description = "With no selection it covers every service. EXPR is minute, hour, day of month, "
                   "month and day of week, with lists, ranges, steps and names; or @hourly, "
                   "@daily, @weekly, @monthly or @yearly.",
    .examples = {{"Every night", "leakhound schedule add shop --service shop --daily 03:00"},
                 {"On working days",
                  "leakhound schedule add work --cron '0 8 * * mon-fri' --zone Asia/Tokyo"}},
    .min_words = 1,
    .max_words = ANY_WORDS, // to explain a cron expression that lacks its quotes
    OWN_OPTIONS(add_options, defaults),
    .takes = TAKES_NODES | TAKES_PROCESSES | TAKES_JSON,
    .run = run_add,
};

static const struct command list_command = {
    .name = "schedule list",
    .summary = "List the schedules, with their next and last runs",
    .description = "Times are those of each schedule's own zone.",
    .examples = {{"All of them", "leakhound schedule list"}},
    .takes = TAKES_JSON,
    .run = run_list,
};

static const struct command run_now_command = {
    .name = "schedule run",
    .words_usage = "NAME",
    .summary = "Do a run now, and print its report",
    .description =
        "It counts as any other run: its report is stored and sent to the receivers, and "
        "the next run compares with it. The timetable does not move.",
    .examples = {{"The schedule that a server comes with", "leakhound schedule run daily"}},
    .min_words = 1,
    .max_words = 1,
    OWN_OPTIONS(report_options, defaults),
    .takes = TAKES_JSON,
    .run = run_run,
};

static const struct command remove_command = {
    .name = "schedule remove",
    .words_usage = "NAME",
    .summary = "Remove a schedule",
    .description = "Its reports stay. A run that has not finished is dropped.",
    .examples = {{"Do without the default one", "leakhound schedule remove daily"}},
    .min_words = 1,
    .max_words = 1,
    .takes = TAKES_JSON,
    .run = run_remove,
};

static const struct command reports_command = {
    .name = "schedule reports",
    .words_usage = "[NAME]",
    .summary = "List the stored reports",
    .description = "The newest come first. Each schedule keeps its last 100.",
    .examples = {{"A week of one schedule", "leakhound schedule reports daily --limit 7"}},
    .max_words = 1,
    .takes = TAKES_LIMIT | TAKES_JSON,
    .run = run_reports,
};

static const struct command report_command = {
    .name = "schedule report",
    .words_usage = "[ID | NAME]",
    .summary = "Print a stored report",
    .description = "Given a schedule's name it prints that schedule's newest, and given nothing "
                   "the newest of all.",
    .examples = {{"Last night's", "leakhound schedule report daily"},
                 {"For a ticket", "leakhound schedule report 41 --markdown"}},
    .max_words = 1,
    OWN_OPTIONS(report_options, defaults),
    .takes = TAKES_JSON,
    .run = run_report,
};

const struct command schedule_command = {
    .name = "schedule",
    .summary = "Get a daily report of new, continuing and fixed leaks",
    .description = "A run takes snapshots, compares with the previous run, stores a report and "
                   "sends it to the receivers of 'leakhound notify'. A new server comes with the "
                   "schedule 'daily'.",
    SUBCOMMANDS(&add_command, &list_command, &run_now_command, &remove_command, &reports_command,
                &report_command),
    .default_subcommand = &list_command,
};
