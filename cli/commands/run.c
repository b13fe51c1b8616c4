#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/collect/service/application.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/local/fitness.h"
#include "cli/local/local_fleet.h"
#include "cli/local/program.h"
#include "cli/local/run_report.h"
#include "cli/text/findings.h"
#include "proto/question.h"

// A build or a test suite is mostly its children, and their store is temporary.
enum { MOST_BRIEF_CHILDREN = 20000 };

struct settings {
    char *report, *output, *html;
};

static const struct settings defaults = {0};

static const struct lh_option options[] = {
    {"report", "FILE", LH_OPTION_TEXT, offsetof(struct settings, report),
     "Write the report here, not to stderr"},
    {"output", "FILE", LH_OPTION_TEXT, offsetof(struct settings, output),
     "Also save every snapshot, as snapshot lines"},
    {"html", "FILE", LH_OPTION_TEXT, offsetof(struct settings, html),
     "Also write a self-contained report with charts"},
};

struct run {
    struct invocation *call;
    const struct settings *settings;
    const char *name; // of the program
    char *warning;    // why the probe will not see it; or NULL
    FILE *report, *output, *html;
    struct signals signals;
    struct local_fleet fleet;
    struct program program;
};

static void run_deinit(struct run *run)
{
    local_fleet_stop(&run->fleet);
    if (run->report)
        fclose(run->report);
    if (run->output)
        fclose(run->output);
    if (run->html)
        fclose(run->html);
}

/// Finds out before a long run that its results cannot be kept. What the file holds stays until
/// there is something to replace it with.
static struct lh_error *reserve_file(const char *path, FILE **file)
{
    if (path && !(*file = fopen(path, "ae")))
        return lh_error_errno(errno, "cannot write %s", path);
    return NULL;
}

static bool is_same_regular_file(FILE *a, FILE *b)
{
    struct stat first, second;
    return a && b && fstat(fileno(a), &first) == 0 && fstat(fileno(b), &second) == 0 &&
           S_ISREG(first.st_mode) && first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static bool can_be_read_again(FILE *file)
{
    struct stat status;
    return file && fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode) &&
           !is_same_regular_file(file, stdout) && !is_same_regular_file(file, stderr);
}

static struct lh_error *empty_file(FILE *file, const char *path)
{
    // As with /dev/stdout, it may also be where the program's own output went.
    if (is_same_regular_file(file, stdout) || is_same_regular_file(file, stderr))
        return NULL;
    if (ftruncate(fileno(file), 0) && errno != EINVAL)
        return lh_error_errno(errno, "cannot write %s", path);
    return NULL;
}

static struct lh_error *prepare(struct run *run)
{
    LH_TRY(reserve_file(run->settings->report, &run->report));
    LH_TRY(reserve_file(run->settings->output, &run->output));
    LH_TRY(reserve_file(run->settings->html, &run->html));
    if (is_same_regular_file(run->report, run->output))
        return lh_error_new(LH_USAGE, "--report and --output are the same file");
    if (is_same_regular_file(run->html, run->report) ||
        is_same_regular_file(run->html, run->output))
        return lh_error_new(LH_USAGE, "--html needs a file of its own");
    run->warning = fitness_warning(&run->call->arena, run->call->words.items[0]);
    if (run->warning)
        screen_complain(&run->call->err, run->warning);
    signals_hold(&run->signals);
    LH_TRY(local_fleet_start(&run->fleet, NULL));
    struct local_agent agent = {.address = run->fleet.folder,
                                .interval_ms = LH_MINUTE_MS,
                                .first_interval_ms = LH_SECOND_MS,
                                .brief_processes = MOST_BRIEF_CHILDREN};
    LH_TRY(local_fleet_add_agent(&run->fleet, &agent));
    struct probe_settings probe = run->call->shared.probe;
    probe.agent = agent.address;
    char folder[PATH_MAX];
    if (!probe.service)
        probe.service = application_of_words(
            &run->call->arena, (const char *const *)run->call->words.items, run->call->words.count,
            getcwd(folder, sizeof folder) ? folder : "");
    if (!probe.service)
        probe.service = run->name;
    return preload_add(&run->call->arena, &probe);
}

static void tell(struct run *run, enum program_event event)
{
    if (event == PROGRAM_LEFT_OTHERS && !run->program.stop_signal)
        screen_say(&run->call->err,
                   "leakhound: still watching what %s left running. Ctrl-C or SIGTERM is passed "
                   "on; a second one ends the watch.",
                   run->name);
    else if (event == PROGRAM_ABANDONED)
        screen_say(&run->call->err, "leakhound: leaving what %s started running.", run->name);
}

/// The program is the user's work, so it runs to its end even if the fleet fails.
static struct lh_error *watch(struct run *run)
{
    bool has_fleet = true;
    for (enum program_event event = PROGRAM_GOES_ON;
         event != PROGRAM_FINISHED && event != PROGRAM_ABANDONED;) {
        LH_TRY(program_step(&run->program, &event));
        tell(run, event);
        struct lh_error *lost = local_fleet_check(&run->fleet);
        if (lost)
            screen_complain(&run->call->err, lost->message);
        has_fleet &= !lost;
        lh_error_free(lost);
    }
    return has_fleet ? NULL : lh_error_new(LH_FAILED, "no report: the watch ended too soon");
}

static struct lh_error *write_report(struct run *run, const struct run_report *report)
{
    struct screen screen = run->call->err;
    if (run->report) {
        LH_TRY(empty_file(run->report, run->settings->report));
        screen = screen_of(run->report);
    }
    LH_TRY(run_report_print(report, &run->call->shared, &screen));
    return lh_error_wrap(screen_flush(&screen), "%s",
                         run->report ? run->settings->report : "stderr");
}

static struct lh_error *write_export(struct run *run, Lh__ExportQuery query, FILE *file,
                                     const char *path)
{
    Lh__Selection everything = LH__SELECTION__INIT;
    query.select = &everything;
    Lh__Answer *answer;
    LH_TRY(lh_client_ask(run->fleet.client, &run->call->arena,
                         LH_QUERY(EXPORT_FILE, export_file, &query), &answer));
    LH_TRY(empty_file(file, path));
    return lh_error_wrap(lh_write_all(fileno(file), lh_bytes_of_pb(answer->export_file->contents)),
                         "%s", path);
}

static struct lh_error *write_snapshots(struct run *run)
{
    return write_export(run, (Lh__ExportQuery)LH__EXPORT_QUERY__INIT, run->output,
                        run->settings->output);
}

/// It leaves out the program's arguments, which may hold secrets.
static struct lh_error *write_html(struct run *run, const struct run_report *report)
{
    char *remarks[] = {lh_arena_printf(&run->call->arena,
                                       "A run of %s, which ended with status %d.", run->name,
                                       report->exit_status),
                       report->unseen};
    LH_TRY_ALLOC(remarks[0]);
    Lh__ExportQuery query = LH__EXPORT_QUERY__INIT;
    query.format = "html";
    LH_PB_SET(&query, all, true);
    query.remarks = remarks;
    query.n_remarks = report->unseen ? 2 : 1;
    return write_export(run, query, run->html, run->settings->html);
}

/// Frees the other.
static struct lh_error *first_of(struct lh_error *first, struct lh_error *second)
{
    if (first)
        lh_error_free(second);
    return first ? first : second;
}

static struct lh_error *conclude(struct run *run)
{
    struct invocation *call = run->call;
    struct run_report report = {.exit_status = run->program.status, .warning = run->warning};
    LH_TRY(run_report_gather(&call->arena, run->fleet.client, run->name, run->program.pid,
                             &call->shared, &report));
    // A failure of one must not cost the others.
    struct lh_error *unsaved = run->output ? write_snapshots(run) : NULL;
    if (!unsaved && can_be_read_again(run->output))
        report.snapshots_path = run->settings->output;
    unsaved = first_of(unsaved, run->html ? write_html(run, &report) : NULL);
    LH_TRY(first_of(unsaved, write_report(run, &report)));
    if (!call->status && call->shared.check && findings_fail_check(report.leaks))
        call->status = EXIT_LEAK_FOUND;
    return NULL;
}

static struct lh_error *run_run(struct invocation *call)
{
    LH_AUTO(run_deinit)
    struct run run = {.call = call,
                      .settings = call->settings,
                      .name = lh_base_name(call->words.items[0]),
                      .program = {.arena = &call->arena, .signals = &run.signals}};
    LH_TRY(prepare(&run));
    int stop_signal = signals_await_stop(&run.signals, 0);
    if (stop_signal) {
        call->status = signals_exit_status(stop_signal);
        return NULL;
    }
    struct lh_error *err = local_fleet_check(&run.fleet);
    if (!err)
        err = program_start(&run.program, call->words.items);
    if (!err)
        err = watch(&run);
    call->status = run.program.status;
    return err ? err : conclude(&run);
}

const struct command run_command = {
    .name = "run",
    .words_usage = "-- PROGRAM [ARGUMENT...]",
    .summary = "Watch one program, with no set-up, and report when it ends",
    .description = "It watches all that the program starts too, until the last has ended. Signals "
                   "and the exit status are passed on; --check gives 3 only if the program gave 0.",
    .examples = {{"Watch a server until Ctrl-C", "leakhound run -- ./my-server --port 8080"},
                 {"What a short program leaves unfreed", "leakhound run --exact -- ./my-tool"},
                 {"Fail a build if a soak test leaks",
                  "leakhound run --check --html soak.html -- ./soak-test"}},
    .min_words = 1,
    .max_words = ANY_WORDS,
    .words_are_program = true,
    .takes = TAKES_PROBE | TAKES_LIMIT | TAKES_FRAMES | TAKES_CHECK | TAKES_JSON,
    OWN_OPTIONS(options, defaults),
    .run = run_run,
};
